"""Chooses the grid that each primitive's positions are rounded to, so that no crack opens.

Steps are powers of two and every grid passes through the origin. So rounding is exact in float32,
a coarse grid lies on every finer one, and two meshes on one grid round a shared point alike
wherever their bounds are. A point shared across different grids is a seam, and is rounded once
for all who share it.
"""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from msgspec import Struct

from assetkiln.mesh.arrays.batch import Runs, batches, format_of, joined
from assetkiln.mesh.arrays.blocks import columns, shared_points
from assetkiln.mesh.document.hierarchy import Placement
from assetkiln.mesh.scene import Accessor, Array, Floats, Scene
from assetkiln.mesh.settings import MeshSettings, power_of_two

HALF_DIAGONAL = math.sqrt(3) / 2  # of a cell: the furthest that rounding moves a point
_FINEST, _COARSEST = 2.0**-60, 2.0**60  # any position over a step is still a float32

Point = Sequence[float]
Box = tuple[Point, Point]


class Grid(Struct, eq=False):
    """How one array of positions is rounded."""

    positions: Accessor
    step: float
    limit: float  # the common grid's step, in this mesh's units
    box: Box
    rounded_box: Box = ((), ())
    seam_rows: Array | None = None  # vertices that are rounded on another grid,
    seam_points: Floats | None = None  # where they go,
    finest: float = math.inf  # and the finest step of all

    def move(self, rows: Array, points: Floats, step: float) -> None:
        """Send some vertices to another grid, whose step is `step` at the finest."""
        self.seam_rows, self.seam_points, self.finest = rows, points, min(self.step, step)
        ends = points.min(axis=0).tolist(), points.max(axis=0).tolist()
        self.rounded_box = union([self.rounded_box, ends])


def seams_of(grids: Sequence[Grid], runs: Runs) -> tuple[Array, Floats]:
    """The `seam_rows` and `seam_points` of a batch."""
    rows, points = [np.zeros(0, np.intp)], [np.zeros((0, 3), np.float32)]
    for grid, start in zip(grids, runs.starts.tolist(), strict=True):
        if grid.seam_rows is not None and grid.seam_points is not None:
            rows.append(grid.seam_rows + start)
            points.append(grid.seam_points)
    return np.concatenate(rows), np.concatenate(points)


def snap(values: Floats, step: Floats) -> Floats:
    snapped: Floats = values / step
    np.rint(snapped, out=snapped)
    snapped *= step
    snapped += 0  # -0.0 would not weld with 0.0
    return snapped


def bounds(values: Accessor, runs: Runs) -> tuple[Floats, Floats]:
    """The low and the high corners, each (components, runs)."""

    def of_block(rows: slice) -> tuple[Floats, Floats]:
        block = columns(values, rows)
        return runs.lowest(block), runs.highest(block)

    lows, highs = zip(*runs.map_blocks(of_block), strict=True)
    return np.min(lows, axis=0), np.max(highs, axis=0)


def union(boxes: Sequence[Box]) -> Box:
    if len(boxes) == 1:
        return boxes[0]
    lows, highs = (zip(*corners, strict=True) for corners in zip(*boxes, strict=True))
    return list(map(min, lows)), list(map(max, highs))


def longest_side(box: Box) -> float:
    low, high = box
    return max(high[0] - low[0], high[1] - low[1], high[2] - low[2])


def choose_grids(
    scene: Scene, placements: list[Placement], settings: MeshSettings
) -> list[list[Grid]]:
    """A grid for each primitive of each mesh."""
    boxes = boxes_of(p.attributes["POSITION"] for p in scene.primitives())
    owned = [[primitive.attributes["POSITION"] for primitive in mesh] for mesh in scene.meshes]
    sides = [longest_side(union([boxes[a] for a in arrays])) if arrays else 0 for arrays in owned]
    if settings.merge:  # the meshes are then parts of one whole
        whole = max((side * p.scale for side, p in zip(sides, placements, strict=True)), default=0)
        sides = [whole / placement.scale for placement in placements]
    common, cells, meshes = settings.grid_step, settings.position_cells, []
    for arrays, side, placement in zip(owned, sides, placements, strict=True):
        # A scale of 1.0000001 is an exporter's 1, and must not halve the common grid.
        step = limit = _step(common / placement.scale * 1.001)
        if 0 < side < limit * cells and not settings.position_grid:
            step = _step(side / cells)
        meshes.append([Grid(array, step, limit, boxes[array]) for array in arrays])

    distinct: dict[tuple[Accessor, float, float], Grid] = {}
    meshes = [[distinct.setdefault((g.positions, g.step, g.limit), g) for g in m] for m in meshes]
    grids = list(distinct.values())
    _round_boxes(grids)
    _join_seams(grids)
    return meshes


def boxes_of(arrays: Iterable[Accessor]) -> dict[Accessor, Box]:
    boxes: dict[Accessor, Box] = {}
    for batch in batches(dict.fromkeys(arrays), format_of, len):
        low, high = bounds(joined(batch), Runs([len(array.values) for array in batch]))
        boxes.update(zip(batch, zip(low.T.tolist(), high.T.tolist(), strict=True), strict=True))
    return boxes


def _step(limit: float) -> float:
    return power_of_two(min(max(limit, _FINEST), _COARSEST))


def _round_boxes(grids: list[Grid]) -> None:
    corners = np.array([x for grid in grids for corner in grid.box for x in corner], np.float32)
    steps = np.array([grid.step for grid in grids], np.float32)
    rounded = snap(corners.reshape(-1, 2, 3), steps[:, None, None]).tolist()
    for grid, box in zip(grids, rounded, strict=True):
        grid.rounded_box, grid.finest = box, grid.step


def _join_seams(grids: list[Grid]) -> None:
    """A seam goes on the finest grid that meets there, unless one is the common grid.

    That one wins, because the seam may be on the edge of a tile that meets another file's.
    """
    if len({grid.step for grid in grids}) < 2:
        return
    kinds = {kind: n for n, kind in enumerate(sorted({(g.step, g.limit) for g in grids}))}
    counts = [len(grid.positions) for grid in grids]
    points = np.concatenate([grid.positions.floats() for grid in grids])
    kind_of = np.array([kinds[g.step, g.limit] for g in grids], np.uint16).repeat(counts)
    rows, seams = shared_points(points, kind_of)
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
            grid.move(rows[first:last] - start, agreed[first:last], float(steps[first:last].min()))
