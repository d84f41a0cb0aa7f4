"""The arithmetic of animation keys: how they are blended, rounded and paid for."""

import cython
from cython import Py_ssize_t, double, p_const_double, p_double
from cython.cimports.libc.math import fabs, rint, sqrt, sqrtf
from cython.cimports.libc.string import memcpy

# Kinds, by how an error is measured: as a distance, as an angle, or in the worst component.
TRANSLATION = cython.declare(cython.int, 0)
ROTATION = cython.declare(cython.int, 1)
SCALE = cython.declare(cython.int, 2)

NEVER = cython.declare(double, 1e300)
# Keys are not joined across more than 60 degrees, since some engines only approximate a slerp.
WIDEST_TURN = cython.declare(double, 0.866)


@cython.cfunc
@cython.nogil
@cython.inline
def dot(a: p_const_double, b: p_const_double) -> double:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3]


@cython.cfunc
@cython.nogil
@cython.inline
def normalize(rotation: p_double) -> cython.void:
    factor: double = 1 / sqrt(dot(rotation, rotation))
    for i in range(4):
        rotation[i] *= factor


@cython.cfunc
@cython.nogil
@cython.inline
def mix(
    a: p_const_double,
    b: p_const_double,
    share: double,
    width: Py_ssize_t,
    turns: cython.bint,
    out: p_double,
) -> cython.void:
    """That share of the way from `a` to `b`: straight, or if it `turns` by a slerp."""
    from_a: double = 1 - share
    if turns:
        cosine: double = dot(a, b)
        from_a, share = _sine_ratio(from_a, fabs(cosine)), _sine_ratio(share, fabs(cosine))
        share = share if cosine >= 0 else -share
    for i in range(width):
        out[i] = from_a * a[i] + share * b[i]


@cython.cfunc
@cython.nogil
@cython.inline
def _sine_ratio(share: double, cosine: double) -> double:
    """A slerp's weight, sin(share * angle) / sin(angle), as a series in the angle's cosine."""
    term: double = share
    total: double = share
    n: double = 1
    while fabs(term) > 1e-9:
        term *= (share * share - n * n) * (cosine - 1) / (n * (2 * n + 1))
        total += term
        n += 1
    return total


@cython.cfunc
@cython.nogil
@cython.inline
def end_to_try(
    start: Py_ssize_t, good: Py_ssize_t, bad: Py_ssize_t, count: Py_ssize_t
) -> Py_ssize_t:
    """A span doubles until one fails, and then the gap is halved, so a track takes n log n."""
    return min(2 * good - start, bad - 1) if bad == count else (good + bad) // 2


@cython.cfunc
@cython.nogil
@cython.inline
def step_of(kind: Py_ssize_t, level: double) -> double:
    """In the units of the error. A level is the bits of a rotation, or else the step itself."""
    return 1.4142135623730951 / one_of(level) if kind == ROTATION else level


@cython.cfunc
@cython.nogil
@cython.inline
def one_of(bits: double) -> cython.int:
    return (1 << (cython.cast(cython.int, bits) - 1)) - 1


@cython.cfunc
@cython.nogil
@cython.inline
def coarsest(kind: Py_ssize_t) -> double:
    return 4 if kind == ROTATION else 2.0**20 if kind == TRANSLATION else 2.0**-4


@cython.cfunc
@cython.nogil
@cython.inline
def finer(kind: Py_ssize_t, level: double) -> double:
    """After the finest level comes 0, which stands for the source's own values."""
    if kind == ROTATION:
        return level + 1 if level < 16 else 0
    return level / 2 if level > 2.0**-60 else 0


@cython.cfunc
@cython.nogil
@cython.inline
def whole_steps(kind: Py_ssize_t, steps: double) -> double:
    """The nearest whole number. A scale does not become zero, so its matrix keeps an inverse."""
    whole: double = rint(steps)
    return (1 if steps > 0 else -1) if whole == 0 and kind == SCALE and steps != 0 else whole + 0.0


@cython.cfunc
@cython.nogil
@cython.inline
def largest_of(rotation: p_const_double) -> Py_ssize_t:
    """The component that meshoptimizer's filter leaves out. It stores the next three."""
    largest: Py_ssize_t = 0
    for i in range(1, 4):
        if fabs(rotation[i]) > fabs(rotation[largest]):
            largest = i
    return largest


@cython.cfunc
@cython.nogil
@cython.inline
def turn_between(a: p_const_double, b: p_const_double, sign: double, out: p_double) -> cython.void:
    """The small turn that takes the rotation `a` to `sign * b`, as an axis times an angle."""
    for i in range(3):
        j, k = (i + 1) % 3, (i + 2) % 3
        out[i] = 2 * sign * (b[i] * a[3] - b[3] * a[i] - b[j] * a[k] + b[k] * a[j])


@cython.cfunc
@cython.nogil
@cython.inline
def filter_frame(kind: Py_ssize_t, value: p_const_double, out: p_double) -> cython.void:
    """The three coordinates that a key is rounded in, in the units of `step_of`.

    First comes the error that a unit of each makes, then the key's own, then `largest_of` it.
    """
    if kind != ROTATION:
        for i in range(12):
            out[i] = i % 4 == 0 if i < 9 else value[i - 9]
        return
    move = cython.declare(double[4])
    out[12] = largest = largest_of(value)
    sign: double = 1 if value[largest] > 0 else -1
    for i in range(3):
        own = (largest + 1 + i) & 3
        for j in range(4):
            move[j] = 0
        move[own], move[largest] = 0.5, -0.5 * value[own] / value[largest]
        turn_between(value, move, sign, out + 3 * i)
        out[9 + i] = 2 * sign * value[own]


@cython.cfunc
@cython.nogil
@cython.inline
def unfilter(
    coded: cython.p_float, largest: Py_ssize_t, bits: double, out: p_double
) -> cython.void:
    """Completes a row of that filter, and gives the rotation as a decoder would."""
    coded[3] = (one_of(bits) & ~3) | largest
    unit: cython.float = cython.cast(cython.float, sqrt(0.5)) / one_of(bits)
    part = cython.declare(cython.float[4])
    for i in range(3):
        part[i] = coded[i] * unit
    left: cython.float = part[0] * part[0] + (part[1] * part[1] + part[2] * part[2])
    left = 1 - left
    part[3] = sqrtf(left) if left > 0 else 0
    for i in range(4):
        part[i] *= 32767
        out[(largest + 1 + i) & 3] = rint(part[i])
    normalize(out)


@cython.cfunc
@cython.nogil
@cython.inline
def bits_of(move: double) -> double:
    """Roughly the entropy of a difference of that many steps."""
    size: double = 1 + 2.5 * fabs(move)
    word: cython.longlong = 0
    memcpy(cython.address(word), cython.address(size), 8)  # its exponent and digits are about log2
    return word * 2.0**-52 - 1022.5
