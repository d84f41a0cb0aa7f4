"""The recipe: choose formats, schedule the passes, then place each step of the ladder."""

from collections.abc import Mapping, Sequence

from msgspec.structs import asdict, replace

from assetkiln.frame.advice import advise, compression_flag, is_compressed
from assetkiln.frame.demand import Demand, Storage
from assetkiln.frame.description import Frame, Size, target_error
from assetkiln.frame.formats import Choice, choose_format, created_as
from assetkiln.frame.pages import alias_flushes, lay_out, physical_pages
from assetkiln.frame.plan import (
    ESTIMATE,
    FramePlan,
    LadderStep,
    PassPlan,
    Placed,
    TargetPlan,
    Totals,
)
from assetkiln.frame.platform import Platform
from assetkiln.frame.schedule import make_schedule
from assetkiln.frame.solver import Solution, first_come, solve
from assetkiln.frame.surfaces import check_shape
from assetkiln.frame.traffic import Problem, loads
from assetkiln.frame.usage import TargetUsage, find_usage
from assetkiln.model import Effort


def plan_frame(frame: Frame, platform: Platform, effort: Effort = "normal") -> FramePlan:
    usage = find_usage(frame)
    choices = choose_formats(frame, usage, platform)
    demand = find_demand(frame, choices, usage, platform)

    problem = demand.problem(frame.resolution)
    _check_forced(problem, frame)
    solution = solve(problem, effort)
    top = _place(demand, frame.resolution, problem, solution)
    ladder = [top]
    for resolution in dict.fromkeys(frame.ladder):
        if resolution != frame.resolution:
            lower = _hold_still(demand.problem(resolution), problem, solution, frame)
            ladder.append(_place(demand, resolution, lower, solve(lower, effort)))

    old = replace(demand, storage=demand.today)
    unplanned = old.problem(frame.resolution)
    return FramePlan(
        estimate=ESTIMATE,
        platform=platform.name,
        resolution=frame.resolution,
        page_bytes=platform.page_bytes,
        esram_page_count=platform.esram_pages,
        before=_totals(old, frame.resolution, unplanned, first_come(unplanned)),
        after=top.totals,
        bound_ms=top.bound_ms,
        gap=top.gap,
        targets={n: _target(demand, n, choices[n], usage[n], top.targets[n]) for n in choices},
        passes=_passes(demand, problem, solution),
        alias_flushes=top.alias_flushes,
        dispatch_flushes=demand.schedule.dispatch_flushes,
        ladder=ladder,
        warnings=[f"target.{n}: {text}" for n, each in choices.items() for text in each.warnings],
        advice=list(advise(frame, choices, usage, platform)),
    )


def choose_formats(
    frame: Frame, usage: Mapping[str, TargetUsage], platform: Platform
) -> dict[str, Choice]:
    choices = {}
    for name, target in frame.targets.items():
        check_shape(name, target, frame.resolution, platform)
        choices[name] = choose_format(name, target, usage[name], platform)
    return choices


def find_demand(
    frame: Frame,
    choices: Mapping[str, Choice],
    usage: Mapping[str, TargetUsage],
    platform: Platform,
) -> Demand:
    clears_known = frame.lists_clears
    planned, today = {}, {}
    for name, target in frame.targets.items():
        format = choices[name].format
        planned[name] = Storage(format, is_compressed(target, format, usage[name], clears_known))
        today[name] = Storage(choices[name].today or format, target.compression is not False)
        if target.bytes and not choices[name].today:
            today[name] = planned[name]
    return Demand(frame, platform, make_schedule(frame), planned, today)


def _check_forced(problem: Problem, frame: Frame) -> None:
    forced = [region for region in problem.regions if region.least]
    for now in sorted({region.span[0] for region in forced}):
        live = [region for region in forced if region.span[0] <= now <= region.span[1]]
        if (pages := sum(region.least for region in live)) > problem.platform.esram_pages:
            names = ", ".join(dict.fromkeys(region.target for region in live))
            raise target_error(
                live[-1].target,
                "esram",
                f"in pass '{frame.passes[now].name}', {pages} pages ({names}) are forced into an "
                f"ESRAM of {problem.platform.esram_pages}. Remove esram = true to allow a spill.",
            )


def _hold_still(lower: Problem, top: Problem, solution: Solution, frame: Frame) -> Problem:
    """What outlives the frame keeps its pages on every step, or a change of step would lose it."""
    counts = {
        (region.target, region.first_page): count
        for region, count in zip(top.regions, solution.resident, strict=True)
        if frame.targets[region.target].outlives_frame
    }
    regions = []
    for region in lower.regions:
        count = counts.get((region.target, region.first_page))
        regions.append(region if count is None else replace(region, least=count, most=count))
    return replace(lower, regions=regions)


def _place(demand: Demand, resolution: Size, problem: Problem, solution: Solution) -> LadderStep:
    kept = [name for name, target in demand.frame.targets.items() if target.outlives_frame]
    layout = lay_out(problem, solution.resident, kept)
    targets = {}
    for name in demand.frame.targets:
        surface = demand.allocated(name, resolution)
        size, pages = (surface.width, surface.height), surface.pages(demand.platform)
        runs = layout.get(name, [])
        targets[name] = Placed(size, surface.mips, surface.bytes, surface.planes, pages, runs)
    totals = _totals(demand, resolution, problem, solution.resident)
    bound = min(round(solution.bound_ms, 6), totals.modelled_ms)
    gap = round(1 - bound / totals.modelled_ms, 6) if totals.modelled_ms else 0.0
    flushes = alias_flushes(layout, demand.schedule.lifetimes)
    return LadderStep(resolution, totals, bound, gap, targets, flushes)


def _totals(demand: Demand, resolution: Size, problem: Problem, resident: Sequence[int]) -> Totals:
    passes = loads(problem, resident)
    esram, dram = sum(load.esram for load in passes), sum(load.dram for load in passes)
    return Totals(
        sum(demand.allocated(name, resolution).bytes for name in demand.frame.targets),
        round(esram / (esram + dram or 1), 4),
        round(sum(load.ms(demand.platform) for load in passes), 6),
    )


def _target(
    demand: Demand, name: str, choice: Choice, usage: TargetUsage, placed: Placed
) -> TargetPlan:
    target = demand.frame.targets[name]
    resource = created_as(name, target, choice, demand.platform)
    flag = compression_flag(target, choice.format, demand.platform)
    return TargetPlan(
        **asdict(placed),
        format=resource.name,
        dxgi=resource.format.dxgi,
        view_format=choice.name,
        view_dxgi=choice.format.dxgi,
        was=choice.was,
        reason=resource.reason,
        rejected=choice.rejected,
        array=target.array,
        samples=target.samples,
        fragments=target.fragments or target.samples,
        depth=choice.format.depth,
        uav=usage.uav,
        history=target.history,
        present=target.present,
        flags=[flag] if flag and not demand.storage[name].compressed else [],
        lifetime=demand.schedule.lifetimes.get(name),
        esram_pages=physical_pages(placed.runs),
    )


def _passes(demand: Demand, problem: Problem, solution: Solution) -> list[PassPlan]:
    pairs = zip(demand.frame.passes, loads(problem, solution.resident), strict=True)
    return [
        PassPlan(
            each.name,
            each.compute,
            demand.schedule.windows.get(index),
            round(load.dram_ms(demand.platform), 6),
            round(load.esram_ms(demand.platform), 6),
        )
        for index, (each, load) in enumerate(pairs)
    ]
