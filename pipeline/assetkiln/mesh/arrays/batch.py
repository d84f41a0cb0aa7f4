"""Like primitives end to end, so that one NumPy call serves thousands of them.

A call costs as much as a thousand vertices do, and a level or a CAD export has many primitives
with fewer. So the unit of work is a batch: many small things, or one large one. A result must not
depend on what else is in the batch.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

import numpy as np
from msgspec.structs import replace

from assetkiln.mesh.arrays.blocks import BLOCK, map_blocks
from assetkiln.mesh.scene import Accessor, Array, Primitive

T = TypeVar("T")
R = TypeVar("R")

_SMALL = BLOCK // 8  # rows
_FEW = 8  # members


class Runs:
    """Consecutive runs of rows, none empty, along an array's last axis.

    There is one run, or all of them are in one block. So every method also takes a block.
    """

    def __init__(self, counts: Sequence[int] | Array) -> None:
        self.counts = np.array(counts, np.intp)
        self.ends = self.counts.cumsum()
        self.starts = self.ends - self.counts

    def __len__(self) -> int:
        return len(self.counts)

    def spread(self, values: Array) -> Array:
        """From a value for each run to what broadcasts against the rows."""
        return values if len(self) == 1 else values.repeat(self.counts, axis=-1)

    def lowest(self, values: Array) -> Array:
        return np.minimum.reduceat(values, self.starts, axis=-1)

    def highest(self, values: Array) -> Array:
        return np.maximum.reduceat(values, self.starts, axis=-1)

    def map_blocks(self, function: Callable[[slice], R]) -> list[R]:
        rows = int(self.ends[-1])
        return map_blocks(function, rows, BLOCK if len(self) == 1 else rows)

    def split(self, array: Array) -> list[Array]:
        """Views of each run, along the first axis."""
        return [array[a:b] for a, b in zip(self.starts.tolist(), self.ends.tolist(), strict=True)]

    def shifted(self, indices: Array, offsets: Array) -> Array:
        """(rows, corners) indices, each plus its run's offset. The first offset is zero."""
        if len(self) == 1:
            return indices
        each = offsets.astype(indices.dtype).repeat(self.counts * indices.shape[1])
        shifted: Array = indices + each.reshape(indices.shape)
        return shifted


def batches(
    items: Iterable[T], kind: Callable[[T], Hashable], size: Callable[[T], int]
) -> list[list[T]]:
    """Small items of one kind together, up to a block of rows, and each large one by itself."""
    found: list[list[T]] = []
    filling: dict[Hashable, tuple[list[T], int]] = {}
    for item in items:
        if (rows := size(item)) > _SMALL:
            found.append([item])
            continue
        key = kind(item)
        batch, total = filling.get(key) or ([], BLOCK)
        if total + rows > BLOCK:
            batch, total = [], 0
            found.append(batch)
        batch.append(item)
        filling[key] = batch, total + rows
    return found


def rows_of(primitive: Primitive) -> int:
    return max(primitive.vertex_count, len(primitive.indices))


def format_of(accessor: Accessor) -> Hashable:
    """What accessors must have in common to be joined."""
    values = accessor.values
    return values.dtype, values.shape[1:], accessor.normalized, accessor.generated


def formats_of(primitive: Primitive) -> Hashable:
    """What primitives must have in common for all their attributes to be joined."""
    formats = [(name, format_of(accessor)) for name, accessor in primitive.attributes.items()]
    targets = [tuple((n, format_of(a)) for n, a in t.items()) for t in primitive.targets]
    return primitive.corners, *formats, *targets


def identity_of(primitive: Primitive) -> Hashable:
    """Equal for primitives that have the very same geometry."""
    targets = [tuple(target.items()) for target in primitive.targets]
    return id(primitive.indices), *primitive.attributes.items(), *targets


def concatenated(arrays: Sequence[Array]) -> Array:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def joined(accessors: Sequence[Accessor]) -> Accessor:
    return replace(accessors[0], values=concatenated([a.values for a in accessors]))


class Batch:
    """Primitives with equal corners, as one. Only attributes of equal formats may be asked for."""

    def __init__(self, primitives: Sequence[Primitive]) -> None:
        self.primitives = primitives
        self.vertices = Runs([primitive.vertex_count for primitive in primitives])
        self.faces = Runs([len(primitive.indices) for primitive in primitives])
        own = concatenated([primitive.indices for primitive in primitives])
        self.indices = self.faces.shifted(own, self.vertices.starts)

    def owners(self) -> Array | None:
        """The member that each vertex belongs to, unless there is only one."""
        members = np.arange(len(self.primitives), dtype=np.uint32)
        return self.vertices.spread(members) if len(members) > 1 else None

    def attribute(self, name: str, target: int | None = None) -> Accessor:
        return joined([primitive.accessor(name, target) for primitive in self.primitives])


class Disagreement(Exception):
    """The members of a batch need different formats, so it must be done again in parts."""

    def __init__(self, votes: Array) -> None:
        self.votes: list[bool] = votes.tolist()


def unanimous(votes: Array) -> bool:
    """What every member of a batch says, so that code can decide as if for one primitive."""
    ayes = np.count_nonzero(votes)
    if 0 < ayes < len(votes):
        raise Disagreement(votes)
    return bool(ayes)


def in_agreement(function: Callable[[list[T]], list[R]], members: list[T]) -> list[R]:
    """`function` of the batch or, where its members disagree, of each part in turn."""
    results: list[R] = []
    waiting = [members]
    for part in waiting:
        try:
            results += function(part)
        except Disagreement as disagreement:
            # Morph targets give many chances to disagree, so a few stop trying.
            sides = disagreement.votes if len(part) > _FEW else range(len(part))
            pairs = list(zip(part, sides, strict=True))
            waiting += [[m for m, own in pairs if own == side] for side in sorted(set(sides))]
    return results
