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


def angle(cosine: Vectors) -> Vectors:
    """The arc cosine, within 1e-4 (Abramowitz and Stegun 4.4.45).

    The last bit of `np.arccos` depends on the processor, and outputs must not.
    """
    x = np.minimum(np.abs(cosine), 1)
    acute = np.sqrt(1 - x) * (1.5707288 + x * (-0.2121144 + x * (0.0742610 - 0.0187293 * x)))
    return acute + (cosine < 0) * (np.pi - 2 * acute)  # type: ignore[no-any-return]
