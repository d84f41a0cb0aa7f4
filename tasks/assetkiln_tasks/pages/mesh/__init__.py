"""A model's page."""

from collections.abc import Iterator

from assetkiln.report.savings import least_shown
from assetkiln.report.sections import Saving, Sharing, Subject
from assetkiln_tasks.pages.mesh import (
    bundle,
    efficiency,
    image_sizes,
    images,
    kmesh,
    motion,
    sizes,
    tables,
    viewer,
)

share = bundle.share
growth = sizes.growth

SECTIONS = (
    viewer.model,
    images.images,
    motion.skins_and_clips,
    efficiency.efficiency,
    tables.lods,
    tables.collision,
    tables.uploads,
    bundle.bundle,
    tables.layouts,
    bundle.shading,
    tables.errors,
    tables.dropped,
    tables.meshes,
    kmesh.kmesh,
)
parts = images.parts
SHARING = Sharing(
    {"mesh.images": "shared"},
    "Store each image once for all models",
    "GLBs then name image files beside them, which must be shipped too.",
)


def savings(subject: Subject) -> Iterator[Saving]:
    found = list(image_sizes.savings(subject))
    yield from found
    yield from sizes.savings(subject, least_shown(found))
