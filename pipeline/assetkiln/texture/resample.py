"""Resizes linear values, held as float32 (rows, channels, columns).

The image's edges stay at UV 0 and 1. Shrinking averages exactly the area under each new texel: it
keeps the mean at odd sizes, cannot ring, and never reads past an edge, so it suits tiling and
clamped textures alike.
"""

import numpy as np

from assetkiln.texture.strips import Array, Strips

_PIECE_TEXELS = 1 << 17


def resized(image: Strips, width: int, height: int) -> Strips:
    # Halving first bounds the number of taps, however far the image shrinks.
    if image.width > 4 * width or image.height > 4 * height:
        halved = max(image.width // 2, width), max(image.height // 2, height)
        return resized(resized(image, *halved), width, height)
    if (width, height) == (image.width, image.height):
        return image
    across, down = _Axis(image.width, width), _Axis(image.height, height)

    def piece(top: int, bottom: int) -> Array:
        shorter = down.apply(image.rows(*down.reach(top, bottom)), 0, top, bottom)
        return across.apply(shorter, 2, 0, width)

    def rows(top: int, bottom: int) -> Array:
        # The rows beneath come in pieces, or each halving in a chain would double them.
        step = max(_PIECE_TEXELS // image.width, 1)
        pieces = [piece(row, min(row + step, bottom)) for row in range(top, bottom, step)]
        return np.concatenate(pieces) if len(pieces) > 1 else pieces[0]

    return Strips(width, height, rows)


class _Axis:
    """For each new texel along one axis, the old texels that it reads and their weights."""

    def __init__(self, old: int, new: int) -> None:
        self.halves = old == 2 * new
        self.cubic = new > old and new % old != 0
        if not self.halves:
            taps, weights = (_cubic if self.cubic else _area)(old, new)
            self.taps, self.weights = taps.clip(0, old - 1), weights.astype(np.float32)

    def reach(self, start: int, stop: int) -> tuple[int, int]:
        if self.halves:
            return 2 * start, 2 * stop
        return int(self.taps[0, start]), int(self.taps[-1, stop - 1]) + 1

    def apply(self, values: Array, axis: int, start: int, stop: int) -> Array:
        """New texels `start` to `stop`, given the old ones within their reach."""
        if self.halves:
            along = (slice(None),) * axis
            sums: Array = values[*along, 0::2] + values[*along, 1::2]
            sums *= 0.5
            return sums
        taps = self.taps[:, start:stop] - self.taps[0, start]
        weights = self.weights[:, start:stop].reshape(len(taps), -1, *(1,) * (2 - axis))
        read = [values.take(tap, axis, mode="clip") for tap in taps]
        result: Array = read[0] * weights[0]
        for texels, weight in zip(read[1:], weights[1:], strict=True):
            result += texels * weight
        if self.cubic:  # staying between the two nearest texels stops halos around a sun or an edge
            np.clip(result, np.minimum(read[1], read[2]), np.maximum(read[1], read[2]), out=result)
        return result


def _area(old: int, new: int) -> tuple[Array, Array]:
    starts = np.arange(new) * old  # in units of 1 / (old * new), so that overlaps are exact
    count = ((starts + old - 1) // new - starts // new).max() + 1
    taps = starts // new + np.arange(count)[:, None]
    overlap = np.minimum((taps + 1) * new, starts + old) - np.maximum(taps * new, starts)
    return taps, overlap.clip(0) / old


def _cubic(old: int, new: int) -> tuple[Array, Array]:
    """Catmull-Rom, which keeps the sharpness that a slight stretch would otherwise lose."""
    centres = (np.arange(new) + 0.5) * old / new - 0.5
    taps = np.floor(centres).astype(int) + np.arange(-1, 3)[:, None]
    d = np.abs(taps - centres)
    return taps, np.where(d < 1, (1.5 * d - 2.5) * d * d + 1, ((2.5 - 0.5 * d) * d - 4) * d + 2)
