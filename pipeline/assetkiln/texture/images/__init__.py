"""Image files that an engine's own loader takes: PNG, JPEG, WebP, Basis Universal and DDS.

A model's GLB holds these, and so does a project whose engine imports images itself. This file
decides from headers and names alone whether there is anything to encode.
"""

from typing import Literal

from assetkiln.image_types import image_type
from assetkiln.model import Bytes
from assetkiln.texture.images import probe
from assetkiln.texture.names import flips_green
from assetkiln.texture.request import Request
from assetkiln.texture.roles import roles_of_uses

Format = Literal["source", "png", "webp", "smallest", "ktx2", "dds"]

WRITABLE = ("PNG", "JPEG", "WEBP", "BMP", "TGA", "TIFF")
_SATISFIED_BY = {
    "png": ("PNG", "JPEG"),
    "webp": ("WEBP",),
    "smallest": ("WEBP",),
    "ktx2": ("KTX2",),
    "dds": ("DDS",),
}


def is_in_format(data: Bytes, format: Format) -> bool:
    return format == "source" or image_type(data) in _SATISFIED_BY[format]


def may_change(request: Request, data: Bytes) -> bool:
    """Whether its settings may ask for other texels than it has."""
    settings = request.settings
    if _is_too_large(request, data) or settings.alpha == "none" or settings.premultiply:
        return True
    roles = [settings.role] if settings.role != "auto" else roles_of_uses(request.uses)
    return roles[:1] in ([], ["normal"]) and flips_green(request.name, settings)


def needs_recoding(request: Request, data: Bytes, format: Format) -> bool:
    """If it should be recoded but is of a type that cannot be, the request is told so."""
    kind = image_type(data)
    if kind in WRITABLE:
        return not is_in_format(data, format) or may_change(request, data)
    fix = "Build from the image that it was made of."
    if _is_too_large(request, data):
        request.warn(f"{kind} is kept as it is, so it is still over texture.max_size. {fix}")
    if format == "png":
        request.warn(f"It is kept as it is, though it is neither PNG nor JPEG. {fix}")
    return False


def _is_too_large(request: Request, data: Bytes) -> bool:
    header = probe.as_uploaded(data)
    return bool(header and max(header.width, header.height) > request.settings.max_size)
