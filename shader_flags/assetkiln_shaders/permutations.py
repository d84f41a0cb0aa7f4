"""The permutation matrix: which combinations of defines are compiled, and how one is found."""

import itertools
import math
from collections.abc import Mapping
from typing import Any

from assetkiln.errors import AssetError, suggest
from assetkiln_shaders.settings import ShaderSettings, Value

Permutation = dict[str, Value]

LARGEST_MATRIX = 1 << 20  # before exclusions, which are found by trying every combination


def spell(value: Value) -> str | None:
    """A value as the preprocessor sees it. `false` is no define at all, which suits `#ifdef`."""
    if isinstance(value, bool):
        return "1" if value else None
    return str(value)


def as_defines(values: Mapping[str, Value]) -> dict[str, str]:
    return {name: text for name, value in values.items() if (text := spell(value)) is not None}


def label(permutation: Permutation) -> str:
    return " ".join(f"{name}={text}" for name, text in as_defines(permutation).items())


def default_of(settings: ShaderSettings) -> Permutation:
    for name, value in settings.defaults.items():
        _check_known(settings, "defaults", name, [value])
    matrix = sorted(settings.permutations.items())
    return {name: settings.defaults.get(name, values[0]) for name, values in matrix}


def expand(settings: ShaderSettings) -> list[Permutation]:
    """Every combination that is not excluded, starting with the default one."""
    default = default_of(settings)
    if both := default.keys() & settings.defines.keys():
        raise AssetError(f"'{min(both)}' is in both `defines` and `permutations`. Keep one.")
    axes = [
        {spell(value): value for value in (first, *settings.permutations[name])}.values()
        for name, first in default.items()
    ]
    exclusions = [_exclusion(settings, rule) for rule in settings.exclude]

    def is_wanted(permutation: Permutation) -> bool:
        return not any(
            all(spell(permutation[name]) in texts for name, texts in rule.items())
            for rule in exclusions
        )

    if not is_wanted(default):
        raise AssetError(
            f"`exclude` removes the default permutation ({label(default)}), which look-ups "
            "fall back on. Choose another with `defaults`."
        )
    size, cap = math.prod(map(len, axes)), settings.max_permutations
    if size <= LARGEST_MATRIX:
        matrix = (dict(zip(default, values, strict=True)) for values in itertools.product(*axes))
        wanted = list(itertools.islice(filter(is_wanted, matrix), cap + 1))
        if len(wanted) <= cap:
            return wanted
    raise AssetError(
        f"its matrix has {size:,} permutations, and the cap is {cap:,} after exclusions "
        f"({LARGEST_MATRIX:,} before). Remove a define, add to `exclude` or raise "
        "`max_permutations`."
    )


def _exclusion(
    settings: ShaderSettings, rule: Mapping[str, Value | list[Value]]
) -> dict[str, set[str | None]]:
    lists = {name: given if isinstance(given, list) else [given] for name, given in rule.items()}
    for name, values in lists.items():
        _check_known(settings, "exclude", name, values)
    return {name: set(map(spell, values)) for name, values in lists.items()}


def _check_known(settings: ShaderSettings, key: str, name: str, values: list[Value]) -> None:
    if name not in settings.permutations:
        hint = suggest(name, settings.permutations)
        raise AssetError(f"`{key}` names '{name}', which is not in `permutations`. {hint}")
    known = settings.permutations[name]
    for value in values:
        if spell(value) not in map(spell, known):
            raise AssetError(f"`{key}` gives {name} the value {value!r}. Choose from {known}.")


def look_up(asset: Mapping[str, Any], entry: str, **defines: Value) -> Mapping[str, Any]:
    """The row of a manifest's shader for an entry point. Omitted defines take their defaults."""
    wanted = as_defines(asset["defaults"] | defines)
    rows: list[Mapping[str, Any]] = asset["permutations"]
    for row in rows:
        if row["entry"] == entry and as_defines(row["defines"]) == wanted:
            return row
    raise KeyError(f"{entry} has no permutation {wanted}")
