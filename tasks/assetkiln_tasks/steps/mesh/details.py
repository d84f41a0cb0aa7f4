"""A model's entry in the manifest. It joins the parts that mesh/ and texture/ each define."""

from assetkiln.mesh.details import (
    AnimationEntry,
    BundleEntry,
    CollisionEntry,
    GeometryDetails,
    ImageEntry,
    KmeshEntry,
    LodChain,
    SdkmeshEntry,
    Shading,
    Upload,
)
from assetkiln.texture.details import TextureDetails


class MeshDetails(GeometryDetails, kw_only=True, omit_defaults=True):
    """A model: its geometry, and whatever else its settings asked for."""

    uploads: list[Upload] = []  # for each format
    extensions_required: list[str] = []  # of a loader, by the GLB
    images: list[ImageEntry] = []  # the GLB's
    material_textures: list[dict[str, str]] = []  # for each material, the file of each slot
    textures: list[TextureDetails] = []  # of its images that are not assets of their own
    bundle: BundleEntry | None = None
    kmesh: KmeshEntry | None = None
    collision: CollisionEntry | None = None
    sdkmesh: SdkmeshEntry | None = None
    sdkmesh_textures: list[TextureDetails] = []  # made for it, where no other would serve
    animation: AnimationEntry | None = None
    lods: list[LodChain] = []
    shading: list[Shading] = []
