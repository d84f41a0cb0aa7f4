"""Cuts a primitive into welded pieces, none of which has more vertices than the cap.

`data` holds the vertices' streams, and starts with the positions.
"""

from collections.abc import Sequence

import numpy as np

from assetkiln.mesh.arrays.blocks import take_rows
from assetkiln.mesh.arrays.indices import look_up
from assetkiln.mesh.chunking.space import distinct_sample, divide, part_count
from assetkiln.mesh.chunking.weld import Piece, weld, weld_used
from assetkiln.mesh.scene import Array, Indices
from assetkiln.parallel import parallel_map


def split_in_space(data: Sequence[Array], indices: Indices, cap: int) -> list[Piece]:
    """Compact pieces, so that few vertices are on a border."""
    count = len(data[0])
    if indices.size <= cap < count:
        return [weld_used(data, indices)]
    if count > cap:
        sample, rate = distinct_sample(data, cap)
        count = len(sample) * rate
        if count > cap * 1.1:  # too far over for a bad estimate to be the cause
            parts = divide(data[0], indices, sample, part_count(count, cap))
            return _weld_parts(data, indices, parts, cap)
    return _within_cap(data, weld(data, indices), cap)


def split_in_order(data: Sequence[Array], indices: Indices, cap: int) -> list[Piece]:
    """Consecutive runs, each as long as the cap allows."""
    if len(data[0]) <= cap and indices.shape[1] > 1:
        return [weld(data, indices)]
    pieces, start, reach = [], 0, 2 * cap
    while start < len(indices):
        piece = weld_used(data, indices[start : start + reach])
        run = piece.indices  # Its vertices are numbered by first use.
        if len(piece.vertices) > cap:
            run = run[: int(np.argmax(run.ravel() == cap)) // run.shape[1]]
        elif start + reach < len(indices):
            reach *= 2
            continue
        pieces.append(Piece(run, piece.vertices[:cap], piece.hashes[:cap]))
        start, reach = start + len(run), len(run) * 5 // 4 + 1
    return pieces


def _within_cap(data: Sequence[Array], piece: Piece, cap: int) -> list[Piece]:
    count = len(piece.vertices)
    if count <= cap:
        return [piece]
    positions = data[0].take(piece.vertices, axis=0)
    parts = divide(positions, piece.indices, np.arange(count), part_count(count, cap))
    return _weld_parts(data, look_up(piece.vertices, piece.indices), parts, cap)


def _weld_parts(
    data: Sequence[Array], indices: Indices, parts: list[list[Indices]], cap: int
) -> list[Piece]:
    def weld_part(runs: list[Indices]) -> Piece:
        return weld_used(data, *take_rows([indices], np.concatenate(runs)))

    return [each for p in parallel_map(weld_part, parts) for each in _within_cap(data, p, cap)]
