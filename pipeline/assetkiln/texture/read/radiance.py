"""Radiance .hdr. The header is read here, since the decoder knows only its commonest form."""

import re

import imagecodecs
import numpy as np

from assetkiln.model import Bytes
from assetkiln.texture.read.decoded import DecodedImage, Reserve, admit

_RESOLUTION = re.compile(rb"\n\r?\n([-+])([XY]) +(\d{1,9}) +([-+])[XY] +(\d{1,9}) *\r?\n")
_MAX_HEADER = 1 << 16


def read(data: Bytes, reserve: Reserve) -> DecodedImage:
    found = _RESOLUTION.search(head := bytes(data[:_MAX_HEADER]))
    if not found:
        raise ValueError("its header gives no size")
    if b"32-bit_rle_xyze" in head[: found.start()]:
        raise ValueError("it holds XYZ, not RGB")
    outer, axis, lines, inner, length = found.groups()
    admit(int(length), int(lines), 12, reserve)

    header = b"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y %d +X %d\n" % (int(lines), int(length))
    texels = imagecodecs.rgbe_decode(b"".join([header, data[found.end() :]]))
    texels = np.reshape(texels, (int(lines), int(length), 3))
    if axis == b"X":
        texels, outer, inner = texels.transpose(1, 0, 2), inner, outer
    return DecodedImage(texels[:: 1 if outer == b"-" else -1, :: 1 if inner == b"+" else -1])
