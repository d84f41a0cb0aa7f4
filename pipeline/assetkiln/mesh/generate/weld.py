"""Finding equal things in linear time: rows of values, and corners that can share a vertex."""

from collections.abc import Sequence

import numpy as np

from assetkiln.mesh import native
from assetkiln.mesh.blocks import map_blocks
from assetkiln.mesh.scene import Array, Indices

_BLOCK = 1 << 17
_UNUSED = np.uint32(0xFFFFFFFF)


def weld_rows(values: Array) -> tuple[Indices, Indices]:
    """An id for each row of a 2D array, shared by equal rows, and a row for each id.

    Ids count up in order of first appearance. Blocks are welded first, in cache and on threads,
    which leaves a fraction of a triangle soup for the one large hash table.
    """
    if len(values) <= _BLOCK:
        return _weld(values)
    blocks = map_blocks(lambda some: _weld(values[some]), len(values), _BLOCK)
    survivors = np.concatenate([rows + i * _BLOCK for i, (_, rows) in enumerate(blocks)])
    ids, rows = _weld(values.take(survivors, axis=0))
    parts = np.split(ids, np.cumsum([len(rows) for _, rows in blocks[:-1]]))
    ids = np.concatenate([part.take(block[0]) for part, block in zip(parts, blocks, strict=True)])
    return ids, survivors.take(rows)


def _weld(values: Array) -> tuple[Indices, Indices]:
    ids, count = native.number_distinct(
        [np.add(values, 0, order="C")]
    )  # adding zero turns -0.0 into 0.0
    return ids, _examples(ids, count)


def distinct_corners(index: Array, count: int, others: Sequence[Array]) -> tuple[Indices, Indices]:
    """The vertex of each corner, and a corner for each vertex.

    Corners share a vertex if they agree in `index`, which is below `count`, and in all of the
    `others`. Most agree with the first that is tried for their index, so only seams are hashed.
    Vertices keep the order of `index`, followed by those that seams add.
    """
    examples = _examples(index, count)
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


def _examples(index: Array, count: int) -> Indices:
    """The last place at which each number below `count` appears."""
    examples = np.full(count, _UNUSED)
    for start in range(0, len(index), _BLOCK):
        some = index[start : start + _BLOCK].astype(np.intp)
        examples[some] = np.arange(start, start + len(some), dtype=np.uint32)
    return examples
