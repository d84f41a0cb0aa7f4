"""Joins static primitives that can share a draw, and turns repeated meshes into GPU instances.

    [mesh]
    merge = true
    merge_keep = ["door*"]

A node survives with its own mesh if it is animated, has extras, or matches `merge_keep`, and what
is merged below it stays below it. Blended primitives stay on their nodes, by which engines sort
them. No vertex moves by more than float32 rounds it.
"""

from collections.abc import Iterator

import numpy as np

from assetkiln.mesh.passes.base import Pass
from assetkiln.mesh.scene import Scene
from assetkiln.mesh.settings import MeshSettings


@np.errstate(all="ignore")
def merge(scene: Scene, settings: MeshSettings) -> Scene:
    if not (settings.merge and scene.document.get("nodes")):
        return scene
    from assetkiln.mesh.merging.pieces import Pieces
    from assetkiln.mesh.merging.plan import plan
    from assetkiln.mesh.merging.rebuild import rebuilt
    from assetkiln.mesh.optimize import without_unused_vertices

    trimmed = without_unused_vertices(scene)
    pieces = Pieces(trimmed, settings)
    new_nodes = plan(trimmed, pieces, settings)
    return rebuilt(scene, pieces.kept, new_nodes) if new_nodes else scene


def check(before: Scene, after: Scene, settings: MeshSettings) -> Iterator[str]:
    from assetkiln.mesh.merging.check import differences

    return differences(before, after, settings)


CHANGES = (
    *("nodes", "meshes", "scenes/*/nodes", "skins/*/joints", "skins/*/skeleton"),
    *("animations/*/channels/*/target", "extensionsUsed", "extensionsRequired"),
)
PASS = Pass("merges meshes", merge, CHANGES, check)
