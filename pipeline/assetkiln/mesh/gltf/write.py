"""Writes an optimized scene as a GLB.

Each chunk is a primitive. Attributes are not interleaved: each kind has one buffer view for the
whole file, so a depth pass fetches only positions and a loader makes few GPU buffers.
"""

from typing import TYPE_CHECKING

import msgspec
import numpy as np

from assetkiln.image_types import media_type
from assetkiln.mesh.arrays.batch import Runs, batches, concatenated
from assetkiln.mesh.arrays.blocks import map_by_size
from assetkiln.mesh.chunking.chunks import Chunk
from assetkiln.mesh.document import extensions, schema
from assetkiln.mesh.gltf.container import wrap
from assetkiln.mesh.gltf.store import INDICES, VERTICES, Store, describe, extent
from assetkiln.mesh.optimize import Geometry, Optimized
from assetkiln.mesh.quantize.decode import apply_decodes
from assetkiln.mesh.quantize.pack import Stream, padded
from assetkiln.mesh.scene import Accessor, Array, Json, Scene
from assetkiln.model import Bytes

if TYPE_CHECKING:
    from assetkiln.mesh.detail.lods import Lods

QUANTIZATION = "KHR_mesh_quantization"
_MODES = {1: {"mode": 0}, 2: {"mode": 1}, 3: {}}

Drawn = list[tuple[Geometry, Chunk]]  # chunks that have the same streams


class _Fetched(msgspec.Struct):
    """Those chunks' rows of one stream."""

    data: Array
    extras: list[Json]  # for each chunk's accessor: the source's properties, and perhaps bounds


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

        add_lods(scene, optimized, lods, lambda indices: _write_indices(store, [indices])[0])
    for index, accessor in scene.accessors.items():
        _write_accessor(store, accessor, index)
    for index, (properties, data) in scene.views.items():
        store.add_view(data, properties, index)
    for index, image in scene.images.items():
        entry = document["images"][index]
        entry["bufferView"] = store.add_view(image.data or b"\0", {})
        entry["mimeType"] = media_type(image.data) or entry.get("mimeType", "image/png")

    quantized = [] if all(stream.is_core for stream in optimized.streams()) else [QUANTIZATION]
    for key in ("extensionsUsed", "extensionsRequired"):
        others = [name for name in document.get(key, ()) if name != QUANTIZATION]
        document[key] = list(dict.fromkeys(others + quantized))
    asset = {"generator": "assetkiln", **document.get("asset", {})}
    least = str(asset.get("minVersion"))  # what it needs of a loader, which `version` must reach
    document["asset"] = asset | {"version": least if least.startswith("2.") else "2.0"}
    binary, size = store.finish(document)
    return wrap({key: value for key, value in document.items() if value != []}, binary, size)


def _compressed_store(scene: Scene) -> Store:
    from assetkiln.mesh.gltf.compress import CompressedStore

    listed = any(extensions.numbers_vertices(p.properties) for p in scene.primitives())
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
    pairs = ((geometry, chunk) for geometry in distinct for chunk in geometry.chunks)
    work = batches(pairs, lambda pair: pair[0].streams[0], lambda pair: len(pair[1].vertices))
    sizes = [sum([len(chunk.indices) for _, chunk in drawn]) for drawn in work]
    done: dict[Chunk, Json] = {}
    for drawn, fetched in zip(work, map_by_size(_fetch, work, sizes), strict=True):
        done.update(zip([c for _, c in drawn], _write_chunks(store, drawn, fetched), strict=True))

    for index, geometries in enumerate(optimized.meshes):
        sources = zip(optimized.scene.meshes[index], geometries, strict=True)
        primitives = [done[chunk] | p.properties for p, g in sources for chunk in g.chunks]
        document["meshes"][index]["primitives"] = primitives or [_nothing(store, geometries)]


