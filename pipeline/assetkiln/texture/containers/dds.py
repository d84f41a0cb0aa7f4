"""The DDS container. We write the DX10 header, and read the legacy one too.

The texels follow the header layer by layer, each layer with its mips from the largest down.
"""

import struct
from collections.abc import Iterator

from assetkiln.errors import AssetError
from assetkiln.model import Bytes
from assetkiln.texture.details import AlphaMode
from assetkiln.texture.formats import BY_CODE, TextureFormat
from assetkiln.texture.header import Header, Mips, TextureFile, check_limits
from assetkiln.texture.settings import TextureSettings

# Magic, size, flags, height, width, pitch, depth, mips; the pixel format's size, flags, FourCC,
# bit count and four masks; caps and caps2.
_HEADER = struct.Struct("<4s7I44x2I4s5I2I12x")
_DX10 = struct.Struct("<5I")  # format, dimension, flags, array size, alpha mode

_REQUIRED, _PITCH, _MIP_COUNT, _LINEAR_SIZE = 0x1007, 0x8, 0x20000, 0x80000
_FOURCC, _SIGNED = 0x4, 0x80000
_COMPLEX, _TEXTURE, _MIPMAP = 0x8, 0x1000, 0x400000
_CUBE, _ALL_FACES, _VOLUME = 0x200, 0xFC00, 0x200000
_TEXTURE_2D, _TEXTURE_3D, _MISC_CUBE = 3, 4, 0x4
_MAX_VOLUME_SIDE = 2048

ALPHA_MODES: tuple[AlphaMode, ...] = ("unknown", "straight", "premultiplied", "opaque", "custom")

# Direct3D 9's own numbers for its wide formats, which stand in place of a FourCC.
_WIDE = {36: 11, 110: 13, 111: 54, 112: 34, 113: 10, 114: 41, 115: 16, 116: 2}
_FOURCCS = {
    b"DXT1": 71,
    b"DXT2": 74,
    b"DXT3": 74,
    b"DXT4": 77,
    b"DXT5": 77,
    b"ATI1": 80,
    b"BC4U": 80,
    b"BC4S": 81,
    b"ATI2": 83,
    b"BC5U": 83,
    b"BC5S": 84,
    b"RGBG": 68,
    b"GRGB": 69,
    **{old.to_bytes(4, "little"): new for old, new in _WIDE.items()},
}
_MASKS = {  # by bit count and the masks of red and alpha
    (32, 0xFF, 0xFF000000): 28,
    (32, 0xFF0000, 0xFF000000): 87,
    (32, 0xFF0000, 0): 88,
    (32, 0xFFFF, 0): 35,
    (32, 0x3FF00000, 0xC0000000): 24,  # D3DX swapped red and blue in the masks, not in the texels
    (32, 0xFFFFFFFF, 0): 41,
    (16, 0xF800, 0): 85,
    (16, 0x7C00, 0x8000): 86,
    (16, 0x0F00, 0xF000): 115,
    (16, 0xFF, 0xFF00): 49,
    (16, 0xFFFF, 0): 56,
    (8, 0xFF, 0): 61,
    (8, 0xFF, 0xFF00): 49,  # some writers count the bits of one channel
    (8, 0, 0xFF): 65,
}
_SIGNED_MASKS = {(32, 0xFF, 0xFF000000): 31, (32, 0xFFFF, 0): 37, (16, 0xFF, 0): 51}


def write(header: Header, mips: Mips, settings: TextureSettings) -> list[bytes]:
    return [write_header(header), *(strip for layer in mips for mip in layer for strip in mip)]


def write_header(header: Header) -> bytes:
    format, mipped = header.format, header.mips > 1
    flags = _REQUIRED | _MIP_COUNT | (_LINEAR_SIZE if format.codec else _PITCH)
    pitch = format.bytes(header.width, header.height if format.codec else 1)
    caps = _TEXTURE | _MIPMAP * mipped | _COMPLEX * (mipped or header.cube)
    return _HEADER.pack(
        *(b"DDS ", 124, flags, header.height, header.width, pitch, 1, header.mips),
        *(32, _FOURCC, b"DX10", 0, 0, 0, 0, 0),
        *(caps, (_CUBE | _ALL_FACES) * header.cube),
    ) + _DX10.pack(
        format.code,
        _TEXTURE_2D,
        _MISC_CUBE * header.cube,
        header.layers // 6 if header.cube else header.layers,
        ALPHA_MODES.index(header.alpha_mode),
    )


