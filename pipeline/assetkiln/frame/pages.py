"""Turns page counts into physical pages, in few runs, and finds the flushes that reuse needs.

A set of pages is an integer with one bit for each.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from operator import or_

from msgspec import Struct

from assetkiln.frame.schedule import Span
from assetkiln.frame.traffic import Problem


class Run(Struct, frozen=True):
    target_page: int
    esram_page: int
    count: int


class AliasFlush(Struct):
    before_pass: int
    retired: list[str] = []  # the targets whose pages change hands here
    acquired: list[str] = []  # their new owners, which hold garbage until cleared or overwritten


class _Block(Struct, frozen=True):
    """All of one target that is in ESRAM."""

    name: str
    first: int
    last: int
    pages: list[int]  # within the target


# Going by birth, or backwards by death, always fits. The others may not, but often split less.
_ORDERS: list[Callable[[_Block], tuple[int, ...]]] = [
    lambda block: (block.first, -block.last, -len(block.pages)),
    lambda block: (-block.last, block.first, -len(block.pages)),
    lambda block: (-len(block.pages), block.first),
    lambda block: (block.first - block.last, -len(block.pages)),
    lambda block: ((block.first - block.last - 1) * len(block.pages),),
]


def lay_out(problem: Problem, resident: Sequence[int], kept: Sequence[str]) -> dict[str, list[Run]]:
    """Each target's runs. The targets in `kept` come first, so they never move between plans."""
    blocks: dict[str, _Block] = {}
    for region, count in zip(problem.regions, resident, strict=True):
        if count:
            block = blocks.setdefault(region.target, _Block(region.target, *region.span, []))
            # Spill the top rows, where there is usually least to draw.
            end = region.first_page + region.pages
            block.pages.extend(range(end - count, end))
    ahead = [blocks.pop(name) for name in kept if name in blocks]
    tries = (_pack(ahead, sorted(blocks.values(), key=order), problem) for order in _ORDERS)
    return min((t for t in tries if t is not None), key=lambda t: sum(map(len, t.values())))


def physical_pages(runs: Sequence[Run]) -> list[int]:
    return [run.esram_page + offset for run in runs for offset in range(run.count)]


def _pack(ahead: list[_Block], rest: list[_Block], problem: Problem) -> dict[str, list[Run]] | None:
    capacity = problem.platform.esram_pages
    used = [0] * len(problem.other_bytes)
    layout = {}
    for block in ahead + rest:
        live = slice(block.first, block.last + 1)
        free = ~reduce(or_, used[live]) & ((1 << capacity) - 1)
        if free.bit_count() < len(block.pages):
            return None
        taken = _take(free, len(block.pages))
        layout[block.name] = _runs(block.pages, taken)
        mask = sum(((1 << len(piece)) - 1) << piece.start for piece in taken)
        used[live] = [pages | mask for pages in used[live]]
    return layout


def _take(free: int, count: int) -> list[range]:
    """The largest holes, until one is enough for the rest; then the tightest such hole."""
    holes = sorted((range(*hole.span()) for hole in re.finditer("1+", f"{free:b}"[::-1])), key=len)
    taken = []
    while len(holes[-1]) < count:
        taken.append(holes.pop())
        count -= len(taken[-1])
    taken.append(next(hole for hole in holes if len(hole) >= count)[:count])
    return sorted(taken, key=lambda piece: piece.start)


def _runs(target_pages: list[int], pieces: list[range]) -> list[Run]:
    pairs = zip(target_pages, (page for piece in pieces for page in piece), strict=True)
    runs: list[list[int]] = []
    following = None
    for pair in pairs:
        if pair != following:
            runs.append([*pair, 0])
        runs[-1][2] += 1
        following = (pair[0] + 1, pair[1] + 1)
    return [Run(*run) for run in runs]


def alias_flushes(layout: Mapping[str, list[Run]], spans: Mapping[str, Span]) -> list[AliasFlush]:
    """The fewest flushes that leave one between any two owners of a page, across frames too."""
    names = sorted(layout, key=lambda name: (spans[name], name))
    pages = {name: physical_pages(layout[name]) for name in names}
    owner = {page: name for name in names for page in pages[name]}  # as the last frame left it
    flushes: list[AliasFlush] = []
    carried_over = AliasFlush(0)
    for name in names:
        first = spans[name][0]
        for old in sorted({owner[page] for page in pages[name]} - {name}):
            if spans[old][1] >= first:
                flush = carried_over
            else:
                if not flushes or flushes[-1].before_pass <= spans[old][1]:
                    flushes.append(AliasFlush(first))
                flush = flushes[-1]
            flush.retired = sorted({*flush.retired, old})
            flush.acquired = sorted({*flush.acquired, name})
        owner.update(dict.fromkeys(pages[name], name))
    return [carried_over, *flushes] if flushes else []
