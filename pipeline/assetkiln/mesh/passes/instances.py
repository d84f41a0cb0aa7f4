"""Turns GPU instances into nodes, under `mesh.instancing = false`.

A loader that lacks EXT_mesh_gpu_instancing draws one copy in place of all, or refuses the file.
So a node "pots" with two instances becomes a node "pots" with the children "pots_0" and "pots_1",
which share its mesh. Instances whose morph weights are animated, or that have attributes of their
own for a shader, stay as they are, since nodes cannot say the same.
"""

from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from assetkiln.mesh.document import extensions, schema
from assetkiln.mesh.document.hierarchy import INSTANCING, channels, instances
from assetkiln.mesh.passes.base import Pass
from assetkiln.mesh.scene import Floats, Json, Scene, copied
from assetkiln.mesh.settings import MeshSettings

_DRAWN = ("mesh", "skin", "weights")
_PLACED = {"TRANSLATION", "ROTATION", "SCALE"}


def expand(scene: Scene, settings: MeshSettings) -> Scene:
    if settings.instancing or INSTANCING not in scene.document.get("extensionsUsed", ()):
        return scene
    document = copied(scene.document)
    nodes = document.get("nodes", [])
    morphed = {pointer.partition("/weights")[0] for pointer, _, _ in channels(scene)}
    for index, node in enumerate(nodes[:]):
        arrays = instances(scene, node)
        if (
            "mesh" in node
            and arrays
            and arrays.keys() <= _PLACED
            and f"/nodes/{index}" not in morphed
        ):
            children = _children(node, arrays)
            numbers = range(len(nodes), len(nodes) + len(children))
            node["children"] = [*node.get("children", ()), *numbers]
            nodes += children

    if not any(INSTANCING in node.get("extensions", ()) for node in nodes):
        for key in document.keys() & {"extensionsUsed", "extensionsRequired"}:
            document[key] = [name for name in document[key] if name != INSTANCING]
    was, now = (schema.indices_at(d, schema.OTHER_ACCESSORS) for d in (scene.document, document))
    spare = () if extensions.unknown_in(document) else was - now
    kept = {index: each for index, each in scene.accessors.items() if index not in spare}
    return replace(scene, document=document, accessors=kept)


def _children(node: Json, arrays: dict[str, Floats]) -> list[Json]:
    """They take from the node what it drew."""
    drawn = {key: node.pop(key) for key in _DRAWN if key in node}
    del node["extensions"][INSTANCING]
    if not node["extensions"]:
        del node["extensions"]
    if (turns := arrays.get("ROTATION")) is not None:  # a node's must be of unit length
        arrays["ROTATION"] = turns / np.linalg.norm(turns, axis=1, keepdims=True).clip(1e-9)
    rows = zip(*(values.tolist() for values in arrays.values()), strict=True)
    children = [drawn | dict(zip(map(str.lower, arrays), row, strict=True)) for row in rows]
    for number, child in enumerate(children if "name" in node else ()):
        child["name"] = f"{node['name']}_{number}"
    return children


def check(before: Scene, after: Scene, settings: MeshSettings) -> Iterator[str]:
    nodes = after.document.get("nodes", [])
    for index, was in enumerate(before.document.get("nodes", ())):
        if (now := nodes[index]) == was:
            continue
        own, arrays = was.get("children", []), instances(before, was)
        added = [nodes[child] for child in now.get("children", ())[len(own) :]]
        rest = (was.keys() | now.keys()) - {*_DRAWN, "children", "extensions"}
        is_same = (
            bool(arrays)
            and "mesh" not in now
            and now["children"][: len(own)] == own
            and all(was.get(key) == now.get(key) for key in rest)
            and all(child.get(key) == was.get(key) for child in added for key in _DRAWN)
            and all(
                len(added) == len(values)
                and np.allclose(
                    [child[name.lower()] for child in added], values, 0, 0.02 * (name == "ROTATION")
                )
                for name, values in arrays.items()
            )
        )
        if not is_same:
            yield f"node {index} and its new children do not draw what it drew"


PASS = Pass(
    "turns instances into nodes", expand, ("nodes", "extensionsUsed", "extensionsRequired"), check
)
