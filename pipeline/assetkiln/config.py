"""assetkiln.toml: which settings and budgets apply to each source.

The whole file is checked when it is loaded, unused profiles too, so a slip is found by whoever
made it. Each asset kind brings its own table, so nothing here knows a setting by name.
"""

import os
import posixpath
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Annotated, Any

from msgspec import Meta, Struct

from assetkiln import paths
from assetkiln.errors import KilnError, UsageError, suggest
from assetkiln.model import Effort, Settings, SourcePath, Steps
from assetkiln.patterns import Haystack
from assetkiln.tables import convert, parse_toml
from assetkiln.units import parse_size

FILE_NAME = "assetkiln.toml"


class BuildSettings(Settings, frozen=True):
    timeout: Annotated[
        float, Meta(gt=0, description="Seconds that one asset may take before it counts as hung.")
    ] = 1200
    memory: Annotated[
        int | str | None,
        Meta(description='Memory for large assets at once, as "8 GiB". Default: half of all.'),
    ] = None
    asset_memory: Annotated[
        int | str | None,
        Meta(
            description='Memory past which one asset fails, as "8 GiB". '
            "Default: three quarters of all, up to 16 GiB."
        ),
    ] = None
    allow: Annotated[
        tuple[str, ...],
        Meta(description="Folders outside the project that sources may refer to."),
    ] = ()
    profiles: Annotated[
        tuple[str, ...], Meta(description="The profiles to use when no --profile is given.")
    ] = ()

    def __post_init__(self) -> None:
        parse_size(self.memory or 0)
        parse_size(self.asset_memory or 0)


class Rule(Struct):
    """One layer of settings. Top-level tables and profiles are rules that match everything."""

    patterns: list[str] = []
    tables: dict[str, dict[str, Any]] = {}
    budgets: dict[str, float] = {}
    totals: dict[str, float] = {}
    kind: str | None = None  # that its sources are, whatever their suffix
    paths: list[str] = []  # the files and folders that its settings name


class Config(Struct):
    steps: Steps
    file: str | None
    prefix: str  # the source folder, from the folder that patterns start in
    build: BuildSettings
    exclude: list[str]
    copy: list[str]
    rules: list[Rule]
    profiles: list[str]  # those in force, in order
    left_out: set[str]  # the kinds that those profiles have no use for
    allowed: list[str]  # the project's folder, and all else that may reach an output

    def anchor(self, source: str) -> str:
        """A source's path as patterns see it."""
        path = self.prefix + source
        return posixpath.normpath(path) if "../" in path else path

    def matching(self, patterns: list[str], sources: list[str]) -> list[str]:
        found = self._haystack(sources).find(patterns) if patterns else ()
        return [sources[at] for at in found]

    def claims(self, files: list[str]) -> dict[str, str]:
        """The kinds that rules give to files."""
        rules = ((rule.patterns, rule.kind) for rule in self.rules if rule.kind)
        return {path: kind for patterns, kind in rules for path in self.matching(patterns, files)}

    def match(self, sources: Iterable[str]) -> dict[str, tuple[int, ...]]:
        """The positions of the rules for each source. Sources that share them share settings."""
        everywhere = tuple(at for at, rule in enumerate(self.rules) if not rule.patterns)
        matched = dict.fromkeys(sources, everywhere)
        if len(everywhere) < len(self.rules):
            names = list(matched)
            haystack = self._haystack(names)
            for at, rule in enumerate(self.rules):
                for found in haystack.find(rule.patterns):
                    matched[names[found]] = _with(matched[names[found]], at)
        return matched

    def rules_for(self, source: str) -> tuple[int, ...]:
        return self.match([source])[source]

    def _haystack(self, sources: list[str]) -> Haystack:
        return Haystack([self.anchor(s) for s in sources] if self.prefix else sources)

    def idle_rules(self, matched: Iterable[tuple[int, ...]]) -> list[str]:
        """The patterns of rules that match nothing, which is most often a slip."""
        used = {at for rules in set(matched) for at in rules}
        # A rule for a kind that the profile leaves out has nothing to match, through no slip.
        used |= {at for at, rule in enumerate(self.rules) if self.left_out & rule.tables.keys()}
        return [", ".join(rule.patterns) for at, rule in enumerate(self.rules) if at not in used]

    def settings(self, kind: str, rules: tuple[int, ...]) -> Settings:
        table: dict[str, Any] = {}
        for at in rules:
            table.update(self.rules[at].tables.get(kind, {}))
        with _blaming(self.file):
            settings: Settings = convert(table, self.steps[kind].settings, kind, self._to_path)
        return settings

    def _to_path(self, wanted: type, written: Any) -> SourcePath:
        path: str = _as_path(wanted, written)
        if self.prefix and not paths.is_absolute(path):
            # Any root will do, if it is deep enough for the path to climb.
            root = "/_" * (path.count("../") + 1)
            path = posixpath.relpath(f"{root}/{path}", f"{root}/{self.prefix}")
        return SourcePath(path)


