"""meshoptimizer's filters: other ways to write a stream, which its codec compresses better.

A loader undoes the filter, so an accessor's values are what the library decodes.
"""

import numpy as np

from assetkiln.mesh.arrays import meshopt, native
from assetkiln.mesh.scene import Accessor, Array, Floats

_MANTISSA = 2**23


def from_quaternions(rows: Array) -> Accessor:
    """`rows` are (count, 4) int16 in the QUATERNION filter."""
    values = rows.copy()
    meshopt.decode_filter_quat(native.address(values), len(values), 8)
    return Accessor(values, normalized=True, filtered=rows)


@np.errstate(invalid="ignore")  # a custom attribute may hold NaN
def grid_steps(values: Floats, starts: Array) -> Array:
    """For each run of rows, the largest power of two of which all its values are multiples.

    It is 0 where they are on no grid: some are then too many steps from zero.
    """
    values = values.reshape(len(values), -1)
    fractions, exponents = np.frexp(values)
    digits = (fractions * 2**24).astype(np.int32)
    lowest = np.ldexp((digits & -digits).astype(np.float32), exponents - 24)
    lowest[digits == 0] = np.inf
    steps = np.minimum.reduceat(lowest.ravel(), starts * values.shape[1])
    steps[np.isinf(steps)] = 1
    largest = np.maximum.reduceat(np.abs(values).ravel(), starts * values.shape[1])
    found: Array = steps * (
        (largest / _MANTISSA < steps) & (steps > 2.0**-100) & (steps < 2.0**100)
    )
    return found


def as_exponential(values: Floats, steps: Array) -> Array:
    """In the EXPONENTIAL filter, exactly. `steps` are from `grid_steps`, and none is zero."""
    mantissas = (values / steps).astype(np.int32)
    rows: Array = mantissas & 0xFFFFFF | (np.frexp(steps)[1] - 1).astype(np.int32) << 24
    return rows
