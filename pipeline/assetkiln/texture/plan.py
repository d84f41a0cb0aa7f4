"""Every decision about one texture. Once it is made, the rest is arithmetic."""

from typing import Literal

from msgspec import Struct

from assetkiln.texture.formats import TextureFormat
from assetkiln.texture.settings import Role

Alpha = Literal["none", "opacity", "data"]


class TexturePlan(Struct, frozen=True):
    role: Role
    format: TextureFormat
    width: int
    height: int
    mips: int
    alpha: Alpha = "none"  # opacity weights the colour when filtering; data is a channel like any
    cutoff: float | None = None  # the alpha test whose coverage the mips keep
    bleed: bool = False  # nothing reads the colour of clear texels, so it may be replaced
    premultiply: bool = False
    signed: bool = False  # the source's floats go below zero on purpose
    rebuild_z: bool = False  # a normal map that holds only X and Y
    flip_green: bool = False
