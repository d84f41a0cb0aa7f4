"""Where an expression starts and stops, from brackets and the precedence of operators."""

import re

from assetkiln_shaders.hlsl.outline import CLOSERS, OPENERS, Outline

Shape = tuple[int, ...]  # the sizes of a vector or a matrix; (1,) for a scalar, () for the rest

ASSIGNMENTS = ("=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>=")
_LOOSEST_FIRST = (
    (",", ";", "return", "else"),
    ASSIGNMENTS,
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
RANKS = {operator: rank for rank, group in enumerate(_LOOSEST_FIRST) for operator in group}
_NUMERIC = re.compile(r"(?:(?:float|u?int)(?:\d\d_t)?|bool|double|half)([1-4])?(?:x([1-4]))?")


def shape_of(kind: str) -> Shape:
    if kind.startswith(("vector<", "matrix<")):
        return tuple(int(size) for size in re.findall(r",\s*(\d+)", kind))
    if match := _NUMERIC.fullmatch(kind):
        return tuple(int(size) for size in match.groups() if size) or (1,)
    return ()


def whole(outline: Outline, at: int) -> range:
    """The argument, initializer, assigned or returned value that a token is the root of."""
    at = min(at, outline.partners.get(at, at))
    return range(_start(outline, at, RANKS["="]), _stop(outline, at, RANKS["="]))


def after_cast(outline: Outline, closer: int) -> range:
    return range(closer + 1, _stop(outline, closer + 1, RANKS["*"]))


def aggregate_operand(outline: Outline, closer: int) -> range:
    """That of a cast to a struct or an array, which no arithmetic can follow."""
    return range(closer + 1, _stop(outline, closer + 1, RANKS["?"]))


def operands(outline: Outline, at: int) -> list[range]:
    """Those of the operator at a token."""
    rank = RANKS[outline.tokens[at]]
    if outline.tokens[at] == "?":
        colon = _stop(outline, at + 1, rank)
        last = range(colon + 1, _stop(outline, colon + 1, rank - 1))
        return [range(_start(outline, at, rank), at), range(at + 1, colon), last]
    if outline.tokens[at] in ASSIGNMENTS:  # they group from the right
        left, right = rank, rank - 1
    else:
        left, right = rank - 1, rank
    return [range(_start(outline, at, left), at), range(at + 1, _stop(outline, at + 1, right))]


def arguments(outline: Outline, opener: int) -> list[range]:
    closer = outline.partners.get(opener, opener)
    commas = [at for at in outline.level(opener + 1, closer) if outline.tokens[at] == ","]
    return list(map(range, [at + 1 for at in (opener, *commas)], [*commas, closer]))


def enclosing(outline: Outline, at: int) -> int:
    """The bracket that a token is directly inside, or -1."""
    at -= 1
    while at >= 0 and outline.tokens[at] not in OPENERS:
        at = outline.partners.get(at, at) - 1
    return at


def declaration_start(outline: Outline, at: int) -> int:
    """That of the function or other declaration, global or in a namespace, that holds a token."""
    tokens = outline.tokens
    while (outer := enclosing(outline, at)) >= 0 and tokens[outer - 2] != "namespace":
        at = outer
    while (
        at > 0 and tokens[at - 1] not in ("{", ";") and (tokens[at - 1] != "}" or tokens[at] == ",")
    ):
        at = min(at - 1, outline.partners.get(at - 1, at))
    return at


def statement_start(outline: Outline, at: int) -> int:
    tokens = outline.tokens
    while at > 0 and tokens[at - 1] not in ("{", "}", ";", "(", ":"):
        at = min(at - 1, outline.partners.get(at - 1, at))
    return at


def brace_list(outline: Outline, at: int) -> int | None:
    """Where the initializer opens that has a token among its values or braces, if one does."""
    tokens = outline.tokens
    opener = at if tokens[at] == "{" else enclosing(outline, whole(outline, at).start)
    while opener > 0 and tokens[opener] == "{" and tokens[opener - 1] in ("{", ","):
        opener = enclosing(outline, opener)
    return opener if tokens[opener - 1 : opener + 1] == ["=", "{"] else None


def follows_type(tokens: list[str], at: int) -> bool:
    return tokens[at - 1].isidentifier() and tokens[at - 1] not in ("return", "else", "do")


def _separates(tokens: list[str], at: int, rank: int) -> bool:
    """Whether a token is a binary operator that binds no tighter than `rank`."""
    is_sign = tokens[at] in ("+", "-") and (tokens[at - 1] in RANKS or tokens[at - 1] in OPENERS)
    return RANKS.get(tokens[at], rank + 1) <= rank and not is_sign


def _start(outline: Outline, at: int, rank: int) -> int:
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
