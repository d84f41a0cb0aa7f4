"""Several convex hulls that together contain a mesh.

V-HACD, through trimesh, says where the parts are. It works on voxels, and its hulls leave some of
the surface outside. So each triangle is then given to the nearest part, cut up if it spans several,
and the part's hull is grown to hold it.
"""

import numpy as np
from trimesh import Trimesh
from trimesh.decomposition import convex_decomposition

from assetkiln.mesh.arrays.blocks import map_blocks
from assetkiln.mesh.collision.convex import Shape, convex_hull, hull_around, volume_of, with_volume
from assetkiln.mesh.scene import Array, Indices

# Lengths are shares of the mesh's longest side.
_CELL = 1 / 96  # of the coarse copy that V-HACD sees, which is finer than its voxels
_NEAR = 1 / 200  # a triangle that sticks out of its part by no more stays whole,
_SHORT = 1 / 48  # and so does one with no longer edge
_VOXELS = 100_000
_WORTH = 0.95  # several hulls must be this share of one hull's volume, or less


def hulls_around(
    points: Array, triangles: Indices, thickness: float, cap: int, most: int
) -> list[Shape]:
    whole = hull_around(with_volume(points, thickness), cap)
    enough = _WORTH * volume_of(whole.vertices, whole.triangles)
    low, size = points.min(axis=0).astype(float), float(np.ptp(whole.vertices, axis=0).max())
    is_flat = enough < _CELL**2 * size**3 / 10
    if most == 1 or not len(triangles) or is_flat or volume_of(points, triangles) >= enough:
        return [whole]

    unit = (points - low) / size
    if len(parts := _parts(unit, triangles, most)) < 2:
        return [whole]
    shares = _share_out(unit, triangles, parts)
    shapes = [hull_around(with_volume(own * size + low, thickness), cap) for own in shares]
    is_tighter = sum(volume_of(shape.vertices, shape.triangles) for shape in shapes) < enough
    return shapes if is_tighter else [whole]


def _parts(points: Array, triangles: Indices, most: int) -> list[Array]:
    """The corners of V-HACD's hulls."""
    cells = np.rint(points / _CELL).astype(np.int64) @ (1, 1 << 8, 1 << 16)
    _, rows, numbers = np.unique(cells, return_index=True, return_inverse=True)
    coarse = numbers[triangles]
    _, distinct = np.unique(coarse @ (1, 1 << 21, 1 << 42), return_index=True)
    hulls = convex_decomposition(
        Trimesh(points[rows], coarse[distinct], process=False),
        maxConvexHulls=most,
        resolution=_VOXELS,
        maxRecursionDepth=most.bit_length() + 1,
        maxNumVerticesPerCH=32,
        asyncACD=False,  # so that the result does not depend on threads
    )
    corners = (np.asarray(hull["vertices"]) for hull in hulls)
    return [with_volume(each.clip(0, points.max(axis=0)), _NEAR) for each in corners if len(each)]


def _share_out(points: Array, triangles: Indices, parts: list[Array]) -> list[Array]:
    """Each part's own corners, and those of the triangles and loose points that it is to hold."""
    planes = [convex_hull(part).equations for part in parts]

    def distances(places: Array) -> Array:
        """(places, parts): how far outside, or how far inside if it is negative."""

        def of_block(rows: slice) -> Array:
            block = np.c_[places[rows], np.ones(len(places[rows]))].T
            return np.array([(each @ block).max(axis=0) for each in planes], np.float32).T

        return np.vstack(map_blocks(of_block, len(places), 4096))

    shares = [[part] for part in parts]
    loose = np.setdiff1d(np.arange(len(points)), triangles)  # of lines and points
    faces, away = np.vstack([triangles, loose[:, None].repeat(3, axis=1)]), distances(points)
    while len(faces):
        worst = np.maximum(np.maximum(away[faces[:, 0]], away[faces[:, 1]]), away[faces[:, 2]])
        owners, far = worst.argmin(axis=1), np.flatnonzero(worst.min(axis=1) > _NEAR)
        corners = points[faces[far]]
        lengths = np.linalg.norm(corners - corners[:, [1, 2, 0]], axis=2)
        is_long = lengths.max(axis=1) > _SHORT
        owners[far[is_long]] = -1
        for part, share in enumerate(shares):
            share.append(points[np.unique(faces[owners == part])])

        # The rest are halved across their longest edge.
        turns = (lengths[is_long].argmax(axis=1)[:, None] + np.arange(3)) % 3
        a, b, c = np.take_along_axis(faces[far[is_long]], turns, axis=1).T
        middles, new = (points[a] + points[b]) / 2, len(points) + np.arange(len(a))
        if len(middles):
            points, away = np.vstack([points, middles]), np.vstack([away, distances(middles)])
        faces = np.vstack([np.c_[a, new, c], np.c_[new, b, c]])
    return [np.vstack(share) for share in shares]
