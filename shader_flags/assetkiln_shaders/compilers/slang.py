"""Compiling with Slang, in this process.

Slang is given preprocessed, respelled text with one token on each line, so the line of a message
is the number of a token. Functions that the entry point cannot reach are left out: checking them
is half of Slang's time, and without them more permutations are equal.
"""

import math
import re
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from typing import Any

import msgspec
from msgspec import Struct

from assetkiln.errors import AssetError
from assetkiln_shaders.compilers import libslang
from assetkiln_shaders.compilers.base import Compiled, Unit, preprocessor_defines
from assetkiln_shaders.compilers.declared import declared_varyings
from assetkiln_shaders.compilers.libslang import Message, Result
from assetkiln_shaders.hlsl.conversions import Conversions
from assetkiln_shaders.hlsl.merge import compatibility, merge
from assetkiln_shaders.hlsl.outline import Item, Outline
from assetkiln_shaders.hlsl.respell import free_position_input, pack_matrices, respell
from assetkiln_shaders.hlsl.source import CompileError, Place, Source
from assetkiln_shaders.hlsl.vulkan import explicit_bindings, pass_instance_id, respell_for_vulkan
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
)
# Warnings that point at a mistake. The rest are about HLSL that Direct3D finds ordinary.
_MISTAKES = frozenset({20101, 30058, 38052, 41010, 41015, 41016, 41030})
_UNDEFINED_NAME, _SYNTAX = 30015, range(20000, 30000)
_OUR_SUFFIXES = re.compile(r"__(loop|version)\d+")
_BATCH = 16  # larger ones are little quicker, and share cores badly
_MOST_REPAIRS = 32
_MOST_ERRORS = 10


class Slang:
    def __init__(self, source: Source, settings: ShaderSettings, target: str, *, debug: bool):
        if target == "dxil" and not libslang.has_dxc():
            raise AssetError(
                "Slang makes DXIL only on Windows, where its package carries DXC. "
                'Set `shader.compiler = "dxc"` to use your own.'
            )
        self.target = target
        self._source = source
        self._matrices = settings.matrices
        self._debug = debug
        self._is_optimized_spirv = target == "spirv" and settings.optimize and not debug
        self._arguments = ["-O2" if settings.optimize else "-O0", "-enable-effect-annotations"]
        if target == "spirv":
            self._profile = "spirv_1_3"
            self._arguments += _SPIRV
        else:
            self._profile = "sm_" + settings.shader_model.replace("auto", "6_0")

    def key(self, unit: Unit) -> Hashable:
        outline = unit.outline
        texts = (" ".join(outline.words(item.span)) for item in outline.needed_by(unit.entry))
        return unit.entry, unit.stage, " ".join(texts)

    def batches(self, units: Sequence[Unit]) -> list[list[int]]:
        """They depend on the units alone, so that the code is the same on any number of cores."""
        groups: dict[Hashable, list[int]] = {}
        for number, unit in enumerate(units):
            can_share = self._is_optimized_spirv and unit.stage in ("vertex", "pixel", "compute")
            key = (unit.stage, compatibility(unit.outline, unit.entry)) if can_share else number
            groups.setdefault(key, []).append(number)
        batches = []
        for group in groups.values():
            size = math.ceil(len(group) / math.ceil(len(group) / _BATCH))
            batches += [group[start : start + size] for start in range(0, len(group), size)]
        return batches

    def compile_batch(self, units: Sequence[Unit]) -> list[Compiled] | None:
        if len(units) < 2:
            return None
        merged = merge([(unit.outline, unit.entry, unit.thorough) for unit in units])
        locators = [self._locator(unit) for unit in units]

        def locate(at: int) -> Place:
            part, position = merged.origins[min(at, len(merged.origins) - 1)]
            return locators[part](position)

        draft = self._draft(merged.outline, merged.entries, units[0].stage, locate)
        result = self._attempt(draft, merged.outline.items)
        if not result.ok or not is_plain(module := Module(result.output)):
            return None
        extractor, notes = Extractor(module), draft.notes(result)
        reflected = {entry["name"]: entry for entry in _entry_points(result)}
        compiled = []
        for name, unit in zip(merged.entries, units, strict=True):
            try:
                declared = declared_varyings(reflected[name], unit)
            except CompileError:
                return None
            code = extractor.extract(name, unit.entry)
            compiled.append(Compiled(code, *notes, *declared, draft.bindings))
        return compiled

    def compile(self, unit: Unit) -> Compiled:
        if unit.stage in ("hull", "domain") and self.target == "spirv":
            raise AssetError(
                "Slang crashes on most hull shaders, and does not say which semantics a patch "
                'has. For tessellation, set `shader.compiler` to "dxc", "fxc" or "glslc".'
            )
        draft = self._draft(unit.outline, [unit.entry], unit.stage, self._locator(unit))
        needed = unit.outline.needed_by(unit.entry)
        items = unit.outline.items if unit.thorough else needed
        result = self._attempt(draft, items)
        if not result.ok and len(items) > len(needed) and not _is_plainly_wrong(result):
            # What Slang lacks should not stop an entry point that never calls it.
            items = needed
            result = self._attempt(draft, items)
        if not result.ok:
            errors = _errors(result) or result.messages
            lines = list(dict.fromkeys(map(draft.describe, errors)))[:_MOST_ERRORS]
            raise CompileError("\n".join(lines) or "Slang failed, and gave no reason.")
        code = result.output
        if self._debug:
            code = self._run(draft, draft.with_lines(items), "-g1").output
            if not code:
                raise CompileError("Slang cannot add debug information. Unset `debug_info`.")
        elif self._is_optimized_spirv and is_plain(module := Module(code)):
            code = Extractor(module).extract(unit.entry, unit.entry)  # numbered as in a batch
        declared = declared_varyings(_entry_points(result)[0], unit)
        return Compiled(code, *draft.notes(result), *declared, draft.bindings)

    def _locator(self, unit: Unit) -> Callable[[int], Place]:
        places = cache(lambda: self._source.places(preprocessor_defines(unit.defines, unit.stage)))
        return lambda at: places()[min(at, len(places()) - 1)]

    def _draft(
        self, outline: Outline, entries: list[str], stage: Stage, locate: Callable[[int], Place]
    ) -> "_Draft":
        tokens = respell(outline)
        distinct = list(dict.fromkeys(entries))
        names = distinct if stage == "vertex" else []
        vertex_entries = [item for name in names for item in outline.functions.get(name, ())]
        if self.target == "spirv":
            respell_for_vulkan(outline, tokens)
            pass_instance_id(outline, tokens, vertex_entries)
        packing = pack_matrices(outline, tokens, self._matrices)
        for function in vertex_entries:
            free_position_input(outline, tokens, function)
        bindings = explicit_bindings(outline, tokens)
        return _Draft(
            tokens, distinct, stage, packing, bindings, Conversions(outline, tokens), locate
        )

    def _attempt(self, draft: "_Draft", items: Sequence[Item]) -> Result:
        for _ in range(_MOST_REPAIRS):
            result = self._run(draft, draft.text(items))
            if result.ok or not draft.conversions.repair(_errors(result)):
                break
        return result

    def _run(self, draft: "_Draft", text: str, *more: str) -> Result:
        arguments = [*self._arguments, "-matrix-layout-" + draft.packing.replace("_", "-"), *more]
        return libslang.compile_text(
            text, draft.entries, draft.stage, arguments, self.target, self._profile
        )


