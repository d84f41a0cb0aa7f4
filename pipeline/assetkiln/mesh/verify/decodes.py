"""Takes the position decode back out of a GLB's transforms, and applies it to the positions.

A child node's decode is read from the file. One that is folded into a skin or into instances
cannot be read back exactly, so the manifest lists it, and it is accepted only if it turns the
source's matrices into the output's. Afterwards the two scenes have the same nodes and units.
"""

from collections.abc import Mapping
from itertools import product

import numpy as np
from msgspec.structs import replace

from assetkiln.mesh.document.hierarchy import INSTANCING, POINTER, channels, instances
from assetkiln.mesh.quantize.decode import Decode
from assetkiln.mesh.scene import Accessor, Array, Json, Primitive, Scene, copied
from assetkiln.mesh.verify.documents import Mismatch
from assetkiln.mesh.verify.poses import bind_matrices, instance_matrices

_FLOAT32 = 2.0**-22  # two roundings
_AXIS_CHANGE = 2.0**-9  # of its length
_NONE = Decode((0, 0, 0), 1)


def without_decodes(
    source: Scene, output: Scene, listed: Mapping[int, Decode], may_round: bool
) -> tuple[Scene, dict[int, float]]:
    """The output as it would be with float positions. Neither scene is changed.

    Also, by mesh and in its units, how far rounded instances move it, if `may_round` allows any.
    """
    scene = replace(output, document=copied(output.document), accessors=dict(output.accessors))
    originals, nodes = source.document.get("nodes", []), scene.document.get("nodes", [])
    children = _lift_children(scene, len(originals))

    decodes: dict[int, Decode] = {}
    skins: dict[int, Decode] = {}
    shifts: dict[int, float] = {}
    for index, (original, node) in enumerate(zip(originals, nodes, strict=False)):
        mesh, skin = node.get("mesh"), node.get("skin")
        if mesh is None or (mesh, skin) != (original.get("mesh"), original.get("skin")):
            continue  # the documents will be found to differ
        is_instanced = bool(instances(source, original) and instances(scene, node))
        if skin is None and not is_instanced:
            decode = children.get(index, _NONE)
        elif index in children:
            raise Mismatch(f"the mesh of node {index} has lost its skin or its instances")
        else:
            decode = listed.get(mesh, _NONE)
        if skin is None and is_instanced:
            shift = _undo_instances(source, scene, index, decode, may_round)
            shifts[mesh] = max(shifts.get(mesh, 0), shift)
        is_shared = skin is None or skins.setdefault(skin, decode) == decode
        if decodes.setdefault(mesh, decode) != decode or not is_shared:
            raise Mismatch(f"node {index} scales or moves mesh {mesh}")
    for skin, decode in skins.items():
        _undo_skin(source, scene, skin, decode)
    scene.meshes = [
        [_decoded(primitive, decodes.get(index, _NONE)) for primitive in mesh]
        for index, mesh in enumerate(output.meshes)
    ]
    return scene, shifts


def _lift_children(scene: Scene, count: int) -> dict[int, Decode]:
    """Give each mesh on an added child, and its weights, back to the parent."""
    nodes, decodes, parents = scene.document.get("nodes", []), {}, {}
    for index, node in enumerate(nodes[:count]):
        last = (node.get("children") or [-1])[-1]
        if last < count or "mesh" in node:
            continue
        child = dict(nodes[last])
        origin, scale = child.pop("translation", (0, 0, 0)), child.pop("scale", (1, 1, 1))
        if child.keys() <= {"mesh", "weights"} and min(scale) == max(scale) > 0:
            node.update(child)
            node["children"].pop()
            decodes[index], parents[last] = Decode(tuple(origin), scale[0]), index
    if len(nodes) == count + len(parents):
        del nodes[count:]

    for pointer, target, _ in channels(scene):
        match pointer.split("/"):
            case ["", "nodes", node, "weights", *rest] if node.isdecimal():
                if int(node) in decodes:
                    raise Mismatch(f"an animation morphs node {node}, which has no mesh")
                parent = parents.get(int(node), int(node))
                if POINTER in target.get("extensions", ()):
                    path = "/".join(["/nodes", str(parent), "weights", *rest])
                    target["extensions"][POINTER]["pointer"] = path
                else:
                    target["node"] = parent
    return decodes


