"""Joins vertices that are equal in every stream."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from assetkiln.mesh.arrays.blocks import take_rows
from assetkiln.mesh.arrays.indices import distinct_rows, look_up, used_vertices
from assetkiln.mesh.scene import Array, Indices


class Piece(Struct, eq=False):
    """Welded triangles, lines or points on their way to being a chunk."""

    indices: Indices  # into `vertices`
    vertices: Indices  # rows of the streams
    hashes: Array  # of the vertices' values; none for points


def weld(data: Sequence[Array], indices: Indices) -> Piece:
    if indices.shape[1] == 1:  # equal points may add up, so each keeps its own vertex
        return Piece(
            np.arange(len(indices), dtype=np.uint32)[:, None],
            indices.ravel(),
            np.zeros(0, np.uint64),
        )
    distinct = distinct_rows(data)
    if len(distinct.firsts) < len(distinct.numbers):
        indices = look_up(distinct.numbers, indices)
    return Piece(indices, distinct.firsts, distinct.hashes)


def weld_used(data: Sequence[Array], indices: Indices) -> Piece:
    """`weld`, for indices that use few of the vertices."""
    rows, local = used_vertices(indices)
    piece = weld(take_rows(data, rows), local)
    return Piece(piece.indices, look_up(rows, piece.vertices), piece.hashes)
