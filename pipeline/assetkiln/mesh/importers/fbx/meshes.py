"""Puts FBX meshes on their nodes. A mesh is converted once, however many instances it has.

In FBX the materials belong to the instance, and in glTF to the mesh. Instances that differ in them
get meshes of their own, which share their arrays.
"""

import numpy as np
import ufbx
from msgspec.structs import replace

from assetkiln.errors import AssetError
from assetkiln.mesh.importers.fbx import binding, shapes
from assetkiln.mesh.importers.fbx.geometry import Part, name_of, read_curve, read_parts
from assetkiln.mesh.importers.fbx.materials import Materials
from assetkiln.mesh.importers.fbx.nodes import Nodes
from assetkiln.mesh.importers.fbx.origins import centred
from assetkiln.mesh.importers.fbx.skins import Skin, read_skin
from assetkiln.mesh.importers.textures import Textures
from assetkiln.mesh.scene import Array, Json, Scene
from assetkiln.model import Context


def link_old_instances(fbx: ufbx.Scene) -> None:
    """FBX 6 gives each instance a copy of the mesh, under one name, and only the first its skin."""
    if fbx.metadata.version >= 7000:
        return
    skinned = {mesh.name: mesh for mesh in fbx.meshes if mesh.name and mesh.skin_deformers}
    for node in fbx.nodes:
        copy = node.mesh
        if copy and not copy.skin_deformers and (first := skinned.get(copy.name)):
            if not np.array_equal(np.asarray(copy.vertices), np.asarray(first.vertices)):
                raise AssetError(
                    f"'{node.name}' is an instance of a skinned mesh, in a form that FBX 6 leaves "
                    "unclear. Export it as FBX 7 (2011 or later)."
                )
            binding.attach(node, first)


class Meshes:
    def __init__(self, context: Context, scene: Scene, nodes: Nodes, tolerance: float) -> None:
        self.origins: list[tuple[ufbx.Node, Array]] = []  # of the nodes that have yet to move there
        self._warn, self._tolerance = context.warn, tolerance
        self._scene = scene
        self._nodes = nodes
        self._materials = Materials(Textures(context, scene))
        self._converted: dict[int, tuple[list[Part], Skin | None, Array]] = {}
        self._indices: dict[tuple[int, ...], int] = {}

    def place(self, node: ufbx.Node, mesh: ufbx.Mesh) -> None:
        if mesh.typed_id not in self._converted:
            self._converted[mesh.typed_id] = self._convert(mesh)
        parts, skin, origin = self._converted[mesh.typed_id]
        key = (mesh.typed_id, *(material.typed_id for material in node.materials))
        if key not in self._indices:
            primitives = [replace(p.primitive, properties=self._look(node, mesh, p)) for p in parts]
            properties = {"name": name_of(mesh), **shapes.describe_targets(mesh)}
            self._indices[key] = self._scene.add_mesh(primitives, **properties)
        self._nodes.json(node)["mesh"] = self._indices[key]
        if skin:
            self._nodes.bind(node, skin)
        elif origin.any():
            self.origins.append((node, origin))

    def place_curve(self, curve: ufbx.LineCurve) -> None:
        positions, origin = centred(curve, "control_points", self._tolerance)
        if lines := read_curve(curve, positions):
            index = self._scene.add_mesh(lines, name=curve.name)
            for node in curve.instances:
                if self._nodes.json(node).setdefault("mesh", index) == index and origin.any():
                    self.origins.append((node, origin))

    def _convert(self, mesh: ufbx.Mesh) -> tuple[list[Part], Skin | None, Array]:
        positions, origin = centred(mesh, "vertices", self._tolerance)
        parts = read_parts(mesh, positions, self._warn)
        shapes.add_targets(mesh, parts)
        if skin := read_skin(mesh, origin, self._warn):
            for part in parts:
                part.primitive.attributes |= skin.attributes(part.points)
        return parts, skin, origin

    def _look(self, node: ufbx.Node, mesh: ufbx.Mesh, part: Part) -> Json:
        if part.slot >= len(node.materials):
            return {}
        return {"material": self._materials.index(node.materials[part.slot], mesh)}
