"""Reads an FBX file, and works out what a glTF viewer would show of it."""

from pathlib import Path

import numpy as np

from assetkiln.engine.context import AssetContext
from assetkiln.mesh.importers.fbx.read import read_fbx
from assetkiln.mesh.repair import repair
from assetkiln.mesh.settings import MeshSettings
from support.cooking import Project


def read(path, **settings):
    """The scene and its warnings."""
    path = Path(path)
    context = AssetContext(str(path.parent), path.name, "mesh", Project(), None)
    with np.errstate(all="ignore"):
        scene = read_fbx(context, MeshSettings(**settings))
        repair(scene, context.warn)
    return scene, [diagnostic.message for diagnostic in context.record.diagnostics]


def named(scene, name, collection="nodes"):
    return next(item for item in scene.document[collection] if item.get("name") == name)


def animated_nodes(scene, time=None, take=0):
    nodes = [dict(node) for node in scene.document["nodes"]]
    if time is None:
        return nodes
    animation = scene.document["animations"][take]
    for channel in animation["channels"]:
        sampler = animation["samplers"][channel["sampler"]]
        times = scene.accessors[sampler["input"]].values[:, 0]
        values = scene.accessors[sampler["output"]].values.reshape(len(times), -1).astype(float)
        place = np.interp(time, times, np.arange(len(times)))
        a, b, share = values[int(place)], values[int(np.ceil(place))], place % 1
        share *= sampler.get("interpolation") != "STEP"
        target = channel["target"]
        blend = _slerp(a, b, share) if target["path"] == "rotation" else a + (b - a) * share
        nodes[target["node"]][target["path"]] = blend
    return nodes


def _slerp(a, b, share):
    b = b if a @ b >= 0 else -b
    angle = max(np.arccos(min(a @ b, 1)), 1e-9)
    blend = a * np.sin((1 - share) * angle) + b * np.sin(share * angle)
    return blend / np.linalg.norm(blend)


def world_matrices(scene, nodes):
    worlds = {}
    waiting = [(index, np.eye(4)) for index in scene.document["scenes"][0]["nodes"]]
    while waiting:
        index, parent = waiting.pop()
        node, local = nodes[index], np.eye(4)
        *axis, w = node.get("rotation", (0, 0, 0, 1))
        cross = np.cross(np.eye(3), axis)
        local[:3, :3] = (np.eye(3) + 2 * w * cross + 2 * cross @ cross) * node.get("scale", 1)
        local[:3, 3] = node.get("translation", 0)
        local = np.reshape(node["matrix"], (4, 4)).T if "matrix" in node else local
        worlds[index] = parent @ local
        waiting += [(child, worlds[index]) for child in node.get("children", ())]
    return worlds


def corners(scene, time=None, take=0):
    """The world position of each corner of each triangle, morphed and skinned: (n, 3, 3)."""
    nodes = animated_nodes(scene, time, take)
    worlds, found = world_matrices(scene, nodes), [np.empty((0, 3, 3))]
    for index, node in enumerate(nodes):
        for primitive in scene.meshes[node["mesh"]] if "mesh" in node else ():
            weights = node.get("weights", scene.document["meshes"][node["mesh"]].get("weights", ()))
            points = primitive.attributes["POSITION"].values.astype(float)
            for weight, target in zip(weights, primitive.targets, strict=True):
                points = points + weight * target["POSITION"].values
            matrices = _skin(scene, node, primitive, worlds) if "skin" in node else worlds[index]
            points = (matrices @ np.c_[points, np.ones(len(points))][..., None])[:, :3, 0]
            if primitive.corners == 3:
                found.append(points[primitive.indices])
    return np.concatenate(found)


def _skin(scene, node, primitive, worlds):
    skin = scene.document["skins"][node["skin"]]
    binds = scene.accessors[skin["inverseBindMatrices"]].values.transpose(0, 2, 1)
    palette = np.array([worlds[joint] for joint in skin["joints"]]) @ binds
    values = {name: accessor.values for name, accessor in primitive.attributes.items()}
    return sum(
        np.einsum("vi,virc->vrc", values[name.replace("JOINTS", "WEIGHTS")], palette[joints])
        for name, joints in values.items()
        if name.startswith("JOINTS")
    )
