"""From a source file of any format to a checked `Scene`."""

import numpy as np

from assetkiln.mesh.gltf.read import read_gltf
from assetkiln.mesh.repair import repair
from assetkiln.mesh.scene import Scene
from assetkiln.mesh.settings import MeshSettings
from assetkiln.model import Context


def load(context: Context, settings: MeshSettings) -> Scene:
    """The source's scene. When only facts are wanted, its geometry is left unchecked."""
    scene = read_gltf(context)
    if not context.facts_only:
        with np.errstate(all="ignore"):  # a NaN is reported as the asset's fault, not by NumPy
            repair(scene, context.warn)
    return scene
