"""Poses a hierarchy twice over, and measures how far apart the two poses put each node's box.

Parents come before their children. `tracks` has the column of each node's translation, rotation
and scale in the samples, or -1 where `rest` (three rows of four) holds it. A node with no track
has its matrix there instead.
"""

import cython
import numpy as np
from cython import Py_ssize_t, const_double, const_float, const_longlong, double, p_const_double
from cython.cimports.libc.math import sqrt

from assetkiln.kernels._keys import ROTATION, mix, normalize
from assetkiln.kernels._matrices import compose, furthest_corner, multiply


def sample(
    table: const_longlong[:, ::1],
    times: const_float[::1],
    values: const_float[::1],
    moments: const_double[::1],
) -> np.ndarray:
    """(moments, tracks, 4): tracks as keyframes.py takes them, at moments that ascend."""
    result = np.zeros((moments.shape[0], table.shape[0], 4))
    out: double[:, :, ::1] = result
    a = cython.declare(double[4])
    b = cython.declare(double[4])
    with cython.nogil:
        for track in range(table.shape[0]):
            first, last, width = table[track, 2], table[track, 3] - 1, table[track, 5]
            key: Py_ssize_t = 0
            beyond: Py_ssize_t = last + 1
            while beyond > key + 1:
                if times[first + (key + beyond) // 2] <= moments[0]:
                    key = (key + beyond) // 2
                else:
                    beyond = (key + beyond) // 2
            for row in range(moments.shape[0]):
                while key < last and times[first + key + 1] <= moments[row]:
                    key += 1
                at = table[track, 4] + key * width
                for i in range(width):
                    a[i] = values[at + i]
                if table[track, 0] == ROTATION:
                    normalize(a)
                share: double = moments[row] - times[first + key]
                if share > 0 and key < last and not table[track, 1]:
                    share /= cython.cast(double, times[first + key + 1]) - times[first + key]
                    for i in range(width):
                        b[i] = values[at + width + i]
                    if table[track, 0] == ROTATION:
                        normalize(b)
                    mix(a, b, share, width, table[track, 0] == ROTATION, a)
                for i in range(width):
                    out[row, track, i] = a[i]
    return result


def strays(
    parents: const_longlong[::1],
    tracks: const_longlong[:, ::1],
    rest: const_double[:, :, ::1],
    boxes: const_double[:, :, ::1],
    exact: const_double[:, :, ::1],
    near: const_double[:, :, ::1],
) -> np.ndarray:
    """For each node, the furthest that a corner of its box (centre, half sides) is ever off."""
    result = np.zeros(parents.shape[0])
    worst: double[::1] = result
    worlds: double[:, :, ::1] = np.empty((parents.shape[0], 2, 12))
    local = cython.declare(double[12])
    parts = cython.declare(p_const_double[3])
    node: Py_ssize_t
    with cython.nogil:
        for moment in range(exact.shape[0]):
            for node in range(parents.shape[0]):
                for side in range(2):
                    for i in range(3):
                        column = tracks[node, i]
                        if column < 0:
                            parts[i] = cython.address(rest[node, i, 0])
                        elif side:
                            parts[i] = cython.address(near[moment, column, 0])
                        else:
                            parts[i] = cython.address(exact[moment, column, 0])
                    if tracks[node, 0] & tracks[node, 1] & tracks[node, 2] < 0:
                        for i in range(12):
                            local[i] = parts[0][i]
                    else:
                        compose(parts[0], parts[1], parts[2], local)
                    world = cython.address(worlds[node, side, 0])
                    if parents[node] < 0:
                        for i in range(12):
                            world[i] = local[i]
                    else:
                        multiply(cython.address(worlds[parents[node], side, 0]), local, world)

                was, box = cython.address(worlds[node, 0, 0]), cython.address(boxes[node, 0, 0])
                worst[node] = max(worst[node], furthest_corner(was, was + 12, box))
    return result


def travels(
    parents: const_longlong[::1],
    tracks: const_longlong[:, ::1],
    spans: const_double[:, ::1],
    samples: const_double[:, :, ::1],
) -> np.ndarray:
    """From each sample to the next, the most that the tracks along any one chain move, added up.

    That is in radians for a rotation, and for the others as a share of the node's `spans`.
    """
    result = np.zeros(samples.shape[0] - 1)
    most: double[::1] = result
    chain: double[::1] = np.empty(parents.shape[0])
    with cython.nogil:
        for moment in range(samples.shape[0] - 1):
            for node in range(parents.shape[0]):
                chain[node] = chain[parents[node]] if parents[node] >= 0 else 0
                for kind in range(3):
                    column = tracks[node, kind]
                    if column >= 0:
                        less: double = 0
                        more: double = 0
                        for i in range(4 if kind == 1 else 3):
                            a, b = samples[moment, column, i], samples[moment + 1, column, i]
                            less += (a - b) * (a - b)
                            more += (a + b) * (a + b)
                        if kind == 1:  # an arc of up to a quarter turn is under 1.12 chords
                            chain[node] += 2.24 * sqrt(min(less, more))
                        else:
                            chain[node] += sqrt(less) / spans[node, kind]
                most[moment] = max(most[moment], chain[node])
    return result
