"""What every image reader returns, and the size limit that each checks before it decodes."""

from collections.abc import Callable

from msgspec import Struct

from assetkiln.errors import AssetError
from assetkiln.texture.settings import MAX_SIDE
from assetkiln.texture.strips import Array

Reserve = Callable[[int], object]  # told how many bytes the work will take


class DecodedImage(Struct):
    # (rows, columns, channels) from the top left: grey, grey and alpha, RGB or RGBA.
    # uint8, uint16, or floats, which are linear.
    texels: Array
    has_more: bool = False  # the file has further frames or pages
    # What a viewer would apply, and a material would not.
    orientation: int = 1  # as in EXIF
    profile: bytes | None = None  # ICC
    gamma: float | None = None  # as in PNG, where 0.45455 is close to sRGB
    primaries: Array | None = None  # the matrix that takes its floats to those of sRGB


def admit(width: int, height: int, texel_bytes: int, reserve: Reserve) -> None:
    """Check a header's size, and reserve what decoding and then compressing will take."""
    if min(width, height) < 1:
        raise AssetError(f"The image is {width}x{height}, so it is empty. Export it again.")
    if max(width, height) > MAX_SIDE:
        raise too_large(f"{width}x{height}")
    reserve(width * height * (texel_bytes + 6) + min(width * height * 8, 1 << 27))


def too_large(size: str) -> AssetError:
    return AssetError(
        f"The image is {size}, and Direct3D's limit is {MAX_SIDE} a side. Shrink or split it."
    )
