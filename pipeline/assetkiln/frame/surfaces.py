"""A model of how much memory a target takes: its pixels, stencil and compression metadata."""

import math

from msgspec import Struct

from assetkiln.frame.description import Size, Target, target_error
from assetkiln.frame.platform import Platform, TargetFormat


class Footprint(Struct, frozen=True):
    width: int
    height: int
    mips: int
    fragments: int
    planes: dict[str, int]  # bytes, in address order

    @property
    def bytes(self) -> int:
        return sum(self.planes.values())

    def pages(self, platform: Platform) -> int:
        return -(-self.bytes // platform.page_bytes)


def size_at(target: Target, resolution: Size) -> Size:
    if target.size:
        return target.size
    scale = target.scale or 1
    across, down = scale if isinstance(scale, list) else (scale, scale)
    # Rounding first keeps 1080 * 0.1 from becoming 109.
    width, height = round(resolution[0] * across, 6), round(resolution[1] * down, 6)
    return max(math.ceil(width), 1), max(math.ceil(height), 1)


def check_shape(name: str, target: Target, resolution: Size, platform: Platform) -> None:
    longest = max(size_at(target, resolution))
    if longest > 16384:
        raise target_error(name, "scale", f"makes a side of {longest}. Keep it within 16384.")
    if target.mips > longest.bit_length():
        problem = f"its size allows {longest.bit_length()}. Use 0 for a full chain."
        raise target_error(name, "mips", problem)
    if (target.fragments or target.samples) != target.samples and not platform.eqaa:
        raise target_error(name, "fragments", f"{platform.name} has no EQAA. Remove it.")


def model_surface(
    target: Target, format: TargetFormat, size: Size, compressed: bool, platform: Platform
) -> Footprint:
    if target.use == "buffer":
        return Footprint(target.bytes or 1, 1, 1, 1, {"pixels": target.bytes or 1})
    width, height = size
    full_chain = max(size).bit_length()
    mips = min(target.mips or full_chain, full_chain)
    tile = platform.tile
    tiles = target.array * sum(
        -(-max(width >> mip, 1) // tile) * -(-max(height >> mip, 1) // tile) for mip in range(mips)
    )
    pixels = tiles * tile * tile
    fragments = target.fragments or target.samples
    multisampled = target.samples > 1

    bits = {"pixels": pixels * fragments * (format.bits - 8 * format.stencil)}
    if format.depth:
        bits["stencil"] = pixels * fragments * 8 * format.stencil
        bits["htile"] = tiles * platform.htile_bits
    else:
        bits["fmask"] = pixels * 8 * platform.fmask_bytes.get(str(target.samples), 0)
        bits["cmask"] = tiles * platform.cmask_bits * (compressed or multisampled)
    planes = {plane: -(-count // 8) for plane, count in bits.items() if count}
    return Footprint(width, height, mips, fragments, planes)


def calibrate(surface: Footprint, measured: int, modelled: int) -> Footprint:
    """Scale a surface by how far a measurement was from the model. The pixels take up the rest."""
    total = max(-(-surface.bytes * measured // modelled), 1)
    rest = {plane: size * total // surface.bytes for plane, size in surface.planes.items()}
    del rest["pixels"]
    planes = {"pixels": total - sum(rest.values()), **rest}
    return Footprint(surface.width, surface.height, surface.mips, surface.fragments, planes)
