"""Grey and RGB TIFF, through libtiff.

Pillow reads neither 16-bit nor float colour, and drops an alpha channel as Photoshop saves it.
"""

import io
import warnings

import imagecodecs
import numpy as np
from PIL import TiffImagePlugin as Tags

from assetkiln.model import Bytes
from assetkiln.texture.read import pillow
from assetkiln.texture.read.decoded import DecodedImage, Reserve, admit
from assetkiln.texture.read.viewed import upright
from assetkiln.texture.strips import Array, Strips

_GREY, _RGB = 1, 2
_SUBFILE_TYPE, _ORIENTATION = 254, 274
_REDUCED = 1


def read(data: Bytes, reserve: Reserve) -> DecodedImage:
    tags, has_more = _directory(data)
    image = _first_page(data, tags, reserve)
    image.has_more = has_more
    return image


def _first_page(data: Bytes, tags: Tags.ImageFileDirectory_v2, reserve: Reserve) -> DecodedImage:
    bits, space = np.max(tags.get(Tags.BITSPERSAMPLE, 1)), tags.get(Tags.PHOTOMETRIC_INTERPRETATION)
    if space not in (_GREY, _RGB) or bits not in (8, 16, 32, 64):
        return pillow.read(data, reserve)
    samples = tags.get(Tags.SAMPLESPERPIXEL, 1)
    width, height = tags[Tags.IMAGEWIDTH], tags[Tags.IMAGELENGTH]
    if samples > 64:
        raise ValueError(f"it has {samples} channels")
    admit(width, height, samples * int(bits) // 8, reserve)

    texels = imagecodecs.tiff_decode(data, index=0)
    if tags.get(Tags.PLANAR_CONFIGURATION) == 2:
        texels = texels.reshape(samples, height, width).transpose(1, 2, 0)
    colors = 3 if space == _RGB else 1
    texels = texels.reshape(height, width, -1)[..., : colors + 1]
    if texels.dtype == np.uint32 and texels.shape[2] == 1:  # heights, whose low bits count too
        texels = (texels / 2**32).astype(np.float32)
    elif texels.dtype == np.uint32:
        texels = (texels >> 16).astype(np.uint16)
    elif texels.dtype.kind == "i":  # heights in metres, say
        texels = texels.astype(np.float32)
    if texels.dtype.kind == "u" and tags.get(Tags.EXTRASAMPLES, ())[:1] == (1,):
        texels = Strips.of(texels).then(lambda rows, _: _unmultiplied(rows)).array()
    # Here the orientation is part of the layout, as a TGA's origin is.
    return DecodedImage(
        upright(texels, tags.get(_ORIENTATION, 1)), profile=tags.get(Tags.ICCPROFILE)
    )


def _directory(data: Bytes) -> tuple[Tags.ImageFileDirectory_v2, bool]:
    """The first page's tags, and whether another page follows. A thumbnail or a mip is none."""
    file = io.BytesIO(data)
    head = file.read(16 if data[2] == 43 else 8)
    first, second = Tags.ImageFileDirectory_v2(head), Tags.ImageFileDirectory_v2(head)
    with warnings.catch_warnings(action="ignore"):
        file.seek(first.next)
        first.load(file)
        if 0 < first.next < len(data):
            file.seek(first.next)
            second.load(file)
    if Tags.IMAGEWIDTH not in first:
        raise ValueError("its directory is missing")
    return first, Tags.IMAGEWIDTH in second and not second.get(_SUBFILE_TYPE, 0) & _REDUCED


def _unmultiplied(texels: Array) -> Array:
    top = np.iinfo(texels.dtype).max
    result = texels.copy()
    gain = top / np.maximum(texels[..., -1:], 1)
    result[..., :-1] = (texels[..., :-1] * gain + 0.5).clip(0, top)
    return result
