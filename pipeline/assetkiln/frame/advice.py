"""Compression flags, and what the engineer could change to make the frame cheaper."""

from collections.abc import Iterator, Mapping

from assetkiln.frame.description import Frame, Pass, Target
from assetkiln.frame.formats import Choice
from assetkiln.frame.platform import Format, Platform
from assetkiln.frame.surfaces import size_at
from assetkiln.frame.usage import Usage


def compression_flag(target: Target, format: Format, platform: Platform) -> str:
    """The flag that turns compression off, if the target can have one."""
    if format.depth:
        return platform.no_depth_compression
    return platform.no_color_compression * (target.samples == 1 and target.use != "buffer")


def is_compressed(target: Target, format: Format, usage: Usage, clears_known: bool) -> bool:
    """Single-sample colour compression only speeds up clears. Depth's is the user's to give up."""
    if target.compression is not None:
        return target.compression
    return format.depth or target.samples > 1 or usage.cleared or not clears_known


def advise(
    frame: Frame, choices: Mapping[str, Choice], usage: Mapping[str, Usage], platform: Platform
) -> Iterator[str]:
    clears_known = any(each.clears for each in frame.passes)
    unsure = False
    for name, target in frame.targets.items():
        format, used = choices[name].format, usage[name]
        flag = compression_flag(target, format, platform)
        unsure |= bool(flag) and not format.depth and target.compression is None
        if not (used.read or used.written):
            yield f"target.{name}: no pass uses it. Remove it, or add it to a pass."
        elif not (used.read or format.depth or target.outlives_frame):
            yield (
                f"target.{name}: no pass reads it, so its pages are free after its last write. "
                "Set `present` or `history` if it is used after the frame."
            )
        if flag and (tip := _compression_tip(target, format, used, flag, clears_known)):
            yield f"target.{name}: {tip}"
    if unsure and not clears_known:
        yield (
            "No pass lists `clears`, so all colour targets keep their CMASK. List them, and those "
            f"never cleared get {platform.no_color_compression}."
        )
    for each in frame.passes if platform.htile_bits else ():
        depths = [name for name in each.reads if choices[name].format.depth]
        if depths and (each.depth_bounds or _writes_only_tiles(frame, each, depths[0], platform)):
            verb = "finds" if each.depth_bounds else "seems to find"
            yield (
                f"pass '{each.name}': it {verb} each tile's depth bounds, which the HTile of "
                f"'{depths[0]}' already holds. Read HTile in its place, and keep that target's "
                "compression on."
            )


def _compression_tip(
    target: Target, format: Format, used: Usage, flag: str, clears_known: bool
) -> str:
    if format.depth:
        if target.compression is None and target.samples == 1 and used.samplings > 1:
            return (
                f"it is decompressed {used.samplings} times a frame to be sampled. Time "
                f"compression = false ({flag}), which saves that."
            )
    elif target.compression is False and used.cleared:
        return "it is cleared every frame, which is slow with compression = false. Remove that."
    elif target.compression is not False and clears_known and not used.cleared:
        action = "Remove compression = true for" if target.compression else "Create it with"
        return f"it is never cleared. {action} {flag}: no CMASK, and no fast-clear eliminate."
    return ""


def _writes_only_tiles(frame: Frame, each: Pass, depth: str, platform: Platform) -> bool:
    """Whether a pass turns depth alone into images with no more than a pixel for each tile."""
    full = size_at(frame.targets[depth], frame.resolution)
    tiles = -(-full[0] // platform.tile), -(-full[1] // platform.tile)
    sizes = [size_at(frame.targets[name], frame.resolution) for name in each.writes]
    small = all(width <= tiles[0] and height <= tiles[1] for width, height in sizes)
    return len(each.reads) == 1 and bool(sizes) and small
