"""Where a scene shows its meshes, and what its animations can do to each place.

A recorded draw cannot change its winding or be skipped. So besides whether a node moves, this
finds whether any animation can mirror or hide it.
"""

import re
from collections import defaultdict

import numpy as np
from msgspec import Struct

from assetkiln.mesh.arrays.blocks import ranges
from assetkiln.mesh.bundle.codes import HIDDEN, MAY_FLIP, MAY_HIDE, MOVES, SKINNED
from assetkiln.mesh.document.hierarchy import channels, default_scene
from assetkiln.mesh.document.transforms import trs_matrices
from assetkiln.mesh.kmesh.format import NONE
from assetkiln.mesh.scene import Array, Json, Scene

VISIBILITY = "KHR_node_visibility"
_TARGET = re.compile(rf"/nodes/(\d+)/(translation|rotation|scale|extensions/{VISIBILITY})")


class Placements(Struct):
    """One row for each node with a mesh, or for each of its GPU instances, depth first."""

    node: Array
    copy: Array  # its record in the table of GPU instances, or NONE
    world: Array  # (rows, 3, 4)
    mirrored: Array
    flags: Array


def place(scene: Scene, tables: dict[str, Array]) -> Placements:
    nodes = tables["nodes"]
    order, flags, mirrored = _walk(scene, nodes)
    shown = order[nodes["mesh"][order] != NONE]
    world, flags, mirrored = _skinned(tables, shown, flags, mirrored)

    copies = nodes["instance_count"][shown].astype(np.intp)
    rows, turn = spread(np.maximum(copies, 1))
    is_copy = copies[rows] > 0
    copy = np.where(is_copy, nodes["first_instance"][shown][rows] + turn, NONE)
    world, mirrored = world[rows], mirrored[rows]
    own = tables["instances"][copy[is_copy]]
    world[is_copy] = world[is_copy] @ trs_matrices(*(own[key] for key in own.dtype.names or ()))
    mirrored[is_copy] ^= (own["scale"] < 0).sum(axis=1) % 2 == 1
    return Placements(shown[rows], copy, world, mirrored, flags[rows])


def spread(counts: Array) -> tuple[Array, Array]:
    """For `counts[i]` rows of each i: that i, and which of its rows it is."""
    counts = counts.astype(np.intp, copy=False)
    return np.arange(len(counts)).repeat(counts), ranges(0, counts)


def _walk(scene: Scene, records: Array) -> tuple[Array, Array, Array]:
    """The nodes that can be seen; and for every node, its flags and whether it is mirrored."""
    nodes = scene.document.get("nodes", [])
    flags = [0] * len(nodes)
    mirrored = (np.linalg.det(records["local"][:, :, :3].astype(float)) < 0).tolist()
    _add_animations(scene, flags, mirrored)
    unseen = set()
    for index, node in enumerate(nodes):
        if "extensions" in node and not node["extensions"].get(VISIBILITY, {}).get("visible", True):
            if not flags[index] & MAY_HIDE:
                unseen.add(index)
            flags[index] |= HIDDEN

    parents = records["parent"].tolist()
    for index in np.argsort(records["depth"], kind="stable").tolist():
        if (parent := parents[index]) != NONE:
            flags[index] |= flags[parent]
            mirrored[index] ^= mirrored[parent]

    order = default_scene(scene.document, unseen)
    return np.array(order, np.intp), np.array(flags, np.uint32), np.array(mirrored, bool)


def _add_animations(scene: Scene, flags: list[int], mirrored: list[bool]) -> None:
    scales: dict[int, list[Array]] = defaultdict(list)
    for pointer, _, sampler in channels(scene):
        if (match := _TARGET.match(pointer)) and (node := int(match[1])) < len(flags):
            flags[node] |= MAY_HIDE if match[2].startswith("extensions") else MOVES
            if match[2] == "scale":
                scales[node].append(_hull(scene, sampler))
    for node, keys in scales.items():
        values = np.vstack([scene.document["nodes"][node].get("scale", (1, 1, 1)), *keys])
        negative = (values < 0).any(axis=0)
        if (negative & (values > 0).any(axis=0)).any():
            flags[node] |= MAY_FLIP
        else:  # it may rest at a scale of zero, which says nothing of its handedness
            mirrored[node] = bool(negative.sum() % 2)


def _hull(scene: Scene, sampler: Json) -> Array:
    """Scales that the curve stays between. A spline may overshoot its keys, but not these."""
    values = scene.accessors[sampler["output"]].floats().ravel()
    times = scene.accessors[sampler["input"]].floats()
    if sampler.get("interpolation") != "CUBICSPLINE" or values.size != 9 * len(times):
        return values[: values.size // 3 * 3].reshape(-1, 3)
    arriving, keys, leaving = values.reshape(-1, 3, 3).transpose(1, 0, 2)
    reach = np.diff(times[:, :1], axis=0) / 3
    return np.vstack([keys, keys[:-1] + leaving[:-1] * reach, keys[1:] - arriving[1:] * reach])


def _skinned(
    tables: dict[str, Array], shown: Array, flags: Array, mirrored: Array
) -> tuple[Array, Array, Array]:
    """The world matrix, flags and handedness of each shown node. A skin's joints overrule it."""
    skins, joints = tables["skins"], tables["joints"]
    owners, _ = spread(skins["joint_count"])
    turned = mirrored[joints["node"]] ^ (np.linalg.det(joints["inverse_bind"][:, :, :3]) < 0)
    skin_mirrored = 2 * np.bincount(owners, turned, len(skins)) > skins["joint_count"]
    skin_flips = np.bincount(owners, flags[joints["node"]] & MAY_FLIP, len(skins)) > 0

    skin, world = tables["nodes"]["skin"][shown], tables["nodes"]["world"][shown].astype(float)
    flags, mirrored, posed = flags[shown], mirrored[shown], skin != NONE
    world[posed] = np.eye(3, 4)
    flags[posed] = flags[posed] & (MAY_HIDE | HIDDEN) | skin_flips[skin[posed]] * MAY_FLIP | SKINNED
    mirrored[posed] = skin_mirrored[skin[posed]]
    return world, flags, mirrored
