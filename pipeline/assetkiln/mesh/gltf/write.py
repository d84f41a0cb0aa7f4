"""Writes an optimized scene as a GLB.

Each chunk is a primitive. Attributes are not interleaved: each kind has one buffer view for the
whole file, so a depth pass fetches only positions and a loader makes few GPU buffers.
"""

from functools import partial
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from assetkiln.mesh.blocks import map_by_size
from assetkiln.mesh.chunks import Chunk
from assetkiln.mesh.gltf import extensions, schema
from assetkiln.mesh.gltf.container import wrap
from assetkiln.mesh.gltf.decode import apply_decodes
from assetkiln.mesh.gltf.store import INDICES, VERTICES, Store, describe, extent
from assetkiln.mesh.optimize import Geometry, Optimized
from assetkiln.mesh.pack import Stream, padded
from assetkiln.mesh.references import media_type
from assetkiln.mesh.scene import Accessor, Array, Json, Scene
from assetkiln.model import Bytes

if TYPE_CHECKING:
    from assetkiln.mesh.lods import Lods

QUANTIZATION = "KHR_mesh_quantization"
_MODES = {1: {"mode": 0}, 2: {"mode": 1}, 3: {}}

Fetched = tuple[Array, Json]  # a chunk's rows of one stream, and their bounds if glTF wants them


def write_glb(
    optimized: Optimized, lods: "Lods | None" = None, *, compress: bool = False
) -> list[Bytes]:
    """The file, in parts. The scene is not changed."""
    scene = _decoded(optimized)
    document = scene.document
    store = _compressed_store(scene) if compress else Store(scene.accessors, scene.views)
    _write_meshes(store, optimized, document)
    if lods:
        from assetkiln.mesh.gltf.lods import add_lods

        add_lods(scene, optimized, lods, partial(_write_indices, store))
    for index, accessor in scene.accessors.items():
        _write_accessor(store, accessor, index)
    for index, (properties, data) in scene.views.items():
        store.add_view(data, properties, index)
    for index, image in scene.images.items():
        entry = document["images"][index]
        entry["bufferView"] = store.add_view(image.data or b"\0", {})
        entry["mimeType"] = media_type(image.data) or entry.get("mimeType", "image/png")

    streams = (s for mesh in optimized.meshes for geometry in mesh for s in geometry.streams)
    quantized = [] if all(stream.is_core for stream in streams) else [QUANTIZATION]
    for key in ("extensionsUsed", "extensionsRequired"):
        others = [name for name in document.get(key, ()) if name != QUANTIZATION]
        document[key] = list(dict.fromkeys(others + quantized))
    document["asset"] = {"generator": "assetkiln", **document.get("asset", {}), "version": "2.0"}
    binary, size = store.finish(document)
    return wrap({key: value for key, value in document.items() if value != []}, binary, size)


def _compressed_store(scene: Scene) -> Store:
    from assetkiln.mesh.gltf.compress import CompressedStore

    listed = any(extensions.numbers_vertices(p.properties) for mesh in scene.meshes for p in mesh)
    return CompressedStore(scene.accessors, scene.views, keep_corners=listed)


def _decoded(optimized: Optimized) -> Scene:
    """A copy of the scene with the position decodes in it, less the data that they replaced."""
    source = optimized.scene
    document = msgspec.json.decode(msgspec.json.encode(source.document))
    scene = Scene(document, source.meshes, dict(source.accessors), source.images, source.views)
    apply_decodes(scene, optimized.decodes)
    if len(scene.accessors) > len(source.accessors) and not extensions.unknown_in(document):
        wanted = schema.indices_at(document, schema.OTHER_ACCESSORS)
        scene.accessors = {index: scene.accessors[index] for index in sorted(wanted)}
    return scene


