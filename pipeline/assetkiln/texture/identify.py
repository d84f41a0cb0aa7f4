"""What an image is: its role, and whether it must keep every texel.

Rules and materials are believed. After them the texels decide, and a name only breaks a tie.
"""

from assetkiln.texture import names
from assetkiln.texture.details import Exactness, RoleOrigin
from assetkiln.texture.read.decoded import DecodedImage
from assetkiln.texture.read.viewed import is_tagged_linear
from assetkiln.texture.request import Request
from assetkiln.texture.roles import INGREDIENT, roles_of_uses
from assetkiln.texture.settings import Role
from assetkiln.texture.survey import Survey

_SPRITE_TEXELS = 256 * 128  # a cut-out up to this size is drawn a texel to a pixel
_STRIP_SIDE = 32  # no picture is so thin: it is a ramp, a bar, frames or a colour grade
_SURFACE_TEXELS = 1024 * 1024  # past this size, plain colours are those of a surface or a sky


def role_of(request: Request, image: DecodedImage, survey: Survey) -> tuple[Role, RoleOrigin]:
    settings = request.settings
    role: Role
    origin: RoleOrigin
    if settings.role != "auto":
        role, origin = settings.role, "rule"
    elif roles := roles_of_uses(request.uses):
        role, origin = roles[0], "material"
    elif (named := names.role_of_name(request.name)) and _bears_out(request, survey, named):
        role, origin = named, "name"
    elif found := _role_of_texels(request, image, survey):
        role, origin = found, "content"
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
    return role, origin


def _bears_out(request: Request, survey: Survey, named: Role) -> bool:
    """Whether the texels, or the files beside it, agree with the role in its name."""
    if named == "color" or names.is_beyond_doubt(request.name):
        return True
    if named == "normal":
        agrees = survey.could_be_normals
    else:
        agrees = not survey.has_clear_part and (survey.is_grey or survey.is_packed)
    return agrees or any(map(request.exists, names.siblings(request.name)))


def _role_of_texels(request: Request, image: DecodedImage, survey: Survey) -> Role | None:
    if _is_unnamed_height_field(request, survey):
        return "data"
    if survey.is_float:
        return None
    if survey.resembles_normals and not survey.is_flat:
        return "normal"
    # Bakers tag their maps as linear.
    return "data" if is_tagged_linear(image) or survey.patches.is_color_distance_field else None


def _is_unnamed_height_field(request: Request, survey: Survey) -> bool:
    """Grey in more than 8 bits, or at one of a terrain's sizes: 129, 257, 513 and so on."""
    if not (survey.is_wide or _is_grid(survey)) or survey.has_alpha or not survey.is_grey:
        return False
    # A planet's heights have a panorama's shape too, but a sky is saved as floats of RGB.
    is_panorama = survey.is_float and survey.colors == 3 and survey.width == 2 * survey.height
    is_sky = is_panorama or request.settings.shape == "cube"
    return not (is_sky or names.is_light(request.name) or survey.is_flat)


def _is_grid(survey: Survey) -> bool:
    return all(side > 128 and (side - 1).bit_count() == 1 for side in (survey.width, survey.height))


def exactness(request: Request, survey: Survey, role: Role) -> Exactness | None:
    """Why block compression would harm it, whatever the error might measure."""
    if role != "normal" and is_table(request.name, survey):
        return "look-up table"
    if role == "hdr" or survey.is_flat:  # which every format holds
        return None
    if role == "data" and (field := _field(request, survey)):
        return field
    if any(use.nearest for use in request.uses):
        return "pixel art"
    if survey.is_float:
        return None
    if not request.uses:
        return _loose_art(request, survey, role)
    if role != "color":
        return None
    patches = survey.patches
    if survey.width * survey.height <= _SURFACE_TEXELS:
        return "swatches" if _has_palette(survey) or patches.fill_share > 0.8 else None
    return "pixel art" if patches.edge_share > 0.25 and patches.has_few_colors else None


def is_table(name: str, survey: Survey) -> bool:
    """Whether it is a palette or a look-up table, whose texels have nothing to do with the next."""
    short, long = sorted((survey.width, survey.height))
    has_slices = short > 16 and short % 4 and long == short * short  # as in a 33x33x33 grade
    is_palette = long <= 64 and names.says(name, names.PALETTES)
    return bool(has_slices or is_palette or "lut" in names.words(name))


def _field(request: Request, survey: Survey) -> Exactness | None:
    """Data that geometry is made from, where an error is a bump or a wobble and not a shade."""
    name = request.name
    if any(names.says(use.slot, names.HEIGHTS) for use in request.uses):
        return "height field"
    if any(use != INGREDIENT for use in request.uses):
        return None
    if names.says(name, names.DISTANCES):
        return "distance field"
    if names.says(name, names.HEIGHTS):
        return "height field"
    if names.is_surface_map(name):
        return None
    if survey.is_wide or _is_grid(survey):
        return "height field" if survey.is_grey else "precise data"
    return "distance field" if survey.patches.is_color_distance_field else None


def _loose_art(request: Request, survey: Survey, role: Role) -> Exactness | None:
    """With no material, it may be drawn on the screen as it is, or much enlarged."""
    patches = survey.patches
    if role != "color":
        return "pixel art" if patches.has_few_colors else None
    if patches.is_alpha_distance_field:
        return "distance field"
    if _has_palette(survey):
        return "pixel art"
    texels = survey.width * survey.height
    short, long = sorted((survey.width, survey.height))
    is_strip = short <= _STRIP_SIDE and long >= 8 * short
    is_sprite = is_strip or (survey.is_cut_out and texels <= _SPRITE_TEXELS)
    is_backdrop = texels > _SURFACE_TEXELS and not survey.has_alpha and patches.fine_share > 0.3
    least_fill = 0.8 if names.says(request.name, names.ALBEDOS) else 0.5
    is_text = patches.is_stencil and patches.fine_share < 0.2
    is_drawn = is_text or (patches.fill_share > least_fill and not is_backdrop)
    could_be = survey.has_alpha or patches.fill_share > 0.15
    if is_drawn or is_sprite or (could_be and names.is_interface(request.name)):
        return "sprite or interface"
    return None


def _has_palette(survey: Survey) -> bool:
    patches, texels = survey.patches, survey.width * survey.height
    is_tiny = texels <= 64 or (texels <= 32 * 32 and patches.colors <= texels / 2)
    is_shaded = patches.colors <= 64 and patches.fine_share < 0.5 and patches.run_share > 0.35
    return is_tiny or is_shaded or patches.has_few_colors
