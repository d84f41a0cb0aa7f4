"""The `[texture]` table. Every build imports this file, so it loads nothing heavy."""

from typing import Annotated, Literal

from msgspec import Meta

from assetkiln.model import Effort, Settings, SourcePath

MAX_SIDE = 16384  # Direct3D's limits
MAX_LAYERS = 2048

Role = Literal["color", "normal", "data", "hdr"]
Shape = Literal["2d", "cube", "array"]
Count = Annotated[int, Meta(ge=1, le=MAX_LAYERS)]


class TextureSettings(Settings, frozen=True):
    role: Annotated[
        Literal["auto", "color", "normal", "data", "hdr"],
        Meta(description="What the texels mean. auto: from materials, texels and name."),
    ] = "auto"
    format: Annotated[
        Literal[
            "auto", "compressed", "uncompressed", "bc1", "bc3", "bc4", "bc5", "bc6h", "bc7", "astc"
        ],
        Meta(description="The GPU format. auto: the role's, unless it would harm the image."),
    ] = "auto"
    astc_block: Annotated[
        Literal[4, 5, 6, 8, 10, 12],
        Meta(description="The side of an ASTC block, which always takes 16 bytes."),
    ] = 4
    container: Annotated[
        Literal["dds", "ktx2", "webp", "source"],
        Meta(description="The kind of file. webp and source are for engines that load images."),
    ] = "dds"
    zstd: Annotated[bool, Meta(description="Compress the mips of a KTX2 file on disk.")] = True
    basis_path: Annotated[
        SourcePath | None,
        Meta(description="The basisu or ktx program, for mesh.image_format. Default: from PATH."),
    ] = None
    min_psnr: Annotated[
        Annotated[float, Meta(gt=0, le=99)] | None,
        Meta(description="A quality floor in dB. BC1 replaces BC7 where it measures this well."),
    ] = None
    effort: Annotated[Effort, Meta(description="How hard the encoders search.")] = "normal"
    max_size: Annotated[
        int, Meta(description="Larger images shrink to this many texels a side.", ge=4, le=MAX_SIDE)
    ] = MAX_SIDE
    mips: Annotated[bool, Meta(description="Write the whole mip chain.")] = True
    alpha: Annotated[
        Literal["auto", "opacity", "data", "none"],
        Meta(description="What alpha means. data keeps the colour under it; none drops it."),
    ] = "auto"
    alpha_cutoff: Annotated[
        Annotated[float, Meta(gt=0, le=1)] | None,
        Meta(description="Keep this alpha test's coverage in every mip. Default: the material's."),
    ] = None
    premultiply: Annotated[bool, Meta(description="Multiply colour by alpha.")] = False
    flip_green: Annotated[
        bool | None,
        Meta(description="Negate Y in normal maps. Default: in those that are named as DirectX's."),
    ] = None
    shape: Annotated[
        Shape, Meta(description="cube: from a cross, a strip or a panorama. array: from tiles.")
    ] = "2d"
    grid: Annotated[
        tuple[Count, Count] | None,
        Meta(description="The columns and rows of the tiles. Default: one strip of squares."),
    ] = None
    layers: Annotated[
        tuple[SourcePath, ...],
        Meta(description="Files that follow this one as the faces or layers of a cube or array."),
    ] = ()

    def __post_init__(self) -> None:
        if self.format == "astc" and self.container != "ktx2":
            raise ValueError('only KTX2 holds ASTC, so format = "astc" needs container = "ktx2"')
        if self.shape == "2d" and (self.grid or self.layers):
            raise ValueError('grid and layers need shape = "cube" or "array"')
        if self.grid and self.layers:
            raise ValueError("set either grid or layers, not both")
        if self.premultiply and self.alpha == "data":
            raise ValueError('premultiply would destroy the colour that alpha = "data" keeps')
