"""Lays out a GLB's binary chunk, buffer views and accessors, without copying the data.

An index that the document already uses keeps its meaning, and new entries fill the gaps. Equal
accessors of geometry are stored once.
"""

from collections.abc import Hashable, Iterable
from itertools import count, pairwise

import numpy as np
from msgspec import Struct

from assetkiln.mesh.arrays.batch import Runs
from assetkiln.mesh.document.numbers import shortest
from assetkiln.mesh.gltf.buffers import COMPONENT_TYPES, SHAPES
from assetkiln.mesh.scene import Array, Json
from assetkiln.model import Bytes

VERTICES, INDICES = 34962, 34963

_CODES = {np.dtype(dtype): code for code, dtype in COMPONENT_TYPES.items()}
_TYPES = {shape: name for name, shape in SHAPES.items()}
_SAMPLE = 2**14  # bytes; a longer array is first known by a sample of them


class Rows(Struct):
    """The data of several accessors, end to end."""

    data: Array
    runs: Runs
    filter: str = ""  # a meshoptimizer filter from which `data` was decoded,
    filtered: Array | None = None  # and the rows as they were in it

    def only(self, chosen: Array) -> "Rows":
        """`chosen` says of each run whether it stays."""
        if chosen.all():
            return self
        rows = chosen.repeat(self.runs.counts)
        filtered = None if self.filtered is None else self.filtered[rows]
        return Rows(self.data[rows], Runs(self.runs.counts[chosen]), self.filter, filtered)


class _Table:
    """A list that has some places reserved."""

    def __init__(self, reserved: Iterable[int]) -> None:
        self.items: dict[int, Json] = {}
        taken = set(reserved)
        self._free = (index for index in count() if index not in taken)

    def add(self, item: Json, index: int | None) -> int:
        index = next(self._free) if index is None else index
        self.items[index] = item
        return index

    def as_list(self, filler: Json) -> list[Json]:
        return [self.items.get(index, filler) for index in range(max(self.items, default=-1) + 1)]


class Store:
    prefers_sparse = True  # for morph targets that move few vertices

    def __init__(self, accessors: Iterable[int], views: Iterable[int]) -> None:
        """The arguments are the indices to reserve."""
        self._accessors = _Table(accessors)
        self._views = _Table(views)
        self._groups: dict[Hashable, int] = {}
        self._parts: dict[int, list[Bytes]] = {}
        self._known: dict[Hashable, dict[bytes, list[tuple[Array | None, Json, int]]]] = {}
        self.repeated_bytes = 0  # that `number_accessors` found to be stored already

    def add_view(self, data: Bytes, properties: Json, index: int | None = None) -> int:
        index = self._views.add({"buffer": 0, "byteLength": len(data), **properties}, index)
        self._parts[index] = [data]
        return index

    def append(self, group: Hashable, array: Array, **properties: int) -> Json:
        """Add an array to the view that `group` names, and say where it is."""
        if group not in self._groups:
            self._groups[group] = self.add_view(b"", properties)
        index = self._groups[group]
        view, parts = self._views.items[index], self._parts[index]
        if spare := -view["byteLength"] % (array.itemsize if view.get("target") == INDICES else 4):
            parts.append(bytes(spare))
        offset = view["byteLength"] + spare
        parts.append(array.data.cast("B"))
        view["byteLength"] = offset + array.nbytes
        return {"bufferView": index, "byteOffset": offset}

    def add_accessor(self, accessor: Json, index: int | None = None) -> int:
        return self._accessors.add(accessor, index)

    def append_runs(self, group: Hashable, rows: Rows, **properties: int) -> list[Json]:
        """As `append`, but says where each run is."""
        place = self.append(group, rows.data, **properties)
        offsets = rows.runs.starts * rows.data[0].nbytes + place["byteOffset"]
        return [{"bufferView": place["bufferView"], "byteOffset": n} for n in offsets.tolist()]

    def number_accessors(
        self, kind: Json, rows: Rows, own: list[Json]
    ) -> tuple[list[int], Array, list[Json]]:
        """An accessor for each run: all have the JSON of `kind`, and each that of its `own`.

        Also says which runs are unlike any before them, and gives the accessors of those, to which
        the caller adds where it puts them.
        """
        known = self._known.setdefault((*kind.values(), rows.data.shape[1:]), {})
        raw, size = rows.data.reshape(-1).view(np.uint8), rows.data[0].nbytes
        view, numbers, is_new, added = raw.data, [], [], []
        for (start, end), more in zip(
            pairwise([0, *(rows.runs.ends * size).tolist()]), own, strict=True
        ):
            whole = raw[start:end] if end - start > _SAMPLE else None
            sample = view[start:end] if whole is None else whole[:: len(whole) // 509 | 1]
            rivals = known.setdefault(sample.tobytes(), [])
            for other, its, number in rivals:  # noqa: B007
                if its == more and (other is whole or np.array_equal(other, whole)):  # type: ignore[arg-type]
                    self.repeated_bytes += end - start
                    is_new.append(False)
                    break
            else:
                added.append({**kind, **more})
                rivals.append((whole, more, number := self._accessors.add(added[-1], None)))
                is_new.append(True)
            numbers.append(number)
        return numbers, np.array(is_new), added

    def finish(self, document: Json) -> tuple[list[Bytes], int]:
        """Describe it all in `document`, and return the binary chunk's parts and size."""
        binary: list[Bytes] = []
        size = 0
        for index, view in sorted(self._views.items.items()):
            view["byteOffset"], spare = size, -view["byteLength"] % 4
            binary += [*self._parts[index], bytes(spare)]
            size += view["byteLength"] + spare
        document["accessors"] = self._accessors.as_list(
            describe(np.dtype("f4"), (1,)) | {"count": 1}
        )
        for accessor in document["accessors"]:
            if accessor.get("byteOffset") == 0:
                del accessor["byteOffset"]
        document["bufferViews"] = self._views.as_list({"buffer": 0, "byteLength": 1})
        document["buffers"] = [{"byteLength": size}] if size else []
        return binary, size


def describe(dtype: np.dtype, shape: tuple[int, ...], normalized: bool = False) -> Json:
    """An accessor's JSON, less how much data it has and where."""
    accessor = {"componentType": _CODES[dtype], "type": _TYPES[shape]}
    return {**accessor, "normalized": True} if normalized else accessor


def extents(values: Array, runs: Runs) -> list[Json]:
    """The "min" and "max" of each run's accessor."""
    components = values.T.copy()
    lows, highs = shortest(
        np.array([runs.lowest(components).T, runs.highest(components).T])
    ).tolist()
    return [{"min": low, "max": high} for low, high in zip(lows, highs, strict=True)]
