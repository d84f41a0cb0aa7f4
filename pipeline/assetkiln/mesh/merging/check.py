"""Finds where a merged scene draws anything other than its source did.

Every node that a game could move is given an arbitrary transform, the same in both scenes. If each
corner then lands where it did, it is under the right parent too.
"""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from assetkiln.mesh.arrays.batch import identity_of
from assetkiln.mesh.document.hierarchy import channels, instances, parents_first
from assetkiln.mesh.document.materials import is_blended
from assetkiln.mesh.document.transforms import instance_matrices, local_matrices, world_matrices
from assetkiln.mesh.merging.pieces import look_of
from assetkiln.mesh.merging.rebuild import Receipt, Source
from assetkiln.mesh.scene import Array, Json, Primitive, Scene
from assetkiln.mesh.settings import MeshSettings
from assetkiln.patterns import name_matches

_NOISE = 4e-6  # of the sizes involved: float32, and the shear that an instance cannot have


@np.errstate(all="ignore")
def differences(before: Scene, after: Scene, settings: MeshSettings) -> Iterator[str]:
    receipt: Receipt = after.receipt
    sources, nodes = before.document["nodes"], after.document["nodes"]
    needed, cap = _needed(before, settings), min(settings.max_vertices, 65535)
    for index in needed - set(receipt.nodes):
        yield f"{_label(before, index)} is gone"
    if _references(before, list(range(len(sources)))) != _references(after, receipt.nodes):
        yield "a skin or an animation refers to other nodes than it did"

    was, now = (
        _Placed(before, list(range(len(sources))), needed),
        _Placed(after, receipt.nodes, needed),
    )
    drawn: Counter[Source] = Counter()
    for index, (node, old) in enumerate(zip(nodes, receipt.nodes, strict=True)):
        primitives = after.meshes[node["mesh"]] if "mesh" in node else []
        if old >= 0 and (
            _own(before, sources[old]) != _own(after, node) or not now.is_at(index, was, old)
        ):
            yield f"{_label(before, old)} has changed or moved"
        if index not in receipt.draws:
            if primitives and (old < 0 or _mesh(before, sources[old]) != _mesh(after, node)):
                yield f"{_label(after, index)} has another mesh"
            drawn.update((old, number) for number in range(len(primitives)))
            continue
        copies = instance_matrices(after, node)
        for primitive, parts in zip(primitives, receipt.draws[index], strict=True):
            is_large = len(parts[0]) > 1 and primitive.vertex_count > cap
            if is_large and (count := _distinct_vertices(primitive)) > cap:
                yield f"{count} vertices are joined in one draw"
            for copy, own in zip(copies, parts, strict=True):
                drawn.update(own)
                if any(source != old and source in needed for source, _ in own):
                    yield "a node that must be kept has lost its mesh"
                if fault := _Draw(now, index, copy, primitive).fault(was, own, old):
                    yield fault
    expected = Counter(
        (index, number)
        for index, node in enumerate(sources)
        for number in range(len(before.meshes[node["mesh"]]) if "mesh" in node else 0)
    )
    for index, _ in (expected - drawn) + (drawn - expected):
        yield f"{_label(before, index)} is not drawn exactly once"


def _distinct_vertices(primitive: Primitive) -> int:
    count = primitive.vertex_count
    rows = np.hstack([a.floats().reshape(count, -1) for a in primitive.attributes.values()])
    return len(np.unique(rows.view(f"V{rows[0].nbytes}")))


def _needed(scene: Scene, settings: MeshSettings) -> set[int]:
    parts = (pointer.split("/") for pointer, _, _ in channels(scene))
    driven = {part[2] for part in parts if part[1:2] == ["nodes"] and len(part) > 2}
    joints = {joint for skin in scene.document.get("skins", ()) for joint in skin["joints"]}
    return joints | {
        index
        for index, node in enumerate(scene.document["nodes"])
        if str(index) in driven
        or any(node.get(key) for key in ("extras", "extensions"))
        or any(key in node for key in ("skin", "camera"))
        or any(name_matches(node.get("name", ""), each) for each in settings.merge_keep)
    }


def _references(scene: Scene, sources: list[int]) -> list[object]:
    """What skins and animations refer to, by the source's numbers."""
    found: list[object] = []
    for skin in scene.document.get("skins", ()):
        found += [
            sources[node] for node in (*skin["joints"], skin.get("skeleton")) if node is not None
        ]
    for pointer, _, _ in channels(scene):
        match pointer.split("/"):
            case ["", "nodes", node, *rest] if node.isdecimal() and int(node) < len(sources):
                found.append((sources[int(node)], rest))
            case ["", "meshes", _, *rest] | [*rest]:
                found.append(rest)
    return found


def _own(scene: Scene, node: Json) -> object:
    """A node, less where it is among the others and what it draws."""
    rest = {key: value for key, value in node.items() if key not in ("children", "mesh")}
    if arrays := instances(scene, node):
        rest["extensions"] = {name: values.tolist() for name, values in arrays.items()}
    return rest


