"""When things happen: asynchronous compute, flushes between dispatches, and lifetimes.

Passes are known by their index. The model has a main queue and one compute queue, each in order,
and both are idle and flushed between frames.
"""

from itertools import accumulate

from msgspec import Struct

from assetkiln.frame.description import Frame, Pass

Span = tuple[int, int]  # the first and the last pass


class DispatchFlush(Struct, frozen=True):
    before_pass: int
    after_passes: list[int]
    targets: list[str]


class Schedule(Struct, frozen=True):
    windows: dict[int, Span]  # for each asynchronous pass, the passes that it may run beside
    lifetimes: dict[str, Span]  # lacks the targets that nothing uses
    dispatch_flushes: list[DispatchFlush]


def make_schedule(frame: Frame) -> Schedule:
    needs = _dependencies(frame.passes)
    windows = _async_windows(frame.passes, needs)
    return Schedule(windows, _lifetimes(frame, windows), _flushes(frame.passes, needs, windows))


def _dependencies(passes: list[Pass]) -> list[dict[int, set[str]]]:
    """For each pass, the earlier ones that must finish first, and over which targets."""
    writer: dict[str, int] = {}
    readers: dict[str, list[int]] = {}
    needs: list[dict[int, set[str]]] = []
    for index, each in enumerate(passes):
        needs.append({})
        outputs = each.outputs
        for name in each.touched:
            earlier = [writer[name]] if name in writer else []
            if name in outputs:
                earlier += readers.pop(name, [])
                writer[name] = index
            else:
                readers.setdefault(name, []).append(index)
            for other in earlier:
                needs[index].setdefault(other, set()).add(name)
    return needs


def _async_windows(passes: list[Pass], needs: list[dict[int, set[str]]]) -> dict[int, Span]:
    """Offer every dispatch to the compute queue, then take back those with no drawing beside."""
    queued = [index for index, each in enumerate(passes) if each.compute and each.may_overlap]
    draws = list(accumulate((not each.compute for each in passes), initial=0))
    while True:
        starts, ends = dict.fromkeys(queued, 0), dict.fromkeys(queued, len(passes) - 1)
        for index, earlier in enumerate(needs):
            for other in earlier:
                if index in starts and other not in starts:
                    starts[index] = max(starts[index], other + 1)
                elif other in ends and index not in ends:
                    ends[other] = min(ends[other], index - 1)
        # The queue is in order, so a wait holds up all behind it, and a join all ahead of it.
        firsts = accumulate(starts.values(), max)
        lasts = reversed(list(accumulate(reversed(ends.values()), min)))
        windows = dict(zip(queued, zip(firsts, lasts, strict=True), strict=True))
        useful = [i for i, (first, last) in windows.items() if draws[last + 1] > draws[first]]
        if useful == queued:
            return windows
        queued = useful


def _lifetimes(frame: Frame, windows: dict[int, Span]) -> dict[str, Span]:
    spans: dict[str, Span] = {}
    for index, each in enumerate(frame.passes):
        first, last = windows.get(index, (index, index))
        for name in each.touched:
            start, end = spans.get(name, (first, last))
            spans[name] = min(start, first), max(end, last)
    whole = (0, len(frame.passes) - 1)
    return {
        name: whole if target.outlives_frame else spans[name]
        for name, target in frame.targets.items()
        if name in spans or (target.outlives_frame and frame.passes)
    }


def _flushes(
    passes: list[Pass], needs: list[dict[int, set[str]]], windows: dict[int, Span]
) -> list[DispatchFlush]:
    """A flush goes just before the first pass, of either sort, that needs a dispatch finished."""
    unflushed: dict[bool, set[int]] = {False: set(), True: set()}
    flushes = []
    for index, each in enumerate(passes):
        pending = unflushed[index in windows]
        if index in windows:
            # It starts after the main queue has waited for these, which flushed them.
            pending -= {other for other in pending if windows[other][1] + 1 < windows[index][0]}
        if waits := sorted(pending & needs[index].keys()):
            targets = sorted({name for other in waits for name in needs[index][other]})
            flushes.append(DispatchFlush(index, waits, targets))
            pending.clear()
        if each.compute:
            pending.add(index)
    return flushes
