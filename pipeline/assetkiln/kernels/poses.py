"""Poses a hierarchy twice over, and measures how far apart the two poses put each node's box.

Parents come before their children. `tracks` has the column of each node's translation, rotation
and scale in the samples, or -1 where `rest` (three rows of four) holds it. A node with no track
has its matrix there instead.
"""

import cython
import numpy as np
from cython import Py_ssize_t, const_double, const_longlong, double, p_const_double, p_double
from cython.cimports.libc.math import sqrt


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
    apart = cython.declare(double[12])  # its columns: what each half side adds, and the centre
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
                        _compose(parts[0], parts[1], parts[2], local)
                    world = cython.address(worlds[node, side, 0])
                    if parents[node] < 0:
                        for i in range(12):
                            world[i] = local[i]
                    else:
                        _multiply(cython.address(worlds[parents[node], side, 0]), local, world)

                for i in range(12):
                    apart[i] = worlds[node, 1, i] - worlds[node, 0, i]
                for row in range(3):
                    for i in range(3):
                        apart[4 * row + 3] += apart[4 * row + i] * boxes[node, 0, i]
                        apart[4 * row + i] *= boxes[node, 1, i]
                for corner in range(8):
                    squared: double = 0
                    for row in range(3):
                        off: double = apart[4 * row + 3]
                        for i in range(3):
                            off += apart[4 * row + i] if corner >> i & 1 else -apart[4 * row + i]
                        squared += off * off
                    worst[node] = max(worst[node], squared)
    return np.sqrt(result)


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


@cython.cfunc
@cython.nogil
@cython.inline
def _compose(
    move: p_const_double, turn: p_const_double, scale: p_const_double, out: p_double
) -> cython.void:
    x, y, z, w = turn[0], turn[1], turn[2], turn[3]
    out[0], out[1], out[2] = 1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w)
    out[4], out[5], out[6] = 2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w)
    out[8], out[9], out[10] = 2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y)
    for row in range(3):
        for i in range(3):
            out[4 * row + i] *= scale[i]
        out[4 * row + 3] = move[row]


@cython.cfunc
@cython.nogil
@cython.inline
def _multiply(a: p_double, b: p_double, out: p_double) -> cython.void:
    for row in range(3):
        x, y, z = a[4 * row], a[4 * row + 1], a[4 * row + 2]
        for i in range(4):
            out[4 * row + i] = x * b[i] + y * b[4 + i] + z * b[8 + i]
        out[4 * row + 3] += a[4 * row + 3]
