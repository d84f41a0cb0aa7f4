"""Turns a glTF's buffers, views and accessors into arrays, copying only where it must.

Every count is checked against the bytes that back it before anything is allocated.
"""

import binascii
import math
from functools import cache
from urllib.parse import unquote, unquote_to_bytes

import numpy as np

from assetkiln import paths
from assetkiln.errors import AssetError
from assetkiln.mesh.document.references import is_url, read_reference
from assetkiln.mesh.document.schema import AccessorSpec, Sparse, Storage, View, convert, index_into
from assetkiln.mesh.scene import Accessor, Array, Json
from assetkiln.model import Context

COMPONENT_TYPES = {5120: "i1", 5121: "u1", 5122: "i2", 5123: "u2", 5125: "u4", 5126: "f4"}
SHAPES: dict[str, tuple[int, ...]] = {
    "SCALAR": (1,),
    **{f"VEC{size}": (size,) for size in (2, 3, 4)},
    **{f"MAT{size}": (size, size) for size in (2, 3, 4)},
}
MESHOPT = ("EXT_meshopt_compression", "KHR_meshopt_compression")
DRACO = "KHR_draco_mesh_compression"
_KEPT = ("name", "extras", "extensions")  # of an accessor's JSON

# Sparse accessors claim a size that no bytes back. Together they may expand to this much.
MAX_IMPLIED_BYTES = 4 * 2**30


class Buffers:
    def __init__(
        self, context: Context, document: Json, storage: Storage, binary: memoryview | None
    ) -> None:
        self._context = context
        self._document = document
        self._storage = storage
        self._binary = binary
        self._buffers: dict[int, memoryview] = {}
        self._decoded: dict[int, memoryview] = {}
        self._accessors: dict[int, Accessor] = {}
        self._implied_bytes = 0

    def count(self, accessor: int) -> int:
        return self._storage.accessors[accessor].count

    def accessor(self, index: int) -> Accessor:
        if (accessor := self._accessors.get(index)) is None:
            spec = self._storage.accessors[index]
            if spec.buffer_view is None:
                values = self._zeros(spec)
            else:
                values = self._array(spec, spec.buffer_view, spec.byte_offset, spec.count)
            if spec.sparse:
                values = self._patched(spec, spec.sparse, values)
            accessor = self._accessors[index] = self._described(index, values)
        return accessor

    def decoded(self, index: int, values: Array) -> Accessor:
        """The accessor that describes values which came out of a decoder."""
        spec = self._storage.accessors[index]
        shape, dtype = SHAPES[spec.type], COMPONENT_TYPES[spec.component_type]
        if values.size != len(values) * math.prod(shape):
            raise AssetError(f"accessor {index} does not match its Draco data. Export it again.")
        return self._described(index, values.reshape(-1, *shape).astype(dtype, copy=False))

    def view(self, index: int) -> memoryview:
        view = self._storage.buffer_views[index]
        if view.extensions.keys().isdisjoint(MESHOPT):
            return self._slice(view)
        if index not in self._decoded:
            from assetkiln.mesh.arrays.decompress import Packing, decode_view

            packed = next(view.extensions[name] for name in MESHOPT if name in view.extensions)
            data = decode_view(convert(packed, Packing), self._slice(convert(packed, View)))
            self._decoded[index] = memoryview(data).cast("B")
        return self._decoded[index]

    def _described(self, index: int, values: Array) -> Accessor:
        normalized = self._storage.accessors[index].normalized and values.itemsize < 4
        source = self._document["accessors"][index]
        if source.keys().isdisjoint(_KEPT):
            return Accessor(values, normalized)
        return Accessor(values, normalized, {key: source[key] for key in _KEPT if key in source})

    def _array(self, spec: AccessorSpec, view: int, offset: int, count: int) -> Array:
        data = self.view(view)
        dtype, shape, inner, size = _element(spec.component_type, spec.type)
        stride = self._storage.buffer_views[view].byte_stride or size
        if stride < size or offset + (stride * (count - 1) + size if count else 0) > len(data):
            raise AssetError(
                f"an accessor of {count} elements does not fit buffer view {view}, which has "
                f"{len(data)} bytes. The file is damaged; export it again."
            )
        values: Array = np.ndarray((count, *shape), dtype, data, offset, (stride, *inner))
        return values if values.flags.aligned else values.copy()

    def _zeros(self, spec: AccessorSpec) -> Array:
        shape = (spec.count, *SHAPES[spec.type])
        self._implied_bytes += 4 * math.prod(shape)
        if self._implied_bytes > MAX_IMPLIED_BYTES:
            raise AssetError(
                f"its sparse accessors expand to over {MAX_IMPLIED_BYTES >> 30} GiB. "
                "If the file is not damaged, export it as several."
            )
        return np.zeros(shape, COMPONENT_TYPES[spec.component_type])

    def _patched(self, spec: AccessorSpec, sparse: Sparse, base: Array) -> Array:
        where, what = sparse.indices, sparse.values
        scalars = AccessorSpec(where.component_type, sparse.count, "SCALAR")
        rows = self._array(scalars, where.buffer_view, where.byte_offset, sparse.count)[:, 0]
        if len(rows) and rows.max() >= spec.count:
            raise AssetError("a sparse accessor's index is out of range. Export the model again.")
        values = base if spec.buffer_view is None else base.copy()
        values[rows] = self._array(spec, what.buffer_view, what.byte_offset, sparse.count)
        return values

    def _slice(self, view: View) -> memoryview:
        if (index := view.buffer) not in self._buffers:
            index_into(len(self._storage.buffers), index, "a view's buffer")
            self._buffers[index] = self._load(index)
        data, end = self._buffers[index], view.byte_offset + view.byte_length
        if end > len(data):
            uri = self._storage.buffers[index].uri
            name = f"'{uri}'" if uri and not uri.startswith("data:") else f"buffer {index}"
            raise AssetError(
                f"{name} is truncated: it has {len(data)} of {end} bytes. Export the model again."
            )
        return data[view.byte_offset : end]

    def _load(self, index: int) -> memoryview:
        buffer = self._storage.buffers[index]
        if buffer.uri is None:
            if self._binary is None:
                raise AssetError(f"buffer {index} has no data. Export the model again.")
            return self._binary
        if buffer.uri.startswith("data:"):
            return memoryview(inline_data(buffer.uri))
        path = resolve(self._context, buffer.uri)
        if paths.fold(path).rpartition("/")[2].startswith(".") and not path.endswith(".bin"):
            raise AssetError(f"'{paths.shown(path)}' is a hidden file, not a buffer. Export again.")
        return read_reference(self._context, path)


