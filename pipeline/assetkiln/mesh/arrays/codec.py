"""The bitstreams that EXT_meshopt_compression specifies.

They lose nothing, but TRIANGLES may rotate a triangle's corners. decompress.py decodes.
"""

import numpy as np
from imagecodecs import deflate_encode

from assetkiln.errors import require
from assetkiln.kernels.vertex_codec import encode_rows
from assetkiln.mesh.arrays import meshopt, native
from assetkiln.mesh.scene import Array
from assetkiln.model import Bytes

_INDEX_CODECS = {
    "TRIANGLES": (meshopt.encode_index_buffer, meshopt.encode_index_buffer_bound),
    "INDICES": (meshopt.encode_index_sequence, meshopt.encode_index_sequence_bound),
}
_SHORTEST, _LOOSER = 16, (9, 5)  # as `encode_rows` takes them
_SAMPLE, _PIECES = 2**13, 4  # the rows in each piece of a long stream that is tried
_UNZIPPED = 1 / 8  # what a byte of the file itself counts for, as not every server gzips


def mode_for(rows: Array, *, are_indices: bool) -> tuple[str, int]:
    """The mode that suits an array, and its stride. STORED means that none does."""
    if are_indices:
        return "TRIANGLES" if rows.shape[1:] == (3,) else "INDICES", rows.itemsize
    stride = rows.nbytes // len(rows)
    return ("ATTRIBUTES", stride) if stride % 4 == 0 and stride <= 256 else ("STORED", 1)


def encode(data: Bytes, mode: str, stride: int) -> Array:
    """In as few bytes as the codec can."""
    raw, count = np.frombuffer(data, np.uint8), len(data) // stride
    if mode == "STORED":
        return raw
    if mode == "ATTRIBUTES":
        return encode_rows(raw.reshape(count, stride), _SHORTEST)
    encoder, bound = _INDEX_CODECS[mode]
    indices = raw.view(f"<u{stride}").astype(np.uint32)
    packed = np.empty(bound(count, int(indices.max()) + 1), np.uint8)
    size = encoder(native.address(packed), len(packed), native.address(indices), count)
    require(size, "a stream could not be compressed")
    return packed[:size]


def encode_for_download(data: Bytes, mode: str, stride: int) -> Array:
    """Longer than `encode` makes it, where that is measured to save enough once it is gzipped."""
    if mode != "ATTRIBUTES":
        return encode(data, mode, stride)
    sample = rows = np.frombuffer(data, np.uint8).reshape(-1, stride)
    if len(rows) > _SAMPLE * _PIECES:
        sample = np.concatenate([part[:_SAMPLE] for part in np.array_split(rows, _PIECES)])
    best = min((_SHORTEST, *_LOOSER), key=lambda dense: download_cost(encode_rows(sample, dense)))
    return encode_rows(rows, best)


def download_cost(packed: Array) -> float:
    return len(deflate_encode(packed, level=2)) + _UNZIPPED * len(packed)