@cache
def _with(rules: tuple[int, ...], rule: int) -> tuple[int, ...]:
    return tuple(sorted([*rules, rule]))


def find_config(folder: str) -> str | None:
    """The nearest configuration file, in `folder` or above it."""
    # A broken link counts, so that it is an error and not a silent build with the defaults.
    while not os.path.lexists(file := os.path.join(folder, FILE_NAME)):
        folder, name = os.path.split(folder)
        if not name:
            return None
    return file


def load_config(
    root: str,
    steps: Steps,
    profile: str | None = None,
    effort: Effort | None = None,
    allow: Iterable[str] = (),
) -> Config:
    """`profile` is one name, or several with commas between them."""
    file = find_config(root)
    project = os.path.dirname(file) if file else root
    below = os.path.relpath(root, project)
    prefix = "" if below == "." else below.replace(os.sep, "/") + "/"
    with _blaming(file):
        table = _read(file) if file else {}
        _check_keys(table, {*steps, "build", "budget", "copy", "exclude", "profile", "rule"}, "")
        build = convert(table.pop("build", {}), BuildSettings, "build")
        exclude = _patterns(table.pop("exclude", []), "exclude")
        copy = _patterns(table.pop("copy", []), "copy")
        profiles = convert(table.pop("profile", {}), dict[str, Any], "profile")
        rules = _layers(table, steps, "")
        layers = {name: _layers(t, steps, f"profile.{name}.") for name, t in profiles.items()}
        _check_profiles(build.profiles, layers, steps, "build.profiles: ")
    names = [*build.profiles] if profile is None else [n.strip() for n in profile.split(",")]
    _check_profiles(names, layers, steps, "")
    chosen = list(_profile_layers(names, layers, steps))
    unwanted = {k for k, s in steps.items() for name in names if s.profiles.get(name, {}) is None}
    left_out = unwanted - {kind for rule in chosen for kind in rule.tables}
    rules += chosen
    if effort is not None:
        kinds = [kind for kind, s in steps.items() if "effort" in s.settings.__struct_fields__]
        rules.append(Rule(tables={kind: {"effort": effort} for kind in kinds}))
    named = [*build.allow, *(path for rule in rules for path in rule.paths)]
    places = (os.path.join(project, os.path.expanduser(paths.join("", path))) for path in named)
    allowed = [project, *places, *allow]
    return Config(steps, file, prefix, build, exclude, copy, rules, names, left_out, allowed)


@contextmanager
def _blaming(file: str | None) -> Iterator[None]:
    try:
        yield
    except KilnError as error:
        raise UsageError(f"{file}: {error}" if file else str(error)) from None


def _read(file: str) -> dict[str, Any]:
    try:
        with open(file, "rb") as stream:
            return parse_toml(stream.read())
    except OSError as error:
        raise KilnError(f"cannot be read: {error.strerror}.") from None


def _check_profiles(names: Iterable[str], written: Iterable[str], steps: Steps, where: str) -> None:
    known = {*written, *(ready for step in steps.values() for ready in step.profiles)}
    for name in names:
        if name not in known:
            raise UsageError(f"{where}there is no profile '{name}'. {suggest(name, known)}")


