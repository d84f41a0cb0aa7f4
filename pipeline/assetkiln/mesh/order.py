"""The order of a chunk's triangles, at each effort."""

from assetkiln.mesh import native
from assetkiln.mesh.scene import Array, Indices
from assetkiln.mesh.settings import MeshSettings

_FIFO_ENTRIES = 12  # measured best under the GCN model, whose waves flush its 14 entries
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


def _best_order(triangles: Indices, count: int) -> Indices:
    main = native.order_for_cache(triangles, count)
    candidates = [main, triangles, native.order_for_strips(triangles, count)]
    candidates += [native.order_for_fifo(triangles, count, entries) for entries in range(10, 17)]
    return min(candidates, key=lambda order: native.transformed_vertices(order, count))
