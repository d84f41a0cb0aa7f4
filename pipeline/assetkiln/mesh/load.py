"""From a source file of any format to a checked `Scene`."""

import numpy as np

from assetkiln.mesh.generate.complete import complete
from assetkiln.mesh.importers.formats import GLTF_SUFFIXES, read_scene
from assetkiln.mesh.measure.tally import as_read
from assetkiln.mesh.repair import repair
from assetkiln.mesh.scene import Scene
from assetkiln.mesh.settings import MeshSettings
from assetkiln.model import Context


def load(context: Context, settings: MeshSettings, *, completed: bool = True) -> Scene:
    """The source's scene. When only facts are wanted, its geometry is left unchecked.

    Unless `completed`, it is for the caller to generate the normals and tangents that are missing.
    """
    with np.errstate(all="ignore"):  # a NaN is reported as the asset's fault, not by NumPy
        scene = read_scene(context, settings)
        if not context.facts_only:
            repair(scene, context.warn)
            scene.as_read = as_read(scene)
            if completed:
                complete(scene, settings, is_gltf=context.source.lower().endswith(GLTF_SUFFIXES))
    return scene
