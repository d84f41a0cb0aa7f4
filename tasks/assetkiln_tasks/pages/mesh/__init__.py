"""A model's page."""

from assetkiln_tasks.pages.mesh import bundle, efficiency, kmesh, tables, textures, viewer

share = bundle.share

SECTIONS = (
    viewer.model,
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
