"""Numbers in as few digits as will do."""

import numpy as np

from assetkiln.mesh.scene import Array

_TENS = np.array([float(10**power) for power in range(23)])  # all exact
_DECADES = np.array([float(f"1e{power}") for power in range(-13, 6)])


def shortest(values: Array) -> Array:
    """For JSON: an array of Python numbers, which are read back as the same float32 or integers."""
    if values.dtype.kind != "f":
        return values
    exact = values.astype(np.float64)
    short, decade = exact.copy(), _DECADES.searchsorted(np.abs(exact), "right")
    for digits in (9, 8, 7, 6):
        scale = _TENS[(digits + 13 - decade).clip(0, 22)]
        rounded = np.rint(exact * scale) / scale
        np.copyto(short, rounded, where=rounded.astype(np.float32) == values)
    numbers, is_whole = short.astype(object), (short == np.rint(short)) & (np.abs(short) < 2**31)
    numbers[is_whole] = short[is_whole].astype(np.int64).astype(object)
    return numbers