def _profile_layers(
    names: list[str], written: dict[str, list[Rule]], steps: Steps
) -> Iterator[Rule]:
    """Ready-made profiles join their lists, so that two together write the outputs of both."""
    lists: dict[tuple[str, str], list[Any]] = {}

    def joined(kind: str, key: str, value: Any) -> Any:
        if not isinstance(value, list | tuple):
            return value
        earlier = lists.get((kind, key), [])
        lists[kind, key] = [*earlier, *(item for item in value if item not in earlier)]
        return lists[kind, key]

    for name in names:
        yield Rule(
            tables={
                kind: {key: joined(kind, key, value) for key, value in table.items()}
                for kind, step in steps.items()
                if (table := step.profiles.get(name)) is not None
            }
        )
        yield from written.get(name, [])


def _layers(value: object, steps: Steps, where: str) -> list[Rule]:
    """The rules of the whole file or of one profile: its own tables first, then its `rule`s."""
    table = convert(value, dict[str, Any], where.rstrip("."))
    _check_keys(table, {*steps, "budget", "rule"}, where)
    if isinstance(table.get("rule"), dict):
        raise KilnError(f"write [[{where}rule]] with double brackets, once for each rule.")
    entries = convert(table.pop("rule", []), list[dict[str, Any]], where + "rule")
    rules = [_rule(table, steps, where)] if table else []
    for number, entry in enumerate(entries, 1):
        place = f"{where}rule {number}: "
        _check_keys(entry, {*steps, "budget", "kind", "match"}, place)
        if not entry.get("match"):
            raise KilnError(f'{place}add the sources that it is for, such as match = "props/**".')
        rule = _rule(entry, steps, place)
        rule.patterns = _patterns(entry["match"], place + "match")
        rule.kind = convert(entry.get("kind"), str | None, place + "kind")  # type: ignore[arg-type]
        if rule.kind is not None and rule.kind not in steps:
            raise KilnError(f"{place}there is no kind '{rule.kind}'. {suggest(rule.kind, steps)}")
        rules.append(rule)
    return rules


def _rule(table: dict[str, Any], steps: Steps, where: str) -> Rule:
    rule = Rule(tables={kind: table[kind] for kind in steps if kind in table})

    def note_path(wanted: type, written: Any) -> SourcePath:
        rule.paths.append(path := _as_path(wanted, written))
        return path

    for kind, settings in rule.tables.items():
        whole: Any = steps[kind].settings
        convert(settings, _as_layer(whole), where + kind, note_path)
    budget = convert(table.get("budget", {}), dict[str, Any], where + "budget")
    rule.totals = _limits(budget.pop("total", {}), steps, where + "budget.total")
    rule.budgets = _limits(budget, steps, where + "budget")
    return rule


@cache
def _as_layer(settings: type[Settings]) -> type[Settings]:
    """Checks names and types only: whether values agree is known once all layers are merged."""

    class Layer(settings, frozen=True):  # type: ignore[misc, valid-type, call-arg]
        def __post_init__(self) -> None:
            pass

    return Layer


def _as_path(wanted: type, written: Any) -> SourcePath:
    if wanted is not SourcePath or not isinstance(written, str):
        raise TypeError("expected a path")
    return SourcePath(paths.join("", written))


def _limits(value: object, steps: Steps, where: str) -> dict[str, float]:
    table = convert(value, dict[str, Annotated[float, Meta(ge=0)] | str], where)
    known = budget_names(steps)
    if any(not step.metrics for step in steps.values()) and table.keys() - known:
        from difflib import get_close_matches

        # Such a step may measure anything, so only a near miss is surely a slip.
        known |= {name for name in table if not get_close_matches(name, known, cutoff=0.8)}
    _check_keys(table, known, where + ".")
    try:
        return {name: parse_size(limit) for name, limit in table.items()}
    except ValueError as error:
        raise KilnError(f"{where}: {error}") from None


def budget_names(steps: Steps) -> set[str]:
    return {"bytes", *(name for step in steps.values() for name in step.metrics)}


def _patterns(value: object, where: str) -> list[str]:
    patterns = convert([value] if isinstance(value, str) else value, list[str], where)
    if any(pattern.startswith("!") for pattern in patterns):
        raise KilnError(f"{where}: '!' does not negate a pattern. Use a later rule instead.")
    return patterns


def _check_keys(table: Mapping[str, Any], known: set[str], where: str) -> None:
    for key in table:
        if key not in known:
            place = where.rstrip(".: ") + ": " if where else ""
            raise KilnError(f"{place}unknown key '{key}'. {suggest(key, known)}")
