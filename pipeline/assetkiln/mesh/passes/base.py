"""What a pass must say about itself."""

from collections.abc import Callable, Iterator

from msgspec import Struct

from assetkiln.mesh.scene import Scene
from assetkiln.mesh.settings import MeshSettings

GEOMETRY = "meshes/*/primitives"


class Pass(Struct, frozen=True):
    name: str  # for messages, as in "the pass that merges meshes"

    # Returns the same scene if there is nothing to do, and otherwise a new one. The one that it
    # is given must stay as it is, and the same input must always give the same result.
    run: Callable[[Scene, MeshSettings], Scene]

    # What it may change, as paths into the glTF document with * for any item. A path takes with it
    # the data behind it: GEOMETRY the vertices, "images" the files, "animations" the keys.
    changes: tuple[str, ...]

    # By how much. Given the scenes before and after, it describes each change that goes too far.
    # It judges the result alone, and so must not use the code that `run` decides with.
    check: Callable[[Scene, Scene, MeshSettings], Iterator[str]]
