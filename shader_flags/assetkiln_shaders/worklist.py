"""What there is to compile: each entry point under each permutation, preprocessed."""

import re
from collections.abc import Callable
from functools import cache
from typing import get_args

from msgspec import Struct

from assetkiln.errors import AssetError, suggest
from assetkiln.parallel import parallel_map
from assetkiln_shaders import permutations
from assetkiln_shaders.compilers.base import Unit, preprocessor_defines
from assetkiln_shaders.flags import Flags
from assetkiln_shaders.hlsl import entries
from assetkiln_shaders.hlsl.outline import Outline
from assetkiln_shaders.hlsl.source import CompileError, ShaderSource, split
from assetkiln_shaders.permutations import Permutation, as_defines
from assetkiln_shaders.settings import ShaderSettings, Stage


class Wanted(Struct):
    permutation: Permutation
    unit: Unit


class Worklist:
    def __init__(self, source: ShaderSource, settings: ShaderSettings):
        self.source, self.settings = source, settings
        self.flags = Flags.of(settings)
        self.warnings: set[str] = set()
        self.advice: set[str] = set()
        self._unclaimed: set[str] = set()  # functions that look like entry points, and are not
        self._matrix = permutations.expand(settings)
        self._outline: Callable[[str], Outline] = cache(lambda text: Outline(split(text)))

    def wanted(self) -> list[Wanted]:
        """Nothing, for a file without entry points. The default permutation comes first."""
        wanted = []
        planned = parallel_map(self._units, self._matrix)
        for permutation, units in zip(self._matrix, planned, strict=True):
            if not isinstance(units, CompileError):
                wanted += [Wanted(permutation, unit) for unit in units]
            elif self._may_be_an_include():
                said = self.warnings if "failed to find include" in str(units) else self.advice
                said.add(f"It does not preprocess on its own: {units}")
                wanted = []
                break
            else:
                self.fail(units, permutation)
        if wanted:
            wanted[0].unit.checks = self._idle_functions(wanted)
        else:
            self._explain_nothing()
        return wanted

    def _explain_nothing(self) -> None:
        remedy = 'name its entry points in `shader.entries`, or mark them as in [shader("pixel")].'
        if self._unclaimed:
            name = min(self._unclaimed)
            self.warnings.add(f"It has no entry point, though '{name}' has a semantic: {remedy}")
        else:
            said = self.warnings if entries.stage_in_name(self.source.path) else self.advice
            said.add(f"It has no entry point, so it is taken for an include. Otherwise, {remedy}")

    def _idle_functions(self, wanted: list[Wanted]) -> frozenset[str]:
        """Those of the file itself that nothing compiles. An include's would slow every shader."""
        outline, called = wanted[0].unit.outline, {item.unit.entry for item in wanted}
        own = re.findall(r"(\w+)\s*\(", self.source.text(self.source.path) or "")
        return frozenset(outline.functions.keys() & own) - outline.reached_from(called)

    def is_required(self, permutation: Permutation) -> bool:
        is_strict = "full-precompile" in self.flags or not self.settings.skip_broken
        return is_strict or permutation is self._matrix[0]

    def fail(self, error: AssetError, permutation: Permutation, entry: str = "") -> None:
        """Fail the shader, or else leave this much of it out."""
        which = " with ".join(filter(None, (entry, permutations.label(permutation))))
        if self.is_required(permutation):
            raise AssetError(f"{error} (in {which})" if which else str(error))
        self.warnings.add(f"{which} is left out: {error}")

    def _may_be_an_include(self) -> bool:
        text = "\n".join(self.source.files_read().values())
        named = self.settings.entries or entries.stage_in_name(self.source.path)
        return not (named or entries.MENTION.search(text))

    def _units(self, permutation: Permutation) -> list[Unit] | CompileError:
        given = as_defines(self.settings.defines | permutation)

        @cache
        def preprocess(stage: Stage | None) -> tuple[dict[str, str], Outline]:
            defines = self.flags.defines(stage) | given
            text = self.source.preprocess(preprocessor_defines(defines, stage))
            return defines, self._outline(text)

        try:
            implied = entries.stage_in_name(self.source.path)
            found = self.settings.entries or self._discover(preprocess(implied)[1])
            units = [Unit(entry, stage, *preprocess(stage)) for entry, stage in found.items()]
        except CompileError as error:
            return error
        # Another compiler's own macros may bring in a function that is not seen here.
        for unit in units if self.settings.compiler == "slang" else ():
            if unit.entry not in unit.outline.tokens:
                hint = suggest(unit.entry, unit.outline.functions)
                return CompileError(f"it has no function '{unit.entry}'. {hint}")
        return sorted(units, key=lambda unit: unit.entry)

    def _discover(self, outline: Outline) -> dict[str, Stage]:
        for name, stage in entries.declared_stages(outline).items():
            if stage not in get_args(Stage):
                self.warnings.add(f"'{name}' is left out: {stage} shaders are not supported.")
        found = entries.discover(outline, self.source.path)
        if not found and (names := entries.unclaimed(outline)):
            self._unclaimed.add(names[0])
        return found
