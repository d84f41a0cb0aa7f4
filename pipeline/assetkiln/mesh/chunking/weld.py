"""Joins vertices that are equal in every stream, and drops the triangles that this flattens."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from assetkiln.mesh.arrays import native
from assetkiln.mesh.arrays.blocks import hash_rows, repeats, sorted_hashes, take_rows
from assetkiln.mesh.arrays.indices import used_vertices
from assetkiln.mesh.scene import Array, Indices


class Piece(Struct, eq=False):
    """Welded triangles, lines or points on their way to being a chunk."""

    indices: Indices  # into `vertices`
    vertices: Indices  # rows of the streams
    hashes: Array | None = None  # of the vertices, sorted, if the weld came by them


def weld(data: Sequence[Array], indices: Indices, rows: Indices | None = None) -> Piece:
    """`indices` point into `rows`, or with None into all the vertices."""
    data = data if rows is None else take_rows(data, rows)
    rows = np.arange(len(data[0]), dtype=np.uint32) if rows is None else rows
    if indices.shape[1] == 1:  # equal points may add up, so each keeps its own vertex
        order = np.arange(len(indices), dtype=np.uint32)
        return Piece(order[:, None], rows.take(indices[:, 0]))
    # Most meshes are welded already, which hashes show in half the time. A soup never is.
    if len(rows) < indices.size and not repeats(hashes := sorted_hashes(data)):
        return Piece(indices, rows, hashes)
    numbers, count = native.number_distinct(data)
    vertices = np.empty(count, np.uint32)
    vertices[numbers[::-1]] = rows[::-1]
    return Piece(native.look_up(numbers, indices), vertices)


def weld_used(data: Sequence[Array], indices: Indices) -> Piece:
    """`weld`, for indices that use few of the vertices."""
    rows, local = used_vertices(indices)
    return weld(data, local, rows)


def degenerates(piece: Piece, shaping: Sequence[Array]) -> Array:
    """The rows of the triangles that have two corners at one place in every pose."""
    triangles = piece.indices
    places = hash_rows([shaping[0].take(piece.vertices, axis=0)]) >> np.uint64(33)
    a, b, c = native.look_up(places.astype(np.uint32), triangles).T
    suspects = np.flatnonzero((a == b) | (b == c) | (c == a))
    if not len(suspects):
        return suspects
    corners = piece.vertices[triangles[suspects].T]
    alike = np.ones(corners.shape, bool)
    for data in shaping:
        values = data.take(corners, axis=0)
        alike &= (values == values[[1, 2, 0]]).all(axis=2)
    return suspects.compress(alike.any(axis=0))
