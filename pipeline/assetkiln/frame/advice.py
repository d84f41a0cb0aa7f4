"""Compression flags, and what the engineer could change to make the frame cheaper."""

from collections.abc import Iterator, Mapping

from assetkiln.frame.description import Frame, Pass, Target
from assetkiln.frame.formats import Choice
from assetkiln.frame.needs import DRIFTING_LAYERS, shifts_hue
from assetkiln.frame.platform import Platform, TargetFormat
from assetkiln.frame.surfaces import size_at
from assetkiln.frame.usage import TargetUsage


def compression_flag(target: Target, format: TargetFormat, platform: Platform) -> str:
    """The flag that turns compression off, if the target can have one."""
    if format.depth:
        return platform.no_depth_compression
    return platform.no_color_compression * (target.samples == 1 and target.use != "buffer")


def is_compressed(
    target: Target, format: TargetFormat, usage: TargetUsage, clears_known: bool
) -> bool:
    """Single-sample colour compression only speeds up clears. Depth's is the user's to give up."""
    if target.compression is not None:
        return target.compression
    return format.depth or target.samples > 1 or usage.cleared or not clears_known


def advise(
    frame: Frame,
    choices: Mapping[str, Choice],
    usage: Mapping[str, TargetUsage],
    platform: Platform,
) -> Iterator[str]:
    formats = {name: choice.format for name, choice in choices.items()}
    yield from _on_waste(frame, formats, usage)
    yield from _on_hue(frame, formats, usage)
    flagged = [n for n, t in frame.targets.items() if compression_flag(t, formats[n], platform)]
    colors = [name for name in flagged if not formats[name].depth]
    yield from _on_color_compression(frame, colors, usage, platform.no_color_compression)
    for name in flagged:
        target, samplings = frame.targets[name], usage[name].samplings
        undecided = target.compression is None and target.samples == 1
        if formats[name].depth and undecided and samplings > 1:
            yield (
                f"target.{name}: it is decompressed {samplings} times a frame to be sampled. Try "
                f"compression = false ({platform.no_depth_compression}), which saves that."
            )
    if platform.htile_bits:
        yield from _on_depth_bounds(frame, formats, platform)


def _on_waste(
    frame: Frame, formats: Mapping[str, TargetFormat], usage: Mapping[str, TargetUsage]
) -> Iterator[str]:
    for name, target in frame.targets.items():
        if not (usage[name].read or usage[name].written):
            yield f"target.{name}: no pass uses it. Remove it, or add it to a pass."
        elif not (usage[name].read or formats[name].depth or target.outlives_frame):
            yield (
                f"target.{name}: no pass reads it, so its pages are free after its last write. "
                "Set `present` or `history` if it is used after the frame."
            )


def _on_hue(
    frame: Frame, formats: Mapping[str, TargetFormat], usage: Mapping[str, TargetUsage]
) -> Iterator[str]:
    for name, target in frame.targets.items():
        undecided = target.accumulate is None and not target.pin
        if undecided and usage[name].overdraw >= DRIFTING_LAYERS and shifts_hue(formats[name]):
            yield (
                f"target.{name}: each pixel is drawn {usage[name].overdraw:g} times, which shifts "
                "the hue of its format if they blend. Set `accumulate` to say whether they do."
            )


def _on_color_compression(
    frame: Frame, names: list[str], usage: Mapping[str, TargetUsage], flag: str
) -> Iterator[str]:
    undecided = [name for name in names if frame.targets[name].compression is None]
    if not frame.lists_clears:
        if undecided:
            yield (
                "No pass lists `clears`, so colour targets keep their CMASK. List them, and those "
                f"never cleared get {flag}."
            )
        return
    if uncleared := [name for name in undecided if not usage[name].cleared]:
        yield (
            f"Create these with {flag}, as they are never cleared and so need no CMASK and no "
            f"fast-clear eliminate: {', '.join(uncleared)}."
        )
    for name in names:
        stated, cleared = frame.targets[name].compression, usage[name].cleared
        if stated is False and cleared:
            yield f"target.{name}: compression = false slows its clear in every frame. Remove it."
        elif stated and not cleared:
            yield f"target.{name}: it is never cleared. Remove compression = true to get {flag}."


def _on_depth_bounds(
    frame: Frame, formats: Mapping[str, TargetFormat], platform: Platform
) -> Iterator[str]:
    for each in frame.passes:
        depths = [name for name in each.reads if formats[name].depth]
        if depths and (each.depth_bounds or _writes_only_tiles(frame, each, depths[0], platform)):
            verb = "finds" if each.depth_bounds else "seems to find"
            yield (
                f"pass '{each.name}': it {verb} each tile's depth bounds, which the HTile of "
                f"'{depths[0]}' already holds. Read HTile in its place, and keep that target's "
                "compression on."
            )


def _writes_only_tiles(frame: Frame, each: Pass, depth: str, platform: Platform) -> bool:
    """Whether a pass turns depth alone into images with no more than a pixel for each tile."""
    full = size_at(frame.targets[depth], frame.resolution)
    tiles = -(-full[0] // platform.tile), -(-full[1] // platform.tile)
    sizes = [size_at(frame.targets[name], frame.resolution) for name in each.writes]
    small = all(width <= tiles[0] and height <= tiles[1] for width, height in sizes)
    return len(each.reads) == 1 and bool(sizes) and small
