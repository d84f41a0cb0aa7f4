"""PNG, through libpng: Pillow is slower, drops the low byte of 16-bit colour, and misreads tRNS."""

import logging
import struct
import zlib

import imagecodecs
import numpy as np

from assetkiln.model import Bytes
from assetkiln.texture.read.picture import Picture, Reserve, admit

_MAX_PROFILE = 1 << 24

# libpng grumbles about harmless chunks, which would otherwise reach the terminal.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


def read(data: Bytes, reserve: Reserve) -> Picture:
    width, height, bits = struct.unpack_from(">2IB", data, 16)
    admit(width, height, 8 if bits == 16 else 4, reserve)
    chunks = _chunks(memoryview(data))
    picture = Picture(np.atleast_3d(imagecodecs.png_decode(data)))
    if b"eXIf" in chunks:
        from assetkiln.texture.read.pillow import orientation_of

        picture.orientation = orientation_of(bytes(chunks[b"eXIf"]))
    if b"iCCP" in chunks:
        picture.profile = _profile(bytes(chunks[b"iCCP"]))
    elif b"gAMA" in chunks and b"sRGB" not in chunks:
        picture.gamma = int.from_bytes(chunks[b"gAMA"][:4]) / 100_000
    return picture


def _chunks(data: memoryview) -> dict[bytes, memoryview]:
    """Those ahead of the texels."""
    chunks: dict[bytes, memoryview] = {}
    start = 8
    while True:
        size, name = struct.unpack_from(">I4s", data, start)
        if name == b"IDAT":
            return chunks
        if not name.isalpha() or start + size + 20 > len(data):
            raise ValueError("it ends before its texels")
        chunks[name] = data[start + 8 : start + 8 + size]
        start += size + 12


def _profile(chunk: bytes) -> bytes | None:
    try:
        return zlib.decompressobj().decompress(chunk.partition(b"\0")[2][1:], _MAX_PROFILE)
    except zlib.error:
        return None  # as in a viewer: the chunk is optional