@cache
def _element(component: int, kind: str) -> tuple[np.dtype, tuple[int, ...], tuple[int, ...], int]:
    """Its type, its shape, the strides within it, and its size."""
    dtype, shape = np.dtype(COMPONENT_TYPES[component]), SHAPES[kind]
    size = shape[-1] * dtype.itemsize
    if len(shape) == 1:
        return dtype, shape, (dtype.itemsize,), size
    size += -size % 4  # each column of a matrix starts on a multiple of four bytes
    return dtype, shape, (size, dtype.itemsize), size * shape[0]


def inline_data(uri: str) -> bytes:
    header, _, payload = uri.partition(",")
    try:
        data = unquote_to_bytes(payload)
        return binascii.a2b_base64(data + b"==") if header.endswith(";base64") else data
    except binascii.Error as error:
        raise AssetError(f"a data URI is damaged ({error}). Export the model again.") from None


def resolve(context: Context, uri: str) -> str:
    """The path that a URI names. Some exporters do not escape a name that has a percent sign."""
    if is_url(uri) or is_url(unquote(uri)):
        name = paths.shown(unquote(uri))
        raise AssetError(f"'{name:.200}' is at a URL, which is never fetched. Use a relative path.")
    path, literal = paths.join(context.source, unquote(uri)), paths.join(context.source, uri)
    if "\0" in path:
        raise AssetError(f"{uri!r:.200} is not a file name. Export the model again.")
    if path != literal and not context.exists(path) and context.exists(literal):
        return literal
    return path