def _fetch(drawn: Drawn) -> list[_Fetched]:
    rows = np.concatenate([chunk.vertices for _, chunk in drawn], dtype=np.intp)
    runs, fetched = Runs([len(chunk.vertices) for _, chunk in drawn]), []
    for stream in drawn[0][0].streams:
        data = stream.data.take(rows, axis=0)
        extras = [g.source.accessor(stream.name, stream.target).properties for g, _ in drawn]
        if stream.name == "POSITION":
            points = data[:, :3].T.copy()
            lows, highs = runs.lowest(points).T.tolist(), runs.highest(points).T.tolist()
            ends = zip(lows, highs, extras, strict=True)
            extras = [{"min": low, "max": high, **own} for low, high, own in ends]
        fetched.append(_Fetched(data, extras))
    return fetched


def _write_chunks(store: Store, drawn: Drawn, fetched: list[_Fetched]) -> list[Json]:
    first, runs = drawn[0][0], Runs([len(chunk.vertices) for _, chunk in drawn])
    sets: dict[int | None, list[Json]] = {
        target: [{} for _ in drawn] for target in (None, *range(len(first.source.targets)))
    }
    for stream, each in zip(first.streams, fetched, strict=True):
        accessors = store.add_accessors(_write_stream(store, stream, each, runs))
        for owner, accessor in zip(sets[stream.target], accessors, strict=True):
            owner[stream.name] = accessor

    mode = _MODES[drawn[0][1].indices.shape[1]]
    primitives = [{"attributes": attributes, **mode} for attributes in sets.pop(None)]
    if indexed := [n for n, (_, chunk) in enumerate(drawn) if _needs_indices(chunk)]:
        accessors = _write_indices(store, [drawn[n][1].indices for n in indexed])
        for number, accessor in zip(indexed, accessors, strict=True):
            primitives[number]["indices"] = accessor
    for primitive, *targets in zip(primitives, *sets.values(), strict=True) if sets else ():
        primitive["targets"] = targets
    return primitives


def _needs_indices(chunk: Chunk) -> bool:
    indices = chunk.indices
    return indices.shape[1] > 1 or not np.array_equal(indices[:, 0], np.arange(len(chunk.vertices)))


def _write_indices(store: Store, lists: list[Array]) -> list[int]:
    indices = concatenated(lists)
    place = store.append("indices", indices, target=INDICES)
    whole = describe(indices.dtype, (1,), indices.size) | place
    return store.add_accessors(_parts(whole, Runs([a.size for a in lists]), indices.itemsize))


def _write_stream(store: Store, stream: Stream, fetched: _Fetched, runs: Runs) -> list[Json]:
    """Returns an accessor for each chunk."""
    data = fetched.data
    whole = describe(data.dtype, stream.shape, len(data), stream.normalized)
    if stream.target is None:
        accessors = _parts(whole | _write_rows(store, stream, data), runs, stream.stride)
    else:
        own = runs.split(data)
        accessors = [whole | {"count": len(d)} | _write_target(store, stream, d) for d in own]
    for accessor, extras in zip(accessors, fetched.extras, strict=True):
        accessor |= extras
    return accessors


def _parts(accessor: Json, runs: Runs, stride: int) -> list[Json]:
    offsets = (runs.starts * stride + accessor["byteOffset"]).tolist()
    parts = zip(runs.counts.tolist(), offsets, strict=True)
    return [{**accessor, "count": count, "byteOffset": offset} for count, offset in parts]


def _write_rows(store: Store, stream: Stream, data: Array) -> Json:
    """Returns where they are."""
    group = (stream.name, stream.stride, stream.target is None)
    return store.append(group, data, byteStride=stream.stride, target=VERTICES)


def _write_target(store: Store, stream: Stream, data: Array) -> Json:
    """Most morph targets move few vertices, and those are stored sparse."""
    if len(stream.shape) == 1 and len(data) <= 65535:
        moved = _nonzero_rows(data)
        if 2 * len(moved) < len(data) - 16:
            values = np.ascontiguousarray(data[moved, : stream.shape[0]])
            rows = store.append("sparse", moved.astype(np.uint16)) | {"componentType": 5123}
            sparse = {"indices": rows, "values": store.append("sparse", values)}
            return {"sparse": {"count": len(moved), **sparse}}
    return _write_rows(store, stream, data)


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
        row = geometries[0].source.indices[0, :1] + geometries[0].first_row
        drawn = [(geometries[0], Chunk(np.zeros((1, 3), np.uint16), row))]
        return _write_chunks(store, drawn, _fetch(drawn))[0]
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
