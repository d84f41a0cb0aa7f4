"""The macros that DXC defines, so that a source takes the same branches under Slang."""

from assetkiln_shaders.settings import ShaderSettings, Stage

_STAGE_NUMBERS = {
    **{name: n for n, name in enumerate(("pixel", "vertex", "geometry", "hull", "domain"))},
    "compute": 5,
    "library": 6,
    "mesh": 13,
    "amplification": 14,
}


def dxc_macros(
    settings: ShaderSettings, target: str, stage: Stage | None, language: str, has_16bit: bool
) -> dict[str, str]:
    model = settings.shader_model.replace("auto", "6_2" if has_16bit else "6_0")
    major, minor, *_ = model.split("_")
    macros: dict[str, object] = {
        **{f"__SHADER_STAGE_{name.upper()}": number for name, number in _STAGE_NUMBERS.items()},
        "__SHADER_TARGET_STAGE": _STAGE_NUMBERS.get(stage or "vertex", _STAGE_NUMBERS["library"]),
        "__SHADER_TARGET_MAJOR": major,
        "__SHADER_TARGET_MINOR": minor,
        "__HLSL_VERSION": {"auto": "2021", "202x": "2028"}.get(language, language),
        "__hlsl_dx_compiler": 1,
        "__DXC_VERSION_MAJOR": 1,
        "__DXC_VERSION_MINOR": 9,
    }
    if has_16bit:
        macros["__HLSL_ENABLE_16_BIT"] = 1
    if target == "spirv":
        macros |= {"__spirv__": 1, "__SPIRV_MAJOR_VERSION__": 1, "__SPIRV_MINOR_VERSION__": 3}
    return {name: str(value) for name, value in macros.items()}
