"""Compiling with Slang, in this process.

Slang's time goes on its own library's generics, once for each text, and on checking functions. So
units share a text where they can, and it leaves out the functions that they cannot reach.
"""

import math
import os
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from assetkiln.errors import AssetError, MachineError
from assetkiln_shaders.compilers import libslang
from assetkiln_shaders.compilers.base import (
    GET_DXC,
    MOST_ERRORS,
    OLDER_HLSL,
    Compiled,
    Compiler,
    Order,
    Unit,
)
from assetkiln_shaders.compilers.declared import declared_varyings
from assetkiln_shaders.compilers.draft import UNDEFINED_NAME, Draft, hand_out, join
from assetkiln_shaders.compilers.libdxc import DxcLibrary
from assetkiln_shaders.compilers.libslang import Request, SlangResult
from assetkiln_shaders.direct3d import dxil
from assetkiln_shaders.hlsl import refusals
from assetkiln_shaders.hlsl.merge import compatibility, merge
from assetkiln_shaders.hlsl.syntax import doubtful
from assetkiln_shaders.locations import BINDINGS
from assetkiln_shaders.settings import Stage
from assetkiln_shaders.spirv import edit
from assetkiln_shaders.spirv.extract import Extractor, is_plain
from assetkiln_shaders.spirv.module import Module
from assetkiln_shaders.text.predefined import dxc_macros
from assetkiln_shaders.text.preprocessor import preprocess
from assetkiln_shaders.text.tokens import CompileError, Place, Preprocessed

_SPIRV = (
    *(word for kind, at in BINDINGS.items() for word in (f"-fvk-{kind}-shift", str(at), "all")),
    "-fvk-use-dx-layout",
    "-fvk-use-dx-position-w",
    "-fvk-use-entrypoint-name",
    "-default-image-format-unknown",  # Direct3D takes a UAV's format from its view
    "-fspv-reflect",
    "-Wno-39001",  # bindings overlap between namespaces; those of one module are checked later
)
_SYNTAX = range(20000, 30000)
_BATCH = 16  # larger ones are little quicker, and share cores badly
_MOST_REPAIRS = 32
_STAGES = ("vertex", "geometry", "pixel", "compute")  # it crashes on the rest, or gets them wrong
_BATCHED = ("vertex", "pixel", "compute")
_WAY_OUT = f"Slang does not take all of HLSL. If the source is right, build it with DXC. {GET_DXC}"


class SlangCompiler(Compiler):
    """What holds for HLSL and for Slang's own language."""

    name, title = "slang", "Slang"

    def __init__(self, order: Order):
        super().__init__(order)
        self._dxc = DxcLibrary(os.path.join(libslang.folder(), "dxcompiler.dll"), order.source)
        if order.target == "dxbc":
            raise AssetError("Slang makes spirv or dxil, not dxbc. Write this shader in HLSL.")
        if order.target == "dxil" and not os.path.exists(self._dxc.path):
            raise MachineError(
                "Slang makes DXIL only on Windows, where its package carries DXC. "
                'For HLSL, set `shader.compiler = "auto"` to use your own.'
            )

    def version(self) -> str:
        return libslang.version()

    def arguments(self, packing: str) -> list[str]:
        return [
            "-O2" if self.order.settings.optimize else "-O0",
            "-enable-effect-annotations",
            "-matrix-layout-" + packing.replace("_", "-"),
            *(_SPIRV if self.order.target == "spirv" else ()),
        ]

    def profile(self, unit: Unit) -> str:
        if self.order.target == "dxil":
            return "sm_" + self.order.settings.shader_model.replace("auto", "6_0")
        return "spirv_1_4" if "RayQuery" in unit.outline.tokens else "spirv_1_3"

    def check_stage(self, unit: Unit) -> None:
        if unit.stage not in _STAGES:
            raise CompileError(f"{unit.place}: {unit.stage} shaders need DXC. {GET_DXC}")

    def compiled(self, code: bytes, reflected: dict[str, Any], unit: Unit) -> Compiled:
        if self.order.target == "dxil":
            return Compiled(code, reflection=dxil.reflect(self._dxc.disassemble(code), unit.stage))
        return Compiled(code, declared=declared_varyings(reflected, unit))


