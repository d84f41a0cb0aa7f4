"""Makes the plan for a texture from its settings, its uses and its texels.

Left to itself it loses nothing that might be wanted. Where a setting makes it, it says so.
"""

import math
from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from assetkiln.texture import identify, names
from assetkiln.texture.details import Exactness
from assetkiln.texture.formats import BY_NAME, TextureFormat, whole_blocks
from assetkiln.texture.header import full_chain
from assetkiln.texture.plan import Alpha, TexturePlan
from assetkiln.texture.request import Request
from assetkiln.texture.settings import Role
from assetkiln.texture.survey import Survey

__all__ = ["Request", "candidates", "choose_plan", "reformatted"]

_WORTH_TRYING = 512 * 512
_SWATCH_SIDE = 16  # below this, an image is likely a palette that is sampled at texel centres


def choose_plan(request: Request, survey: Survey, role: Role) -> TexturePlan:
    settings = request.settings
    exact = identify.exactness(request, survey, role)
    alpha = _alpha(request, survey, role)
    signed = _is_signed(request, survey, role, exact)
    format = _format(request, survey, role, alpha, signed, exact)
    cutoff = _cutoff(request) if alpha != "none" else None
    alpha = _fit_alpha(request, survey, format, alpha, cutoff)
    _check_losses(request, survey, role, format, signed)

    cutoff = cutoff or (0.5 if format.codec == "bc1" else None)
    premultiply = settings.premultiply and alpha == "opacity" and role in ("color", "hdr")
    weighted = alpha == "opacity" and _is_surely_opacity(request, survey)
    can_bleed = weighted and format.dtype == "uint8" and not premultiply
    plan = TexturePlan(
        *(role, format, survey.width, survey.height),
        mips=1,
        alpha=alpha,
        weighted=weighted,
        cutoff=None if alpha == "none" else cutoff,
        bleed=can_bleed and _is_hidden_color_unused(request, survey),
        bleed_top=bool(format.codec) or _is_filtered_opacity(request),
        premultiply=premultiply,
        signed=signed,
        rebuild_z=role == "normal" and survey.lacks_blue,
        flip_green=role == "normal" and names.flips_green(request.name, settings),
        exact=exact,
    )
    block = 1 if format.codec == "astc" else format.block  # which Vulkan and Metal take at any size
    return reformatted(request, plan, (survey.width, survey.height), format, block)


def candidates(
    request: Request, plan: TexturePlan, size: tuple[int, int], dtype: np.dtype
) -> Iterator[TexturePlan]:
    """The plans to choose from by measuring, from the smallest up."""
    settings, format = request.settings, plan.format
    is_opaque_bc7 = format.codec == "bc7" and plan.alpha == "none" and plan.role != "normal"
    if settings.min_psnr and is_opaque_bc7 and settings.format in ("auto", "compressed"):
        yield replace(plan, format=BY_NAME[format.name.replace("BC7", "BC1")])
    is_plain = plan.exact in ("pixel art", "swatches") and plan.role != "normal"
    is_large = plan.width * plan.height >= _WORTH_TRYING and not (plan.width % 4 or plan.height % 4)
    if settings.format == "auto" and is_plain and is_large and format.dtype == "uint8":
        # Blocks may lose nothing, as in a checkerboard.
        name = format.name.replace("R8G8B8A8", "BC7").replace("R8", "BC4")
        yield replace(plan, format=BY_NAME[name])
    yield plan
    if settings.format == "auto" and format.codec:
        lossless = _uncompressed(plan.role, dtype, format.channels == 1, plan.role == "hdr")
        yield reformatted(request, plan, size, lossless)


