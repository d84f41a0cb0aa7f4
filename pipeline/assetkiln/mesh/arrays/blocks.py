"""How array work is cut up so that it stays in the CPU's cache and uses every core."""

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from assetkiln.kernels import rows as kernel
from assetkiln.mesh.scene import Accessor, Array, Floats, Indices
from assetkiln.parallel import parallel_map

T = TypeVar("T")
R = TypeVar("R")

BLOCK = 2**15  # rows
_TINY, _HUGE = 2_000, 400_000  # triangles


def map_blocks(function: Callable[[slice], R], rows: int, block: int = BLOCK) -> list[R]:
    blocks = [slice(start, start + block) for start in range(0, rows, block)]
    # For a middling mesh, starting threads takes longer than the work.
    return parallel_map(function, blocks) if rows > 4 * BLOCK else list(map(function, blocks))


def map_by_size(function: Callable[[T], R], items: Sequence[T], sizes: Sequence[int]) -> list[R]:
    """`map`, with middling items on threads.

    Tiny ones would only fight over the GIL, and a huge one uses all the threads by itself.
    """
    middling = sorted(
        (i for i, n in enumerate(sizes) if _TINY < n < _HUGE), key=lambda i: -sizes[i]
    )
    done = dict(zip(middling, parallel_map(lambda i: function(items[i]), middling), strict=True))
    return [done[i] if i in done else function(item) for i, item in enumerate(items)]


def columns(accessor: Accessor, rows: slice | Array) -> Floats:
    """A fresh (components, rows) array. NumPy is many times slower along an axis of length 3."""
    return Accessor(accessor.values[rows].T.copy(), accessor.normalized).floats()


def as_words(array: Array) -> Array:
    """A view, for the kernels, of an array whose rows are a whole number of 32-bit words."""
    return array.reshape(len(array), math.prod(array.shape[1:])).view(np.uint32)


def take_rows(arrays: Sequence[Array], rows: Indices) -> list[Array]:
    """Those rows of each array. They must be in range, and be whole words."""
    return [
        kernel.take_rows(as_words(array), rows).view(array.dtype).reshape(-1, *array.shape[1:])
        for array in arrays
    ]


def outline_rows(points: Array) -> Array:
    """Of the points that are lowest and highest along each axis."""
    return np.concatenate([points.argmin(axis=0), points.argmax(axis=0)])


def ranges(starts: Array | int, counts: Array, step: int = 1) -> Array:
    """The ranges of `counts` numbers from each of `starts`, end to end."""
    before = (counts.cumsum(dtype=np.intp) - counts) * step
    numbers = np.arange(0, int(counts.sum()) * step, step)
    numbers += (starts - before).repeat(counts)
    return numbers


def hash_rows(streams: Sequence[Array], seed: int = 1) -> Array:
    """64 bits for each row of some arrays whose rows are whole words."""
    hashes = np.full(len(streams[0]), seed, np.uint64)
    for stream in streams:
        kernel.mix_rows(as_words(stream), hashes)
    return hashes


def shared_points(points: Floats, kinds: Array) -> tuple[Array, Array]:
    """The rows whose point also occurs under another uint16 kind, and a number for each point.

    Points are told apart by 48 bits of hash, so on rare occasions two are taken for one.
    """
    # Adding zero makes -0.0 and 0.0 the same bits.
    hashes = np.concatenate(map_blocks(lambda rows: hash_rows([points[rows] + 0]), len(points)))
    hashes &= ~np.uint64(0xFFFF)
    tagged = hashes | kinds
    tagged.sort()
    change = tagged[1:] ^ tagged[:-1]
    shared = tagged[1:][(change > 0) & (change <= 0xFFFF)] & ~np.uint64(0xFFFF)
    if not len(shared):
        return np.zeros(0, np.intp), np.zeros(0, np.intp)
    numbers = np.searchsorted(shared, hashes)
    rows = np.flatnonzero(shared.take(numbers, mode="clip") == hashes)
    return rows, numbers[rows]
