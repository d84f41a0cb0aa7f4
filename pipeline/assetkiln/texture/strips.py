"""Images that are computed a strip at a time, so that memory stays bounded at any size.

Strips depend on the image's size alone, never on the number of threads, so neither do results.
"""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from assetkiln.parallel import parallel_map

Array = NDArray[Any]
T = TypeVar("T")

STRIP_TEXELS = 1 << 16  # a strip's floats then stay in the CPU's cache


class Strips(Struct, frozen=True):
    width: int
    height: int
    rows: Callable[[int, int], Array]  # from `top` up to `bottom`, on axis 0; not to be modified

    @staticmethod
    def of(texels: Array) -> "Strips":
        """The strips of an array of (height, width, channels)."""
        return Strips(texels.shape[1], texels.shape[0], lambda top, bottom: texels[top:bottom])

    def ranges(self, block: int = 4) -> list[tuple[int, int]]:
        """Ranges of rows that hold whole blocks."""
        block = math.lcm(block, 4)
        step = max(STRIP_TEXELS // self.width // block, 1) * block
        return [(top, min(top + step, self.height)) for top in range(0, self.height, step)]

    def each(self, function: Callable[[Array, int], T], block: int = 4) -> list[T]:
        """`function(rows, top)` of every strip, on all cores."""
        return parallel_map(lambda strip: function(self.rows(*strip), strip[0]), self.ranges(block))

    def then(self, function: Callable[[Array, int], Array]) -> "Strips":
        """The image whose strips are `function(rows, top)`."""
        return Strips(self.width, self.height, lambda a, b: function(self.rows(a, b), a))

    def array(self) -> Array:
        if len(self.ranges()) == 1:
            return self.rows(0, self.height)
        first = self.rows(0, 1)
        whole = np.empty((self.height, *first.shape[1:]), first.dtype)
        self.each(lambda rows, top: np.copyto(whole[top : top + len(rows)], rows))
        return whole

    def kept(self) -> "Strips":
        """The same image, computed once and now."""
        whole = self.array()
        return Strips(self.width, self.height, lambda top, bottom: whole[top:bottom])
