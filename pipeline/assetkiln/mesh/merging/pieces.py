"""Which of a scene's draws may be moved off their nodes, and which could share a draw."""

from collections.abc import Hashable

import msgspec
import numpy as np
from msgspec import Struct

from assetkiln.mesh.document import extensions
from assetkiln.mesh.document.hierarchy import channels, parents_first
from assetkiln.mesh.document.materials import material_slots, materials_of
from assetkiln.mesh.document.schema import walk
from assetkiln.mesh.document.transforms import local_matrices, world_matrices
from assetkiln.mesh.scene import Array, Json, Primitive, Scene, copied, kind_of
from assetkiln.mesh.settings import MeshSettings
from assetkiln.patterns import name_matches

# A node, or for the nodes under none that is kept, the scenes that they are in.
Anchor = int | tuple[int, ...]


class Piece(Struct, eq=False):
    """One primitive, as one node draws it."""

    node: int
    anchor: Anchor  # what it moves with
    number: int  # in its mesh
    primitive: Primitive
    style: Hashable  # equal for pieces that one draw could have
    properties: Json  # of that draw
    can_bake: bool  # False if it may have vectors of its own that we would fail to turn


class Pieces:
    def __init__(self, scene: Scene, settings: MeshSettings) -> None:
        self._scene, self._settings = scene, settings
        document, nodes = scene.document, scene.document.get("nodes", [])
        self._driven = {tuple(pointer.split("/")[1:3]) for pointer, _, _ in channels(scene)}
        self._materials = self._first_equal_materials()
        self.kept = self._kept_nodes()
        self.worlds = world_matrices(document, local := local_matrices(nodes))
        local[list(self.kept)] = np.eye(4)
        loose = [{"children": set(n.get("children", ())) - self.kept} for n in nodes]
        self.matrices = world_matrices({"nodes": loose}, local)  # in each node's anchor
        # A node that is flattened has no normals to bake, and one that is hidden so may be shown.
        volumes = np.abs(determinants(self.matrices))
        sides = np.linalg.norm(self.matrices[:, :3, :3], axis=1).max(axis=1, initial=0)
        is_solid = (volumes > 1e-9 * sides**3).tolist()

        styles: dict[int, list[tuple[int, Primitive, Hashable, Json, bool]]] = {}
        self.all: list[Piece] = []
        for index, anchor in sorted(self._anchors().items()):
            mesh = nodes[index].get("mesh")
            if mesh is not None and index not in self.kept and anchor != () and is_solid[index]:
                if mesh not in styles:
                    own = enumerate(scene.meshes[mesh])
                    styles[mesh] = [(n, p, *self._style(p)) for n, p in own if self._may_move(p)]
                self.all += [Piece(index, anchor, *each) for each in styles[mesh]]

    def _is_named(self, item: Json) -> bool:
        return any(name_matches(item.get("name", ""), each) for each in self._settings.merge_keep)

    def _kept_nodes(self) -> set[int]:
        """Those that something moves, reads or may look for."""
        scene, document = self._scene, self._scene.document
        kept = extensions.mentioned(extensions.unknown_in(document), "node", "bone", "joint", "ids")
        for skin in document.get("skins", ()):
            kept |= {*skin["joints"], skin.get("skeleton", -1)}
        fixed = {
            index
            for index, mesh in enumerate(document.get("meshes", ()))
            if mesh.get("extras")
            or mesh.get("extensions")
            or any(primitive.targets for primitive in scene.meshes[index])
        }
        return {
            index
            for index, node in enumerate(document.get("nodes", ()))
            if index in kept
            or ("nodes", str(index)) in self._driven
            or node.get("extras", {}) not in ({}, None)
            or node.get("extensions")
            or node.get("mesh") in fixed
            or not node.keys().isdisjoint(("skin", "camera"))
            or not (node.get("children") or "mesh" in node)  # a marker, such as a spawn point
            or self._is_named(node)
        }

    def _anchors(self) -> dict[int, Anchor]:
        scenes: dict[int, tuple[int, ...]] = {}
        for index, each in enumerate(self._scene.document.get("scenes", ())):
            for root in set(each.get("nodes", ())):
                scenes[root] = (*scenes.get(root, ()), index)
        anchors: dict[int, Anchor] = {}
        for node, parent in parents_first(self._scene.document):
            if parent is None:
                anchors[node] = scenes.get(node, ())
            else:
                anchors[node] = parent if parent in self.kept else anchors[parent]
        return anchors

    def _may_move(self, primitive: Primitive) -> bool:
        """Engines sort what is seen through by where its node is, and scale a volume by it."""
        materials = [self._scene.document["materials"][m] for m in materials_of(primitive)]
        return not extensions.unknown_on(primitive.properties) and not any(
            material.get("alphaMode") == "BLEND"
            or "KHR_materials_volume" in material.get("extensions", ())
            for material in materials
        )

    def _style(self, primitive: Primitive) -> tuple[Hashable, Json, bool]:
        properties = primitive.properties
        if "material" in properties:
            properties = properties | {"material": self._materials[properties["material"]]}
        forms, can_bake = [], True
        for name, accessor in sorted(primitive.attributes.items()):
            values, is_custom = accessor.values, not kind_of(name)
            forms.append(
                (name, values.shape[1:], is_custom and (values.dtype, accessor.normalized))
            )
            can_bake &= not is_custom or values[0].size < 3 or name.startswith("_COLOR")
        return (primitive.corners, _encoded(properties), *forms), properties, can_bake

    def _first_equal_materials(self) -> list[int]:
        """For each, the first that differs from it only in name."""
        document, firsts, found = self._scene.document, dict[Hashable, int](), []
        for index, material in enumerate(document.get("materials", ())):
            is_own = ("materials", str(index)) in self._driven or self._is_named(material)
            key = index if is_own or self._settings.materials else look_of(document, material)
            found.append(firsts.setdefault(key, index))
        return found


def look_of(document: Json, material: Json) -> bytes:
    """All of a material but its name, with each texture itself in place of its number."""
    look, textures = copied(material | {"name": ""}), document.get("textures", [])
    slots = {name for name, _ in material_slots(material)}
    for slot in [owner[key] for owner, key in walk(look) if key in slots]:
        if type(slot) is dict and slot.get("index") in range(len(textures)):
            slot["index"] = textures[int(slot["index"])] | {"name": ""}
    return _encoded(look)


def _encoded(value: Json) -> bytes:
    return msgspec.json.encode(value, order="sorted")


def determinants(matrices: Array) -> Array:
    x, y, z = (matrices[:, :3, axis] for axis in range(3))
    volumes: Array = (np.cross(x, y) * z).sum(axis=1)
    return volumes