def read(data: Bytes) -> TextureFile:
    """The file, once it is known that GPUs allow its sizes and that the texels are there."""
    try:
        header, start = _parse(data)
    except struct.error:
        raise _damaged("it ends within its header") from None
    check_limits(header, "DDS")
    if len(data) < start + header.gpu_bytes:
        raise _damaged(f"it has {len(data):,} of its {start + header.gpu_bytes:,} bytes")
    sizes = header.mip_bytes()

    def texels(layer: int, mip: int) -> memoryview:
        first = start + layer * sum(sizes) + sum(sizes[:mip])
        return memoryview(data)[first : first + sizes[mip]]

    return TextureFile(header, texels, len(data) - start - header.gpu_bytes, [*_doubts(header)])


def _doubts(header: Header) -> Iterator[str]:
    format, sides = header.format, f"{header.width}x{header.height}"
    if not (format.code and format.bits):
        yield f"Direct3D 11 has no format like this DDS's ({format.name})."
    if header.width % format.block or header.height % format.block:
        yield f"Direct3D 11 refuses a compressed DDS of {sides}: no multiple of 4."
    if header.cube and (header.layers % 6 or header.width != header.height):
        yield f"A cube needs six square faces, and this DDS has {header.layers} of {sides}."
    if header.depth > 1 and (max(header.width, header.height, header.depth) > _MAX_VOLUME_SIDE):
        yield f"A volume of {sides}x{header.depth} is over Direct3D's {_MAX_VOLUME_SIDE} a side."
    if header.depth > 1 and header.layers > 1:
        yield "Direct3D 11 has no arrays of volumes."


def _parse(data: Bytes) -> tuple[Header, int]:
    """The header, and where the texels start."""
    fields = _HEADER.unpack_from(data)
    magic, size, _, height, width, _, depth, mips = fields[:8]
    _, flags, fourcc, bits, red, _, _, alpha, _, caps2 = fields[8:]
    if (magic, size) != (b"DDS ", 124):
        raise _damaged("its header is not one")
    mips = max(mips, 1)  # many writers leave 0 for "no mips"

    if flags & _FOURCC and fourcc == b"DX10":
        code, dimension, misc, count, mode = _DX10.unpack_from(data, _HEADER.size)
        format = BY_CODE.get(code, TextureFormat(f"DXGI_{code}", code, 0))
        cube, depth = bool(misc & _MISC_CUBE), depth if dimension == _TEXTURE_3D else 1
        alpha_mode = dict(enumerate(ALPHA_MODES)).get(mode & 7, "unknown")
        layers = max(count, 1) * (6 if cube else 1)
        header = Header(format, width, height, mips, layers, cube, depth, alpha_mode)
        return header, _HEADER.size + _DX10.size

    if flags & _FOURCC:
        format = BY_CODE.get(_FOURCCS.get(fourcc, 0), TextureFormat("LEGACY_FOURCC", 0, 0))
    else:
        unknown = TextureFormat(f"LEGACY_{bits}_BIT", 0, bits)
        masks = _SIGNED_MASKS if flags & _SIGNED else _MASKS
        format = BY_CODE.get(masks.get((bits, red, alpha), 0), unknown)
    cube, depth = bool(caps2 & _CUBE), depth if caps2 & _VOLUME else 1
    layers = (caps2 & _ALL_FACES).bit_count() if cube else 1
    alpha_mode = "premultiplied" if fourcc in (b"DXT2", b"DXT4") else "unknown"
    return Header(format, width, height, mips, layers, cube, depth, alpha_mode), _HEADER.size


def _damaged(why: str) -> AssetError:
    return AssetError(f"The DDS is damaged: {why}. Export it again.")
