"""Implicit truncation, as in `float3 a = b4`: Direct3D warns, and Slang refuses.

Only the compiler knows the types, so its errors say where to write the truncation out.
"""

import re

from assetkiln_shaders.compilers.libslang import Message
from assetkiln_shaders.hlsl.outline import CLOSERS, OPENERS, Outline

_TYPE = r"(?:vector|matrix)<[^<>]+>|\w+"
_MISMATCH = re.compile(rf"expected an expression of type '({_TYPE})', got '({_TYPE})'")
_OVERLOAD = re.compile(r"(?:no overload for|ambiguous call to) '(.+?)' .*of type \((.*)\)")
_ASSIGNMENTS = ("=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>=")
_LOOSEST_FIRST = (
    (",", ";", "return", "else"),
    _ASSIGNMENTS,
    ("?", ":"),
    ("||",),
    ("&&",),
    ("|",),
    ("^",),
    ("&",),
    ("==", "!="),
    ("<", ">", "<=", ">="),
    ("<<", ">>"),
    ("+", "-"),
    ("*", "/", "%"),
)
_BINDING = {operator: rank for rank, group in enumerate(_LOOSEST_FIRST) for operator in group}


def repair(outline: Outline, edited: list[str], at: int, error: Message) -> bool:
    """Write out the truncation that an error at a token is about. False if it is about none."""
    if match := _MISMATCH.search(error.text):
        wanted, given = _shape(match[1]), _shape(match[2])
        if not _truncates(given, wanted):
            return False
        if outline.tokens[at] in CLOSERS:
            at = outline.partners.get(at, at)
        whole = _BINDING["="]
        _cut(edited, _start(outline, at, whole), _stop(outline, at, whole), match[1])
        return True
    if match := _OVERLOAD.search(error.text):
        types = re.findall(_TYPE, match[2])
        return _repair_operands(edited, _operands(outline, at, match[1]), types, match[1])
    return False


def _repair_operands(edited: list[str], spans: list[range], types: list[str], name: str) -> bool:
    shapes = [_shape(kind) for kind in types]
    if len(spans) != len(shapes):
        return False
    targets = _mul_shapes(*shapes) if name == "mul" and len(shapes) == 2 else None
    if targets is None:
        sized = [shape for shape in shapes if shape != (1,)]
        smallest = shapes[0] if name in _ASSIGNMENTS else min(sized, default=())
        targets = [smallest] * len(shapes)
    cuts = [
        (span, kind, target)
        for span, kind, shape, target in zip(spans, types, shapes, targets, strict=True)
        if _truncates(shape, target)
    ]
    for span, kind, target in cuts:
        resized = f"{kind.split(',')[0]},{','.join(map(str, target))}>"
        _cut(edited, span.start, span.stop, resized)
    return bool(cuts)


def _mul_shapes(left: tuple[int, ...], right: tuple[int, ...]) -> list[tuple[int, ...]]:
    """`mul` needs its inner sizes equal, and takes the smaller."""
    inner = min(left[-1], right[0])
    return [left, right] if (1,) in (left, right) else [(*left[:-1], inner), (inner, *right[1:])]


def _shape(kind: str) -> tuple[int, ...]:
    """The sizes of a vector or a matrix; (1,) for a scalar and () for anything else."""
    if "<" in kind:
        return tuple(int(size) for size in re.findall(r",\s*(\d+)", kind))
    return (1,) if kind in ("float", "int", "uint", "bool", "double", "half") else ()


def _truncates(given: tuple[int, ...], wanted: tuple[int, ...]) -> bool:
    if len(given) != len(wanted) or given == wanted:
        return False
    return all(have >= need for have, need in zip(given, wanted, strict=True))


def _cut(edited: list[str], start: int, stop: int, kind: str) -> None:
    shape = _shape(kind)
    if len(shape) == 1:
        before, after = "(", ")." + "xyzw"[: shape[0]]
    else:
        before, after = f"(({kind})(", "))"
    edited[start] = before + edited[start]
    edited[stop - 1] += after


def _operands(outline: Outline, at: int, name: str) -> list[range]:
    tokens = outline.tokens
    if name in _BINDING:
        rank = _BINDING[name]
        first = _start(outline, at, max(rank - 1, 0))
        return [range(first, at), range(at + 1, _stop(outline, at + 1, rank))]
    opener = at if tokens[at] == "(" else at + 1
    closer = outline.partners.get(opener, opener)
    cuts = [opener, *(i for i in outline.level(opener + 1, closer) if tokens[i] == ","), closer]
    return [range(cuts[i] + 1, cuts[i + 1]) for i in range(len(cuts) - 1)]


def _separates(tokens: list[str], at: int, rank: int) -> bool:
    """Whether a token is a binary operator that binds no tighter than `rank`."""
    is_sign = tokens[at] in ("+", "-") and (tokens[at - 1] in _BINDING or tokens[at - 1] in OPENERS)
    return _BINDING.get(tokens[at], rank + 1) <= rank and not is_sign


def _start(outline: Outline, at: int, rank: int) -> int:
    """The first token of the expression around `at`, within operators of `rank` or looser."""
    tokens = outline.tokens
    while at > 0 and tokens[at - 1] not in "([{}" and not _separates(tokens, at - 1, rank):
        previous = outline.partners.get(at - 1, at - 1)
        if tokens[previous - 1] in ("if", "for", "while") and previous < at - 1:
            break
        at = previous
    return at


def _stop(outline: Outline, at: int, rank: int) -> int:
    tokens = outline.tokens
    for here in outline.level(at, len(tokens)):
        if tokens[here] in CLOSERS or (here > at and _separates(tokens, here, rank)):
            return here
    return len(tokens)
