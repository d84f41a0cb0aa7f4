"""JPEG, WebP, BMP, TGA and the TIFFs with palettes or inks, through Pillow."""

import struct
import warnings

import numpy as np
from PIL import ExifTags, Image, ImageFile

from assetkiln.image_types import open_image
from assetkiln.model import Bytes
from assetkiln.pillow_limit import raised_pillow_limit
from assetkiln.texture.read.decoded import DecodedImage, Reserve, admit
from assetkiln.texture.strips import Array, Strips


@raised_pillow_limit()
def read(data: Bytes, reserve: Reserve) -> DecodedImage:
    with warnings.catch_warnings(action="ignore"):  # about damaged metadata
        image = open_image(data)
        admit(image.width, image.height, 12 if image.format == "WEBP" else 8, reserve)
        image = _loaded(image, data)
    if image.mode.startswith(("I", "F")):
        raise ValueError("its samples are not 8, 16 or 32 bits with zero for black")
    profile, orientation = image.info.get("icc_profile"), orientation_of(image.info.get("exif"))
    if image.mode == "CMYK" and profile:  # inks mean little without their profile
        from assetkiln.texture.read.viewed import to_srgb

        return DecodedImage(_texels(to_srgb(image, profile)), orientation=orientation)

    texels = _texels(image)
    is_animated = image.format == "WEBP" and getattr(image, "is_animated", False)
    if image.format in ("TGA", "BMP") and texels.shape[2] == 4 and not texels[..., 3].any():
        texels[..., 3] = 255  # many programs write padding where alpha would be
    elif image.format == "TGA" and data[16] == 16 and image.mode == "RGBA":
        texels[..., 3] = _tga_attribute_bit(texels[..., 3], data[17])
    return DecodedImage(texels, is_animated, orientation, profile)


def _loaded(image: ImageFile.ImageFile, data: Bytes) -> ImageFile.ImageFile:
    try:
        image.load()
    except OSError:
        if image.format != "TGA" or not data[2] & 8:
            raise
        image = open_image(_tga_without_runs(data))
        image.load()
    return image


def orientation_of(block: bytes | None) -> int:
    exif = Image.Exif()
    try:
        with warnings.catch_warnings(action="ignore"):
            exif.load(block or b"")
            orientation = exif.get(ExifTags.Base.Orientation, 1)
    except (SyntaxError, ValueError, struct.error):
        return 1  # as in a viewer: the block is optional
    return int(orientation) if orientation in range(1, 9) else 1


def _tga_without_runs(data: Bytes) -> bytes:
    """Pillow refuses runs that cross from row to row, as TGA 1.0 allows. So read one long row."""
    image = open_image(data)
    start, bits = image.tile[0].offset, data[16]
    mode = {8: "L", 24: "RGB", 32: "RGBA"}.get(bits, "LA")  # any with the right number of bytes
    if image.width * image.height * bits >= 2**31 - 2**8:
        raise ValueError("its runs do not fit its rows")
    size = (image.width * image.height, 1)
    row = Image.frombytes(mode, size, bytes(data[start:]), "tga_rle", mode, 1, bits)
    return b"".join([data[:2], bytes([data[2] - 8]), data[3:start], row.tobytes()])


def _tga_attribute_bit(alpha: Array, descriptor: int) -> Array:
    """Pillow takes a set bit to mean clear. Texture tools take it to mean opaque."""
    is_used = descriptor & 15 and not alpha.all()
    return ~alpha if is_used else np.full_like(alpha, 255)


def _texels(image: Image.Image) -> Array:
    """A strip at a time, because converting the whole would hold two more copies of it."""
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    mode += "A" * image.has_transparency_data

    def rows(top: int, bottom: int) -> Array:
        strip = image.crop((0, top, image.width, bottom))
        return np.atleast_3d(np.array(strip if strip.mode == mode else strip.convert(mode)))

    return Strips(image.width, image.height, rows).array()
