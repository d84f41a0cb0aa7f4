"""Affine matrices, as three rows of four."""

import cython
from cython import double, p_const_double, p_double
from cython.cimports.libc.math import sqrt


@cython.cfunc
@cython.nogil
@cython.inline
def compose(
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
def multiply(a: p_const_double, b: p_const_double, out: p_double) -> cython.void:
    for row in range(3):
        x, y, z = a[4 * row], a[4 * row + 1], a[4 * row + 2]
        for i in range(4):
            out[4 * row + i] = x * b[i] + y * b[4 + i] + z * b[8 + i]
        out[4 * row + 3] += a[4 * row + 3]


@cython.cfunc
@cython.nogil
@cython.inline
def furthest_corner(a: p_const_double, b: p_const_double, box: p_const_double) -> double:
    """How far apart they put any corner of a box, which is a centre and then half sides."""
    apart = cython.declare(double[12])  # its columns: what each half side adds, and the centre
    for i in range(12):
        apart[i] = b[i] - a[i]
    for row in range(3):
        for i in range(3):
            apart[4 * row + 3] += apart[4 * row + i] * box[i]
            apart[4 * row + i] *= box[3 + i]
    worst: double = 0
    for corner in range(8):
        squared: double = 0
        for row in range(3):
            off: double = apart[4 * row + 3]
            for i in range(3):
                off += apart[4 * row + i] if corner >> i & 1 else -apart[4 * row + i]
            squared += off * off
        worst = max(worst, squared)
    return sqrt(worst)
