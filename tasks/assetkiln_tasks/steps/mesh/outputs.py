"""Writes a model in each format that `mesh.formats` names."""

from msgspec.structs import replace

from assetkiln.mesh.details import Upload
from assetkiln.mesh.gltf import container, write
from assetkiln.mesh.settings import MeshSettings
from assetkiln.model import Context
from assetkiln_tasks.steps.mesh.images import GlbImages, cook_images
from assetkiln_tasks.steps.mesh.model import Model, Shape, add_lods, pack_weld_split_order
from assetkiln_tasks.steps.mesh.textures import ModelTextures


def write_glb(context: Context, shape: Shape, settings: MeshSettings) -> GlbImages | None:
    if "glb" not in settings.formats:
        return None
    images = cook_images(context, shape.optimized.scene, settings)
    optimized = replace(shape.optimized, scene=images.scene)
    written = write.lay_out_glb(optimized, shape.lods, compress=settings.compress)
    parts, images.repeated_bytes = written.parts, written.repeated_bytes
    images.path = context.emit("" if context.source.lower().endswith(".glb") else ".glb", *parts)
    if required := container.required_extensions(parts):
        context.describe(extensions_required=required)
    if images.entries:
        context.describe(images=images.entries)
    return images


def write_kmesh(
    context: Context, model: Model, shape: Shape, textures: ModelTextures, settings: MeshSettings
) -> list[Upload]:
    if "kmesh" not in settings.formats:
        if settings.meshlets or settings.depth_stream or settings.depth_indices:
            context.warn('A GLB holds no meshlets or depth data. Add "kmesh" to mesh.formats.')
        return []
    from assetkiln_tasks.steps.mesh.kmesh import cook_kmesh

    if model.lean is not model.scene:  # the GLB kept more, and so welded less
        shape = add_lods(pack_weld_split_order(model, model.lean, settings), settings)
    return [cook_kmesh(context, shape.optimized, shape.lods, textures, model.shaded, settings)]


def write_sdkmesh(
    context: Context, model: Model, shape: Shape, textures: ModelTextures, settings: MeshSettings
) -> list[Upload]:
    if not (flat := model.flat):
        return []
    from assetkiln_tasks.steps.mesh.sdkmesh import cook_sdkmesh

    optimized = shape.optimized
    if optimized.scene is not flat.scene:
        optimized = pack_weld_split_order(model, flat.scene, settings)
    return [cook_sdkmesh(context, model.scene, flat, optimized, textures, settings)]
