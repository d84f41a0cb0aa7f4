"""A shader and its includes, read through the build so that each one is a dependency.

Slang's preprocessor serves every compiler. It asks for exactly the files that a permutation
includes, and for each place that it looked first, so a new file that shadows one rebuilds too.
"""

import posixpath
import re
from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple, Protocol

from assetkiln import paths
from assetkiln.errors import AssetError
from assetkiln_shaders.compilers import libslang

# The preprocessor drops pragmas, so this one becomes a token: `__pack_row_major`.
PACK = "__pack_"
INCLUDE = re.compile(r'^([ \t]*#[ \t]*include[ \t]*)["<]([^">\n]*)[">]', re.M)
_PACK_PRAGMA = re.compile(r"^[ \t]*#[ \t]*pragma[ \t]+pack_matrix[ \t]*\([ \t]*(\w+)[ \t]*\)", re.M)
_ONCE = re.compile(r"^[ \t]*#[ \t]*pragma[ \t]+once", re.M)
_GUARD = re.compile(r"\s*#\s*if(?:ndef|\s*!\s*defined)[\s(]+(\w+)[\s)]+#\s*define\s+\1\b")
_STRING = r'"(?:\\.|[^"\\\n])*"'
_COMMENT = re.compile(rf"({_STRING})|//(?:\\\n|[^\n])*|/\*.*?\*/", re.S)
_SPACED = re.compile(rf"{_STRING}|\S+")
_WRITTEN = re.compile(
    rf"{_STRING}|\.?\d(?:[eE][+-]|\w|\.(?![xr]))*|\w+|<<=|>>=|\+\+|--|&&|\|\||<<|>>|::|[-+*/%&|^<>=!]=|\S"
)
_MARK = "__line_"
_SHOWN_WARNINGS = {15400, 15901}  # a macro redefined, and #warning


class FileReader(Protocol):
    """The part of a step's `Context` that reads."""

    def exists(self, path: str) -> bool: ...
    def read(self, path: str) -> memoryview: ...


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


class CompileError(AssetError):
    """The source is wrong, as opposed to the settings or the machine."""


def split(text: str) -> list[str]:
    """The tokens of preprocessed text."""
    return _SPACED.findall(text) if '"' in text else text.split()


