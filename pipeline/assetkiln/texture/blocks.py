"""Texels to the bytes of a format, and back. The BC decoder is independent of the encoders.

ispc-texcomp checks little: it needs whole blocks, packed rows and an explicit stride.
"""

from collections.abc import Sequence
from io import BytesIO

import imagecodecs
import ispc_texcomp
import numpy as np

from assetkiln.model import Bytes, Effort
from assetkiln.texture import bc7
from assetkiln.texture.formats import TextureFormat, whole_blocks
from assetkiln.texture.header import TextureFile
from assetkiln.texture.strips import Array


def encode(
    texels: Array, format: TextureFormat, effort: Effort = "normal", cutoff: float = 0.5
) -> bytes:
    """(rows, columns, format.channels) of format.dtype. BC1 drops texels below `cutoff`."""
    if not format.codec:
        return texels.tobytes()
    texels = _padded(texels, format.block)
    if format.codec == "astc":
        from assetkiln.texture import astc

        return astc.encode(texels, format, effort)
    if format.codec == "bc7":
        return bc7.encode(texels, effort)[0]
    height, width = texels.shape[:2]
    surface = ispc_texcomp.RGBASurface(texels.data, width, height, texels[0].nbytes)
    if format.codec == "bc6h":
        settings = ispc_texcomp.BC6HEncSettings.from_profile(
            "veryfast" if effort == "fast" else "fast" if effort == "normal" else "slow"
        )
        return ispc_texcomp.compress_blocks_bc6h(surface, settings)
    blocks: bytes = getattr(ispc_texcomp, f"compress_blocks_{format.codec}")(surface)
    blocks = blocks[: format.bytes(width, height)]  # after BC1 comes uninitialised memory
    if format.codec == "bc1" and texels[..., 3].min() < cutoff * 255:
        return _punched(blocks, texels, cutoff)
    return blocks


def encode_together(
    images: Sequence[Array], format: TextureFormat, effort: Effort, cutoff: float
) -> list[bytes]:
    """`encode` of each, as one row of blocks. On a small mip, a call costs more than its work."""
    if not format.codec:
        return [encode(image, format) for image in images]
    side = format.block
    padded = [_padded(image, side) for image in images]
    bands = [image.reshape(-1, side, *image.shape[1:]) for image in padded]
    rows = [band.swapaxes(0, 1).reshape(side, -1, format.channels) for band in bands]
    data = BytesIO(encode(np.hstack(rows), format, effort, cutoff))
    return [data.read(format.bytes(row.shape[1], side)) for row in rows]


def decode(data: Bytes, format: TextureFormat, width: int, height: int) -> Array:
    """The inverse of `encode`, except that BC6H has three channels."""
    if not format.codec:
        return np.frombuffer(data, format.dtype).reshape(height, width, format.channels)
    if format.codec == "astc":
        from assetkiln.texture import astc

        return astc.decode(data, format, width, height)
    channels = 3 if format.codec == "bc6h" else format.channels
    shape = (whole_blocks(height, 4), whole_blocks(width, 4), channels)
    texels = imagecodecs.bcn_decode(data, int(format.codec[2]), shape=shape[: 2 + (channels > 1)])
    decoded: Array = texels.reshape(shape)[:height, :width]
    return decoded


def decoded(file: TextureFile, layer: int, mip: int) -> Array:
    header = file.header
    return decode(file.texels(layer, mip), header.format, *header.mip_sizes()[mip])


def _padded(texels: Array, block: int) -> Array:
    """Whole blocks, filled out with repeats so that the filling adds no colour to encode."""
    for axis, size in enumerate(texels.shape[:2]):
        if size % block:
            texels = texels.take(np.arange(whole_blocks(size, block)), axis, mode="clip")
    return np.ascontiguousarray(texels)


def _punched(data: bytes, texels: Array, cutoff: float) -> bytes:
    """Move the blocks that have holes to BC1's three-colour mode, which the encoder never uses."""
    blocks = np.frombuffer(data, [("ends", "<u2", 2), ("indices", "<u4")]).copy()
    tiles = (
        texels.reshape(len(texels) // 4, 4, -1, 4, 4).transpose(0, 2, 1, 3, 4).reshape(-1, 16, 4)
    )
    holes = tiles[..., 3] < cutoff * 255
    which = np.flatnonzero(holes.any(axis=1))

    ends = np.sort(blocks["ends"][which], axis=1)  # ascending endpoints select the mode
    colors = (ends[..., None] >> np.array([11, 5, 0]) & [31, 63, 31]) * 255 // [31, 63, 31]
    span = colors[:, 1] - colors[:, 0]
    along = np.einsum("btc,bc->bt", tiles[which, :, :3] - colors[:, :1], span) * 4
    length = np.einsum("bc,bc->b", span, span)[:, None]
    indices = np.select([holes[which], along <= length, along >= 3 * length], [3, 0, 1], 2)

    blocks["ends"][which] = ends
    blocks["indices"][which] = (indices << np.arange(0, 32, 2)).sum(axis=1)
    return blocks.tobytes()
