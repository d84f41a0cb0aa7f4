"""A model's .kmesh. Only a build that asks for one imports this file."""

from collections.abc import Callable

from msgspec.structs import replace

from assetkiln.mesh.kmesh import container, summary, write
from assetkiln.mesh.kmesh.tables import Tables
from assetkiln.mesh.lods import Lods
from assetkiln.mesh.optimize import Optimized
from assetkiln.mesh.settings import MeshSettings
from assetkiln.model import Context

SUFFIX = ".kmesh"


def cook_kmesh(
    context: Context,
    optimized: Optimized,
    lods: Lods,
    textures: write.TextureFiles,
    settings: MeshSettings,
    tables_of: Callable[[Optimized, Lods, write.TextureFiles, MeshSettings], Tables] | None,
) -> int:
    """Returns how many of its bytes go to the GPU. `tables_of` stands in for `kmesh_tables`."""
    files = write.relative_to(textures, context.source)
    tables = (tables_of or write.kmesh_tables)(optimized, lods, files, settings)
    path = context.emit(SUFFIX, *container.wrap(tables.sections(), compress=settings.compress))

    gpu_bytes = summary.gpu_bytes(tables.counts)
    context.describe(kmesh={"path": path, "gpu_bytes": gpu_bytes, "draws": tables.count("draws")})
    if settings.meshlets:
        context.measure("meshlets", tables.count("meshlets"))
    if "glb" not in settings.formats and (lost := write.left_out(optimized.scene, textures)):
        context.warn(
            f'A .kmesh does not hold {", ".join(lost)}. Add "glb" to mesh.formats to keep them.'
        )
    return gpu_bytes


def as_stored(optimized: Optimized) -> Optimized:
    """With the .kmesh's streams in place of the GLB's, for the figures of a build with no GLB."""
    stored = {g: replace(g, streams=g.repacked) for mesh in optimized.meshes for g in mesh}
    return replace(optimized, meshes=[[stored[g] for g in mesh] for mesh in optimized.meshes])
