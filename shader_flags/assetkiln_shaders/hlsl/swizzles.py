"""A swizzle of a swizzle, as in `v.xyz.xy = p`, which Slang misplaces unless it is made one."""

import re
from collections.abc import Iterator
from functools import partial

from assetkiln_shaders.hlsl.expressions import ASSIGNMENTS, shape_of
from assetkiln_shaders.hlsl.outline import Outline
from assetkiln_shaders.hlsl.questions import Question
from assetkiln_shaders.hlsl.refusals import Refusal

_SWIZZLE = re.compile(r"[xyzw]{1,4}|[rgba]{1,4}")
_PARTS = {letter: n for letters in ("xyzw", "rgba", "0123") for n, letter in enumerate(letters)}


def join_swizzles(outline: Outline, edited: list[str]) -> Iterator[Question]:
    tokens = outline.tokens
    members = {tokens[member.name] for name in outline.structs for member in outline.members(name)}
    for at in [at for at, token in enumerate(tokens[:-3]) if token == "."]:
        first, after = edited[at + 1].lstrip("."), at + 2
        if not _SWIZZLE.fullmatch(first) or len(first) < 2:
            continue
        while tokens[after] == ")" and _only_groups(outline, outline.partners.get(after, 0), at):
            after += 1
        match tokens[after : after + 3]:
            case [".", second, *_] if _SWIZZLE.fullmatch(second):
                stop = after + 2
            case ["[", "0" | "1" | "2" | "3" as second, "]"]:
                stop = after + 3
            case _:
                continue
        if max(map(_PARTS.__getitem__, second)) >= len(first):
            continue
        joined = "".join(first[_PARTS[part]] for part in second)
        join = partial(_join, edited, at, range(after, stop), joined)
        if tokens[at + 1] not in members:
            join([])
        elif tokens[stop] in (*ASSIGNMENTS, "++", "--", ",", ")"):  # `light.rgb` may be a member.
            yield Question([range(_path_start(outline, at), at)], join, at + 1, Refusal.SWIZZLE)


def _join(edited: list[str], dot: int, second: range, joined: str, types: list[str]) -> None:
    if all(map(shape_of, types)):
        edited[dot : dot + 2] = "", ""
        closing = edited[second.stop - 1].lstrip("]xyzwrgba")  # what other edits put there
        edited[second.start : second.stop] = [""] * (len(second) - 1) + [f".{joined}{closing}"]


def _path_start(outline: Outline, dot: int) -> int:
    """That of `a.b[i]`, given the dot that follows."""
    at = dot - 1
    while outline.tokens[at] == "]" or outline.tokens[at - 1] in (".", "::"):
        at = outline.partners[at] - 1 if outline.tokens[at] == "]" else at - 2
    return min(at, outline.partners.get(at, at))


def _only_groups(outline: Outline, opener: int, dot: int) -> bool:
    """Whether a bracket holds nothing but a variable's path, and is no call."""
    before = outline.tokens[opener - 1]
    inside = (outline.tokens[at] for at in outline.level(opener + 1, dot))
    is_path = all(word.isidentifier() or word in ".[" for word in inside)
    return is_path and (not before.isidentifier() or before in ("else", "return")) and before != ">"
