"""The files that a model names. Every reader opens them through here.

A URL is never fetched. What a model names ends up in the output, so the build refuses files outside
the project, and a file inside it must be what it is said to be.
"""

import re

from assetkiln.errors import AssetError
from assetkiln.image_types import media_type
from assetkiln.mesh.scene import Image
from assetkiln.model import Context
from assetkiln.paths import shown


def is_url(reference: str) -> bool:
    """True of network shares too, since Windows would connect to one just to look."""
    return bool(re.match(r"[A-Za-z][A-Za-z0-9+.-]+:|[/\\]{2}", reference))


def read_reference(context: Context, path: str) -> memoryview:
    """The content of a file that a model names. See `paths.join` for `path`."""
    if path.startswith("//") or "\0" in path or not context.exists(path):
        raise AssetError(f"'{shown(path)}' is missing. Put it there, or export the model again.")
    return context.read(path)


def as_image(data: memoryview, path: str) -> Image:
    if not media_type(data):
        raise AssetError(
            f"'{shown(path)}' is named as an image, but is not one. "
            "Save it as PNG or JPEG, or correct the reference to it."
        )
    return Image(data, path)
