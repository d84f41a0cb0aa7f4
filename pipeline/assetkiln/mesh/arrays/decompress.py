"""Buffer views under EXT_meshopt_compression and KHR_meshopt_compression.

The library survives any compressed bytes, but trusts its other arguments: they are checked here.
"""

from typing import Annotated, Literal

import numpy as np
from msgspec import Meta, Struct

from assetkiln.errors import AssetError
from assetkiln.mesh.arrays import meshopt, native
from assetkiln.mesh.scene import Array

_WORDS = range(4, 257, 4)
# The library's function, and the strides that it takes.
_MODES = {
    "ATTRIBUTES": (meshopt.decode_vertex_buffer, _WORDS),
    "TRIANGLES": (meshopt.decode_index_buffer, (2, 4)),
    "INDICES": (meshopt.decode_index_sequence, (2, 4)),
}
_FILTERS = {
    "OCTAHEDRAL": (meshopt.decode_filter_oct, (4, 8)),
    "QUATERNION": (meshopt.decode_filter_quat, (8,)),
    "EXPONENTIAL": (meshopt.decode_filter_exp, _WORDS),
    "COLOR": (None, (4, 8)),  # newer than the library that we pin
}
_BEST_RATIO = 1024  # constant attributes take two bits for a block of 256 bytes


class Packing(Struct, rename="camel"):
    byte_stride: int
    count: Annotated[int, Meta(ge=0)]
    mode: Literal["ATTRIBUTES", "TRIANGLES", "INDICES"]
    filter: Literal["NONE", "OCTAHEDRAL", "QUATERNION", "EXPONENTIAL", "COLOR"] = "NONE"


def decode_view(packing: Packing, data: memoryview) -> memoryview:
    count, stride = packing.count, packing.byte_stride
    decoder, strides = _MODES[packing.mode]
    unfilter, filter_strides = _FILTERS.get(packing.filter, (None, strides))
    if (
        stride not in strides
        or stride not in filter_strides
        or (packing.mode == "TRIANGLES" and count % 3)
        or (packing.mode != "ATTRIBUTES" and packing.filter != "NONE")
        or count * stride > len(data) * _BEST_RATIO
    ):
        raise AssetError(
            f"a meshopt buffer view of {len(data)} bytes cannot hold {count} items of {stride} "
            f"bytes as {packing.mode} with the filter {packing.filter}. Compress the model again."
        )
    values = np.empty(count * stride, np.uint8)
    target, source = native.address(values), native.address(np.frombuffer(data, np.uint8))
    if decoder(target, count, stride, source, len(data)):
        raise AssetError("a meshopt buffer view is damaged. Compress the model again.")
    if unfilter:
        unfilter(target, count, stride)
    elif packing.filter == "COLOR":
        _unfilter_colors(values.view(f"u{stride // 4}").reshape(-1, 4))
    return values.data


def _unfilter_colors(colors: Array) -> None:
    """YCoCg to RGB, in place. The top set bit of alpha says how many bits the channels have."""
    luma, alpha = colors[:, ::3].T.astype(np.int32)
    orange, green = colors.view(f"i{colors.itemsize}")[:, 1:3].T.astype(np.int32)
    largest = (1 << np.frexp(np.maximum(alpha, 1))[1]) - 1
    alpha &= largest >> 1
    channels = [luma + orange - green, luma + green, luma - orange - green, alpha << 1 | alpha & 1]
    white = np.iinfo(colors.dtype).max
    colors[:] = np.rint(np.stack(channels) * (white / largest)).clip(0, white).T
