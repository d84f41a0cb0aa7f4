"""Makes clips smaller: without loss, and then as far as `mesh.animation_tolerance` allows.

    [mesh]
    animation_tolerance = "0.05%"

Always, keys that change nothing go, and so do tracks that hold the rest pose in every clip. With
a tolerance, each track of a node gets the fewest keys and bits that keep every posed vertex within
it. A clip keeps its name, its length and whatever else it drives.
"""

from collections.abc import Iterator

from assetkiln.mesh.passes.base import Pass
from assetkiln.mesh.scene import Scene
from assetkiln.mesh.settings import MeshSettings


def reduce_animation(scene: Scene, settings: MeshSettings) -> Scene:
    if not scene.document.get("animations"):
        return scene
    from assetkiln.mesh.animation.reduce import reduced

    return reduced(scene, settings)


def check(before: Scene, after: Scene, settings: MeshSettings) -> Iterator[str]:
    from assetkiln.mesh.animation.check import differences

    return differences(before, after, settings)


PASS = Pass(
    "reduces animation", reduce_animation, ("animations/*/channels", "animations/*/samplers"), check
)
