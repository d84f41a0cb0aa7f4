"""Draws triangles and dots with a depth test, in NumPy.

A pixel is one word, with nearness above a byte of colour, so the depth test is a maximum and the
order of drawing never matters. Work comes in blocks, and stops when its allowance is spent.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from assetkiln.mesh.arrays.blocks import ranges
from assetkiln.mesh.scene import Array

NEAREST = 1 << 22  # z runs from 0 to this; the word has as much again for rounding
_BLOCK = 1 << 14  # so that temporaries stay in the cache
_ALLOWANCE = 1 << 28  # rows and pixels


class Canvas:
    """x runs right and y down, in pixels. What leaves the canvas is cut off."""

    def __init__(self, width: int, height: int):
        self.width, self.height = width, height
        self.words = np.zeros((height, width), np.uint32)
        self.allowance = _ALLOWANCE

    def dots(self, x: Array, y: Array, z: Array, colors: Array, size: int) -> None:
        inside = (x >= 0) & (x < self.width - size) & (y >= 0) & (y < self.height - size)
        places = y[inside].astype(np.intp) * self.width + x[inside].astype(np.intp)
        words = (_words(z) | colors)[inside]
        for down in range(size):
            for across in range(size):
                np.maximum.at(self.words.ravel(), places + down * self.width + across, words)

    def triangles(self, corners: Array, colors: Array) -> None:
        """`corners` is (axis, corner, triangle). They cover the pixels whose centres they hold."""
        tops, heights = _covered(corners[1].min(axis=0), corners[1].max(axis=0), self.height)
        for block in self._blocks(heights, cost=12):
            owners = np.repeat(np.arange(block.start, block.stop), heights[block])
            rows = tops[owners] + ranges(0, heights[block])
            self._rows(corners.take(owners, axis=2), rows, colors[owners])

    def _rows(self, corners: Array, rows: Array, colors: Array) -> None:
        """Fill one row of each triangle, between the two edges that cross it."""
        (x, y, z), level = corners, rows.astype(np.float32) + 0.5
        above, after = y <= level, [1, 2, 0]
        with np.errstate(all="ignore"):
            along = (level - y) / (y[after] - y)
            xs, zs = x + along * (x[after] - x), z + along * (z[after] - z)
        crosses = above != above[after]
        xa, za = (np.where(crosses[0], each[0], each[1]) for each in (xs, zs))
        xb, zb = (np.where(crosses[2], each[2], each[1]) for each in (xs, zs))

        lefts, widths = _covered(np.minimum(xa, xb), np.maximum(xa, xb), self.width)
        kept = np.flatnonzero(widths)
        xa, xb, za, zb, lefts = (each[kept] for each in (xa, xb, za, zb, lefts))
        slopes = (zb - za) / (xb - xa)
        words = _words(za + (lefts + 0.5 - xa) * slopes) | colors[kept]
        steps = slopes.clip(-NEAREST, NEAREST).astype(np.int32).view(np.uint32) << 8
        self._spans(rows[kept] * self.width + lefts, widths[kept], words, steps)

    def _spans(self, starts: Array, widths: Array, words: Array, steps: Array) -> None:
        for block in self._blocks(widths, cost=1):
            lengths = widths[block]
            across = ranges(0, lengths)
            values = words[block].repeat(lengths)
            values += steps[block].repeat(lengths) * across.astype(np.uint32)  # wraps to subtract
            np.maximum.at(self.words.ravel(), starts[block].repeat(lengths) + across, values)

    def _blocks(self, sizes: Array, cost: int) -> Iterator[slice]:
        """Runs of items whose sizes add up to about one block."""
        ends = sizes.cumsum()
        cuts = ends.searchsorted(np.arange(_BLOCK, ends[-1] if len(ends) else 0, _BLOCK))
        for start, stop in pairwise([0, *cuts.tolist(), len(sizes)]):
            if self.allowance <= 0:
                return
            self.allowance -= cost * int(sizes[start:stop].sum())
            yield slice(start, stop)


def _covered(low: Array, high: Array, size: int) -> tuple[Array, Array]:
    """The first pixel whose centre is in each range, and how many are."""
    first, stop = (np.ceil(end.clip(0, size) - 0.5).astype(np.intp) for end in (low, high))
    return first, stop - first


def _words(z: Array) -> Array:
    return (z + NEAREST // 2).astype(np.uint32) << 8
