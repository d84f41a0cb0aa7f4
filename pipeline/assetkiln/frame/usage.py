"""What the passes reveal about each target, so that users need not say it twice."""

from msgspec import Struct

from assetkiln.frame.description import Frame


class Usage(Struct):
    read: bool = False
    written: bool = False
    cleared: bool = False
    tested: bool = False
    uav: bool = False
    blended_layers: float = 0
    samplings: int = 0  # how often a shader reads it after a fresh write


def find_usage(frame: Frame) -> dict[str, Usage]:
    usage = {name: Usage() for name in frame.targets}
    fresh: set[str] = set()
    for each in frame.passes:
        for name in each.inputs:
            usage[name].read = True
            usage[name].tested |= name in each.tests
        for name in (set(each.reads) - each.outputs) & fresh:
            usage[name].samplings += 1
            fresh.remove(name)
        for name in each.outputs:
            usage[name].written = True
            usage[name].cleared |= name in each.clears
        for name in set(each.writes):
            usage[name].uav |= each.compute
            # A pass over a mip chain reads one level and writes another.
            if name in each.reads and not each.compute and frame.targets[name].mips == 1:
                usage[name].blended_layers += each.overdraw
        fresh |= each.outputs
    return usage
