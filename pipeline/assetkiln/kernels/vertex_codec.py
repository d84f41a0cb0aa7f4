"""Writes version 0 of meshoptimizer's vertex codec, as EXT_meshopt_compression specifies it.

Each byte of a row is a column, stored as differences in groups of 16. A group takes 0, 2, 4 or 8
bits for each, and a whole byte more for any that does not fit. The library always takes the
shortest form. But gzip finds a repeat only in whole bytes, so a longer one may end up smaller.
"""

import cython
import numpy as np
from cython import Py_ssize_t, const_uchar, uchar


def encode_rows(rows: const_uchar[:, ::1], dense: Py_ssize_t) -> np.ndarray:
    """A block's column takes 8 bits throughout if its groups would average over `dense` bytes.

    There is at least one row, whose size is a multiple of four, up to 256.
    """
    count, stride = rows.shape[0], rows.shape[1]
    block: Py_ssize_t = min(8192 // stride & ~15, 256)
    result = np.zeros(1 + (count // block + 1) * stride * (block + 4) + 256, np.uint8)
    out: uchar[::1] = result
    moves = cython.declare(uchar[256])
    widths = cython.declare(Py_ssize_t[16])
    size: Py_ssize_t = 1
    start: Py_ssize_t = 0
    change: uchar
    with cython.nogil:
        out[0] = 0xA0
        while start < count:
            length = min(block, count - start)
            groups = (length + 15) // 16
            for column in range(stride):
                before: uchar = rows[max(start - 1, 0), column]
                for i in range(length):
                    change = rows[start + i, column] - before
                    before = rows[start + i, column]
                    moves[i] = change << 1 ^ -(change >> 7)
                for i in range(length, 16 * groups):
                    moves[i] = 0

                total: Py_ssize_t = 0
                for group in range(groups):
                    total += _shortest(moves + 16 * group, widths + group)
                header, size = size, size + (groups + 3) // 4
                for group in range(groups):
                    bits = 8 if total > dense * groups else widths[group]
                    out[header + group // 4] |= min(bits // 2, 3) << group % 4 * 2
                    size += _write(moves + 16 * group, bits, cython.address(out[size]))
            start += block
        size += max(32 - stride, 0)
        for column in range(stride):
            out[size + column] = rows[0, column]
    return result[: size + stride]


@cython.cfunc
@cython.nogil
@cython.inline
def _shortest(moves: cython.p_uchar, bits: cython.p_Py_ssize_t) -> Py_ssize_t:
    """The bytes that a group needs, and the `bits` at which it does."""
    any_: uchar = 0
    in_two: uchar = 4
    in_four: uchar = 8
    for i in range(16):
        any_ |= moves[i]
        in_two += moves[i] >= 3
        in_four += moves[i] >= 15
    least: Py_ssize_t = min(in_two, in_four, 16) if any_ else 0
    bits[0] = 0 if not any_ else 8 if least == 16 else 2 if least == in_two else 4
    return least


@cython.cfunc
@cython.nogil
@cython.inline
def _write(moves: cython.p_uchar, bits: Py_ssize_t, out: cython.p_uchar) -> Py_ssize_t:
    size: Py_ssize_t = 2 * bits
    if bits == 8:
        for i in range(16):
            out[i] = moves[i]
    elif bits:
        most: uchar = (1 << bits) - 1  # stands for "in the bytes that follow"
        for i in range(16):
            out[i * bits >> 3] |= min(moves[i], most) << 8 - bits - (i * bits & 7)
            out[size] = moves[i] if moves[i] >= most else 0
            size += moves[i] >= most
    return size
