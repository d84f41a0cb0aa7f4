"""Quadratic forms in three numbers, `e H e + 2 g e`, stored as the rows of `H` and then `g`."""

import cython
from cython import double, p_const_double, p_double
from cython.cimports.libc.math import rint


@cython.cfunc
@cython.nogil
@cython.inline
def inner(a: p_const_double, b: p_const_double) -> double:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@cython.cfunc
@cython.nogil
@cython.inline
def between(a: p_const_double, form: p_const_double, b: p_const_double) -> double:
    return a[0] * inner(form, b) + a[1] * inner(form + 3, b) + a[2] * inner(form + 6, b)


@cython.cfunc
@cython.nogil
@cython.inline
def nearest_point(
    form: p_const_double, frame: p_const_double, step: double, codes: p_double
) -> cython.void:
    """Whole steps at which the form is small, by Babai's method: each makes up for those before.

    `frame` is the error that a unit of each coordinate makes, and the coordinates that make none.
    """
    x, y, z = frame, frame + 3, frame + 6
    xx, xy, xz = between(x, form, x), between(x, form, y), between(x, form, z)
    y_by_x, z_by_x = xy / xx, xz / xx
    yy, yz = between(y, form, y) - y_by_x * xy, between(y, form, z) - z_by_x * xy
    z_by_y = yz / yy
    zz = between(z, form, z) - z_by_x * xz - z_by_y * yz
    gx = inner(x, form + 9)
    gy = inner(y, form + 9) - y_by_x * gx
    gz = inner(z, form + 9) - z_by_x * gx - z_by_y * gy
    per_step = 1 / step
    codes[2] = rint((frame[11] - gz / zz) * per_step)
    dz = codes[2] * step - frame[11]
    codes[1] = rint((frame[10] - gy / yy - z_by_y * dz) * per_step)
    dy = codes[1] * step - frame[10]
    codes[0] = rint((frame[9] - gx / xx - y_by_x * dy - z_by_x * dz) * per_step)
