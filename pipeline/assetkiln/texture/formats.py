"""The GPU's formats: the size of any that a DDS may hold, and the texels of those that we write."""

from msgspec import Struct

ASTC_BLOCKS = (4, 5, 6, 8, 10, 12)


class TextureFormat(Struct, frozen=True):
    name: str  # DXGI's, without DXGI_FORMAT_
    code: int  # 0 if Direct3D 11 has no such format
    bits: int  # of a block; 0 if unknown
    block: int = 1  # its side, in texels

    @property
    def codec(self) -> str | None:
        """The block compression, such as "bc7" or "astc"."""
        return self.name.partition("_")[0].lower() if self.block > 1 else None

    @property
    def is_srgb(self) -> bool:
        return self.name.endswith("SRGB")

    @property
    def channels(self) -> int:
        """How many the encoder takes. BC6H takes a fourth, and ignores it."""
        if self.name.startswith(("BC4", "R8_", "R16_", "R32_")):
            return 1
        return 2 if self.codec == "bc5" else 4

    @property
    def dtype(self) -> str:
        """NumPy's name for the type of a channel."""
        if self.name.endswith("32_FLOAT"):
            return "float32"
        if self.codec == "bc6h" or self.name.endswith("FLOAT"):
            return "float16"
        return "uint16" if self.name.endswith("16_UNORM") else "uint8"

    def bytes(self, width: int, height: int) -> int:
        across, down = (whole_blocks(side, self.block) // self.block for side in (width, height))
        return (across * self.bits + 7) // 8 * down


def whole_blocks(texels: int, block: int) -> int:
    return -(-texels // block) * block


_INTEGER = "TYPELESS UNORM UINT SNORM SINT"
_HALF = "TYPELESS FLOAT UNORM UINT SNORM SINT"
_FLOAT = "TYPELESS FLOAT UINT SINT"
_COLOR = "TYPELESS UNORM UNORM_SRGB"
_SIGNED = "TYPELESS UNORM SNORM"

# The first code of each run, its layout, bits per block, and its types in the order of their codes.
_RUNS = (
    (1, "R32G32B32A32", 128, _FLOAT),
    (5, "R32G32B32", 96, _FLOAT),
    (9, "R16G16B16A16", 64, _HALF),
    (15, "R32G32", 64, _FLOAT),
    (19, "R32G8X24", 64, "TYPELESS"),
    (20, "D32_FLOAT_S8X24", 64, "UINT"),
    (23, "R10G10B10A2", 32, "TYPELESS UNORM UINT"),
    (26, "R11G11B10", 32, "FLOAT"),
    (27, "R8G8B8A8", 32, f"{_COLOR} UINT SNORM SINT"),
    (33, "R16G16", 32, _HALF),
    (39, "R32", 32, "TYPELESS"),
    (40, "D32", 32, "FLOAT"),
    (41, "R32", 32, "FLOAT UINT SINT"),
    (44, "R24G8", 32, "TYPELESS"),
    (45, "D24_UNORM_S8", 32, "UINT"),
    (48, "R8G8", 16, _INTEGER),
    (53, "R16", 16, "TYPELESS FLOAT"),
    (55, "D16", 16, "UNORM"),
    (56, "R16", 16, "UNORM UINT SNORM SINT"),
    (60, "R8", 8, _INTEGER),
    (65, "A8", 8, "UNORM"),
    (67, "R9G9B9E5", 32, "SHAREDEXP"),
    (68, "R8G8_B8G8", 16, "UNORM"),
    (69, "G8R8_G8B8", 16, "UNORM"),
    (70, "BC1", 64, _COLOR),
    (73, "BC2", 128, _COLOR),
    (76, "BC3", 128, _COLOR),
    (79, "BC4", 64, _SIGNED),
    (82, "BC5", 128, _SIGNED),
    (85, "B5G6R5", 16, "UNORM"),
    (86, "B5G5R5A1", 16, "UNORM"),
    (87, "B8G8R8A8", 32, "UNORM"),
    (88, "B8G8R8X8", 32, "UNORM"),
    (90, "B8G8R8A8", 32, "TYPELESS UNORM_SRGB"),
    (92, "B8G8R8X8", 32, "TYPELESS UNORM_SRGB"),
    (94, "BC6H", 128, "TYPELESS UF16 SF16"),
    (97, "BC7", 128, _COLOR),
    (115, "B4G4R4A4", 16, "UNORM"),
)

BY_CODE = {
    code: TextureFormat(f"{layout}_{kind}", code, bits, 4 if layout.startswith("BC") else 1)
    for first, layout, bits, kinds in _RUNS
    for code, kind in enumerate(kinds.split(), first)
}
_ASTC = [
    TextureFormat(f"ASTC_{side}X{side}_{kind}", 0, 128, side)
    for side in ASTC_BLOCKS
    for kind in ("UNORM", "UNORM_SRGB", "FLOAT")
]
BY_NAME = {format.name: format for format in (*BY_CODE.values(), *_ASTC)}
