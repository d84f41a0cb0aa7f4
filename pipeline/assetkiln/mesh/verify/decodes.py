"""Takes the position decode back out of a GLB's transforms, and applies it to the positions.

A child node's decode is read from the file. One that is folded into a skin or into instances
cannot be read back exactly, so the manifest lists it, and it is accepted only if it turns the
source's matrices into the output's. Afterwards the two scenes have the same nodes and units.
"""

from collections.abc import Mapping

import numpy as np
from msgspec.structs import replace

from assetkiln.mesh.document.hierarchy import INSTANCING, POINTER, channels, instances
from assetkiln.mesh.quantize.decode import Decode
from assetkiln.mesh.scene import Accessor, Array, Json, Primitive, Scene, copied
from assetkiln.mesh.verify.documents import Mismatch
from assetkiln.mesh.verify.poses import bind_matrices, instance_matrices

_FLOAT32 = 2.0**-22  # two roundings
_NONE = Decode((0, 0, 0), 1)


def without_decodes(source: Scene, output: Scene, listed: Mapping[int, Decode]) -> Scene:
    """The output as it would be with float positions. Neither scene is changed."""
    scene = replace(output, document=copied(output.document), accessors=dict(output.accessors))
    originals, nodes = source.document.get("nodes", []), scene.document.get("nodes", [])
    children = _lift_children(scene, len(originals))

    decodes: dict[int, Decode] = {}
    skins: dict[int, Decode] = {}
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
            _undo_instances(source, scene, index, decode)
        is_shared = skin is None or skins.setdefault(skin, decode) == decode
        if decodes.setdefault(mesh, decode) != decode or not is_shared:
            raise Mismatch(f"node {index} scales or moves mesh {mesh}")
    for skin, decode in skins.items():
        _undo_skin(source, scene, skin, decode)
    scene.meshes = [
        [_decoded(primitive, decodes.get(index, _NONE)) for primitive in mesh]
        for index, mesh in enumerate(output.meshes)
    ]
    return scene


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


def _undo_instances(source: Scene, scene: Scene, index: int, decode: Decode) -> None:
    original, node = source.document["nodes"][index], scene.document["nodes"][index]
    if not _is_folded(decode, instance_matrices(source, original), instance_matrices(scene, node)):
        raise Mismatch(f"the instances of node {index} differ")
    was, now = (each["extensions"][INSTANCING]["attributes"] for each in (original, node))
    for key in ("TRANSLATION", "SCALE"):
        _restore(source, scene, was, now, key)


def _is_folded(decode: Decode, before: Array, after: Array) -> bool:
    """Whether `after` is `before @ decode`, as far as float32 can tell."""
    matrix = np.diag([decode.step] * 3 + [1.0])
    matrix[:3, 3] = decode.origin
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
