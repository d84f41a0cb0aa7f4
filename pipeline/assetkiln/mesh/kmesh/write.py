"""Writes an optimized scene as a .kmesh, from the same chunks as the GLB."""

import posixpath
from collections.abc import Mapping, Sequence

import msgspec

from assetkiln.mesh.detail.lods import Lods
from assetkiln.mesh.document.hierarchy import INSTANCING, POINTER, channels
from assetkiln.mesh.document.materials import base_color, texture_slots
from assetkiln.mesh.document.schema import convert
from assetkiln.mesh.kmesh import format as fmt
from assetkiln.mesh.kmesh.bake import DepthAttributes, bake
from assetkiln.mesh.kmesh.clips import add_clips
from assetkiln.mesh.kmesh.layout import depth_attributes
from assetkiln.mesh.kmesh.meshes import MeshWriter
from assetkiln.mesh.kmesh.nodes import add_nodes
from assetkiln.mesh.kmesh.optics import LIGHTS, add_optics
from assetkiln.mesh.kmesh.rest import add_rest_pose
from assetkiln.mesh.kmesh.tables import Tables
from assetkiln.mesh.kmesh.tracks import HELD
from assetkiln.mesh.optimize import Optimized
from assetkiln.mesh.scene import Json, Scene
from assetkiln.mesh.settings import MeshSettings

TextureFiles = Sequence[Mapping[str, str]]  # for each material, the file of each slot

_ADDRESS_MODES = {33648: 2, 33071: 3}  # D3D's for glTF's mirror and clamp; wrap is 1
_MAG_FILTERS = {9728: fmt.MAG_NEAREST}
_MIN_FILTERS = {
    9728: fmt.MIN_NEAREST | fmt.NO_MIPS,
    9729: fmt.NO_MIPS,
    9984: fmt.MIN_NEAREST | fmt.MIP_NEAREST,
    9985: fmt.MIP_NEAREST,
    9986: fmt.MIN_NEAREST,
}
# Extensions that a .kmesh holds, in a material's JSON or otherwise, or that only store data.
_HELD = (
    INSTANCING,
    LIGHTS,
    POINTER,
    "KHR_materials_",
    "KHR_mesh_quantization",
    "KHR_texture_",
    "EXT_texture_",
    "MSFT_texture_",
)
_NOT_HELD = {"KHR_materials_variants": "material variants"}


class _Sampler(msgspec.Struct, rename="camel"):
    wrap_s: int = 0
    wrap_t: int = 0
    mag_filter: int = 0
    min_filter: int = 0


def kmesh_tables(
    optimized: Optimized,
    lods: Lods,
    textures: TextureFiles,
    settings: MeshSettings,
    depth: DepthAttributes = depth_attributes,
) -> Tables:
    """`optimized` was made with `repack`. `container.wrap` makes a file of the result."""
    scene, tables = optimized.scene, Tables()
    levels = {level: None for chain in lods.values() for level in chain}
    baked = bake(optimized, (p for level in levels for p in level.indices.items()), depth, settings)
    writer = MeshWriter(tables, list(baked.values()), settings)
    for index, geometries in enumerate(optimized.meshes):
        parts = [(p, baked[g]) for p, g in zip(scene.meshes[index], geometries, strict=True)]
        writer.add_mesh(scene.document["meshes"][index], parts, lods.get(index, ()))
    for index, material in enumerate(scene.document.get("materials", ())):
        _add_material(tables, scene.document, material, textures[index])
    nodes = add_nodes(tables, scene)
    add_optics(tables, scene.document)
    add_clips(tables, scene)
    add_rest_pose(tables, scene, nodes)
    return tables


def relative_to(textures: TextureFiles, source: str) -> TextureFiles:
    """Paths in the output folder, as seen from a source's .kmesh."""
    folder = "/" + posixpath.dirname(source)
    return [
        {slot: posixpath.relpath("/" + path, folder) for slot, path in files.items()}
        for files in textures
    ]


def left_out(scene: Scene, textures: TextureFiles) -> list[str]:
    """What the scene has and its .kmesh has not, in words."""
    document = scene.document
    found = [
        "animations of anything but transforms and morph weights"
        for pointer, target, _ in channels(scene)
        if target["path"] == "pointer" and not HELD.fullmatch(pointer)
    ]
    for name in document.get("extensionsUsed", ()):
        if name in _NOT_HELD or not name.startswith(_HELD):
            found.append(_NOT_HELD.get(name, f"the extension {name}"))
    for primitive in scene.primitives():
        matrices = (name for name, a in primitive.attributes.items() if a.values.ndim > 2)
        found += [f"the matrix attribute {name}" for name in matrices]
        found += ["the extras of primitives"] * bool(primitive.properties.get("extras"))
    for key in ("scenes", "skins", "textures", "images", "samplers", "cameras"):
        found += [f"the extras of {key}" for each in document.get(key, ()) if each.get("extras")]
    found += ["the file's own extras"] * bool(document.get("extras"))
    for node in document.get("nodes", ()):
        names = node.get("extensions", {}).get(INSTANCING, {}).get("attributes", ())
        found += [f"the instance attribute {name}" for name in names if name.startswith("_")]
    for index, material in enumerate(document.get("materials", ())):
        if any(slot not in textures[index] for slot in texture_slots(material)):
            found.append("images that have no DDS")
    return list(dict.fromkeys(found))


def _add_material(tables: Tables, document: Json, material: Json, files: Mapping[str, str]) -> None:
    slots, mode = texture_slots(material), material.get("alphaMode")
    tables.add(
        "materials",
        name=tables.string(material.get("name")),
        json=tables.string(msgspec.json.encode(material).decode()),
        flags=fmt.DOUBLE_SIDED if material.get("doubleSided") else 0,
        alpha_mode=fmt.ALPHA_MODES.index(mode) if mode in fmt.ALPHA_MODES else 0,
        alpha_cutoff=material.get("alphaCutoff", 0.5),
        first_texture=tables.count("textures"),
        texture_count=len(slots),
        base_color=base_color(material),
    )
    for slot, (index, uv_set) in slots.items():
        texture = document["textures"][index]
        given = document["samplers"][texture["sampler"]] if "sampler" in texture else {}
        sampler = convert(given, _Sampler)
        tables.add(
            "textures",
            slot=tables.string(slot),
            path=tables.string(files.get(slot)),
            uv_set=uv_set,
            address_u=_ADDRESS_MODES.get(sampler.wrap_s, 1),
            address_v=_ADDRESS_MODES.get(sampler.wrap_t, 1),
            filter=_MAG_FILTERS.get(sampler.mag_filter, 0)
            | _MIN_FILTERS.get(sampler.min_filter, 0),
        )
