"""The command line of each external compiler, but for the program and the source."""

from collections.abc import Callable
from typing import NamedTuple

from assetkiln.errors import AssetError
from assetkiln_shaders.compilers.base import Unit
from assetkiln_shaders.hlsl.entries import PREFIXES
from assetkiln_shaders.locations import BINDINGS
from assetkiln_shaders.settings import ShaderSettings


class Call(NamedTuple):
    unit: Unit
    settings: ShaderSettings
    target: str
    folders: list[str]
    output: str
    debug: bool
    strip: bool


def _direct3d(call: Call, switch: str, usual_model: str) -> list[str]:
    """What dxc took over from fxc."""
    unit, settings = call.unit, call.settings
    model = settings.shader_model.replace("auto", usual_model)
    options = [
        ["nologo"],
        ["T", f"{PREFIXES[unit.stage]}_{model}"],
        ["E", unit.entry],
        *(["D", f"{name}={value}"] for name, value in unit.defines.items()),
        *(["I", folder] for folder in call.folders),
        ["Zpr" if settings.matrices == "row_major" else "Zpc"],
        ["O3" if settings.optimize else "Od"],
        ["Fo", call.output],
    ]
    if call.debug:
        options.append(["Zi"])
    if call.strip and call.target != "spirv":
        options += [["Qstrip_debug"], ["Qstrip_reflect"]]
    return [word for name, *values in options for word in (switch + name, *values)]


def fxc(call: Call) -> list[str]:
    return _direct3d(call, "/", "5_0")


def dxc(call: Call) -> list[str]:
    words = _direct3d(call, "-", "6_5" if call.unit.stage in ("mesh", "amplification") else "6_0")
    if call.target != "spirv":
        return words + ["-Qembed_debug"] * call.debug
    for kind, first in BINDINGS.items():
        words += [f"-fvk-{kind}-shift", str(first), "all"]
    return [
        *words,
        "-spirv",
        "-fspv-target-env=vulkan1.1",
        "-fspv-reflect",
        "-fvk-auto-shift-bindings",
        "-fvk-use-dx-layout",
        "-fvk-use-dx-position-w",
    ]


_GLSLC_STAGES = {
    "pixel": "fragment",
    "hull": "tesscontrol",
    "domain": "tesseval",
    "amplification": "task",
}
_GLSLC_BINDINGS = {"cbuffer": "b", "texture": "t", "sampler": "s", "uav": "u", "image": "u"}


def glslc(call: Call) -> list[str]:
    unit, settings = call.unit, call.settings
    if settings.matrices == "row_major":
        raise AssetError("glslc has no option for row-major matrices. Use #pragma pack_matrix.")
    words = [
        *("-x", "hlsl", "--target-env=vulkan1.1"),
        f"-fshader-stage={_GLSLC_STAGES.get(unit.stage, unit.stage)}",
        f"-fentry-point={unit.entry}",
        *(f"-D{name}={value}" for name, value in unit.defines.items()),
        *(word for folder in call.folders for word in ("-I", folder)),
        *("-fauto-map-locations", "-fauto-bind-uniforms", "-fhlsl-iomap", "-fhlsl-offsets"),
        "-fhlsl-functionality1",
        "-O" if settings.optimize else "-O0",
        "-g",  # or it drops the names and semantics, too; what is unwanted is stripped afterwards
        *("-o", call.output),
    ]
    for kind, register in _GLSLC_BINDINGS.items():
        words += [f"-f{kind}-binding-base", str(BINDINGS[register])]
    return words


ARGUMENTS: dict[str, Callable[[Call], list[str]]] = {"fxc": fxc, "dxc": dxc, "glslc": glslc}
