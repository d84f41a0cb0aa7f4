"""Makes the plan for a texture from its settings, its uses and its texels.

Left to itself it loses nothing that might be wanted. Where a setting makes it, it says so.
"""

import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from assetkiln.model import Diagnostic
from assetkiln.texture.details import RoleOrigin
from assetkiln.texture.formats import BY_NAME, TextureFormat, whole_blocks
from assetkiln.texture.header import full_chain
from assetkiln.texture.plan import Alpha, TexturePlan
from assetkiln.texture.read.decoded import DecodedImage
from assetkiln.texture.read.viewed import is_tagged_linear
from assetkiln.texture.roles import (
    Use,
    is_data_if_grey,
    is_interface,
    is_packed,
    is_table,
    role_of_name,
    roles_of_uses,
)
from assetkiln.texture.settings import Role, TextureSettings
from assetkiln.texture.survey import Survey

_SWATCH_SIDE = 16  # below this, an image is likely a palette that is sampled at texel centres


class Request(Struct):
    """What is asked of a texture, and what there is to say about the outcome."""

    name: str
    settings: TextureSettings
    uses: Sequence[Use] = ()
    notes: list[Diagnostic] = []

    def warn(self, message: str) -> None:
        self.notes.append(Diagnostic("warning", message))

    def advise(self, message: str) -> None:
        self.notes.append(Diagnostic("advice", message))


def choose_role(request: Request, picture: DecodedImage) -> tuple[Role, RoleOrigin]:
    """The role, and where it came from."""
    settings, survey = request.settings, Survey([picture.texels])
    role: Role
    origin: RoleOrigin
    if settings.role != "auto":
        role, origin = settings.role, "rule"
    elif roles := roles_of_uses(request.uses):
        role, origin = roles[0], "material"
    elif named := _named_role(request.name, survey):
        role, origin = named, "name"
    elif not survey.is_float and is_tagged_linear(picture):  # as bakers save their maps
        role, origin = "data", "content"
    else:
        role, origin = "color", "default"

    if role in ("color", "hdr") and settings.format in ("bc4", "bc5"):  # which have no sRGB
        return "data", "format"
    if role == "color" and origin != "rule" and survey.is_float:
        return "hdr", "content"
    if role == "normal" and origin != "rule" and survey.is_grey:
        request.warn(
            "It is grey, so it was built as a height map, not as normals. "
            'Bake a normal map from it, or set texture.role = "data".'
        )
        return "data", "content"
    if origin in ("default", "content") and survey.resembles_normals:
        (request.warn if survey.has_relief else request.advise)(
            f'It looks like a normal map, but was built as {role}. End its name in "_normal", '
            "or set texture.role."
        )
    return role, origin


def _named_role(name: str, survey: Survey) -> Role | None:
    """Where a name could be read two ways, the texels decide."""
    role = role_of_name(name)
    if is_interface(name):
        return role if role == "normal" and survey.resembles_normals else None
    if role is None and is_data_if_grey(name) and survey.is_grey:
        return "data"
    return role


def choose_plan(request: Request, survey: Survey, role: Role) -> TexturePlan:
    settings = request.settings
    alpha = _alpha(request, survey, role)
    signed = _is_signed(request, survey, role)
    format = _format(request, survey, role, alpha, signed)
    cutoff = _cutoff(request) if alpha != "none" else None
    alpha = _fit_alpha(request, survey, format, alpha, cutoff)
    _check_losses(request, survey, role, format, signed)

    width, height = _size(survey.width, survey.height, settings.max_size, format)
    cutoff = cutoff or (0.5 if format.codec == "bc1" else None)
    premultiply = settings.premultiply and alpha == "opacity" and role in ("color", "hdr")
    can_bleed = alpha == "opacity" and format.dtype == "uint8" and not premultiply
    return TexturePlan(
        role,
        format,
        width,
        height,
        mips=full_chain(width, height) if settings.mips else 1,
        alpha=alpha,
        cutoff=None if alpha == "none" else cutoff,
        bleed=can_bleed and _is_hidden_color_unused(request, survey),
        premultiply=premultiply,
        signed=signed,
        rebuild_z=role == "normal" and survey.lacks_blue,
        flip_green=role == "normal" and settings.flip_green,
    )


