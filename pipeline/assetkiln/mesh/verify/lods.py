"""Checks LODs, and takes those of a GLB out, so that what is left can be compared with the source.

A LOD is meant to differ from its source. What must hold is that it uses the full mesh's vertices,
has no more triangles than the level before, and has no crack.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from msgspec.structs import replace

from assetkiln.mesh.document import extensions, schema
from assetkiln.mesh.document.hierarchy import channels, meshes_with_levels
from assetkiln.mesh.scene import Array, Json, Primitive, Scene, copied
from assetkiln.mesh.verify.cracks import open_edges, places
from assetkiln.mesh.verify.documents import Mismatch

_EXTENSION = "MSFT_lod"


def check_levels(
    label: str, chunks: Sequence[Primitive], levels: Sequence[Sequence[Array]]
) -> None:
    """Each level has indices for each of the full mesh's chunks."""
    for level in levels:
        for chunk, indices in zip(chunks, level, strict=True):
            if chunk.corners < 3 and not np.array_equal(chunk.indices, indices):
                raise Mismatch(f"a LOD of {label} has other points or lines")
            if indices.max(initial=0) >= chunk.vertex_count:
                raise Mismatch(f"a LOD of {label} has an index that is out of range")
    if not levels:
        return
    hashes = [places(chunk) for chunk in chunks]
    figures = []
    for level in ([chunk.indices for chunk in chunks], *levels):
        triangles = [pair for pair in zip(hashes, level, strict=True) if pair[1].shape[1] == 3]
        figures.append((sum(len(indices) for _, indices in triangles), open_edges([triangles])))
    for number, (finer, coarser) in enumerate(pairwise(figures), 1):
        if not 0 < coarser[0] <= finer[0]:
            raise Mismatch(f"LOD {number} of {label} has {coarser[0]} triangles, after {finer[0]}")
        if coarser[1] > finer[1]:
            raise Mismatch(f"LOD {number} of {label} has a crack")


def without_lods(source: Scene, output: Scene) -> Scene:
    """A GLB's scene as it would be with no LODs asked for, once they have been checked."""
    count = len(source.meshes)
    scene = replace(output, document=copied(output.document), meshes=output.meshes[:count])
    document, chains = scene.document, dict[int, list[int]]()
    for index, mesh in enumerate(document.get("meshes", [])[count:], count):
        chains.setdefault(mesh.get("extras", {}).get("lod", {}).get("mesh"), []).append(index)
    if nested := chains.keys() & meshes_with_levels(source.document):
        raise Mismatch(f"mesh {min(nested)} has LODs inside the source's own chain of them")
    for mesh, chain in chains.items():
        if mesh not in range(count):
            raise Mismatch(f"mesh {chain[0]} is neither in the source nor a LOD")
        levels = [_by_chunk(output.meshes[mesh], output.meshes[each]) for each in chain]
        check_levels(f"mesh {mesh}", output.meshes[mesh], levels)
    if chains:
        del document["meshes"][count:]
        _remove_stand_ins(scene, chains)
        # The reader takes MSFT_lod for an unknown extension, and so keeps accessors that are spare.
        if not extensions.unknown_in(source.document):
            wanted = schema.indices_at(document, schema.OTHER_ACCESSORS)
            scene.accessors = {index: output.accessors[index] for index in sorted(wanted)}
    if _EXTENSION not in source.document.get("extensionsUsed", ()):
        document["extensionsUsed"] = [
            n for n in document.get("extensionsUsed", ()) if n != _EXTENSION
        ]
    return scene


def _by_chunk(chunks: list[Primitive], simpler: list[Primitive]) -> list[Array]:
    """A LOD lists chunks in order, less those that it has emptied."""
    found, waiting = [], simpler[::-1]
    for chunk in chunks:
        same = waiting and all(
            getattr(waiting[-1], key) == getattr(chunk, key)
            for key in ("attributes", "targets", "properties", "corners")
        )
        found.append(waiting.pop().indices if same else chunk.indices[:0])
    if waiting:
        raise Mismatch("a LOD does not share its mesh's vertices and materials")
    return found


def _remove_stand_ins(scene: Scene, chains: dict[int, list[int]]) -> None:
    nodes, added = scene.document.get("nodes", []), {m for chain in chains.values() for m in chain}
    first = next((n for n, node in enumerate(nodes) if node.get("mesh") in added), len(nodes))
    for index, node in enumerate(nodes[:first]):
        ids = node.get("extensions", {}).get(_EXTENSION, {}).get("ids", [])
        if ids and min(ids) >= first:
            del node["extensions"][_EXTENSION]
            if not node["extensions"]:
                del node["extensions"]
            wanted = [_placing(node) | {"mesh": mesh} for mesh in chains.get(node.get("mesh"), ())]
            if [_placing(nodes[each]) for each in ids] != wanted:
                raise Mismatch(f"the LODs of node {index} are not placed as it is")
    del nodes[first:]

    gone = {id(target) for pointer, target, _ in channels(scene) if _node_at(pointer) >= first}
    for animation in scene.document.get("animations", ()):
        animation["channels"] = [c for c in animation["channels"] if id(c["target"]) not in gone]


def _placing(node: Json) -> Json:
    return {key: value for key, value in node.items() if key != "name" and value != {}}


def _node_at(pointer: str) -> int:
    _, collection, index, *_ = (pointer + "//").split("/")
    return int(index) if collection == "nodes" and index.isdecimal() else -1
