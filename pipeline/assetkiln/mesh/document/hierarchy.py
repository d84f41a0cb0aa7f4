"""How a scene places its meshes, as far as that limits how they may be rounded.

Tolerances hold in world space and in every pose, so scales here are upper bounds over all of a
mesh's nodes, instances, joints and keyframes. Hierarchies may be of any depth: nothing recurses.
"""

import math
import re
from collections.abc import Container, Iterator

import numpy as np
from msgspec import Struct

from assetkiln.errors import AssetError
from assetkiln.mesh.scene import Array, Floats, Json, Scene, influences_of, skin_sets

INSTANCING = "EXT_mesh_gpu_instancing"
POINTER = "KHR_animation_pointer"
_INSTANCE_SHAPES = {"TRANSLATION": (3,), "ROTATION": (4,), "SCALE": (3,)}


class Placement(Struct):
    nodes: list[int] = []  # that draw the mesh
    scale: float = 0.0  # the most world metres that one of its units covers
    stretch: float = 1.0  # the most that uneven scaling multiplies an error in a normal
    morph_weight: float = 1.0  # the most that a morph target is multiplied by


def parents_first(document: Json) -> list[tuple[int, int | None]]:
    """Every node and its parent. Raises `AssetError` unless the nodes form trees."""
    nodes = document.get("nodes", [])
    parents: dict[int, int] = {}
    for index, node in enumerate(nodes):
        for child in node.get("children", ()):
            if parents.setdefault(child, index) != index:
                raise AssetError(f"node {child} has two parents. Export the model again.")
    order = [index for index in range(len(nodes)) if index not in parents]
    for index in order:
        order.extend(dict.fromkeys(nodes[index].get("children", ())))
    if len(order) < len(nodes):
        stuck = min(set(range(len(nodes))) - set(order))
        raise AssetError(f"node {stuck} is in or under a cycle of nodes. Export the model again.")
    return [(index, parents.get(index)) for index in order]


def default_scene(document: Json, without: Container[int] = ()) -> list[int]:
    """Its nodes, depth first, less the subtrees of `without`. With no scene, every node counts."""
    nodes = document.get("nodes", [])
    if scenes := document.get("scenes"):
        roots = scenes[document.get("scene", 0)].get("nodes", [])
    else:
        roots = [index for index, parent in parents_first(document) if parent is None]
    found: dict[int, None] = {}  # a scene may list a node twice
    waiting = roots[::-1]
    while waiting:
        if (index := waiting.pop()) not in found and index not in without:
            found[index] = None
            waiting += reversed(nodes[index].get("children", ()))
    return list(found)


def subtrees(document: Json, roots: list[int]) -> list[int]:
    """Those nodes, and all that are under them."""
    return default_scene({"nodes": document.get("nodes", []), "scenes": [{"nodes": roots}]})


def meshes_with_levels(document: Json) -> set[int]:
    """Those that are part of a chain of LODs that the file has of its own."""
    nodes, levels = document.get("nodes", []), []
    for index, node in enumerate(nodes):
        match node.get("extensions"):
            case {"MSFT_lod": {"ids": list(ids)}}:
                levels += [
                    index,
                    *(each for each in ids if type(each) is int and 0 <= each < len(nodes)),
                ]
    return {nodes[node]["mesh"] for node in subtrees(document, levels) if "mesh" in nodes[node]}


def channels(scene: Scene) -> Iterator[tuple[str, Json, Json]]:
    """Each animation channel's JSON pointer ("/nodes/3/scale"), its target and its sampler."""
    for animation in scene.document.get("animations", ()):
        for channel in animation["channels"]:
            yield pointer_of(channel), channel["target"], animation["samplers"][channel["sampler"]]


def pointer_of(channel: Json) -> str:
    target = channel["target"]
    pointer = "extensions" in target and target["extensions"].get(POINTER, {}).get("pointer")
    return pointer or f"/nodes/{target.get('node')}/{target['path']}"


def instances(scene: Scene, node: Json) -> dict[str, Floats]:
    """The TRANSLATION, ROTATION and SCALE arrays that a node has for GPU instancing."""
    attributes = "extensions" in node and node["extensions"].get(INSTANCING, {}).get("attributes")
    if not attributes:
        return {}
    arrays = {name: scene.accessors[index].floats() for name, index in attributes.items()}
    shaped = all(a.shape[1:] == _INSTANCE_SHAPES.get(n, a.shape[1:]) for n, a in arrays.items())
    if not shaped or len({len(array) for array in arrays.values()}) > 1:
        raise AssetError("a node's instance attributes do not match. Export the model again.")
    return arrays


def inverse_binds(scene: Scene, skin: Json) -> Floats:
    """One matrix for each joint, as (column, row)."""
    count = len(skin["joints"])
    if "inverseBindMatrices" not in skin:
        return np.tile(np.eye(4, dtype=np.float32), (count, 1, 1))
    matrices = scene.accessors[skin["inverseBindMatrices"]].floats()
    if matrices.shape[1:] != (4, 4) or len(matrices) < count:
        raise AssetError("a skin lacks an inverse bind matrix for each joint. Export it again.")
    return matrices[:count]


