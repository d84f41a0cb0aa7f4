"""Turns packed vertices and their indices into chunks that take 16-bit indices.

A chunk fits the CPU's cache, so each is welded and ordered by itself, on its own thread. It holds
no vertex data, only which rows of the streams it uses, so that every output format can
fetch them in its own packing.
"""

from collections.abc import Iterator, Sequence
from itertools import repeat

import numpy as np
from msgspec import Struct

from assetkiln.errors import require
from assetkiln.mesh.arrays import native
from assetkiln.mesh.arrays.batch import Batch, Runs
from assetkiln.mesh.arrays.blocks import (
    repeats_across,
    sorted_hashes,
    take_rows,
)
from assetkiln.mesh.chunking.order import order_runs
from assetkiln.mesh.chunking.split import split_in_order, split_in_space
from assetkiln.mesh.chunking.weld import Piece, degenerates, weld
from assetkiln.mesh.quantize.pack import Stream
from assetkiln.mesh.scene import Array, Indices
from assetkiln.mesh.settings import MeshSettings
from assetkiln.parallel import parallel_map

_SHAPING = ("POSITION", "JOINTS_", "WEIGHTS_")  # what decides where a vertex ends up
_NO_TRIANGLES = np.zeros((0, 3), np.uint16)


class Chunk(Struct, eq=False):
    indices: Array  # uint16, (count, corners), into `vertices`
    vertices: Indices  # rows of the streams and their sources, in fetch order
    transformed: int = 0  # vertex shader runs, in the GCN model
    degenerate: int = 0  # triangles dropped
    duplicated: int = 0  # vertices that another of the primitive's chunks has; all on the first


def make_chunks(
    streams: Sequence[Stream], indices: Indices, settings: MeshSettings, *, keep_order: bool = False
) -> list[Chunk]:
    """`streams` starts with the positions. Some chunks may be empty, all of them degenerate."""
    data = [stream.data for stream in streams]
    split = split_in_order if keep_order else split_in_space
    pieces = split(data, indices, settings.max_vertices)
    chunks = parallel_map(
        lambda piece: _finish(streams, piece, Runs([len(piece.indices)]), settings, keep_order)[0],
        pieces,
    )
    if len(chunks) > 1 and indices.shape[1] > 1:
        chunks[0].duplicated = _duplicated(data, pieces, chunks)
    return chunks


def chunk_each(
    streams: Sequence[Stream], batch: Batch, settings: MeshSettings, *, keep_order: bool = False
) -> list[list[Chunk]]:
    """The chunks of each member. If there are several members, each must fit the cap."""
    if (owners := batch.owners()) is None:
        return [make_chunks(streams, batch.indices, settings, keep_order=keep_order)]
    # With its owner as one more stream, no vertex is welded to another member's.
    piece = weld([*(stream.data for stream in streams), owners[:, None]], batch.indices)
    return [[chunk] for chunk in _finish(streams, piece, batch.faces, settings, keep_order)]


def _duplicated(data: Sequence[Array], pieces: list[Piece], chunks: list[Chunk]) -> int:
    def hashes_of(at: int) -> Array:
        known, vertices = pieces[at].hashes, chunks[at].vertices
        if known is not None and len(known) == len(vertices):
            return known
        return sorted_hashes(take_rows(data, vertices))

    return repeats_across(parallel_map(hashes_of, range(len(chunks))))


def _finish(
    streams: Sequence[Stream], piece: Piece, runs: Runs, settings: MeshSettings, keep_order: bool
) -> list[Chunk]:
    """A chunk for each run of faces."""
    indices, kept = piece.indices, runs.counts
    shaping = [stream.data for stream in streams if stream.name.startswith(_SHAPING)]
    if indices.shape[1] == 3 and len(flat := degenerates(piece, shaping)):
        indices = np.delete(indices, flat, axis=0)
        kept = kept - np.bincount(runs.ends.searchsorted(flat, "right"), minlength=len(runs))
    piece = Piece(indices, piece.vertices)
    made = _ordered(piece, Runs(kept[kept > 0]), streams[0].data, settings, keep_order)
    chunks = []
    for count, dropped in zip(kept.tolist(), (runs.counts - kept).tolist(), strict=True):
        chunks.append(next(made) if count else Chunk(_NO_TRIANGLES, piece.vertices[:0]))
        chunks[-1].degenerate = dropped
    return chunks


def _ordered(
    piece: Piece, runs: Runs, positions: Array, settings: MeshSettings, keep_order: bool
) -> Iterator[Chunk]:
    """Nothing is done until a chunk is asked for, so there may be no runs."""
    indices, corners = piece.indices, piece.indices.shape[1]
    if corners == 3 and not keep_order:
        indices = order_runs(indices, runs, piece.vertices, positions, settings)
        require(_checksum(indices) == _checksum(piece.indices), "ordering changed triangles")
    indices, vertices = native.order_for_fetch(indices, piece.vertices)

    firsts = indices[runs.starts, 0].astype(np.intp)  # as vertices are in order of first use
    counts = np.append(firsts[1:], len(vertices)) - firsts
    indices = runs.shifted(indices, -firsts)
    highest = Runs(runs.counts * corners).highest(indices.ravel())
    fits = highest < np.minimum(counts, settings.max_vertices)
    require(fits.all(), "an index is out of range")
    costs = native.transformed_in_runs(indices, runs, counts.max()) if corners == 3 else repeat(0)
    lists = runs.split(indices.astype(np.uint16))
    yield from map(Chunk, lists, Runs(counts).split(vertices), costs)


def _checksum(indices: Indices) -> int:
    return int(np.add.reduce(indices, axis=None, dtype=np.uint32))
