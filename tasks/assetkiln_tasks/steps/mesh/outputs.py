"""Writes a model in each format that `mesh.formats` names."""

from assetkiln.mesh.gltf import write
from assetkiln.mesh.settings import MeshSettings
from assetkiln.model import Context
from assetkiln_tasks.steps.mesh.model import Model, Shape, add_lods, pack_weld_split_order
from assetkiln_tasks.steps.mesh.textures import ModelTextures


def write_glb(context: Context, shape: Shape, settings: MeshSettings) -> None:
    if "glb" in settings.formats:
        suffix = "" if context.source.lower().endswith(".glb") else ".glb"
        context.emit(
            suffix, *write.write_glb(shape.optimized, shape.lods, compress=settings.compress)
        )


def write_kmesh(
    context: Context, model: Model, shape: Shape, textures: ModelTextures, settings: MeshSettings
) -> int:
    """Returns how many of its bytes go to the GPU."""
    if "kmesh" not in settings.formats:
        if settings.meshlets or settings.depth_stream or settings.depth_indices:
            context.warn('A GLB holds no meshlets or depth data. Add "kmesh" to mesh.formats.')
        return 0
    from assetkiln_tasks.steps.mesh.kmesh import cook_kmesh

    if model.lean is not model.scene:  # the GLB kept more, and so welded less
        shape = add_lods(pack_weld_split_order(model, model.lean, settings), settings)
    return cook_kmesh(context, shape.optimized, shape.lods, textures, model.shaded, settings)
