"""Repacks a .basis file of several images as a KTX2 of one image with those as its mips."""

import struct

from imagecodecs import zstd_encode

from assetkiln.texture.containers import ktx2

# Its slices (3 bytes), format and flags; then the endpoints' count, place and size (3 bytes), the
# same of the selectors, the tables' place and size, and the place of the slices' descriptions.
_HEADER = struct.Struct("<14x3s3xBH16xHI3sHI3s3I")
_SLICE = struct.Struct("<5x2H4x2I2x")  # width, height, place and size
_HAS_ALPHA = 4

_GLOBAL = struct.Struct("<2H4I")  # the two counts, and the sizes of the four tables that follow
_IMAGE = struct.Struct("<5I")  # flags; the place and size of its colour, and of its alpha
_RGB, _RGBA, _AAA = 0, 3, 15  # channels


def as_ktx2(basis: bytes, srgb: bool) -> bytes:
    count, is_uastc, flags, *books, tables_at, tables_size, slices_at = _HEADER.unpack_from(basis)
    places = range(slices_at, slices_at + _number(count) * _SLICE.size, _SLICE.size)
    described = [_SLICE.unpack_from(basis, place) for place in places]
    slices = [basis[at : at + size] for _, _, at, size in described]
    has_alpha, shape = bool(flags & _HAS_ALPHA), (0, 1, *described[0][:2], 0, 0, 1)

    if is_uastc:
        levels = [([zstd_encode(blocks, 9)], len(blocks)) for blocks in slices]
        descriptor = ktx2.basis_descriptor("UASTC", [_RGBA if has_alpha else _RGB], srgb)
        return b"".join(ktx2.laid_out((*shape, len(levels), ktx2.ZSTD), descriptor, levels))

    # An ETC1S image with alpha is two slices.
    colors, alphas = (slices[::2], slices[1::2]) if has_alpha else (slices, [b""] * len(slices))
    endpoints, endpoints_at, endpoints_size, selectors, selectors_at, selectors_size = books
    tables = [
        basis[endpoints_at:][: _number(endpoints_size)],
        basis[selectors_at:][: _number(selectors_size)],
        basis[tables_at:][:tables_size],
    ]
    pairs = list(zip(colors, alphas, strict=True))
    images = [_IMAGE.pack(0, 0, len(c), len(c) * has_alpha, len(a)) for c, a in pairs]
    common = b"".join([_GLOBAL.pack(endpoints, selectors, *map(len, tables), 0), *images, *tables])
    descriptor = ktx2.basis_descriptor("ETC1S", [_RGB, _AAA][: 1 + has_alpha], srgb)
    fields, levels = (*shape, len(pairs), ktx2.BASIS_LZ), [([c, a], 0) for c, a in pairs]
    return b"".join(ktx2.laid_out(fields, descriptor, levels, common=common))


def _number(three_bytes: bytes) -> int:
    return int.from_bytes(three_bytes, "little")
