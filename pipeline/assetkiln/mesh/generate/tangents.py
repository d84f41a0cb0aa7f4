"""MikkTSpace tangents, the ones that bakers assume and glTF prescribes.

Corners are one vertex if position, normal and UV are equal. At a vertex, each fan of triangles
whose UVs are mirrored alike gets the angle-weighted mean of their directions of growing U, all
measured in the plane of the normal. We differ from the reference only where a triangle has no
area in space or in UV: there any tangent is as good, and ours is always a valid one.
"""

import numpy as np

from assetkiln.kernels.directions import face_tangents, mean_tangents
from assetkiln.kernels.fans import number_fans
from assetkiln.mesh.arrays.blocks import BLOCK, map_blocks
from assetkiln.mesh.arrays.indices import look_up
from assetkiln.mesh.generate.weld import weld_rows, with_owners
from assetkiln.mesh.scene import Array, Floats, Indices
from assetkiln.parallel import thread_count


def corner_tangents(
    positions: Floats, normals: Floats, uvs: Floats, triangles: Indices, owners: Array | None = None
) -> tuple[Floats, Indices]:
    """glTF tangents (x, y, z, sign), and which of them each corner has. UVs have V down."""
    ids, rows = weld_rows(with_owners(np.concatenate([positions, normals, uvs], axis=1), owners))
    corners = look_up(look_up(rows, ids), triangles).ravel()
    faces = face_tangents(positions, uvs, corners)

    # A triangle with no direction of its own sides with a neighbour that has one.
    signs = faces[:, 3].astype(np.int32).repeat(3)
    undecided = np.flatnonzero(signs == 0)
    guides = _guides(corners, signs, undecided, len(positions))
    signs[undecided] = np.where(signs[guides] < 0, -1, 1)
    every = np.ones(len(positions), np.uint8)
    fans, count = number_fans(corners, every, signs.reshape(-1, 3), faces, -1)
    fans[undecided] = fans[guides]
    share = max(count // thread_count() + 1, BLOCK)  # Each thread looks through all the corners.

    def mean(some: slice) -> Floats:
        size = min(some.stop, count) - some.start
        return mean_tangents(positions, normals, corners, faces, fans, some.start, size)

    return np.concatenate(map_blocks(mean, count, share)), fans


def _guides(corners: Indices, signs: Array, undecided: Array, count: int) -> Array:
    """For each undecided corner, one at the same vertex, which has a sign if any there has."""
    guide, wanted = np.empty(count, np.intp), np.zeros(count, np.uint32)
    guide[corners[undecided]], wanted[corners[undecided]] = undecided, True
    beside = np.flatnonzero(look_up(wanted, corners) != 0)
    decided = beside[signs[beside] != 0]
    guide[corners[decided]] = decided
    return guide.take(corners[undecided])
