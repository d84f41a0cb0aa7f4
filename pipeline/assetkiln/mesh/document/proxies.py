"""Collision meshes that an artist made, known by the names that Unreal and Godot give them."""

import re

from msgspec import Struct

from assetkiln.mesh.document.hierarchy import INSTANCING, parents_first
from assetkiln.mesh.scene import Json, Scene

_COPY = re.compile(r"\.\d{3}$")  # Blender's mark on a second object of one name
_NUMBER = re.compile(r"_\d+$")
_UNREAL = re.compile(r"(UCX|UBX|UCP|USP)_(.*)", re.S)
_GODOT = re.compile(r"(.*)-(conv)?col(only)?", re.I | re.S)


class Proxy(Struct, frozen=True):
    kind: str  # "box", "hull", or "mesh" for triangles that need not be convex
    is_drawn: bool  # too, as Godot's "-col" is
    stands_for: tuple[int, ...]  # the nodes that need no shape of their own


def find_proxies(scene: Scene) -> dict[int, Proxy]:
    """By node."""
    names = _names(scene.document)
    named: dict[str, list[int]] = {}
    for node, own in names.items():
        if not any(_UNREAL.match(name) or _GODOT.fullmatch(name) for name in own):
            for name in own:
                named.setdefault(name.casefold(), []).append(node)
    plain = {node for nodes in named.values() for node in nodes}

    def owners(stem: str) -> tuple[int, ...]:
        stem = stem.casefold()
        return tuple(named.get(stem) or named.get(_NUMBER.sub("", stem), ()))

    def proxy(name: str) -> Proxy | None:
        if godot := _GODOT.fullmatch(name):
            is_drawn = not godot[3]
            return Proxy(
                "hull" if godot[2] else "mesh", is_drawn, () if is_drawn else owners(godot[1])
            )
        # A sphere or a capsule must name its mesh, since "USP_" also starts the name of a pistol.
        if (unreal := _UNREAL.match(name)) and (owners(unreal[2]) or unreal[1] in ("UCX", "UBX")):
            only = tuple(plain) if len(plain) == 1 else ()
            return Proxy("box" if unreal[1] == "UBX" else "hull", False, owners(unreal[2]) or only)
        return None

    found = ((node, next(filter(None, map(proxy, own)), None)) for node, own in names.items())
    return {node: each for node, each in found if each and _is_rigid(scene, node)}


def _names(document: Json) -> dict[int, list[str]]:
    """Each node with a mesh goes by its own name, or else its parent's, and by its mesh's."""
    nodes, names = document.get("nodes", []), {}
    for index, parent in sorted(parents_first(document)):
        if "mesh" in (node := nodes[index]):
            owner = node if "name" in node or parent is None else nodes[parent]
            own = (owner.get("name"), document["meshes"][node["mesh"]].get("name"))
            names[index] = [_COPY.sub("", name) for name in own if isinstance(name, str)] or [""]
    return names


def _is_rigid(scene: Scene, index: int) -> bool:
    node = scene.document["nodes"][index]
    morphs = any(primitive.targets for primitive in scene.meshes[node["mesh"]])
    return not (morphs or "skin" in node or INSTANCING in node.get("extensions", ()))