def _alpha(request: Request, survey: Survey, role: Role) -> Alpha:
    settings, uses = request.settings, request.uses
    if not survey.has_alpha:
        return "none"
    if settings.alpha != "auto":
        return settings.alpha
    if role == "normal" and uses and not any("a" in use.channels for use in uses):
        return "none"  # no material reads it
    if role == "color" and (settings.premultiply or settings.alpha_cutoff or not uses):
        return "opacity"
    return "opacity" if role == "color" and any(use.is_opacity for use in uses) else "data"


def _is_hidden_color_unused(request: Request, survey: Survey) -> bool:
    if request.settings.alpha == "opacity":
        return True
    if request.uses:
        return all(use.is_opacity or use.channels == "a" for use in request.uses)
    return bool(request.settings.alpha_cutoff) or survey.has_matte


def _cutoff(request: Request) -> float | None:
    if request.settings.alpha_cutoff:
        return request.settings.alpha_cutoff
    tests = {use.cutoff or 0 for use in request.uses if use.is_opacity and use.alpha == "mask"}
    cutoffs = sorted(cutoff for cutoff in tests if 0 < cutoff <= 1)
    if len(cutoffs) > 1:
        request.warn(
            f"Materials test its alpha at {' and '.join(f'{c:g}' for c in cutoffs)}, and the mips "
            f"keep coverage at {cutoffs[-1]:g}. Give them one cutoff, or set texture.alpha_cutoff."
        )
    return cutoffs[-1] if cutoffs else None  # at a lower cutoff it then thickens, never vanishes


def _is_signed(request: Request, survey: Survey, role: Role) -> bool:
    if not survey.is_float:
        return False
    if role == "normal":
        return survey.unit_share(signed=True) > survey.unit_share(signed=False)
    least, _, share, _ = survey.floats
    if request.settings.format not in ("auto", "uncompressed") or role == "color":
        return False
    # A few negative texels in a photograph are ringing from a filter.
    return least < -0.01 if role == "data" or survey.colors == 1 else share > 0.01


def _format(
    request: Request, survey: Survey, role: Role, alpha: Alpha, signed: bool
) -> TextureFormat:
    wanted: str = request.settings.format
    is_numbers = role == "data" or (role == "hdr" and signed)
    single = is_numbers and alpha == "none" and _reads_only_red(request) and survey.is_grey
    unbounded = role == "hdr" or (
        role == "data" and survey.is_float and (signed or survey.floats[1] > 1.01)
    )
    if wanted == "auto":
        if unbounded and (signed or alpha != "none" or role == "data"):
            wanted = "uncompressed"
            request.advise(
                "It is stored as floats, to keep its alpha or values outside 0 to 1. "
                'For a smaller texture with neither alpha nor sign, set texture.format = "bc6h".'
            )
        elif role != "normal" and is_table(request.name, survey.width, survey.height):
            wanted = "uncompressed"
            request.advise(
                "It is left uncompressed, since a palette or a look-up table must keep each "
                'texel. If it is neither, set texture.format = "bc7".'
            )
        elif role == "normal":
            wanted = "bc5" if _fits_two_channels(request, survey, alpha, signed) else "bc7"
        else:
            wanted = "bc6h" if unbounded else "bc4" if single else "bc7"

    srgb = "_SRGB" if role in ("color", "hdr") else ""
    if wanted != "uncompressed":
        return BY_NAME["BC6H_UF16" if wanted == "bc6h" else f"{wanted.upper()}_UNORM{srgb}"]
    if unbounded and single and survey.is_float and survey.dtype.itemsize > 2:
        return BY_NAME["R32_FLOAT"]  # a half float would make steps of metres in a terrain
    if unbounded or (survey.dtype != np.uint8 and role != "color"):
        return BY_NAME[
            ("R16" if single else "R16G16B16A16") + ("_FLOAT" if unbounded else "_UNORM")
        ]
    return BY_NAME["R8_UNORM" if single else f"R8G8B8A8_UNORM{srgb}"]