def reformatted(
    request: Request,
    plan: TexturePlan,
    size: tuple[int, int],
    format: TextureFormat,
    block: int = 1,
) -> TexturePlan:
    """The plan for a source of `size` in another format, with whole blocks at the top.

    Direct3D wants them so. Stretching keeps UVs, where padding would not.
    """
    limit = request.settings.max_size
    scale = min(limit / max(size), 1)

    def side(texels: int) -> int:
        repeated = math.lcm(texels, block)
        if request.uses and scale == 1 and texels < _SWATCH_SIDE and repeated <= limit:
            return repeated
        return min(whole_blocks(max(round(texels * scale), 1), block), limit // block * block)

    width, height = map(side, size)
    mips = full_chain(width, height) if request.settings.mips else 1
    return replace(plan, format=format, width=width, height=height, mips=mips)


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


def _is_surely_opacity(request: Request, survey: Survey) -> bool:
    """With no material or rule to say so, alpha may as well be smoothness."""
    settings = request.settings
    if request.uses or settings.alpha == "opacity" or settings.alpha_cutoff or settings.premultiply:
        return True
    return survey.is_cut_out and survey.matte_share > 0.5


def _is_hidden_color_unused(request: Request, survey: Survey) -> bool:
    if request.settings.alpha == "opacity":
        return True
    if request.uses:
        return all(use.is_opacity or use.channels == "a" for use in request.uses)
    return bool(request.settings.alpha_cutoff) or survey.matte_share == 1


def _is_filtered_opacity(request: Request) -> bool:
    """Whether it is known that the GPU will mix clear texels into the edges."""
    return request.settings.alpha == "opacity" or not all(use.nearest for use in request.uses)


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


def _is_signed(request: Request, survey: Survey, role: Role, exact: Exactness | None) -> bool:
    if not survey.is_float:
        return False
    if role == "normal":
        return survey.unit_share(signed=True) > survey.unit_share(signed=False)
    least, _, share, _ = survey.floats
    if request.settings.format not in ("auto", "compressed", "uncompressed") or role == "color":
        return False
    if exact and request.settings.format != "compressed":
        return least < 0
    # A few negative texels in a photograph are ringing from a filter.
    return least < -0.01 if role == "data" or survey.colors == 1 else share > 0.01


def _format(
    request: Request,
    survey: Survey,
    role: Role,
    alpha: Alpha,
    signed: bool,
    exact: Exactness | None,
) -> TextureFormat:
    settings = request.settings
    is_numbers = role == "data" or (role == "hdr" and signed)
    single = is_numbers and alpha == "none" and _reads_only_red(request) and survey.is_grey
    unbounded = role == "hdr" or (
        role == "data" and survey.is_float and (signed or survey.floats[1] > 1.01)
    )
    wanted: str = settings.format
    if wanted == "auto" and (exact or _must_keep_size(request, survey)):
        wanted = "uncompressed"
    elif wanted in ("auto", "compressed"):
        needs_floats = unbounded and (signed or alpha != "none" or role == "data")
        if needs_floats or exact == "look-up table":
            wanted = "uncompressed"
        elif role == "normal":
            wanted = "bc5" if _fits_two_channels(request, survey, alpha, signed) else "bc7"
        else:
            wanted = "bc6h" if unbounded else "bc4" if single else "bc7"

    if wanted == "uncompressed":
        return _uncompressed(role, survey.dtype, single, unbounded)
    kind = "UNORM_SRGB" if role in ("color", "hdr") else "UNORM"
    if wanted == "astc":
        side = settings.astc_block
        return BY_NAME[f"ASTC_{side}X{side}_{'FLOAT' if unbounded else kind}"]
    return BY_NAME["BC6H_UF16" if wanted == "bc6h" else f"{wanted.upper()}_{kind}"]


def _must_keep_size(request: Request, survey: Survey) -> bool:
    """Whether whole blocks would stretch an image whose texels a game or a UV may count."""
    settings, size = request.settings, (survey.width, survey.height)
    is_mapped = (bool(request.uses) and min(size) >= _SWATCH_SIDE) or settings.shape == "cube"
    return not is_mapped and max(size) <= settings.max_size and any(side % 4 for side in size)


def _uncompressed(role: Role, dtype: np.dtype, single: bool, unbounded: bool) -> TextureFormat:
    """The format that holds all that the source does, except that colour takes 8 bits."""
    is_float_data = dtype.kind == "f" and (role == "data" or single)
    if role == "color" or (dtype == np.uint8 and not unbounded):
        bits, kind = 8, "UNORM_SRGB" if role == "color" else "UNORM"
    else:
        bits = 32 if is_float_data and dtype.itemsize > 2 else 16
        kind = "FLOAT" if unbounded or is_float_data else "UNORM"
    return BY_NAME["".join(f"{c}{bits}" for c in ("R" if single else "RGBA")) + f"_{kind}"]


def _reads_only_red(request: Request) -> bool:
    """A one-channel format gives zero for green and blue, where glTF has roughness and metal."""
    if request.uses:
        return all(use.channels == "r" for use in request.uses if use.role == "data")
    return not names.is_packed(request.name)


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
            "Few of its texels are unit vectors, as normals must be. "
            'If it is no normal map, set texture.role = "color" or "data".'
        )
    if not survey.is_float:
        return
    least, most, _, wild = survey.floats
    if wild and (format.dtype != "float32" or not all(np.isfinite(a).all() for a in survey.layers)):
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
