"""Rounds values to normalized integers, and measures the worst error in each run of rows.

Blocks are (components, rows), and a rounder may use its block as scratch space.
"""

import math
from collections.abc import Callable

import numpy as np

from assetkiln.mesh.arrays.batch import Runs, unanimous
from assetkiln.mesh.arrays.blocks import columns
from assetkiln.mesh.scene import Accessor, Array, Floats

# Takes a block, its runs and the integer type's limits. Gives integers, and each run's error.
Rounder = Callable[[Floats, Runs, int, int], tuple[Floats, Array]]

_LIMITS = {"i1": (-127, 127), "u1": (0, 255), "i2": (-32767, 32767), "u2": (0, 65535)}


def rounded(
    accessor: Accessor, runs: Runs, dtype: str, rounder: Rounder, limits: Array
) -> tuple[Array, Array] | None:
    """Padded rows of that type and each run's error, or None if the errors pass the limits."""
    data = rows_for(accessor, dtype)
    errors: list[Array] = []
    lost = False

    def round_block(rows: slice) -> None:
        nonlocal lost
        if not lost:
            integers, error = rounder(columns(accessor, rows), runs, *_LIMITS[dtype])
            errors.append(error)
            if unanimous(error <= limits):
                store(data[rows], integers)
            else:
                lost = True

    runs.map_blocks(round_block)
    return None if lost else (data, np.max(errors, axis=0))


def rows_for(accessor: Accessor, dtype: str) -> Array:
    width = accessor.values.shape[1]
    return np.zeros((len(accessor), width + -width % (4 // np.dtype(dtype).itemsize)), dtype)


def store(rows: Array, block: Floats) -> None:
    for component, values in enumerate(block):
        rows[:, component] = values


def longest(vectors: Floats, runs: Runs) -> Array:
    lengths: Array = np.sqrt(runs.highest(np.einsum("ij,ij->j", vectors, vectors)), dtype=float)
    return lengths


def round_values(block: Floats, runs: Runs, low: int, high: int) -> tuple[Floats, Array]:
    integers = np.rint(block * high)
    np.minimum(np.maximum(integers, low, out=integers), high, out=integers)
    block -= integers / high  # as a loader decodes them, so that no error means the very same value
    return integers, _largest(block, runs)


def round_directions(block: Floats, runs: Runs, _: int, high: int) -> tuple[Floats, Array]:
    vectors = block[:3]
    vectors *= high / np.sqrt(np.einsum("ij,ij->j", vectors, vectors))
    block[3:] *= high
    integers = np.rint(block)
    miss = integers[:3] - vectors
    along = np.einsum("ij,ij->j", miss, vectors) / high
    across = np.einsum("ij,ij->j", miss, miss) - along * along
    along += high
    tangents = np.sqrt(runs.highest(across / (along * along)).clip(0), dtype=float)
    return integers, np.degrees(np.arctan(tangents))


def round_turns(block: Floats, runs: Runs, low: int, high: int) -> tuple[Floats, Array]:
    """A morphed normal can be short before it is normalized. This allows for half a unit."""
    integers, error = round_values(block, runs, low, high)
    return integers, np.degrees(2 * math.sqrt(3) * error)


def round_weights(block: Floats, runs: Runs, _: int, high: int) -> tuple[Floats, Array]:
    """To the nearest, and then those that were rounded furthest give way until they add up."""
    block *= high
    integers = np.rint(block)
    spare = integers.sum(axis=0) - high
    for _ in range(len(block)):
        if not len(rows := np.flatnonzero(spare)):
            break
        signs = np.sign(spare[rows])
        excess = np.where(block[:, rows], (integers[:, rows] - block[:, rows]) * signs, -np.inf)
        integers[excess.argmax(axis=0), rows] -= signs
        spare[rows] -= signs
    block -= integers
    return integers, _largest(block, runs) / high


def _largest(misses: Floats, runs: Runs) -> Array:
    largest: Array = runs.highest(np.abs(misses, out=misses).max(axis=0)).astype(float)
    return largest
