"""Compares two images of 8-bit texels, a 4x4 block at a time."""

import cython
import numpy as np
from cython import Py_ssize_t, const_uchar, const_uint, uint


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
