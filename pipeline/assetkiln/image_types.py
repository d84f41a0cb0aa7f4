"""The kinds of image file, told by their first bytes, since a name can say anything."""

import importlib
import io
import re
import struct
import warnings
from typing import TYPE_CHECKING

from assetkiln.model import Bytes
from assetkiln.pillow_limit import raised_pillow_limit

if TYPE_CHECKING:
    from PIL.ImageFile import ImageFile

# Each kind's media type and signature. TGA has no signature, so it goes last, by a likely header.
_TYPES = {
    "PNG": ("image/png", rb"\x89PNG\r\n\x1a\n"),
    "JPEG": ("image/jpeg", rb"\xff\xd8\xff"),
    "WEBP": ("image/webp", rb"RIFF....WEBP"),
    "KTX2": ("image/ktx2", rb"\xabKTX 20\xbb"),
    "AVIF": ("image/avif", rb"....ftypavi[fs]"),
    "DDS": ("image/vnd-ms.dds", rb"DDS "),
    "BMP": ("image/bmp", rb"BM.{13}\0\0\0"),
    "GIF": ("image/gif", rb"GIF8[79]a"),
    "TIFF": ("image/tiff", rb"II[*+]\0|MM\0[*+]"),
    "EXR": ("image/x-exr", rb"v/1\x01"),
    "HDR": ("image/vnd.radiance", rb"#\?"),
    "TGA": ("image/x-tga", rb".[\0\1][\1\2\3\x09-\x0b].{13}[\1\x08\x0f\x10\x18\x20]"),
}
_SIGNATURES = re.compile(
    b"|".join(b"(?P<%s>%s)" % (name.encode(), sign) for name, (_, sign) in _TYPES.items()), re.S
)
# Pillow's name for each. `Image.open` would import other plugins, and hide why a header is bad.
_PLUGINS = {
    "JPEG": "Jpeg",
    "WEBP": "WebP",
    "AVIF": "Avif",
    "BMP": "Bmp",
    "GIF": "Gif",
    "TGA": "Tga",
    "TIFF": "Tiff",
}


def image_type(data: Bytes) -> str | None:
    """The usual name of the kind of image that `data` is, such as "PNG", if it is one."""
    found = _SIGNATURES.match(bytes(data[:20]))
    return found.lastgroup if found else None


def media_type(data: Bytes) -> str | None:
    name = image_type(data)
    return _TYPES[name][0] if name else None


def open_image(data: Bytes) -> "ImageFile":
    """Reads only the header of one of Pillow's kinds."""
    name = _PLUGINS[image_type(data) or ""]
    opener: type[ImageFile] = getattr(
        importlib.import_module(f"PIL.{name}ImagePlugin"), f"{name}ImageFile"
    )
    with warnings.catch_warnings(action="ignore"), raised_pillow_limit():
        return opener(io.BytesIO(data))


def image_size(data: Bytes) -> tuple[int, int] | None:
    """The width and height in its header, if that can be read and is one of Pillow's kinds."""
    try:
        if image_type(data) == "PNG":  # the commonest, and it saves importing Pillow
            return struct.unpack_from(">2I", data, 16)
        return open_image(data).size
    except (LookupError, OSError, RuntimeError, SyntaxError, ValueError, struct.error):
        return None
