"""The recipe: from a checked scene to packed, split and ordered geometry.

The scene is not changed, and equal work is done once, however many meshes ask for it.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from itertools import chain

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from assetkiln.errors import require
from assetkiln.mesh.arrays import native
from assetkiln.mesh.arrays.batch import (
    Batch,
    Runs,
    batches,
    formats_of,
    identity_of,
    in_agreement,
    rows_of,
)
from assetkiln.mesh.arrays.blocks import map_by_size
from assetkiln.mesh.arrays.indices import used_vertices
from assetkiln.mesh.chunking.chunks import Chunk, chunk_each
from assetkiln.mesh.document.extensions import numbers_vertices
from assetkiln.mesh.document.hierarchy import Placement, instances, place_meshes
from assetkiln.mesh.document.materials import is_blended
from assetkiln.mesh.quantize.collapses import collapsed
from assetkiln.mesh.quantize.decode import Decode
from assetkiln.mesh.quantize.grid import boxes_of, union
from assetkiln.mesh.quantize.pack import Precision, Stream, pack
from assetkiln.mesh.quantize.precision import choose_precisions
from assetkiln.mesh.quantize.scatter import Scattered, are_scattered, round_scattered
from assetkiln.mesh.scene import Accessor, Primitive, Scene
from assetkiln.mesh.settings import MeshSettings

# Packs a batch again, for another format, given its streams.
Repack = Callable[[list[Stream], Runs, Sequence[Precision]], list[Stream]]


class Geometry(Struct, eq=False):
    """One primitive, optimized. Primitives that differ only in material share one."""

    source: Primitive
    streams: list[Stream]  # of its whole batch, whose other members have the same list
    repacked: list[Stream]  # for another format; the chunks are welded to suit both
    member: int  # its number in that batch
    first_row: int  # of its vertices in those streams
    chunks: list[Chunk]
    degenerate: int  # triangles dropped
    duplicated: int  # vertices repeated on the borders of chunks
    collapsed: int  # triangles that lost their area when positions were rounded


class Optimized(Struct, eq=False):
    scene: Scene
    meshes: list[list[Geometry]]  # for each of the scene's primitives
    placements: list[Placement]  # for each mesh
    decodes: list[Decode | None]  # for each mesh; None where positions are floats
    scattered: dict[int, Scattered]  # by node, the instances that a GLB holds rounded

    def streams(self) -> list[Stream]:
        lists = {geometry.streams[0]: geometry.streams for mesh in self.meshes for geometry in mesh}
        return [stream for streams in lists.values() for stream in streams]


class _Job(Struct, eq=False):
    primitive: Primitive
    precision: Precision
    keep_order: bool  # of the triangles, because they are blended
    keep_numbers: bool  # of the vertices too, because an extension may list them

    def key(self) -> Hashable:
        """Equal for jobs that would give the same result."""
        return (identity_of(self.primitive), self.precision, self.keep_order, self.keep_numbers)

    def kind(self, cap: int) -> Hashable:
        """Equal for jobs that can be in one batch."""
        primitive = self.primitive
        if self.keep_numbers or rows_of(primitive) > cap:
            return self
        return formats_of(primitive), self.keep_order, not self.precision.decode


def optimize(scene: Scene, settings: MeshSettings, repack: Repack | None = None) -> Optimized:
    """`scene` has been through `repair`."""
    placements = place_meshes(scene)
    trimmed = without_unused_vertices(scene)
    precisions, decodes = choose_precisions(trimmed, placements, settings)
    meshes = _geometries(trimmed, precisions, settings, repack)
    scattered = _scattered(scene, meshes, decodes, settings) if settings.compress else {}
    return Optimized(scene, meshes, placements, decodes, scattered)


def working_memory(scene: Scene) -> int:
    """About how many bytes optimizing and writing will take, besides the scene itself."""
    primitives = scene.primitives()
    accessors = {a for p in primitives for s in (p.attributes, *p.targets) for a in s.values()}
    return 2 * sum(a.values.nbytes for a in accessors) + sum(p.indices.nbytes for p in primitives)


def _geometries(
    scene: Scene, precisions: list[list[Precision]], settings: MeshSettings, repack: Repack | None
) -> list[list[Geometry]]:
    distinct: dict[Hashable, _Job] = {}

    def job_for(primitive: Primitive, precision: Precision) -> _Job:
        listed = numbers_vertices(primitive.properties)
        job = _Job(primitive, precision, is_blended(scene.document, primitive), listed)
        return distinct.setdefault(job.key(), job)

    jobs = [list(map(job_for, *mesh)) for mesh in zip(scene.meshes, precisions, strict=True)]
    cap, optimize_batch = settings.max_vertices, partial(_optimize_batch, settings, repack)
    work = batches(distinct.values(), lambda job: job.kind(cap), lambda j: rows_of(j.primitive))
    sizes = [sum(len(job.primitive.indices) for job in batch) for batch in work]
    results = map_by_size(partial(in_agreement, optimize_batch), work, sizes)
    done = dict(chain.from_iterable(results))
    return [[done[job] for job in mesh] for mesh in jobs]


def _optimize_batch(
    settings: MeshSettings, repack: Repack | None, jobs: list[_Job]
) -> list[tuple[_Job, Geometry]]:
    batch, precisions = Batch([job.primitive for job in jobs]), [job.precision for job in jobs]
    streams = pack(batch, precisions)
    repacked = repack(streams, batch.vertices, precisions) if repack else []
    for stream in streams + repacked:
        require((stream.error <= stream.tolerance).all(), f"{stream.name} is out of tolerance")
    if jobs[0].keep_numbers:
        chunked = [[_as_it_is(jobs[0].primitive)]]
    else:
        own = [s for s in repacked if all(s.data is not other.data for other in streams)]
        chunked = chunk_each(streams + own, batch, settings, keep_order=jobs[0].keep_order)

    done, starts = [], batch.vertices.starts.tolist()
    is_rounded = precisions[0].grid and jobs[0].primitive.corners == 3
    lost = collapsed(batch, streams[0].data).tolist() if is_rounded else [0] * len(jobs)
    for member, (job, made) in enumerate(zip(jobs, chunked, strict=True)):
        source, chunks = job.primitive, [chunk for chunk in made if len(chunk.indices)]
        dropped = sum([chunk.degenerate for chunk in made])
        kept = sum([len(chunk.indices) for chunk in chunks])
        require(kept + dropped == len(source.indices), "triangles are unaccounted for")
        place, counts = (member, starts[member]), (dropped, made[0].duplicated, lost[member])
        done.append((job, Geometry(source, streams, repacked, *place, chunks, *counts)))
    return done


def _scattered(
    scene: Scene, meshes: list[list[Geometry]], decodes: list[Decode | None], settings: MeshSettings
) -> dict[int, Scattered]:
    found = {}
    for index, node in enumerate(scene.document.get("nodes", ())):
        arrays = instances(scene, node) if "mesh" in node else {}
        if arrays and are_scattered(arrays) and (decode := decodes[node["mesh"]]):
            own = meshes[node["mesh"]]
            if any(geometry.source.targets for geometry in own):  # they would leave its box
                continue
            box = union(list(boxes_of(g.source.attributes["POSITION"] for g in own).values()))
            leeway = min((g.streams[0].tolerance - g.streams[0].error)[g.member] for g in own)
            if rounded := round_scattered(arrays, decode, box, leeway, settings.position_cells):
                found[index] = rounded
    return found


def _as_it_is(primitive: Primitive) -> Chunk:
    count = primitive.vertex_count
    indices = primitive.indices.astype(np.uint16 if count <= 65535 else np.uint32)
    runs = native.transformed_vertices(primitive.indices) if primitive.corners == 3 else 0
    return Chunk(indices, np.arange(count, dtype=np.uint32), runs)


def without_unused_vertices(scene: Scene) -> Scene:
    """Some exporters give all primitives one vertex buffer. Each must pay only for its share."""
    users: dict[Accessor, set[int]] = defaultdict(set)
    for primitive in scene.primitives():
        users[primitive.attributes["POSITION"]].add(id(primitive.indices))
    trimmed: dict[Hashable, Primitive] = {}

    def trim(primitive: Primitive) -> Primitive:
        shared = len(users[primitive.attributes["POSITION"]]) > 1
        has_spare = shared or primitive.indices.size < primitive.vertex_count
        if not has_spare or numbers_vertices(primitive.properties):
            return primitive
        key = identity_of(primitive)
        if key not in trimmed:
            trimmed[key] = primitive.taking(*used_vertices(primitive.indices))
        return replace(trimmed[key], properties=primitive.properties)

    meshes = [[trim(primitive) for primitive in mesh] for mesh in scene.meshes]
    return replace(scene, meshes=meshes)
