"""What every compiler is given and gives back."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Protocol

from msgspec import Struct

from assetkiln_shaders.hlsl.outline import Outline
from assetkiln_shaders.reflection import Varying
from assetkiln_shaders.settings import Stage


class Unit(Struct):
    """One entry point under one set of defines."""

    entry: str
    stage: Stage
    defines: Mapping[str, str]  # the user's and the flags'
    outline: Outline  # of its preprocessed text
    checks: frozenset[str] = frozenset()  # functions that it does not call, to be checked too


class Compiled(Struct):
    code: bytes
    warnings: list[str] = []
    advice: list[str] = []
    # As the source declares them, at the compiler's locations. Only Slang knows these.
    inputs: list[Varying] = []
    outputs: list[Varying] = []
    bindings: dict[str, tuple[int, int]] = {}  # those that the code does not have yet


class Compiler(Protocol):
    target: str  # "spirv", "dxil" or "dxbc"

    def key(self, unit: Unit) -> Hashable:
        """Equal for units that must give the same code, so that only one is compiled."""

    def batches(self, units: Sequence[Unit]) -> list[list[int]]:
        """The numbers of the units, in groups that are quicker to compile together."""

    def compile_batch(self, units: Sequence[Unit]) -> list[Compiled] | None:
        """None if they must be compiled one by one, as when any has an error."""

    def compile(self, unit: Unit) -> Compiled:
        """Raises `CompileError`, with the user's file, line and column."""


def preprocessor_defines(defines: Mapping[str, str], stage: Stage | None) -> dict[str, str]:
    """With DXC's macros for the stage, which shaders use to share one file."""
    order = ("pixel", "vertex", "geometry", "hull", "domain", "compute")
    numbers = dict(enumerate(order)) | {6: "library", 13: "mesh", 14: "amplification"}
    macros = {f"__SHADER_STAGE_{name.upper()}": str(number) for number, name in numbers.items()}
    current = macros[f"__SHADER_STAGE_{(stage or 'library').upper()}"]
    return {**macros, "__SHADER_TARGET_STAGE": current, **defines}
