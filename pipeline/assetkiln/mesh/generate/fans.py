"""The corners around each vertex, and the fans that they form.

Normals and tangents are both weighted means over a fan: the corners at a vertex that are joined
by shared edges, up to a crease or a mirror seam. One sort brings each vertex's corners together.
After that, slices of whole vertices are independent, fit the CPU cache, and run on threads.
"""

from collections.abc import Callable

import numpy as np

from assetkiln.mesh.arrays.blocks import BLOCK, map_blocks
from assetkiln.mesh.generate.vectors import Vectors
from assetkiln.mesh.scene import Array, Floats, Indices
from assetkiln.parallel import parallel_map

_MOST_ACROSS = 3  # faces tried across one edge: a two-sided sheet has two


class Corners:
    """All the corners of some vertices. Corner c is `triangles.flat[c]`."""

    def __init__(self, triangles: Indices, keys: Array) -> None:
        self._flat = triangles.reshape(-1)
        self.ids = (keys & 0xFFFFFFFF).view(np.int64)
        self.triangle = self.ids // 3
        self.vertex = (keys >> 32).view(np.int64)
        # Each corner's vertex, counted from 0 among these.
        self.ring = np.zeros(len(keys), np.intp)
        np.cumsum(self.vertex[1:] != self.vertex[:-1], out=self.ring[1:])

    def neighbour(self, step: int) -> Indices:
        """The vertex that is `step` corners further round each corner's triangle."""
        onward = self.ids + step
        return self._flat.take(onward - 3 * (onward >= 3 * self.triangle + 3))

    def fans(self, joins: Callable[[Array, Array], Array]) -> Array:
        """For each corner, the one that stands for its fan.

        `joins` says which pairs of corners across a shared edge belong together.
        """
        leaving, arriving = (self.ring << 32 | self.neighbour(step) for step in (1, 2))
        order = np.argsort(arriving, kind="stable")
        place = np.searchsorted(arriving.take(order), leaving)
        own = np.arange(len(self.ring))
        onward, alone = own.copy(), own
        for attempt in range(_MOST_ACROSS):
            across = order.take(place.take(alone) + attempt, mode="clip")
            shared = arriving.take(across) == leaving.take(alone)
            joined = shared & joins(alone, across)
            onward[alone[joined]] = across[joined]
            alone = alone[shared & ~joined]
        # Each corner leads to one other, so a fan is a path or a loop. Doubling the stride finds
        # the end of every path, and the least corner of every loop, in a few steps.
        least = own
        for _ in range(int(np.bincount(self.ring).max()).bit_length()):
            least, onward = np.minimum(least, least.take(onward)), onward.take(onward)
        return least.take(onward)


def map_vertices(
    function: Callable[[Corners], tuple[Vectors, Array]],
    triangles: Indices,
    chosen: Array | None = None,
) -> tuple[Floats, Indices]:
    """Values in rows, and the row of each corner, given a function that finds them for some.

    With a mask of `chosen` vertices, other corners keep their vertex as their row, and the rows
    that are returned are numbered on from the last vertex.
    """
    flat = triangles.reshape(-1)

    def make_keys(some: slice) -> Array:
        vertices = flat[some]
        ids = np.arange(len(vertices)) if chosen is None else np.flatnonzero(chosen.take(vertices))
        keys = vertices.take(ids).astype(np.uint64) << 32
        keys |= (ids + some.start).view(np.uint64)
        return keys

    keys = np.concatenate(map_blocks(make_keys, len(flat), 4 * BLOCK))
    keys.sort()
    cuts = np.searchsorted(keys, keys[BLOCK :: 2 * BLOCK] >> 32 << 32)
    pieces = [piece for piece in np.split(keys, cuts) if len(piece)]

    def solve(piece: Array) -> tuple[Floats, Indices]:
        values, rows = function(Corners(triangles, piece))
        return np.ascontiguousarray(values.T, np.float32), rows.astype(np.uint32)

    results = parallel_map(solve, pieces)
    sizes = [0 if chosen is None else len(chosen), *(len(values) for values, _ in results)]
    firsts, index = np.cumsum(sizes, dtype=np.uint32), flat.astype(np.uint32)

    def place(i: int) -> None:
        index[(pieces[i] & 0xFFFFFFFF).view(np.int64)] = results[i][1] + firsts[i]

    parallel_map(place, range(len(pieces)))
    return np.concatenate([values for values, _ in results]), index


def total(vectors: Vectors, group: Array) -> Vectors:
    """The sum of the vectors in each group."""
    return np.stack([np.bincount(group, row) for row in vectors], dtype=np.float32)


def renumber(first_corners: Array) -> Array:
    """Fans, known by a corner of theirs, counted from 0."""
    present = np.zeros(len(first_corners), bool)
    present[first_corners] = True
    return np.cumsum(present).take(first_corners) - 1  # type: ignore[no-any-return]
