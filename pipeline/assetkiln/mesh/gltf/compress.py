"""A GLB whose buffer views are under EXT_meshopt_compression.

A view is compressed as rows of one size, so arrays are grouped by mode, stride and filter too.
The file has no uncompressed copy: its second buffer only says how much room the views need.
"""

from collections.abc import Hashable, Iterable

import numpy as np

from assetkiln.mesh.arrays import codec, filters
from assetkiln.mesh.gltf.store import INDICES, Rows, Store
from assetkiln.mesh.scene import Array, Json
from assetkiln.model import Bytes
from assetkiln.parallel import parallel_map

EXTENSION = "EXT_meshopt_compression"
_WORTH_A_VIEW = 16  # rows


class CompressedStore(Store):
    prefers_sparse = False  # the codec stores zeros in less

    def __init__(self, accessors: Iterable[int], views: Iterable[int], keep_corners: bool) -> None:
        """`keep_corners` forbids rotating triangles, for an extension that may number corners."""
        super().__init__(accessors, views)
        self._keep_corners = keep_corners
        self._modes: dict[int, tuple[str, int]] = {}
        self._filters: dict[int, str] = {}

    def append_runs(self, group: Hashable, rows: Rows, **properties: int) -> list[Json]:
        """Floats that lie on a grid go through the EXPONENTIAL filter, which then loses nothing."""
        if rows.data.dtype != np.float32 or rows.data[0].nbytes > 256:
            return self._append_filtered(group, rows, properties)
        steps = filters.grid_steps(rows.data, rows.runs.starts)
        places = np.empty(len(steps), object)
        on_grid = steps > 0
        if not on_grid.all() and rows.runs.counts[on_grid].sum() < _WORTH_A_VIEW:
            on_grid[:] = False
        if on_grid.any():
            own = rows.only(on_grid)
            coded = filters.as_exponential(own.data, own.runs.spread(steps[on_grid])[:, None])
            own = Rows(own.data, own.runs, "EXPONENTIAL", coded)
            places[on_grid] = self._append_filtered(group, own, properties)
        if not on_grid.all():
            places[~on_grid] = self._append_filtered(group, rows.only(~on_grid), properties)
        return list(places)

    def _append_filtered(self, group: Hashable, rows: Rows, view: dict[str, int]) -> list[Json]:
        if rows.filtered is None:
            return super().append_runs(group, rows, **view)
        places = super().append_runs((group, rows.filter), Rows(rows.filtered, rows.runs), **view)
        self._filters[places[0]["bufferView"]] = rows.filter
        return places

    def append(self, group: Hashable, array: Array, **properties: int) -> Json:
        are_indices = properties.get("target") == INDICES
        rows = array.ravel() if are_indices and self._keep_corners else array
        how = codec.mode_for(rows, are_indices=are_indices)
        place = super().append((group, how), array, **properties)
        if how[0] != "STORED":
            self._modes[place["bufferView"]] = how
        return place

    def finish(self, document: Json) -> tuple[list[Bytes], int]:
        def encode(index: int) -> Array:
            return codec.encode_for_download(b"".join(self._parts[index]), *self._modes[index])

        sizes = {index: self._views.items[index]["byteLength"] for index in self._modes}
        for index, packed in zip(sizes, parallel_map(encode, sizes), strict=True):
            self._parts[index] = [packed.data]
            self._views.items[index]["byteLength"] = len(packed)
        binary = super().finish(document)

        room = 0
        for index, size in sizes.items():
            view, (mode, stride) = self._views.items[index], self._modes[index]
            place = {key: view[key] for key in ("buffer", "byteOffset", "byteLength")}
            how = {"byteStride": stride, "mode": mode, "count": size // stride}
            how |= {"filter": self._filters[index]} if index in self._filters else {}
            view.update(buffer=1, byteOffset=room, byteLength=size)
            view["extensions"] = {EXTENSION: place | how}
            room += size + -size % 4
        if room:
            fallback = {"byteLength": room, "extensions": {EXTENSION: {"fallback": True}}}
            document["buffers"].append(fallback)
            for key in ("extensionsUsed", "extensionsRequired"):
                document[key].append(EXTENSION)
        return binary
