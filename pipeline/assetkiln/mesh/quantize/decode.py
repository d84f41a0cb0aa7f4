"""Where a GLB says how 16-bit positions become real ones.

glTF has no field for that, so the decode goes into a transform. It goes where nothing else sees
it: a new child node, the instance attributes, or a skin's inverse bind matrices. A mesh for which
there is no such place keeps float positions, on the same grid.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec import Struct

from assetkiln.mesh.document import extensions
from assetkiln.mesh.document.hierarchy import (
    INSTANCING,
    POINTER,
    Placement,
    channels,
    instances,
    inverse_binds,
)
from assetkiln.mesh.document.materials import materials_of
from assetkiln.mesh.document.transforms import turned
from assetkiln.mesh.quantize.grid import Grid, longest_side, union
from assetkiln.mesh.scene import Accessor, Array, Floats, Json, Scene, skin_sets

_SMALLEST_SCALE = 2.0**-30  # below it, a matrix's determinant underflows in a loader


class Decode(Struct, frozen=True):
    """position = origin + step * stored"""

    origin: tuple[float, ...]
    step: float


UNCHANGED = Decode((0, 0, 0), 1)


def decode_table(decodes: Sequence[Decode | None]) -> Floats:
    """(4, count): the origins, and then the steps."""
    every = [decode or UNCHANGED for decode in decodes]
    return np.array([(*decode.origin, decode.step) for decode in every], np.float32).T.copy()


def choose_decodes(
    scene: Scene, placements: list[Placement], grids: list[list[Grid]]
) -> list[Decode | None]:
    """A decode for each mesh that can have one. Meshes that share a skin share theirs."""
    named = extensions.mentioned(extensions.unknown_in(scene.document), "mesh")
    decodes: list[Decode | None] = [None] * len(grids)
    for group in _groups(scene, placements):
        members = [grid for mesh in group for grid in grids[mesh]]
        if members and all(m not in named and _may_scale(scene, m, placements[m]) for m in group):
            step = min(grid.finest for grid in members)
            box = union([grid.rounded_box for grid in members])
            if longest_side(box) <= 65535 * step and step >= _SMALLEST_SCALE:
                for mesh in group:
                    decodes[mesh] = Decode(tuple(box[0]), step)
    return decodes


def apply_decodes(
    scene: Scene, decodes: list[Decode | None], rounded: Mapping[int, Mapping[str, Array]]
) -> None:
    """Change the scene's transforms so that they undo the decodes.

    `rounded` has, by node, instance attributes in which that is done already.
    """
    children: dict[int, Decode] = {}
    skins: dict[int, Decode] = {}
    for index, node in enumerate(list(scene.document.get("nodes", ()))):
        decode = decodes[node["mesh"]] if "mesh" in node else None
        if index in rounded:
            _set_instances(scene, node, rounded[index])
        elif decode is None or decode == UNCHANGED:
            continue
        elif "skin" in node:
            skins[node["skin"]] = decode
        elif instances(scene, node):
            _into_instances(scene, node, decode)
        else:
            children[index] = decode
    for index, decode in skins.items():
        _into_skin(scene, scene.document["skins"][index], decode)
    move_to_children(scene, children)


def move_to_children(scene: Scene, decodes: dict[int, Decode]) -> None:
    """Put those nodes' meshes, morph weights and weight animations on new children."""
    nodes = scene.document.get("nodes", [])
    moved = {str(index): _into_child(scene, nodes[index], d) for index, d in decodes.items()}
    for pointer, target, _ in channels(scene):
        match pointer.split("/"):
            case ["", "nodes", old, "weights", *_] if old in moved:
                aim_channel(target, pointer, moved[old])


def aim_channel(target: Json, pointer: str, node: int) -> None:
    """Make a channel that drives the node's property at `pointer` drive another node's."""
    if POINTER in target.get("extensions", ()):
        target["extensions"][POINTER]["pointer"] = f"/nodes/{node}/{pointer.split('/', 3)[3]}"
    else:
        target["node"] = node


def _groups(scene: Scene, placements: list[Placement]) -> list[list[int]]:
    """The meshes, in groups that skins join."""
    if not scene.document.get("skins"):
        return [[mesh] for mesh in range(len(placements))]
    nodes = scene.document.get("nodes", [])
    skins_of = [{nodes[n]["skin"] for n in p.nodes if "skin" in nodes[n]} for p in placements]
    meshes_of: dict[int, list[int]] = {}
    for mesh, skins in enumerate(skins_of):
        for skin in skins:
            meshes_of.setdefault(skin, []).append(mesh)
    groups, seen = [], set()
    for first in range(len(placements)):
        group, waiting = [], [first]
        for mesh in waiting:
            if mesh not in seen:
                seen.add(mesh)
                group.append(mesh)
                waiting += [other for skin in skins_of[mesh] for other in meshes_of.pop(skin, ())]
        groups.append(group)
    return groups


def _may_scale(scene: Scene, mesh: int, placement: Placement) -> bool:
    nodes = [scene.document["nodes"][index] for index in placement.nodes]
    primitives = scene.meshes[mesh]
    # An unknown extension may hold lengths in the mesh's units, or mean this node's own mesh.
    owners = [*nodes, scene.document["meshes"][mesh], *(p.properties for p in primitives)]
    if not nodes or any(map(extensions.unknown_on, owners)):
        return False
    if skinned := [node for node in nodes if "skin" in node]:
        instanced = any(INSTANCING in node.get("extensions", ()) for node in skinned)
        if instanced or not all(map(skin_sets, primitives)):
            return False
    # A volume's thickness is in the mesh's units, and so would shrink with it.
    materials = (scene.document["materials"][m] for p in primitives for m in materials_of(p))
    return not any("KHR_materials_volume" in m.get("extensions", ()) for m in materials)


def _into_child(scene: Scene, node: Json, decode: Decode) -> int:
    child: Json = {key: node.pop(key) for key in ("mesh", "weights") if key in node}
    index = scene.add("nodes", {**child, "translation": decode.origin, "scale": [decode.step] * 3})
    node.setdefault("children", []).append(index)
    return index


def _into_skin(scene: Scene, skin: Json, decode: Decode) -> None:
    matrix = np.diag([decode.step] * 3 + [1.0])
    matrix[3, :3] = decode.origin  # (column, row), as glTF stores it
    binds = (matrix @ inverse_binds(scene, skin)).astype(np.float32)
    skin["inverseBindMatrices"] = scene.add_accessor(Accessor(binds))


def _into_instances(scene: Scene, node: Json, decode: Decode) -> None:
    arrays = instances(scene, node)
    count = len(next(iter(arrays.values())))
    scales = arrays.get("SCALE", np.ones((count, 3))).astype(np.float64)
    offsets = scales * decode.origin
    if "ROTATION" in arrays:
        offsets = turned(arrays["ROTATION"].astype(np.float64), offsets)
    changed = {"TRANSLATION": arrays.get("TRANSLATION", 0) + offsets, "SCALE": scales * decode.step}
    _set_instances(scene, node, changed)


def _set_instances(scene: Scene, node: Json, changed: Mapping[str, Array]) -> None:
    for name, values in changed.items():
        accessor = scene.add_accessor(Accessor(values.astype(np.float32)))
        node["extensions"][INSTANCING]["attributes"][name] = accessor
    # A loader that ignored the instances would now draw the mesh undecoded.
    for key in ("extensionsUsed", "extensionsRequired"):
        if INSTANCING not in scene.document.setdefault(key, []):
            scene.document[key].append(INSTANCING)
