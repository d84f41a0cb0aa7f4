"""Writes a plan into the document, and takes out the nodes and meshes that are then idle."""

import re

from msgspec import Struct
from msgspec.structs import replace

from assetkiln.mesh.document import extensions, schema
from assetkiln.mesh.document.accessors import renumbered
from assetkiln.mesh.document.hierarchy import INSTANCING, POINTER, channels, parents_first
from assetkiln.mesh.merging.plan import NewNode
from assetkiln.mesh.scene import Json, Scene, copied

Source = tuple[int, int]  # a node, and the number of one of its mesh's primitives


class Receipt(Struct):
    """Where everything came from. The check does not take it on trust, but need not search."""

    nodes: list[int]  # for each node, its number in the source, or -1
    draws: dict[int, list[list[list[Source]]]]  # by changed node: by primitive, then by instance


def rebuilt(source: Scene, kept: set[int], plan: list[NewNode]) -> Scene:
    scene = replace(source, document=copied(source.document), meshes=list(source.meshes))
    nodes, count = scene.document["nodes"], len(source.document["nodes"])
    draws = _take_from_nodes(scene, plan)
    for new in plan:
        node = {**new.transform, "mesh": scene.add_mesh([draw.primitive for draw in new.draws])}
        index = scene.add("nodes", node)
        draws[index] = [[[(p.node, p.number) for p in own] for own in d.pieces] for d in new.draws]
        if isinstance(new.anchor, int):
            nodes[new.anchor].setdefault("children", []).append(index)
        for number in new.anchor if isinstance(new.anchor, tuple) else ():
            scene.document["scenes"][number]["nodes"].append(index)
        if new.instances:
            scene.extend(node, INSTANCING, attributes=dict(new.instances))
            if INSTANCING not in scene.document.setdefault("extensionsRequired", []):
                scene.document["extensionsRequired"].append(INSTANCING)

    idle = set(range(len(scene.meshes))) - schema.indices_at(scene.document, ["nodes/*/mesh"])
    if unknown := extensions.unknown_in(source.document):  # it may hold any node's number
        survivors = list(range(len(nodes)))
        for mesh in idle - extensions.mentioned(unknown, "mesh"):
            scene.meshes[mesh] = []
    else:
        survivors = _survivors(scene.document, kept)
        meshes = [mesh for mesh in range(len(scene.meshes)) if mesh not in idle]
        scene.meshes = [scene.meshes[mesh] for mesh in meshes]
        _keep_only(scene, "nodes", survivors)
        _keep_only(scene, "meshes", meshes)
    receipt = Receipt(
        [old if old < count else -1 for old in survivors],
        {new: draws[old] for new, old in enumerate(survivors) if old in draws},
    )
    return replace(renumbered(source, scene.document), meshes=scene.meshes, receipt=receipt)


def _take_from_nodes(scene: Scene, plan: list[NewNode]) -> dict[int, list[list[list[Source]]]]:
    """Returns the receipts of the nodes that keep a part of their mesh."""
    taken: dict[int, set[int]] = {}
    for piece in (p for new in plan for draw in new.draws for own in draw.pieces for p in own):
        taken.setdefault(piece.node, set()).add(piece.number)
    parts: dict[tuple[int, ...], int] = {}
    receipts = {}
    for index, numbers in taken.items():
        node = scene.document["nodes"][index]
        mesh = node.pop("mesh")
        if left := [n for n in range(len(scene.meshes[mesh])) if n not in numbers]:
            if (mesh, *left) not in parts:
                primitives = [scene.meshes[mesh][number] for number in left]
                parts[mesh, *left] = scene.add_mesh(primitives, **scene.document["meshes"][mesh])
            node["mesh"], receipts[index] = parts[mesh, *left], [[[(index, n)]] for n in left]
    return receipts


def _survivors(document: Json, kept: set[int]) -> list[int]:
    needed = kept | {index for index, node in enumerate(document["nodes"]) if "mesh" in node}
    for node, parent in reversed(parents_first(document)):
        if parent is not None and node in needed:
            needed.add(parent)
    return sorted(needed)


def _keep_only(scene: Scene, collection: str, survivors: list[int]) -> None:
    document, numbers = scene.document, {old: new for new, old in enumerate(survivors)}
    document[collection] = [document[collection][old] for old in survivors]
    for pattern in ("nodes/*/children", "scenes/*/nodes") if collection == "nodes" else ():
        for owner, key in schema.places(document, pattern):
            owner[key] = [node for node in owner[key] if node in numbers]
            if not owner[key]:
                del owner[key]
    for pattern in schema.REFERENCES[collection]:
        for owner, key in schema.places(document, pattern):
            owner[key] = numbers[owner[key]]
    for pointer, target, _ in channels(scene):
        found = re.fullmatch(rf"/{collection}/(\d+)(/.*)", pointer)
        if found and POINTER in target.get("extensions", ()) and int(found[1]) in numbers:
            target["extensions"][POINTER]["pointer"] = (
                f"/{collection}/{numbers[int(found[1])]}{found[2]}"
            )