def _mesh(scene: Scene, node: Json) -> object:
    primitives = scene.meshes[node["mesh"]] if "mesh" in node else []
    own = scene.document["meshes"][node["mesh"]] if primitives else None
    return own, [(identity_of(primitive), primitive.properties) for primitive in primitives]


def _label(scene: Scene, index: int) -> str:
    return f"node {scene.document['nodes'][index].get('name', index)!r}"


class _Placed:
    def __init__(self, scene: Scene, sources: list[int], needed: set[int]) -> None:
        self.scene, local = scene, local_matrices(scene.document["nodes"])
        for index, source in enumerate(sources):
            if source in needed:
                local[index, :3] = np.eye(3, 4) + np.random.default_rng(source).random((3, 4)) / 8
        self.worlds = world_matrices(scene.document, local)
        self.mirrored = (np.linalg.det(self.worlds) < 0).tolist()
        self.scenes: list[set[int]] = [set() for _ in sources]
        for number, each in enumerate(scene.document.get("scenes", ())):
            for root in each.get("nodes", ()):
                self.scenes[root].add(number)
        for node, parent in parents_first(scene.document):
            if parent is not None:
                self.scenes[node] = self.scenes[parent]

    def is_at(self, node: int, other: "_Placed", source: int) -> bool:
        same_scenes = self.scenes[node] == other.scenes[source]
        return same_scenes and np.array_equal(self.worlds[node], other.worlds[source])

    def primitive(self, source: Source) -> Primitive:
        mesh: int = self.scene.document["nodes"][source[0]]["mesh"]
        return self.scene.meshes[mesh][source[1]]


class _Draw:
    """One instance of one primitive of the merged scene."""

    def __init__(self, placed: _Placed, node: int, copy: Array, primitive: Primitive) -> None:
        self._placed, self._node, self._primitive = placed, node, primitive
        self._matrix = placed.worlds[node] @ copy

    def fault(self, was: _Placed, parts: list[Source], own_node: int) -> str:
        first = 0
        for part in parts:
            node, source = part[0], was.primitive(part)
            faces = self._primitive.indices[first : first + len(source.indices)]
            first += len(source.indices)
            if _style(was.scene, source) != _style(self._placed.scene, self._primitive):
                fault = "has another material, or other attributes"
            elif self._placed.scenes[self._node] != was.scenes[node]:
                fault = "is in another scene"
            elif is_blended(was.scene.document, source) and (node != own_node or len(parts) > 1):
                fault = "is blended, and would be sorted differently"
            else:
                turned = (
                    source.corners == 3 and was.mirrored[node] != self._placed.mirrored[self._node]
                )
                fault = self._corner_fault(source, was.worlds[node], faces, turned)
            if fault:
                return f"the mesh of {_label(was.scene, node)} {fault}"
        return "" if first == len(self._primitive.indices) else "a draw has triangles to spare"

    def _corner_fault(self, source: Primitive, matrix: Array, faces: Array, turned: bool) -> str:
        if len(faces) != len(source.indices):
            return "is cut short"
        if identity_of(source) == identity_of(self._primitive) and not turned:
            sizes = np.abs(matrix[:3]).max(axis=0) + np.eye(4)[3]
            return "" if (np.abs(matrix - self._matrix) <= _NOISE * sizes).all() else "has moved"
        rows, found = source.indices.ravel(), (faces[:, [0, 2, 1]] if turned else faces).ravel()
        for name, accessor in source.attributes.items():
            values = (
                accessor.take(rows).floats(),
                self._primitive.attributes[name].take(found).floats(),
            )
            expected, given = map(_in_world, (name, name), values, (matrix, self._matrix))
            size = (
                np.abs(expected).max() + np.abs(matrix[:3, 3]).max() + 1
                if name == "POSITION"
                else 4
            )
            if not np.allclose(given, expected, rtol=0, atol=_NOISE * size, equal_nan=True):
                return f"has a {name} that differs, or is wound the other way"
        return ""


def _style(scene: Scene, primitive: Primitive) -> object:
    properties = dict(primitive.properties)
    if "material" in properties:
        material = scene.document["materials"][properties["material"]]
        properties["material"] = look_of(scene.document, material)
    return properties, primitive.corners, primitive.attributes.keys()


def _in_world(name: str, values: Array, matrix: Array) -> Array:
    linear = matrix[:3, :3]
    if name == "POSITION":
        values = values @ linear.T + matrix[:3, 3]
    elif name in ("NORMAL", "TANGENT"):
        turned = values[:, :3] @ (np.linalg.inv(linear) if name == "NORMAL" else linear.T)
        turned /= np.linalg.norm(turned, axis=1, keepdims=True)
        values = np.hstack([turned, values[:, 3:] * np.sign(np.linalg.det(linear))])
    return values
