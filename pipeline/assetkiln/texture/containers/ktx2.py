"""Khronos's KTX 2.0 container.

The mips come from the smallest up. Each holds all its layers, and is compressed on its own.
"""

import math
import struct
from collections.abc import Sequence
from functools import lru_cache

from assetkiln.errors import AssetError
from assetkiln.model import Bytes
from assetkiln.texture.formats import ASTC_BLOCKS, BY_NAME, TextureFormat
from assetkiln.texture.header import Header, Mips, TextureFile, check_limits
from assetkiln.texture.settings import TextureSettings

Level = tuple[list[bytes], int]  # a mip as it is stored, and its length once inflated

# The signature; vkFormat, typeSize, width, height, depth, layers, faces, mips, supercompression;
# the offset and length of the format's descriptor, of the keys, and of Basis's global data.
_HEADER = struct.Struct("<12s9I4I2Q")
_LEVEL = struct.Struct("<3Q")  # offset, length, and length once inflated
# Its total size; vendor and type; version; size; colour model, primaries, transfer function and
# flags; the block's sides less one; and its bytes.
_DESCRIPTOR = struct.Struct("<2I2H4B4BB7x")
_SAMPLE = struct.Struct("<H2B4x2I")  # first bit, bits less one, channel, and the values of 0 and 1

_SIGNATURE = b"\xabKTX 20\xbb\r\n\x1a\n"
BASIS_LZ, ZSTD = 1, 2  # kinds of supercompression
_ZSTD_LEVELS = {"fast": 1, "normal": 3, "max": 19}
_ALPHA, _LINEAR, _SIGNED, _FLOAT = 0x0F, 0x10, 0x40, 0x80
_MINUS_ONE, _ONE = 0xBF800000, 0x3F800000

_VULKAN = {
    "R8_UNORM": 9,
    "R8G8B8A8_UNORM": 37,
    "R8G8B8A8_UNORM_SRGB": 43,
    "R16_UNORM": 70,
    "R16_FLOAT": 76,
    "R16G16B16A16_UNORM": 91,
    "R16G16B16A16_FLOAT": 97,
    "R32_FLOAT": 100,
    "R32G32B32A32_FLOAT": 109,
    "BC1_UNORM": 133,
    "BC1_UNORM_SRGB": 134,
    "BC3_UNORM": 137,
    "BC3_UNORM_SRGB": 138,
    "BC4_UNORM": 139,
    "BC5_UNORM": 141,
    "BC6H_UF16": 143,
    "BC7_UNORM": 145,
    "BC7_UNORM_SRGB": 146,
}
# Vulkan numbers fourteen shapes of block in order, and these are the square ones.
for _side, _place in zip(ASTC_BLOCKS, (0, 2, 4, 7, 11, 13), strict=True):
    _VULKAN[f"ASTC_{_side}X{_side}_UNORM"] = 157 + 2 * _place
    _VULKAN[f"ASTC_{_side}X{_side}_UNORM_SRGB"] = 158 + 2 * _place
    _VULKAN[f"ASTC_{_side}X{_side}_FLOAT"] = 1000066000 + _place
_FORMATS = {number: BY_NAME[name] for name, number in _VULKAN.items()}

# Each codec's colour model, and the channels that share its block equally.
_MODELS = {
    "bc1": (128, [1]),
    "bc3": (130, [_ALPHA, 0]),
    "bc4": (131, [0]),
    "bc5": (132, [0, 1]),
    "bc6h": (133, [0]),
    "bc7": (134, [0]),
    "astc": (162, [0]),
}
_BASIS = {163: "ETC1S", 166: "UASTC"}  # which a loader turns into a format of its GPU


