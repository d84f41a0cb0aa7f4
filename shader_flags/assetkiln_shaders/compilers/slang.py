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
from assetkiln_shaders.hlsl import truncation
from assetkiln_shaders.hlsl.outline import Item
from assetkiln_shaders.hlsl.respell import free_position_input, pack_matrices, respell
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
        self._arguments = ["-O2" if settings.optimize else "-O0", "-ignore-capabilities"]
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
        places = cache(lambda: self._source.places(preprocessor_defines(unit.defines, unit.stage)))
        draft = _Draft(unit, self._matrices, places)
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
            result.output, warnings, draft.advice, *declared_varyings(result.reflection, unit)
        )

    def _attempt(self, draft: "_Draft", items: Sequence[Item]) -> Result:
        for _ in range(_MOST_REPAIRS):
            result = self._run(draft, draft.text(items))
            if result.ok or not draft.repair(_errors(result)):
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

    def __init__(self, unit: Unit, matrices: str, places: Callable[[], list[Place]]):
        self.unit = unit
        self.advice: list[str] = []
        self._places = places
        self._tokens = respell(unit.outline)
        self._repaired: set[tuple[int, str]] = set()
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

    def repair(self, errors: list[Message]) -> bool:
        """Write out the truncations that these errors are about. False if there were none."""
        count = len(self.advice)
        for error in errors:
            at = error.line - 1
            if 0 <= at < len(self._tokens) and (at, error.text) not in self._repaired:
                self._repaired.add((at, error.text))
                if truncation.repair(self.unit.outline, self._tokens, at, error):
                    self.advice.append(
                        f"{self._place(at)}: a vector or matrix is truncated implicitly. "
                        "Write the swizzle or cast that you mean; it also compiles sooner."
                    )
        return len(self.advice) > count

    def describe(self, message: Message) -> str:
        if message.path != "shader" or not message.line:
            return message.text
        return f"{self._place(message.line - 1)}: {message.text}"

    def _place(self, at: int) -> Place:
        places = self._places()
        return places[min(at, len(places) - 1)]


def _errors(result: Result) -> list[Message]:
    return [message for message in result.messages if "error" in message.severity]


def _is_plainly_wrong(result: Result) -> bool:
    return any(item.code == _UNDEFINED_NAME or item.code in _SYNTAX for item in _errors(result))
