"""The hardware that a frame is planned for. Every figure is data, so that users can replace it."""

import os
import re
from functools import cache
from typing import Annotated, Any

from msgspec import Meta, Struct, field
from msgspec.structs import replace

from assetkiln.errors import AssetError
from assetkiln.frame.channels import Channel, channel
from assetkiln.frame.description import convert_named
from assetkiln.tables import convert, parse_toml

Bandwidth = Annotated[float, Meta(ge=0.1, le=1e6)]
Small = Annotated[int, Meta(ge=0, le=256)]


class TargetFormat(Struct, frozen=True, forbid_unknown_fields=True):
    dxgi: Annotated[int, Meta(ge=0, le=0xFFFF)]
    layout: str = field(name="channels")  # in the order red, green, blue, alpha
    padded_bits: Small = field(name="bits", default=0)  # if it takes more than its channels
    depth: bool = False
    stencil: bool = False
    uav: bool = False
    uav_load: bool = True  # if it is a UAV: whether a shader can read that too
    display: bool = False
    proposed: bool = True  # false: only for targets that have it, or its sRGB twin, today
    avoid: str = ""  # why it is never chosen

    def __post_init__(self) -> None:
        if not 1 <= len(self.channels) <= 4:
            raise ValueError("a format has one to four channels")

    @property
    def channels(self) -> tuple[Channel, ...]:
        return _channels(self.layout)

    @property
    def bits(self) -> int:
        """Per sample, with the stencil plane."""
        return (self.padded_bits or sum(each.bits for each in self.channels)) + 8 * self.stencil


class Platform(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    dram_gb_per_s: Bandwidth
    formats: dict[str, TargetFormat] = field(name="format")
    without_formats: list[str] = []
    without_uav_loads: list[str] = []
    esram_pages: Annotated[int, Meta(ge=0, le=16384)] = 0
    page_bytes: Annotated[int, Meta(ge=4096, le=2**30)] = 65536
    esram_gb_per_s: Bandwidth = 109
    esram_both_ways_gb_per_s: Bandwidth = 204
    eqaa: bool = False
    tile: Annotated[int, Meta(ge=1, le=256)] = 1
    cmask_bits: Small = 0
    htile_bits: Small = 0
    fmask_bytes: dict[str, Small] = {}
    no_color_compression: str = ""
    no_depth_compression: str = ""

    def __post_init__(self) -> None:
        for name in self.formats:
            if not re.fullmatch(r"[A-Z0-9_]+", name):
                raise ValueError(f"format '{name}' must be named in capitals, digits and _")

    def has(self, name: str) -> bool:
        return name in self.formats and name not in self.without_formats


def load_platform(name: str = "xbox-one", changes: bytes | memoryview = b"") -> Platform:
    """A shipped platform, under the keys of the user's own description."""
    table: dict[str, Any] = {}
    for layer in (_shipped("pc"), _shipped(name), parse_toml(changes)):
        formats = layer.get("format", {})
        if not isinstance(formats, dict):
            raise AssetError("`format` must be a table, such as [format.R8_UNORM].")
        table = table | layer | {"format": table.get("format", {}) | formats}
    platform = convert(convert_named(table, "format", TargetFormat), Platform)
    for each in platform.formats.keys() & platform.without_uav_loads:
        platform.formats[each] = replace(platform.formats[each], uav_load=False)
    return platform


@cache
def console_formats() -> dict[str, TargetFormat]:
    """A frame may name these as today's format, even when it is planned for a PC."""
    return load_platform("xbox-one").formats


@cache
def _shipped(name: str) -> dict[str, Any]:
    with open(os.path.join(os.path.dirname(__file__), "platforms", f"{name}.toml"), "rb") as file:
        return parse_toml(file.read())


@cache
def _channels(layout: str) -> tuple[Channel, ...]:
    return tuple(map(channel, layout.split()))
