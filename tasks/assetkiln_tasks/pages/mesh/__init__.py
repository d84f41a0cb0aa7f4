"""A model's page."""

from assetkiln_tasks.pages.mesh import bundle, efficiency, kmesh, picture, tables, textures

share = bundle.share

SECTIONS = (
    picture.chunks,
    efficiency.efficiency,
    tables.layouts,
    bundle.shading,
    tables.errors,
    tables.dropped,
    tables.meshes,
    tables.lods,
    bundle.bundle,
    kmesh.kmesh,
    textures.embedded,
)
