"""What there is to compile: each entry point under each permutation, preprocessed."""

import re
from functools import cache

from msgspec import Struct

from assetkiln import paths
from assetkiln.errors import AssetError, suggest
from assetkiln.parallel import parallel_map
from assetkiln_shaders import permutations
from assetkiln_shaders.compilers.base import Compiler, Unit
from assetkiln_shaders.flags import Flags
from assetkiln_shaders.hlsl import entries, stages, syntax
from assetkiln_shaders.hlsl.outline import Item, Outline
from assetkiln_shaders.permutations import Permutation, as_defines
from assetkiln_shaders.settings import Stage
from assetkiln_shaders.text.tokens import CompileError, Preprocessed

_BY_STAGE = re.compile(r"__SHADER_TARGET_|__SPIRV_M|__XBOX_|\bGL_")  # macros that a stage changes
_LACKS_ITS_INCLUDER = re.compile(
    r"#error|user defined error|X1504|error: (?!unterm|invalid prep)", re.I
)
_MISSING_INCLUDE = re.compile(r"file not found|X1507|open include")
_REMEDY = 'name its entry points in `shader.entries`, or mark them as in [shader("pixel")].'


class Wanted(Struct):
    permutation: Permutation
    unit: Unit


class _NotPreprocessed(CompileError):
    """It may still do as an include."""


class Worklist:
    def __init__(self, compiler: Compiler):
        self._compiler = compiler
        self.source, self.settings = compiler.order.source, compiler.order.settings
        self.flags = Flags.of(self.settings)
        self.warnings: set[str] = set()
        self.advice: set[str] = set()
        self._matrix = permutations.expand(self.settings)
        self._is_hlsl = not self.source.path.lower().endswith(".slang")
        self._outlines: dict[tuple[str, ...], Outline] = {}
        self._discoveries: dict[Outline, entries.Discovery] = {}

    def wanted(self) -> list[Wanted]:
        """Nothing, for a file without entry points. The default permutation comes first."""
        wanted = []
        planned = parallel_map(self._units, self._matrix)
        for permutation, units in zip(self._matrix, planned, strict=True):
            if not isinstance(units, CompileError):
                wanted += [Wanted(permutation, unit) for unit in units]
            elif isinstance(units, _NotPreprocessed) and self._may_be_an_include():
                said = self.warnings if _MISSING_INCLUDE.search(str(units)) else self.advice
                said.add(f"It does not preprocess on its own: {units}")
                wanted = []
                break
            else:
                self.fail(units, permutation)
        if wanted:
            wanted[0].unit.checks |= self._idle_functions(wanted)
        elif not any(found.unsure for found in self._discoveries.values()):
            said = self.warnings if stages.of_file(self.source.path) else self.advice
            said.add(f"It has no entry point, so it is taken for an include. Otherwise, {_REMEDY}")
        return wanted

    def _idle_functions(self, wanted: list[Wanted]) -> frozenset[str]:
        """Those of the file itself that nothing compiles. An include's would slow every shader."""
        unit, called = wanted[0].unit, {item.unit.entry for item in wanted}
        own = (unit.outline.name(i) for i in unit.outline.items if self._is_own(unit.text, i))
        return frozenset(own) - unit.outline.reached_from(called)

    def _is_own(self, text: Preprocessed, item: Item) -> bool:
        path = item.function is not None and text.path_of(item.function)
        return bool(path) and paths.fold(str(path)) == paths.fold(self.source.path)

    def is_required(self, permutation: Permutation) -> bool:
        is_strict = "full-precompile" in self.flags or not self.settings.skip_broken
        return is_strict or permutation is self._matrix[0]

    def fail(self, error: AssetError, permutation: Permutation, entry: str = "") -> None:
        """Fail the shader, or else leave this much of it out."""
        which = " with ".join(filter(None, (entry, permutations.label(permutation))))
        if self.is_required(permutation):
            first, newline, rest = str(error).partition("\n")
            raise AssetError(f"{first} (in {which}){newline}{rest}" if which else str(error))
        self.warnings.add(f"{which} is left out: {error}")

    def _may_be_an_include(self) -> bool:
        named = self.settings.entries or stages.of_file(self.source.path)
        return not (named or self.source.mentions(entries.MENTION))

    def _units(self, permutation: Permutation) -> list[Unit] | CompileError:
        given = as_defines(self.settings.defines | permutation)
        first = next(iter(self.settings.entries.values()), stages.of_file(self.source.path))

        @cache
        def read(stage: Stage | None) -> tuple[Preprocessed, Outline]:
            if stage != first and not self.source.mentions(_BY_STAGE):
                return read(first)
            return self._read(self.flags.defines(stage) | given, stage)

        try:
            read(first)
            found = self.settings.entries or self._discover(*read(first))
            units = [
                Unit(entry, stage, self.flags.defines(stage) | given, *read(stage))
                for entry, stage in sorted(found.items())
            ]
        except CompileError as error:
            return error
        for unit in units:
            outline = unit.outline
            if unit.entry not in outline.tokens and self._is_hlsl:
                hint = suggest(unit.entry, outline.functions)
                return CompileError(f"it has no function '{unit.entry}'. {hint}")
            unit.checks = frozenset(outline.name(i) for i in syntax.doubtful(outline) if i.function)
        return units

    def _read(self, defines: dict[str, str], stage: Stage | None) -> tuple[Preprocessed, Outline]:
        try:
            text = self._compiler.preprocess(defines, stage)
        except CompileError as error:
            is_incomplete = _LACKS_ITS_INCLUDER.search(str(error)) or _MISSING_INCLUDE.search(
                str(error)
            )
            raise (_NotPreprocessed(str(error)) if is_incomplete else error) from None
        self.warnings.update(text.warnings)
        if (outline := self._outlines.get(tokens := tuple(text.tokens))) is None:
            syntax.check_brackets(text.tokens, text.place)
            outline = Outline(text.tokens)
            if self._is_hlsl:
                syntax.check_structs(outline, text.place)
            self._outlines[tokens] = outline
        text.tokens = outline.tokens  # so that equal permutations share one list
        return text, outline

    def _discover(self, text: Preprocessed, outline: Outline) -> dict[str, Stage]:
        if (found := self._discoveries.get(outline)) is not None:
            return found.entries
        path = self.source.path
        if not self._is_hlsl and (marked := entries.marked(outline)):
            return marked
        # A helper is no entry point in the permutations that happen not to call it.
        called = set(re.findall(r"(?:[-=(,+*/?;{}]|\breturn)\s*(\w+)\s*\(", self.source.code(path)))

        def is_offered(item: Item) -> bool:
            is_helper = outline.name(item) in called and not stages.of_name(outline.name(item))
            return self._is_own(text, item) and not is_helper

        found = entries.discover(outline, path, is_offered)
        if not found.entries:
            syntax.check_include(outline, text.place)
        for name in found.unsure:
            self.warnings.add(
                f"'{name}' has a semantic, but is not built, as its stage is unclear or a "
                f"parameter has no semantic. If it is an entry point, {_REMEDY}"
            )
        for name in found.included:
            self.advice.add(
                f"'{name}' is not built, as it is called or is an include's. To build it, {_REMEDY}"
            )
        self._discoveries[outline] = found
        return found.entries
