"""A model's page."""

from assetkiln_tasks.pages.mesh import bundle, efficiency, picture, tables, textures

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
    tables.kmesh,
    textures.embedded,
)
