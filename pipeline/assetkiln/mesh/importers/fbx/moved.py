"""Skinned meshes that Maya shows away from their bones, because they were moved after binding.

In glTF, and in every other program that saves FBX, only the bones place a skinned mesh. Maya skins
the mesh where it was bound, then carries the result along with the mesh's node, or with each of its
instances. glTF can only say that with joints under that node, so it gets a copy of the skeleton.

A group that moves the mesh and the bones together would move the mesh twice. Riggers switch that
off with a setting that FBX does not save, so under such a group the bones alone count.
"""

from collections.abc import Callable, Iterator

import numpy as np
import ufbx

from assetkiln.mesh.importers.fbx.geometry import name_of
from assetkiln.mesh.importers.fbx.nodes import Nodes
from assetkiln.mesh.scene import Array, Json, Scene

_TRANSFORM = ("translation", "rotation", "scale")


def follow_moved_meshes(
    fbx: ufbx.Scene, scene: Scene, nodes: Nodes, warn: Callable[[str], None]
) -> None:
    """Call it once the skins and animations are in the scene."""
    skinned = [(node, node.mesh) for node in fbx.nodes if node.mesh and "skin" in nodes.json(node)]
    from_maya = "Maya" in fbx.metadata.latest_application.name
    tree = _Tree(scene) if skinned and from_maya else None
    for node, mesh in skinned:
        index, name = nodes.index(node), name_of(mesh)
        if tree and (bound := _bind_matrix(mesh)) is not None:
            displaced = not _is_near(_matrix(node.node_to_world), bound)
            if tree.is_moved_alone(index, displaced):
                tree.give_skeleton(index, np.linalg.inv(bound))
                warn(
                    f"'{name}' was moved or instanced after it was skinned. To show as in Maya, it "
                    "follows copies of its bones (BONE@MESH), which no other file's takes will "
                    "move. Move the bones instead, or bind it again."
                )
        elif len(mesh.instances) > 1:
            warn(
                f"'{name}' is skinned, so its instances all follow one skeleton. Make them copies."
            )


def _bind_matrix(mesh: ufbx.Mesh) -> Array | None:
    """Where a mesh was bound, if all its bones agree and a glTF node can undo that."""
    skin = next(each for each in mesh.skin_deformers if len(each.weights))
    places = np.array(
        [_matrix(each.bind_to_world) @ _matrix(each.geometry_to_bone) for each in skin.clusters]
    )
    bound: Array = places[0]
    if not (_is_near(places, bound) and 0 < abs(np.linalg.det(bound)) < np.inf):
        return None
    axes = np.linalg.inv(bound[:3, :3])
    axes /= np.linalg.norm(axes, axis=0)
    return bound if _is_near(axes.T @ axes, np.eye(3)) else None  # a node has no shear


def _is_near(first: Array, second: Array) -> bool:
    return np.allclose(first, second, rtol=1e-4, atol=1e-4)


def _matrix(columns: ufbx.Matrix) -> Array:
    return np.vstack([np.transpose(columns), [0, 0, 0, 1]])


class _Tree:
    """The scene's nodes, by their glTF index."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._nodes: list[Json] = scene.document["nodes"]
        self._parents = {
            child: index
            for index, node in enumerate(self._nodes)
            for child in node.get("children", ())
        }
        self._channels: dict[int, list[tuple[Json, Json]]] = {}  # each with its animation
        for animation in scene.document.get("animations", ()):
            for each in animation["channels"]:
                if each["target"]["path"] in _TRANSFORM:
                    self._channels.setdefault(each["target"]["node"], []).append((animation, each))

    def is_moved_alone(self, index: int, displaced: bool) -> bool:
        """Whether a mesh leaves its bind pose, and by no doing of a group above its bones too."""
        own, skeleton = set(self._line(index)), self._skeleton(index)
        if any(self._has_transform(node) for node in own & skeleton):
            return False
        return displaced or not own.isdisjoint(self._channels)

    def give_skeleton(self, index: int, unbind: Array) -> None:
        mesh = self._nodes[index]
        holder = self._add(index, {"matrix": unbind.T.ravel().tolist()})
        copies: dict[int | None, int] = {None: holder}
        owner = mesh.get("name") or self._nodes[self._parents.get(index, index)].get("name", "")
        for node in sorted(self._skeleton(index), key=lambda n: (len([*self._line(n)]), n)):
            original = self._nodes[node]
            copy = {key: original[key] for key in _TRANSFORM if key in original}
            copy["name"] = f"{original.get('name', '')}@{owner}"
            copies[node] = self._add(copies[self._parents.get(node)], copy)
            for animation, channel in self._channels.get(node, ()):
                target = channel["target"] | {"node": copies[node]}
                animation["channels"].append(channel | {"target": target})

        skins = self._scene.document["skins"]
        skin = skins[mesh["skin"]]
        mesh["skin"] = len(skins)
        skins.append(skin | {"joints": [copies.get(joint, joint) for joint in skin["joints"]]})

    def _skeleton(self, index: int) -> set[int]:
        """A mesh's bones and all above them. It is its own joint for points that have no bone."""
        joints = self._scene.document["skins"][self._nodes[index]["skin"]]["joints"]
        return {node for joint in joints if joint != index for node in self._line(joint)}

    def _line(self, index: int | None) -> Iterator[int]:
        while index is not None:
            yield index
            index = self._parents.get(index)

    def _has_transform(self, index: int) -> bool:
        return index in self._channels or not self._nodes[index].keys().isdisjoint(_TRANSFORM)

    def _add(self, parent: int, node: Json) -> int:
        index = self._scene.add("nodes", node)
        self._nodes[parent].setdefault("children", []).append(index)
        return index
