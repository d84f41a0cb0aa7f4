"""What the passes reveal about each target, so that users need not say it twice."""

from msgspec import Struct

from assetkiln.frame.description import Frame


class TargetUsage(Struct):
    read: bool = False
    written: bool = False
    cleared: bool = False
    tested: bool = False
    uav: bool = False
    uav_load: bool = False  # one pass reads it and writes it as a UAV
    blended_layers: float = 0
    overdraw: float = 0  # the most of any graphics pass that writes it
    fed_back: bool = False  # history that is made from history, as in temporal anti-aliasing
    samplings: int = 0  # how often a shader reads it after a fresh write


def find_usage(frame: Frame) -> dict[str, TargetUsage]:
    usage = {name: TargetUsage() for name in frame.targets}
    fresh: set[str] = set()
    written: set[str] = set()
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
        # What an earlier pass of this frame wrote is no longer history.
        recalls = any(frame.targets[name].history for name in set(each.reads) - written)
        for name in set(each.writes):
            usage[name].uav |= each.compute
            usage[name].uav_load |= name in each.reads and (each.compute or frame.targets[name].uav)
            usage[name].fed_back |= recalls and frame.targets[name].history
            usage[name].overdraw = max(usage[name].overdraw, 0 if each.compute else each.overdraw)
            # A pass over a mip chain reads one level and writes another.
            if name in each.reads and not each.compute and frame.targets[name].mips == 1:
                usage[name].blended_layers += each.overdraw
        fresh |= each.outputs
        written |= each.outputs
    for name, target in frame.targets.items():
        if target.uav_load is not None:
            usage[name].uav_load = target.uav_load
        usage[name].uav |= target.uav or usage[name].uav_load
    return usage
