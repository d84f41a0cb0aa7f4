"""Numbers in as few digits as will do."""

import numpy as np

from assetkiln.mesh.scene import Array

_TENS = np.array([float(10**power) for power in range(23)])  # all exact
_DECADES = np.array([float(f"1e{power}") for power in range(-13, 6)])
# What leaves 9, 8, 7 and 6 digits before the point, in each decade.
_SCALES = _TENS[(np.arange(22, 18, -1)[:, None] - np.arange(len(_DECADES) + 1)).clip(0, 22)]


def shortest(values: Array) -> Array:
    """For JSON: an array of Python numbers, which are read back as the same float32 or integers."""
    if values.dtype.kind != "f":
        return values
    exact = values.astype(np.float64)
    short, decade = exact.copy(), _DECADES.searchsorted(np.abs(exact), "right")
    scales = _SCALES.take(decade, axis=1)
    for rounded in np.rint(exact * scales) / scales:
        np.copyto(short, rounded, where=rounded.astype(np.float32) == values)
    numbers, is_whole = short.astype(object), (short == np.rint(short)) & (np.abs(short) < 2**31)
    numbers[is_whole] = short[is_whole].astype(np.int64).astype(object)
    return numbers
