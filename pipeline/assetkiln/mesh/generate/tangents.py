"""MikkTSpace tangents, the ones that bakers assume and glTF prescribes.

Corners are one vertex if position, normal and UV are equal. At a vertex, each fan of triangles
whose UVs are mirrored alike gets the angle-weighted mean of their directions of growing U, all
measured in the plane of the normal. We differ from the reference only where a triangle has no
area in space or in UV: there any tangent is as good, and ours is always a valid one.
"""

import numpy as np

from assetkiln.kernels.directions import face_tangents, mean_tangents
from assetkiln.kernels.fans import number_fans
from assetkiln.mesh.arrays.indices import look_up
from assetkiln.mesh.generate.weld import weld_rows, with_owners
from assetkiln.mesh.scene import Array, Floats, Indices


def corner_tangents(
    positions: Floats, normals: Floats, uvs: Floats, triangles: Indices, owners: Array | None = None
) -> tuple[Floats, Indices]:
    """glTF tangents (x, y, z, sign), and which of them each corner has. UVs have V down."""
    ids, rows = weld_rows(with_owners(np.concatenate([positions, normals, uvs], axis=1), owners))
    corners = look_up(rows, look_up(ids, triangles)).ravel()
    faces = face_tangents(positions, uvs, corners)

    # A triangle with no direction of its own sides with a neighbour that has one.
    signs = faces[:, 3].astype(np.int32).repeat(3)
    undecided = np.flatnonzero(signs == 0)
    guides = _guides(corners, signs, undecided, len(positions))
    signs[undecided] = np.where(signs[guides] < 0, -1, 1)
    every = np.ones(len(positions), np.uint8)
    fans, count = number_fans(corners, every, signs.reshape(-1, 3), faces, -1)
    fans[undecided] = fans[guides]
    return mean_tangents(positions, normals, corners, faces, fans, count), fans


def _guides(corners: Indices, signs: Array, undecided: Array, count: int) -> Array:
    """For each undecided corner, one at the same vertex, which has a sign if any there has."""
    guide, wanted = np.empty(count, np.intp), np.zeros(count, bool)
    guide[corners[undecided]], wanted[corners[undecided]] = undecided, True
    decided = np.flatnonzero(wanted.take(corners) & (signs != 0))
    guide[corners[decided]] = decided
    return guide.take(corners[undecided])
