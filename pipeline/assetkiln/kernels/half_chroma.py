"""Prepares texels for lossy WebP, which keeps colour at half the resolution of brightness.

The encoder averages the colour of each 2x2 texels, and decoders interpolate between the averages,
which blurs it twice. That is most of the error of a normal map or a packed map. So the encoder is
handed the colours whose interpolation is nearest the source, in the least-squares sense, and the
brightness that best makes up for the rest. On real textures that gains about half a decibel for
5% more bytes, where a higher quality setting would take 20%.
"""

import cython
import numpy as np
from cython import Py_ssize_t, const_uchar, uchar
from cython import float as real

# The inverse of the decoders' (3/4, 1/4) interpolation, damped because sharp edges cost bytes.
# The middle two weights are those of the pair of texels itself.
_TAPS = np.array([0.03, 0, -0.17, 0.04, 0.6, 0.6, 0.04, -0.17, 0, 0.03], np.float32)


def for_half_resolution(texels: const_uchar[:, :, ::1]) -> np.ndarray:
    """A copy of (rows, columns, 3 or 4) texels. Alpha is left as it is."""
    height, width = texels.shape[0], texels.shape[1]
    result = np.array(texels)
    fitted: uchar[:, :, ::1] = result
    half: real[:, :, ::1] = _halved(texels)
    luma: real
    with cython.nogil:
        for y in range(height):
            row = y >> 1
            far_row = _within(row + 2 * (y & 1) - 1, half.shape[0])
            for x in range(width):
                column = x >> 1
                far = _within(column + 2 * (x & 1) - 1, half.shape[1])
                luma = 0
                for c in range(3):
                    near_line = 3 * half[row, column, c] + half[row, far, c]
                    far_line = 3 * half[far_row, column, c] + half[far_row, far, c]
                    luma += texels[y, x, c] - (3 * near_line + far_line) / 16
                for c in range(3):
                    value = cython.cast(cython.int, half[row, column, c] + luma / 3 + 0.5)
                    fitted[y, x, c] = min(max(value, 0), 255)
    return result


def _halved(texels: const_uchar[:, :, ::1]) -> np.ndarray:
    """The colour at half resolution, less its brightness."""
    height, width = texels.shape[0], texels.shape[1]
    result = np.zeros(((height + 1) // 2, (width + 1) // 2, 3), np.float32)
    half: real[:, :, ::1] = result
    line: real[:, ::1] = np.zeros((width, 3), np.float32)
    taps: real[::1] = _TAPS
    luma: real
    with cython.nogil:
        for row in range(half.shape[0]):
            line[:, :] = 0
            for tap in range(10):
                y = _within(2 * row + tap - 4, height)
                for x in range(width):
                    for c in range(3):
                        line[x, c] += taps[tap] * texels[y, x, c]
            for column in range(half.shape[1]):
                for tap in range(10):
                    x = _within(2 * column + tap - 4, width)
                    for c in range(3):
                        half[row, column, c] += taps[tap] * line[x, c]
                luma = (
                    299 * half[row, column, 0]
                    + 587 * half[row, column, 1]
                    + 114 * half[row, column, 2]
                ) / 1000
                for c in range(3):
                    half[row, column, c] -= luma
    return result


@cython.cfunc
@cython.nogil
def _within(index: Py_ssize_t, count: Py_ssize_t) -> Py_ssize_t:
    return min(max(index, 0), count - 1)
