"""Cuts a primitive into welded pieces, none of which has more vertices than the cap.

`data` holds the vertices' streams, and starts with the positions. Each piece goes straight to
`finish`, while it is in the CPU's cache, so that a huge mesh is never in memory twice.
"""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from assetkiln.mesh.arrays.blocks import take_rows
from assetkiln.mesh.arrays.indices import look_up
from assetkiln.mesh.chunking.space import distinct_sample, divide, part_count
from assetkiln.mesh.chunking.weld import Piece, weld, weld_used
from assetkiln.mesh.scene import Array, Indices
from assetkiln.parallel import parallel_map

T = TypeVar("T")
Finish = Callable[[Piece], T]


def split_in_space(data: Sequence[Array], indices: Indices, cap: int, finish: Finish[T]) -> list[T]:
    """Compact pieces, so that few vertices are on a border."""
    count = len(data[0])
    if indices.size <= cap < count:
        return [finish(weld_used(data, indices))]
    if count > cap:
        sample, rate = distinct_sample(data, cap)
        count = len(sample) * rate
        if count > cap * 1.1:  # too far over for a bad estimate to be the cause
            parts = divide(data[0], indices, sample, part_count(count, cap))
            return _weld_parts(data, indices, parts, cap, finish)
    return _within_cap(data, weld(data, indices), cap, finish)


def split_in_order(data: Sequence[Array], indices: Indices, cap: int, finish: Finish[T]) -> list[T]:
    """Consecutive runs, each as long as the cap allows."""
    if len(data[0]) <= cap and indices.shape[1] > 1:
        return [finish(weld(data, indices))]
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
    return parallel_map(finish, pieces)


def _within_cap(data: Sequence[Array], piece: Piece, cap: int, finish: Finish[T]) -> list[T]:
    count = len(piece.vertices)
    if count <= cap:
        return [finish(piece)]
    positions = data[0].take(piece.vertices, axis=0)
    parts = divide(positions, piece.indices, np.arange(count), part_count(count, cap))
    return _weld_parts(data, look_up(piece.vertices, piece.indices), parts, cap, finish)


def _weld_parts(
    data: Sequence[Array], indices: Indices, parts: list[list[Indices]], cap: int, finish: Finish[T]
) -> list[T]:
    def weld_part(runs: list[Indices]) -> list[T]:
        piece = weld_used(data, *take_rows([indices], np.concatenate(runs)))
        return _within_cap(data, piece, cap, finish)

    return [each for done in parallel_map(weld_part, parts) for each in done]
