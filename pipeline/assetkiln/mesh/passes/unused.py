"""Drops the vertex attributes that glTF's own shading never reads.

    [mesh]
    unused_attributes = "drop"

Those are UV sets that no texture samples, colours other than the first or that are all white,
tangents with no map to turn, the normals of unlit materials, and the joints of a mesh with no
skin. Custom attributes stay. So does everything on a primitive that has no material, since game
code will give it one.
"""

from collections.abc import Iterator
from functools import cache

from msgspec.structs import replace

from assetkiln.mesh.document.extensions import unknown_on
from assetkiln.mesh.document.materials import materials_of, tangent_uvs, texture_slots
from assetkiln.mesh.document.needs import needed_by_gltf, needed_by_skin
from assetkiln.mesh.passes.base import GEOMETRY, Pass
from assetkiln.mesh.scene import Json, Primitive, Scene, kind_of, mesh_label
from assetkiln.mesh.settings import MeshSettings


def drop_unused(scene: Scene, settings: MeshSettings) -> Scene:
    if settings.unused_attributes == "keep" or settings.shader_files:  # which say what is read
        return scene
    document, skinned = scene.document, _skinned_meshes(scene)

    @cache
    def read_by(material: int) -> set[str] | None:
        own = document["materials"][material]
        if unknown_on(own):
            return None
        is_lit = "KHR_materials_unlit" not in own.get("extensions", ())
        return {"NORMAL"} | ({"TANGENT"} if tangent_uvs(own) else set()) if is_lit else set()

    def lean(mesh: int, primitive: Primitive) -> Primitive:
        reads = [read_by(material) for material in materials_of(primitive)]
        if "material" not in primitive.properties or None in reads:
            return primitive
        names = {"POSITION", *(name for name in primitive.attributes if not kind_of(name))}
        names = names.union(
            *filter(None, reads), needed_by_skin(primitive) if mesh in skinned else ()
        )
        if _has_colors(primitive):
            names.add("COLOR_0")
        kept = needed_by_gltf(document, primitive, frozenset(names))
        return primitive if len(kept) == len(primitive.attributes) else primitive.only(kept)

    return replace(scene, meshes=[[lean(n, p) for p in own] for n, own in enumerate(scene.meshes)])


def _skinned_meshes(scene: Scene) -> set[int]:
    return {node.get("mesh") for node in scene.document.get("nodes", ()) if "skin" in node}


def _has_colors(primitive: Primitive) -> bool:
    colors = primitive.attributes.get("COLOR_0")
    is_morphed = any("COLOR_0" in target for target in primitive.targets)
    return colors is not None and (is_morphed or bool((colors.floats() != 1).any()))


def check(before: Scene, after: Scene, settings: MeshSettings) -> Iterator[str]:
    skinned = _skinned_meshes(before)
    for mesh, pair in enumerate(zip(before.meshes, after.meshes, strict=True)):
        for was, now in zip(*pair, strict=True):
            left = was.only(now.attributes)
            if (left.attributes, left.targets, was.properties) != (
                now.attributes,
                now.targets,
                now.properties,
            ) or was.indices is not now.indices:
                yield f"{mesh_label(before, mesh)} has changed"
            materials = [before.document["materials"][index] for index in materials_of(was)]
            for name in was.attributes.keys() - now.attributes.keys():
                if not materials or any(_reads(m, name, was, mesh in skinned) for m in materials):
                    yield f"{mesh_label(before, mesh)} has lost its {name}, which is used"


def _reads(material: Json, name: str, primitive: Primitive, is_skinned: bool) -> bool:
    is_lit = "KHR_materials_unlit" not in material.get("extensions", ())
    match kind_of(name):
        case "TEXCOORD":
            return name in {f"TEXCOORD_{uv_set}" for _, uv_set in texture_slots(material).values()}
        case "NORMAL":
            return is_lit
        case "TANGENT":
            return is_lit and "normalTexture" in material
        case "COLOR":
            return name == "COLOR_0" and primitive.attributes[name].floats().min() < 1
        case "JOINTS" | "WEIGHTS":
            return is_skinned
    return True


PASS = Pass("drops unused attributes", drop_unused, (GEOMETRY,), check)
