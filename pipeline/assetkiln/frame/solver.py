"""Decides how many pages of each region go in ESRAM, for the least modelled time.

Pages map one by one, so any counts that fit in every pass can be laid out, and the problem is a
small integer programme. Every limit on the solver counts work, never time, so a plan is the same
on a slow machine.
"""

import math
from collections.abc import Iterable
from itertools import accumulate
from typing import Any

from msgspec import Struct

from assetkiln.errors import AssetError
from assetkiln.frame.traffic import Problem, modelled_ms
from assetkiln.model import Effort

# The search stops this near to the bound, as a share of the time, or else at the node limit.
_GOOD_ENOUGH = {"fast": 0.01, "normal": 0.0025, "max": 0.0}
_MAX_NODES = 1000
_SMALL = 12  # regions; up to here, nothing short of the optimum is good enough

Row = tuple[dict[int, float], float]  # coefficients by column, and the most that they may sum to


class Solution(Struct, frozen=True):
    resident: list[int]  # pages in ESRAM, for each region
    bound_ms: float  # no placement is faster than this


def solve(problem: Problem, effort: Effort = "normal") -> Solution:
    regions = problem.regions
    if all(region.least == region.most for region in regions):
        fixed = [region.least for region in regions]
        return Solution(fixed, modelled_ms(problem, fixed))

    def solution(columns: list[float], bound: float) -> Solution:
        return Solution([round(count) for count in columns[: len(regions)]], bound)

    gap = _GOOD_ENOUGH[effort] if len(regions) > _SMALL else 0
    limits = [(region.least, region.most) for region in regions]
    rows = [*_capacity_rows(problem), *_time_rows(problem)]
    relaxed, bound = _run(problem, rows, limits, gap=None)
    # Whole pages cost little, so first choose only which way to round each count.
    near = [(math.floor(count + 1e-6), math.ceil(count - 1e-6)) for count in relaxed[: len(limits)]]
    start, _ = _run(problem, rows, near, max(gap / 4, 1e-4))
    rounded = solution(start, bound)
    if modelled_ms(problem, rounded.resident) * (1 - gap) <= bound:
        return rounded
    best, proven = _run(problem, rows, limits, gap, start)
    return solution(best, max(bound, proven))


def first_come(problem: Problem) -> list[int]:
    """The baseline: in order of first use, each region takes all the room that is left."""
    return fill(problem, sorted(range(len(problem.regions)), key=lambda i: problem.regions[i].span))


def fill(problem: Problem, order: Iterable[int]) -> list[int]:
    free = [problem.platform.esram_pages] * len(problem.other_bytes)
    resident = [0] * len(problem.regions)
    for index in order:
        region = problem.regions[index]
        live = slice(region.span[0], region.span[1] + 1)
        resident[index] = count = min(region.most, *free[live])
        free[live] = [room - count for room in free[live]]
    return resident


def _capacity_rows(problem: Problem) -> Iterable[Row]:
    """ESRAM is fullest just before a region dies, if one was born since the last death."""
    spans = [region.span for region in problem.regions]
    births, deaths = {first for first, _ in spans}, {last for _, last in spans}
    born = False
    for now in range(len(problem.other_bytes)):
        born |= now in births
        if born and now in deaths:
            live = {i: 1.0 for i, (first, last) in enumerate(spans) if first <= now <= last}
            yield live, problem.platform.esram_pages
            born = False


def _time_rows(problem: Problem) -> Iterable[Row]:
    """Each pass has a column for its time in microseconds, which no bus may exceed."""
    platform = problem.platform
    dram, one_way = platform.dram_gb_per_s * 1e3, platform.esram_gb_per_s * 1e3
    both_ways = platform.esram_both_ways_gb_per_s * 1e3
    by_pass: list[list[tuple[int, float, float]]] = [[] for _ in problem.other_bytes]
    for column, region in enumerate(problem.regions):
        for index, traffic in region.traffic.items():
            by_pass[index].append((column, *traffic))
    for index, uses in enumerate(by_pass):
        time = {len(problem.regions) + index: -1.0}
        total = sum((r + w) * problem.regions[i].pages for i, r, w in uses)
        total += problem.other_bytes[index]
        yield time | {i: -(r + w) / dram for i, r, w in uses}, -total / dram
        yield time | {i: r / one_way for i, r, _ in uses if r}, 0
        yield time | {i: w / one_way for i, _, w in uses if w}, 0
        yield time | {i: (r + w) / both_ways for i, r, w in uses}, 0


def _run(
    problem: Problem,
    rows: list[Row],
    limits: list[tuple[int, int]],
    gap: float | None,
    start: list[float] | None = None,
) -> tuple[list[float], float]:
    """Each column's value, and the bound in milliseconds. With no `gap`, counts have fractions."""
    import highspy

    regions, passes = len(limits), len(problem.other_bytes)
    model: Any = highspy.HighsLp()
    model.num_col_, model.num_row_ = regions + passes, len(rows)
    model.col_cost_ = [0.0] * regions + [1.0] * passes
    model.col_lower_ = [least for least, _ in limits] + [0.0] * passes
    model.col_upper_ = [most for _, most in limits] + [math.inf] * passes
    model.row_lower_, model.row_upper_ = [-math.inf] * len(rows), [most for _, most in rows]
    matrix = model.a_matrix_
    matrix.format_ = highspy.MatrixFormat.kRowwise
    matrix.start_ = list(accumulate((len(row) for row, _ in rows), initial=0))
    matrix.index_ = [column for row, _ in rows for column in row]
    matrix.value_ = [value for row, _ in rows for value in row.values()]

    solver: Any = highspy.Highs()  # type: ignore[no-untyped-call]
    options: dict[str, Any] = {"output_flag": False, "threads": 1}
    if gap is not None:
        sorts = highspy.HighsVarType
        model.integrality_ = [sorts.kInteger] * regions + [sorts.kContinuous] * passes
        options |= {"mip_rel_gap": gap, "mip_max_nodes": _MAX_NODES}
    for option, value in options.items():
        solver.setOptionValue(option, value)
    solver.passModel(model)
    if start:
        solver.setSolution(len(start), list(range(len(start))), start)
    solver.run()
    if not solver.getSolution().value_valid:
        status = solver.modelStatusToString(solver.getModelStatus())
        raise AssetError(f"The solver found no placement ({status}). Check the measured figures.")
    info = solver.getInfo()
    bound = info.objective_function_value if gap is None else info.mip_dual_bound
    return solver.getSolution().col_value, bound / 1e3
