"""A model of the bytes that each pass moves, and of the time that they take.

Both buses work at once, so a pass takes as long as the slower one. Caches and the bandwidth that
compression saves are not modelled: users who have measured a pass can enter its traffic.
"""

from collections.abc import Sequence

from msgspec import Struct

from assetkiln.frame.description import Measured, Pass
from assetkiln.frame.platform import Platform
from assetkiln.frame.schedule import Span

Traffic = tuple[float, float]  # bytes read, and bytes written


class Region(Struct, frozen=True):
    """Pages of one target that all see the same traffic."""

    target: str
    first_page: int  # within the target
    pages: int
    span: Span
    traffic: dict[int, Traffic]  # of each page, by pass
    least: int  # the limits on how many of its pages go in ESRAM
    most: int


class Problem(Struct, frozen=True):
    """All that placement knows of a frame."""

    regions: list[Region]
    other_bytes: list[float]  # for each pass, the DRAM traffic that belongs to no target
    platform: Platform


class Load(Struct):
    """One pass's bytes on each bus."""

    dram: float = 0
    esram_read: float = 0
    esram_written: float = 0

    @property
    def esram(self) -> float:
        return self.esram_read + self.esram_written

    def dram_ms(self, platform: Platform) -> float:
        return self.dram / platform.dram_gb_per_s / 1e6

    def esram_ms(self, platform: Platform) -> float:
        one_way = max(self.esram_read, self.esram_written) / platform.esram_gb_per_s
        return max(one_way, self.esram / platform.esram_both_ways_gb_per_s) / 1e6

    def ms(self, platform: Platform) -> float:
        return max(self.dram_ms(platform), self.esram_ms(platform))


def sweeps(each: Pass, name: str, depth: bool, fast_clear: bool, overdraw: float) -> Traffic:
    """How many times over a pass reads and writes a target."""
    writes = name in each.writes
    if name in each.tests or (writes and (depth or name in each.reads)):
        read = overdraw
    else:
        read = float(name in each.reads)
    return read, overdraw * writes + (name in each.clears and not fast_clear)


def measured_traffic(model: Traffic, measured: Measured | None, scale: float) -> Traffic:
    """A measurement, scaled to another format or resolution, in place of the model's figure."""
    measured = measured or Measured()
    return (
        model[0] if measured.read is None else measured.read * scale,
        model[1] if measured.written is None else measured.written * scale,
    )


def loads(problem: Problem, resident: Sequence[int]) -> list[Load]:
    """Each pass's load, given how many pages of each region are in ESRAM."""
    result = [Load(dram=other) for other in problem.other_bytes]
    for region, count in zip(problem.regions, resident, strict=True):
        for index, (read, written) in region.traffic.items():
            result[index].dram += (read + written) * (region.pages - count)
            result[index].esram_read += read * count
            result[index].esram_written += written * count
    return result


def modelled_ms(problem: Problem, resident: Sequence[int]) -> float:
    return sum(load.ms(problem.platform) for load in loads(problem, resident))
