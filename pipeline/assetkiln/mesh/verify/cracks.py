"""Finds cracks by counting open edges: those with no twin that runs the other way.

Rounding or collapsing sends equal points to equal points, and that can never make more open edges.
So no pairing with the source is needed, and it does not matter which mesh or chunk holds a twin.
"""

from collections.abc import Iterable

import numpy as np

from assetkiln.mesh.arrays.blocks import hash_rows
from assetkiln.mesh.scene import Array, Primitive

Triangles = tuple[Array, Array]  # a hash of each vertex's position, and indices into those

_ONE = np.uint64(1)


def places(primitive: Primitive) -> Array:
    """Adding zero makes -0.0 and 0.0 the same bits."""
    points = np.add(primitive.attributes["POSITION"].floats(), 0, order="C")
    hashes = hash_rows([points, points])  # twice, so that even sums of them are unalike
    return np.asarray(hashes ^ hashes >> np.uint64(32))


def open_edges(meshes: Iterable[Iterable[Triangles]]) -> int:
    """One mesh at a time is in memory, with the open edges of the rest."""
    return len(_unpaired([_unpaired([_edges(*each) for each in mesh]) for mesh in meshes]))


def surfaces(primitives: list[Primitive]) -> Iterable[Triangles]:
    known: dict[object, Array] = {}  # one vertex buffer may serve many primitives
    for primitive in primitives:
        if primitive.corners == 3:
            if (positions := primitive.attributes["POSITION"]) not in known:
                known[positions] = places(primitive)
            yield known[positions], primitive.indices


def _edges(hashes: Array, indices: Array) -> Array:
    """A hash of each edge's two ends, with its direction in the lowest bit."""
    starts = hashes.take(indices.T)
    ends = np.roll(starts, 1, axis=0)
    edges = (starts + ends) << _ONE | (starts < ends)
    return np.asarray(edges[starts != ends])


def _unpaired(parts: list[Array]) -> Array:
    edges = np.concatenate([np.zeros(0, np.uint64), *parts])
    if not len(edges):
        return edges
    edges.sort()
    ends = edges >> _ONE
    firsts = np.flatnonzero(np.r_[True, ends[1:] != ends[:-1]])
    excess = np.add.reduceat((edges & _ONE).astype(np.int32) * 2 - 1, firsts)
    return np.asarray((ends[firsts] << _ONE | (excess > 0)).repeat(np.abs(excess)))
