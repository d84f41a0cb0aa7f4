"""The files that a model names. Every reader opens them through here.

A URL is never fetched. A model may come from anyone, and what it names ends up in the output, so
a path may leave the source folder only for a file that is the kind it claims to be.
"""

import re
from collections.abc import Callable

from assetkiln.errors import AssetError
from assetkiln.image_types import media_type
from assetkiln.mesh.scene import Image
from assetkiln.model import Context


def is_url(reference: str) -> bool:
    """True of network shares too, since Windows would connect to one just to look."""
    return bool(re.match(r"[A-Za-z][A-Za-z0-9+.-]+:|[/\\]{2}", reference))


def read_reference(
    context: Context, path: str, kind: str, is_kind: Callable[[memoryview], object]
) -> memoryview:
    """The content of `path` (see `paths.join`), which the model says is `kind`, e.g. "an image"."""
    if path.startswith("//") or "\0" in path or not context.exists(path):
        raise AssetError(f"'{path}' is missing. Put it there, or export the model again.")
    data = context.read(path)
    if context.is_outside(path) and not is_kind(data):
        raise AssetError(
            f"'{path}' is outside the source folder and does not look like {kind}. "
            "If it is the right file, move it into the source folder."
        )
    return data


def read_image(context: Context, path: str) -> Image:
    return Image(read_reference(context, path, "an image", media_type), path)
