"""Checks a written plan's memory against the frame, without the code that laid it out."""

from itertools import combinations

from assetkiln.errors import AssetError
from assetkiln.frame.description import Frame
from assetkiln.frame.pages import physical_pages
from assetkiln.frame.plan import FramePlan, LadderStep


def check_plan(plan: FramePlan, frame: Frame) -> None:
    if list(plan.targets) != list(frame.targets) or len(plan.passes) != len(frame.passes):
        raise AssetError("The plan has other targets or passes than its source. Build it again.")
    busy: dict[str, list[int]] = {name: [] for name in frame.targets}
    for index, (each, planned) in enumerate(zip(frame.passes, plan.passes, strict=True)):
        for name in each.touched:
            busy[name] += planned.async_window or [index]
    for name, target in frame.targets.items():
        if target.outlives_frame or not busy[name]:
            busy[name] = [0, len(frame.passes)]
    for step in plan.ladder:
        _check_step(step, {n: (min(at), max(at)) for n, at in busy.items()}, plan.esram_page_count)


def _check_step(step: LadderStep, spans: dict[str, tuple[int, int]], capacity: int) -> None:
    where = "At {}x{}".format(*step.resolution)
    pages = {name: set(physical_pages(t.runs)) for name, t in step.targets.items() if t.runs}
    for name, held in pages.items():
        if min(held) < 0 or max(held) >= capacity:
            raise AssetError(f"{where}, '{name}' has pages outside ESRAM.")
    flushes = [flush.before_pass for flush in step.alias_flushes]
    for old, new in combinations(sorted(pages, key=spans.__getitem__), 2):
        if pages[old].isdisjoint(pages[new]):
            continue
        if spans[old][1] >= spans[new][0]:
            raise AssetError(f"{where}, '{old}' and '{new}' share a page while both are live.")
        if 0 not in flushes or not any(spans[old][1] < at <= spans[new][0] for at in flushes):
            raise AssetError(f"{where}, '{old}' and '{new}' share a page with no flush between.")
