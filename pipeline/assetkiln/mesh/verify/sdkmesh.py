"""Proves that an SDKMESH is its source, flattened, as a loader would find it."""

import numpy as np
from msgspec.structs import replace

from assetkiln.mesh.document.hierarchy import default_scene, instances
from assetkiln.mesh.scene import Array, Primitive, Scene
from assetkiln.mesh.sdkmesh.flatten import Flat
from assetkiln.mesh.sdkmesh.format import MAX_BONES, NONE
from assetkiln.mesh.sdkmesh.materials import opacity
from assetkiln.mesh.sdkmesh.read import Sdkmesh, text
from assetkiln.mesh.settings import MeshSettings
from assetkiln.mesh.verify.compare import compare_meshes
from assetkiln.mesh.verify.documents import Mismatch
from assetkiln.mesh.verify.poses import instance_matrices, world_matrices


def compare_sdkmesh(
    source: Scene, flat: Flat, file: Sdkmesh, settings: MeshSettings
) -> dict[int | None, dict[str, str]]:
    """Returns the textures that it names for each of the source's materials."""
    output = file.scene()
    # The file numbers its materials as its meshes first use them, once more for a skin.
    pairs = zip(flat.scene.meshes, flat.bones, strict=True)
    uses = [
        *{(p.properties.get("material"), bool(bones)): 0 for mesh, bones in pairs for p in mesh}
    ]
    if len(uses) != len(file.tables["materials"]):
        raise Mismatch(f"it has {len(file.tables['materials'])} materials, not {len(uses)}")
    named = {}
    for (index, _), found in zip(uses, output.document["materials"], strict=True):
        material = {} if index is None else source.document["materials"][index]
        if found["pbrMetallicRoughness"]["baseColorFactor"][3] != np.float32(opacity(material)):
            raise Mismatch(f"the opacity of material {index} differs")
        named[index] = found["extras"]

    def renumbered(subset: Primitive) -> Primitive:
        index = uses[subset.properties["material"]][0]
        return replace(subset, properties={} if index is None else {"material": index})

    if len(output.meshes) != len(flat.bones):
        raise Mismatch(f"it has {len(output.meshes)} meshes, not {len(flat.bones)}")
    for mesh, subsets, bones in zip(file.tables["meshes"], output.meshes, flat.bones, strict=True):
        if file.bones(mesh) != bones or len(bones) > MAX_BONES:
            raise Mismatch(f"the bones of mesh '{text(mesh['name'])}' differ")
        for subset in subsets:
            offsets = np.abs(subset.attributes["POSITION"].values - mesh["center"].astype(float))
            if (
                subset.vertex_count > settings.max_vertices
                or not (offsets <= mesh["extents"]).all()
            ):
                raise Mismatch(
                    f"a subset of '{text(mesh['name'])}' is too large, or leaves its box"
                )
    compare_meshes(flat.scene, [list(map(renumbered, mesh)) for mesh in output.meshes], settings)
    _compare_frames(flat, file.tables["frames"])
    _check_placement(source, flat.scene)
    return named


def _compare_frames(flat: Flat, records: Array) -> None:
    """A loader reaches them from frame 0, by their children and siblings."""
    waiting, reached = [(0, NONE)], 0
    while waiting and len(records) == len(flat.frames) and reached <= len(records):
        index, parent = waiting.pop()
        if index >= len(records):
            continue
        record, frame, reached = records[index], flat.frames[index], reached + 1
        links = [NONE if each is None else each for each in (frame.parent, frame.mesh)]
        is_placed = np.array_equal(record["matrix"], frame.local.T.astype(np.float32))
        if not is_placed or [parent, record["mesh"]] != links or record["parent"] != parent:
            raise Mismatch(f"frame {index} ('{text(record['name'])}') differs")
        waiting += [(int(record["sibling"]), parent), (int(record["child"]), index)]
    if reached != len(flat.frames):
        raise Mismatch("its frames do not form the source's hierarchy")


def _check_placement(source: Scene, flat: Scene) -> None:
    """A second opinion on flattening, for scenes that neither morph nor have a skin."""
    nodes = source.document.get("nodes", [])
    shown = [index for index in default_scene(source.document) if "mesh" in nodes[index]]
    if not shown or source.document.get("skins") or any(p.targets for p in source.primitives()):
        return
    world, expected = world_matrices(Scene({"nodes": nodes}))[0], np.zeros(4)
    sums = [sum(map(_corner_sum, mesh), np.zeros(4)) for mesh in source.meshes]
    for index in shown:
        node = nodes[index]
        copies = instance_matrices(source, node) if instances(source, node) else np.eye(4)[None]
        expected += world[index] @ copies.sum(axis=0) @ sums[node["mesh"]]
    found = sum(map(_corner_sum, flat.primitives()), np.zeros(4))
    size = max(np.abs(p.attributes["POSITION"].values).max() for p in flat.primitives())
    if np.abs(found - expected).max() > 1e-6 * size * expected[3]:
        raise Mismatch("its meshes are not where their nodes put them")


def _corner_sum(primitive: Primitive) -> Array:
    """Of every corner's position, and of 1."""
    uses = np.bincount(primitive.indices.ravel(), minlength=primitive.vertex_count).astype(float)
    return np.append(uses @ primitive.attributes["POSITION"].floats(), primitive.indices.size)
