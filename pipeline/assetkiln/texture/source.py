"""A decoded image, with the plan of what is to be made of it."""

from collections.abc import Sequence

from msgspec import Struct

from assetkiln.model import Bytes
from assetkiln.texture import identify, layers
from assetkiln.texture.choose import choose_plan
from assetkiln.texture.details import AlphaMode, Change, RoleOrigin
from assetkiln.texture.formats import BY_NAME
from assetkiln.texture.header import Header, full_chain
from assetkiln.texture.plan import TexturePlan
from assetkiln.texture.read.decoded import DecodedImage, Reserve
from assetkiln.texture.read.image import read_image
from assetkiln.texture.read.viewed import in_srgb, upright
from assetkiln.texture.request import Request
from assetkiln.texture.strips import Array
from assetkiln.texture.survey import Survey

_ALPHA_MODES: dict[str, AlphaMode] = {"none": "opaque", "opacity": "straight", "data": "custom"}


class TextureSource(Struct):
    request: Request
    layers: list[Array]
    plan: TexturePlan
    role_from: RoleOrigin
    changed_on_reading: list[Change]

    @property
    def size(self) -> tuple[int, int]:
        height, width = self.layers[0].shape[:2]
        return width, height

    @property
    def gpu_bytes(self) -> int:
        """What it would take uploaded as it is, with mips if we make them. GPUs have no RGB."""
        channels = self.layers[0].shape[2]
        mips = full_chain(*self.size) if self.request.settings.mips else 1
        texels = Header(BY_NAME["R8_UNORM"], *self.size, mips, len(self.layers)).gpu_bytes
        return int(texels * (4 if channels == 3 else channels) * min(self.layers[0].itemsize, 4))

    @property
    def header(self) -> Header:
        plan = self.plan
        return Header(
            *(plan.format, plan.width, plan.height, plan.mips, len(self.layers)),
            cube=self.request.settings.shape == "cube",
            alpha_mode="premultiplied" if plan.premultiply else _ALPHA_MODES[plan.alpha],
        )

    @property
    def changes(self) -> list[Change]:
        """How the top mip differs from the artist's file on purpose."""
        plan = self.plan
        made: dict[Change, bool] = {
            "resized": (plan.width, plan.height) != self.size,
            "green flipped": plan.flip_green,
            "normalized": plan.role == "normal" and not plan.keeps(self.layers[0]),
            "premultiplied": plan.premultiply,
            "clear texels recolored": plan.bleed and plan.bleed_top,
        }
        return self.changed_on_reading + [change for change, is_made in made.items() if is_made]

    def report_size(self) -> None:
        """A material's UVs find the same picture at any size, but code that counts texels won't."""
        request, plan, limit = self.request, self.plan, self.request.settings.max_size
        if "resized" not in self.changes:
            return
        change = "It was resized from {}x{} to {}x{}".format(*self.size, plan.width, plan.height)
        if max(self.size) > limit:
            say = request.warn if plan.exact else request.advise
            harm = f" That blurs {plan.exact}: give it a rule with a larger one." * bool(plan.exact)
            say(f"{change}, to fit texture.max_size.{harm}")
        else:
            say = request.advise if request.uses and not plan.exact else request.warn
            say(
                f"{change}, as block compression needs multiples of 4. Save it at such a size, "
                'or set texture.format = "uncompressed".'
            )


def load(
    request: Request, files: Sequence[Bytes], reserve: Reserve = lambda size: None
) -> TextureSource:
    """`files` holds the image, and then any further layers."""
    images = [read_image(files[0], lambda size: reserve(size * len(files)))]
    images += map(read_image, files[1:])
    if any(image.has_more for image in images):
        request.warn(
            "It has several frames or pages, and only the first was built. Save each as a file "
            'of its own, or side by side with texture.shape = "array".'
        )
    survey = Survey([images[0].texels])
    role, role_from = identify.role_of(request, images[0], survey)
    changes: dict[Change, None] = {}
    texels = [_as_used(request, image, role in ("color", "hdr"), changes) for image in images]
    parts = layers.split(texels, request.settings)
    if len(parts) > 1 or changes:
        survey = Survey(parts)
    plan = choose_plan(request, survey, role)
    if plan.alpha == "none" and survey.has_alpha:
        changes["alpha dropped"] = None
    return TextureSource(request, parts, plan, role_from, list(changes))


def _as_used(
    request: Request, image: DecodedImage, is_color: bool, changes: dict[Change, None]
) -> Array:
    """As stored if a material maps it, and otherwise as a viewer shows it."""
    if request.uses:
        if image.orientation != 1:
            request.warn(
                "Its EXIF orientation was ignored, since a material's UVs refer to the stored "
                "texels. Save it upright, so that every program shows it alike."
            )
        return image.texels
    texels = in_srgb(image) if is_color else image.texels
    if texels is not image.texels:
        changes["converted to sRGB"] = None
        request.advise(
            "It was converted from its own colour profile or gamma. "
            "To keep its numbers as they are, save it as sRGB."
        )
    if image.orientation != 1:
        changes["turned upright"] = None
    return upright(texels, image.orientation)
