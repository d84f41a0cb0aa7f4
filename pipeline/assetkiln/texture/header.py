"""The shape of a texture, whichever container holds it."""

from collections.abc import Callable

from msgspec import Struct

from assetkiln.errors import AssetError
from assetkiln.texture.details import AlphaMode
from assetkiln.texture.formats import TextureFormat
from assetkiln.texture.settings import MAX_LAYERS, MAX_SIDE

Mips = list[list[list[bytes]]]  # by layer, then by mip from the largest: the strips of its texels


class Header(Struct, frozen=True):
    format: TextureFormat
    width: int
    height: int
    mips: int = 1
    layers: int = 1  # a cube has six
    cube: bool = False
    depth: int = 1
    alpha_mode: AlphaMode = "unknown"

    def mip_sizes(self) -> list[tuple[int, int]]:
        return [(max(self.width >> n, 1), max(self.height >> n, 1)) for n in range(self.mips)]

    def mip_bytes(self) -> list[int]:
        """Of one layer."""
        return [
            self.format.bytes(*size) * max(self.depth >> mip, 1)
            for mip, size in enumerate(self.mip_sizes())
        ]

    @property
    def gpu_bytes(self) -> int:
        return sum(self.mip_bytes()) * self.layers


class TextureFile(Struct):
    """A container that has been opened."""

    header: Header
    texels: Callable[[int, int], memoryview]  # the bytes of a layer's mip, as the GPU takes them
    spare: int = 0  # bytes that the header does not account for
    doubts: list[str] = []  # why an engine may refuse it


def check_limits(header: Header, container: str) -> None:
    sides = (header.width, header.height, header.depth)
    if not (min(sides) >= 1 and max(sides) <= MAX_SIDE and 1 <= header.layers <= MAX_LAYERS):
        raise AssetError(
            f"The {container} holds {header.layers} layers of {header.width}x{header.height}, but "
            f"GPUs take 1 to {MAX_LAYERS} layers of 1 to {MAX_SIDE} texels a side. Export it again."
        )
    if header.mips > full_chain(*sides):
        raise AssetError(
            f"The {container} is damaged: it claims {header.mips} mips, more than its size allows. "
            "Export it again."
        )


def full_chain(*sides: int) -> int:
    """The number of mips down to a single texel."""
    return max(sides).bit_length()
