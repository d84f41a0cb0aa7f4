"""Every decision about one texture. Once it is made, the rest is arithmetic."""

from typing import Literal

from msgspec import Struct

from assetkiln.texture.details import Exactness
from assetkiln.texture.formats import TextureFormat
from assetkiln.texture.settings import Role
from assetkiln.texture.strips import Array

Alpha = Literal["none", "opacity", "data"]


class TexturePlan(Struct, frozen=True):
    role: Role
    format: TextureFormat
    width: int
    height: int
    mips: int
    alpha: Alpha = "none"
    weighted: bool = False  # alpha is surely opacity, so it weights the colour when filtering
    cutoff: float | None = None  # the alpha test whose coverage the mips keep
    bleed: bool = False  # nothing reads the colour of clear texels, so it may be replaced
    bleed_top: bool = True  # or only in the mips that we make
    premultiply: bool = False
    signed: bool = False  # the source's floats go below zero on purpose
    rebuild_z: bool = False  # a normal map that holds only X and Y
    flip_green: bool = False
    exact: Exactness | None = None  # what it is, if a lossy format would harm that

    def keeps(self, source: Array) -> bool:
        """Whether the source's own numbers are the ones to encode, at its own size."""
        if source.dtype != self.format.dtype or self.premultiply:
            return False
        if self.role == "normal":
            return not (self.format.codec or self.flip_green or self.rebuild_z)
        return source.dtype.kind == "u" and self.role != "hdr"