def _undo_skin(source: Scene, scene: Scene, index: int, decode: Decode) -> None:
    original, skin = source.document["skins"][index], scene.document["skins"][index]
    if not _is_folded(decode, bind_matrices(source, original), bind_matrices(scene, skin)):
        raise Mismatch(f"the inverse bind matrices of skin {index} differ")
    _restore(source, scene, original, skin, "inverseBindMatrices")


def _undo_instances(
    source: Scene, scene: Scene, index: int, decode: Decode, may_round: bool
) -> float:
    """Returns how far they move the mesh, in its units."""
    original, node = source.document["nodes"][index], scene.document["nodes"][index]
    before, after = instance_matrices(source, original), instance_matrices(scene, node)
    changed, shift = ["TRANSLATION", "SCALE"], 0.0
    if not _is_folded(decode, before, after):
        if not (may_round and _turn_alike(before @ _matrix_of(decode), after)):
            raise Mismatch(f"the instances of node {index} differ")
        changed.append("ROTATION")
        shift = _furthest(scene.meshes[node["mesh"]], after - before @ _matrix_of(decode))
        shift /= float(np.abs(instances(source, original).get("SCALE", 1)).max())
    was, now = (each["extensions"][INSTANCING]["attributes"] for each in (original, node))
    for key in changed:
        _restore(source, scene, was, now, key)
    return shift


def _turn_alike(before: Array, after: Array) -> bool:
    """Whether no axis of any instance has changed by more than normals allow."""
    if before.shape != after.shape or not np.isfinite(after).all():
        return False
    lengths, changes = (np.linalg.norm(m[:, :3, :3], axis=1) for m in (before, after - before))
    return bool((changes <= lengths * _AXIS_CHANGE).all())


def _furthest(primitives: list[Primitive], differences: Array) -> float:
    """That those differences between matrices take a corner of the primitives' bounds."""
    points = np.concatenate([p.attributes["POSITION"].floats() for p in primitives])
    corners = np.array(
        list(product(*zip(points.min(axis=0), points.max(axis=0), strict=True), [1]))
    )
    return float(np.linalg.norm(differences @ corners.T, axis=1).max())


def _matrix_of(decode: Decode) -> Array:
    matrix = np.diag([decode.step] * 3 + [1.0])
    matrix[:3, 3] = decode.origin
    return matrix


def _is_folded(decode: Decode, before: Array, after: Array) -> bool:
    """Whether `after` is `before @ decode`, as far as float32 can tell."""
    matrix = _matrix_of(decode)
    noise = (np.abs(before) @ np.abs(matrix)).max(axis=1, keepdims=True) * _FLOAT32
    return before.shape == after.shape and bool((np.abs(before @ matrix - after) <= noise).all())


def _restore(source: Scene, scene: Scene, original: Json, item: Json, key: str) -> None:
    """Put back an accessor whose replacement has been accounted for."""
    item.pop(key, None)
    if key in original:
        item[key] = index = original[key]
        scene.accessors.setdefault(index, source.accessors[index])


def _decoded(primitive: Primitive, decode: Decode) -> Primitive:
    def scaled(accessors: dict[str, Accessor], origin: tuple[float, ...]) -> dict[str, Accessor]:
        if "POSITION" not in accessors:
            return accessors
        values = accessors["POSITION"].floats() * np.float64(decode.step) + origin
        return {**accessors, "POSITION": Accessor(values.astype(np.float32))}

    if decode == _NONE:
        return primitive
    targets = [scaled(target, (0, 0, 0)) for target in primitive.targets]
    attributes = scaled(primitive.attributes, decode.origin)
    return replace(primitive, attributes=attributes, targets=targets)
