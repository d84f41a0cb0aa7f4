"""Numbers things by first appearance, which is also the best order for a GPU to fetch them in."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from assetkiln.kernels import rows as kernel
from assetkiln.mesh.arrays.blocks import as_words, hash_rows
from assetkiln.mesh.scene import Array, Indices


class Distinct(Struct):
    """The distinct rows of some arrays."""

    numbers: Indices  # of each row
    firsts: Indices  # the first row of each number
    hashes: Array  # of each number


def distinct_rows(streams: Sequence[Array], seed: int = 1) -> Distinct:
    """The arrays are equally long, and their rows are whole words. Bits count, so -0 is not 0."""
    numbers, hashes = kernel.number_hashes(hash_rows(streams, seed))
    if len(hashes) == len(numbers):
        return Distinct(numbers, numbers, hashes)
    firsts = kernel.first_places(numbers, len(hashes))
    twins = look_up(firsts, numbers)
    if all(kernel.rows_equal(as_words(stream), twins) for stream in streams):
        return Distinct(numbers, firsts, hashes)
    return distinct_rows(streams, seed + 1)  # Unequal rows had one hash.


def used_vertices(indices: Indices) -> tuple[Indices, Indices]:
    """The vertices that `indices` uses, and `indices` into that list."""
    numbers, used = kernel.number_indices(indices.ravel(), int(indices.max()) + 1)
    return used, numbers.reshape(indices.shape)


def look_up(table: Indices, indices: Indices) -> Indices:
    """`table[indices]`, for indices that are in range."""
    found: Indices = kernel.look_up(np.ascontiguousarray(table), indices.ravel())
    return found.reshape(indices.shape)
