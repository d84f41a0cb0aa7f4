"""Gives primitives the normals and tangents that they lack. They must have been repaired first.

A vertex is split where its corners need different values. Triangles keep their order and corners.
"""

import numpy as np
from msgspec.structs import replace

from assetkiln.mesh.blocks import map_by_size
from assetkiln.mesh.generate.weld import distinct_corners
from assetkiln.mesh.gltf.extensions import numbers_vertices
from assetkiln.mesh.materials import materials_of, tangent_uvs
from assetkiln.mesh.scene import Accessor, Array, Floats, Indices, Primitive, Scene
from assetkiln.mesh.settings import MeshSettings

# The crease angle for new normals, and the UV set for new tangents. None if they are not needed.
Needs = tuple[float | None, str | None]


def complete(scene: Scene, settings: MeshSettings, *, is_gltf: bool) -> None:
    """Generate what the settings and the materials ask for."""
    uv_sets = [tangent_uvs(material) for material in scene.document.get("materials", ())]
    jobs: dict[tuple[object, ...], tuple[Needs, list[Primitive]]] = {}
    for primitives in scene.meshes:
        for primitive in primitives:
            if (needs := _needs(primitive, uv_sets, settings, is_gltf)) != (None, None):
                # Primitives that share their geometry go on sharing it.
                targets = (item for target in primitive.targets for item in target.items())
                key = (needs, id(primitive.indices), *primitive.attributes.items(), *targets)
                jobs.setdefault(key, (needs, []))[1].append(primitive)
    work = list(jobs.values())
    map_by_size(lambda job: _generate(*job), work, [len(alike[0].indices) for _, alike in work])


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


def _generate(needs: Needs, alike: list[Primitive]) -> None:
    (crease, uvs), done = needs, alike[0]
    if crease is not None:
        done = with_normals(done, crease)
    if uvs is not None:
        done = with_tangents(done, uvs)
    for primitive in alike:
        primitive.attributes, primitive.indices = dict(done.attributes), done.indices
        primitive.targets = done.targets


def with_normals(primitive: Primitive, crease: float) -> Primitive:
    """Triangles with new normals, sharp where faces meet at more than `crease` degrees."""
    from assetkiln.mesh.generate.normals import touching_normals

    primitive = _without_spare_vertices(primitive)
    positions = primitive.attributes["POSITION"].floats()
    return _with(primitive, "NORMAL", *touching_normals(positions, primitive.indices, crease))


def with_tangents(primitive: Primitive, uvs: str = "TEXCOORD_0") -> Primitive:
    """Triangles that have normals and the UV set `uvs`, with new MikkTSpace tangents."""
    from assetkiln.mesh.generate.tangents import corner_tangents

    primitive = _without_spare_vertices(primitive)
    points, normals, places = (
        primitive.attributes[n].floats() for n in ("POSITION", "NORMAL", uvs)
    )
    return _with(primitive, "TANGENT", *corner_tangents(points, normals, places, primitive.indices))


def _without_spare_vertices(primitive: Primitive) -> Primitive:
    """Many small primitives may share one large array, and each must cost only its own size."""
    if primitive.indices.size >= primitive.vertex_count:
        return primitive
    return _taking(primitive, *np.unique(primitive.indices, return_inverse=True))


def _with(primitive: Primitive, name: str, values: Floats, index: Indices) -> Primitive:
    corners = primitive.indices.reshape(-1)
    vertices, examples = distinct_corners(corners, primitive.vertex_count, [index])
    split = _taking(primitive, corners.take(examples), vertices)
    split.attributes[name] = Accessor(values.take(index.take(examples), axis=0), generated=True)
    return split


def _taking(primitive: Primitive, rows: Array, indices: Array) -> Primitive:
    def taken(accessors: dict[str, Accessor]) -> dict[str, Accessor]:
        return {name: accessor.take(rows) for name, accessor in accessors.items()}

    return replace(
        primitive,
        attributes=taken(primitive.attributes),
        indices=indices.astype(np.uint32, copy=False).reshape(-1, 3),
        targets=[taken(target) for target in primitive.targets],
    )
