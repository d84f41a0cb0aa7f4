"""Text as tokens, and the way back from a token to the user's file, line and column."""

import posixpath
import re
from bisect import bisect_right
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from assetkiln import paths
from assetkiln.errors import AssetError

# A pragma that bears on the code stays among the tokens, as one: `#pack_matrix(row_major)`.
PRAGMA = "#"
_IDLE_PRAGMAS = ("once", "warning", "message", "dxc", "region", "endregion")

_STRING = r'"(?:\\[\s\S]|[^"\\\n])*"' + r"|'(?:\\.|[^'\\\n])'"
COMMENT = re.compile(rf"({_STRING})|//(?:\\[ \t]*\n|.)*|/\*[\s\S]*?\*/")
TOKEN = re.compile(
    rf"[^\W\d]\w*|{_STRING}|1\.#INF\w*|\.?\d(?:[eE][+-]|\w|\.(?![xr]))*"
    r"|<<=|>>=|\+\+|--|&&|\|\||<<|>>|::|##|\.\.\.|/\*|[-+*/%&|^<>=!]=|[^\s\\]|\\(?!\n)"
)
_DIRECTIVE = re.compile(r"(?<!\\\n)^(?:[ \t]|\\\n)*+#[ \t]*(\w*)((?:\\\n|.)*)", re.M)


class CompileError(AssetError):
    """The source is wrong, as opposed to the settings or the machine."""


class Place(NamedTuple):
    path: str
    line: int
    column: int

    @property
    def shown(self) -> str:
        """An include by absolute path must not bring that path into an output."""
        return posixpath.basename(self.path) if paths.is_absolute(self.path) else self.path

    def __str__(self) -> str:
        return f"{self.shown}:{self.line}:{self.column}"


class Passage(NamedTuple):
    """One directive, or all that lies between two."""

    directive: str | None
    text: str  # after the directive's name
    tokens: list[str]
    words: frozenset[str]
    line: int
    column: int

    def place(self, path: str, token: int = 0) -> Place:
        match = next(islice(TOKEN.finditer(self.text), token, None), None)
        *above, before = self.text[: match.start() if match else 0].split("\n")
        return Place(path, self.line + len(above), len(before) + (1 if above else self.column))


class _Origin(NamedTuple):
    start: int  # the first of the tokens that it gave
    path: str
    passage: Passage
    token: int
    is_copied: bool  # or else they all came from a macro at that token


class Preprocessed:
    """The tokens that a compiler would parse."""

    def __init__(self) -> None:
        self.tokens: list[str] = []
        self.warnings: list[str] = []
        self._origins: list[_Origin] = []

    def add(
        self, tokens: list[str], path: str, passage: Passage, at: int, *, is_copied: bool = True
    ) -> None:
        if tokens:
            self._origins.append(_Origin(len(self.tokens), path, passage, at, is_copied))
            self.tokens += tokens

    def path_of(self, at: int) -> str:
        return self._origin(at).path

    def place(self, at: int) -> Place:
        at = min(at, len(self.tokens) - 1)
        start, path, passage, token, is_copied = self._origin(at)
        return passage.place(path, token + (at - start) * is_copied)

    def _origin(self, at: int) -> _Origin:
        return self._origins[bisect_right(self._origins, at, key=lambda each: each.start) - 1]


@lru_cache(maxsize=1024)
def without_comments(text: str) -> str:
    """Every token keeps its line and column, and a directive goes on after a comment's lines."""

    def blank(match: re.Match[str]) -> str:
        return match[1] or "\\\n".join(" " * len(line) for line in match[0].split("\n"))

    text = re.sub(r"\\[ \t]+\n", "\\\\\n", text)
    return re.sub(r"(?<=\w)(\\\n)(\w+)", r"\2\1", COMMENT.sub(blank, text))


def split(text: str) -> list[str]:
    tokens = TOKEN.findall(text)
    return [token.replace("\\\n", "") for token in tokens] if "\\\n" in text else tokens


@lru_cache(maxsize=4096)
def _passage(directive: str | None, text: str, line: int, column: int) -> Passage:
    tokens = split(text)
    return Passage(directive, text, tokens, frozenset(tokens), line, column)


@lru_cache(maxsize=1024)
def passages(code: str) -> list[Passage]:
    """Those of a text that has no comments."""
    found, start, line = [], 0, 1
    for match in _DIRECTIVE.finditer(code):
        if (between := code[start : match.start()]).strip():
            found.append(_passage(None, between, line, 1))
        line += code.count("\n", start, match.start(2))
        column = match.start(2) - code.rfind("\n", 0, match.start(2))
        found.append(_passage(match[1], match[2], line, column))
        line += match[2].count("\n")
        start = match.end()
    return [*found, _passage(None, code[start:], line, 1)]


def pragma(tokens: list[str]) -> list[str]:
    """What stays of a pragma."""
    return [PRAGMA + "".join(tokens)] if tokens and tokens[0] not in _IDLE_PRAGMAS else []


def read_output(text: str, path: str) -> Preprocessed:
    """What another compiler's preprocessor wrote. Its `#line` directives give the places."""
    read, shift = Preprocessed(), 0
    for passage in passages.__wrapped__(text):
        if passage.directive == "line":
            shift = int(passage.tokens[0]) - passage.line - 1
            if named := re.search(r'"(.*)"', passage.text):
                path = paths.join("", named[1])
        elif passage.directive in (None, "pragma"):
            tokens = pragma(passage.tokens) if passage.directive else passage.tokens
            read.add(tokens, path, passage._replace(line=passage.line + shift), 0)
    return read