def place_meshes(scene: Scene) -> list[Placement]:
    document, peaks = scene.document, _animated_peaks(scene)
    nodes = document.get("nodes", [])
    scales, stretches = [1.0] * len(nodes), [1.0] * len(nodes)
    for index, parent in parents_first(document):
        least, most = _axis_range(nodes[index])
        scale = max(most, peaks.get(f"/nodes/{index}/scale", 0)) if peaks else most
        stretch = _stretch(least, most)
        scales[index] = scale if parent is None else scale * scales[parent]
        stretches[index] = stretch if parent is None else stretch * stretches[parent]
    skins = [
        _skin_scale(scene, skin, joints, scales)
        for skin, joints in zip(document.get("skins", ()), weighted_joints(scene), strict=True)
    ]

    placements = [Placement() for _ in scene.meshes]
    for index, node in enumerate(nodes):
        if "mesh" not in node:
            continue
        scale, stretch = scales[index], stretches[index]
        if "skin" in node:
            scale, stretch = skins[node["skin"]], 1.0
        if "extensions" in node and (each := instances(scene, node).get("SCALE")) is not None:
            each = np.abs(each)
            scale *= float(each.max())
            stretch *= max(map(_stretch, each.min(axis=1).tolist(), each.max(axis=1).tolist()))
        placement = placements[node["mesh"]]
        placement.nodes.append(index)
        placement.scale = max(placement.scale, scale)
        placement.stretch = max(placement.stretch, stretch)
        if peaks or "weights" in node:
            weights = [*node.get("weights", ()), peaks.get(f"/nodes/{index}/weights", 0)]
            placement.morph_weight = max(placement.morph_weight, *map(abs, weights))
    for placement, mesh in zip(placements, document.get("meshes", ()), strict=True):
        placement.scale = min(placement.scale or 1.0, 1e30)  # unplaced or hidden: its own units
        placement.morph_weight = max([placement.morph_weight, *map(abs, mesh.get("weights", ()))])
    return placements


def _animated_peaks(scene: Scene) -> dict[str, float]:
    """The largest magnitude that each animated scale or morph weight takes at a keyframe."""
    peaks: dict[str, float] = {}
    for pointer, _, sampler in channels(scene):
        if match := re.match(r"/nodes/\d+/(scale|weights)", pointer):
            values = scene.accessors[sampler["output"]].floats()
            keys = len(scene.accessors[sampler["input"]])
            if sampler.get("interpolation") == "CUBICSPLINE" and values.size % (3 * keys) == 0:
                values = values.reshape(keys, 3, -1)[:, 1]  # not the tangents
            peaks[match[0]] = max(peaks.get(match[0], 0), float(np.abs(values).max()))
    return peaks


def _axis_range(node: Json) -> tuple[float, float]:
    """The least and the most that it scales an axis by."""
    if "matrix" in node:
        axes = sorted(math.hypot(*node["matrix"][start : start + 3]) for start in (0, 4, 8))
    elif "scale" in node:
        axes = sorted(map(abs, node["scale"]))
    else:
        return 1.0, 1.0
    return axes[0], axes[-1]


def _stretch(least: float, most: float) -> float:
    return most / least if least else 1.0


def weighted_joints(scene: Scene) -> list[Array]:
    """For each skin, whether each joint moves a vertex. An idle root often has another scale.

    If none does, they all count.
    """
    found = [np.zeros(len(skin["joints"]), bool) for skin in scene.document.get("skins", ())]
    nodes = scene.document.get("nodes", ()) if found else ()
    for mesh, skin in {(n["mesh"], n["skin"]) for n in nodes if "mesh" in n and "skin" in n}:
        for primitive in filter(skin_sets, scene.meshes[mesh]):
            joints, weights = influences_of(primitive)
            found[skin][joints[weights != 0]] = True
    return [weighted if weighted.any() else ~weighted for weighted in found]


def _skin_scale(scene: Scene, skin: Json, weighted: Array, scales: list[float]) -> float:
    linear = inverse_binds(scene, skin)[:, :3, :3].astype(np.float64)
    each = np.linalg.norm(linear, ord=2, axis=(1, 2)) * [scales[j] for j in skin["joints"]]
    return float(each[weighted].max())


def quaternions_of(turns: Array) -> Array:
    """The quaternion of each 3x3 rotation matrix.

    Each row of `products` is the quaternion times one of its components. The longest is surest.
    """
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = turns.transpose(1, 2, 0)
    products = np.array(
        [
            [1 + xx - yy - zz, xy + yx, xz + zx, zy - yz],
            [xy + yx, 1 - xx + yy - zz, yz + zy, xz - zx],
            [xz + zx, yz + zy, 1 - xx - yy + zz, yx - xy],
            [zy - yz, xz - zx, yx - xy, 1 + xx + yy + zz],
        ]
    )
    longest = products[products.diagonal().argmax(axis=1), :, np.arange(len(turns))]
    quaternions: Array = longest / np.sqrt((longest * longest).sum(axis=1, keepdims=True))
    return quaternions
