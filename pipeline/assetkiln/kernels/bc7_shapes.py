"""Estimates which of BC7's modes and partitions would suit a block, without fitting any.

A line's squared error is what lies off it, and a share of what lies along it, which depends on how
many points it has. As in `bc7_lines`, thirty-two blocks lie side by side, in the lanes `b`.
"""

from typing import TypeAlias

import cython
import numpy as np
from cython import cast, cfunc, const_float, const_int, nogil
from cython import float as real
from cython import int as whole
from cython.cimports.libc.math import sqrtf

Lanes: TypeAlias = cython.typedef(real[32])
Plane: TypeAlias = cython.typedef(Lanes[17])  # the texels, and one that is always zero


@cfunc
@nogil
@cython.inline
def _half(value: real) -> real:
    return value * cast(real, 0.5)


@cfunc
@nogil
@cython.inline
def _gap(xx: real, xy: real, yy: real) -> real:
    """Half of what a cloud of points in a plane spreads more along its axis than across it."""
    lean = _half(xx - yy)
    return sqrtf(lean * lean + xy * xy)


@cfunc
@nogil
@cython.inline
def _least(best: real, error: real, shape: real) -> real:
    """Each estimate is held as 64 times the error plus the shape, so a minimum keeps both."""
    error = (
        error if error < cast(real, 250_000) else cast(real, 250_000)
    )  # so that a float holds it
    key = cast(real, cast(whole, error)) * cast(real, 64) + shape
    return key if key < best else best


def partitions(
    planes: const_float[:, :, :, ::1], halves: const_int[:, ::1], of_8: real, of_4: real
) -> np.ndarray:
    """The best estimate for two lines of 8 points and for two of 4: (2, groups, lanes).

    `planes` is (groups, 2, texels, lanes): where the texels lie along the block's two main axes,
    from its mean. A row of `halves` has a partition, the size of its smaller half, and that
    half's texels, filled out to eight with 16.
    """
    result = np.empty((2, planes.shape[0], 32), np.float32)
    found: real[:, :, ::1] = result
    moment = cython.declare(Plane[5])  # u, v, uu, vv, uv
    total, part = cython.declare(Lanes[5]), cython.declare(Lanes[5])
    best, texels = cython.declare(Lanes[2]), cython.declare(whole[8])
    gap: real
    mid: real
    u: real
    v: real
    uu: real
    uv: real
    vv: real
    with nogil:
        for k in range(5):
            for b in range(32):
                moment[k][16][b] = 0
        for group in range(planes.shape[0]):
            for b in range(32):
                best[0][b] = best[1][b] = 1e9
                total[2][b] = total[3][b] = total[4][b] = 0
            for t in range(16):
                for b in range(32):
                    u, v = planes[group, 0, t, b], planes[group, 1, t, b]
                    moment[0][t][b], moment[1][t][b] = u, v
                    moment[2][t][b], moment[3][t][b], moment[4][t][b] = u * u, v * v, u * v
                    total[2][b] += u * u
                    total[3][b] += v * v
                    total[4][b] += u * v
            for row in range(halves.shape[0]):
                shape, size = halves[row, 0], halves[row, 1]
                for m in range(8):
                    texels[m] = halves[row, 2 + m]
                for k in range(5):
                    for b in range(32):
                        added: real = moment[k][texels[0]][b]
                        for m in range(1, 8):
                            added += moment[k][texels[m]][b]
                        part[k][b] = added
                one: real = 1.0 / size
                other: real = 1.0 / (16 - size)
                for b in range(32):
                    u, v = part[0][b], part[1][b]  # and the other half's are their negatives
                    uu, vv, uv = part[2][b], part[3][b], part[4][b]
                    gap = _gap(uu - u * u * one, uv - u * v * one, vv - v * v * one) + _gap(
                        total[2][b] - uu - u * u * other,
                        total[4][b] - uv - u * v * other,
                        total[3][b] - vv - v * v * other,
                    )
                    mid = _half(total[2][b] + total[3][b] - (u * u + v * v) * (one + other))
                    best[0][b] = _least(best[0][b], mid - gap + (mid + gap) * of_8, shape)
                    best[1][b] = _least(best[1][b], mid - gap + (mid + gap) * of_4, shape)
            for b in range(32):
                found[0, group, b], found[1, group, b] = best[0][b], best[1][b]
    return result


def rotations(covariances: const_float[:, :, :, ::1], of_8: real, of_4: real) -> np.ndarray:
    """The best estimates with a channel, counted from 1, on a line apart: (3, groups, lanes).

    They are for 4 points on each line, 8 on the one apart, and 8 on the other.
    """
    result = np.full((3, covariances.shape[0], 32), 1e9, np.float32)
    best: real[:, :, ::1] = result
    gap: real
    with nogil:
        for g in range(covariances.shape[0]):
            for c in range(3):
                d, e = (c + 1) % 3, (c + 2) % 3
                for k in range(3):
                    of_color, of_apart = of_8 if k == 2 else of_4, of_8 if k == 1 else of_4
                    for b in range(32):
                        xx, yy = covariances[g, d, d, b], covariances[g, e, e, b]
                        mid, gap = _half(xx + yy), _gap(xx, covariances[g, d, e, b], yy)
                        along = (mid + gap) * of_color + covariances[g, c, c, b] * of_apart
                        best[k, g, b] = _least(best[k, g, b], mid - gap + along, c + 1)
    return result
