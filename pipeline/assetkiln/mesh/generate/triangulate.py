"""Polygons into triangles that cover them exactly and keep their winding.

Polygons of one size are examined together. Convex ones, and quads of any shape, become fans.
The rest go one by one to earcut, which also copes with holes joined by a doubled edge.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from assetkiln.errors import AssetError
from assetkiln.mesh.arrays.blocks import BLOCK, map_blocks
from assetkiln.mesh.generate.vectors import Vectors, cross, dot, gather, perpendicular, unit

# Ear clipping takes quadratic time at worst. A convex polygon may be of any size.
MOST_CONCAVE_CORNERS = 100_000


def triangulate(
    positions: NDArray[Any], corners: NDArray[Any], sizes: NDArray[Any]
) -> NDArray[np.uint32]:
    """Triangles, as (n, 3) places in `corners`, in the order of their polygons.

    `corners` holds the position indices of all polygons end to end, and `sizes` how many each
    has. A polygon of n corners gives exactly n - 2 triangles, or none if n < 3, so per-polygon
    values follow with `np.repeat`. A triangle that a polygon does not need has three equal corners.
    """
    if (sizes == 3).all():
        return np.arange(len(corners), dtype=np.uint32).reshape(-1, 3)
    sizes = sizes.astype(np.intp)
    counts = np.maximum(sizes - 2, 0)
    first_corners, first_triangles = np.cumsum(sizes) - sizes, np.cumsum(counts) - counts
    triangles = np.empty((counts.sum(), 3), np.uint32)

    def cut(some: slice) -> None:
        for size in np.flatnonzero(np.bincount(sizes[some])[3:]) + 3:
            polygons = np.flatnonzero(sizes[some] == size) + some.start
            firsts = first_corners[polygons]
            outlines = corners[firsts + np.arange(size)[:, None]]
            rows = first_triangles[polygons] + np.arange(size - 2)[:, None]
            triangles[rows] = _cut_alike(positions, outlines) + firsts[:, None]

    map_blocks(cut, len(sizes), BLOCK // 4)
    return triangles


def _cut_alike(positions: NDArray[Any], outlines: NDArray[Any]) -> NDArray[Any]:
    """The (size - 2, n, 3) triangles of (size, n) outlines, as places in each outline."""
    size, count = outlines.shape
    steps = np.arange(1, size - 1)
    fan = np.stack([0 * steps, steps, steps + 1], axis=1)[:, None]
    if size == 3:
        return fan
    points = gather(positions, outlines.ravel(), np.float64).reshape(3, size, count)
    points -= points[:, :1].copy()
    following = np.roll(points, -1, axis=1)
    facing = cross(points, following).sum(axis=1)
    edges = following - points
    turns = dot(cross(np.roll(edges, 1, axis=1), edges), facing)
    if size == 4:
        # Cut from the corner that turns inward or not at all, if there is one.
        other_diagonal = np.minimum(turns[1], turns[3]) <= np.minimum(0, turns[::2].min(axis=0))
        return (fan + other_diagonal[:, None]) & 3  # type: ignore[no-any-return]

    triangles = np.repeat(fan, count, axis=1)
    # A polygon with no area has no inside to respect, and keeps its fan.
    concave = np.flatnonzero((turns <= 0).any(axis=0) & facing.any(axis=0))
    if len(concave):
        points, facing = points[:, :, concave], facing[:, concave]
        ears = _clip_ears(_flatten(points, facing))
        # An outline that is folded over itself has no right answer, and earcut leaves out what
        # does not fit. Where that is more than a nick, the fan at least leaves no hole.
        a, b, c = (points[:, ears[..., i], np.arange(len(concave))] for i in range(3))
        lost = cross(b - a, c - a).sum(axis=1) - facing
        whole = dot(lost, lost) < 0.01**2 * dot(facing, facing)
        triangles[:, concave[whole]] = ears[:, whole]
    return triangles


def _flatten(points: Vectors, facing: Vectors) -> Vectors:
    """Outlines as (n, size, 2), seen from straight ahead, so that they run anticlockwise."""
    facing = unit(facing)
    right = perpendicular(facing)
    return np.stack([dot(points, right).T, dot(points, cross(facing, right)).T], axis=2)


def _clip_ears(outlines: Vectors) -> NDArray[np.uint32]:
    from mapbox_earcut import triangulate_float64

    count, size, _ = outlines.shape
    if size > MOST_CONCAVE_CORNERS:
        raise AssetError(
            f"A concave polygon has {size:,} corners, and the limit is {MOST_CONCAVE_CORNERS:,}. "
            "Triangulate it before exporting."
        )
    triangles = np.zeros((count, 3 * (size - 2)), np.uint32)
    rings = np.array([size], np.uint32)
    for outline, row in zip(np.ascontiguousarray(outlines), triangles, strict=True):
        found = triangulate_float64(outline, rings)
        row[: len(found)] = found
    return triangles.reshape(count, -1, 3).swapaxes(0, 1)
