"""Writes an optimized scene as a GLB.

Each chunk is a primitive. Attributes are not interleaved: each kind has one buffer view for the
whole file, so a depth pass fetches only positions and a loader makes few GPU buffers.
"""

from collections import Counter
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from assetkiln.image_types import media_type
from assetkiln.mesh.arrays.batch import Runs, batches, concatenated
from assetkiln.mesh.arrays.blocks import map_by_size, take_rows
from assetkiln.mesh.chunking.chunks import Chunk
from assetkiln.mesh.document import extensions, schema
from assetkiln.mesh.gltf.container import wrap
from assetkiln.mesh.gltf.data import write_data
from assetkiln.mesh.gltf.store import INDICES, VERTICES, Rows, Store, describe, extents
from assetkiln.mesh.optimize import Geometry, Optimized
from assetkiln.mesh.quantize.decode import apply_decodes
from assetkiln.mesh.quantize.pack import Stream
from assetkiln.mesh.scene import Array, Json, Scene, copied
from assetkiln.model import Bytes

if TYPE_CHECKING:
    from assetkiln.mesh.detail.lods import Lods

QUANTIZATION = "KHR_mesh_quantization"
_MODES = {1: {"mode": 0}, 2: {"mode": 1}, 3: {}}

Drawn = list[tuple[Geometry, Chunk]]  # chunks that have the same streams


class _Fetched(msgspec.Struct):
    """Those chunks' rows of one stream."""

    rows: Rows
    own: list[Json]  # for each chunk's accessor: its count, bounds and the source's properties


class Written(msgspec.Struct):
    parts: list[Bytes]
    repeated_bytes: int  # of geometry, that equal accessors saved


def write_glb(
    optimized: Optimized, lods: "Lods | None" = None, *, compress: bool = False
) -> list[Bytes]:
    """The file, in parts. The scene is not changed."""
    return lay_out_glb(optimized, lods, compress=compress).parts


def lay_out_glb(optimized: Optimized, lods: "Lods | None", *, compress: bool) -> Written:
    scene = _decoded(optimized)
    document = scene.document
    store = _compressed_store(scene) if compress else Store(scene.accessors, scene.views)
    _write_meshes(store, optimized, document)
    if lods:
        from assetkiln.mesh.gltf.lods import add_lods

        add_lods(scene, optimized, lods, lambda indices: _write_indices(store, [indices])[0])
    write_data(store, scene)
    for index, (properties, data) in scene.views.items():
        store.add_view(data, properties, index)
    sizes = Counter(len(image.data) for image in scene.images.values())
    views: dict[int | bytes, int] = {}  # equal images share one
    for index, image in scene.images.items():
        content = bytes(image.data) if sizes[len(image.data)] > 1 else index
        if content not in views:
            views[content] = store.add_view(image.data or b"\0", {})
        entry = document["images"][index]
        entry["bufferView"] = views[content]
        entry["mimeType"] = media_type(image.data) or entry.get("mimeType", "image/png")

    quantized = [] if all(stream.is_core for stream in optimized.streams()) else [QUANTIZATION]
    for key in ("extensionsUsed", "extensionsRequired"):
        others = [name for name in document.get(key, ()) if name != QUANTIZATION]
        document[key] = list(dict.fromkeys(others + quantized))
    asset = {"generator": "assetkiln", **document.get("asset", {})}
    least = str(asset.get("minVersion"))  # what it needs of a loader, which `version` must reach
    document["asset"] = asset | {"version": least if least.startswith("2.") else "2.0"}
    binary, size = store.finish(document)
    parts = wrap({key: value for key, value in document.items() if value != []}, binary, size)
    return Written(parts, store.repeated_bytes)


def _compressed_store(scene: Scene) -> Store:
    from assetkiln.mesh.gltf.compress import CompressedStore

    listed = any(extensions.numbers_vertices(p.properties) for p in scene.primitives())
    return CompressedStore(scene.accessors, scene.views, keep_corners=listed)


