"""A model's page."""

from assetkiln_tasks.pages.mesh import efficiency, picture, tables, textures

SECTIONS = (
    picture.chunks,
    efficiency.efficiency,
    tables.layouts,
    tables.errors,
    tables.dropped,
    tables.meshes,
    tables.lods,
    tables.kmesh,
    textures.embedded,
)