class ShaderSource:
    def __init__(self, files: FileReader, path: str, include_dirs: Sequence[str] = ()):
        self.path = path
        # After the includer's own folder. Direct3D's compilers also try the first file's.
        self.folders = [posixpath.dirname(path) or ".", *include_dirs, "."]
        self.warnings: set[str] = set()
        self._files = files
        self._texts: dict[str, str] = {}  # by folded path
        self._spellings: dict[str, set[str]] = {}
        self._served: dict[str, bytes] = {}

    def text(self, path: str) -> str | None:
        """A file with its comments blanked, or None if it is missing."""
        key = paths.fold(path)
        if key not in self._texts:
            if not self._files.exists(path):
                return None
            data = bytes(self._files.read(path))
            encoding = "utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
            text = re.sub(r"\r\n?", "\n", data.decode(encoding, errors="replace"))
            if "\0" in text:
                raise AssetError(f"'{path}' is not text. Save it as UTF-8.")
            self._texts[key] = _COMMENT.sub(_blank, text)
        self._spellings.setdefault(key, set()).add(path)
        return self._texts[key]

    def files_read(self) -> dict[str, str]:
        """The text of each file read so far, by folded path."""
        return dict(sorted(self._texts.items()))

    def spelling(self, path: str) -> str:
        """One spelling for a file that was read, however its includes spell it."""
        return min(self._spellings[paths.fold(path)])

    def find(self, includer: str, name: str, among: Container[str] | None) -> str | None:
        """The file that an include names, if it is `among` some folded paths or that is None."""
        for folder in (posixpath.dirname(includer), *self.folders):
            path = paths.join(posixpath.join(folder, "_"), name)
            if (among is None or paths.fold(path) in among) and self.text(path) is not None:
                return path
        return None

    def preprocess(self, defines: Mapping[str, str]) -> str:
        """The text that a compiler would parse, with one space between tokens."""
        result = self._run(defines, None)
        errors = []
        for message in result.messages:
            place = Place(paths.join("", message.path), message.line, message.column)
            if self._is_harmless_cycle(message):
                result.ok = bool(result.output)
            elif "error" in message.severity and message.path:
                errors.append(f"{place}: {message.text}")
            elif message.code in _SHOWN_WARNINGS:
                self.warnings.add(f"{place}: {message.text}")
        if errors or not result.ok:
            raise CompileError("\n".join(errors) or "Slang could not preprocess it.")
        return result.output.decode(errors="replace")

    def _is_harmless_cycle(self, message: libslang.Message) -> bool:
        """Slang skips a file that is already open, and objects even if its guard would too."""
        cycle = re.match(r"""cyclic `#include` of file '"(.*)"'""", message.text)
        path = cycle and self.find(paths.join("", message.path), cycle[1], self._texts)
        return bool(path and _GUARD.match(self.text(path) or ""))

    def places(self, defines: Mapping[str, str]) -> list[Place]:
        """Where each token of `preprocess` came from, found by a second run with lines marked."""
        marked: list[str] = []
        tokens = split(self._run(defines, marked).output.decode(errors="replace"))
        runs: list[tuple[str, int, list[str]]] = [(self.path, 1, [])]
        for token in tokens:
            if mark := re.fullmatch(rf"{_MARK}(\d+)_(\d+)", token):
                runs.append((marked[int(mark[1])], int(mark[2]), []))
            else:
                runs[-1][2].append(token)
        lines = {path: (self.text(path) or "").split("\n") for path in marked}
        return [
            Place(path, line, column)
            for path, line, run in runs
            for column in _columns(run, lines[path][line - 1])
        ]

    def _run(self, defines: Mapping[str, str], marked: list[str] | None) -> libslang.SlangResult:
        spellings: dict[str, str] = {}

        def load(path: str) -> bytes | None:
            path = paths.join("", path)
            text = self.text(path)
            if text is None:
                return None
            name = posixpath.basename(path)
            if spellings.setdefault(paths.fold(path), name) != name and _ONCE.search(text):
                return b"\n"  # Slang may not see that two spellings are one file
            if marked is not None:
                marked.append(path)
                return _for_slang(_mark_lines(text, len(marked) - 1), path)
            if path not in self._served:
                self._served[path] = _for_slang(text, path)
            return self._served[path]

        return libslang.preprocess(self.path, load(self.path) or b"", defines, self.folders, load)


def _blank(match: re.Match[str]) -> str:
    return match[1] or re.sub(r"[^\n]", " ", match[0])


def _for_slang(text: str, path: str) -> bytes:
    text = INCLUDE.sub(lambda match: '{}"{}"'.format(match[1], match[2].replace("\\", "/")), text)
    text = _PACK_PRAGMA.sub(rf"{PACK}\1", text)
    # Slang tells files apart by name and content, so equal files in two folders need a difference.
    return f"{text}\n\n// {paths.fold(path)!r}\n".encode()


def _mark_lines(text: str, file: int) -> str:
    lines = text.split("\n")
    return "\n".join(
        line
        if line.lstrip()[:1] in ("", "#", "(") or previous.endswith("\\")
        else f"{_MARK}{file}_{number} {line}"
        for number, (previous, line) in enumerate(zip(["", *lines], lines, strict=False), 1)
    )


def _columns(tokens: list[str], line: str) -> list[int]:
    """The column of each token that a line gave. What a macro gave is at the macro's name."""
    from difflib import SequenceMatcher

    written = list(_WRITTEN.finditer(line))
    words, starts = [match[0] for match in written], [match.start() + 1 for match in written]
    if words == tokens:
        return starts
    starts.append(starts[-1] if starts else 1)
    return [
        starts[first + step if verdict == "equal" else first]
        for verdict, first, _, start, end in SequenceMatcher(None, words, tokens).get_opcodes()
        for step in range(end - start)
    ]
