"""Prepares texels for lossy WebP, which keeps colour at half the resolution of brightness.

The encoder averages the colour of each 2x2 texels, and decoders interpolate between the averages,
which blurs it twice. That is most of the error of a normal map or a packed map. So the encoder is
handed the colours whose interpolation is nearest the source, in the least-squares sense, and the
brightness that best makes up for the rest. On real textures that gains about half a
decibel for 5% more bytes, where a higher quality setting would take 20%.
"""

import numpy as np

from assetkiln.texture.strips import Array, Strips

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
# The inverse of the decoders' (3/4, 1/4) interpolation, damped because sharp edges cost bytes.
# The weights are by distance from the middle of a pair, and are the same on each side.
_TAPS = {0: 0.6, 1: 0.04, 2: -0.17, 4: 0.03}
_MARGIN = 8


def for_half_resolution(texels: Array) -> Array:
    """A copy of (rows, columns, 3 or 4) uint8. Alpha is left as it is."""
    height, width = texels.shape[:2]

    def strip(top: int, bottom: int) -> Array:
        rows = np.arange(top - top % 2 - _MARGIN, bottom + bottom % 2 + _MARGIN)
        columns = np.arange(-_MARGIN, width + width % 2 + _MARGIN)
        wide = texels[..., :3].take(rows, 0, mode="clip").take(columns, 1, mode="clip")
        fitted = _fitted(wide.transpose(2, 0, 1).astype(np.float32, order="C"))
        result: Array = texels[top:bottom].copy()
        result[..., :3] = fitted[:, top % 2 :][:, : bottom - top, :width].transpose(1, 2, 0)
        return result

    return Strips(width, height, strip).array()


def _fitted(planes: Array) -> Array:
    """(3, rows, columns) with a margin, to the same without it."""
    half = _halved(_halved(planes).swapaxes(1, 2)).swapaxes(1, 2)
    half -= _LUMA[0] * half[0] + _LUMA[1] * half[1] + _LUMA[2] * half[2]
    shown = _doubled(_doubled(half.swapaxes(1, 2)).swapaxes(1, 2))
    luma = (planes[:, _MARGIN:-_MARGIN, _MARGIN:-_MARGIN] - shown).mean(axis=0)
    fitted: Array = half[:, 1:-1, 1:-1].repeat(2, 1).repeat(2, 2) + luma
    np.rint(fitted, out=fitted)
    return fitted.clip(0, 255)


def _halved(planes: Array) -> Array:
    """Along the rows, leaving a margin of one."""
    first, end = _MARGIN - 2, planes.shape[1] - _MARGIN + 2
    total = np.zeros_like(planes[:, first:end:2], order="C")
    for far, tap in _TAPS.items():
        before, after = planes[:, first - far : end - far], planes[:, first + far : end + far]
        total += tap * (before[:, ::2] + after[:, 1::2])
    return total


def _doubled(planes: Array) -> Array:
    """Along the rows, as a decoder does it, using up the margin."""
    near = 0.75 * planes[:, 1:-1]
    pairs = [near + 0.25 * planes[:, :-2], near + 0.25 * planes[:, 2:]]
    return np.stack(pairs, axis=2).reshape(len(planes), -1, planes.shape[2])
