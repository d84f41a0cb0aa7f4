"""Finding equal things in linear time: rows of values, and corners that can share a vertex."""

from collections.abc import Sequence

import numpy as np

from assetkiln.kernels.rows import first_places
from assetkiln.mesh.arrays.blocks import map_blocks
from assetkiln.mesh.arrays.indices import Distinct, distinct_rows, look_up
from assetkiln.mesh.scene import Array, Indices

_BLOCK = 1 << 17
_UNUSED = np.uint32(0xFFFFFFFF)


def weld_rows(values: Array) -> tuple[Indices, Indices]:
    """An id for each row of a 2D array, shared by equal rows, and a row for each id.

    One large hash table would miss the CPU cache on every row. So blocks are welded first, on
    threads, and then only the survivors whose hashes show that they may have a twin elsewhere.
    """
    if len(values) <= _BLOCK:
        whole = _weld(values)
        return whole.numbers, whole.firsts

    blocks = map_blocks(lambda some: _weld(values[some]), len(values), _BLOCK)
    survivors = np.concatenate([block.firsts + n * _BLOCK for n, block in enumerate(blocks)])
    suspects = _with_equal_hashes(np.concatenate([block.hashes for block in blocks]))
    twins = _weld(values[survivors.take(suspects)])
    ids, rows = twins.numbers, twins.firsts
    is_example = np.ones(len(survivors), bool)
    is_example[suspects] = False
    is_example[suspects[rows]] = True
    final = np.cumsum(is_example, dtype=np.uint32) - 1
    final[suspects] = final[suspects[rows]][ids]
    parts = np.split(final, np.cumsum([len(block.firsts) for block in blocks[:-1]]))
    numbers = [look_up(part, block.numbers) for part, block in zip(parts, blocks, strict=True)]
    return np.concatenate(numbers), survivors[is_example]


def with_owners(values: Array, owners: Array | None) -> Array:
    """The values with one more column, so that rows of different owners do not weld."""
    return values if owners is None else np.column_stack([values, owners.astype(values.dtype)])


def _weld(values: Array) -> Distinct:
    return distinct_rows([np.add(values, 0, order="C")])  # -0.0 + 0 is 0.0


def _with_equal_hashes(hashes: Array) -> Array:
    """Places are packed beneath the hashes, because sorting is much quicker than `argsort`."""
    keys = hashes >> 32 << 32 | np.arange(len(hashes), dtype=np.uint64)
    keys.sort()
    equal = (keys[1:] ^ keys[:-1]) >> 32 == 0
    suspects: Array = keys[np.append(equal, False) | np.append(False, equal)]
    return suspects.astype(np.uint32)


def distinct_corners(index: Array, count: int, others: Sequence[Array]) -> tuple[Indices, Indices]:
    """The vertex of each corner, and a corner for each vertex.

    Corners share a vertex if they agree in `index`, which is below `count`, and in all of the
    `others`. Most agree with the first that is tried for their index, so only seams are hashed.
    Vertices keep the order of `index`, followed by those that seams add.
    """
    index = np.ascontiguousarray(index)
    examples = first_places(as_indices(index), count)
    used = examples != _UNUSED
    usual = [other.take(examples, mode="clip") for other in others] if len(index) else []

    def on_seams(some: slice) -> Array:
        these = index[some].astype(np.intp)
        differs = np.zeros(len(these), bool)
        for other, expected in zip(others, usual, strict=True):
            differs |= other[some] != expected.take(these)
        return np.flatnonzero(differs) + int(some.start)

    vertices = as_indices(index)
    if not used.all():
        vertices, examples = (np.cumsum(used, dtype=np.uint32) - 1)[index], examples[used]
    found = map_blocks(on_seams, len(index), _BLOCK) if others else []
    if not any(map(len, found)):
        return vertices, examples
    seams = np.concatenate(found)
    keys = [as_indices(column.take(seams)) for column in (index, *others)]
    ids, rows = weld_rows(np.stack(keys, axis=1))
    vertices = vertices.copy()
    vertices[seams] = ids + len(examples)
    return vertices, np.concatenate([examples, seams.take(rows).astype(np.uint32)])


def as_indices(index: Array) -> Indices:
    return index.view(np.uint32) if index.dtype == np.int32 else index.astype(np.uint32, copy=False)
