"""How far decoded texels are from those that the encoder was given.

Sums are of whole numbers, or rounded well above the noise of floats, so records repeat exactly.
"""

import math

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from assetkiln.errors import AssetError
from assetkiln.kernels.texel_errors import block_errors, half_chords, moved_alpha
from assetkiln.texture.plan import TexturePlan
from assetkiln.texture.strips import Array
from assetkiln.texture.values import unit

LOSSLESS = 99.0  # the PSNR that stands for no error, as JSON has no infinity
PSNR_SLACK = 0.015  # dB that `verify` allows for another machine's rounding
FLOOR = 30.0  # dB: below this, the automatic format gives way to one that loses less
# How many dB the worst block may be below the floor. Those on a cut-out's edge are the hardest.
_BLOCK_ALLOWANCE, _WITH_ALPHA = 7.5, 11
_ONLY_ALPHA = np.array([0, 0, 0, 1], np.uint8)


class Loss(Struct, frozen=True):
    """Sums, so that strips and layers add up."""

    texels: int = 0
    squared: float = 0  # in 8-bit steps, averaged over the channels that matter
    degrees: float = 0
    worst: float = 0  # `squared` of the worst 4x4 texels
    has_alpha: bool = False

    @staticmethod
    def of(errors: Array, texels: int, channels: int) -> "Loss":
        """From the sum of squared differences in each block."""
        squared, worst = int(errors.sum(dtype=np.int64)), int(errors.max())
        return Loss(texels, squared / channels, worst=worst / channels, has_alpha=channels == 4)

    def __add__(self, other: "Loss") -> "Loss":
        return Loss(
            self.texels + other.texels,
            self.squared + other.squared,
            self.degrees + other.degrees,
            max(self.worst, other.worst),
            self.has_alpha or other.has_alpha,
        )

    @property
    def psnr(self) -> float:
        return _decibels(self.squared, self.texels)

    @property
    def worst_block(self) -> float:
        return _decibels(self.worst, 16)

    @property
    def mean_angle(self) -> float:
        return round(self.degrees / self.texels, 2)

    def is_within(self, floor: float) -> bool:
        allowance = _WITH_ALPHA if self.has_alpha else _BLOCK_ALLOWANCE
        return self.psnr >= floor and self.worst_block >= floor - allowance

    @property
    def meets_floor(self) -> bool:
        return self.is_within(FLOOR)


def _decibels(squared: float, texels: int) -> float:
    if not squared:
        return LOSSLESS
    return min(round(10 * math.log10(255**2 * texels / squared), 2), LOSSLESS)


def compare(wanted: Array, got: Array, plan: TexturePlan) -> Loss:
    count, codec = len(wanted) * wanted.shape[1], plan.format.codec
    if not codec and np.array_equal(wanted, got):
        return Loss(count)
    channels = min(got.shape[2], 3 if plan.alpha == "none" else 4)
    if codec == "bc1" and plan.alpha != "none":
        wanted = np.where(got[..., 3:] == 0, wanted * _ONLY_ALPHA, wanted)  # holes are black
    degrees = _degrees(wanted, got) if plan.role == "normal" and channels > 1 else 0
    if wanted.dtype != np.uint8:
        wanted, got = tone_mapped(wanted[..., :channels]), tone_mapped(got[..., :channels])
    rows = [np.ascontiguousarray(image).reshape(len(image), -1) for image in (wanted, got)]
    if codec in ("bc1", "bc3", "bc7") and moved_alpha(*(row.view("<u4") for row in rows)):
        raise AssetError("Texels that are wholly opaque or clear do not decode as such.")
    loss = Loss.of(block_errors(rows[0], rows[1], got.shape[2]), count, channels)
    # Uncompressed texels that differ at all are not lossless, even if no screen could show it.
    return replace(loss, squared=loss.squared or float(not codec), degrees=degrees)


def tone_mapped(texels: Array) -> Array:
    """uint8 as a screen might show it: Reinhard's curve, then a gamma of 2."""
    light = np.abs(unit(texels))
    shown: Array = (np.sqrt(light / (1 + light)) * 255 + 0.5).astype(np.uint8)
    return shown


def _degrees(wanted: Array, got: Array) -> float:
    images = (np.ascontiguousarray(_as_bytes(texels)) for texels in (wanted, got))
    return math.degrees(2 * float(np.arcsin(half_chords(*images)).sum(dtype=np.float64)))


def _as_bytes(texels: Array) -> Array:
    return texels if texels.dtype == np.uint8 else (unit(texels).clip(0, 1) * 255).astype(np.uint8)
