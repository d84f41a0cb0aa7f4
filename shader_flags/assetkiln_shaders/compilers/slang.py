"""Compiling with Slang, in this process.

Slang is given preprocessed, respelled text with one token on each line, so the line of a message
is the number of a token. Functions that the entry point cannot reach are left out: checking them
is half of Slang's time, and without them more permutations are equal.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import cache

from assetkiln.errors import AssetError
from assetkiln_shaders.compilers import libslang
from assetkiln_shaders.compilers.base import Compiled, Unit, preprocessor_defines
from assetkiln_shaders.compilers.declared import declared_varyings
from assetkiln_shaders.compilers.libslang import Message, Result
from assetkiln_shaders.hlsl.conversions import Conversions
from assetkiln_shaders.hlsl.outline import Item
from assetkiln_shaders.hlsl.respell import LOOP_SUFFIX, free_position_input, pack_matrices, respell
from assetkiln_shaders.hlsl.vulkan import respell_for_vulkan
from assetkiln_shaders.hlsl.source import CompileError, Place, Source
from assetkiln_shaders.locations import BINDINGS
from assetkiln_shaders.settings import ShaderSettings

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

    def compile(self, unit: Unit) -> Compiled:
        if unit.stage in ("hull", "domain") and self.target == "spirv":
            raise AssetError(
                "Slang crashes on most hull shaders, and does not say which semantics a patch "
                'has. For tessellation, set `shader.compiler` to "dxc", "fxc" or "glslc".'
            )
        places = cache(lambda: self._source.places(preprocessor_defines(unit.defines, unit.stage)))
        draft = _Draft(unit, self._matrices, self.target, places)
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
        warnings = [draft.describe(item) for item in result.messages if item.code in _MISTAKES]
        if self._debug:
            result = self._run(draft, draft.with_lines(items), "-g1")
            if not result.ok:
                raise CompileError("Slang cannot add debug information. Unset `debug_info`.")
        return Compiled(
            result.output, warnings, draft.advice(), *declared_varyings(result.reflection, unit)
        )

    def _attempt(self, draft: "_Draft", items: Sequence[Item]) -> Result:
        for _ in range(_MOST_REPAIRS):
            result = self._run(draft, draft.text(items))
            if result.ok or not draft.conversions.repair(_errors(result)):
                break
        return result

    def _run(self, draft: "_Draft", text: str, *more: str) -> Result:
        packing = "-matrix-layout-" + draft.packing.replace("_", "-")
        arguments = [*self._arguments, packing, *more]
        unit = draft.unit
        return libslang.compile_text(
            text, unit.entry, unit.stage, arguments, self.target, self._profile
        )


class _Draft:
    """A unit's tokens as Slang will see them."""

    def __init__(self, unit: Unit, matrices: str, target: str, places: Callable[[], list[Place]]):
        self.unit = unit
        self._places = places
        self._tokens = respell(unit.outline)
        self.conversions = Conversions(unit.outline, self._tokens)
        if target == "spirv":
            respell_for_vulkan(unit.outline, self._tokens)
        self.packing = pack_matrices(unit.outline, self._tokens, matrices)
        if unit.stage == "vertex":
            for function in unit.outline.functions.get(unit.entry, ()):
                free_position_input(unit.outline, self._tokens, function)

    def text(self, items: Sequence[Item]) -> str:
        lines = [""] * len(self._tokens)
        for span, _ in items:
            lines[span.start : span.stop] = self._tokens[span.start : span.stop]
        return "\n".join(lines)

    def with_lines(self, items: Sequence[Item]) -> str:
        """The text under the user's own file names and line numbers, for a debugger."""
        pieces, current = [], None
        for at in (at for item in items for at in item.span):
            place = self._place(at)
            if place[:2] != current:
                current = place[:2]
                pieces.append(f'\n#line {place.line} "{place.shown}"\n')
            pieces.append(self._tokens[at])
        return " ".join(pieces)

    def advice(self) -> list[str]:
        return [
            f"{self._place(at)}: a vector or matrix is truncated implicitly. Write the swizzle "
            "that you mean; it also compiles sooner."
            for at in self.conversions.implicit
        ]

    def describe(self, message: Message) -> str:
        text = LOOP_SUFFIX.sub("", message.text)
        if message.path != "shader" or not message.line:
            return text
        return f"{self._place(message.line - 1)}: {text}"

    def _place(self, at: int) -> Place:
        places = self._places()
        return places[min(at, len(places) - 1)]


def _errors(result: Result) -> list[Message]:
    return [message for message in result.messages if "error" in message.severity]


def _is_plainly_wrong(result: Result) -> bool:
    return any(item.code == _UNDEFINED_NAME or item.code in _SYNTAX for item in _errors(result))
