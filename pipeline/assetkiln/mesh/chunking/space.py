"""Divides triangles into spatially compact parts that should each weld to fewer than the cap.

A k-d tree is built over a histogram of the vertices rather than over the vertices, so the cost is
a few linear passes. The counts are estimates, and the caller splits again a part that overflows.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from assetkiln.kernels.fans import corners_around
from assetkiln.kernels.rows import first_places
from assetkiln.mesh.arrays.blocks import BLOCK, hash_rows, map_blocks, take_rows
from assetkiln.mesh.arrays.indices import distinct_rows, look_up
from assetkiln.mesh.scene import Array, Indices

_CELL_BITS = 18
_MAX_PARTS = 1024  # in one pass
_SAMPLES_PER_PART = 4096  # which makes the estimate of a full part good to 1.6%


def distinct_sample(streams: Sequence[Array], cap: int) -> tuple[Array, int]:
    """Rows that stand for the vertices left after welding, and how many each stands for.

    Rows are picked by a hash of their position, so a vertex is picked with all its copies, and an
    unindexed soup is counted as rightly as an indexed mesh.
    """
    positions, rate = streams[0], max(1, cap // _SAMPLES_PER_PART)

    def pick(rows: slice) -> Array:
        chosen = hash_rows([positions[rows]]) <= (2**64 - 1) // rate
        return (np.flatnonzero(chosen) + int(rows.start)).astype(np.uint32)

    picked = np.concatenate(map_blocks(pick, len(positions), 2 * BLOCK))
    return picked[distinct_rows(take_rows(streams, picked)).firsts], rate


def part_count(vertices: int, cap: int) -> int:
    """Parts are filled short of the cap, to leave room for their borders and for bad estimates."""
    return math.ceil(vertices / cap * (1.04 + 4 / math.sqrt(cap)))


def divide(positions: Array, indices: Indices, sample: Array, parts: int) -> list[list[Indices]]:
    """At least two parts, each as runs of rows of `indices`."""
    parts = min(parts, _MAX_PARTS)
    cells, shape, sizes = _cells(positions)
    occupied = first_places(cells, math.prod(shape)) < len(cells)
    # No cell with a vertex goes without a part.
    weights = np.bincount(cells[sample], minlength=len(occupied)) + 1e-6 * occupied
    part_of_cell = _kd_labels(weights, shape, sizes, parts)

    def group(rows: slice) -> list[Indices]:
        starts, order = corners_around(
            look_up(part_of_cell, look_up(cells, indices[rows, 0])), parts
        )
        order += rows.start
        return [order[start:end] for start, end in pairwise(starts.tolist())]

    blocks = map_blocks(group, len(indices), 4 * BLOCK)
    found = [list(runs) for runs in zip(*blocks, strict=True) if any(map(len, runs))]
    if len(found) > 1:
        return found
    # Space did not tell them apart, as with a fan around one vertex.
    return [[run] for run in np.array_split(np.arange(len(indices), dtype=np.uint32), 2)]


def _cells(positions: Array) -> tuple[Array, list[int], Array]:
    """Each vertex's cell in a box of nearly cubic cells, the box's shape, and a cell's size."""

    def box(rows: slice) -> list[Array]:
        block = positions[rows, :3].T.copy()
        return [block.min(axis=1), block.max(axis=1)]

    corners = np.array(map_blocks(box, len(positions)), np.float64).reshape(-1, 3)
    low, sizes = corners.min(axis=0), np.ptp(corners, axis=0) * 1.001 + 1e-30
    shape = [1, 1, 1]
    for _ in range(min(_CELL_BITS, len(positions).bit_length() + 2)):
        axis = int(sizes.argmax())
        shape[axis] *= 2
        sizes[axis] /= 2
    cells = np.zeros(len(positions), np.int32)

    def locate(rows: slice) -> None:
        block = cells[rows]
        for axis in range(3):
            along = positions[rows, axis] - np.float32(low[axis])
            along *= np.float32(1 / sizes[axis])
            block *= shape[axis]
            block += along.astype(np.int32)

    map_blocks(locate, len(positions), 2 * BLOCK)
    return cells.view(np.uint32), shape, sizes


def _kd_labels(weights: Array, shape: list[int], sizes: Array, parts: int) -> Array:
    """A part for each cell, so that the parts are boxes of nearly equal weight."""
    labels = np.zeros(len(weights), np.uint32)
    waiting = [(np.flatnonzero(weights), 0, parts)]
    while waiting:
        cells, first, count = waiting.pop()
        if count == 1 or len(cells) < 2:
            labels[cells] = first
            continue
        places = np.array(np.unravel_index(cells, shape), np.int32)
        axes = np.argsort(np.ptp(places, axis=1) * sizes, kind="stable")[::-1]
        # The cut may fall within a slab of cells, which the other two axes then divide.
        cells = cells[np.ravel_multi_index(places[axes], [shape[a] for a in axes]).argsort()]
        totals, lower = np.cumsum(weights[cells]), count // 2
        cut = min(int(np.searchsorted(totals, totals[-1] * lower / count)) + 1, len(cells) - 1)
        waiting += [(cells[:cut], first, lower), (cells[cut:], first + lower, count - lower)]
    return labels
