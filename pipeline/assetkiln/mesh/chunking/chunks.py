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
    hash_rows,
    repeats,
    repeats_across,
    sorted_hashes,
    take_rows,
)
from assetkiln.mesh.arrays.indices import used_vertices
from assetkiln.mesh.chunking.order import order_runs
from assetkiln.mesh.chunking.split import distinct_sample, part_count, split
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


class _Piece(Struct, eq=False):
    """Welded triangles, lines or points on their way to being chunks."""

    indices: Indices
    vertices: Indices
    hashes: Array | None = None  # of the vertices, sorted, if the weld came by them


def make_chunks(
    streams: Sequence[Stream], indices: Indices, settings: MeshSettings, *, keep_order: bool = False
) -> list[Chunk]:
    """`streams` starts with the positions. Some chunks may be empty, all of them degenerate."""
    chunker = _Chunker(streams, settings, keep_order)
    chunks = chunker.in_order(indices) if keep_order else chunker.in_space(indices)
    if len(chunks) > 1 and indices.shape[1] > 1:
        chunks[0].duplicated = chunker.duplicated(chunks)
    return chunks


def chunk_each(
    streams: Sequence[Stream], batch: Batch, settings: MeshSettings, *, keep_order: bool = False
) -> list[list[Chunk]]:
    """The chunks of each member. If there are several members, each must fit the cap."""
    if (owners := batch.owners()) is None:
        return [make_chunks(streams, batch.indices, settings, keep_order=keep_order)]
    chunks = _Chunker(streams, settings, keep_order).side_by_side(batch, owners)
    return [[chunk] for chunk in chunks]


