"""Reads an image by its content, whatever its name says. Only the decoder needed is imported."""

import importlib
import re
import struct
import zlib

from assetkiln.errors import AssetError
from assetkiln.image_types import image_type
from assetkiln.model import Bytes
from assetkiln.pillow_limit import TooManyPixelsError
from assetkiln.texture.read.decoded import DecodedImage, Reserve, too_large

# The module that reads each type of image.
READERS = {
    "PNG": "png",
    "JPEG": "pillow",
    "WEBP": "pillow",
    "BMP": "pillow",
    "TIFF": "tiff",
    "EXR": "exr",
    "HDR": "radiance",
    "TGA": "pillow",
}


def read_image(data: Bytes, reserve: Reserve = lambda size: None) -> DecodedImage:
    kind = image_type(data)
    if kind not in READERS:
        found = "is not an image that can be read" if len(data) else "is empty"
        raise AssetError(f"The file {found}. Save it as one of {', '.join(READERS)}.")
    reader = importlib.import_module(f"assetkiln.texture.read.{READERS[kind]}")
    try:
        picture: DecodedImage = reader.read(data, reserve)
    except TooManyPixelsError:
        raise too_large("over a billion pixels") from None
    except _DECODER_ERRORS as error:
        cause = re.sub(r" ?<[^>]* at 0x\w+>", "", str(error)).rstrip(".")  # no address in a record
        raise AssetError(
            f"The {kind} image is damaged or of a kind that cannot be read ({cause}). "
            "Export it again."
        ) from None
    return picture


# The decoders have no base class for what they raise on bad input.
_DECODER_ERRORS = (
    *(OSError, RuntimeError, ValueError, TypeError, SyntaxError, LookupError, EOFError),
    *(struct.error, zlib.error),
)
