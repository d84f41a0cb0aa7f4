"""What the texels of an image are like. A finding that could lose data looks at every texel."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import TypeVar

import numpy as np

from assetkiln.texture.strips import Array, Strips
from assetkiln.texture.values import unit

T = TypeVar("T")

_GREY_SPREAD = 3  # of 255: what lossy formats and palettes do to a grey


class Survey:
    """Each finding is made when it is first asked for."""

    def __init__(self, layers: list[Array]) -> None:
        self.layers = layers
        self.height, self.width, self.channels = layers[0].shape
        self.dtype = layers[0].dtype
        self.is_float = self.dtype.kind == "f"
        self.colors = 1 if self.channels < 3 else 3

    def _strips(self, function: Callable[[Array], T]) -> list[T]:
        layers = map(Strips.of, self.layers)
        return [found for s in layers for found in s.each(lambda rows, _: function(rows))]

    @cached_property
    def _sample(self) -> Array:
        """Some thousands of texels, as (count, channels) floats."""
        step = math.isqrt(self.width * self.height * len(self.layers) >> 14) | 1
        picked = [layer[::step, ::step].reshape(-1, self.channels) for layer in self.layers]
        return unit(np.concatenate(picked))

    @cached_property
    def has_alpha(self) -> bool:
        """An alpha channel that is opaque throughout does not count."""
        if self.channels == self.colors:
            return False
        if self._sample[:, -1].min() < 0.999:
            return True
        return any(self._strips(lambda rows: unit(rows[..., -1]).min() < 0.999))

    @cached_property
    def has_soft_alpha(self) -> bool:
        return bool(np.mean(np.abs(self._sample[:, -1] - 0.5) < 0.4) > 0.1)

    @cached_property
    def has_matte(self) -> bool:
        """Whether clear texels are mostly the black or white that an exporter left there."""
        hidden = self._sample[self._sample[:, -1] == 0, : self.colors]
        blank = (hidden.max(axis=1) < 0.03) | (hidden.min(axis=1) > 0.97)
        return 2 * int(blank.sum()) > len(hidden)

    @cached_property
    def is_grey(self) -> bool:
        def grey(texels: Array) -> bool:
            red, green, blue = (unit(texels[..., channel]) for channel in range(3))
            spread = max(np.abs(red - green).max(), np.abs(red - blue).max())
            return bool(spread * 255 < (_GREY_SPREAD + 0.5 if self.dtype == np.uint8 else 0.01))

        return self.colors == 1 or (grey(self._sample) and all(self._strips(grey)))

    @cached_property
    def lacks_blue(self) -> bool:
        return self.colors == 3 and not self._sample[:, 2].any()

    @cached_property
    def floats(self) -> tuple[float, float, float, int]:
        """The least and the greatest, the share below zero, and how many no half float holds."""

        def measure(rows: Array) -> tuple[float, float, int, int]:
            values = rows[..., : self.colors].astype(np.float32)
            wild = values.size - np.count_nonzero(np.abs(values) <= 65504)
            values = unit(values) if wild else values
            return values.min(), values.max(), int(np.count_nonzero(values < -0.001)), int(wild)

        least, most, negative, wild = zip(*self._strips(measure), strict=True)
        count = self.width * self.height * self.colors * len(self.layers)
        return float(min(least)), float(max(most)), sum(negative) / count, sum(wild)

    def unit_share(self, signed: bool) -> float:
        """How many of the texels are unit vectors, if stored as -1..1 or else as 0..1."""
        return float(np.mean(np.abs(np.linalg.norm(self._vectors(signed), axis=1) - 1) < 0.15))

    @property
    def resembles_normals(self) -> bool:
        if self.colors < 3 or self.unit_share(signed=False) < 0.9:
            return False
        x, y, z = self._vectors(signed=False).mean(axis=0)
        return bool(max(abs(x), abs(y)) < 0.1 and z > 0.7)

    @property
    def has_relief(self) -> bool:
        """Whether, as normals, they tilt both ways, as no plain lilac would."""
        return bool(self._vectors(signed=False)[:, :2].std(axis=0).min() > 0.02)

    def is_object_space(self, signed: bool) -> bool:
        """Whether they are normals, and many point where those of tangent space cannot."""
        backward = float(np.mean(self._vectors(signed)[:, -1] < -0.25))
        return backward > 0.1 and self.unit_share(signed) > 0.6

    def _vectors(self, signed: bool) -> Array:
        """Those that show: a decal's normal map has any colour where it is clear."""
        colors = self._sample[:, :3]
        if self.channels == 4 and (shown := self._sample[:, 3] > 0.5).any():
            colors = colors[shown]
        return colors if signed else colors * 2 - 1
