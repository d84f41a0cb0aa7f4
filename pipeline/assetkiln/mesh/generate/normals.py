"""Vertex normals: the mean of the faces in a fan, weighted by their angles at the vertex.

Weighting by angle makes the result independent of how a polygon was cut into triangles. Most
vertices of a large mesh have no crease, and only the others need their fans worked out.
"""

import math

import numpy as np

from assetkiln.kernels.directions import maybe_creased, mean_normals, measure_faces
from assetkiln.kernels.fans import number_fans
from assetkiln.mesh.arrays.indices import look_up
from assetkiln.mesh.generate.weld import weld_rows, with_owners
from assetkiln.mesh.scene import Array, Floats, Indices


def touching_normals(
    positions: Array, triangles: Indices, crease: float, owners: Array | None = None
) -> tuple[Floats, Indices]:
    """`corner_normals`, where faces of one owner that touch are neighbours by that alone."""
    ids, rows = weld_rows(with_owners(positions, owners))
    if len(rows) < len(positions):
        positions, triangles = positions[rows], look_up(ids, triangles)
    return corner_normals(positions, triangles, crease)


def corner_normals(
    positions: Array, triangles: Indices, crease: float, groups: Array | None = None
) -> tuple[Floats, Indices]:
    """Unit normals, and which of them each corner has. There must be at least one triangle.

    An edge is sharp if its faces meet at more than `crease` degrees, or differ in their smoothing
    `groups` (one per triangle; 0 is smooth with nothing). Faces meet only where they share position
    indices.
    """
    corners = triangles.ravel()
    faces = measure_faces(positions.astype(np.float32, copy=False), corners)
    kinds = np.broadcast_to(np.int32(1) if groups is None else groups.astype(np.int32), len(faces))
    # A little slack, so that rounding does not decide edges that are exactly at the limit.
    limit, half_limit = (math.cos(math.radians(min(p * crease + 0.05, 180))) for p in (1, 0.5))
    smooth = mean_normals(faces, corners, len(positions))
    creased = maybe_creased(faces, corners, kinds, smooth, half_limit)
    if not creased.any():
        return smooth, corners
    by_corner = np.broadcast_to(kinds[:, None], triangles.shape)
    fans, count = number_fans(corners, creased, by_corner, faces, limit)
    return mean_normals(faces, fans, count), fans
