"""MikkTSpace tangents, the ones that bakers assume and glTF prescribes.

Corners are one vertex if position, normal and UV are equal. At a vertex, each fan of triangles
whose UVs are mirrored alike gets the angle-weighted mean of their directions of growing U, all
measured in the plane of the normal. We differ from the reference only where a triangle has no
area in space or in UV: there any tangent is as good, and ours is always a valid one.
"""

import numpy as np

from assetkiln.mesh.arrays.blocks import map_blocks
from assetkiln.mesh.generate.fans import Corners, map_vertices, renumber, total
from assetkiln.mesh.generate.vectors import Vectors, angle, dot, gather, perpendicular, unit
from assetkiln.mesh.generate.weld import weld_rows, with_owners
from assetkiln.mesh.scene import Array, Floats, Indices


def corner_tangents(
    positions: Floats, normals: Floats, uvs: Floats, triangles: Indices, owners: Array | None = None
) -> tuple[Floats, Indices]:
    """glTF tangents (x, y, z, sign), and which of them each corner has. UVs have V down."""
    ids, rows = weld_rows(with_owners(np.concatenate([positions, normals, uvs], axis=1), owners))
    positions, normals, uvs = (values[rows] for values in (positions, normals, uvs))
    triangles = ids[triangles]
    faces = _faces(positions, uvs, triangles)

    def solve(corners: Corners) -> tuple[Vectors, Array]:
        face = gather(faces, corners.triangle)
        normal = unit(gather(normals, corners.vertex))
        here = gather(positions, corners.vertex, np.float64)
        onward, back = (
            _level(unit(gather(positions, corners.neighbour(step)) - here), normal)
            for step in (1, 2)
        )
        weighted = _level(face[:3], normal) * angle(dot(onward, back))

        # A triangle with no direction of its own sides with a neighbour that has one.
        decided = face[3] != 0
        guide = np.zeros(corners.ring[-1] + 1, np.intp)
        guide[corners.ring] = np.arange(len(decided))
        guide[corners.ring[decided]] = np.flatnonzero(decided)
        guide = guide.take(corners.ring)
        sign = np.where(decided, face[3], face[3].take(guide))

        fan = corners.fans(lambda a, b: sign[a] == sign[b])
        fan = renumber(np.where(decided, fan, fan.take(guide)))
        member = np.empty(fan.max() + 1, np.intp)
        member[fan] = np.arange(len(fan))
        tangent = _or_any(unit(total(weighted, fan)), normal.take(member, axis=1))
        return np.vstack([tangent, np.where(sign.take(member) < 0, -1, 1)]), fan

    return map_vertices(solve, triangles)


def _faces(positions: Floats, uvs: Floats, triangles: Indices) -> Floats:
    """Each triangle's direction of growing U, and its sign: -1 if mirrored, 0 if it has none."""
    faces = np.empty((len(triangles), 4), np.float32)

    def measure(some: slice) -> None:
        a, b, c = (gather(positions, corner, np.float64) for corner in triangles[some].T)
        p, q, r = (gather(uvs, corner) for corner in triangles[some].T)
        (u1, v1), (u2, v2) = q - p, r - p
        with np.errstate(over="ignore", invalid="ignore"):
            area = np.nan_to_num(u1 * v2 - v1 * u2)
        collapsed = (a == b).all(axis=0) | (b == c).all(axis=0) | (c == a).all(axis=0)
        turn = np.sign(area) * ~collapsed
        faces[some, :3] = (unit(v2 * (b - a) - v1 * (c - a)) * turn).T
        faces[some, 3] = -turn  # the reference has V up

    map_blocks(measure, len(triangles), 1 << 14)
    return faces


def _level(vectors: Vectors, normal: Vectors) -> Vectors:
    """Unit vectors in the plane of the normal."""
    vectors = vectors.astype(np.float32, copy=False)
    return unit(vectors - dot(vectors, normal) * normal)


def _or_any(tangents: Vectors, normal: Vectors) -> Vectors:
    """Where the UVs give no direction, one at right angles to the normal."""
    lacking = np.flatnonzero(~(dot(tangents, tangents) > 0.5))
    tangents[:, lacking] = perpendicular(normal[:, lacking])
    return tangents
