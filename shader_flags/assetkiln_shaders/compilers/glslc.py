"""SPIR-V from glslc, which drops unused inputs, so Slang surveys the same text for them."""

from collections.abc import Mapping

from msgspec.structs import replace

from assetkiln.errors import AssetError
from assetkiln_shaders.compilers.base import Compiled, Unit
from assetkiln_shaders.compilers.external import External, Reply
from assetkiln_shaders.compilers.slang import Slang
from assetkiln_shaders.flags import Flags
from assetkiln_shaders.locations import BINDINGS
from assetkiln_shaders.settings import Stage

_STAGES = {
    "pixel": "fragment",
    "hull": "tesscontrol",
    "domain": "tesseval",
    "amplification": "task",
}
_REGISTERS = {"cbuffer": "b", "texture": "t", "sampler": "s", "uav": "u", "image": "u"}


class Glslc(External):
    name = title = "glslc"

    def _words(self, defines: Mapping[str, str], stage: Stage) -> list[str]:
        return [
            *("-x", "hlsl", "--target-env=vulkan1.1"),
            f"-fshader-stage={_STAGES.get(stage, stage)}",
            *(f"-D{name}={value}" for name, value in defines.items()),
        ]

    def preprocessing(self, defines: Mapping[str, str], stage: Stage | None) -> Reply:
        words = [*self._words(defines, stage or "vertex"), "-E", *self.order.settings.arguments]
        return self.tool.run(words, ["-o"])

    def compile(self, unit: Unit) -> Compiled:
        settings = self.order.settings
        if settings.matrices == "row_major":
            raise AssetError("glslc has no option for row-major matrices. Use #pragma pack_matrix.")
        words = [
            *self._words(unit.defines, unit.stage),
            f"-fentry-point={unit.entry}",
            *("-fauto-map-locations", "-fauto-bind-uniforms", "-fhlsl-iomap", "-fhlsl-offsets"),
            "-fhlsl-functionality1",
            *["-fhlsl-16bit-types"] * settings.enable_16bit_types,
            "-O" if settings.optimize else "-O0",
            "-g",  # or it drops the names and semantics too; what is unwanted is stripped later
        ]
        for kind, register in _REGISTERS.items():
            words += [f"-f{kind}-binding-base", str(BINDINGS[register])]
        compiled = self.compiled(self.tool.run([*words, *settings.arguments], ["-o"]))
        if unit.stage in ("vertex", "pixel"):
            self._survey(unit, compiled)
        return compiled

    def _survey(self, unit: Unit, compiled: Compiled) -> None:
        settings, reason = self.order.settings, "`analyze` is off"
        if settings.analyze:
            plain = replace(settings, optimize=True, debug_info=False, arguments=[])
            try:
                slang = Slang(self.order._replace(settings=plain))
                declared = slang.compile(replace(unit, checks=frozenset())).declared
                compiled.declared = declared and declared._replace(is_slangs_code=False)
                return
            except AssetError as error:
                reason = f"Slang cannot compile it ({str(error).splitlines()[0]})"
        if unit.stage == "pixel" and "preserve-inputs" in Flags.of(settings):
            raise AssetError(f"preserve-inputs needs its declared inputs, but {reason}.")
