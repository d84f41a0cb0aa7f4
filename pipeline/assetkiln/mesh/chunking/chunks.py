"""Turns packed vertices and their indices into chunks that take 16-bit indices.

A chunk fits the CPU's cache, so each is welded and ordered by itself, on its own thread. It holds
no vertex data, only which rows of the streams it uses, so that every output format can
fetch them in its own packing.
"""

from collections.abc import Iterator, Sequence
from itertools import repeat

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from assetkiln.errors import require
from assetkiln.kernels.rows import flat_triangles
from assetkiln.mesh.arrays import native
from assetkiln.mesh.arrays.batch import Batch, Runs
from assetkiln.mesh.arrays.blocks import hash_rows, take_rows
from assetkiln.mesh.arrays.indices import look_up, used_vertices
from assetkiln.mesh.chunking.order import order_runs
from assetkiln.mesh.chunking.split import split_in_order, split_in_space
from assetkiln.mesh.chunking.weld import Piece, weld
from assetkiln.mesh.quantize.pack import Stream
from assetkiln.mesh.scene import Array, Indices
from assetkiln.mesh.settings import MeshSettings
from assetkiln.parallel import parallel_map

_NO_TRIANGLES = np.zeros((0, 3), np.uint16)
_CUTS = np.arange(1, 16, dtype=np.uint64) << np.uint64(60)  # of all hashes, into ranges for threads


class Chunk(Struct, eq=False):
    indices: Array  # (count, corners), into `vertices`; uint16 unless the cap allows more
    vertices: Indices  # rows of the streams and their sources, in fetch order
    transformed: int = 0  # vertex shader runs, in the GCN model
    degenerate: int = 0  # triangles dropped
    duplicated: int = 0  # vertices that another of the primitive's chunks has; all on the first


def make_chunks(
    streams: Sequence[Stream], indices: Indices, settings: MeshSettings, *, keep_order: bool = False
) -> list[Chunk]:
    """`streams` starts with the positions. Some chunks may be empty, all of them degenerate."""
    data = [stream.data for stream in streams]
    hashes: list[Array] = []

    def finish(piece: Piece) -> Chunk:
        (chunk,) = _finish(piece, Runs([len(piece.indices)]), streams, settings, keep_order)
        if len(piece.indices) < len(indices) and indices.shape[1] > 1:
            is_whole = len(piece.hashes) == len(chunk.vertices)
            own = piece.hashes if is_whole else hash_rows(take_rows(data, chunk.vertices))
            hashes.append(np.sort(own))
        return chunk

    split = split_in_order if keep_order else split_in_space
    chunks = split(data, indices, settings.max_vertices, finish)
    chunks[0].duplicated = _repeats(hashes)
    return chunks


def chunk_each(
    streams: Sequence[Stream], batch: Batch, settings: MeshSettings, *, keep_order: bool = False
) -> list[list[Chunk]]:
    """The chunks of each member. If there are several members, each must fit the cap."""
    if (owners := batch.owners()) is None:
        return [make_chunks(streams, batch.indices, settings, keep_order=keep_order)]
    # With its owner as one more stream, no vertex is welded to another member's.
    data = [stream.data for stream in streams]
    piece = weld([*data, owners], batch.indices)
    return [[chunk] for chunk in _finish(piece, batch.faces, streams, settings, keep_order)]


def _finish(
    piece: Piece, runs: Runs, streams: Sequence[Stream], settings: MeshSettings, keep_order: bool
) -> list[Chunk]:
    """A chunk for each run of faces, less the triangles that have one vertex twice.

    Corners that only share a position do not count, since a shader may yet move them apart.
    """
    kept = runs.counts
    if piece.indices.shape[1] == 3 and len(flat := flat_triangles(piece.indices.ravel())):
        piece = replace(piece, indices=np.delete(piece.indices, flat, axis=0))
        kept = kept - np.bincount(runs.ends.searchsorted(flat, "right"), minlength=len(runs))
    made = _ordered(piece, Runs(kept[kept > 0]), streams, settings, keep_order)
    chunks = []
    for count, dropped in zip(kept.tolist(), (runs.counts - kept).tolist(), strict=True):
        chunks.append(next(made) if count else Chunk(_NO_TRIANGLES, piece.vertices[:0]))
        chunks[-1].degenerate = dropped
    return chunks


def _ordered(
    piece: Piece, runs: Runs, streams: Sequence[Stream], settings: MeshSettings, keep_order: bool
) -> Iterator[Chunk]:
    """Nothing is done until a chunk is asked for, so there may be no runs."""
    indices, corners = piece.indices, piece.indices.shape[1]
    if corners == 3 and not keep_order:
        if settings.orders_for_codec:
            from assetkiln.mesh.chunking.codec_order import order_for_codec

            indices = order_for_codec(indices, runs, piece.vertices, streams)
        else:
            indices = order_runs(indices, runs, piece.vertices, streams[0].data, settings)
        require(_checksum(indices) == _checksum(piece.indices), "ordering changed triangles")
    used, indices = used_vertices(indices)
    costs = native.transformed_in_runs(indices, runs) if corners == 3 else repeat(0)

    firsts = indices[runs.starts, 0].astype(np.intp)  # as vertices are in order of first use
    counts = np.append(firsts[1:], len(used)) - firsts
    indices = runs.shifted(indices, -firsts)
    highest = Runs(runs.counts * corners).highest(indices.ravel())
    fits = highest < np.minimum(counts, settings.max_vertices)
    require(fits.all(), "an index is out of range")
    lists = runs.split(indices.astype(np.uint16 if counts.max() <= 65535 else np.uint32))
    rows = Runs(counts).split(look_up(piece.vertices, used))
    for own, vertices, cost in zip(lists, rows, costs, strict=False):
        if corners == 3 and settings.orders_for_codec:
            from assetkiln.mesh.chunking.codec_order import group_vertices

            own, vertices = group_vertices(own, vertices, streams)
        yield Chunk(own, vertices, cost)


def _repeats(lists: list[Array]) -> int:
    """How many hashes are in an earlier list too. The lists are sorted."""

    def in_range(parts: Sequence[Array]) -> int:
        hashes = np.concatenate(parts)
        hashes.sort()
        return int(np.count_nonzero(hashes[1:] == hashes[:-1]))

    ranges = zip(*(np.split(each, each.searchsorted(_CUTS)) for each in lists), strict=True)
    return sum(parallel_map(in_range, ranges))


def _checksum(indices: Indices) -> int:
    return int(np.add.reduce(indices, axis=None, dtype=np.uint32))
