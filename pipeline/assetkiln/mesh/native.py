"""meshoptimizer's C functions, through ctypes, which releases the GIL.

The package's own Python wrappers misread arrays of the wrong shape, stride or type, and importing
them is slow, so only its library is loaded. An index that is out of range crashes the process:
callers pass only indices that `repair` has checked, or that came from here.
"""

import ctypes
from collections.abc import Sequence
from ctypes import c_float, c_size_t, c_uint, c_void_p
from importlib.machinery import PathFinder
from importlib.util import find_spec
from typing import Any

import numpy as np

from assetkiln.errors import AssetError
from assetkiln.mesh.batch import Runs
from assetkiln.mesh.scene import Array, Floats, Indices

GCN_CACHE = (14, 64, 128)  # cache entries, wave size, primitive group size
_MAX_STREAMS = 16


def _load() -> ctypes.CDLL:
    package = find_spec("meshoptimizer")
    folders = list(package.submodule_search_locations or ()) if package else []
    module = PathFinder.find_spec("_meshoptimizer", folders)
    if not module or not module.origin:
        raise AssetError("meshoptimizer's library is missing. Install assetkiln again.")
    return ctypes.CDLL(module.origin)


_library = _load()


def function(name: str, result: Any, *arguments: Any) -> Any:
    """One of the library's functions, given its C types. Pass arrays as `address(array)`."""
    return ctypes.CFUNCTYPE(result, *arguments)((f"meshopt_{name}", _library))


def address(array: Array) -> int:
    if not array.flags.c_contiguous:
        raise ValueError("meshoptimizer needs a contiguous array")
    try:  # several times quicker than `array.ctypes`, which matters for tiny primitives
        return ctypes.addressof(ctypes.c_char.from_buffer(array.data))
    except (TypeError, ValueError):  # read-only or empty
        return int(array.ctypes.data)


class _CacheStatistics(ctypes.Structure):
    _fields_ = (("transformed", c_uint), ("waves", c_uint), ("acmr", c_float), ("atvr", c_float))


_P, _N = c_void_p, c_size_t
_remap = function("generateVertexRemapMulti", _N, _P, _P, _N, _N, _P, _N)
_look_up = function("remapIndexBuffer", None, _P, _P, _N, _P)
_cache = function("optimizeVertexCache", None, _P, _P, _N, _N)
_strip = function("optimizeVertexCacheStrip", None, _P, _P, _N, _N)
_fifo = function("optimizeVertexCacheFifo", None, _P, _P, _N, _N, c_uint)
_overdraw = function("optimizeOverdraw", None, _P, _P, _N, _P, _N, _N, c_float)
_fetch = function("optimizeVertexFetch", _N, _P, _P, _N, _P, _N, _N)
_analyze = function("analyzeVertexCache", _CacheStatistics, _P, _N, _N, c_uint, c_uint, c_uint)


def number_distinct(streams: Sequence[Array]) -> tuple[Indices, int]:
    """Number the distinct rows of some equally long arrays, in order of first appearance.

    Returns each row's number, and how many numbers there are.
    """
    rows, batch, rest = len(streams[0]), streams[:_MAX_STREAMS], streams[_MAX_STREAMS:]
    while True:
        numbers = np.empty(rows, np.uint32)
        if not rows:
            return numbers, 0
        # Each meshopt_Stream is three words: address, size, stride.
        words = [word for s in batch for word in (address(s), s.nbytes // rows, s.nbytes // rows)]
        table = (c_size_t * len(words))(*words)
        count = _remap(address(numbers), None, rows, rows, table, len(batch))
        if not rest or count == rows:
            return numbers, count
        batch, rest = [numbers, *rest[: _MAX_STREAMS - 1]], rest[_MAX_STREAMS - 1 :]


def look_up(table: Indices, indices: Indices) -> Indices:
    """`table[indices]`, without NumPy's 64-bit copy of the indices. No entry is 2**32 - 1."""
    flat = _in_threes(indices)
    found = np.empty_like(flat)
    _look_up(address(found), _indices(flat), len(flat), _indices(table))
    return found[: indices.size].reshape(indices.shape)


def order_for_cache(triangles: Indices, vertex_count: int) -> Indices:
    return _reordered(_cache, triangles, vertex_count)


def order_for_strips(triangles: Indices, vertex_count: int) -> Indices:
    return _reordered(_strip, triangles, vertex_count)


def order_for_fifo(triangles: Indices, vertex_count: int, entries: int) -> Indices:
    return _reordered(_fifo, triangles, vertex_count, entries)


def order_for_overdraw(triangles: Indices, positions: Floats, allowance: float) -> Indices:
    """`triangles` is in cache order, and its ACMR may grow by the factor `allowance`."""
    positions = np.ascontiguousarray(positions, np.float32)
    return _reordered(_overdraw, triangles, address(positions), len(positions), 12, allowance)


def order_for_fetch(indices: Indices, labels: Indices) -> tuple[Indices, Indices]:
    """Renumber vertices by first use. Returns new indices, and the used vertices' labels."""
    flat = _in_threes(indices).copy()
    ordered = np.empty_like(labels)
    used = _fetch(address(ordered), _indices(flat), len(flat), _indices(labels), len(labels), 4)
    return flat[: indices.size].reshape(indices.shape), ordered[:used]


def transformed_vertices(triangles: Indices, vertex_count: int) -> int:
    """How many times the vertex shader runs, in a model of GCN's vertex cache."""
    return int(_analyze(_indices(triangles), triangles.size, vertex_count, *GCN_CACHE).transformed)


def transformed_in_runs(triangles: Indices, runs: Runs, vertex_counts: Array) -> list[int]:
    """`transformed_vertices` of each run, as a draw of its own."""
    starts = (runs.starts * 12 + _indices(triangles)).tolist()
    draws = zip(starts, (runs.counts * 3).tolist(), vertex_counts.tolist(), strict=True)
    return [_analyze(*draw, *GCN_CACHE).transformed for draw in draws]


def _reordered(optimizer: Any, triangles: Indices, *arguments: float) -> Indices:
    ordered = np.empty(triangles.shape, np.uint32)
    optimizer(address(ordered), _indices(triangles), triangles.size, *arguments)
    return ordered


def _in_threes(indices: Indices) -> Indices:
    """The library takes only triangles, so lines and points get their first index again."""
    flat, spare = indices.ravel(), -indices.size % 3
    return np.concatenate([flat, flat[:1].repeat(spare)]) if spare else flat


def _indices(array: Indices) -> int:
    if array.dtype != np.uint32:
        raise ValueError("meshoptimizer needs uint32 indices")
    return address(array)
