"""The preprocessor for Slang, whose own is not DXC's: to it `#if true` and `#if 1 << 31 > 0` fail.

It also knows where each token came from, and it stops a text that grows without bound.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import count

from assetkiln import paths
from assetkiln.errors import AssetError
from assetkiln_shaders.text import conditions
from assetkiln_shaders.text.macros import Macro, Macros, Supply, TooLong, parse_definition
from assetkiln_shaders.text.source import ShaderSource
from assetkiln_shaders.text.tokens import (
    CompileError,
    Passage,
    Preprocessed,
    passages,
    pragma,
    split,
)

_DEEPEST = 100  # includes within includes
_INCLUDE_COST = 20  # in tokens, so that empty files cannot include each other without end
_FILE_NAME = re.compile(r'\s*(?:"([^"]*)"|<([^>]*)>)')


def preprocess(source: ShaderSource, defines: Mapping[str, str]) -> Preprocessed:
    return _Preprocessor(source).run(defines)


def rehearse(source: ShaderSource, defines: Mapping[str, str]) -> list[str]:
    """Ahead of another preprocessor, which is the judge of errors and cannot be stopped.

    Refuses a text that grows without bound. Returns the files that it included.
    """
    preprocessor = _Preprocessor(source, is_lenient=True)
    try:
        preprocessor.run(defines)
    except CompileError as error:
        if isinstance(error.__cause__, TooLong):
            raise
    return preprocessor.included


class _Preprocessor:
    def __init__(self, source: ShaderSource, *, is_lenient: bool = False):
        self.included: list[str] = []
        self._source, self._is_lenient = source, is_lenient
        self._output = Preprocessed()
        self._open: list[str] = []  # the files that are being read, the outermost first
        self._once: set[str] = set()
        self._code = self._read(source.path)
        # The next token to read.
        self._path, self._passage, self._at = source.path, passages("")[0], 0
        self._macros, counter = Macros(), count()
        self._macros.computed = {
            "__LINE__": lambda _: str(self._passage.place("", max(self._at - 1, 0)).line),
            "__FILE__": lambda _: f'"{self._passage.place(self._path).shown}"',
            "__COUNTER__": lambda _: str(next(counter)),
            "_Pragma": lambda take: "".join(pragma(split(_bracketed(take)[1:-1]))),
        }
        self._macros.update(dict.fromkeys(self._macros.computed, Macro(None, [])))

    def run(self, defines: Mapping[str, str]) -> Preprocessed:
        try:
            self._macros.update(parse_definition(f"{n} {value}") for n, value in defines.items())
            while self._advance():
                self._expand_passage()
        except (ValueError, RecursionError) as error:
            why = "it is nested too deeply" if isinstance(error, RecursionError) else error
            place = self._passage.place(self._path, max(self._at - 1, 0))
            raise CompileError(f"{place}: {why}.") from error
        return self._output

    def _advance(self) -> bool:
        """Go on to the next passage of code, obeying the directives before it."""
        return next(self._code, None) is not None

    def _expand_passage(self) -> None:
        macros, output = self._macros, self._output
        while self._at < len(tokens := self._passage.tokens):
            start, path, passage = self._at, self._path, self._passage
            stop = len(tokens)
            if not macros.keys().isdisjoint(passage.words):
                stop = next((at for at in range(start, stop) if tokens[at] in macros), stop)
            output.add(tokens[start:stop], path, passage, start)
            self._at = stop + 1
            if stop < len(tokens):
                expansion = macros.expand([tokens[stop]], self._following)
                output.add(list(filter(None, expansion)), path, passage, stop, is_copied=False)

    def _following(self) -> str:
        while self._at >= len(self._passage.tokens):
            if not self._advance():
                return ""
        self._at += 1
        return self._passage.tokens[self._at - 1]

    def _read(self, path: str) -> Iterator[Passage]:
        """Stops at each passage of a file that is not skipped."""
        self._open.append(path)
        self.included.append(path)
        groups: list[tuple[Passage, bool]] = []  # each open #if, and whether it has had its branch
        skipped = 0  # the depth of the group that is being skipped, if one is
        for passage in passages(self._source.code(path)):
            self._path, self._passage, self._at = path, passage, 0
            name = passage.directive
            if name in ("if", "ifdef", "ifndef"):
                is_taken = not skipped and self._holds(passage)
                groups.append((passage, is_taken or skipped > 0))
                skipped = skipped or (0 if is_taken else len(groups))
            elif name in ("elif", "else", "endif"):
                if not groups:
                    raise ValueError(f"#{name} has no #if")
                depth, (opener, is_over) = len(groups), groups.pop()
                is_taken = name == "endif" or (not is_over and self._holds(passage))
                if name != "endif":
                    groups.append((opener, is_over or is_taken))
                if skipped in (0, depth):
                    skipped = 0 if is_taken else depth
            elif not skipped:
                self._macros.spend(len(passage.tokens) + 1)
                if "/*" in passage.words:
                    self._at = passage.tokens.index("/*") + 1
                    raise ValueError("this comment never ends")
                if name is None:
                    yield passage
                elif name != "include":
                    self._obey(passage)
                elif included := self._include(passage):
                    yield from self._read(included)
        if groups:
            self._passage, self._at = groups[-1][0], 0
            raise ValueError("this #if has no #endif")
        self._open.pop()

    def _holds(self, passage: Passage) -> bool:
        macros = self._macros
        if passage.directive == "else":
            return True
        if passage.directive in ("ifdef", "ifndef"):
            return ("".join(passage.tokens[:1]) in macros) == (passage.directive == "ifdef")
        usual = macros.computed
        macros.computed = usual | {
            "defined": lambda take: str(int(_bracketed(take) in macros)),
            "__has_include": lambda take: str(int(bool(self._find(_bracketed(take)[1:-1])))),
        }
        tokens = macros.expand(passage.tokens)
        macros.computed = usual
        return conditions.is_true(tokens)

    def _obey(self, passage: Passage) -> None:
        tokens, path = passage.tokens, self._path
        match passage.directive:
            case "define":
                name, macro = parse_definition(passage.text)
                if self._macros.get(name, macro) != macro:
                    self._output.warnings.append(f"{passage.place(path)}: '{name}' is redefined.")
                self._macros[name] = macro
            case "undef":
                self._macros.pop("".join(tokens[:1]), None)
            case "pragma" if tokens == ["once"]:
                self._once.add(paths.fold(path))
            case "pragma":
                self._output.add(pragma(tokens), path, passage, 0)
            case "warning":
                self._output.warnings.append(f"{passage.place(path)}: {passage.text.strip()}")
            case "line" | "":
                pass
            case _ if self._is_lenient:
                pass
            case "error":
                raise ValueError(f"#error {passage.text.strip()}")
            case unknown:
                raise ValueError(f"#{unknown} is not a directive")

    def _include(self, passage: Passage) -> str | None:
        named = _FILE_NAME.match(passage.text)
        named = named or _FILE_NAME.match("".join(self._macros.expand(passage.tokens)))
        if not named:
            raise ValueError('#include needs a "file"')
        if len(self._open) > _DEEPEST:
            raise ValueError("files include each other without end. Add #pragma once")
        self._macros.spend(_INCLUDE_COST)
        path = self._find(name := named[1] or named[2] or "")
        if path is None and not self._is_lenient:
            raise ValueError(f"'{name}' file not found. Add its folder to `shader.include_dirs`")
        return None if path is None or paths.fold(path) in self._once else path

    def _find(self, name: str) -> str | None:
        with suppress(*[AssetError] * self._is_lenient):
            return self._source.find(name, self._open)
        return None


def _bracketed(take: Supply) -> str:
    """The operand of `defined` and the like, with or without its brackets."""
    if (first := take()) != "(":
        return first
    words = []
    while (word := take()) != ")":
        if not word:
            raise ValueError("a ')' is missing")
        words.append(word)
    return "".join(words)
