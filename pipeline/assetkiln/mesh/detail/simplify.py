"""Removes triangles from some chunks of one mesh, moving no vertex and making none.

Chunks are joined end to end, not welded. The simplifier then sees a border between them as a
seam: it collapses both sides alike or neither, and no triangle ever spans two chunks.
"""

import ctypes
from collections.abc import Iterator, Sequence
from ctypes import c_float
from functools import cached_property

import numpy as np

from assetkiln.mesh.arrays import meshopt, native
from assetkiln.mesh.arrays.blocks import columns
from assetkiln.mesh.arrays.indices import distinct_rows
from assetkiln.mesh.chunking.chunks import Chunk
from assetkiln.mesh.detail import extents
from assetkiln.mesh.optimize import Geometry
from assetkiln.mesh.scene import Array, Floats, Indices, kind_of, skin_sets

# Without _SPARSE, a vertex that no triangle uses still counts towards locking its point.
_LOCK_BORDER, _SPARSE, _ABSOLUTE_ERROR = 1, 2, 4
_NORMAL_WEIGHT = 0.5
_MAX_WEIGHT = 10.0  # beyond it, float32 quadrics turn an attribute's rounding into error
_MAX_COLUMNS = 32
_MAX_CREASES = 16  # vertices at one corner that are tried for the best normal


