"""Chooses the grid that each primitive's positions are rounded to, so that no crack opens.

Steps are powers of two and every grid passes through the origin. So rounding is exact in float32,
a coarse grid lies on every finer one, and two meshes on one grid round a shared point alike
wherever their bounds are. A point shared across different grids is a seam, and is rounded once
for all who share it.
"""

import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from assetkiln.mesh.blocks import columns, hash_rows, map_blocks
from assetkiln.mesh.hierarchy import Placement
from assetkiln.mesh.scene import Accessor, Array, Floats, Primitive, Scene
from assetkiln.mesh.settings import MeshSettings, power_of_two

CELLS = 8192  # the fewest along a mesh's longest side
HALF_DIAGONAL = math.sqrt(3) / 2  # of a cell: the furthest that rounding moves a point
_FINEST, _COARSEST = 2.0**-60, 2.0**60  # any position over a step is still a float32
_THIN, _DETAIL = 4, 16  # a part whose edges are under _THIN steps gets _DETAIL steps to an edge

Point = tuple[float, ...]


class Grid(Struct, eq=False):
    """How one array of positions is rounded."""

    positions: Accessor
    step: float
    limit: float  # the common grid's step, in this mesh's units
    low: Point
    high: Point
    seam_rows: Array | None = None  # vertices that are rounded on another grid,
    seam_points: Floats | None = None  # where they go,
    seam_step: float = math.inf  # and the finest such grid

    @property
    def finest(self) -> float:
        return min(self.step, self.seam_step)

    def corners(self) -> list[Point]:
        """Points whose bounds hold all the rounded positions."""
        ends = [tuple(round(x / self.step) * self.step for x in p) for p in (self.low, self.high)]
        if self.seam_points is not None:
            ends += [self.seam_points.min(axis=0).tolist(), self.seam_points.max(axis=0).tolist()]
        return ends


def snap(values: Floats, step: float | Floats) -> Floats:
    snapped: Floats = values / np.float32(step)
    np.rint(snapped, out=snapped)
    snapped *= step
    snapped += 0  # -0.0 would not weld with 0.0
    return snapped


def bounds(positions: Accessor) -> tuple[Point, Point]:
    def of_block(rows: slice) -> tuple[Point, Point]:
        block = columns(positions, rows)
        return block.min(axis=1).tolist(), block.max(axis=1).tolist()

    return union([corner for pair in map_blocks(of_block, len(positions)) for corner in pair])


def union(points: Sequence[Point]) -> tuple[Point, Point]:
    axes = list(zip(*points, strict=True))
    return tuple(map(min, axes)), tuple(map(max, axes))


def longest_side(low: Point, high: Point) -> float:
    return max(b - a for a, b in zip(low, high, strict=True))


def choose_grids(
    scene: Scene, placements: list[Placement], settings: MeshSettings
) -> list[list[Grid]]:
    """A grid for each primitive of each mesh."""
    boxes: dict[Accessor, tuple[Point, Point]] = {}
    distinct: dict[tuple[Accessor, float, float], Grid] = {}
    grids: list[list[Grid]] = []
    for primitives, placement in zip(scene.meshes, placements, strict=True):
        grids.append([])
        arrays = [primitive.attributes["POSITION"] for primitive in primitives]
        boxes.update({array: bounds(array) for array in arrays if array not in boxes})
        if not arrays:
            continue
        # A scale of 1.0000001 is an exporter's 1, and must not halve the common grid.
        limit = _step(settings.grid_step / placement.scale * 1.001)
        mesh_step = _step_for(union([end for array in arrays for end in boxes[array]]), limit)
        for primitive, array in zip(primitives, arrays, strict=True):
            box = boxes[array]
            step = limit if settings.position_grid else _refined(primitive, box, mesh_step)
            grid = distinct.setdefault((array, step, limit), Grid(array, step, limit, *box))
            grids[-1].append(grid)
    _join_seams(list(distinct.values()))
    return grids


def _step(limit: float) -> float:
    return power_of_two(min(max(limit, _FINEST), _COARSEST))


def _step_for(box: tuple[Point, Point], limit: float) -> float:
    side = longest_side(*box)
    return min(limit, _step(side / CELLS)) if side else limit


def _refined(primitive: Primitive, box: tuple[Point, Point], step: float) -> float:
    """A finer step for a wire or a leaf that is one primitive of a far bigger mesh."""
    own = _step_for(box, step)
    if own == step or primitive.corners == 1:
        return step
    sample = primitive.indices[:: len(primitive.indices) // 256 + 1]
    corners = primitive.attributes["POSITION"].take(sample.T).floats()
    edges = corners - corners[np.arange(len(corners)) - 1]
    squares = np.sort(np.einsum("ijk,ijk->ij", edges, edges).min(axis=0))
    typical = math.sqrt(squares[len(squares) // 2])
    return max(own, _step(typical / _DETAIL)) if 0 < typical < _THIN * step else step


def _join_seams(grids: list[Grid]) -> None:
    """A seam goes on the finest grid that meets there, unless one is the common grid.

    That one wins, because the seam may be on the edge of a tile that meets another file's.
    """
    if len({grid.step for grid in grids}) < 2:
        return
    kinds = {kind: n for n, kind in enumerate(sorted({(g.step, g.limit) for g in grids}))}
    counts = [len(grid.positions) for grid in grids]
    points = np.concatenate([grid.positions.floats() for grid in grids])
    points += 0
    kind_of = np.array([kinds[g.step, g.limit] for g in grids], np.uint16).repeat(counts)
    rows, seams = _shared_points(points, kind_of)
    if not len(rows):
        return

    steps, limits = np.array(list(kinds), np.float32)[kind_of[rows]].T
    finest, coarsest = np.full((2, seams.max() + 1), np.inf, np.float32)
    np.minimum.at(finest, seams, steps)
    np.minimum.at(coarsest, seams, limits)
    common = seams[steps == limits]
    finest[common] = coarsest[common]

    agreed = snap(points[rows], finest[seams, None])
    moved = (agreed != snap(points[rows], steps[:, None])).any(axis=1)
    rows, agreed, steps = rows[moved], agreed[moved], finest[seams[moved]]
    starts = np.cumsum([0, *counts])
    cuts = np.searchsorted(rows, starts).tolist()
    for grid, start, first, last in zip(grids, starts, cuts, cuts[1:], strict=False):
        if first < last:
            grid.seam_rows, grid.seam_points = rows[first:last] - start, agreed[first:last]
            grid.seam_step = float(steps[first:last].min())


def _shared_points(points: Floats, kinds: Array) -> tuple[Array, Array]:
    """The rows whose point also occurs under another kind, and a number for each one's point.

    Points are told apart by 48 bits of hash. A collision makes a needless seam, never a crack.
    """
    hashes = np.concatenate(map_blocks(lambda rows: hash_rows([points[rows]]), len(points)))
    hashes &= ~np.uint64(0xFFFF)
    tagged = hashes | kinds
    tagged.sort()
    change = tagged[1:] ^ tagged[:-1]
    shared = tagged[1:][(change > 0) & (change <= 0xFFFF)] & ~np.uint64(0xFFFF)
    if not len(shared):
        return shared, shared
    numbers = np.searchsorted(shared, hashes)
    rows = np.flatnonzero(shared.take(numbers, mode="clip") == hashes)
    return rows, numbers[rows]