def write(header: Header, mips: Mips, settings: TextureSettings) -> list[bytes]:
    format, faces = header.format, 6 if header.cube else 1
    levels: list[Level] = []
    for mip in range(header.mips):
        strips = [strip for layer in mips for strip in layer[mip]]
        inflated = sum(map(len, strips))
        if settings.zstd:
            from imagecodecs import zstd_encode

            strips = [zstd_encode(b"".join(strips), _ZSTD_LEVELS[settings.effort])]
        levels.append((strips, inflated))
    fields = (
        *(_VULKAN[format.name], 1 if format.codec else format.bits // 8 // format.channels),
        *(header.width, header.height, 0),
        header.layers // faces if header.layers > faces or settings.shape == "array" else 0,
        *(faces, header.mips, ZSTD * settings.zstd),
    )
    alignment = 1 if settings.zstd else math.lcm(format.bits // 8, 4)
    return laid_out(fields, _descriptor(header), levels, alignment)


def laid_out(
    fields: Sequence[int],
    descriptor: bytes,
    levels: Sequence[Level],
    alignment: int = 1,
    common: bytes = b"",
) -> list[bytes]:
    """`fields` are the header's, from vkFormat to supercompression. `common` is for Basis."""
    keys, start = _key(b"KTXwriter", b"assetkiln"), _HEADER.size + _LEVEL.size * len(levels)
    end = start + len(descriptor) + len(keys)
    common_at = end + -end % 8 if common else 0
    parts = [descriptor, keys, bytes(common_at - end), common] if common else [descriptor, keys]
    offset, index = start + sum(map(len, parts)), list[bytes]()
    for strips, inflated in reversed(levels):
        padding, length = -offset % alignment, sum(map(len, strips))
        index.insert(0, _LEVEL.pack(offset + padding, length, inflated))
        parts += [bytes(padding), *strips]
        offset += padding + length
    places = start, len(descriptor), start + len(descriptor), len(keys), common_at, len(common)
    return [_HEADER.pack(_SIGNATURE, *fields, *places), *index, *parts]


def basis_descriptor(name: str, channels: Sequence[int], srgb: bool) -> bytes:
    """Of ETC1S or UASTC. KHR_texture_basisu wants no primaries for what is not colour."""
    model, bits = {"ETC1S": (163, 64), "UASTC": (166, 128)}[name]
    samples = b"".join(
        _SAMPLE.pack(
            place * bits, bits - 1, channel | _LINEAR * (srgb and channel == _ALPHA), 0, 2**32 - 1
        )
        for place, channel in enumerate(channels)
    )
    size = _DESCRIPTOR.size + len(samples)
    head = _DESCRIPTOR.pack(size, 0, 2, size - 4, model, srgb, 1 + srgb, 0, 3, 3, 0, 0, bits // 8)
    planes = bytes([bits // 8] * (len(channels) - 1)).ljust(7, b"\0")
    return head[:-7] + planes + samples


def _descriptor(header: Header) -> bytes:
    """The format again, in the terms of the Khronos Data Format Specification."""
    format = header.format
    model, channels = _MODELS.get(format.codec or "", (1, [0, 1, 2, _ALPHA][: format.channels]))
    bits = format.bits // len(channels)
    if format.codec == "bc6h":
        flags, zero, one = _FLOAT, 0, _ONE
    elif format.dtype.startswith("float"):
        flags, zero, one = _FLOAT | _SIGNED, _MINUS_ONE, _ONE
    else:
        flags, zero, one = 0, 0, (1 << min(bits, 32)) - 1
    samples = b"".join(
        _SAMPLE.pack(
            *(place * bits, bits - 1),
            channel | flags | _LINEAR * (format.is_srgb and channel == _ALPHA),
            *(zero, one),
        )
        for place, channel in enumerate(channels)
    )
    size, side = _DESCRIPTOR.size + len(samples), format.block - 1
    color = 1, 2 if format.is_srgb else 1, header.alpha_mode == "premultiplied"
    block = side, side, 0, 0, format.bits // 8
    return _DESCRIPTOR.pack(size, 0, 2, size - 4, model, *color, *block) + samples


def _key(name: bytes, value: bytes) -> bytes:
    pair = name + b"\0" + value + b"\0"
    return struct.pack("<I", len(pair)) + pair + bytes(-len(pair) % 4)


def read(data: Bytes) -> TextureFile:
    try:
        _, number, _, width, height, depth, layers, faces, mips, scheme, described, *_ = (
            _HEADER.unpack_from(data)
        )
        model, _, _, premultiplied = _DESCRIPTOR.unpack_from(data, described)[4:8]
        format = _FORMATS.get(number) or TextureFormat(f"VK_{number}", 0, 0)
        if not number and model in _BASIS:
            format = TextureFormat(_BASIS[model], 0, 128, 4)
        header = Header(
            *(format, width, max(height, 1), max(mips, 1), max(layers, 1) * faces),
            *(faces == 6, max(depth, 1), "premultiplied" if premultiplied & 1 else "unknown"),
        )
        check_limits(header, "KTX2")
        levels = [
            _LEVEL.unpack_from(data, _HEADER.size + _LEVEL.size * mip) for mip in range(header.mips)
        ]
    except struct.error:
        raise _damaged("it ends within its header") from None
    end = max(offset + length for offset, length, _ in levels)
    if len(data) < end:
        raise _damaged(f"it has {len(data):,} of its {end:,} bytes")
    sizes, inflated = header.mip_bytes(), [level[2] for level in levels]
    if number in _FORMATS and inflated != [size * header.layers for size in sizes]:
        raise _damaged("its mips are not of the sizes that its format gives")

    @lru_cache(header.mips)
    def level(mip: int) -> memoryview:
        offset, length, _ = levels[mip]
        stored = memoryview(data)[offset : offset + length]
        if scheme:
            from imagecodecs import ZstdError, zstd_decode

            try:
                stored = memoryview(zstd_decode(stored, out=inflated[mip]))
            except ZstdError:
                raise _damaged(f"mip {mip} is not compressed with zstd") from None
        if len(stored) != inflated[mip]:
            raise _damaged(f"mip {mip} is cut short")
        return stored

    def texels(layer: int, mip: int) -> memoryview:
        return level(mip)[layer * sizes[mip] : (layer + 1) * sizes[mip]]

    return TextureFile(header, texels, len(data) - end if format.bits else sum(inflated))


def _damaged(why: str) -> AssetError:
    return AssetError(f"The KTX2 is damaged: {why}. Export it again.")
