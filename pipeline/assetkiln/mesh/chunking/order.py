"""The order of a chunk's triangles, at each effort."""

from collections.abc import Iterator

import numpy as np

from assetkiln.mesh.arrays import native
from assetkiln.mesh.arrays.batch import Runs
from assetkiln.mesh.scene import Array, Indices
from assetkiln.mesh.settings import MeshSettings

_FIFO_ENTRIES = 16  # 15 and 16 measure best under the GCN model
_OVERDRAW_ALLOWANCE = 1.05


def order_triangles(
    triangles: Indices, vertices: Indices, positions: Array, settings: MeshSettings
) -> Indices:
    """`triangles` point into `vertices`, which are rows of `positions`."""
    count = len(vertices)
    if settings.effort == "fast":
        ordered = native.order_for_fifo(triangles, count, _FIFO_ENTRIES)
    elif settings.effort == "normal":
        ordered = native.order_for_cache(triangles, count)
    else:
        ordered = _best_order(triangles, count)
    if settings.overdraw:
        points = positions.take(vertices, axis=0)[:, :3]
        return native.order_for_overdraw(ordered, points, _OVERDRAW_ALLOWANCE)
    return ordered


def order_runs(
    triangles: Indices, runs: Runs, vertices: Indices, positions: Array, settings: MeshSettings
) -> Indices:
    """`order_triangles` for each run. Their vertices are separate, and in the runs' order."""
    if len(runs) == 1 or not (settings.effort == "max" or settings.overdraw):
        # These optimizers finish what is connected and then go on in order, so runs stay apart.
        return order_triangles(triangles, vertices, positions, settings)

    def order(own: Indices) -> Indices:
        low, high = own.min(), own.max()
        ordered = order_triangles(own - low, vertices[low : high + 1], positions, settings)
        ordered += low
        return ordered

    return np.concatenate([order(own) for own in runs.split(triangles)])


def _best_order(triangles: Indices, count: int) -> Indices:
    """The optimizers are greedy, so where they start and how they break ties changes the result."""
    starts = [triangles, triangles[::-1].copy(), *(np.roll(triangles, n, axis=1) for n in (1, 2))]

    def candidates() -> Iterator[Indices]:
        yield triangles
        yield native.order_for_strips(triangles, count)
        for start in starts:
            yield native.order_for_cache(start, count)
            yield native.order_for_fifo(start, count, _FIFO_ENTRIES)
            yield native.order_for_fifo(start, count, _FIFO_ENTRIES - 1)

    return min(candidates(), key=lambda order: native.transformed_vertices(order, count))
