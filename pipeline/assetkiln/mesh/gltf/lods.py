"""LODs in a GLB, as MSFT_lod: more meshes over the same vertex accessors, on nodes in no scene.

A viewer that does not know the extension never reaches those nodes, so it draws what it did.
All that is added goes at the end of its list, and no number changes.
"""

from collections.abc import Callable, Mapping, Sequence

import msgspec

from assetkiln.mesh.detail.lods import Level, Lods
from assetkiln.mesh.document import extensions
from assetkiln.mesh.document.hierarchy import INSTANCING, channels
from assetkiln.mesh.optimize import Geometry, Optimized
from assetkiln.mesh.quantize.decode import UNCHANGED, aim_channel, move_to_children
from assetkiln.mesh.scene import Array, Json, Scene

EXTENSION = "MSFT_lod"


def add_lods(
    scene: Scene, optimized: Optimized, lods: Lods, write_indices: Callable[[Array], int]
) -> None:
    """`scene` is being written, and has its primitives. `write_indices` gives an accessor."""
    accessors: dict[int, int] = {}  # by the array's id, as levels and meshes may share one

    def accessor(indices: Array) -> int:
        if id(indices) not in accessors:
            accessors[id(indices)] = write_indices(indices)
        return accessors[id(indices)]

    chains: dict[int, list[int]] = {}
    for index, chain in lods.items():
        if not chain[-1].indices:  # it could not be simplified
            continue
        mesh, chains[index] = scene.document["meshes"][index], []
        for number, level in enumerate(chain, 1):
            primitives = _primitives(mesh["primitives"], optimized.meshes[index], level, accessor)
            extras = mesh["extras"] if isinstance(mesh.get("extras"), dict) else {}
            extras = extras | {"lod": {"mesh": index, "level": number, "error": level.error}}
            simpler = _copy(mesh, number) | {"primitives": primitives, "extras": extras}
            chains[index].append(scene.add("meshes", simpler))
    if scene.document.get("scenes"):  # without one, some viewers draw every node
        _add_nodes(scene, chains)


def _primitives(
    full: Sequence[Json],
    geometries: Sequence[Geometry],
    level: Level,
    accessor: Callable[[Array], int],
) -> list[Json]:
    chunks = (chunk for geometry in geometries for chunk in geometry.chunks)
    return [
        primitive | {"indices": accessor(level.indices[chunk])}
        if chunk in level.indices
        else primitive
        for primitive, chunk in zip(full, chunks, strict=True)
        if len(level.indices_of(chunk))
    ]


def _copy(item: Json, level: int) -> Json:
    return item | {"name": f"{item['name']}_LOD{level}"} if "name" in item else dict(item)


def _add_nodes(scene: Scene, chains: Mapping[int, list[int]]) -> None:
    """A LOD's node stands in for the whole of the original, so that must hold only the mesh."""
    nodes = scene.document.get("nodes", [])
    crowded = [
        index
        for index, node in enumerate(nodes)
        if node.get("mesh") in chains and not _holds_only_a_mesh(node) and _may_move_mesh(node)
    ]
    move_to_children(scene, dict.fromkeys(crowded, UNCHANGED))

    stand_ins: dict[str, list[int]] = {}
    for index, node in enumerate(list(nodes)):
        if node.get("mesh") in chains and _holds_only_a_mesh(node):
            meshes = enumerate(chains[node["mesh"]], 1)
            ids = [scene.add("nodes", _copy(node, level) | {"mesh": m}) for level, m in meshes]
            node["extensions"] = node.get("extensions", {}) | {EXTENSION: {"ids": ids}}
            stand_ins[str(index)] = ids
    if stand_ins and EXTENSION not in scene.document.setdefault("extensionsUsed", []):
        scene.document["extensionsUsed"].append(EXTENSION)
    for animation in scene.document.get("animations", ()):
        _animate(animation, stand_ins)


def _holds_only_a_mesh(node: Json) -> bool:
    others = node.get("extensions", {}).keys() - {INSTANCING, "KHR_node_visibility"}
    return not (node.get("children") or "camera" in node or others)


def _may_move_mesh(node: Json) -> bool:
    instanced = INSTANCING in node.get("extensions", ())
    return not ("skin" in node or instanced or extensions.unknown_on(node))


def _animate(animation: Json, stand_ins: Mapping[str, list[int]]) -> None:
    """Whatever drives a node drives its stand-ins."""
    pointers = [pointer for pointer, *_ in channels(Scene({"animations": [animation]}))]
    for pointer, channel in zip(pointers, list(animation["channels"]), strict=True):
        match pointer.split("/"):
            case ["", "nodes", node, *_] if node in stand_ins:
                for stand_in in stand_ins[node]:
                    twin = msgspec.json.decode(msgspec.json.encode(channel))
                    aim_channel(twin["target"], pointer, stand_in)
                    animation["channels"].append(twin)
