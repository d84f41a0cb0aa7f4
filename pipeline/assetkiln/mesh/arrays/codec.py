"""meshoptimizer's stream encoders, in the bitstreams that EXT_meshopt_compression specifies.

They lose nothing, but TRIANGLES may rotate a triangle's corners. decompress.py decodes.
"""

import numpy as np

from assetkiln.errors import require
from assetkiln.mesh.arrays import meshopt, native
from assetkiln.mesh.scene import Array

_INDEX_CODECS = {
    "TRIANGLES": (meshopt.encode_index_buffer, meshopt.encode_index_buffer_bound),
    "INDICES": (meshopt.encode_index_sequence, meshopt.encode_index_sequence_bound),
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
        packed = np.empty(meshopt.encode_vertex_buffer_bound(count, stride), np.uint8)
        size = meshopt.encode_vertex_buffer(
            native.address(packed), len(packed), native.address(raw), count, stride
        )
    else:
        encoder, bound = _INDEX_CODECS[mode]
        indices = raw.view(f"<u{stride}").astype(np.uint32)
        packed = np.empty(bound(count, int(indices.max()) + 1), np.uint8)
        size = encoder(native.address(packed), len(packed), native.address(indices), count)
    require(size, "a stream could not be compressed")
    return packed[:size]
