"""A model's .kmesh. Only a build that asks for one imports this file."""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from assetkiln.mesh.detail.lods import Lods
from assetkiln.mesh.details import KmeshEntry, Upload
from assetkiln.mesh.kmesh import container, summary, write
from assetkiln.mesh.optimize import Optimized
from assetkiln.mesh.settings import MeshSettings
from assetkiln.model import Context
from assetkiln_tasks.steps.mesh.textures import ModelTextures

if TYPE_CHECKING:
    from assetkiln_tasks.steps.mesh.shaders import Shaded

SUFFIX = ".kmesh"


def cook_kmesh(
    context: Context,
    optimized: Optimized,
    lods: Lods,
    textures: ModelTextures,
    shaded: "Shaded | None",
    settings: MeshSettings,
) -> Upload:
    files = write.relative_to(textures.files, context.source)
    if shaded:
        split = replace(settings, depth_stream=settings.depth_stream or shaded.has_depth_shader)
        tables = write.kmesh_tables(optimized, lods, files, split, shaded.depth_attributes)
        if settings.bundle:
            shaded.cook_bundle(tables, textures.sizes)
    else:
        tables = write.kmesh_tables(optimized, lods, files, settings)
    path = context.emit(SUFFIX, *container.wrap(tables.sections(), compress=settings.compress))

    gpu_bytes = summary.gpu_bytes(tables.counts)
    context.describe(kmesh=KmeshEntry(path, gpu_bytes, tables.count("draws")))
    if settings.meshlets:
        context.measure("meshlets", tables.count("meshlets"))
    if "glb" not in settings.formats and (lost := write.left_out(optimized.scene, files)):
        context.warn(
            f'A .kmesh does not hold {", ".join(lost)}. Add "glb" to mesh.formats to keep them.'
        )
    return Upload(path, gpu_bytes, textures.gpu_bytes)


def as_stored(optimized: Optimized) -> Optimized:
    """With the .kmesh's streams in place of the GLB's, for the figures of a build with no GLB."""
    stored = {g: replace(g, streams=g.repacked) for mesh in optimized.meshes for g in mesh}
    return replace(optimized, meshes=[[stored[g] for g in mesh] for mesh in optimized.meshes])