class _Draft(Struct):
    """Tokens as Slang will see them."""

    tokens: list[str]
    entries: list[str]
    stage: Stage
    packing: str
    bindings: dict[str, tuple[int, int]]
    conversions: Conversions
    locate: Callable[[int], Place]

    def text(self, items: Sequence[Item]) -> str:
        lines = [""] * len(self.tokens)
        for span, _ in items:
            lines[span.start : span.stop] = self.tokens[span.start : span.stop]
        return "\n".join(lines)

    def with_lines(self, items: Sequence[Item]) -> str:
        """The text under the user's own file names and line numbers, for a debugger."""
        pieces, current = [], None
        for at in (at for item in items for at in item.span):
            place = self.locate(at)
            if place[:2] != current:
                current = place[:2]
                pieces.append(f'\n#line {place.line} "{place.shown}"\n')
            pieces.append(self.tokens[at])
        return " ".join(pieces)

    def notes(self, result: Result) -> tuple[list[str], list[str]]:
        """The warnings and the advice."""
        warnings = [self.describe(item) for item in result.messages if item.code in _MISTAKES]
        return warnings, [
            f"{self.locate(at)}: a vector or matrix is truncated implicitly. Write the swizzle "
            "that you mean; it also compiles sooner."
            for at in self.conversions.implicit
        ]

    def describe(self, message: Message) -> str:
        text = _OUR_SUFFIXES.sub("", message.text)
        if message.path != "shader" or not message.line:
            return text
        return f"{self.locate(message.line - 1)}: {text}"


def _entry_points(result: Result) -> list[dict[str, Any]]:
    entries: list[dict[str, Any]] = msgspec.json.decode(result.reflection)["entryPoints"]
    return entries


def _errors(result: Result) -> list[Message]:
    return [message for message in result.messages if "error" in message.severity]


def _is_plainly_wrong(result: Result) -> bool:
    return any(item.code == _UNDEFINED_NAME or item.code in _SYNTAX for item in _errors(result))
