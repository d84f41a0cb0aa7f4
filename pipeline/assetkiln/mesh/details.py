"""The parts of a model's entry in the manifest. Their names and order are those of the JSON."""

from msgspec import Struct


class PrimitiveEntry(Struct):
    """A primitive of the source: how many chunks it became, and its place in `layouts`."""

    chunks: int
    layout: int


class DecodeEntry(Struct):
    """position = origin + step * stored, where a skin's or instances' matrices hold that."""

    origin: tuple[float, ...]
    step: float


class MeshEntry(Struct, kw_only=True, omit_defaults=True):
    name: str = ""
    primitives: list[PrimitiveEntry]
    decode: DecodeEntry | None = None


class LayoutElement(Struct, frozen=True):
    """One attribute of a vertex, as it is stored and as it was in the source."""

    name: str
    format: str
    bytes: int
    source_format: str
    source_bytes: int


class WorstError(Struct, kw_only=True, omit_defaults=True):
    """The worst error of an attribute in one format, in the units of its setting."""

    name: str
    morph: bool = False
    format: str
    source_format: str
    error: float
    tolerance: float
    unit: str


class GeometryDetails(Struct, kw_only=True):
    """What every model's entry has."""

    meshes: list[MeshEntry]
    layouts: list[list[LayoutElement]]
    attributes: list[WorstError]


class LodChain(Struct):
    """A mesh's levels of detail, the full one first. Errors are in the mesh's own units."""

    mesh: int
    triangles: list[int]
    errors: list[int | float]


class ClipEntry(Struct):
    name: str
    duration: float  # seconds
    tracks: int
    keys: int
    source_keys: int
    bytes: int  # of its times and values, once loaded
    error: float  # the furthest that a vertex or a joint was measured to stray, in metres


class AnimationEntry(Struct):
    clips: list[ClipEntry]


class KmeshEntry(Struct):
    path: str
    gpu_bytes: int
    draws: int


class ImageEntry(Struct, kw_only=True, omit_defaults=True):
    """An image as the GLB has it."""

    image: int
    type: str  # "png", "jpeg", "webp", "ktx2", "dds"...
    path: str | None = None  # in the output folder, if it is shared
    bytes: int
    hash: str
    size: list[int]  # empty if it cannot be read
    gpu_bytes: int  # that a loader uploads: none if nothing is drawn with it
    source_bytes: int
    source_gpu_bytes: int
    psnr: float | None = None  # if it was encoded again
    changes: list[str] = []


class Upload(Struct):
    """What a loader of one of a model's outputs puts on the GPU."""

    path: str
    geometry_bytes: int
    texture_bytes: int

    @property
    def gpu_bytes(self) -> int:
        return self.geometry_bytes + self.texture_bytes


class SdkmeshEntry(Struct):
    path: str
    gpu_bytes: int
    subsets: int


class BundleMemory(Struct):
    """What to allocate for a bundle, aligned, and the textures that it needs besides."""

    geometry_bytes: int
    ring_bytes: int
    texture_bytes: int
    gpu_bytes: int
    shared_textures: list[str]


class BundleEntry(Struct):
    path: str
    list_costs: list[int]
    programs: int
    placements: int
    loose: int
    memory: BundleMemory


class Shading(Struct, kw_only=True, omit_defaults=True):
    """What shaders did to the attributes of some primitives, each given as [mesh, primitive]."""

    shaders: list[str] = []
    depth_shaders: list[str] = []
    inputs: dict[str, str] = {}
    dropped: list[str] = []
    kept_in_glb: list[str] = []
    kept_for_skin: list[str] = []
    generated: list[str] = []
    depth_stream: list[str] = []
    unfed: list[str] = []
    primitives: list[tuple[int, int]]


class ContentMemory(Struct):
    """What an engine must preallocate for all the bundled models, and for each."""

    gpu_bytes: int
    ring_bytes: int
    bundles: dict[str, int]
    uncounted_textures: list[str]


class BoxEntry(Struct):
    center: list[float]
    rotation: list[float]  # a quaternion
    half_size: list[float]


class ShapeEntry(Struct, omit_defaults=True):
    kind: str  # "box", "hull", or "mesh" for an artist's triangles that need not be convex
    vertices: int
    volume: float
    box: BoxEntry | None = None


class BodyEntry(Struct):
    """The collision of one mesh of the source. Volumes are in that mesh's units."""

    mesh: int
    name: str
    given: bool  # by the artist
    shapes: list[ShapeEntry]
    mesh_volume: float
    added_volume: float


class CollisionEntry(Struct):
    path: str
    bodies: list[BodyEntry]  # one for each mesh of that file
