"""What an image file takes on the GPU once a loader has uploaded it, told from its header."""

import struct

from assetkiln.errors import AssetError
from assetkiln.image_types import image_size, image_type
from assetkiln.model import Bytes
from assetkiln.texture import containers
from assetkiln.texture.formats import BY_NAME
from assetkiln.texture.header import Header, full_chain


def as_uploaded(data: Bytes, mips: bool = True) -> Header | None:
    """None if it cannot be read.

    A loader expands PNG, JPEG and WebP to four bytes a texel, and makes `mips` if its sampler
    wants them. A texture file has its own. Basis Universal counts as BC7 or ASTC, a byte a texel.
    """
    try:
        if containers.name_of(data):
            return containers.read(data).header
        if not (size := _size(data)):
            return None
    except (AssetError, LookupError, OSError, RuntimeError, SyntaxError, ValueError, struct.error):
        return None
    width, height = size
    format = "R16G16B16A16_FLOAT" if image_type(data) in ("EXR", "HDR") else "R8G8B8A8_UNORM"
    return Header(BY_NAME[format], width, height, full_chain(width, height) if mips else 1)


def _size(data: Bytes) -> tuple[int, int] | None:
    if image_type(data) in ("EXR", "HDR"):
        from assetkiln.texture.read.image import read_image

        height, width = read_image(data).texels.shape[:2]
        return width, height
    return image_size(data)
