"""The DXGI formats: the size of any that a DDS may hold, and the texels of those that we write."""

from msgspec import Struct


class TextureFormat(Struct, frozen=True):
    name: str  # without DXGI_FORMAT_
    code: int  # 0 if Direct3D 11 has no such format
    bits: int  # per texel; 0 if unknown

    @property
    def codec(self) -> str | None:
        """The block compression, "bc1" to "bc7"."""
        return self.name.partition("_")[0].lower() if self.name.startswith("BC") else None

    @property
    def channels(self) -> int:
        """How many the encoder takes. BC6H takes a fourth, and ignores it."""
        if self.name.startswith(("BC4", "R8_", "R16_", "R32_")):
            return 1
        return 2 if self.codec == "bc5" else 4

    @property
    def dtype(self) -> str:
        """NumPy's name for the type of a channel."""
        if self.codec == "bc6h" or self.name.endswith("16_FLOAT"):
            return "float16"
        if self.name == "R32_FLOAT":
            return "float32"
        return "uint16" if self.name.endswith("16_UNORM") else "uint8"

    def bytes(self, width: int, height: int) -> int:
        if self.codec:
            width, height = whole_blocks(width), whole_blocks(height)
        return (width * self.bits + 7) // 8 * height


def whole_blocks(texels: int) -> int:
    return (texels + 3) // 4 * 4


_INTEGER = "TYPELESS UNORM UINT SNORM SINT"
_HALF = "TYPELESS FLOAT UNORM UINT SNORM SINT"
_FLOAT = "TYPELESS FLOAT UINT SINT"
_COLOR = "TYPELESS UNORM UNORM_SRGB"
_SIGNED = "TYPELESS UNORM SNORM"

# The first code of each run, its layout, bits per texel, and its types in the order of their codes.
_RUNS = (
    (1, "R32G32B32A32", 128, _FLOAT),
    (5, "R32G32B32", 96, _FLOAT),
    (9, "R16G16B16A16", 64, _HALF),
    (15, "R32G32", 64, _FLOAT),
    (23, "R10G10B10A2", 32, "TYPELESS UNORM UINT"),
    (26, "R11G11B10", 32, "FLOAT"),
    (27, "R8G8B8A8", 32, f"{_COLOR} UINT SNORM SINT"),
    (33, "R16G16", 32, _HALF),
    (41, "R32", 32, "FLOAT UINT SINT"),
    (48, "R8G8", 16, _INTEGER),
    (53, "R16", 16, "TYPELESS FLOAT"),
    (56, "R16", 16, "UNORM UINT SNORM SINT"),
    (60, "R8", 8, _INTEGER),
    (65, "A8", 8, "UNORM"),
    (67, "R9G9B9E5", 32, "SHAREDEXP"),
    (70, "BC1", 4, _COLOR),
    (73, "BC2", 8, _COLOR),
    (76, "BC3", 8, _COLOR),
    (79, "BC4", 4, _SIGNED),
    (82, "BC5", 8, _SIGNED),
    (85, "B5G6R5", 16, "UNORM"),
    (86, "B5G5R5A1", 16, "UNORM"),
    (87, "B8G8R8A8", 32, "UNORM"),
    (88, "B8G8R8X8", 32, "UNORM"),
    (90, "B8G8R8A8", 32, "TYPELESS UNORM_SRGB"),
    (92, "B8G8R8X8", 32, "TYPELESS UNORM_SRGB"),
    (94, "BC6H", 8, "TYPELESS UF16 SF16"),
    (97, "BC7", 8, _COLOR),
    (115, "B4G4R4A4", 16, "UNORM"),
)

BY_CODE = {
    code: TextureFormat(f"{layout}_{kind}", code, bits)
    for first, layout, bits, kinds in _RUNS
    for code, kind in enumerate(kinds.split(), first)
}
BY_NAME = {format.name: format for format in BY_CODE.values()}
