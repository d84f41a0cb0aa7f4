"""Vertex normals: the mean of the faces in a fan, weighted by their angles at the vertex.

Weighting by angle makes the result independent of how a polygon was cut into triangles.
"""

import math

import numpy as np

from assetkiln.mesh.blocks import map_blocks
from assetkiln.mesh.generate.fans import Corners, map_vertices, renumber, total
from assetkiln.mesh.generate.vectors import Vectors, angle, cross, dot, gather, unit
from assetkiln.mesh.generate.weld import weld_rows
from assetkiln.mesh.scene import Array, Floats, Indices


def touching_normals(positions: Array, triangles: Indices, crease: float) -> tuple[Floats, Indices]:
    """`corner_normals`, where faces that touch are neighbours whatever their indices."""
    ids, rows = weld_rows(positions)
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
    # A little slack, so that rounding does not decide edges that are exactly at the limit.
    limit, half_limit = (math.cos(math.radians(part * crease + 0.05)) for part in (1, 0.5))

    def solve(corners: Corners) -> tuple[Vectors, Array]:
        facing = gather(faces, corners.triangle)
        weighted = facing * angles.take(corners.ids)
        flat = dot(facing, facing) == 0  # no area, and so no opinion
        group = None if groups is None else groups.take(corners.triangle)

        def joins(a: Array, b: Array) -> Array:
            gentle = dot(facing.take(a, axis=1), facing.take(b, axis=1)) >= limit
            # A sliver takes the normal of one neighbour, and must not join two across a crease.
            gentle = (gentle & ~flat[b]) | flat[a] | (crease >= 180)
            return gentle if group is None else gentle & (group[a] == group[b]) & (group[a] != 0)  # type: ignore[no-any-return]

        # Where all faces are within half the angle of their mean, no edge can be a crease.
        ring = corners.ring
        smooth = unit(total(weighted, ring))
        doubtful = (dot(facing, smooth.take(ring, axis=1)) < half_limit) & ~flat
        if group is not None:
            doubtful[1:] |= (group[1:] != group[:-1]) & (ring[1:] == ring[:-1])
            doubtful |= group == 0
        creased = np.zeros(smooth.shape[1], bool)
        creased[ring[doubtful]] = True
        if not creased.any():
            return _or_up(smooth), ring

        some = np.flatnonzero(creased.take(ring))
        fan = np.flatnonzero(np.diff(ring, prepend=-1)).take(ring)
        fan[some] = corners.fans(some, joins)
        fan = renumber(fan)
        return _or_up(unit(total(weighted, fan))), fan

    return map_vertices(solve, triangles)


def _faces(positions: Array, triangles: Indices) -> tuple[Floats, Floats]:
    """The normal of each triangle, and the angle at each of its corners."""
    positions = np.ascontiguousarray(positions)
    normals, angles = np.empty((2, len(triangles), 3), np.float32)

    def measure(some: slice) -> None:
        # Doubles, so that neither a micron nor a planet overflows when it is squared.
        a, b, c = (gather(positions, corner, np.float64) for corner in triangles[some].T)
        edges = [unit(edge).astype(np.float32) for edge in (b - a, c - b, a - c)]
        normals[some] = unit(cross(b - a, c - a)).T
        for i in range(3):
            angles[some, i] = angle(-dot(edges[i - 1], edges[i]))

    map_blocks(measure, len(triangles), 1 << 14)
    return normals, angles.reshape(-1)


def _or_up(normals: Vectors) -> Vectors:
    """Faces with no area, or back to back, give no direction. Any unit vector is valid."""
    normals[1, ~normals.any(axis=0)] = 1
    return normals
