"""Passes: each takes a scene and returns a cheaper one, before any geometry is packed.

A pass is one file with a `PASS`, and knows nothing of the others. It says which parts of the scene
it may change, and brings a check of how much. `verify` holds it to both: see verify/passes.py.
"""

from assetkiln.mesh.passes import (
    animation,
    duplicates,
    instances,
    merge,
    proxies,
    short_json,
    unused,
    weights,
)
from assetkiln.mesh.passes.base import Pass
from assetkiln.mesh.scene import Scene
from assetkiln.mesh.settings import MeshSettings

# In the order in which they run.
PASSES: list[Pass] = [
    proxies.PASS,
    unused.PASS,
    weights.PASS,
    duplicates.PASS,
    instances.PASS,
    merge.PASS,
    animation.PASS,
    short_json.PASS,
]


def run_passes(scene: Scene, settings: MeshSettings) -> Scene:
    for each in PASSES:
        scene = each.run(scene, settings)
    return scene
