"""The value of an `#if`, in C's 64-bit arithmetic, where unsigned wins."""

import operator
import re
from collections.abc import Callable
from typing import NamedTuple

_WORD = 1 << 64
_INTEGER = re.compile(r"(0x[\da-f]+|0b[01]+|\d+)(u?)l{0,2}(u?)", re.I)
_LOOSEST_FIRST = ("||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %")
_RANKS = {name: rank for rank, names in enumerate(_LOOSEST_FIRST, 1) for name in names.split()}


def _quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


_OPERATIONS: dict[str, Callable[[int, int], int]] = {
    "||": lambda a, b: bool(a or b),
    "&&": lambda a, b: bool(a and b),
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
    "|": operator.or_,
    "^": operator.xor,
    "&": operator.and_,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _quotient,
    "%": lambda a, b: a - b * _quotient(a, b),
    "<<": lambda a, b: a << min(b % _WORD, 63),
    ">>": lambda a, b: a >> min(b % _WORD, 63),
}


class _Integer(NamedTuple):
    value: int
    is_unsigned: bool = False


def _wrapped(value: int, is_unsigned: bool) -> _Integer:
    lowest = 0 if is_unsigned else -_WORD // 2
    return _Integer((value - lowest) % _WORD + lowest, is_unsigned)


def is_true(tokens: list[str]) -> bool:
    """Macros must be expanded already. `ValueError` if the tokens are no condition."""
    pending = ["", *reversed(tokens)]
    value = _expression(pending, 0, is_live=True).value
    _expect(pending, "")
    return bool(value)


def _expression(pending: list[str], loosest: int, *, is_live: bool) -> _Integer:
    """An operand that is not live is not evaluated in C, so it may divide by zero."""
    left = _operand(pending, is_live=is_live)
    while _RANKS.get(pending[-1], 0) > loosest:
        name = pending.pop()
        is_needed = is_live and name != ("||" if left.value else "&&")
        right = _expression(pending, _RANKS[name], is_live=is_needed)
        if name in ("/", "%") and not right.value:
            if is_live:
                raise ValueError("it divides by zero")
            right = right._replace(value=1)
        is_unsigned = left.is_unsigned or (right.is_unsigned and name not in ("<<", ">>"))
        result = _OPERATIONS[name](*(_wrapped(n.value, is_unsigned).value for n in (left, right)))
        left = _wrapped(result, is_unsigned and not isinstance(result, bool))
    if pending[-1] == "?" and not loosest:
        pending.pop()
        first = _expression(pending, 0, is_live=is_live and bool(left.value))
        _expect(pending, ":")
        second = _expression(pending, 0, is_live=is_live and not left.value)
        chosen = first if left.value else second
        return _wrapped(chosen.value, first.is_unsigned or second.is_unsigned)
    return left


def _operand(pending: list[str], *, is_live: bool) -> _Integer:
    token = pending.pop()
    if token == "(":
        inner = _expression(pending, 0, is_live=is_live)
        _expect(pending, ")")
        return inner
    if token in ("+", "-", "~", "!"):
        value, is_unsigned = _operand(pending, is_live=is_live)
        result = {"+": value, "-": -value, "~": ~value, "!": int(not value)}[token]
        return _wrapped(result, is_unsigned and token != "!")
    if match := _INTEGER.fullmatch(token):
        value = int(match[1], 8 if re.match(r"0\d", token) else 0)
        return _wrapped(value, bool(match[2] or match[3]) or value >= _WORD // 2)
    if len(token) == 3 and token[0] == "'":
        return _Integer(ord(token[1]))
    if token.isidentifier():
        return _Integer(int(token == "true"))
    raise ValueError(f"'{token}' is not an integer" if token else "it ends too soon")


def _expect(pending: list[str], wanted: str) -> None:
    if (token := pending.pop()) != wanted:
        raise ValueError(f"'{wanted}' is missing" if wanted else f"'{token}' is out of place")
