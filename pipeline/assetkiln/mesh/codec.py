"""meshoptimizer's stream encoders, in the bitstreams that EXT_meshopt_compression specifies.

They lose nothing, but TRIANGLES may rotate a triangle's corners. importers/meshopt.py decodes.
"""

from ctypes import c_size_t, c_void_p

import numpy as np

from assetkiln.mesh import native
from assetkiln.mesh.chunks import require
from assetkiln.mesh.scene import Array

_P, _N = c_void_p, c_size_t
_encode_rows = native.function("encodeVertexBuffer", _N, _P, _N, _P, _N, _N)
_rows_bound = native.function("encodeVertexBufferBound", _N, _N, _N)
_INDEX_CODECS = {
    mode: (native.function(name, _N, _P, _N, _P, _N), native.function(f"{name}Bound", _N, _N, _N))
    for mode, name in (("TRIANGLES", "encodeIndexBuffer"), ("INDICES", "encodeIndexSequence"))
}


def mode_for(rows: Array, *, are_indices: bool) -> tuple[str, int]:
    """The mode that suits an array, and its stride. STORED means that none does."""
    if are_indices:
        return "TRIANGLES" if rows.shape[1:] == (3,) else "INDICES", rows.itemsize
    stride = rows.nbytes // len(rows)
    return ("ATTRIBUTES", stride) if stride % 4 == 0 and stride <= 256 else ("STORED", 1)


def encode(data: bytes, mode: str, stride: int) -> Array:
    raw, count = np.frombuffer(data, np.uint8), len(data) // stride
    if mode == "STORED":
        return raw
    if mode == "ATTRIBUTES":
        packed = np.empty(_rows_bound(count, stride), np.uint8)
        size = _encode_rows(native.address(packed), len(packed), native.address(raw), count, stride)
    else:
        encoder, bound = _INDEX_CODECS[mode]
        indices = raw.view(f"<u{stride}").astype(np.uint32)
        packed = np.empty(bound(count, int(indices.max()) + 1), np.uint8)
        size = encoder(native.address(packed), len(packed), native.address(indices), count)
    require(size, "a stream could not be compressed")
    return packed[:size]
