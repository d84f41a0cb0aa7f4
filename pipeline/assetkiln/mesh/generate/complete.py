"""Gives primitives the normals and tangents that they lack. They must have been repaired first.

A vertex is split where its corners need different values. Triangles keep their order and corners.
"""

from collections.abc import Hashable

import numpy as np
from msgspec import Struct

from assetkiln.mesh.arrays.batch import Batch, Runs, batches, formats_of, identity_of, rows_of
from assetkiln.mesh.arrays.blocks import map_by_size
from assetkiln.mesh.arrays.indices import used_vertices
from assetkiln.mesh.document.extensions import numbers_vertices
from assetkiln.mesh.document.materials import materials_of, tangent_uvs
from assetkiln.mesh.generate.weld import distinct_corners
from assetkiln.mesh.scene import Accessor, Floats, Indices, Primitive, Scene
from assetkiln.mesh.settings import MeshSettings

# The crease angle for new normals, and the UV set for new tangents. None if they are not needed.
Needs = tuple[float | None, str | None]


class _Job(Struct):
    needs: Needs
    source: Primitive
    users: list[Primitive]


def complete(scene: Scene, settings: MeshSettings, *, is_gltf: bool) -> None:
    """Generate what the settings and the materials ask for."""
    uv_sets = [tangent_uvs(material) for material in scene.document.get("materials", ())]
    # Primitives that share their geometry go on sharing it.
    alike: dict[tuple[Needs, Hashable], list[Primitive]] = {}
    for primitive in scene.primitives():
        if (needs := _needs(primitive, uv_sets, settings, is_gltf)) != (None, None):
            alike.setdefault((needs, identity_of(primitive)), []).append(primitive)
    jobs = [_Job(needs, _without_spare_vertices(ps[0]), ps) for (needs, _), ps in alike.items()]
    work = batches(jobs, lambda j: (j.needs, formats_of(j.source)), lambda j: rows_of(j.source))
    map_by_size(_generate, work, [sum(len(j.source.indices) for j in batch) for batch in work])


def _needs(
    primitive: Primitive, uv_sets: list[str | None], settings: MeshSettings, is_gltf: bool
) -> Needs:
    has = primitive.attributes
    if primitive.corners != 3 or numbers_vertices(primitive.properties):
        return None, None
    mapped = (uv_sets[material] for material in materials_of(primitive))
    uvs = next((name for name in mapped if name in has), None)
    if settings.tangents == "always" and "TEXCOORD_0" in has:
        uvs = uvs or "TEXCOORD_0"
    if settings.tangents == "never" or has.keys() >= {"NORMAL", "TANGENT"}:
        uvs = None

    if "NORMAL" in has:
        return None, uvs
    if settings.normals == "always" or (settings.normals == "auto" and not is_gltf):
        return settings.crease_angle, uvs
    # To glTF, no normals means flat shading. Tangents need that spelled out, which cannot be done
    # for a mesh that morphs.
    if settings.normals == "auto" and uvs and not primitive.targets:
        return 0, uvs
    return None, None


def _generate(jobs: list[_Job]) -> None:
    (crease, uvs), done = jobs[0].needs, [job.source for job in jobs]
    if crease is not None:
        done = with_normals(Batch(done), crease)
    if uvs is not None:
        done = with_tangents(Batch(done), uvs)
    for job, result in zip(jobs, done, strict=True):
        for primitive in job.users:
            primitive.attributes, primitive.indices = dict(result.attributes), result.indices
            primitive.targets = result.targets


def with_normals(batch: Batch, crease: float) -> list[Primitive]:
    """Triangles with new normals, sharp where faces meet at more than `crease` degrees."""
    from assetkiln.mesh.generate.normals import touching_normals

    points = batch.attribute("POSITION").floats()
    return _with(batch, "NORMAL", *touching_normals(points, batch.indices, crease, batch.owners()))


def with_tangents(batch: Batch, uvs: str = "TEXCOORD_0") -> list[Primitive]:
    """Triangles that have normals and the UV set `uvs`, with new MikkTSpace tangents."""
    from assetkiln.mesh.generate.tangents import corner_tangents

    points, normals, places = (batch.attribute(n).floats() for n in ("POSITION", "NORMAL", uvs))
    tangents = corner_tangents(points, normals, places, batch.indices, batch.owners())
    return _with(batch, "TANGENT", *tangents)


def _without_spare_vertices(primitive: Primitive) -> Primitive:
    """Many small primitives may share one large array, and each must cost only its own size."""
    if primitive.indices.size >= primitive.vertex_count:
        return primitive
    return primitive.taking(*used_vertices(primitive.indices))


def _with(batch: Batch, name: str, values: Floats, index: Indices) -> list[Primitive]:
    corners = batch.indices.reshape(-1)
    vertices, examples = distinct_corners(corners, int(batch.vertices.ends[-1]), [index])
    runs = Runs([len(examples)])
    if (owners := batch.owners()) is not None:  # the vertices that seams added go to their members
        owners = owners.take(corners.take(examples))
        order, runs = np.argsort(owners, kind="stable"), Runs(np.bincount(owners))
        vertices, examples = np.argsort(order).astype(np.uint32).take(vertices), examples[order]
    rows = runs.split(runs.shifted(corners.take(examples)[:, None], -batch.vertices.starts)[:, 0])
    triangles = batch.faces.split(batch.faces.shifted(vertices.reshape(-1, 3), -runs.starts))
    split = list(map(Primitive.taking, batch.primitives, rows, triangles))
    for each, own in zip(split, runs.split(values.take(index.take(examples), axis=0)), strict=True):
        each.attributes[name] = Accessor(own, generated=True)
    return split
