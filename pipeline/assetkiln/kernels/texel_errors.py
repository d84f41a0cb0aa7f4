"""Compares two images of 8-bit texels."""

import cython
import numpy as np
from cython import Py_ssize_t, const_uchar, const_uint, uint
from cython import float as real
from cython.cimports.libc.math import sqrtf


def block_errors(
    wanted: const_uchar[:, ::1], got: const_uchar[:, ::1], channels: Py_ssize_t
) -> np.ndarray:
    """The sum of squared differences in each block. A row holds `channels` bytes for each texel."""
    height, length = wanted.shape[0], wanted.shape[1]
    across = (length // channels + 3) // 4
    result = np.empty(((height + 3) // 4, across), np.uint32)
    errors: uint[:, ::1] = result
    columns: uint[::1] = np.zeros(across * 4 * channels, np.uint32)  # over the rows of a block
    difference: cython.short
    total: uint
    with cython.nogil:
        for band in range(errors.shape[0]):
            for x in range(length):
                columns[x] = 0
            for y in range(4 * band, min(4 * band + 4, height)):
                for x in range(length):
                    difference = wanted[y, x] - got[y, x]
                    columns[x] += cython.cast(cython.ushort, difference * difference)
            for block in range(across):
                total = 0
                for channel in range(channels):
                    x = 4 * (block * channels + channel)
                    total += columns[x] + columns[x + 1] + columns[x + 2] + columns[x + 3]
                errors[band, block] = total
    return result


def moved_alpha(wanted: const_uint[:, ::1], got: const_uint[:, ::1]) -> int:
    """How many RGBA texels were wholly opaque or wholly clear, and are not so any more."""
    count: uint = 0
    alpha: uint
    with cython.nogil:
        for y in range(wanted.shape[0]):
            for x in range(wanted.shape[1]):
                alpha = wanted[y, x] >> 24
                count += ((alpha == 0) | (alpha == 255)) & (alpha != got[y, x] >> 24)
    return count


def half_chords(wanted: const_uchar[:, :, ::1], got: const_uchar[:, :, ::1]) -> np.ndarray:
    """The sine of half the angle between each two normals. With two channels, Z is rebuilt."""
    height, width, channels = wanted.shape[0], wanted.shape[1], wanted.shape[2]
    result = np.empty((height, width), np.float32)
    sines: real[:, ::1] = result
    rows: real[:, :, ::1] = np.empty((2, 3, width), np.float32)
    one: real = 1
    scale: real = 2 / 255.0
    flat: real
    a: real
    b: real
    d: real
    with cython.nogil:
        for y in range(height):
            for c in range(min(channels, 3)):
                for x in range(width):
                    rows[0, c, x] = wanted[y, x, c] * scale - one
                    rows[1, c, x] = got[y, x, c] * scale - one
            for k in range(2):
                for x in range(width if channels == 2 else 0):
                    flat = one - rows[k, 0, x] * rows[k, 0, x] - rows[k, 1, x] * rows[k, 1, x]
                    rows[k, 2, x] = sqrtf(flat if flat > 0 else 0)
                for x in range(width):
                    a, b, d = rows[k, 0, x], rows[k, 1, x], rows[k, 2, x]
                    flat = cython.cast(real, 0.5) / sqrtf(a * a + b * b + d * d)
                    rows[k, 0, x], rows[k, 1, x], rows[k, 2, x] = a * flat, b * flat, d * flat
            for x in range(width):
                a, b = rows[0, 0, x] - rows[1, 0, x], rows[0, 1, x] - rows[1, 1, x]
                d = rows[0, 2, x] - rows[1, 2, x]
                flat = sqrtf(a * a + b * b + d * d)
                sines[y, x] = flat if flat < one else one
    return result
