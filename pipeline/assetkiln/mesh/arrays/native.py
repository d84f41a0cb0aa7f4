"""meshoptimizer's optimizers and analyzers, on arrays.

An index that is out of range crashes the process: callers pass only indices that `repair` has
checked, or that came from here.
"""

import ctypes
from collections.abc import Sequence
from ctypes import c_size_t
from typing import Any

import numpy as np

from assetkiln.kernels.vertex_cache import count_shaded
from assetkiln.mesh.arrays import meshopt
from assetkiln.mesh.arrays.batch import Runs
from assetkiln.mesh.scene import Array, Floats, Indices

GCN_CACHE = (14, 64, 128)  # cache entries, wave size, primitive group size
_MAX_STREAMS = 16


def address(array: Array) -> int:
    if not array.flags.c_contiguous:
        raise ValueError("meshoptimizer needs a contiguous array")
    try:  # several times quicker than `array.ctypes`, which matters for tiny primitives
        return ctypes.addressof(ctypes.c_char.from_buffer(array.data))
    except (TypeError, ValueError):  # read-only or empty
        return int(array.ctypes.data)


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
        count = meshopt.generate_vertex_remap_multi(
            address(numbers), None, rows, rows, table, len(batch)
        )
        if not rest or count == rows:
            return numbers, count
        batch, rest = [numbers, *rest[: _MAX_STREAMS - 1]], rest[_MAX_STREAMS - 1 :]


def look_up(table: Indices, indices: Indices) -> Indices:
    """`table[indices]`, without NumPy's 64-bit copy of the indices. No entry is 2**32 - 1."""
    flat = _in_threes(indices)
    found = np.empty_like(flat)
    meshopt.remap_index_buffer(address(found), _indices(flat), len(flat), _indices(table))
    return found[: indices.size].reshape(indices.shape)


def order_for_cache(triangles: Indices, vertex_count: int) -> Indices:
    return _reordered(meshopt.optimize_vertex_cache, triangles, vertex_count)


def order_for_strips(triangles: Indices, vertex_count: int) -> Indices:
    return _reordered(meshopt.optimize_vertex_cache_strip, triangles, vertex_count)


def order_for_fifo(triangles: Indices, vertex_count: int, entries: int) -> Indices:
    return _reordered(meshopt.optimize_vertex_cache_fifo, triangles, vertex_count, entries)


def order_for_overdraw(triangles: Indices, positions: Floats, allowance: float) -> Indices:
    """`triangles` is in cache order, and its ACMR may grow by the factor `allowance`."""
    positions = np.ascontiguousarray(positions, np.float32)
    return _reordered(
        meshopt.optimize_overdraw, triangles, address(positions), len(positions), 12, allowance
    )


def order_for_fetch(indices: Indices, labels: Indices) -> tuple[Indices, Indices]:
    """Renumber vertices by first use. Returns new indices, and the used vertices' labels."""
    flat = _in_threes(indices).copy()
    ordered = np.empty_like(labels)
    used = meshopt.optimize_vertex_fetch(
        address(ordered), _indices(flat), len(flat), _indices(labels), len(labels), 4
    )
    return flat[: indices.size].reshape(indices.shape), ordered[:used]


def transformed_vertices(triangles: Indices, vertex_count: int) -> int:
    """How many times the vertex shader runs, in a model of GCN's vertex cache."""
    return transformed_in_runs(triangles, Runs([len(triangles)]), vertex_count)[0]


def transformed_in_runs(triangles: Indices, runs: Runs, vertex_count: int) -> list[int]:
    """`transformed_vertices` of each run, as a draw of its own. None has more vertices."""
    counts: list[int] = count_shaded(
        triangles.ravel(), runs.ends, vertex_count, *GCN_CACHE
    ).tolist()
    return counts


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
