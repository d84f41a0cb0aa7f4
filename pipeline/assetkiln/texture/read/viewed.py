"""A picture as a viewer shows it: upright, and in sRGB.

This is for images that stand alone. Under a material, UVs were laid on the texels as they are
stored, and glTF says that colour profiles must be ignored.
"""

import io
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from msgspec.structs import replace

from assetkiln import srgb
from assetkiln.texture.read.decoded import DecodedImage
from assetkiln.texture.strips import Array, Strips
from assetkiln.texture.values import unit

if TYPE_CHECKING:
    from PIL.Image import Image
    from PIL.ImageCms import ImageCmsTransform


def upright(texels: Array, orientation: int) -> Array:
    if orientation in (5, 6, 7, 8):
        texels = texels.transpose(1, 0, 2)
    down = -1 if orientation in (3, 4, 7, 8) else 1
    across = -1 if orientation in (2, 3, 6, 7) else 1
    return texels[::down, ::across]


def in_srgb(picture: DecodedImage) -> Array:
    """The picture's own array if it is in sRGB already, as nearly all are."""
    texels, profile, gamma = picture.texels, picture.profile, picture.gamma
    colors = 1 if texels.shape[2] < 3 else 3
    if texels.dtype.kind != "u":
        matrix = picture.primaries
        if matrix is None or colors == 1:
            return texels
        return Strips.of(texels).then(lambda rows, _: _mixed(rows, matrix)).array()
    top = np.iinfo(texels.dtype).max
    if profile and (transform := _transform(profile, "L" if colors == 1 else "RGB")):
        from PIL import Image

        def convert(color: Array) -> Array:
            color = (color >> top.bit_length() - 8).astype(np.uint8)
            image = Image.fromarray(color[..., 0] if colors == 1 else color)
            return np.asarray(transform.apply(image))[..., :colors]

    elif gamma and not 0.44 < gamma < 0.47:
        table = srgb.from_linear(np.linspace(0, 1, top + 1, dtype=np.float32) ** (1 / gamma))

        def convert(color: Array) -> Array:
            return table.take(color)

    else:
        return texels

    def rows(strip: Array, _: int) -> Array:
        alpha = (strip[..., colors:] >> top.bit_length() - 8).astype(np.uint8)
        return np.concatenate([convert(strip[..., :colors]), alpha], axis=2)

    return Strips.of(texels).then(rows).array()


def _mixed(texels: Array, matrix: Array) -> Array:
    """In other primaries. A colour beyond them becomes the nearest within."""
    result = unit(texels)
    result[..., :3] = sum(result[..., c, None] * matrix[:, c] for c in range(3))
    return np.maximum(result, 0)


def is_tagged_linear(picture: DecodedImage) -> bool:
    grey = np.full((1, 1, picture.texels.shape[2]), 128, np.uint8)
    return abs(int(in_srgb(replace(picture, texels=grey))[0, 0, 0]) - 188) <= 2


def to_srgb(image: "Image", profile: bytes) -> "Image":
    transform = _transform(profile, image.mode)
    return transform.apply(image) if transform else image


@lru_cache(8)
def _transform(profile: bytes, mode: str) -> "ImageCmsTransform | None":
    """None if it would change nothing. A viewer ignores a profile that it cannot use, too."""
    from PIL import Image, ImageCms

    try:
        transform = ImageCms.buildTransform(
            ImageCms.ImageCmsProfile(io.BytesIO(profile)),
            ImageCms.createProfile("sRGB"),
            mode,
            "RGB",
            flags=ImageCms.Flags.NOCACHE,  # so that threads can share it
        )
    except (OSError, ImageCms.PyCMSError):
        return None
    probe = Image.frombytes("RGB", (216, 1), np.indices((6, 6, 6), np.uint8).T.ravel() * 51)
    probe = probe.convert(mode)
    change = np.asarray(transform.apply(probe), int) - np.asarray(probe.convert("RGB"))
    return transform if np.abs(change).max() > 2 else None