class Slang(SlangCompiler):
    def __init__(self, order: Order):
        super().__init__(order)
        settings = order.settings
        self._is_2021 = order.language in ("auto", "2021", "202x")
        self._is_optimized_spirv = order.target == "spirv" and settings.optimize and not order.debug

    def preprocess(self, defines: Mapping[str, str], stage: Stage | None) -> Preprocessed:
        order = self.order
        given, ignored = order.arguments_for_slang()
        macros = dxc_macros(
            order.settings, order.target, stage, order.language, order.has_16bit_types
        )
        text = preprocess(order.source, {**macros, "__SLANG__": "1", **defines, **given})
        if ignored:
            text.warnings.append(
                f"Slang ignores `{' '.join(ignored)}`, which is for DXC. {GET_DXC}"
            )
        return text

    def key(self, unit: Unit) -> Hashable:
        outline = unit.outline
        doubts = map(outline.texts.get, doubtful(outline))
        return unit.entry, unit.stage, outline.essence(unit.entry), *doubts

    def invalid_code(self, unit: Unit, reason: str) -> CompileError:
        return CompileError(f"{super().invalid_code(unit, reason)}\n{_WAY_OUT}")

    def batches(self, units: Sequence[Unit]) -> list[list[int]]:
        """They depend on the units alone, so that the code is the same on any number of cores."""
        pools: dict[Hashable, list[int]] = {}
        for kind, family in _families(units).items():
            unit, is_precise = units[family[0]], any(_is_precise(units[n]) for n in family)
            if self._is_optimized_spirv and unit.stage in _BATCHED and not is_precise:
                pools.setdefault(None if unit.outline.is_independent else kind, []).extend(family)
            else:
                pools.update((number, [number]) for number in family)
        batches = []
        for pool in pools.values():
            size = math.ceil(len(pool) / math.ceil(len(pool) / _BATCH))
            batches += [sorted(pool[start : start + size]) for start in range(0, len(pool), size)]
        return batches

    def compile_batch(self, units: Sequence[Unit]) -> list[Compiled] | None:
        return self._together(units, self._is_2021) if len(units) > 1 else None

    def _together(self, units: Sequence[Unit], is_2021: bool) -> list[Compiled] | None:
        homes: dict[int, tuple[Draft, str]] = {}  # each unit's draft, and its name there
        drafts: list[Draft] = []
        for family in _families(units).values():
            draft, names = self._merge([units[n] for n in family], len(drafts), is_2021)
            homes.update(zip(family, ((draft, name) for name in names), strict=True))
            drafts.append(draft)
        names = [name for draft in drafts for name in draft.entries]
        if len(set(names)) < len(names):  # An entry point that is declared ahead keeps its name.
            return None
        result = self._attempt(drafts, units[0])
        if is_2021 and self._is_older(*drafts):
            return self._together(units, is_2021=False)
        if not result.ok or not is_plain(module := Module(result.output)):
            return None
        extractor = Extractor(module)
        reflected = {entry["name"]: entry for entry in result.entry_points()}
        compiled = []
        for number, unit in enumerate(units):
            draft, name = homes[number]
            try:
                code = extractor.extract(name, unit.entry)
                compiled.append(self._compiled(code, draft, reflected[name], unit))
            except CompileError:
                return None
        return compiled

    def _merge(self, family: Sequence[Unit], number: int, is_2021: bool) -> tuple[Draft, list[str]]:
        merged = merge([(unit.outline, unit.entry, unit.checks) for unit in family], number)

        def locate(at: int) -> Place:
            part, position = merged.origins[min(at, len(merged.origins) - 1)]
            return family[part].text.place(position)

        outline, entries, stage = merged.outline, merged.entries, family[0].stage
        return Draft(outline, entries, stage, locate, order=self.order, is_2021=is_2021), entries

    def compile(self, unit: Unit) -> Compiled:
        self.check_stage(unit)
        draft, result = self._try_alone(unit, self._is_2021)
        if self._is_older(draft):
            draft, result = self._try_alone(unit, is_2021=False)
        if not result.ok:
            lines = list(dict.fromkeys(map(draft.describe, draft.errors() or draft.messages)))
            lines = lines[:MOST_ERRORS] or [f"{unit.place}: Slang failed, and gave no reason."]
            raise CompileError("\n".join([*lines, _WAY_OUT]))
        code = result.output
        is_optimized = self._is_optimized_spirv and not _is_precise(unit)
        if self.order.debug:
            entries = {unit.entry: unit.stage}
            code = self._run([draft], unit, draft.with_lines(), entries, "-g1").output
            if not code:
                raise CompileError("Slang cannot add debug information. Unset `debug_info`.")
        elif is_optimized and is_plain(module := Module(code)):
            code = Extractor(module).extract(unit.entry, unit.entry)  # numbered as in a batch
        return self._compiled(code, draft, result.entry_points()[0], unit)

    def _try_alone(self, unit: Unit, is_2021: bool) -> tuple[Draft, SlangResult]:
        outline, place = unit.outline, unit.text.place
        draft = Draft(outline, [unit.entry], unit.stage, place, order=self.order, is_2021=is_2021)
        draft.items = outline.needed_by({unit.entry, *unit.checks})
        result = self._attempt([draft], unit)
        if not result.ok and unit.checks and not _is_plainly_wrong(draft):
            # What Slang lacks should not stop an entry point that never calls it.
            draft.items = outline.needed_by({unit.entry})
            result = self._attempt([draft], unit)
        return draft, result

    def _is_older(self, *drafts: Draft) -> bool:
        return self.order.language == "auto" and any(map(Draft.is_older_hlsl, drafts))

    def _compiled(
        self, code: bytes, draft: Draft, reflected: dict[str, Any], unit: Unit
    ) -> Compiled:
        if self.order.target == "spirv" and _is_precise(unit):
            code = edit.without_contraction(Module(code))
        compiled = self.compiled(code, reflected, unit)
        compiled.warnings, compiled.advice = draft.warnings(), draft.advice()
        compiled.bindings = draft.bindings
        compiled.advice += [OLDER_HLSL] * (draft.is_2021 != self._is_2021)
        return compiled

    def _attempt(self, drafts: Sequence[Draft], unit: Unit) -> SlangResult:
        for _ in range(_MOST_REPAIRS):
            if any(map(Draft.open_questions, drafts)):
                hand_out(self._run(drafts, unit, join(drafts, asking=True)[0], {}).messages, drafts)
                for draft in drafts:
                    draft.hear_answers()
            result = self._run(drafts, unit, *join(drafts))
            hand_out(result.messages, drafts)
            if sum(map(Draft.repair, drafts)):
                continue
            if not (result.ok and sum(map(Draft.refuse_unanswered, drafts))):
                return result
        return SlangResult(False, result.messages)

    def _run(
        self, drafts: Sequence[Draft], unit: Unit, text: str, entries: dict[str, Stage], *more: str
    ) -> SlangResult:
        arguments = [*self.arguments(drafts[0].packing), *more]
        arguments += ["-O0"] * _is_precise(unit)
        arguments += ["-disable-short-circuit"] * (not drafts[0].is_2021)
        # Slang's own language ends a loop's variable with the loop, as HLSL 2021 does.
        name = "shader.slang" if drafts[0].is_2021 else "shader"
        request = Request(arguments, self.order.target, self.profile(unit), name)
        return libslang.compile_text(text, entries, request)


def _families(units: Sequence[Unit]) -> dict[Hashable, list[int]]:
    """The numbers of the units that differ only in their functions."""
    families: dict[Hashable, list[int]] = {}
    for number, unit in enumerate(units):
        kind = unit.stage, compatibility(unit.outline, unit.entry)
        families.setdefault(kind, []).append(number)
    return families


def _is_precise(unit: Unit) -> bool:
    """Slang ignores the word, and its -fp-mode leaves no mark on SPIR-V.

    So its optimizer is left out, and the driver is told to reorder no arithmetic at all.
    """
    outline = unit.outline
    return "precise" in outline.tokens and "precise" in outline.essence(unit.entry).split()


def _is_plainly_wrong(draft: Draft) -> bool:
    errors = (item for item in draft.errors() if refusals.PREFIX not in item.text)
    return any(item.code == UNDEFINED_NAME or item.code in _SYNTAX for item in errors)
