"""Stores a mesh that lies far from its origin about its middle, and moves its nodes to match."""

import numpy as np
import ufbx

from assetkiln.mesh.document.hierarchy import channels
from assetkiln.mesh.importers.far import far_middle
from assetkiln.mesh.importers.fbx import binding
from assetkiln.mesh.importers.fbx.nodes import Nodes
from assetkiln.mesh.quantize.decode import Decode, move_to_children
from assetkiln.mesh.scene import Array, Scene


def centred(
    shape: ufbx.Mesh | ufbx.LineCurve, points: str, tolerance: float
) -> tuple[Array, Array]:
    """The shape's list of `points` in float32, and the origin that they are now measured from."""
    positions = np.asarray(getattr(shape, points))
    world = np.transpose(shape.instances[0].geometry_to_world)
    axes, place = world[:, :3], world[:, 3]
    middle = far_middle(positions, float(np.abs(axes).max()), tolerance)
    if middle is None and np.abs(place).max() * 2**-24 > tolerance / 2:
        # Its node is far, so the vertices take what float32 would lose of that.
        middle = np.zeros(3)
    if middle is None or not 0 < abs(np.linalg.det(axes)) < np.inf:
        return positions, np.zeros(3)
    # At whole metres in the world, which a .kmesh's float32 matrices hold exactly.
    origin = np.linalg.solve(axes, np.round(axes @ middle + place) - place)
    return (binding.doubles(shape, points) - origin).astype(np.float32), origin


def move_to_origins(scene: Scene, nodes: Nodes, origins: list[tuple[ufbx.Node, Array]]) -> None:
    """Call it once the animations are in the scene. A node that does more than hold its mesh stays
    where it is, and gets a child."""
    animated = {target["node"] for _, target, _ in channels(scene) if target["path"] != "weights"}
    animated |= {joint for skin in scene.document.get("skins", ()) for joint in skin["joints"]}
    children = {}
    for node, origin in origins:
        index, described = nodes.index(node), nodes.json(node)
        if index in animated or node.children or node.camera or node.light:
            children[index] = Decode(tuple(origin.tolist()), 1)
        else:
            described["translation"] = (np.transpose(node.node_to_parent) @ [*origin, 1]).tolist()
    move_to_children(scene, children)