def _reads_only_red(request: Request) -> bool:
    """A one-channel format gives zero for green and blue, where glTF has roughness and metal."""
    if request.uses:
        return all(use.channels == "r" for use in request.uses if use.role == "data")
    return not is_packed(request.name)


def _fits_two_channels(request: Request, survey: Survey, alpha: Alpha, signed: bool) -> bool:
    if alpha != "none":
        request.advise(
            "It is BC7 rather than BC5, to keep its alpha. "
            'If that is unused, set texture.alpha = "none".'
        )
        return False
    # A material's normals are in tangent space, whatever a few stray texels say.
    if not request.uses and not survey.lacks_blue and survey.is_object_space(signed):
        request.advise(
            "It is BC7 rather than BC5, because its normals point both ways, as in object space. "
            'If they should not, set texture.format = "bc5".'
        )
        return False
    return True


def _fit_alpha(
    request: Request, survey: Survey, format: TextureFormat, alpha: Alpha, cutoff: float | None
) -> Alpha:
    if alpha == "none":
        return alpha
    fix = 'To keep it, set texture.format = "bc7" or "uncompressed".'
    if format.codec == "bc1" and alpha == "opacity":
        if survey.has_soft_alpha and not cutoff:
            request.warn(f"BC1 has only clear and opaque texels, so soft alpha was lost. {fix}")
    elif format.codec in ("bc1", "bc4", "bc5", "bc6h"):
        request.warn(f"{format.codec.upper()} cannot hold its alpha, so that was dropped. {fix}")
        return "none"
    return alpha


def _check_losses(
    request: Request, survey: Survey, role: Role, format: TextureFormat, signed: bool
) -> None:
    if format.codec == "bc4" and not survey.is_grey:
        request.warn(
            "BC4 keeps only red, and it is not grey. To keep the rest, unset texture.format."
        )
    if format.codec == "bc5" and role == "data" and not (survey.lacks_blue or survey.is_grey):
        request.warn("BC5 keeps only red and green. To keep blue too, unset texture.format.")
    if role == "normal" and not survey.lacks_blue and survey.unit_share(signed) < 0.25:
        request.warn(
            "Few of its texels were unit vectors, and all are now. "
            'If it is no normal map, set texture.role = "color" or "data".'
        )
    if not survey.is_float:
        return
    least, most, _, wild = survey.floats
    if wild:
        request.warn(
            f"{wild:,} values were NaN, infinite or past 65504, and are now 0 or 65504. "
            "Repair them, or lower the exposure."
        )
    if least < -0.01 and not signed:
        request.warn(
            f"Negative values, down to {least:.3g}, became 0. If they matter, "
            'set texture.role = "data" and unset texture.format.'
        )
    if most > 1.01 and not format.dtype.startswith("float") and role != "normal":
        request.warn(
            f"Values above 1, up to {most:.3g}, became 1. If they matter, "
            'set texture.role = "hdr" and unset texture.format.'
        )


def _size(width: int, height: int, limit: int, format: TextureFormat) -> tuple[int, int]:
    """Direct3D wants whole blocks at the top. Stretching keeps UVs, where padding would not."""
    scale = min(limit / max(width, height), 1)

    def side(texels: int) -> int:
        fitted = max(round(texels * scale), 1)
        if not format.codec:
            return fitted
        if scale == 1 and texels < _SWATCH_SIDE and math.lcm(texels, 4) <= limit:
            return math.lcm(texels, 4)
        return min(whole_blocks(fitted), limit // 4 * 4)

    return side(width), side(height)
