"""Path patterns, as in .gitignore: the spelling that artists and programmers already know.

`*` and `?` stay within one name, `**` crosses folders, and `[abc]` and `{a,b}` offer choices.
A pattern with no slash matches at any depth, and one that matches a folder covers all in it.
Letter case and the direction of slashes never matter.
"""

import re
from collections.abc import Callable, Iterable

from assetkiln.paths import fold

_TOKEN = r"\*\*+/|\*\*+|\[[!^]?[^\]/]+\]|\{[^{}]*,[^{}]*\}|."
_WILD = {"*": "[^/]*", "?": "[^/]"}


def matcher(patterns: Iterable[str]) -> Callable[[str], object]:
    """A test of whether any of the patterns matches a path, which must be `fold`ed."""
    choices = "|".join(map(_translate, patterns)) or "(?!)"
    return re.compile(f"(?:{choices})(?:/|$)", re.DOTALL).match


def literal(path: str) -> str:
    """The pattern for exactly this path."""
    return "/" + re.sub(r"[*?\[{]", r"[\g<0>]", path.replace("\\", "/").removeprefix("./"))


def _translate(pattern: str) -> str:
    pattern = fold(pattern).replace("\\", "/").rstrip("/")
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
