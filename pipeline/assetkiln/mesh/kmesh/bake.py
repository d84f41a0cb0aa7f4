"""Turns each chunk into what the GPU gets: vertices, index lists, bounds and meshlets.

Batches are independent, so this runs on threads. Nothing here knows its place in the file.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import repeat

import numpy as np
from msgspec import Struct

from assetkiln.mesh.arrays.batch import Runs, batches
from assetkiln.mesh.arrays.blocks import map_by_size
from assetkiln.mesh.arrays.indices import distinct_rows
from assetkiln.mesh.chunking.chunks import Chunk, make_chunks
from assetkiln.mesh.chunking.order import order_triangles
from assetkiln.mesh.detail import extents
from assetkiln.mesh.detail.meshlets import Meshlets, make_meshlets
from assetkiln.mesh.document.materials import is_blended, materials_of
from assetkiln.mesh.kmesh.layout import Layout, arrange, interleave
from assetkiln.mesh.kmesh.repack import Attribute
from assetkiln.mesh.optimize import Geometry, Optimized
from assetkiln.mesh.quantize.decode import Decode, decode_table
from assetkiln.mesh.quantize.grid import Point
from assetkiln.mesh.quantize.pack import Stream
from assetkiln.mesh.scene import Array, Floats, Primitive, Scene, skin_sets
from assetkiln.mesh.settings import MeshSettings

DepthAttributes = Callable[[Scene, Primitive], set[str]]


class IndexList(Struct, eq=False):
    """One level of one chunk."""

    indices: Array
    depth: Array | None  # None where welding for depth would change nothing
    meshlets: Meshlets | None


class BakedChunk(Struct, eq=False):
    chunk: Chunk
    streams: Sequence[Array]
    low: Point
    high: Point
    center: Point
    radius: float
    lists: dict[int, IndexList]  # by the `id` of the indices that each was made from


class Baked(Struct, eq=False):
    """A geometry, and what all the primitives that share it ask of it."""

    geometry: Geometry
    decode: Decode | None  # of the GLB's streams
    depth: set[str] = set()
    morph_weight: float = 1.0
    blended: bool = False
    double_sided: bool = False
    layout: Layout = Layout((), ())
    chunks: list[BakedChunk] = []

    @property
    def attributes(self) -> list[Attribute]:
        return [a for a in self.geometry.repacked if isinstance(a, Attribute) and a.target is None]

    @property
    def morphs(self) -> list[Attribute]:
        every = self.geometry.repacked
        return [a for a in every if isinstance(a, Attribute) and a.target is not None]


def bake(
    optimized: Optimized,
    simplified: Iterable[tuple[Chunk, Array]],
    depth_attributes: DepthAttributes,
    settings: MeshSettings,
) -> dict[Geometry, Baked]:
    """`simplified` has the indices of every LOD of every chunk."""
    baked = _gather_needs(optimized, depth_attributes)
    lists: dict[Chunk, list[Array]] = {}
    for chunk, indices in simplified:
        lists.setdefault(chunk, []).append(indices)

    layouts: dict[tuple[Stream, frozenset[str] | None], Layout] = {}
    distinct: dict[Layout, Layout] = {}
    for each in baked.values():
        key = each.geometry.streams[0], frozenset(each.depth) if settings.depth_stream else None
        if key not in layouts:
            layout = arrange(each.attributes, key[1])
            layouts[key] = distinct.setdefault(layout, layout)
        each.layout = layouts[key]

    every = {each: _chunks(each.geometry, settings) for each in baked.values()}
    work = batches(
        ((each, chunk) for each, chunks in every.items() for chunk in chunks),
        lambda job: (job[0].geometry.streams[0], id(job[0].layout)),
        lambda job: len(job[1].vertices),
    )
    sizes = [sum(len(chunk.indices) for _, chunk in jobs) for jobs in work]
    results = map_by_size(lambda jobs: _bake_chunks(jobs, lists, settings), work, sizes)
    done = {result.chunk: result for batch in results for result in batch}
    for each, chunks in every.items():
        each.chunks = [done[chunk] for chunk in chunks]
    return baked


def _gather_needs(optimized: Optimized, depth_attributes: DepthAttributes) -> dict[Geometry, Baked]:
    scene, baked = optimized.scene, dict[Geometry, Baked]()
    for mesh, geometries in enumerate(optimized.meshes):
        for primitive, geometry in zip(scene.meshes[mesh], geometries, strict=True):
            each = baked.setdefault(geometry, Baked(geometry, optimized.decodes[mesh]))
            each.depth |= depth_attributes(scene, primitive)
            each.morph_weight = max(each.morph_weight, optimized.placements[mesh].morph_weight)
            each.blended |= is_blended(scene.document, primitive)
            for material in (scene.document["materials"][m] for m in materials_of(primitive)):
                each.double_sided |= bool(material.get("doubleSided"))
    return baked


def _chunks(geometry: Geometry, settings: MeshSettings) -> list[Chunk]:
    """The GLB's, unless it left the primitive whole for an extension that lists its vertices."""
    if all(len(chunk.vertices) <= settings.max_vertices for chunk in geometry.chunks):
        return geometry.chunks
    streams = [*geometry.streams, *geometry.repacked]
    chunks = make_chunks(streams, geometry.source.indices, settings, keep_order=True)
    return [chunk for chunk in chunks if len(chunk.indices)]


