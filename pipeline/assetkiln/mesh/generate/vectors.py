"""Arithmetic on many vectors, held as the three rows of a (3, n) array.

NumPy is several times faster along one long row than across many rows of three.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.floating[Any]]


def gather(rows: NDArray[Any], index: NDArray[Any], dtype: type = np.float32) -> Vectors:
    """The chosen rows of an (n, 3) array, as vectors."""
    return np.ascontiguousarray(rows.take(index, axis=0).T, dtype)


def dot(a: Vectors, b: Vectors) -> Vectors:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]  # type: ignore[no-any-return]


def cross(a: Vectors, b: Vectors) -> Vectors:
    return np.stack([a[i - 2] * b[i - 1] - a[i - 1] * b[i - 2] for i in range(3)])


def unit(a: Vectors) -> Vectors:
    """Each vector at length one. Zero stays zero."""
    length = np.sqrt(dot(a, a))
    length[length == 0] = np.inf
    return a / length


def perpendicular(a: Vectors) -> Vectors:
    """A unit vector at right angles to each. It is exact for those that lie along an axis."""
    least = np.eye(3, dtype=a.dtype)[:, np.abs(a).argmin(axis=0)]
    return np.where(a.any(axis=0), unit(cross(least, a)), least)
