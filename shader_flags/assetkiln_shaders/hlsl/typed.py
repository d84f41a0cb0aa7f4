"""Where Slang and Direct3D differ by the types at hand: brace lists, literals and overloads."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import product

from assetkiln_shaders.hlsl import expressions
from assetkiln_shaders.hlsl.expressions import shape_of
from assetkiln_shaders.hlsl.intrinsics import INTRINSICS
from assetkiln_shaders.hlsl.outline import Outline
from assetkiln_shaders.hlsl.questions import Question
from assetkiln_shaders.hlsl.refusals import Refusal

_INTEGER = re.compile(r"[1-9]\d*|0[xX][\da-fA-F]+")
_WIDE = Refusal.WIDE_LITERAL
_ARITHMETIC = {"+", "-", "*", "/", "%", "&", "|", "^", "<", ">", "<=", ">=", "==", "!="}


def brace_list(outline: Outline, edited: list[str], opener: int) -> Question:
    """Direct3D reads a list as a run of numbers, whatever vectors and braces hold them."""
    tokens, braces, leaves = outline.tokens, [opener], list[range]()
    for brace in braces:  # which grows
        for span in filter(None, expressions.arguments(outline, brace)):
            if tokens[span.start] == "{":
                braces.append(span.start)
            else:
                leaves.append(span)
    leaves.sort(key=lambda span: span.start)

    def flatten(types: list[str]) -> None:
        effects = {"++", "--", *expressions.ASSIGNMENTS, *outline.functions}
        has_effects = not effects.isdisjoint(tokens[opener : outline.partners[opener]])
        start = expressions.statement_start(outline, opener)
        is_alone = all(tokens[at] != "," for at in outline.level(start, opener))
        is_unsized = tokens[opener - 3 : opener - 1] == ["[", "]"]
        if not any(map(shape_of, types)) or (is_unsized and set(types) == {tokens[opener - 5]}):
            return
        if not all(map(shape_of, types)) or (has_effects and not is_alone):
            edited[leaves[0].start] = f"{Refusal.BRACE_LIST.token} + {edited[leaves[0].start]}"
            return
        for brace in braces[1:]:
            edited[brace] = edited[outline.partners[brace]] = ""
        ahead, storage = "", "static " * ("static" in tokens[start:opener])
        for span, kind in zip(leaves, types, strict=True):
            value = f"({' '.join(edited[span.start : span.stop])})"
            if has_effects:  # They must happen once each, in order.
                name = f"__element{span.start}"
                ahead += f"{storage}{kind} {name} = {value}; "
                value = name
            cells = product(*map(range, shape_of(kind))) if kind[-1].isdigit() else [()]
            numbers = ", ".join(value + "".join(f"[{n}]" for n in cell) for cell in cells)
            edited[span.start : span.stop] = [numbers, *[""] * (len(span) - 1)]
        edited[start] = ahead + edited[start]

    return Question(leaves, flatten, leaves[0].start if leaves else opener, Refusal.BRACE_LIST)


def unsized_lists(outline: Outline) -> Iterator[int]:
    """Where those of `T name[]` open. Slang would count their values, unless each is one `T`."""
    tokens = outline.tokens
    for at in [at for at in outline.partners if tokens[at : at + 2] == ["[", "]"]]:
        opener = next((i for i in outline.level(at, len(tokens)) if tokens[i] not in "[="), at)
        if tokens[opener - 1 : opener + 1] == ["=", "{"]:
            kind, values = tokens[at - 2], filter(None, expressions.arguments(outline, opener))
            is_number = shape_of(kind) == (1,)
            if opener > at + 3 or not all(_is_one(outline, v, kind, is_number) for v in values):
                yield opener


def _is_one(outline: Outline, value: range, kind: str, is_number: bool) -> bool:
    words = outline.words(value)
    if is_number:
        return not any(word.isidentifier() or word == "{" for word in words)
    return words[0] in (kind, "{")


def wide_literals(outline: Outline, edited: list[str]) -> Iterator[Question]:
    """One past 31 bits takes the type of the other operand in Direct3D. In Slang it has its own."""
    tokens = outline.tokens
    for at in [at for at, token in enumerate(tokens[:-1]) if _INTEGER.fullmatch(token)]:
        start, stop, value = at, at + 1, int(tokens[at], 0)
        match tokens[at - 1 : at + 4]:
            case ["(", _, "<<" | "*" as operator, right, ")"] if _INTEGER.fullmatch(right):
                stop = at + 3
                value *= 2 ** min(int(right, 0), 63) if operator == "<<" else int(right, 0)
            case ["<<" | ">>", *_] if 32 <= value < 64 and not _INTEGER.fullmatch(tokens[at - 2]):
                yield Question([_other(outline, at - 1, at)], partial(_mask, edited, at), at, _WIDE)
        if not 1 << 31 <= value < 1 << 63:
            continue
        if stop > at + 1:
            edited[at:stop] = f"{value}", "", ""
        start -= tokens[start - 1] == "-" and tokens[start - 2] in ("(", *expressions.RANKS)
        while tokens[start - 1] + tokens[stop] == "()" and not tokens[start - 2][-1].isalnum():
            start, stop = start - 1, stop + 1
        nearest = max(start - 1, stop, key=lambda i: expressions.RANKS.get(tokens[i], -1))
        if tokens[nearest] in _ARITHMETIC:
            other = _other(outline, nearest, at)
            if any(word.isidentifier() for word in outline.words(other)):
                yield Question([other], partial(_narrow, edited, at, value), at, _WIDE)


def _other(outline: Outline, operator: int, operand: int) -> range:
    return next(span for span in expressions.operands(outline, operator) if operand not in span)


def _narrow(edited: list[str], at: int, value: int, types: list[str]) -> None:
    if base := re.fullmatch(r"(int|uint)[1-4x]*", types[0].replace("bool", "int")):
        edited[at] = re.sub(r"\b\d\w*", f"{base[1]}({value % (1 << 32)}u)", edited[at], count=1)


def _mask(edited: list[str], at: int, types: list[str]) -> None:
    """Direct3D takes only the low bits of a shift."""
    if "64_t" not in types[0]:
        edited[at] = re.sub(r"\b\d\w*", r"(\g<0> & 31)", edited[at], count=1)


def overloads(outline: Outline, edited: list[str]) -> Iterator[Question]:
    """The two rank conversions differently, so where that could decide, none may be needed."""
    tokens = outline.tokens
    signatures = {
        name: [[edited[p.prefix.stop - 1] for p in outline.parameters(item)] for item in items]
        for name, items in outline.functions.items()
        if len(items) > 1 or name in INTRINSICS
    }
    for at in [at for at, token in enumerate(tokens[:-1]) if token in signatures]:
        if tokens[at + 1] != "(" or tokens[at - 1] == "." or expressions.follows_type(tokens, at):
            continue
        spans = expressions.arguments(outline, at + 1)
        is_intrinsic = INTRINSICS.get(tokens[at]) == len(spans)
        rivals = [each for each in signatures[tokens[at]] if len(each) == len(spans)]
        numeric = [n for n in range(len(spans)) if all(shape_of(each[n]) for each in rivals)]
        if is_intrinsic:
            asked = numeric * bool(rivals and len(numeric) == len(spans))
        else:
            asked = [n for n in numeric if len({each[n].rstrip("1234x") for each in rivals}) > 1]
        exact = [[each[n] for n in asked] for each in rivals]

        def judge(types: list[str], at: int = at, exact: list[list[str]] = exact) -> None:
            is_floats = len(set(types)) == 1 and types[0].startswith("float")
            if INTRINSICS.get(tokens[at]) == len(types):  # It outranks even an exact overload.
                is_clear = is_floats and types not in exact
            else:
                is_clear = types in exact
            if not is_clear:
                edited[at] = Refusal.OVERLOAD.token

        if asked:
            yield Question([spans[n] for n in asked], judge, at, Refusal.OVERLOAD)
