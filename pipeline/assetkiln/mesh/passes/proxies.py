"""Stops drawing the collision meshes that an artist made, once they have an output of their own.

With `mesh.collision` set, a node named "UCX_crate" keeps its name and place, but not its mesh.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from assetkiln.mesh.document.proxies import find_proxies
from assetkiln.mesh.passes.base import GEOMETRY, Pass
from assetkiln.mesh.scene import Scene, copied
from assetkiln.mesh.settings import MeshSettings


def hide_proxies(scene: Scene, settings: MeshSettings) -> Scene:
    if settings.collision == "none":
        return scene
    if not (hidden := [node for node, each in find_proxies(scene).items() if not each.is_drawn]):
        return scene
    document = copied(scene.document)
    freed = {document["nodes"][node].pop("mesh") for node in hidden}
    freed -= {node.get("mesh") for node in document["nodes"]}
    meshes = [[] if index in freed else mesh for index, mesh in enumerate(scene.meshes)]
    return replace(scene, document=document, meshes=meshes)


def _check(before: Scene, after: Scene, settings: MeshSettings) -> Iterator[str]:
    proxies = find_proxies(before)
    pairs = zip(before.document["nodes"], after.document["nodes"], strict=True)
    for index, (was, now) in enumerate(pairs):
        if "mesh" not in now:
            if "mesh" in was and (index not in proxies or proxies[index].is_drawn):
                yield f"node {index} is not a collision mesh, and is no longer drawn"
        elif now != was or _drawn(after, now["mesh"]) != _drawn(before, was["mesh"]):
            yield f"node {index} draws something else"


def _drawn(scene: Scene, mesh: int) -> list[object]:
    return [(id(p.indices), p.attributes, p.targets, p.properties) for p in scene.meshes[mesh]]


PASS = Pass("hides collision meshes", hide_proxies, ("nodes/*/mesh", GEOMETRY), _check)