class _Chunker:
    def __init__(self, streams: Sequence[Stream], settings: MeshSettings, keep_order: bool) -> None:
        self._data = [stream.data for stream in streams]
        self._shaping = [stream.data for stream in streams if stream.name.startswith(_SHAPING)]
        self._settings = settings
        self._cap = settings.max_vertices
        self._keep_order = keep_order
        self._hashes: dict[Chunk, Array] = {}

    def in_space(self, indices: Indices) -> list[Chunk]:
        count = len(self._data[0])
        if indices.size <= self._cap < count:
            return [self._finish(self._extract(indices))]
        if count > self._cap:
            sample, rate = distinct_sample(self._data, self._cap)
            count = len(sample) * rate
            if count > self._cap * 1.1:  # too far over for a bad estimate to be the cause
                parts = split(self._data[0], indices, sample, part_count(count, self._cap))
                return self._finish_parts(indices, parts)
        whole = self._weld(indices, None)
        return [self._finish(whole)] if len(whole.vertices) <= self._cap else self._divide(whole)

    def in_order(self, indices: Indices) -> list[Chunk]:
        """Consecutive runs, each as long as the cap allows."""
        if len(self._data[0]) <= self._cap and indices.shape[1] > 1:
            return [self._finish(self._weld(indices, None))]
        chunks, start, reach = [], 0, 2 * self._cap
        while start < len(indices):
            piece = self._extract(indices[start : start + reach])
            run, vertices = native.order_for_fetch(piece.indices, piece.vertices)
            if len(vertices) > self._cap:
                run = run[: int(np.argmax(run.ravel() == self._cap)) // run.shape[1]]
            elif start + reach < len(indices):
                reach *= 2
                continue
            chunks.append(self._finish(_Piece(run, vertices[: self._cap])))
            start, reach = start + len(run), len(run) * 5 // 4 + 1
        return chunks

    def side_by_side(self, batch: Batch, owners: Array) -> list[Chunk]:
        self._data.append(owners[:, None])  # so that no weld joins two members
        return self._finish_runs(self._weld(batch.indices, None), batch.faces)

    def duplicated(self, chunks: list[Chunk]) -> int:
        def hashes_of(chunk: Chunk) -> Array:
            known = self._hashes.get(chunk)
            return sorted_hashes(take_rows(self._data, chunk.vertices)) if known is None else known

        return repeats_across(parallel_map(hashes_of, chunks))

    def _divide(self, piece: _Piece) -> list[Chunk]:
        count = len(piece.vertices)
        positions = self._data[0].take(piece.vertices, axis=0)
        parts = split(positions, piece.indices, np.arange(count), part_count(count, self._cap))
        return self._finish_parts(native.look_up(piece.vertices, piece.indices), parts)

    def _finish_parts(self, indices: Indices, parts: list[list[Indices]]) -> list[Chunk]:
        def attempt(runs: list[Indices]) -> Chunk | _Piece:
            piece = self._extract(indices.take(np.concatenate(runs, dtype=np.intp), axis=0))
            return self._finish(piece) if len(piece.vertices) <= self._cap else piece

        chunks: list[Chunk] = []
        for result in parallel_map(attempt, parts):
            chunks += [result] if isinstance(result, Chunk) else self._divide(result)
        return chunks

    def _extract(self, indices: Indices) -> _Piece:
        rows, local = used_vertices(indices)
        return self._weld(local, rows)

    def _weld(self, indices: Indices, rows: Indices | None) -> _Piece:
        """`indices` point into `rows`, or with None into all the vertices."""
        data = self._data if rows is None else take_rows(self._data, rows)
        rows = np.arange(len(data[0]), dtype=np.uint32) if rows is None else rows
        if indices.shape[1] == 1:  # equal points may add up, so each keeps its own vertex
            order = np.arange(len(indices), dtype=np.uint32)
            return _Piece(order[:, None], rows.take(indices[:, 0]))
        # Most meshes are welded already, which hashes show in half the time. A soup never is.
        if len(rows) < indices.size and not repeats(hashes := sorted_hashes(data)):
            return _Piece(indices, rows, hashes)
        numbers, count = native.number_distinct(data)
        vertices = np.empty(count, np.uint32)
        vertices[numbers[::-1]] = rows[::-1]
        return _Piece(native.look_up(numbers, indices), vertices)

    def _finish(self, piece: _Piece) -> Chunk:
        (chunk,) = self._finish_runs(piece, Runs([len(piece.indices)]))
        if piece.hashes is not None and len(piece.hashes) == len(chunk.vertices):
            self._hashes[chunk] = piece.hashes
        return chunk

    def _finish_runs(self, piece: _Piece, runs: Runs) -> list[Chunk]:
        """A chunk for each run of faces."""
        indices, kept = piece.indices, runs.counts
        if indices.shape[1] == 3 and len(flat := self._degenerates(piece)):
            keep = np.ones(len(indices), bool)
            keep[flat] = False
            indices = indices.compress(keep, axis=0)
            kept = kept - np.bincount(runs.ends.searchsorted(flat, "right"), minlength=len(runs))
        made = self._ordered(_Piece(indices, piece.vertices), Runs(kept[kept > 0]))
        chunks = []
        for count, dropped in zip(kept.tolist(), (runs.counts - kept).tolist(), strict=True):
            chunks.append(next(made) if count else Chunk(_NO_TRIANGLES, piece.vertices[:0]))
            chunks[-1].degenerate = dropped
        return chunks

    def _ordered(self, piece: _Piece, runs: Runs) -> Iterator[Chunk]:
        """Nothing is done until a chunk is asked for, so there may be no runs."""
        indices, corners = piece.indices, piece.indices.shape[1]
        if corners == 3 and not self._keep_order:
            indices = order_runs(indices, runs, piece.vertices, self._data[0], self._settings)
            require(_checksum(indices) == _checksum(piece.indices), "ordering changed triangles")
        indices, vertices = native.order_for_fetch(indices, piece.vertices)

        firsts = indices[runs.starts, 0].astype(np.intp)  # as vertices are in order of first use
        counts = np.append(firsts[1:], len(vertices)) - firsts
        indices = runs.shifted(indices, -firsts)
        fits = Runs(runs.counts * corners).highest(indices.ravel()) < np.minimum(counts, self._cap)
        require(fits.all(), "an index is out of range")
        costs = native.transformed_in_runs(indices, runs, counts) if corners == 3 else repeat(0)
        lists = runs.split(indices.astype(np.uint16))
        yield from map(Chunk, lists, Runs(counts).split(vertices), costs)

    def _degenerates(self, piece: _Piece) -> Array:
        """The rows of the triangles that have two corners at one place in every pose."""
        triangles = piece.indices
        places = hash_rows([self._data[0].take(piece.vertices, axis=0)]) >> np.uint64(33)
        a, b, c = native.look_up(places.astype(np.uint32), triangles).T
        suspects = np.flatnonzero((a == b) | (b == c) | (c == a))
        if not len(suspects):
            return suspects
        corners = piece.vertices[triangles[suspects].T]
        alike = np.ones(corners.shape, bool)
        for data in self._shaping:
            values = data.take(corners, axis=0)
            alike &= (values == values[[1, 2, 0]]).all(axis=2)
        return suspects.compress(alike.any(axis=0))


def _checksum(indices: Indices) -> int:
    return int(np.add.reduce(indices, axis=None, dtype=np.uint32))
