"""The order of a chunk's triangles, at each effort."""

import os
from collections.abc import Iterator
from functools import cache

import numpy as np

from assetkiln.kernels.fan_order import order_fans
from assetkiln.mesh.arrays import native
from assetkiln.mesh.arrays.batch import Runs
from assetkiln.mesh.scene import Array, Indices
from assetkiln.mesh.settings import MeshSettings

RANKS = os.path.join(os.path.dirname(__file__), "fan_ranks.txt")  # written by tools/tune_order.py
_FIFO_ENTRIES = 16  # 15 and 16 measure best under the GCN model
_OVERDRAW_ALLOWANCE = 1.05


def order_triangles(
    triangles: Indices, vertices: Indices, positions: Array, settings: MeshSettings
) -> Indices:
    """For vertices whose own order is settled. `triangles` point into those rows of `positions`."""
    if settings.orders_for_codec and not native.is_crowded(triangles):
        return native.order_for_strips(triangles, len(vertices))
    return order_runs(triangles, Runs([len(triangles)]), vertices, positions, settings)


def order_runs(
    triangles: Indices, runs: Runs, vertices: Indices, positions: Array, settings: MeshSettings
) -> Indices:
    """For the GPU's caches, run by run. Their vertices are separate, and in the runs' order."""
    ordered: Indices = order_fans(triangles.ravel(), runs.ends, len(vertices), _scores())
    ordered = ordered.reshape(-1, 3)
    if settings.effort == "max" or settings.overdraw:
        for source, own in zip(runs.split(triangles), runs.split(ordered), strict=True):
            low, high = own.min(), own.max()
            order = own - low
            if settings.effort == "max":
                order = _best_order(source - low, order, int(high + 1 - low))
            if settings.overdraw:
                points = positions.take(vertices[low : high + 1], axis=0)[:, :3]
                order = native.order_for_overdraw(order, points, _OVERDRAW_ALLOWANCE)
            own[:] = order + low
    return ordered


def _best_order(triangles: Indices, by_fans: Indices, count: int) -> Indices:
    """The optimizers are greedy, so where they start and how they break ties changes the result."""
    starts = [triangles, triangles[::-1].copy(), *(np.roll(triangles, n, axis=1) for n in (1, 2))]

    def candidates() -> Iterator[Indices]:
        yield from (triangles, by_fans)
        for start in starts:
            yield native.order_for_fifo(start, count, _FIFO_ENTRIES)
            yield native.order_for_fifo(start, count, _FIFO_ENTRIES - 1)
        if not native.is_crowded(triangles):
            yield native.order_for_strips(triangles, count)
            yield from (native.order_for_cache(start, count) for start in starts)

    return min(candidates(), key=native.transformed_vertices)


def read_ranks() -> Array:
    """How good a centre each vertex makes: see `order_fans` for the axes."""
    with open(RANKS, "rb") as file:
        return np.array(file.read().split(), np.uint32).reshape(4, 16, 16)


def as_scores(ranks: Array) -> Indices:
    _, age, unwritten = np.indices(ranks.shape)
    return np.where(unwritten > 0, (ranks + 1) << 4 | age, 0).astype(np.uint32).ravel()


@cache
def _scores() -> Indices:
    return as_scores(read_ranks())
