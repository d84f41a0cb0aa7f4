"""meshoptimizer's optimizers and analyzers, on arrays.

An index that is out of range crashes the process: callers pass only indices that `repair` has
checked, or that came from here.
"""

import ctypes
from typing import Any

import numpy as np

from assetkiln.kernels.vertex_cache import count_shaded
from assetkiln.mesh.arrays import meshopt
from assetkiln.mesh.arrays.batch import Runs
from assetkiln.mesh.scene import Array, Floats, Indices

GCN_CACHE = (14, 64, 128)  # cache entries, wave size, primitive group size


def address(array: Array) -> int:
    if not array.flags.c_contiguous:
        raise ValueError("meshoptimizer needs a contiguous array")
    try:  # several times quicker than `array.ctypes`, which matters for tiny primitives
        return ctypes.addressof(ctypes.c_char.from_buffer(array.data))
    except (TypeError, ValueError):  # read-only or empty
        return int(array.ctypes.data)


def is_crowded(triangles: Indices) -> bool:
    """The next two take time with the square of the triangles at a vertex."""
    valences = np.bincount(triangles.ravel())
    return bool(valences @ valences > 1000 * len(triangles) + 10**7)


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


def transformed_vertices(triangles: Indices) -> int:
    """How many times the vertex shader runs, in a model of GCN's vertex cache."""
    return transformed_in_runs(triangles, Runs([len(triangles)]))[0]


def transformed_in_runs(triangles: Indices, runs: Runs) -> list[int]:
    """`transformed_vertices` of each run, as a draw of its own."""
    counts: list[int] = count_shaded(triangles.ravel(), runs.ends, *GCN_CACHE).tolist()
    return counts


def _reordered(optimizer: Any, triangles: Indices, *arguments: float) -> Indices:
    ordered = np.empty(triangles.shape, np.uint32)
    optimizer(address(ordered), _indices(triangles), triangles.size, *arguments)
    return ordered


def _indices(array: Indices) -> int:
    if array.dtype != np.uint32:
        raise ValueError("meshoptimizer needs uint32 indices")
    return address(array)
