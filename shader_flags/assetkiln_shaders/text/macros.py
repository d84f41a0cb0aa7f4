"""Macros and their expansion, by C's rules."""

from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from assetkiln_shaders.text.tokens import split

MOST_TOKENS = 2_000_000  # that macros and includes may give one permutation

Supply = Callable[[], str]  # the tokens that follow, and then ""


class TooLong(ValueError):
    """The text grows past `MOST_TOKENS`."""


class Macro(NamedTuple):
    parameters: tuple[str, ...] | None
    body: list[str]


class _Spent(str):
    """A macro's name that was met inside its own expansion, and so never expands."""


class _End(str):
    """Follows a macro's expansion, after which its name may expand again."""


@lru_cache(maxsize=8192)
def parse_definition(text: str) -> tuple[str, Macro]:
    """What follows `#define`."""
    name, *rest = split(text) or [""]
    if not name.isidentifier():
        raise ValueError("#define needs a name")
    if not text.partition(name)[2].startswith("("):
        return name, Macro(None, rest)
    if ")" not in rest:
        raise ValueError(f"the parameters of '{name}' lack their ')'")
    close = rest.index(")")
    names = ("__VA_ARGS__" if word == "..." else word for word in rest[1:close] if word != ",")
    return name, Macro(tuple(names), rest[close + 1 :])


class Macros(dict[str, Macro]):
    """Those that are defined. A mistake in their use raises `ValueError`."""

    def __init__(self) -> None:
        self.computed: dict[str, Callable[[Supply], str]] = {}  # such as `__LINE__` and `defined`
        self._active: set[str] = set()
        self._spent = 0

    def spend(self, tokens: int) -> None:
        self._spent += tokens
        if self._spent > MOST_TOKENS:
            raise TooLong(
                f"the text grows past {MOST_TOKENS:,} tokens here. Look for a macro or an include "
                "that repeats another many times over"
            )

    def expand(self, tokens: list[str], following: Supply = str) -> list[str]:
        """A macro at the end of `tokens` takes its arguments from `following`."""
        done: list[str] = []
        pending = tokens[::-1]

        def take() -> str:
            while pending:
                if type(token := pending.pop()) is not _End:
                    return _Spent(token) if token in self._active else token
                self._active.remove(token)
            return following()

        while pending:
            token = pending.pop()
            if type(token) is _End:
                self._active.remove(token)
            elif token in self.computed:
                done.append(self.computed[token](take))
            elif token not in self or type(token) is _Spent:
                done.append(token)
            elif token in self._active:
                done.append(_Spent(token))
            else:
                macro, arguments = self[token], {}
                if macro.parameters is not None:
                    if (opener := take()) != "(":
                        done.append(token)
                        pending += filter(None, [opener])
                        continue
                    arguments = self._arguments(token, macro.parameters, take)
                is_plain = not arguments and "##" not in macro.body
                body = macro.body if is_plain else self._substitute(macro.body, arguments)
                self.spend(len(body) + 1)
                self._active.add(token)
                pending += (_End(token), *reversed(body))
        return done

    def _arguments(self, name: str, names: tuple[str, ...], take: Supply) -> dict[str, list[str]]:
        given: list[list[str]] = [[]]
        depth, is_variadic = 0, "__VA_ARGS__" in names
        while (token := take()) != ")" or depth:
            if not token:
                raise ValueError(f"the arguments of the macro '{name}' lack their ')'")
            depth += (token == "(") - (token == ")")
            if token == "," and not depth and not (is_variadic and len(given) == len(names)):
                given.append([])
            else:
                given[-1].append(token)
        self.spend(sum(map(len, given)))
        given += [[]] * (is_variadic and len(given) < len(names))
        if len(given) != len(names) and (names or given != [[]]):
            raise ValueError(f"the macro '{name}' takes {len(names)} arguments, not {len(given)}")
        return dict(zip(names, given, strict=False))

    def _substitute(self, body: list[str], arguments: dict[str, list[str]]) -> list[str]:
        result: list[str] = []  # where "" stands for an empty argument
        expanded: dict[str, list[str]] = {}
        is_pasted = False
        for (before, token), after in zip(pairwise(["", *body]), [*body[1:], ""], strict=False):
            if token == "##" or (token == "#" and after in arguments):
                is_pasted |= token == "##"
                continue
            if token not in arguments:
                piece = [token]
            elif before == "#":
                piece = ['"' + "".join(arguments[token]).replace('"', '\\"') + '"']
                self.spend(len(piece[0]))
            elif is_pasted or after == "##":
                piece = arguments[token] or [""]
            else:
                if token not in expanded:
                    expanded[token] = self.expand(arguments[token])
                piece = expanded[token]
            if is_pasted and result:
                joined = result.pop() + piece[0]
                self.spend(len(joined))
                drops_comma = joined == "," and token == "__VA_ARGS__"
                piece = [] if drops_comma else (split(joined) or [""]) + piece[1:]
            result += piece
            is_pasted = False
        return list(filter(None, result))
