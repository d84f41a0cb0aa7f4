"""Reads an image by its content, whatever its name says. Only the decoder needed is imported."""

import importlib
import re
import struct
import zlib

from assetkiln.errors import AssetError
from assetkiln.model import Bytes
from assetkiln.texture.read.picture import Picture, Reserve

# Each kind's signature and module. TGA has no signature, so it goes last, by a plausible header.
_KINDS = {
    "PNG": (rb"\x89PNG\r\n\x1a\n", "png"),
    "JPEG": (rb"\xff\xd8\xff", "pillow"),
    "WEBP": (rb"RIFF....WEBP", "pillow"),
    "BMP": (rb"BM", "pillow"),
    "TIFF": (rb"II[*+]\0|MM\0[*+]", "tiff"),
    "EXR": (rb"v/1\x01", "exr"),
    "HDR": (rb"#\?", "radiance"),
    "TGA": (rb".[\0\1][\1\2\3\x09-\x0b].{13}[\1\x08\x0f\x10\x18\x20]", "pillow"),
}


def kind_of(data: Bytes) -> str | None:
    head = bytes(data[:18])
    return next((kind for kind, (sign, _) in _KINDS.items() if re.match(sign, head, re.S)), None)


def read_image(data: Bytes, reserve: Reserve = lambda size: None) -> Picture:
    kind = kind_of(data)
    if kind is None:
        found = "is not an image that can be read" if len(data) else "is empty"
        raise AssetError(f"The file {found}. Save it as one of {', '.join(_KINDS)} or DDS.")
    reader = importlib.import_module(f"assetkiln.texture.read.{_KINDS[kind][1]}")
    try:
        picture: Picture = reader.read(data, reserve)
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
