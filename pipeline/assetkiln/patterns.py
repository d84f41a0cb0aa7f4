"""Path patterns, as in .gitignore: the spelling that artists and programmers already know.

`*` and `?` stay within one name, `**` crosses folders, and `[abc]` and `{a,b}` offer choices.
A pattern with no slash matches at any depth, and one that matches a folder covers all in it.
Letter case and the direction of slashes never matter.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase

from assetkiln.errors import UsageError
from assetkiln.paths import fold

_TOKEN = r"\*\*+/|\*\*+|\[[!^]?[^\]/]+\]|\{[^{}]*,[^{}]*\}|."
_WILD = {"*": "[^/]*", "?": "[^/]"}
_MOST_SPELLINGS = 1000


def matcher(patterns: Iterable[str]) -> Callable[[str], object]:
    """A test of whether any of the patterns matches a path, which must be `fold`ed."""
    choices = "|".join(map(_translate, patterns)) or "(?!)"
    return re.compile(f"(?:{choices})(?:/|$)", re.DOTALL).match


def name_matches(name: str, pattern: str) -> bool:
    """For names in a model. Only * and ? are wildcards, as exporters put brackets in names."""
    return fnmatchcase(fold(name), fold(pattern).replace("[", "[[]"))


class Haystack:
    """Many paths, for many patterns to search. Trying each on each would be most of a build."""

    def __init__(self, paths: Sequence[str]):
        self._text = fold("\0".join(paths))
        self._paths = self._text.split("\0") if paths else []

    def find(self, patterns: Iterable[str]) -> set[int]:
        """The positions of the paths that any of the patterns matches."""
        found: set[int] = set()
        text, paths = self._text, self._paths
        for pattern in patterns:
            needle = _longest_literal(pattern)
            if (start := text.find(needle)) >= 0 and paths:
                first = text.count("\0", 0, start)
                last = first + text.count("\0", start, text.rfind(needle))
                matches, span = matcher([pattern]), enumerate(paths[first : last + 1], first)
                found.update([at for at, path in span if needle in path and matches(path)])
        return found


def _longest_literal(pattern: str) -> str:
    """Text that every matching path holds."""
    tokens = _tokens(_tidy(pattern).removeprefix("./").removeprefix("/"))
    plain = (token if len(token) == 1 and token not in _WILD else "\0" for token in tokens)
    return max("".join(plain).split("\0"), key=len)


def _tokens(pattern: str) -> list[str]:
    return re.findall(_TOKEN, pattern, re.DOTALL)


def _tidy(pattern: str) -> str:
    return fold(pattern).replace("\\", "/").rstrip("/")


def literal(path: str) -> str:
    """The pattern for exactly this path."""
    return "/" + re.sub(r"[*?\[{]", r"[\g<0>]", path.replace("\\", "/").removeprefix("./"))


def _translate(pattern: str) -> str:
    pattern = _tidy(pattern)
    depth = "" if "/" in pattern else "(?:.*/)?"
    pattern = pattern.removeprefix("./").removeprefix("/")
    # Real names hold brackets too, as in "door [old].fbx".
    return f"{depth}(?:{'|'.join([*map(_expand, _spellings(pattern)), re.escape(pattern)])})"


def _spellings(pattern: str) -> list[list[str]]:
    """The pattern's tokens, for each way to make the choices in its braces."""
    spellings: list[list[str]] = [[]]
    for token in _tokens(pattern):
        is_choice = token[0] == "{" and len(token) > 1
        choices = [_tokens(part) for part in token[1:-1].split(",")] if is_choice else [[token]]
        spellings = [[*start, *choice] for start in spellings for choice in choices]
        if len(spellings) > _MOST_SPELLINGS:
            raise UsageError(f"'{pattern}' has over {_MOST_SPELLINGS:,} spellings. Use more *.")
    return spellings


def _expand(tokens: list[str]) -> str:
    """Each stretch between two stars takes its first match and keeps it, as in `fnmatch`.

    A later match could only leave less for the rest, and trying them all takes exponential time.
    """
    parts, stretch, tail = [], "", ""  # The stretch follows the last `**`, and ends in the tail.
    for token in tokens:
        if token == "*":
            stretch, tail = f"{stretch}(?>{tail})", "[^/]*?"
        elif token.startswith("**"):
            # `**/` may match nothing, so a stretch can end early only where a name ends.
            is_final = token[-1] == "*" or tail.endswith("/")
            parts.append(f"(?>{stretch}{tail})" if is_final else stretch + tail)
            stretch, tail = "(?:.*?/)??" if token[-1] == "/" else ".*?", ""
        else:
            tail += _expand_token(token)
    return "".join([*parts, stretch, tail])


def _expand_token(token: str) -> str:
    if len(token) == 1:
        return _WILD.get(token) or re.escape(token)
    negated = token[1] in "!^" and len(token) > 3
    spans = re.findall(r"(.)(?:-(.))?", token[1 + negated : -1], re.DOTALL)
    members = "".join(f"{re.escape(a)}-{re.escape(max(a, b))}" for a, b in spans)
    return f"[^/{members}]" if negated else f"[{members}]"
