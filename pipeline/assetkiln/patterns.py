"""Path patterns, as in .gitignore: the spelling that artists and programmers already know.

`*` and `?` stay within one name, `**` crosses folders, and `[abc]` and `{a,b}` offer choices.
A pattern with no slash matches at any depth, and one that matches a folder covers all in it.
Letter case and the direction of slashes never matter.
"""

import re
from collections.abc import Callable, Iterable, Sequence

from assetkiln.paths import fold

_TOKEN = r"\*\*+/|\*\*+|\[[!^]?[^\]/]+\]|\{[^{}]*,[^{}]*\}|."
_WILD = {"*": "[^/]*", "?": "[^/]"}


def matcher(patterns: Iterable[str]) -> Callable[[str], object]:
    """A test of whether any of the patterns matches a path, which must be `fold`ed."""
    choices = "|".join(map(_translate, patterns)) or "(?!)"
    return re.compile(f"(?:{choices})(?:/|$)", re.DOTALL).match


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
    tokens = re.findall(_TOKEN, _tidy(pattern).removeprefix("./").removeprefix("/"), re.DOTALL)
    plain = (token if len(token) == 1 and token not in _WILD else "\0" for token in tokens)
    return max("".join(plain).split("\0"), key=len)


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
    return f"{depth}(?:{_expand(pattern)}|{re.escape(pattern)})"


def _expand(pattern: str) -> str:
    return "".join(map(_expand_token, re.findall(_TOKEN, pattern, re.DOTALL)))


def _expand_token(token: str) -> str:
    if len(token) == 1:
        return _WILD.get(token) or re.escape(token)
    if token[0] == "*":
        return "(?:.*/)?" if token[-1] == "/" else ".*"
    if token[0] == "{":
        return f"(?:{'|'.join(map(_expand, token[1:-1].split(',')))})"
    negated = token[1] in "!^" and len(token) > 3
    spans = re.findall(r"(.)(?:-(.))?", token[1 + negated : -1], re.DOTALL)
    members = "".join(f"{re.escape(a)}-{re.escape(max(a, b))}" for a, b in spans)
    return f"[^/{members}]" if negated else f"[{members}]"
