"""A model's entry in the manifest. It joins the parts that mesh/ and texture/ each define."""

from assetkiln.mesh.details import BundleEntry, GeometryDetails, KmeshEntry, LodChain, Shading
from assetkiln.texture.details import TextureDetails


class MeshDetails(GeometryDetails, kw_only=True, omit_defaults=True):
    """A model: its geometry, and whatever else its settings asked for."""

    material_textures: list[dict[str, str]] = []  # for each material, the file of each slot
    textures: list[TextureDetails] = []  # of its images that are not assets of their own
    bundle: BundleEntry | None = None
    kmesh: KmeshEntry | None = None
    lods: list[LodChain] = []
    shading: list[Shading] = []
