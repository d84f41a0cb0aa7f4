"""The `[mesh]` table. Every build imports this file, so it loads nothing heavy."""

import math
import re
from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import force_setattr

from assetkiln.model import Effort, Settings, SourcePath

_SHARE = r" *([0-9]{1,2}(\.[0-9]*)?|\.[0-9]+) *% *"
Defines = dict[str, bool | int | float | str]


class MaterialSettings(Settings, frozen=True):
    """What some materials use in place of the model's own settings of these names."""

    shader: SourcePath | None = None
    pixel_shader: SourcePath | None = None
    depth_shader: SourcePath | None = None
    shader_defines: Defines = {}


class MeshSettings(Settings, frozen=True):
    formats: Annotated[
        tuple[Literal["glb", "kmesh", "sdkmesh"], ...],
        Meta(description="The files to write.", min_length=1),
    ] = ("glb",)
    effort: Annotated[Effort, Meta(description="How hard to work on the triangle order.")] = (
        "normal"
    )
    max_vertices: Annotated[
        int,
        Meta(
            description="The most vertices in one chunk. Over 65535 needs 32-bit indices.",
            ge=3,
            le=2**31,
        ),
    ] = 65535
    overdraw: Annotated[
        bool, Meta(description="Order triangles to cut overdraw, for up to 5% more ACMR.")
    ] = False

    source_unit: Annotated[
        Literal["m", "cm", "mm", "in", "ft"],
        Meta(description="The unit of formats that state none, such as OBJ, PLY and STL."),
    ] = "m"
    source_up: Annotated[
        Literal["y", "z"], Meta(description="The up axis of formats that state none.")
    ] = "y"
    source_colors: Annotated[
        Literal["srgb", "linear"],
        Meta(description="How those formats code vertex colours. linear: keep the numbers."),
    ] = "srgb"
    tint_textures: Annotated[
        bool, Meta(description="In formats other than glTF, vertex colours multiply a texture.")
    ] = False
    normals: Annotated[
        Literal["auto", "always", "never"],
        Meta(description="Generate missing normals. auto: not for glTF, where none means flat."),
    ] = "auto"
    crease_angle: Annotated[
        float,
        Meta(
            description="Generated normals keep edges sharper than this, in degrees.", ge=0, le=180
        ),
    ] = 40.0
    tangents: Annotated[
        Literal["auto", "always", "never"],
        Meta(description="Generate missing MikkTSpace tangents. auto: where a normal map is used."),
    ] = "auto"

    quantize: Annotated[
        bool, Meta(description="false: core glTF, for loaders without KHR_mesh_quantization.")
    ] = True
    positions: Annotated[
        Literal["exact", "rounded", "packed"],
        Meta(description="rounded: floats on a grid. packed: 16 bits on that grid, and a decode."),
    ] = "exact"
    position_tolerance: Annotated[
        float,
        Meta(description="How far a vertex may be rounded, in world metres.", ge=1e-9, le=1e3),
    ] = 0.001
    position_share: Annotated[
        str,
        Meta(description='Raises position_tolerance to a share of the size, such as "0.01%".'),
    ] = "0%"
    character_share: Annotated[
        str, Meta(description="The same, but only for a model that is mostly a skinned mesh.")
    ] = "0%"
    position_grid: Annotated[
        float,
        Meta(
            description="One grid step for all meshes, in metres, so that small kit pieces meet. "
            "Rounded down to a power of two. 0: by each mesh's size.",
            ge=0,
            le=1e3,
        ),
    ] = 0.0
    position_cells: Annotated[
        int,
        Meta(description="The fewest grid steps along a small mesh's longest side.", ge=1),
    ] = 8192
    normal_tolerance: Annotated[
        Annotated[float, Meta(ge=0, le=45)] | None,
        Meta(description="How far a normal or tangent may turn, in degrees. Unset: by gloss."),
    ] = None
    uvs: Annotated[
        Literal["packed", "rounded"],
        Meta(description="rounded: under compress, floats on a grid, which download smaller."),
    ] = "packed"
    uv_tolerance: Annotated[
        Annotated[float, Meta(ge=0, le=4096)] | None,
        Meta(description="How far a UV may move, in texels at 4096. Unset: by sampler and atlas."),
    ] = None
    uv_texels: Annotated[
        int,
        Meta(description="UVs stay fit for textures this large, if their own are smaller.", ge=1),
    ] = 4096
    color_tolerance: Annotated[
        Annotated[float, Meta(ge=0, le=1)] | None,
        Meta(description="How far a vertex colour's channel may change. Unset: no shade is lost."),
    ] = None
    weight_tolerance: Annotated[
        Annotated[float, Meta(ge=0, le=1)] | str,
        Meta(
            description="How far a skin weight may change; 0.004 gives 8 bits. Or how far that "
            'may move a posed vertex: a share of the size, such as "0.05%", '
            "or with 0, position_tolerance."
        ),
    ] = 0.0

    animation_tolerance: Annotated[
        Annotated[float, Meta(ge=0, le=1e3)] | str,
        Meta(
            description="How far a posed vertex may stray: metres, or a share of the model's size "
            'such as "0.1%". 0: remove only keys that change nothing.'
        ),
    ] = 0.0
    merge: Annotated[
        bool, Meta(description="Join static meshes that can share a draw, and instance repeats.")
    ] = False
    merge_keep: Annotated[
        tuple[str, ...],
        Meta(description="Nodes and materials that merge keeps, by name. * and ? are wildcards."),
    ] = ()
    merge_size: Annotated[
        float,
        Meta(description="The longest side of a merged draw, in metres. 0: by the scene.", ge=0),
    ] = 0.0
    instancing: Annotated[
        bool, Meta(description="false: write no GPU instances, which some engines cannot load.")
    ] = True
    unused_attributes: Annotated[
        Literal["keep", "drop"],
        Meta(description="drop: leave out the vertex attributes that no material reads."),
    ] = "keep"

    lods: Annotated[
        tuple[Annotated[float, Meta(gt=0, lt=1)], ...],
        Meta(
            description="The share of triangles that each LOD keeps, such as [0.5, 0.25].",
            max_length=16,
        ),
    ] = ()
    lod_errors: Annotated[
        tuple[Annotated[float, Meta(gt=0, le=1e6)], ...],
        Meta(
            description="The most estimated error of each LOD, in world metres. "
            "With lods too, a level stops at whichever it reaches first.",
            max_length=16,
        ),
    ] = ()
    lod_borders: Annotated[
        Literal["locked", "free"],
        Meta(description="free: LODs may simplify open edges, where another mesh might meet them."),
    ] = "locked"
    compress: Annotated[
        bool, Meta(description="meshopt compression. A GLB then needs EXT_meshopt_compression.")
    ] = False
    image_format: Annotated[
        Literal["source", "png", "webp", "smallest", "ktx2", "dds"],
        Meta(description="Of a GLB's images. png: PNG or JPEG. smallest: WebP or JPEG."),
    ] = "source"
    images: Annotated[
        Literal["embedded", "shared"],
        Meta(description="shared: one file for each distinct image, which the GLBs name."),
    ] = "embedded"
    texture_files: Annotated[
        bool, Meta(description="Write a texture file for each material slot, even with only a GLB.")
    ] = True
    meshlets: Annotated[
        bool, Meta(description="Add meshlets, with spheres and cones, to the .kmesh.")
    ] = False
    meshlet_vertices: Annotated[
        int, Meta(description="The most vertices in a meshlet.", ge=3, le=255)
    ] = 64
    meshlet_triangles: Annotated[
        int, Meta(description="The most triangles in a meshlet.", ge=4, le=512, multiple_of=4)
    ] = 124
    depth_stream: Annotated[
        bool, Meta(description="In the .kmesh, give what a depth pass reads a stream of its own.")
    ] = False
    depth_indices: Annotated[
        bool, Meta(description="In the .kmesh, add indices welded by what a depth pass reads.")
    ] = False

    collision: Annotated[
        Literal["none", "box", "hull", "hulls"],
        Meta(description="The collision shapes of each mesh, in a GLB of their own."),
    ] = "none"
    collision_vertices: Annotated[
        int, Meta(description="The most vertices in a collision hull.", ge=8, le=255)
    ] = 64
    collision_hulls: Annotated[
        int, Meta(description="The most collision hulls for one mesh.", ge=1, le=256)
    ] = 16

    shader: Annotated[
        SourcePath | None,
        Meta(
            description='The shader that draws it, as "FILE" or "FILE:VertexEntry". '
            "Attributes that it never reads are dropped."
        ),
    ] = None
    pixel_shader: Annotated[
        SourcePath | None,
        Meta(description='The pixel stage, as "FILE" or "FILE:Entry", if `shader` leaves it open.'),
    ] = None
    depth_shader: Annotated[
        SourcePath | None,
        Meta(description="The depth pass's vertex shader. What it reads gets a stream of its own."),
    ] = None
    shader_defines: Annotated[
        Defines, Meta(description="Only permutations with these values draw it.")
    ] = {}
    materials: Annotated[
        dict[str, MaterialSettings],
        Meta(description="The four settings above, by material name. * and ? are wildcards."),
    ] = {}
    semantics: Annotated[
        dict[str, str],
        Meta(
            description='What feeds a vertex input: an attribute or "engine", '
            'as in {TEXCOORD3 = "_WIND", "WORLD*" = "engine"}.'
        ),
    ] = {}
    texture_slots: Annotated[
        dict[str, str],
        Meta(
            description='What a bundle binds to a texture variable: a slot or "engine", '
            'as in {paint = "baseColorTexture"}.'
        ),
    ] = {}
    bundle: Annotated[
        bool, Meta(description="Bake a draw list for the scene, as JSON and in a .kmesh.")
    ] = False
    bundle_lists: Annotated[
        int, Meta(description="How many threads will record the bundle.", ge=1, le=256)
    ] = 1
    bundle_constants: Annotated[
        int,
        Meta(
            description="Bytes in the constant ring for the view, and for each material.",
            ge=256,
            le=65536,
            multiple_of=256,
        ),
    ] = 256

    def __post_init__(self) -> None:
        if self.bundle and "kmesh" not in self.formats:  # its draws are ranges of that file
            force_setattr(self, "formats", (*self.formats, "kmesh"))
        if set(self.formats) != {"glb"}:  # the others hold no images
            force_setattr(self, "texture_files", True)
        if self.max_vertices > 65535 and set(self.formats) != {"glb"}:
            raise ValueError("only a GLB has 32-bit indices. Set max_vertices to 65535 or less.")
        for name in ("animation_tolerance", "weight_tolerance"):
            if isinstance(written := getattr(self, name), str) and not re.fullmatch(
                _SHARE, written
            ):
                raise ValueError(
                    f"{name} is '{written}', which is neither a number, such as 0.001, "
                    'nor a share of the size, such as "0.1%".'
                )
        for name in ("position_share", "character_share"):
            if not re.fullmatch(_SHARE, written := getattr(self, name)):
                raise ValueError(f"{name} is '{written}', and must be a share, such as \"0.01%\".")
        if list(self.lods) != sorted(set(self.lods), reverse=True):
            raise ValueError("lods must go from the finest to the coarsest, as in [0.5, 0.25].")
        if list(self.lod_errors) != sorted(self.lod_errors):
            raise ValueError("lod_errors must go from the least to the most, as in [0.01, 0.05].")
        if self.position_grid and self.grid_step > self.coarsest_step:
            raise ValueError(
                f"a position_grid of {self.position_grid} moves vertices further than "
                f"position_tolerance ({self.position_tolerance}). Lower one or raise the other."
            )

    @property
    def animation_limit(self) -> tuple[float, float]:
        """`animation_tolerance` in metres, and as a share of the size. One of them is zero."""
        return _number_or_share(self.animation_tolerance)

    @property
    def position_shares(self) -> tuple[float, float]:
        """`position_share` and `character_share`."""
        return _number_or_share(self.position_share)[1], _number_or_share(self.character_share)[1]

    @property
    def weight_step(self) -> float:
        """`weight_tolerance`, if it is a number."""
        return _number_or_share(self.weight_tolerance)[0]

    @property
    def weight_share(self) -> float:
        return _number_or_share(self.weight_tolerance)[1]

    @property
    def shader_files(self) -> list[str]:
        owners: list[MeshSettings | MaterialSettings] = [self, *self.materials.values()]
        return [
            split_entry(written)[0]
            for each in owners
            for written in (each.shader, each.pixel_shader, each.depth_shader)
            if written
        ]

    @property
    def rounds_positions(self) -> bool:
        return self.quantize and self.positions != "exact"

    @property
    def packs_positions(self) -> bool:
        return self.quantize and self.positions == "packed"

    @property
    def orders_for_codec(self) -> bool:
        return self.compress and not self.overdraw

    @property
    def coarsest_step(self) -> float:
        """The largest step whose cells have no point beyond the tolerance from a corner."""
        return power_of_two(self.position_tolerance * 1.15)  # just under 2 / sqrt(3)

    @property
    def grid_step(self) -> float:
        """The step that large meshes have in common, in metres."""
        return power_of_two(self.position_grid) if self.position_grid else self.coarsest_step


def _number_or_share(written: float | str) -> tuple[float, float]:
    return (0, float(written.strip(" %")) / 100) if isinstance(written, str) else (written, 0)


def split_entry(written: str) -> tuple[str, str]:
    """The file and the entry point, if any, of "shaders/lit.hlsl:VSMain"."""
    file, _, entry = written.rpartition(":")
    return (file, entry) if file and entry.isidentifier() else (str(written), "")


def power_of_two(limit: float) -> float:
    """The largest one that is not above `limit`."""
    return math.ldexp(0.5, math.frexp(limit)[1])
