"""HLSL's own functions. Slang has many more, which would outrank a user's of the same name."""

import re

_BY_ARGUMENTS = (
    "abort",
    """abs acos all any asfloat asfloat16 asin asint asint16 asuint asuint16 atan ceil clip cos cosh
    countbits ddx ddx_coarse ddx_fine ddy ddy_coarse ddy_fine degrees determinant exp exp2 f16tof32
    f32tof16 firstbithigh firstbitlow floor frac fwidth isfinite isinf isnan length log log10 log2
    normalize printf radians rcp reversebits round rsqrt saturate sign sin sinh sqrt tan tanh
    transpose trunc""",
    """and asdouble atan2 cross distance dot dst fmod frexp ldexp max min modf mul or pow reflect
    step""",
    """clamp dot2add dot4add_i8packed dot4add_u8packed faceforward fma lerp lit mad msad4 refract
    select sincos smoothstep""",
)
# With the number of arguments that each takes.
INTRINSICS = {name: count for count, names in enumerate(_BY_ARGUMENTS) for name in names.split()}
_FAMILIES = re.compile(
    r"(pack_|unpack_)\w+|\w+MemoryBarrier\w*"
    r"|(Wave|Quad|Interlocked|Evaluate|GetRender|GetAttribute|NonUniform|D3DCOLOR|CheckAccess)\w+"
)


def may_be_intrinsic(name: str) -> bool:
    return name in INTRINSICS or _FAMILIES.fullmatch(name) is not None