def _write_meshes(store: Store, optimized: Optimized, document: Json) -> None:
    distinct = dict.fromkeys(geometry for mesh in optimized.meshes for geometry in mesh)
    work = [(geometry, chunk) for geometry in distinct for chunk in geometry.chunks]
    sizes = [len(chunk.indices) for _, chunk in work]
    written: dict[Geometry, list[Json]] = {geometry: [] for geometry in distinct}
    for (geometry, chunk), data in zip(work, map_by_size(_fetch, work, sizes), strict=True):
        written[geometry].append(_write_chunk(store, geometry, chunk, data))

    for index, geometries in enumerate(optimized.meshes):
        pairs = zip(optimized.scene.meshes[index], geometries, strict=True)
        primitives = [{**chunk, **p.properties} for p, g in pairs for chunk in written[g]]
        document["meshes"][index]["primitives"] = primitives or [_nothing(store, geometries)]


def _fetch(work: tuple[Geometry, Chunk]) -> list[Fetched]:
    geometry, chunk = work
    rows = chunk.vertices.astype(np.intp)
    arrays = [(stream.name, stream.data.take(rows, axis=0)) for stream in geometry.streams]
    return [(data, extent(data[:, :3]) if name == "POSITION" else {}) for name, data in arrays]


def _write_chunk(store: Store, geometry: Geometry, chunk: Chunk, fetched: list[Fetched]) -> Json:
    attributes: Json = {}
    targets: list[Json] = [{} for _ in geometry.source.targets]
    for stream, (data, bounds) in zip(geometry.streams, fetched, strict=True):
        accessor = describe(data.dtype, stream.shape, len(data), stream.normalized)
        accessor |= _write_rows(store, stream, data) | bounds | stream.source.properties
        owner = attributes if stream.target is None else targets[stream.target]
        owner[stream.name] = store.add_accessor(accessor)

    indices = chunk.indices
    primitive: Json = {"attributes": attributes, **_MODES[indices.shape[1]]}
    if indices.shape[1] > 1 or not np.array_equal(indices[:, 0], np.arange(len(chunk.vertices))):
        primitive["indices"] = _write_indices(store, indices)
    return {**primitive, "targets": targets} if targets else primitive


def _write_indices(store: Store, indices: Array) -> int:
    place = store.append("indices", indices, target=INDICES)
    return store.add_accessor(describe(indices.dtype, (1,), indices.size) | place)


def _write_rows(store: Store, stream: Stream, data: Array) -> Json:
    """Returns where they are. Most morph targets move few vertices, and those are stored sparse."""
    if stream.target is not None and len(stream.shape) == 1 and len(data) <= 65535:
        moved = _nonzero_rows(data)
        if 2 * len(moved) < len(data) - 16:
            values = np.ascontiguousarray(data[moved, : stream.shape[0]])
            rows = store.append("sparse", moved.astype(np.uint16)) | {"componentType": 5123}
            sparse = {"indices": rows, "values": store.append("sparse", values)}
            return {"sparse": {"count": len(moved), **sparse}}
    group = (stream.name, stream.stride, stream.target is None)
    return store.append(group, data, byteStride=stream.stride, target=VERTICES)


def _nonzero_rows(data: Array) -> Array:
    """At least one, as a sparse accessor must have."""
    moves = np.zeros(len(data), bool)
    moves[0] = True
    for component in data.T:
        moves |= component != 0
    return np.flatnonzero(moves)


def _nothing(store: Store, geometries: list[Geometry]) -> Json:
    """A mesh must have a primitive, so one with nothing left gets a triangle with no area."""
    if geometries:
        chunk = Chunk(np.zeros((1, 3), np.uint16), geometries[0].source.indices[0, :1])
        return _write_chunk(store, geometries[0], chunk, _fetch((geometries[0], chunk)))
    points = np.zeros((3, 3), np.float32)
    place = store.append("nothing", points, byteStride=12, target=VERTICES)
    accessor = describe(points.dtype, (3,), 3) | place | extent(points)
    return {"attributes": {"POSITION": store.add_accessor(accessor)}}


def _write_accessor(store: Store, accessor: Accessor, index: int) -> None:
    values = accessor.values
    is_matrix = values.ndim == 3
    data = padded(values) if is_matrix else np.ascontiguousarray(values)
    entry = describe(values.dtype, values.shape[1:], len(values), accessor.normalized)
    entry |= store.append("matrices" if is_matrix else "other", data) | accessor.properties
    if values.shape[1] == 1:  # an animation's times must have bounds
        entry |= extent(values)
    store.add_accessor(entry, index)
