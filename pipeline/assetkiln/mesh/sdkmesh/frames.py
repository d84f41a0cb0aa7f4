"""The frames of an SDKMESH, which DirectXTK calls bones: one for each node, in the bind pose.

The file has no inverse bind matrices. A loader inverts the frames as they stand, so skinning is
exact only if they stand as they did when the skin was bound.
"""

import numpy as np
from msgspec import Struct

from assetkiln.mesh.document.hierarchy import inverse_binds, parents_first
from assetkiln.mesh.document.transforms import local_matrices, product
from assetkiln.mesh.scene import Array, Scene


class Frame(Struct):
    name: object
    parent: int | None
    local: Array  # (4, 4), for column vectors, as all of these are
    world: Array
    mesh: int | None = None


class Frames:
    """Parents come first, since a loader starts from frame 0."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self.list: list[Frame] = []
        self.of_node: dict[int, int] = {}
        nodes = scene.document.get("nodes", [])
        locals = local_matrices(nodes)
        for node, parent in parents_first(scene.document):
            above = None if parent is None else self.of_node[parent]
            self.of_node[node] = len(self.list)
            world = product(self._world(above), locals[node])
            self.list.append(Frame(nodes[node].get("name"), above, locals[node], world))
        if bound := self._bind_pose():
            self._move(bound)

    def _world(self, frame: int | None) -> Array:
        return np.eye(4) if frame is None else self.list[frame].world

    def palette(self, skin: int) -> Array:
        """(joints, 4, 4): where each joint puts a vertex, as the frames now stand."""
        binds = inverse_binds(self._scene, self._scene.document["skins"][skin]).transpose(0, 2, 1)
        return product(np.array([self.list[frame].world for frame in self.joints(skin)]), binds)

    def joints(self, skin: int) -> list[int]:
        return [self.of_node[node] for node in self._scene.document["skins"][skin]["joints"]]

    def _bind_pose(self) -> dict[int, Array]:
        """Where each joint belongs, if its skin's topmost stays put. The first skin has the say."""
        bound: dict[int, Array] = {}
        for index, skin in enumerate(self._scene.document.get("skins", ())):
            joints = self.joints(index)
            binds = inverse_binds(self._scene, skin).transpose(0, 2, 1).astype(float)
            top = int(np.argmin(joints))
            place = product(bound.get(joints[top], self.list[joints[top]].world), binds[top])
            for joint, bind in zip(joints, binds, strict=True):
                if (undo := _inverse(bind)) is not None:
                    bound.setdefault(joint, product(place, undo))
        return bound

    def _move(self, worlds: dict[int, Array]) -> None:
        for index, frame in enumerate(self.list):
            above = self._world(frame.parent)
            if index in worlds and (undo := _inverse(above)) is not None:
                frame.local = product(undo, worlds[index])
            frame.world = product(above, frame.local)

    def attach(self, mesh: int, name: object, node: int | None) -> None:
        """A mesh is stored where it stands, as `Model::Draw` ignores frames unless it is given
        them. So its own frame undoes its node's, and still follows when that moves."""
        parent = None if node is None else self.of_node[node]
        world = self._world(parent)
        if (
            parent is not None
            and self.list[parent].mesh is None
            and np.array_equal(world, np.eye(4))
        ):
            self.list[parent].mesh = mesh
            return
        undo = np.eye(4) if (inverse := _inverse(world)) is None else inverse
        self.list.append(Frame(f"{name or 'mesh'}#{mesh}", parent, undo, np.eye(4), mesh))


def _inverse(matrix: Array) -> Array | None:
    """Of an affine transform. LAPACK's last digits would depend on the processor."""
    axes, inverse = matrix[:3, :3].T, np.eye(4)
    rows = np.cross(axes[[1, 2, 0]], axes[[2, 0, 1]])
    if not 1e-30 < abs(determinant := (rows[0] * axes[0]).sum()) < 1e30:
        return None
    inverse[:3, :3] = rows / determinant
    inverse[:3, 3] = -(inverse[:3, :3] * matrix[:3, 3]).sum(axis=1)
    return inverse
