"""Vertex normals: the mean of the faces in a fan, weighted by their angles at the vertex.

Weighting by angle makes the result independent of how a polygon was cut into triangles. Most
vertices of a large mesh have no crease, and only the others need their fans worked out.
"""

import math

import numpy as np

from assetkiln.mesh.arrays.blocks import BLOCK, map_blocks, map_by_size
from assetkiln.mesh.generate.fans import Corners, map_vertices, renumber, total
from assetkiln.mesh.generate.vectors import Vectors, angle, cross, dot, gather, unit
from assetkiln.mesh.generate.weld import weld_rows, with_owners
from assetkiln.mesh.scene import Array, Floats, Indices


def touching_normals(
    positions: Array, triangles: Indices, crease: float, owners: Array | None = None
) -> tuple[Floats, Indices]:
    """`corner_normals`, where faces of one owner that touch are neighbours by that alone."""
    ids, rows = weld_rows(with_owners(positions, owners))
    if len(rows) < len(positions):
        positions, triangles = positions[rows], ids[triangles]
    return corner_normals(positions, triangles, crease)


def corner_normals(
    positions: Array, triangles: Indices, crease: float, groups: Array | None = None
) -> tuple[Floats, Indices]:
    """Unit normals, and which of them each corner has. There must be at least one triangle.

    An edge is sharp if its faces meet at more than `crease` degrees, or differ in their smoothing
    `groups` (one per triangle; 0 is smooth with nothing). Faces meet only where they share position
    indices.
    """
    faces, angles = _faces(positions, triangles)
    smooth = _smooth(len(positions), triangles, faces, angles)
    # A little slack, so that rounding does not decide edges that are exactly at the limit.
    limit, half_limit = (math.cos(math.radians(part * crease + 0.05)) for part in (1, 0.5))
    creased = _maybe_creased(smooth, triangles, faces, half_limit, groups)
    values, index = np.ascontiguousarray(_or_up(smooth).T), triangles.reshape(-1)
    if not creased.any():
        return values, index

    def solve(corners: Corners) -> tuple[Vectors, Array]:
        facing = faces.take(corners.triangle, axis=1)
        flat = dot(facing, facing) == 0  # no area, and so no opinion
        group = None if groups is None else groups.take(corners.triangle)

        def joins(a: Array, b: Array) -> Array:
            within = dot(facing.take(a, axis=1), facing.take(b, axis=1)) >= limit
            # A sliver takes the normal of one neighbour, and must not join two across a crease.
            gentle: Array = (within & ~flat[b]) | flat[a] | (crease >= 180)
            if group is not None:
                gentle &= (group[a] == group[b]) & (group[a] != 0)
            return gentle

        fan = renumber(corners.fans(joins))
        weights = angles[corners.ids - 3 * corners.triangle, corners.triangle]
        return _or_up(unit(total(facing * weights, fan))), fan

    sharp, index = map_vertices(solve, triangles, creased)
    return np.concatenate([values, sharp]), index


def _faces(positions: Array, triangles: Indices) -> tuple[Floats, Floats]:
    """The normal of each triangle, and the angles at its corners, both as three rows."""
    positions = np.ascontiguousarray(positions)
    normals, angles = np.empty((2, 3, len(triangles)), np.float32)

    def measure(some: slice) -> None:
        # Doubles, so that neither a micron nor a planet overflows when it is squared.
        a, b, c = (gather(positions, corner, np.float64) for corner in triangles[some].T)
        edges = b - a, c - b, a - c
        normals[:, some] = unit(cross(edges[0], edges[1]))
        along = [unit(edge).astype(np.float32) for edge in edges]
        for i in range(3):
            angles[i, some] = angle(-dot(along[i - 1], along[i]))

    map_blocks(measure, len(triangles), BLOCK // 2)
    return normals, angles


def _smooth(count: int, triangles: Indices, faces: Floats, angles: Floats) -> Vectors:
    """Each vertex's normal if it has no crease. A thread to an axis keeps the sums in order."""
    sums = np.zeros((3, count), np.float32)

    def add(axis: int) -> None:
        for start in range(0, len(triangles), BLOCK):
            some = slice(start, start + BLOCK)
            vertices = triangles[some].T.astype(np.intp, order="C").ravel()
            np.add.at(sums[axis], vertices, (angles[:, some] * faces[axis, some]).ravel())

    map_by_size(add, range(3), [min(len(triangles), BLOCK)] * 3)
    return unit(sums)


def _maybe_creased(
    smooth: Vectors, triangles: Indices, faces: Floats, half_limit: float, groups: Array | None
) -> Array:
    """A vertex has no crease if its faces are in one group, within half the angle of their mean."""
    creased = np.zeros(smooth.shape[1], bool)
    one_group = np.zeros(0 if groups is None else len(creased), np.intp)
    if groups is not None:
        one_group[triangles] = groups[:, None]

    def check(some: slice) -> None:
        facing = faces[:, some]
        solid = dot(facing, facing) > 0
        for vertices in triangles[some].T.astype(np.intp, order="C"):
            doubtful = (dot(facing, smooth.take(vertices, axis=1)) < half_limit) & solid
            if groups is not None:
                doubtful |= (groups[some] != one_group.take(vertices)) | (groups[some] == 0)
            creased[vertices[doubtful]] = True

    map_blocks(check, len(triangles))
    return creased


def _or_up(normals: Vectors) -> Vectors:
    """Faces with no area, or back to back, give no direction. Any unit vector is valid."""
    normals[1, ~normals.any(axis=0)] = 1
    return normals
