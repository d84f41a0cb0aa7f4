"""How far decoded texels are from those that the encoder was given.

Sums are of whole numbers, or rounded well above the noise of floats, so records repeat exactly.
"""

import math

import numpy as np
from msgspec import Struct

from assetkiln.texture.plan import TexturePlan
from assetkiln.texture.strips import Array
from assetkiln.texture.values import unit

LOSSLESS = 99.0  # the PSNR that stands for no error, as JSON has no infinity
_ONLY_ALPHA = np.array([0, 0, 0, 1], np.uint8)


class Loss(Struct, frozen=True):
    """Sums, so that strips and layers add up."""

    texels: int = 0
    squared: float = 0  # in 8-bit steps, averaged over the channels that matter
    degrees: float = 0

    def __add__(self, other: "Loss") -> "Loss":
        return Loss(
            self.texels + other.texels, self.squared + other.squared, self.degrees + other.degrees
        )

    @property
    def psnr(self) -> float:
        if not self.squared:
            return LOSSLESS
        return min(round(10 * math.log10(255**2 * self.texels / self.squared), 2), LOSSLESS)

    @property
    def mean_angle(self) -> float:
        return round(self.degrees / self.texels, 2)


def compare(wanted: Array, got: Array, plan: TexturePlan) -> Loss:
    count = len(wanted) * wanted.shape[1]
    channels = min(got.shape[2], 3 if plan.alpha == "none" else 4)
    if plan.format.codec == "bc1" and plan.alpha != "none":
        wanted = np.where(got[..., 3:] == 0, wanted * _ONLY_ALPHA, wanted)  # holes are black
    if not plan.format.codec and np.array_equal(wanted, got):
        return Loss(count)
    degrees = _degrees(wanted, got) if plan.role == "normal" and channels > 1 else 0
    if wanted.dtype != np.uint8:
        wanted, got = tone_mapped(wanted[..., :channels]), tone_mapped(got[..., :channels])
    difference = np.subtract(wanted, got, dtype=np.int16).view(np.uint16)
    difference *= difference  # wraps around to the right square
    squared = difference.reshape(len(wanted), -1).sum(axis=1, dtype=np.uint32).sum(dtype=np.uint64)
    return Loss(count, int(squared) / channels, degrees)


def tone_mapped(texels: Array) -> Array:
    """uint8 as a screen might show it: Reinhard's curve, then a gamma of 2."""
    light = np.abs(unit(texels))
    shown: Array = (np.sqrt(light / (1 + light)) * 255 + 0.5).astype(np.uint8)
    return shown


def _degrees(wanted: Array, got: Array) -> float:
    chord = sum((a - b) ** 2 for a, b in zip(_directions(wanted), _directions(got), strict=True))
    angles = np.arcsin(np.minimum(np.sqrt(chord) / 2, 1))
    return math.degrees(2 * float(angles.sum(dtype=np.float64)))


def _directions(texels: Array) -> list[Array]:
    """The unit vectors that a shader makes of them."""
    x, y, *rest = (unit(texels[..., c]) * 2 - 1 for c in range(min(texels.shape[2], 3)))
    flat = x * x + y * y
    z = rest[0] if rest else np.sqrt(np.maximum(1 - flat, 0))
    length = np.sqrt(flat + z * z)
    return [x / length, y / length, z / length]