def _bake_chunks(
    jobs: list[tuple[Baked, Chunk]], lods: dict[Chunk, list[Array]], settings: MeshSettings
) -> list[BakedChunk]:
    """Chunks that have the same streams and the same layout."""
    first, runs = jobs[0][0], Runs([len(chunk.vertices) for _, chunk in jobs])
    rows = np.concatenate([chunk.vertices for _, chunk in jobs], dtype=np.intp)
    decodes = runs.spread(decode_table([baked.decode for baked, _ in jobs]))
    points = extents.points(first.geometry, rows, decodes)
    low, high, reach = points, points, None
    if moves := extents.moves(first.geometry, rows, decodes):
        weights = np.array([baked.morph_weight for baked, _ in jobs], np.float32)
        spread = np.abs(moves).sum(axis=0) * runs.spread(weights)
        low, high, reach = points - spread, points + spread, _lengths(spread)
    low, high = runs.lowest(low), runs.highest(high)
    center = (low + high) / 2
    distances = _lengths(points - runs.spread(center))
    radii = runs.highest(distances if reach is None else distances + reach).astype(float)

    bounds = [each.T.tolist() for each in (low, high, center, radii * (1 + 1e-6))]
    streams = zip(*map(runs.split, interleave(first.layout, first.attributes, rows)), strict=True)
    reaches = repeat(None) if reach is None else runs.split(reach)
    lists = [
        _index_lists(baked, chunk, lods.get(chunk, ()), own, far, settings)
        for (baked, chunk), own, far in zip(jobs, runs.split(points.T), reaches, strict=False)
    ]
    return list(map(BakedChunk, [chunk for _, chunk in jobs], streams, *bounds, lists))


def _index_lists(
    baked: Baked,
    chunk: Chunk,
    levels: Sequence[Array],
    points: Floats,
    reach: Floats | None,
    settings: MeshSettings,
) -> dict[int, IndexList]:
    are_triangles = chunk.indices.shape[1] == 3
    twins = (
        _depth_twins(baked, chunk.vertices) if settings.depth_indices and are_triangles else None
    )
    lists = {}
    for indices in {id(each): each for each in (chunk.indices, *levels)}.values():
        lists[id(indices)] = made = IndexList(indices, None, None)
        if twins is not None and len(indices):
            made.depth = _depth_indices(baked, chunk, twins[indices], settings)
        if settings.meshlets and are_triangles and len(indices):
            made.meshlets = _meshlets(baked, indices, points, reach, settings)
    return lists


def _lengths(vectors: Floats) -> Floats:
    lengths: Floats = np.sqrt(np.einsum("ij,ij->j", vectors, vectors))
    return lengths


def _depth_twins(baked: Baked, rows: Array) -> Array | None:
    """For each vertex, the first that a depth pass cannot tell from it. None if all differ."""
    read = [s for s in baked.geometry.repacked if s.name in baked.depth or s.name == "POSITION"]
    distinct = distinct_rows([stream.data.take(rows, axis=0) for stream in read])
    return distinct.firsts[distinct.numbers] if len(distinct.firsts) < len(rows) else None


def _depth_indices(baked: Baked, chunk: Chunk, welded: Array, settings: MeshSettings) -> Array:
    if not baked.blended:
        welded = order_triangles(welded, chunk.vertices, baked.geometry.streams[0].data, settings)
    return welded.astype(np.uint16)


def _meshlets(
    baked: Baked, indices: Array, points: Floats, reach: Floats | None, settings: MeshSettings
) -> Meshlets:
    triangles, rows = indices.astype(np.uint32), np.ascontiguousarray(points)
    meshlets = make_meshlets(triangles, rows, settings, keep_order=baked.blended)
    if reach is not None:
        starts = meshlets.vertex_counts.cumsum(dtype=np.intp) - meshlets.vertex_counts
        meshlets.spheres[:, 3] += np.maximum.reduceat(reach[meshlets.vertices], starts)
    if reach is not None or baked.double_sided or skin_sets(baked.geometry.source):
        meshlets.cones[:] = (0, 0, 0, 1)  # any side may face the camera
    return meshlets