def _decoded(optimized: Optimized) -> Scene:
    """A copy of the scene with the position decodes in it, less the data that they replaced."""
    source = optimized.scene
    document = copied(source.document)
    scene = Scene(document, source.meshes, dict(source.accessors), source.images, source.views)
    rounded = {node: each.arrays for node, each in optimized.scattered.items()}
    apply_decodes(scene, optimized.decodes, rounded)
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
    rows = np.concatenate([chunk.vertices for _, chunk in drawn])
    counts = [len(chunk.vertices) for _, chunk in drawn]
    runs, fetched = Runs(counts), []
    for stream in drawn[0][0].streams:
        (data,) = take_rows([stream.data], rows)
        own = [
            {**geometry.source.accessor(stream.name, stream.target).properties, "count": count}
            for (geometry, _), count in zip(drawn, counts, strict=True)
        ]
        if stream.name == "POSITION":
            for accessor, extent in zip(own, extents(data[:, :3], runs), strict=True):
                accessor |= extent
        fetched.append(_Fetched(Rows(data, runs), own))
        if stream.octahedral is not None:
            fetched[-1].rows = Rows(data, runs, "OCTAHEDRAL", stream.octahedral.take(rows, axis=0))
    return fetched


def _write_chunks(store: Store, drawn: Drawn, fetched: list[_Fetched]) -> list[Json]:
    first = drawn[0][0]
    sets: dict[int | None, list[Json]] = {
        target: [{} for _ in drawn] for target in (None, *range(len(first.source.targets)))
    }
    for stream, each in zip(first.streams, fetched, strict=True):
        accessors = _write_stream(store, stream, each)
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
    rows = Rows(concatenated(lists), Runs([len(indices) for indices in lists]))
    own = [{"count": indices.size} for indices in lists]
    numbers, is_new, added = store.number_accessors(describe(rows.data.dtype, (1,)), rows, own)
    if added:
        _locate(added, store.append_runs("indices", rows.only(is_new), target=INDICES))
    return numbers


def _write_stream(store: Store, stream: Stream, fetched: _Fetched) -> list[int]:
    """Returns an accessor for each chunk."""
    kind = describe(stream.data.dtype, stream.shape, stream.normalized)
    numbers, is_new, added = store.number_accessors(kind, fetched.rows, fetched.own)
    if added:
        rows = fetched.rows.only(is_new)
        if stream.target is not None and store.prefers_sparse:
            _locate(added, [_write_target(store, stream, d) for d in rows.runs.split(rows.data)])
        else:
            _locate(added, _write_rows(store, stream, rows))
    return numbers


def _locate(accessors: list[Json], places: list[Json]) -> None:
    for accessor, place in zip(accessors, places, strict=True):
        accessor |= place


def _write_rows(store: Store, stream: Stream, rows: Rows) -> list[Json]:
    """Returns where each run is."""
    group = (stream.name, stream.stride, stream.target is None)
    return store.append_runs(group, rows, byteStride=stream.stride, target=VERTICES)


def _write_target(store: Store, stream: Stream, data: Array) -> Json:
    """Most morph targets move few vertices, and those are stored sparse."""
    if len(stream.shape) == 1 and len(data) <= 65535:
        moved = _nonzero_rows(data)
        if 2 * len(moved) < len(data) - 16:
            values = np.ascontiguousarray(data[moved, : stream.shape[0]])
            rows = store.append("sparse", moved.astype(np.uint16)) | {"componentType": 5123}
            sparse = {"indices": rows, "values": store.append("sparse", values)}
            return {"sparse": {"count": len(moved), **sparse}}
    return _write_rows(store, stream, Rows(data, Runs([len(data)])))[0]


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
    accessor = describe(points.dtype, (3,)) | {"count": 3} | place | extents(points, Runs([3]))[0]
    return {"attributes": {"POSITION": store.add_accessor(accessor)}}
