"""Takes the position decode back out of a GLB's transforms, and applies it to the positions.

The decode is not taken on trust: it is whatever scale and offset turn the source's transforms
into the output's. Once it is out, the two scenes have the same nodes and the same units.
"""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from assetkiln.mesh.hierarchy import INSTANCING, POINTER, channels, instances
from assetkiln.mesh.scene import Accessor, Array, Json, Primitive, Scene
from assetkiln.mesh.verify.documents import Mismatch, as_written
from assetkiln.mesh.verify.poses import bind_matrices, instance_matrices

_FLOAT32 = 2.0**-22  # two roundings


class _Decode(Struct, frozen=True):
    origin: tuple[float, ...] = (0, 0, 0)
    step: float = 1


def without_decodes(source: Scene, output: Scene) -> Scene:
    """The output as it would be with float positions. Neither scene is changed."""
    scene = replace(output, document=as_written(output.document), accessors=dict(output.accessors))
    originals, nodes = source.document.get("nodes", []), scene.document.get("nodes", [])
    children = _lift_children(scene, len(originals))
    skins = {index: _from_skin(source, scene, index) for index in _skins_in_use(source, scene)}

    decodes: dict[int, _Decode] = {}
    for index, (original, node) in enumerate(zip(originals, nodes, strict=False)):
        mesh = node.get("mesh")
        if mesh is None or mesh != original.get("mesh"):
            continue
        decode = children.get(index, _Decode())
        if index in children and ("skin" in node or instances(scene, node)):
            raise Mismatch(f"the mesh of node {index} has lost its skin or its instances")
        if "skin" in node:
            decode = skins.get(node["skin"], decode)
        elif instances(source, original) and instances(scene, node):
            decode = _from_instances(source, scene, index)
        if decodes.setdefault(mesh, decode) != decode:
            raise Mismatch(f"node {index} scales or moves mesh {mesh} unlike its other nodes")
    scene.meshes = [
        [_decoded(primitive, decodes.get(index, _Decode())) for primitive in mesh]
        for index, mesh in enumerate(output.meshes)
    ]
    return scene


def _lift_children(scene: Scene, count: int) -> dict[int, _Decode]:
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
            decodes[index], parents[last] = _Decode(tuple(origin), scale[0]), index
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


def _skins_in_use(source: Scene, scene: Scene) -> set[int]:
    nodes = source.document.get("nodes", ())
    used = {node["skin"] for node in nodes if "skin" in node and "mesh" in node}
    return used & set(range(len(scene.document.get("skins", ()))))


def _from_skin(source: Scene, scene: Scene, index: int) -> _Decode:
    original, skin = source.document["skins"][index], scene.document["skins"][index]
    meshes = {n["mesh"] for n in source.document["nodes"] if n.get("skin") == index and "mesh" in n}
    before, after = bind_matrices(source, original), bind_matrices(scene, skin)
    decode = _between(before, after, _guess(source, scene, meshes))
    if decode is None:
        raise Mismatch(f"the inverse bind matrices of skin {index} differ")
    _restore(source, scene, original, skin, "inverseBindMatrices")
    return decode


def _from_instances(source: Scene, scene: Scene, index: int) -> _Decode:
    original, node = source.document["nodes"][index], scene.document["nodes"][index]
    before, after = instance_matrices(source, original), instance_matrices(scene, node)
    decode = _between(before, after, _guess(source, scene, {node["mesh"]}))
    if decode is None:
        raise Mismatch(f"the instances of node {index} differ")
    was, now = (each["extensions"][INSTANCING]["attributes"] for each in (original, node))
    for key in ("TRANSLATION", "SCALE"):
        _restore(source, scene, was, now, key)
    return decode


def _restore(source: Scene, scene: Scene, original: Json, item: Json, key: str) -> None:
    """Put back an accessor whose replacement has been accounted for."""
    item.pop(key, None)
    if key in original:
        item[key] = index = original[key]
        scene.accessors.setdefault(index, source.accessors[index])


def _guess(source: Scene, scene: Scene, meshes: set[int]) -> tuple[Array, Array]:
    """The bounds of some meshes in each scene, which suggest a decode."""

    def bounds(of: Scene) -> Array:
        primitives = [p for mesh in meshes if mesh < len(of.meshes) for p in of.meshes[mesh]]
        arrays = [a.floats() for a in {p.attributes["POSITION"] for p in primitives} if len(a)]
        points = np.concatenate(arrays or [np.zeros((1, 3))])
        return np.array([points.min(axis=0), points.max(axis=0)], float)

    return bounds(source), bounds(scene)


def _between(before: Array, after: Array, bounds: tuple[Array, Array]) -> _Decode | None:
    """The decode for which `after` is `before @ decode`, as far as float32 can tell."""
    if before.shape != after.shape:
        return None
    for decode in _candidates(before, after, *bounds):
        matrix = np.diag([decode.step] * 3 + [1.0])
        matrix[:3, 3] = decode.origin
        noise = (np.abs(before) @ np.abs(matrix)).max(axis=1, keepdims=True) * _FLOAT32
        if decode.step > 0 and (np.abs(before @ matrix - after) <= noise).all():
            return decode
    return None


def _candidates(before: Array, after: Array, wanted: Array, stored: Array) -> Iterator[_Decode]:
    """Transforms that are far away or flat say little about the origin, so bounds go first."""
    if np.array_equal(before, after) and before[:, :3, :3].any():
        yield _Decode()
    linear = before[:, :3, :3].reshape(-1, 3)
    if size := np.abs(linear).max():
        step = float(np.abs(after[:, :3, :3]).max() / size)
    else:
        sides = [np.ptp(box, axis=0).max() or 1 for box in (wanted, stored)]
        step = float(2 ** np.rint(np.log2(sides[0] / sides[1])))
    origin = np.rint(wanted[0] / step - stored[0]) * step
    yield _Decode(tuple(origin), step)
    moves = (after - before)[:, :3, 3].ravel()
    origin = origin + np.linalg.lstsq(linear, moves - linear @ origin)[0]
    yield _Decode(tuple(np.rint(origin / step) * step), step)
    yield _Decode(tuple(origin), step)


def _decoded(primitive: Primitive, decode: _Decode) -> Primitive:
    def scaled(accessors: dict[str, Accessor], origin: tuple[float, ...]) -> dict[str, Accessor]:
        if "POSITION" not in accessors:
            return accessors
        values = accessors["POSITION"].floats() * np.float64(decode.step) + origin
        return {**accessors, "POSITION": Accessor(values.astype(np.float32))}

    if decode == _Decode():
        return primitive
    targets = [scaled(target, (0, 0, 0)) for target in primitive.targets]
    attributes = scaled(primitive.attributes, decode.origin)
    return replace(primitive, attributes=attributes, targets=targets)
