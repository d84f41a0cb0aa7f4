"""Several entry points and permutations as one text, with each distinct function in it once.

Most of a Slang compile goes on its own library's generics, once for each text, so one text with
sixteen permutations costs far less than sixteen texts. Only functions may differ between them;
those that do are renamed. Texts whose declarations differ go side by side in namespaces.
"""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from assetkiln_shaders.hlsl.intrinsics import may_be_intrinsic
from assetkiln_shaders.hlsl.outline import Item, Outline

PART = "__part"  # with a number, the name of such a namespace


class Merged(NamedTuple):
    outline: Outline
    entries: list[str]  # the name that each part's entry point now has
    origins: list[tuple[int, int]]  # of each token: its part, and its position there


def _fixed(outline: Outline, entry: str) -> list[Item]:
    """What cannot be renamed: declarations, the functions that they call, and overloads."""
    reached = outline.reached_from({entry})
    names = outline.reached_from(set(filter(may_be_intrinsic, reached - {entry})))
    return outline.keeping(names)


def compatibility(outline: Outline, entry: str) -> Hashable:
    """Equal for the parts that can be merged."""
    return " ".join(outline.texts[item] for item in _fixed(outline, entry))


def merge(parts: Sequence[tuple[Outline, str, frozenset[str]]], tag: int) -> Merged:
    """Each part is an outline, its entry point, and other functions to keep."""
    tokens: list[str] = []
    origins: list[tuple[int, int]] = []
    versions: dict[Hashable, str] = {}
    entries = []
    for part, (outline, entry, others) in enumerate(parts):
        fixed = set(_fixed(outline, entry))
        known = len(versions)
        names = _rename(outline, {entry, *others}, fixed, versions, tag)
        added = set(list(versions.values())[known:])
        entries.append(names.get(entry, entry))
        for item in outline.items:
            is_new = item.function is not None and names.get(outline.tokens[item.function]) in added
            if is_new or (part == 0 and item in fixed):
                tokens += (_renamed(outline.tokens, at, names) for at in item.span)
                origins += ((part, at) for at in item.span)
    return Merged(Outline(tokens), entries, origins)


def _rename(
    outline: Outline, roots: set[str], fixed: set[Item], versions: dict[Hashable, str], tag: int
) -> dict[str, str]:
    """A name for each function, which it shares with those equal to it in all that they call."""
    texts = {
        name: " ".join(outline.texts[item] for item in outline.functions[name])
        for name in sorted(outline.reached_from(roots))
        if name in outline.functions and outline.functions[name][0] not in fixed
    }
    names = {}
    for name in texts:
        called = sorted(outline.reached_from({name}) & texts.keys())
        identity = (name, *(texts[other] for other in called))
        names[name] = versions.setdefault(identity, f"{name}__version{tag}_{len(versions)}")
    return names


def _renamed(tokens: list[str], at: int, names: dict[str, str]) -> str:
    is_call = tokens[at] in names and tokens[at + 1] == "(" and tokens[at - 1] != "."
    return names[tokens[at]] if is_call else tokens[at]
