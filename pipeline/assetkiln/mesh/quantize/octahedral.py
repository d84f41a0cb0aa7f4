"""Rounds normals and tangents to meshoptimizer's octahedral filter, in as few bits as will do.

The filter stores two coordinates and the number that stands for one. A loader decodes them to an
ordinary normalized vector of 8 or 16 bits, so the error is measured on what the library decodes.
"""

import numpy as np

from assetkiln.mesh.arrays import meshopt, native
from assetkiln.mesh.arrays.batch import Runs
from assetkiln.mesh.arrays.blocks import columns
from assetkiln.mesh.scene import Accessor, Array, Floats

# The worst errors, in degrees times the number that stands for one.
_OF_THE_FILTER, _OF_THE_VECTOR = 82.0, 25.0


def octahedral(
    source: Accessor, runs: Runs, dtype: np.dtype, tolerance: Array
) -> tuple[Array, Array, Array]:
    """The rows in the filter, those rows decoded, and each run's error in degrees."""
    high = np.iinfo(dtype).max
    needed = _OF_THE_FILTER / (tolerance - _OF_THE_VECTOR / high).clip(1e-9)
    ones = np.minimum(2.0 ** np.frexp(needed.clip(4) + 1)[1] - 1, high).astype(np.float32)
    coded, data = np.empty((2, len(source), 4), dtype)

    def round_block(rows: slice) -> Array:
        block = columns(source, rows)
        one, vectors = runs.spread(ones), block[:3]
        limits = np.broadcast_to(runs.spread(np.radians(tolerance)) ** 2, block.shape[1])
        exact, own = _unfolded(vectors) * one, coded[rows]
        own[:, :2], own[:, 2], own[:, 3] = np.rint(exact).T, one, np.rint(block[3:].sum(0) * high)
        data[rows] = _decoded(own)
        misses = _misses(data[rows], vectors)
        # The nearest point of the grid is not always the nearest direction.
        far = np.flatnonzero(misses > limits)
        for corner in ((0, 0), (0, 1), (1, 0), (1, 1)) if len(far) else ():
            trial = own[far]
            trial[:, :2] = np.minimum(np.floor(exact[:, far]).T + corner, trial[:, 2:3])
            found = _misses(decoded := _decoded(trial), vectors[:, far])
            better = found < misses[far]
            where = far[better]
            own[where], data[rows][where], misses[where] = (
                trial[better],
                decoded[better],
                found[better],
            )
        error: Array = np.degrees(np.arctan(np.sqrt(runs.highest(misses), dtype=float)))
        return error

    return coded, data, np.max(runs.map_blocks(round_block), axis=0)


def _unfolded(vectors: Floats) -> Floats:
    flat = vectors[:2] / np.abs(vectors).sum(axis=0)
    folded = (1 - np.abs(flat[::-1])) * np.where(flat >= 0, np.float32(1), np.float32(-1))
    unfolded: Floats = np.where(vectors[2] >= 0, flat, folded)
    return unfolded


def _decoded(rows: Array) -> Array:
    vectors = rows.copy()
    meshopt.decode_filter_oct(native.address(vectors), len(vectors), 4 * vectors.itemsize)
    return vectors


def _misses(rows: Array, vectors: Floats) -> Array:
    """The square of the tangent of each angle."""
    x, y, z = rows[:, :3].T.astype(np.float32)
    u, v, w = vectors
    across = np.square(y * w - z * v) + np.square(z * u - x * w) + np.square(x * v - y * u)
    squares: Array = across / np.square(x * u + y * v + z * w)
    return squares
