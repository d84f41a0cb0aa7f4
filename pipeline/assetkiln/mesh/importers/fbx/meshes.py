"""Puts FBX meshes on their nodes. A mesh is converted once, however many instances it has.

In FBX the materials belong to the instance, and in glTF to the mesh. Instances that differ in them
get meshes of their own, which share their arrays.
"""

import ufbx
from msgspec.structs import replace

from assetkiln.mesh.importers.fbx import shapes
from assetkiln.mesh.importers.fbx.geometry import Part, name_of, read_parts
from assetkiln.mesh.importers.fbx.materials import Materials
from assetkiln.mesh.importers.fbx.nodes import Nodes
from assetkiln.mesh.importers.fbx.skins import Skin, read_skin
from assetkiln.mesh.importers.textures import Textures
from assetkiln.mesh.scene import Json, Scene
from assetkiln.model import Context


class Meshes:
    def __init__(self, context: Context, scene: Scene, nodes: Nodes) -> None:
        self._warn = context.warn
        self._scene = scene
        self._nodes = nodes
        self._materials = Materials(Textures(context, scene))
        self._converted: dict[int, tuple[list[Part], Skin | None]] = {}
        self._indices: dict[tuple[int, ...], int] = {}

    def place(self, node: ufbx.Node, mesh: ufbx.Mesh) -> None:
        if mesh.typed_id not in self._converted:
            self._converted[mesh.typed_id] = self._convert(mesh)
        parts, skin = self._converted[mesh.typed_id]
        key = (mesh.typed_id, *(material.typed_id for material in node.materials))
        if key not in self._indices:
            primitives = [replace(p.primitive, properties=self._look(node, mesh, p)) for p in parts]
            properties = {"name": name_of(mesh), **shapes.describe_targets(mesh)}
            self._indices[key] = self._scene.add_mesh(primitives, **properties)
        self._nodes.json(node)["mesh"] = self._indices[key]
        if skin:
            self._nodes.bind(node, skin)

    def _convert(self, mesh: ufbx.Mesh) -> tuple[list[Part], Skin | None]:
        parts = read_parts(mesh, self._warn)
        shapes.add_targets(mesh, parts)
        if skin := read_skin(mesh, self._warn):
            for part in parts:
                part.primitive.attributes |= skin.attributes(part.points)
        return parts, skin

    def _look(self, node: ufbx.Node, mesh: ufbx.Mesh, part: Part) -> Json:
        if part.slot >= len(node.materials):
            return {}
        return {"material": self._materials.index(node.materials[part.slot], mesh)}
