"""Finds what is too thin for its grid: a cable or a railing that was joined to a building.

A wire is a connected piece that has only thin triangles. A bevel, a sliver or a dense patch at the
edge of a tile is none, as it touches a full-sized triangle somewhere. Nor is a dense scan, whose
thin triangles cover real area. Most models have no wire, and a sample of triangles says so.
"""

from collections.abc import Hashable, Sequence

import numpy as np
from msgspec import Struct

from assetkiln.mesh.arrays import native
from assetkiln.mesh.arrays.batch import Batch, Runs, batches, format_of, rows_of
from assetkiln.mesh.arrays.blocks import BLOCK, map_blocks, shared_points
from assetkiln.mesh.scene import Accessor, Array, Floats, Indices, Primitive

_THIN = 2  # steps: a thin triangle has a shorter edge
_MOST_AREA = 0.01  # of the square of a primitive's size, for all its thin triangles
_EXHAUSTIVE, _STREAK = 8192, 8  # in more triangles than this, look only for streaks this long


class Candidate(Struct):
    primitive: Primitive
    step: float
    size: float  # its longest side, or its grid's if that is longer


def typical_edges(primitives: Sequence[Primitive]) -> dict[Primitive, float]:
    """The median, over a sample of each one's faces, of the shortest edge."""
    found: dict[Primitive, float] = {}
    for members in batches(primitives, _kind, rows_of):
        samples = [
            Primitive(p.attributes, p.indices[:: len(p.indices) // 256 + 1]) for p in members
        ]
        batch = Batch(samples)
        runs, shortest = batch.faces, _shortest(batch.attribute("POSITION"), batch.indices)
        order = np.lexsort((shortest, np.arange(len(runs)).repeat(runs.counts)))
        medians = np.sqrt(shortest[order[runs.starts + runs.counts // 2]], dtype=float)
        found.update(zip(members, medians.tolist(), strict=True))
    return found


def find_wires(candidates: Sequence[Candidate]) -> dict[Accessor, Array]:
    """Given all of a scene's primitives, the rows of positions that belong to wires."""
    triangles = [each for each in candidates if each.primitive.corners == 3]
    thin: dict[Primitive, Array] = {}
    for members in batches(triangles, lambda c: _kind(c.primitive), lambda c: rows_of(c.primitive)):
        thin |= _thin_triangles(members)
    return _loose_pieces([each.primitive for each in candidates], thin) if thin else {}


def _kind(primitive: Primitive) -> Hashable:
    return primitive.corners, format_of(primitive.attributes["POSITION"])


def _edges(positions: Accessor, faces: Indices) -> Floats:
    """(corners, faces, 3)"""
    corners = positions.take(faces.T.astype(np.intp, order="C")).floats()
    edges = np.empty_like(corners)
    np.subtract(corners[1:], corners[:-1], out=edges[1:])
    np.subtract(corners[0], corners[-1], out=edges[0])
    return edges


def _shortest(positions: Accessor, faces: Indices) -> Floats:
    """The square of each face's shortest edge."""
    edges = _edges(positions, faces)
    x, y, z = np.moveaxis(np.square(edges, out=edges), 2, 0)
    shortest: Floats = (x + y + z).min(axis=0)
    return shortest


def _thin_triangles(members: list[Candidate]) -> dict[Primitive, Array]:
    """Which triangles are thin, in the members that may have a wire."""
    batch = Batch([member.primitive for member in members])
    steps, sizes = np.array([(member.step, member.size) for member in members]).T
    positions, indices, runs = batch.attribute("POSITION"), batch.indices, batch.faces
    limits = runs.spread(np.square(_THIN * steps).astype(np.float32))

    def are_thin(faces: Indices) -> Array:
        return np.asarray(_shortest(positions, faces) < limits)

    streak = _STREAK if runs.counts[0] > _EXHAUSTIVE else 1

    def streaks(block: slice) -> Array:
        starts = np.arange(block.start, min(block.stop, len(indices) - streak + 1), streak)
        for offset in range(streak):
            if len(starts):
                starts = starts[are_thin(indices.take(starts + offset, axis=0))]
        return starts

    found = np.concatenate(map_blocks(streaks, len(indices), streak * BLOCK))
    if not len(found):
        return {}
    edges, owners = _edges(positions, indices[found]), runs.ends.searchsorted(found, "right")
    areas = np.linalg.norm(np.cross(edges[0], edges[1]).astype(float), axis=1) / 2
    totals = np.bincount(owners, areas * streak, len(runs)) / sizes**2
    suspects = np.flatnonzero((totals > 0) & (totals < _MOST_AREA)).tolist()
    if not suspects:
        return {}
    each = runs.split(np.concatenate(runs.map_blocks(lambda rows: are_thin(indices[rows]))))
    return {batch.primitives[member]: each[member] for member in suspects}


def _loose_pieces(
    primitives: Sequence[Primitive], thin: dict[Primitive, Array]
) -> dict[Accessor, Array]:
    """Pieces are connected by position, across hard edges, primitives and meshes."""
    arrays = list(dict.fromkeys(primitive.attributes["POSITION"] for primitive in primitives))
    runs = Runs([len(array) for array in arrays])
    starts = dict(zip(arrays, runs.starts.tolist(), strict=True))
    points = np.concatenate([array.floats() for array in arrays])

    corners = np.concatenate(
        [p.indices[mask] + np.intp(starts[p.attributes["POSITION"]]) for p, mask in thin.items()]
    )
    solid = np.ones(len(points), bool)
    solid[corners] = False
    for p in primitives:
        others = p.indices.compress(~thin[p], axis=0) if p in thin else p.indices
        solid[starts[p.attributes["POSITION"]] :][others] = True
    # Most thin triangles are plainly part of a surface, and then nothing needs to be hashed.
    if _free_corners(corners, points, solid).size:
        solid[shared_points(points, solid.astype(np.uint16))[0]] = True
    free = np.zeros(len(points), bool)
    free[_free_corners(corners, points, solid)] = True
    own = zip(arrays, runs.split(free), strict=True)
    return {array: np.flatnonzero(mask) for array, mask in own if mask.any()}


def _free_corners(corners: Array, points: Floats, solid: Array) -> Array:
    """Those of the triangles whose piece has no solid vertex."""
    numbers, count = native.number_distinct([points[corners.ravel()] + np.float32(0)])
    pieces = _pieces(numbers.reshape(-1, 3), count)[numbers]
    attached = np.zeros(count, bool)
    attached[pieces[solid[corners.ravel()]]] = True
    free: Array = corners.ravel()[~attached[pieces]]
    return free


def _pieces(triangles: Indices, count: int) -> Array:
    """For each vertex, the lowest that it is connected to. Each round hooks pieces together."""
    roots = np.arange(count, dtype=np.uint32)
    corners = triangles.T.copy()
    while corners.size:
        np.minimum.at(roots, corners.ravel(), np.tile(corners.min(axis=0), 3))
        while not np.array_equal(roots, higher := roots[roots]):
            roots = higher
        corners = roots[corners]
        corners = corners[:, (corners != corners[0]).any(axis=0)]
    return roots
