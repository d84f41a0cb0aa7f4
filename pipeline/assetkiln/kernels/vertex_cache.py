"""Counts how often the vertex shader runs, in meshoptimizer's model of a GPU's vertex cache."""

import cython
import numpy as np
from cython import Py_ssize_t, const_uint, uint


def count_shaded(
    corners: const_uint[::1],
    ends: cython.const_Py_ssize_t[::1],
    entries: uint,
    wave: uint,
    group: uint,
) -> np.ndarray:
    """The count for each draw. `ends` is the triangle at which each draw ends.

    The cache is a FIFO of `entries` vertices. It is emptied when a triangle's new vertices do not
    fit the `wave`, and after each `group` of triangles.

    Vertices are known by 16 bits, which keeps the table in the CPU's cache. That is exact for a
    chunk, and takes about one miss in 5,000 for a hit in a larger mesh.
    """
    counts = np.zeros(len(ends), np.int64)
    shaded: cython.longlong[::1] = counts
    entered: uint[::1] = np.zeros(0x10000, np.uint32)  # the time at which it was shaded
    now: uint = 0
    in_wave: uint
    in_group: uint
    miss: uint
    face: Py_ssize_t = 0
    with cython.nogil:
        for draw in range(ends.shape[0]):
            now += entries + 1
            in_wave = in_group = 0
            while face < ends[draw]:
                if in_group == group or in_wave + 3 > wave:
                    miss = 0
                    for corner in range(3 * face, 3 * face + 3):
                        miss += now - entered[corners[corner] & 0xFFFF] > entries
                    if in_group == group or in_wave + miss > wave:
                        shaded[draw] += in_wave
                        now += entries + 1
                        in_wave = in_group = 0
                for k in range(3):
                    vertex = corners[3 * face + k] & 0xFFFF
                    miss = now - entered[vertex] > entries
                    entered[vertex] += (now - entered[vertex]) & -miss  # a branch would mispredict
                    now += miss
                    in_wave += miss
                in_group += 1
                face += 1
            shaded[draw] += in_wave
    return counts
