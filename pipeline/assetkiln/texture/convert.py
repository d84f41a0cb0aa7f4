"""The texture recipe: an image in, a texture file out, and the check of one against the other."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from assetkiln.errors import AssetError
from assetkiln.model import Bytes, Effort
from assetkiln.texture import blocks, containers, layers
from assetkiln.texture.choose import Request, choose_plan, choose_role
from assetkiln.texture.details import AlphaMode, RoleOrigin
from assetkiln.texture.formats import BY_NAME
from assetkiln.texture.header import Header, Mips, full_chain
from assetkiln.texture.mips import mip_chain
from assetkiln.texture.plan import TexturePlan
from assetkiln.texture.quality import Loss, compare
from assetkiln.texture.read.decoded import DecodedImage, Reserve
from assetkiln.texture.read.image import read_image
from assetkiln.texture.read.viewed import in_srgb, upright
from assetkiln.texture.strips import Array, Strips
from assetkiln.texture.survey import Survey

_POOR_PSNR = 30
_SMALL_TEXELS = 128 * 128
_ALPHA_MODES: dict[str, AlphaMode] = {"none": "opaque", "opacity": "straight", "data": "custom"}

Strip = tuple[bytes, Loss]


class TextureSource(Struct):
    """A decoded image, and what is to be made of it."""

    request: Request
    layers: list[Array]
    plan: TexturePlan
    role_from: RoleOrigin

    @property
    def gpu_bytes(self) -> int:
        """What it would take uploaded as it is, with mips if we make them. GPUs have no RGB."""
        height, width, channels = self.layers[0].shape
        mips = full_chain(width, height) if self.request.settings.mips else 1
        texels = Header(BY_NAME["R8_UNORM"], width, height, mips, len(self.layers)).gpu_bytes
        return int(texels * (4 if channels == 3 else channels) * min(self.layers[0].itemsize, 2))


class Texture(Struct):
    header: Header
    parts: list[bytes]  # of the file
    errors: list[Loss]  # of each mip


def load(
    request: Request, files: Sequence[Bytes], reserve: Reserve = lambda size: None
) -> TextureSource:
    """`files` holds the image, and then any further layers."""
    pictures = [read_image(files[0], lambda size: reserve(size * len(files)))]
    pictures += map(read_image, files[1:])
    role, role_from = choose_role(request, pictures[0])
    images = [
        picture.texels if request.uses else _as_viewed(request, picture, role in ("color", "hdr"))
        for picture in pictures
    ]
    if request.uses and pictures[0].orientation != 1:
        request.warn(
            "Its EXIF orientation was ignored, since a material's UVs refer to the stored texels. "
            "Save it upright, so that every program shows it alike."
        )
    parts = layers.split(images, request.settings)
    return TextureSource(request, parts, choose_plan(request, Survey(parts), role), role_from)


def _as_viewed(request: Request, picture: DecodedImage, is_color: bool) -> Array:
    texels = in_srgb(picture) if is_color else picture.texels
    if texels is not picture.texels:
        request.advise(
            "It was converted from its own colour profile or gamma. "
            "To keep its numbers as they are, save it as sRGB."
        )
    return upright(texels, picture.orientation)


def compress(source: TextureSource) -> Texture:
    request, plan, floor = source.request, source.plan, source.request.settings.min_psnr
    if floor and (smaller := _smaller(source)):
        texture = _encode(source, smaller)
        if texture.errors[0].psnr >= floor:
            return texture
    texture = _encode(source, plan)
    psnr = texture.errors[0].psnr
    if psnr < (floor or _POOR_PSNR):
        better = "uncompressed" if plan.format.codec not in ("bc1", "bc3") else "bc7"
        (request.warn if floor else request.advise)(
            f"It measures {psnr} dB as {plan.format.name}, below {floor or _POOR_PSNR:g}. "
            f'For more, set texture.format = "{better}".'
        )
    return texture


def _smaller(source: TextureSource) -> TexturePlan | None:
    """The plan in half the bytes, if there is a format for that."""
    plan = source.plan
    is_open = source.request.settings.format == "auto" and plan.role != "normal"
    if not (is_open and plan.format.codec == "bc7" and plan.alpha == "none"):
        return None
    return replace(plan, format=BY_NAME[plan.format.name.replace("BC7", "BC1")])


def _header(source: TextureSource, plan: TexturePlan) -> Header:
    return Header(
        *(plan.format, plan.width, plan.height, plan.mips, len(source.layers)),
        cube=source.request.settings.shape == "cube",
        alpha_mode="premultiplied" if plan.premultiply else _ALPHA_MODES[plan.alpha],
    )


def _encode(source: TextureSource, plan: TexturePlan) -> Texture:
    header, settings = _header(source, plan), source.request.settings
    texels: Mips = []
    errors = [Loss()] * plan.mips
    for layer in source.layers:
        mips = _encode_chain(mip_chain(layer, plan), plan, settings.effort)[::-1]
        texels.append([[data for data, _ in strips] for strips in mips])
        for mip, strips in enumerate(mips):
            errors[mip] = sum((error for _, error in strips), errors[mip])
    return Texture(header, containers.write(settings, header, texels), errors)


def _encode_chain(chain: Iterable[Strips], plan: TexturePlan, effort: Effort) -> list[list[Strip]]:
    """The strips of each mip, from the smallest up."""
    how = plan.format, effort, plan.cutoff or 0.5

    def measured(rows: Array, data: bytes) -> Strip:
        return data, _measure(rows, data, plan)

    small, large = [], []
    for mip in chain:
        if mip.width * mip.height <= _SMALL_TEXELS:
            small.append(mip.array())
        else:
            large.append(mip.each(lambda rows, _: measured(rows, blocks.encode(rows, *how))))
    encoded = blocks.encode_together(small, *how) if small else []
    return [[strip] for strip in map(measured, small, encoded)] + large


def _measure(rows: Array, data: Bytes, plan: TexturePlan) -> Loss:
    got = blocks.decode(data, plan.format, rows.shape[1], len(rows))
    if plan.alpha == "none" and got.shape[2] == 4 and not np.array_equal(got[..., 3], rows[..., 3]):
        raise AssetError("The texture is opaque, but it does not decode as opaque.")
    return compare(rows, got, plan)


def measure(source: TextureSource, file: Bytes) -> list[Loss]:
    """The error of each mip of a file. `AssetError` if it is not laid out as the source needs."""
    stored = containers.read(file)
    header = stored.header
    smaller = _smaller(source) if source.request.settings.min_psnr else None
    plan = smaller if smaller and smaller.format == header.format else source.plan
    expected = _header(source, plan)
    if header != expected or stored.spare:
        raise AssetError(f"The texture is {_outline(header)}, but should be {_outline(expected)}.")

    errors = [Loss()] * plan.mips
    for index, layer in enumerate(source.layers):
        for texels, mip in zip(mip_chain(layer, plan), reversed(range(plan.mips)), strict=True):
            data = stored.texels(index, mip)
            errors[mip] = sum(texels.each(_against(data, plan)), errors[mip])
    return errors


def _against(data: memoryview, plan: TexturePlan) -> Callable[[Array, int], Loss]:
    def measure_strip(rows: Array, top: int) -> Loss:
        start, stop = (plan.format.bytes(rows.shape[1], row) for row in (top, top + len(rows)))
        return _measure(rows, data[start:stop], plan)

    return measure_strip


def _outline(header: Header) -> str:
    return (
        f"{header.format.name} of {header.width}x{header.height}x{header.layers} with "
        f"{header.mips} mips and {header.alpha_mode} alpha"
    )
