"""Lays out a GLB's binary chunk, buffer views and accessors, without copying the data.

An index that the document already uses keeps its meaning, and new entries fill the gaps.
"""

from collections.abc import Hashable, Iterable
from itertools import count, islice

import numpy as np

from assetkiln.mesh.gltf.buffers import COMPONENT_TYPES, SHAPES
from assetkiln.mesh.scene import Array, Json
from assetkiln.model import Bytes

VERTICES, INDICES = 34962, 34963

_CODES = {np.dtype(dtype): code for code, dtype in COMPONENT_TYPES.items()}
_TYPES = {shape: name for name, shape in SHAPES.items()}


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

    def extend(self, items: list[Json]) -> list[int]:
        indices = list(islice(self._free, len(items)))
        self.items.update(zip(indices, items, strict=True))
        return indices

    def as_list(self, filler: Json) -> list[Json]:
        return [self.items.get(index, filler) for index in range(max(self.items, default=-1) + 1)]


class Store:
    def __init__(self, accessors: Iterable[int], views: Iterable[int]) -> None:
        """The arguments are the indices to reserve."""
        self._accessors = _Table(accessors)
        self._views = _Table(views)
        self._groups: dict[Hashable, int] = {}
        self._parts: dict[int, list[Bytes]] = {}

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

    def add_accessors(self, accessors: list[Json]) -> list[int]:
        return self._accessors.extend(accessors)

    def finish(self, document: Json) -> tuple[list[Bytes], int]:
        """Describe it all in `document`, and return the binary chunk's parts and size."""
        binary: list[Bytes] = []
        size = 0
        for index, view in sorted(self._views.items.items()):
            view["byteOffset"], spare = size, -view["byteLength"] % 4
            binary += [*self._parts[index], bytes(spare)]
            size += view["byteLength"] + spare
        document["accessors"] = self._accessors.as_list(describe(np.dtype("f4"), (1,), 1))
        document["bufferViews"] = self._views.as_list({"buffer": 0, "byteLength": 1})
        document["buffers"] = [{"byteLength": size}] if size else []
        return binary, size


def describe(dtype: np.dtype, shape: tuple[int, ...], rows: int, normalized: bool = False) -> Json:
    """An accessor's JSON, less where its data is."""
    accessor = {"componentType": _CODES[dtype], "type": _TYPES[shape], "count": rows}
    return {**accessor, "normalized": True} if normalized else accessor


def extent(values: Array) -> Json:
    """An accessor's "min" and "max"."""
    components = values.reshape(len(values), -1).T.copy()
    return {"min": components.min(axis=1).tolist(), "max": components.max(axis=1).tolist()}
