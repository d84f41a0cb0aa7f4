"""The recipe: from a checked scene to packed, split and ordered geometry.

The scene is not changed, and equal work is done once, however many meshes ask for it.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
from msgspec import Struct

from assetkiln.mesh import native
from assetkiln.mesh.blocks import hash_rows, map_blocks, map_by_size
from assetkiln.mesh.chunks import Chunk, make_chunks, require, used_vertices
from assetkiln.mesh.gltf.decode import Decode, choose_decodes
from assetkiln.mesh.gltf.extensions import numbers_vertices
from assetkiln.mesh.grid import choose_grids
from assetkiln.mesh.hierarchy import Placement, place_meshes
from assetkiln.mesh.materials import materials_of
from assetkiln.mesh.pack import Precision, Stream, pack
from assetkiln.mesh.precision import choose_precisions
from assetkiln.mesh.scene import Accessor, Primitive, Scene
from assetkiln.mesh.settings import MeshSettings
from assetkiln.parallel import parallel_map

# Packs a primitive again, for another format, given its streams.
Repack = Callable[[list[Stream], Precision], list[Stream]]


class Geometry(Struct, eq=False):
    """One primitive, optimized. Primitives that differ only in material share one."""

    source: Primitive  # what the streams were packed from, and the chunks' vertices are rows of
    streams: list[Stream]
    chunks: list[Chunk]
    degenerate: int  # triangles dropped
    duplicated: int  # vertices repeated on the borders of chunks
    transformed_before: int  # vertex shader runs in the source's order
    repacked: list[Stream] = []  # for another format; the chunks are welded to suit both


class Optimized(Struct, eq=False):
    scene: Scene
    meshes: list[list[Geometry]]  # for each of the scene's primitives
    placements: list[Placement]  # for each mesh
    decodes: list[Decode | None]  # for each mesh; None where positions are floats


class _Job(Struct, eq=False):
    primitive: Primitive
    precision: Precision
    keep_order: bool  # of the triangles, because they are blended
    keep_numbers: bool  # of the vertices too, because an extension may list them

    def key(self) -> tuple[Any, ...]:
        return (_identity(self.primitive), self.precision, self.keep_order, self.keep_numbers)


def optimize(scene: Scene, settings: MeshSettings, repack: Repack | None = None) -> Optimized:
    """`scene` has been through `repair`."""
    placements = place_meshes(scene)
    trimmed = _without_unused_vertices(scene)
    decodes: list[Decode | None] = [None] * len(scene.meshes)
    precisions = [[Precision()] * len(primitives) for primitives in scene.meshes]
    if settings.quantize:
        grids = choose_grids(trimmed, placements, settings)
        decodes = choose_decodes(trimmed, placements, grids)
        precisions = choose_precisions(trimmed, placements, grids, decodes, settings)

    jobs = [
        [
            _Job(p, precision, _is_blended(scene, p), numbers_vertices(p.properties))
            for p, precision in zip(*mesh, strict=True)
        ]
        for mesh in zip(trimmed.meshes, precisions, strict=True)
    ]
    distinct = {job.key(): job for mesh in jobs for job in mesh}
    work = list(distinct.values())
    sizes = [len(job.primitive.indices) for job in work]
    results = map_by_size(lambda job: _optimize_primitive(job, settings, repack), work, sizes)
    done = dict(zip(distinct, results, strict=True))
    return Optimized(scene, [[done[job.key()] for job in m] for m in jobs], placements, decodes)


def working_memory(scene: Scene) -> int:
    """About how many bytes optimizing and writing will take, besides the scene itself."""
    primitives = [primitive for mesh in scene.meshes for primitive in mesh]
    accessors = {a for p in primitives for s in (p.attributes, *p.targets) for a in s.values()}
    return 2 * sum(a.values.nbytes for a in accessors) + sum(p.indices.nbytes for p in primitives)


def _optimize_primitive(job: _Job, settings: MeshSettings, repack: Repack | None) -> Geometry:
    primitive = job.primitive
    streams = pack(primitive, job.precision)
    repacked = repack(streams, job.precision) if repack else []
    if job.keep_numbers:
        chunks = [_as_it_is(primitive)]
    else:
        own = [s for s in repacked if all(s.data is not other.data for other in streams)]
        chunks = make_chunks(streams + own, primitive.indices, settings, keep_order=job.keep_order)
    degenerate = sum(chunk.degenerate for chunk in chunks)
    chunks = [chunk for chunk in chunks if len(chunk.indices)]

    kept = sum(len(chunk.indices) for chunk in chunks)
    require(kept + degenerate == len(primitive.indices), "triangles are unaccounted for")
    for stream in streams + repacked:
        require(stream.error <= stream.tolerance, f"{stream.name} is out of tolerance")
    duplicated = _duplicated(streams, chunks) if primitive.corners > 1 else 0
    return Geometry(
        primitive, streams, chunks, degenerate, duplicated, _transformed(primitive), repacked
    )


def _as_it_is(primitive: Primitive) -> Chunk:
    count = primitive.vertex_count
    indices = primitive.indices.astype(np.uint16 if count <= 65535 else np.uint32)
    return Chunk(indices, np.arange(count, dtype=np.uint32), 0, _transformed(primitive))


def _is_blended(scene: Scene, primitive: Primitive) -> bool:
    materials = (scene.document["materials"][index] for index in materials_of(primitive))
    return any(material.get("alphaMode") == "BLEND" for material in materials)


def _identity(primitive: Primitive) -> tuple[Any, ...]:
    sets = (tuple(each.items()) for each in (primitive.attributes, *primitive.targets))
    return (id(primitive.indices), *sets)


def _without_unused_vertices(scene: Scene) -> Scene:
    """Some exporters give all primitives one vertex buffer. Each must pay only for its share."""
    users: dict[Accessor, set[int]] = defaultdict(set)
    for primitive in (primitive for mesh in scene.meshes for primitive in mesh):
        users[primitive.attributes["POSITION"]].add(id(primitive.indices))
    trimmed: dict[tuple[Any, ...], Primitive] = {}

    def trim(primitive: Primitive) -> Primitive:
        shared = len(users[primitive.attributes["POSITION"]]) > 1
        has_spare = shared or primitive.indices.size < primitive.vertex_count
        if not has_spare or numbers_vertices(primitive.properties):
            return primitive
        key = _identity(primitive)
        if key not in trimmed:
            rows, indices = used_vertices(primitive.indices)
            sets = (primitive.attributes, *primitive.targets)
            base, *targets = [{name: a.take(rows) for name, a in each.items()} for each in sets]
            trimmed[key] = Primitive(base, indices, targets)
        own = trimmed[key]
        return Primitive(own.attributes, own.indices, own.targets, primitive.properties)

    meshes = [[trim(primitive) for primitive in mesh] for mesh in scene.meshes]
    return Scene(scene.document, meshes, scene.accessors, color_gain=scene.color_gain)


def _transformed(primitive: Primitive) -> int:
    """A huge primitive is measured in a few runs at once, which adds a few vertices in all."""
    indices, count = primitive.indices, primitive.vertex_count
    if primitive.corners != 3:
        return 0
    run = max(2**19, len(indices) // 4 + 1)
    return sum(
        map_blocks(lambda r: native.transformed_vertices(indices[r], count), len(indices), run)
    )


def _duplicated(streams: list[Stream], chunks: list[Chunk]) -> int:
    if len(chunks) < 2:
        return 0

    def hashes_of(chunk: Chunk) -> Any:
        return hash_rows([stream.data.take(chunk.vertices, axis=0) for stream in streams])

    hashes = np.concatenate(parallel_map(hashes_of, chunks))
    hashes.sort()
    return int(np.count_nonzero(hashes[1:] == hashes[:-1]))
