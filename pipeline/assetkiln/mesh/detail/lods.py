"""LOD chains: for each mesh, shorter index lists over the same chunks' vertices.

A mesh's chunks are simplified together, so triangles go where they matter most and both sides of
a border between chunks or materials collapse alike. A huge mesh is cut into batches for threads,
and the points that two batches share are locked. Either way no crack opens.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import zip_longest

import numpy as np
from msgspec import Struct

from assetkiln.mesh.arrays.blocks import map_by_size
from assetkiln.mesh.arrays.indices import distinct_rows
from assetkiln.mesh.chunking.chunks import Chunk
from assetkiln.mesh.chunking.order import order_triangles
from assetkiln.mesh.detail import extents
from assetkiln.mesh.detail.simplify import Surface
from assetkiln.mesh.details import LodChain
from assetkiln.mesh.document.extensions import numbers_vertices
from assetkiln.mesh.document.hierarchy import meshes_with_levels
from assetkiln.mesh.document.materials import is_blended
from assetkiln.mesh.optimize import Geometry, Optimized
from assetkiln.mesh.quantize.decode import decode_table
from assetkiln.mesh.scene import Array, Floats, mesh_label
from assetkiln.mesh.settings import MeshSettings

_BATCH = 100_000  # triangles: a batch takes more chunks until it has this many
_RUIN = 0.25  # of a mesh's diagonal: an error at which a ratio is not worth reaching


class Level(Struct, eq=False):
    error: float  # the simplifier's estimate, in the mesh's units
    indices: dict[Chunk, Array]  # of the chunks that it changes; some may be empty
    limit: float = math.inf  # on its error

    def indices_of(self, chunk: Chunk) -> Array:
        return self.indices.get(chunk, chunk.indices)


Lods = dict[int, list[Level]]  # by mesh, from the finest; without the mesh itself


class _Member(Struct, frozen=True):
    geometry: Geometry
    blended: bool  # so that its triangles keep their order
    fixed: bool  # because an extension may list its triangles


class _Batch(Struct, eq=False):
    chunks: list[tuple[_Member, Chunk]]
    points: Floats
    decode: Floats
    goals: list[tuple[float, float]] = []  # for each level: a ratio, and the most error
    locked: Array | None = None

    @property
    def triangles(self) -> int:
        return sum(len(chunk.indices) for _, chunk in self.chunks)


def make_lods(optimized: Optimized, settings: MeshSettings) -> Lods:
    """Every mesh that has triangles gets every level, even one that cannot get simpler.

    A mesh in a chain of the artist's own gets none.
    """
    chained = meshes_with_levels(optimized.scene.document)
    users: dict[tuple[_Member, ...], list[int]] = {}
    for mesh in range(len(optimized.meshes)):
        members = tuple(dict.fromkeys(_members(optimized, mesh)))
        if mesh not in chained and not all(member.fixed for member in members):
            users.setdefault(members, []).append(mesh)
    plans = [_plan(optimized, members, meshes, settings) for members, meshes in users.items()]

    work = [batch for plan in plans for batch in plan]
    sizes = [batch.triangles for batch in work]
    done = dict(zip(work, map_by_size(lambda b: _simplify(b, settings), work, sizes), strict=True))
    lods: Lods = {}
    for plan, meshes in zip(plans, users.values(), strict=True):
        chain = [_joined(levels) for levels in zip(*map(done.__getitem__, plan), strict=True)]
        lods |= dict.fromkeys(meshes, chain)
    return dict(sorted(lods.items()))


def triangle_counts(optimized: Optimized, lods: Lods, mesh: int) -> list[int]:
    """At full detail, and then at each level."""
    chunks = [c for g in optimized.meshes[mesh] if g.source.corners == 3 for c in g.chunks]
    levels = (Level(0, {}), *lods[mesh])
    return [sum(len(level.indices_of(chunk)) for chunk in chunks) for level in levels]


def describe_lods(optimized: Optimized, lods: Lods) -> list[LodChain]:
    return [
        LodChain(
            mesh,
            triangle_counts(optimized, lods, mesh),
            [0, *(float(f"{level.error:.4g}") for level in chain)],
        )
        for mesh, chain in lods.items()
    ]


def shortfalls(optimized: Optimized, lods: Lods, settings: MeshSettings) -> Iterator[str]:
    """Advice on the meshes that stopped well short of the last ratio, if no error limit did it."""
    if settings.lod_errors or not settings.lods:
        return
    counts = {mesh: triangle_counts(optimized, lods, mesh) for mesh in lods}
    excess = {mesh: c[-1] - 1.2 * settings.lods[-1] * c[0] for mesh, c in counts.items()}
    if missed := [mesh for mesh in lods if excess[mesh] > 32]:
        worst = max(missed, key=excess.__getitem__)
        others = f" (and {len(missed) - 1} more)" if len(missed) > 1 else ""
        yield (
            f"The last LOD of {mesh_label(optimized.scene, worst)}{others} keeps "
            f"{counts[worst][-1] / counts[worst][0]:.0%} of its triangles, not "
            f"{settings.lods[-1]:.0%}. {_remedy(optimized, lods, worst, settings)}"
        )


def _remedy(optimized: Optimized, lods: Lods, mesh: int, settings: MeshSettings) -> str:
    """Each level may add only what is left of the limit, so one that used most of it was held."""
    if lods[mesh][-1].error > 0.9 * lods[mesh][-1].limit:
        return (
            "Any fewer would change its shape, shading or motion by a quarter of its size. "
            "Raise that ratio in mesh.lods, or allow more in mesh.lod_errors."
        )
    borders = ', or set mesh.lod_borders = "free"' * (settings.lod_borders == "locked")
    causes = "Open borders, UV seams" if borders else "UV seams"
    return f"{causes} and loose pieces stop the simplifier: join them in the source{borders}."


def _members(optimized: Optimized, mesh: int) -> Iterator[_Member]:
    scene = optimized.scene
    for primitive, geometry in zip(scene.meshes[mesh], optimized.meshes[mesh], strict=True):
        if primitive.corners == 3 and geometry.chunks:
            blended = is_blended(scene.document, primitive)
            yield _Member(geometry, blended, numbers_vertices(primitive.properties))


def _plan(
    optimized: Optimized, members: Sequence[_Member], meshes: list[int], settings: MeshSettings
) -> list[_Batch]:
    decode, groups = decode_table([optimized.decodes[meshes[0]]]), _group(members)
    batches = []
    for chunks in groups:
        points = [extents.points(m.geometry, chunk.vertices, decode) for m, chunk in chunks]
        batches.append(_Batch(chunks, np.ascontiguousarray(np.hstack(points).T), decode))
    if len(batches) > 1:
        _lock_shared_points(batches)

    every = np.hstack([batch.points.T for batch in batches]).copy()
    ruin = _RUIN * math.dist(every.min(axis=1), every.max(axis=1))
    scale = max(optimized.placements[mesh].scale for mesh in meshes)
    goals = [
        (ratio or 0, ruin if error is None else error / scale)
        for ratio, error in zip_longest(settings.lods, settings.lod_errors)
    ]
    for batch in batches:
        batch.goals = goals
    return [batch for batch in batches if not batch.chunks[0][0].fixed]


def _group(members: Sequence[_Member]) -> list[list[tuple[_Member, Chunk]]]:
    """Fixed chunks form a group too, so that what touches them is locked."""
    groups: list[list[tuple[_Member, Chunk]]] = []
    size = _BATCH
    for member, chunk in ((m, c) for m in members if not m.fixed for c in m.geometry.chunks):
        if size >= _BATCH:
            groups.append([])
            size = 0
        groups[-1].append((member, chunk))
        size += len(chunk.indices)
    fixed = [(m, chunk) for m in members if m.fixed for chunk in m.geometry.chunks]
    return [*groups, fixed] if fixed else groups


def _lock_shared_points(batches: list[_Batch]) -> None:
    distinct = distinct_rows([np.concatenate([b.points for b in batches]) + 0])
    numbers, count = distinct.numbers, len(distinct.firsts)
    runs = np.split(numbers, np.cumsum([len(batch.points) for batch in batches])[:-1])
    holders = np.zeros(count, np.uint32)
    for run in runs:
        holders[run] += 1  # once, however often a point repeats in the run
    for batch, run in zip(batches, runs, strict=True):
        batch.locked = holders[run] > 1


def _simplify(batch: _Batch, settings: MeshSettings) -> list[Level]:
    """Each level is made from the one before, so their errors add up."""
    pieces = [(member.geometry, chunk) for member, chunk in batch.chunks]
    surface = Surface(pieces, batch.points, batch.decode, batch.locked, settings.lod_borders)
    triangles, levels = surface.triangles, [Level(0, {})]
    for ratio, limit in batch.goals:
        last, target = levels[-1], math.ceil(ratio * len(surface.triangles))
        fewer, error = surface.simplify(triangles, target, max(limit - last.error, 0))
        if not 0 < len(fewer) < len(triangles):
            levels.append(last)
            continue
        triangles, lists = fewer, {}
        for (member, chunk), own in zip(batch.chunks, surface.by_chunk(fewer), strict=True):
            if len(own) and not member.blended:
                own = order_triangles(
                    own, chunk.vertices, member.geometry.streams[0].data, settings
                )
            lists[chunk] = own.astype(chunk.indices.dtype)
        levels.append(Level(last.error + error, lists, limit))
    return levels[1:]


def _joined(levels: Sequence[Level]) -> Level:
    indices = {chunk: own for level in levels for chunk, own in level.indices.items()}
    return Level(max(level.error for level in levels), indices, min(each.limit for each in levels))
