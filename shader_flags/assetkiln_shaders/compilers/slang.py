"""Compiling with Slang, in this process.

Slang's time goes on its own library's generics, once for each text, and on checking functions. So
units share a text where they can, and it leaves out the functions that they cannot reach.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from functools import cache, partial
from typing import Any

import msgspec

from assetkiln.errors import AssetError
from assetkiln_shaders.compilers import libslang
from assetkiln_shaders.compilers.base import Compiled, Unit, preprocessor_defines
from assetkiln_shaders.compilers.declared import declared_varyings
from assetkiln_shaders.compilers.draft import Draft, hand_out, join
from assetkiln_shaders.compilers.libslang import SlangResult
from assetkiln_shaders.hlsl.merge import compatibility, merge
from assetkiln_shaders.hlsl.source import CompileError, Place, ShaderSource
from assetkiln_shaders.locations import BINDINGS
from assetkiln_shaders.settings import ShaderSettings, Stage
from assetkiln_shaders.spirv.extract import Extractor, is_plain
from assetkiln_shaders.spirv.module import Module

_SPIRV = (
    *(word for kind, at in BINDINGS.items() for word in (f"-fvk-{kind}-shift", str(at), "all")),
    "-fvk-use-dx-layout",
    "-fvk-use-dx-position-w",
    "-fvk-use-entrypoint-name",
    "-default-image-format-unknown",  # Direct3D takes a UAV's format from its view
    "-fspv-reflect",
    "-Wno-39001",  # bindings overlap between namespaces; those of one module are checked later
)
_UNDEFINED_NAME, _SYNTAX = 30015, range(20000, 30000)
_BATCH = 16  # larger ones are little quicker, and share cores badly
_MOST_REPAIRS = 32
_MOST_ERRORS = 10


class Slang:
    def __init__(self, source: ShaderSource, settings: ShaderSettings, target: str, *, debug: bool):
        if target == "dxil" and not libslang.has_dxc():
            raise AssetError(
                "Slang makes DXIL only on Windows, where its package carries DXC. "
                'Set `shader.compiler = "dxc"` to use your own.'
            )
        self.target = target
        self._source = source
        self._draft = partial(Draft, target=target, matrices=settings.matrices)
        self._debug = debug
        self._is_optimized_spirv = target == "spirv" and settings.optimize and not debug
        self._arguments = ["-O2" if settings.optimize else "-O0", "-enable-effect-annotations"]
        if target == "spirv":
            self._profile = "spirv_1_3"
            self._arguments += _SPIRV
        else:
            self._profile = "sm_" + settings.shader_model.replace("auto", "6_0")

    def key(self, unit: Unit) -> Hashable:
        return unit.entry, unit.stage, unit.outline.essence(unit.entry)

    def batches(self, units: Sequence[Unit]) -> list[list[int]]:
        """They depend on the units alone, so that the code is the same on any number of cores."""
        pools: dict[Hashable, list[int]] = {}
        for kind, family in _families(units).items():
            unit = units[family[0]]
            if self._is_optimized_spirv and unit.stage in ("vertex", "pixel", "compute"):
                pools.setdefault(None if unit.outline.is_independent else kind, []).extend(family)
            else:
                pools.update((number, [number]) for number in family)
        batches = []
        for pool in pools.values():
            size = math.ceil(len(pool) / math.ceil(len(pool) / _BATCH))
            batches += [sorted(pool[start : start + size]) for start in range(0, len(pool), size)]
        return batches

    def compile_batch(self, units: Sequence[Unit]) -> list[Compiled] | None:
        if len(units) < 2:
            return None
        homes: dict[int, tuple[Draft, str]] = {}  # each unit's draft, and its name there
        drafts: list[Draft] = []
        for family in _families(units).values():
            draft, names = self._merge([units[number] for number in family], len(drafts))
            homes.update(zip(family, ((draft, name) for name in names), strict=True))
            drafts.append(draft)
        names = [name for draft in drafts for name in draft.entries]
        if len(set(names)) < len(names):  # An entry point that is declared ahead keeps its name.
            return None
        result = self._attempt(drafts)
        if not result.ok or not is_plain(module := Module(result.output)):
            return None
        extractor = Extractor(module)
        reflected = {entry["name"]: entry for entry in _entry_points(result)}
        compiled = []
        for number, unit in enumerate(units):
            draft, name = homes[number]
            try:
                code = extractor.extract(name, unit.entry)
                compiled.append(_compiled(code, draft, reflected[name], unit))
            except CompileError:
                return None
        return compiled

    def _merge(self, family: Sequence[Unit], number: int) -> tuple[Draft, list[str]]:
        merged = merge([(unit.outline, unit.entry, unit.checks) for unit in family], number)
        locators = [self._locator(unit) for unit in family]

        def locate(at: int) -> Place:
            part, position = merged.origins[min(at, len(merged.origins) - 1)]
            return locators[part](position)

        return self._draft(merged.outline, merged.entries, family[0].stage, locate), merged.entries

    def compile(self, unit: Unit) -> Compiled:
        if unit.stage in ("hull", "domain") and self.target == "spirv":
            raise AssetError(
                f"the default compiler, Slang, cannot compile {unit.stage} shaders to SPIR-V. "
                'Give this file a rule with `shader.compiler = "dxc"`, "fxc" or "glslc".'
            )
        outline = unit.outline
        draft = self._draft(outline, [unit.entry], unit.stage, self._locator(unit))
        draft.items = outline.needed_by({unit.entry, *unit.checks})
        result = self._attempt([draft])
        if not result.ok and unit.checks and not _is_plainly_wrong(draft):
            # What Slang lacks should not stop an entry point that never calls it.
            draft.items = outline.needed_by({unit.entry})
            result = self._attempt([draft])
        if not result.ok:
            lines = dict.fromkeys(map(draft.describe, draft.errors() or draft.messages))
            report = "\n".join(list(lines)[:_MOST_ERRORS])
            if "template" in outline.tokens:
                report += '\nSlang lacks templates. For them, set `shader.compiler = "dxc"`.'
            raise CompileError(report or "Slang failed, and gave no reason.")
        code = result.output
        if self._debug:
            code = self._run(draft, draft.with_lines(), {unit.entry: unit.stage}, "-g1").output
            if not code:
                raise CompileError("Slang cannot add debug information. Unset `debug_info`.")
        elif self._is_optimized_spirv and is_plain(module := Module(code)):
            code = Extractor(module).extract(unit.entry, unit.entry)  # numbered as in a batch
        return _compiled(code, draft, _entry_points(result)[0], unit)

    def _locator(self, unit: Unit) -> Callable[[int], Place]:
        places = cache(lambda: self._source.places(preprocessor_defines(unit.defines, unit.stage)))
        return lambda at: places()[min(at, len(places()) - 1)]

    def _attempt(self, drafts: Sequence[Draft]) -> SlangResult:
        for _ in range(_MOST_REPAIRS):
            result = self._run(drafts[0], *join(drafts))
            hand_out(result.messages, drafts)
            if not sum(draft.repair() for draft in drafts):
                break
        return result

    def _run(self, draft: Draft, text: str, entries: dict[str, Stage], *more: str) -> SlangResult:
        arguments = [*self._arguments, "-matrix-layout-" + draft.packing.replace("_", "-"), *more]
        return libslang.compile_text(text, entries, arguments, self.target, self._profile)


def _families(units: Sequence[Unit]) -> dict[Hashable, list[int]]:
    """The numbers of the units that differ only in their functions."""
    families: dict[Hashable, list[int]] = {}
    for number, unit in enumerate(units):
        kind = unit.stage, compatibility(unit.outline, unit.entry)
        families.setdefault(kind, []).append(number)
    return families


def _compiled(code: bytes, draft: Draft, reflected: dict[str, Any], unit: Unit) -> Compiled:
    declared = declared_varyings(reflected, unit)
    return Compiled(code, draft.warnings(), draft.advice(), *declared, draft.bindings)


def _entry_points(result: SlangResult) -> list[dict[str, Any]]:
    entries: list[dict[str, Any]] = msgspec.json.decode(result.reflection)["entryPoints"]
    return entries


def _is_plainly_wrong(draft: Draft) -> bool:
    return any(item.code == _UNDEFINED_NAME or item.code in _SYNTAX for item in draft.errors())
