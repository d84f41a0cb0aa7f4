"""The texels of a texture file, decoded a strip at a time, and what their channels mean."""

import math
from functools import partial

import numpy as np
from msgspec import Struct
from PIL import Image

from assetkiln.errors import AssetError
from assetkiln.model import Bytes, Context
from assetkiln.texture import blocks, containers
from assetkiln.texture.formats import TextureFormat
from assetkiln.texture.header import TextureFile
from assetkiln.texture.images import basis
from assetkiln.texture.quality import tone_mapped
from assetkiln.texture.read.image import read_image
from assetkiln.texture.settings import TextureSettings
from assetkiln.texture.strips import Array, Strips

_ICON = 160


class Channels(Struct):
    image: Strips
    layout: str  # a letter for each channel, as static/texels.js reads them


def texture_file(data: Bytes) -> TextureFile | None:
    """None for an image file, and for Basis Universal. `AssetError` if we cannot decode it."""
    if not containers.name_of(data):
        return None
    file = containers.read(data)
    format = file.header.format
    if format.name in ("ETC1S", "UASTC"):
        return None
    # A copied file may be in any format, and we decode only those like our own.
    is_plain = format.name.startswith(("R8", "B8G8R8", "R16", "R32"))
    fits = format.bits == 8 * format.channels * np.dtype(format.dtype).itemsize
    is_signed = any(word in format.name for word in ("SNORM", "SF16", "INT"))
    if is_signed or not (format.name.startswith(("BC", "ASTC")) or (is_plain and fits)):
        raise AssetError(f"There is no preview of {format.name}.")
    return file


def layout_of(format: TextureFormat, is_normal: bool) -> str:
    if format.channels < 3:
        return "L" if format.channels == 1 else "XY" if is_normal else "RG"
    colors = "BGR" if format.name.startswith("B8") else "RGB"
    return colors if format.codec == "bc6h" or "X8" in format.name else colors + "A"


def layout_of_image(texels: Array) -> str:
    return ("L", "LA", "RGB", "RGBA")[texels.shape[2] - 1]


def decoded(file: TextureFile, layer: int, mip: int, is_normal: bool) -> Channels:
    format, (width, height) = file.header.format, file.header.mip_sizes()[mip]
    rows = partial(_rows, file.texels(layer, mip), format, width)
    return Channels(Strips(width, height, rows), layout_of(format, is_normal))


def _rows(data: memoryview, format: TextureFormat, width: int, top: int, bottom: int) -> Array:
    first = top - top % format.block
    stored = data[format.bytes(width, first) : format.bytes(width, bottom)]
    return blocks.decode(stored, format, width, bottom - first)[top - first :]


def any_image(
    context: Context, data: Bytes, is_normal: bool = False, most_texels: float = math.inf
) -> Channels:
    """Of a texture file, the first mip that is small enough."""
    if file := texture_file(data):
        mip = sum(width * height > most_texels for width, height in file.header.mip_sizes()[:-1])
        return decoded(file, 0, mip, is_normal)
    if containers.name_of(data):
        texels = basis.find(context, context.settings_of("texture") or TextureSettings()).decode(
            data
        )
    else:
        texels = read_image(data).texels
    return Channels(Strips.of(texels), layout_of_image(texels))


def icon(channels: Channels, has_opacity: bool) -> Image.Image:
    image, layout = channels.image, channels.layout
    texels = every(image, max(max(image.width, image.height) // _ICON, 1))
    if texels.dtype.kind == "f":
        texels, has_opacity = tone_mapped(texels), False
    elif texels.itemsize == 2:
        texels = (texels >> 8).astype(np.uint8)
    shown = np.full((*texels.shape[:2], 4), 255, np.uint8)
    shown[..., 2] = 255 * (layout == "XY")
    for channel, letters in enumerate(("RXL", "GYL", "BL", "A" * has_opacity)):
        for at in (at for at, letter in enumerate(layout) if letter in letters):
            shown[..., channel] = texels[..., at]
    return Image.fromarray(shown)


def every(image: Strips, step: int) -> Array:
    """Every `step`th texel, across and down."""
    if step == 1:
        return image.array()
    tops = range(0, image.height, step)
    return np.concatenate([image.rows(top, top + 1)[:, ::step] for top in tops])