class Surface:
    """`points` is (vertices, 3) for all the pieces in turn, and `locked` marks those that stay."""

    def __init__(
        self,
        pieces: Sequence[tuple[Geometry, Chunk]],
        points: Floats,
        decode: Floats,
        locked: Array | None,
        borders: str,
    ) -> None:
        self._pieces, self._points, self._locked = pieces, points, locked
        self._options = _SPARSE | _ABSOLUTE_ERROR | (_LOCK_BORDER if borders == "locked" else 0)
        self._starts = np.cumsum([0, *(len(c.vertices) for _, c in pieces)]).astype(np.uint32)
        self.triangles: Indices = np.concatenate(
            [chunk.indices + start for (_, chunk), start in zip(pieces, self._starts, strict=False)]
        )
        self._traits, self._has_normals = self._gather_traits(decode)

    def simplify(self, triangles: Indices, target: int, limit: float) -> tuple[Indices, float]:
        """At least `target` triangles within the error `limit`, in their order, and the error."""
        if target >= len(triangles):
            return triangles, 0
        fewer, error = self._collapse(triangles, self._traits, target, limit)
        if len(fewer) > 1.1 * target and self._creases is not None:
            # Where three hard edges meet, the simplifier locks the point. So try without them.
            first, smooth = self._creases
            loose, loose_error = self._collapse(first[triangles], smooth, target, limit)
            if 0 < len(loose) < 0.9 * len(fewer):
                return self._with_best_normals(loose, first), loose_error
        return fewer, error

    def by_chunk(self, triangles: Indices) -> list[Indices]:
        owners = np.searchsorted(self._starts[1:], triangles[:, 0], side="right")
        runs = np.split(triangles, np.searchsorted(owners, np.arange(1, len(self._pieces))))
        return [run - start for run, start in zip(runs, self._starts, strict=False)]

    def _collapse(
        self, triangles: Indices, traits: Floats, target: int, limit: float
    ) -> tuple[Indices, float]:
        result, error = np.empty_like(triangles), c_float()
        weights = np.ones(traits.shape[1], np.float32)
        count = meshopt.simplify_with_attributes(
            *map(native.address, (result, triangles)),
            triangles.size,
            *(native.address(self._points), len(self._points), 12),
            *(native.address(traits), weights.nbytes, native.address(weights), len(weights)),
            None if self._locked is None else native.address(self._locked),
            *(3 * target, limit, self._options, ctypes.addressof(error)),
        )
        return result[: count // 3].copy(), error.value

    def _gather_traits(self, decode: Floats) -> tuple[Floats, bool]:
        """What the simplifier should keep besides shape, already weighted. Normals come first."""
        found = [dict(_traits(geometry, chunk, decode)) for geometry, chunk in self._pieces]
        widths = {name: len(values) for each in found for name, values in each.items()}
        names = sorted(widths, key=lambda name: (name != "NORMAL", name))
        ends = dict(zip(names, np.cumsum([widths[name] for name in names]), strict=True))
        traits = np.zeros((len(self._points), sum(widths.values())), np.float32)
        for each, start, end in zip(found, self._starts, self._starts[1:], strict=False):
            for name, values in each.items():
                traits[start:end, ends[name] - len(values) : ends[name]] = values.T
        return np.ascontiguousarray(traits[:, :_MAX_COLUMNS]), "NORMAL" in widths

    @cached_property
    def _creases(self) -> tuple[Indices, Floats] | None:
        """For each vertex, the first that differs only in normal; and traits with mean normals."""
        firsts = []
        for (geometry, chunk), start in zip(self._pieces, self._starts, strict=False):
            others = [s for s in geometry.streams if s.name not in ("NORMAL", "TANGENT")]
            distinct = distinct_rows([s.data.take(chunk.vertices, axis=0) for s in others])
            firsts.append(distinct.firsts[distinct.numbers] + start)
        first = np.concatenate(firsts).astype(np.uint32)
        counts = np.bincount(first, minlength=len(first))
        if not self._has_normals or counts.max() == 1:
            return None
        smooth = self._traits.copy()
        for axis in range(3):
            smooth[:, axis] = (
                (np.bincount(first, smooth[:, axis], len(first))[first]) / counts[first]
            )
        return first, smooth

    def _with_best_normals(self, triangles: Indices, first: Indices) -> Indices:
        """Give each corner the vertex, of those at its place, whose normal best fits its face."""
        a, b, c = self._points[triangles.T]
        faces = np.cross(b - a, c - a)[:, None]
        grouped = np.argsort(first, kind="stable")
        starts = np.searchsorted(first[grouped], triangles)
        counts = np.bincount(first)[triangles]
        best, best_fit = triangles.copy(), np.full(triangles.shape, -np.inf)
        for turn in range(min(int(counts.max()), _MAX_CREASES)):
            candidates = grouped[starts + np.minimum(turn, counts - 1)]
            fit = (self._traits[candidates, :3] * faces).sum(axis=2)
            better = fit > best_fit
            best[better], best_fit[better] = candidates[better], fit[better]
        return best


def _traits(geometry: Geometry, chunk: Chunk, decode: Floats) -> Iterator[tuple[str, Floats]]:
    """Each is (columns, vertices). A change of 1 costs as much as moving by a triangle's size."""
    attributes = {s.name: s.source for s in geometry.streams if s.target is None}
    rows = chunk.vertices
    for name, accessor in attributes.items():
        if name == "NORMAL":
            yield name, columns(accessor, rows) * np.float32(_NORMAL_WEIGHT)
        elif kind_of(name) == "COLOR":
            values = columns(accessor, rows)
            yield name, values[:3]
            yield from [(f"{name} alpha", values[3:])] * (len(values) > 3)
        elif kind_of(name) == "TEXCOORD":
            yield name, _by_edge(columns(accessor, rows), chunk)
    if sets := skin_sets(geometry.source):
        # Joints are names, not amounts. Each stands for a point, and weights blend the points.
        joints, weights = (
            np.vstack([columns(attributes[kind + suffix], rows) for suffix in sets])
            for kind in ("JOINTS", "WEIGHTS")
        )
        yield "SKIN", np.einsum("ijk,ik->jk", [_scattered(each) for each in joints], weights)
    if moves := extents.moves(geometry, rows, decode):
        shares = _scattered(np.arange(len(moves), dtype=np.float32))
        mixed = np.einsum("ijk,ji->jk", moves, shares)
        yield "MORPH", mixed * _weight(extents.points(geometry, rows, decode), chunk, 1e30)


def _scattered(numbers: Floats) -> Floats:
    """(3, count): for each whole number, a point of its own with no coordinate near zero."""
    fractions = numbers * np.array([[0.8191725], [0.6710436], [0.5497005]], np.float32) % 1 - 0.5
    points: Floats = fractions + np.copysign(np.float32(0.5), fractions)
    return points


def _by_edge(values: Floats, chunk: Chunk) -> Floats:
    centered: Floats = values - values[:, :1]
    return centered * _weight(values, chunk, _MAX_WEIGHT)


def _weight(values: Floats, chunk: Chunk, most: float) -> np.float32:
    """One over how much the values change along a typical edge."""
    sample = chunk.indices[:: len(chunk.indices) // 256 + 1]
    edge = np.linalg.norm(values[:, sample[:, 0]] - values[:, sample[:, 1]], axis=0).mean()
    return np.float32(1 / max(float(edge), 1 / most))
