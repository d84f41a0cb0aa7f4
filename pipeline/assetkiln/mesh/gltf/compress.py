"""A GLB whose buffer views are under EXT_meshopt_compression.

A view is compressed as rows of one size, so arrays are grouped by their mode and stride as well.
The file has no uncompressed copy: its second buffer only says how much room the views need.
"""

from collections.abc import Hashable, Iterable

from assetkiln.mesh.arrays import codec
from assetkiln.mesh.gltf.store import INDICES, Store
from assetkiln.mesh.scene import Array, Json
from assetkiln.model import Bytes
from assetkiln.parallel import parallel_map

EXTENSION = "EXT_meshopt_compression"


class CompressedStore(Store):
    def __init__(self, accessors: Iterable[int], views: Iterable[int], keep_corners: bool) -> None:
        """`keep_corners` forbids rotating triangles, for an extension that may number corners."""
        super().__init__(accessors, views)
        self._keep_corners = keep_corners
        self._modes: dict[int, tuple[str, int]] = {}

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
            return codec.encode(b"".join(self._parts[index]), *self._modes[index])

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
            view.update(buffer=1, byteOffset=room, byteLength=size)
            view["extensions"] = {EXTENSION: place | how}
            room += size + -size % 4
        if room:
            fallback = {"byteLength": room, "extensions": {EXTENSION: {"fallback": True}}}
            document["buffers"].append(fallback)
            for key in ("extensionsUsed", "extensionsRequired"):
                document[key].append(EXTENSION)
        return binary
