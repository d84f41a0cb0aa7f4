"""A texture's entry in the manifest. Loaders and the parent process read it, so it stays light."""

from typing import Literal

from msgspec import Struct

from assetkiln.texture.settings import Role

RoleOrigin = Literal["rule", "material", "name", "content", "format", "default"]
AlphaMode = Literal["unknown", "straight", "premultiplied", "opaque", "custom"]
Exactness = Literal[
    "pixel art",
    "swatches",
    "sprite or interface",
    "look-up table",
    "distance field",
    "height field",
    "precise data",
]
# These two are not kinds of image, but what a block format would have done to it.
WhyExact = Literal[Exactness, "size", "error"]
Change = Literal[
    "converted to sRGB",
    "turned upright",
    "alpha dropped",
    "resized",
    "green flipped",
    "normalized",
    "premultiplied",
    "clear texels recolored",
]


class TextureDetails(Struct, kw_only=True, omit_defaults=True):
    """One texture file: an image of its own, a variant of one, or an image of a model."""

    image: int | None = None  # its index among a model's images
    dds: str | None = None  # the file, under the name of its container
    ktx2: str | None = None
    image_file: str | None = None  # in place of those, under `container = "source"` or "webp"
    copied: bool = False  # the source was a texture file already, so it has no role or PSNR
    role: Role | None = None
    role_from: RoleOrigin | None = None
    format: str
    size: list[int]
    mips: int
    shape: Literal["2d", "cube", "array", "volume"]
    layers: int
    alpha: AlphaMode
    gpu_bytes: int
    source_size: list[int]
    source_gpu_bytes: int
    psnr: list[float] = []  # of each mip
    worst_block: float | None = None  # the PSNR of the top mip's worst 4x4 texels
    exact: WhyExact | None = None  # why the automatic format is one that loses nothing
    changes: list[Change] = []  # how the top mip differs from the source on purpose
    alpha_cutoff: float | None = None
    angle_error: float | None = None
    variants: "list[TextureDetails]" = []  # the same image, for materials that give it other roles

    @property
    def file(self) -> str:
        """Its path in the output folder. Empty for an image that only models carry."""
        return self.dds or self.ktx2 or self.image_file or ""
