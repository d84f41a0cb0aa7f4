"""PNG, through libpng: Pillow is slower, drops the low byte of 16-bit colour, and misreads tRNS.

Most of libpng's time goes on zlib, so the faster libdeflate inflates the texels first.
"""

import logging
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile

import imagecodecs
import numpy as np

from assetkiln.model import Bytes
from assetkiln.texture.read.decoded import DecodedImage, Reserve, admit

_MAX_PROFILE = 1 << 24
_CHUNK_BYTES = 1 << 20
_CHANNELS = {2: 3, 4: 2, 6: 4}  # by colour type, where there are several

# libpng grumbles about harmless chunks, which would otherwise reach the terminal.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


def read(data: Bytes, reserve: Reserve) -> DecodedImage:
    width, height, bits, color = struct.unpack_from(">2I2B", data, 16)
    admit(width, height, 16 if bits == 16 else 8, reserve)
    file = memoryview(data)
    chunks, start = _leading_chunks(file)
    # Interlacing doubles the rows at most, and each has a filter byte and padding.
    most = (width * min(bits, 16) * _CHANNELS.get(color, 1) // 8 + 8) * (height + 8)
    with suppress(imagecodecs.DeflateError):  # libpng forgives more, and says what is wrong
        data = _inflated(file, start, most)
    picture = DecodedImage(np.atleast_3d(imagecodecs.png_decode(data)))
    picture.has_more = int.from_bytes(chunks.get(b"acTL", b"")[:4]) > 1
    if b"eXIf" in chunks:
        from assetkiln.texture.read.pillow import orientation_of

        picture.orientation = orientation_of(bytes(chunks[b"eXIf"]))
    if b"iCCP" in chunks:
        picture.profile = _profile(bytes(chunks[b"iCCP"]))
    elif b"gAMA" in chunks and b"sRGB" not in chunks:
        picture.gamma = int.from_bytes(chunks[b"gAMA"][:4]) / 100_000
    return picture


def _chunks(file: memoryview, start: int) -> Iterator[tuple[bytes, memoryview]]:
    while start + 12 <= len(file):
        size, name = struct.unpack_from(">I4s", file, start)
        yield name, file[start + 8 : start + 8 + size]
        start += size + 12


def _leading_chunks(file: memoryview) -> tuple[dict[bytes, memoryview], int]:
    """Those ahead of the texels, and where the texels start."""
    chunks: dict[bytes, memoryview] = {}
    start = 8
    for name, content in takewhile(lambda chunk: chunk[0].isalpha(), _chunks(file, start)):
        if name == b"IDAT":
            return chunks, start
        chunks[name] = content
        start += len(content) + 12
    raise ValueError("it ends before its texels")


def _inflated(file: memoryview, start: int, most: int) -> bytes:
    """The same image with no compression. At most two copies of it are held at once."""
    run = takewhile(lambda chunk: chunk[0] == b"IDAT", _chunks(file, start))
    stream = imagecodecs.deflate_decode(b"".join(content for _, content in run), out=most)
    room = np.empty(len(stream) + len(stream) // 100 + 64, np.uint8)  # saves a copy of the result
    stream = memoryview(imagecodecs.deflate_encode(stream, level=0, out=room))
    parts: list[Bytes] = [file[:start]]
    for at in range(0, len(stream), _CHUNK_BYTES):
        parts += _chunk(b"IDAT", stream[at : at + _CHUNK_BYTES])
    return b"".join(parts + _chunk(b"IEND", b""))


def _chunk(name: bytes, content: Bytes) -> list[Bytes]:
    checksum = imagecodecs.deflate_crc32(content, zlib.crc32(name))
    return [len(content).to_bytes(4), name, content, checksum.to_bytes(4)]


def _profile(chunk: bytes) -> bytes | None:
    try:
        return zlib.decompressobj().decompress(chunk.partition(b"\0")[2][1:], _MAX_PROFILE)
    except zlib.error:
        return None  # as in a viewer: the chunk is optional
