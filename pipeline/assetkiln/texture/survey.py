"""What the texels of an image are like. A finding that could lose data looks at every texel."""

import math
from collections.abc import Callable
from functools import cached_property, reduce
from operator import and_
from typing import TypeVar

import numpy as np

from assetkiln.texture.patches import Patches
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
        self.is_wide = self.dtype != np.uint8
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

    @property
    def has_clear_part(self) -> bool:
        """As a sprite has, and smoothness in alpha seldom does."""
        return self.has_alpha and bool(np.mean(self._sample[:, -1] == 0) > 0.02)

    @cached_property
    def patches(self) -> Patches:
        return Patches(self.layers)

    @cached_property
    def is_cut_out(self) -> bool:
        """Whether alpha is a shape's outline: clear outside it, and mostly opaque within."""
        alpha = self._sample[:, -1]
        return self.has_alpha and bool(
            alpha.min() == 0 and 2 * (alpha > 0.98).sum() > (alpha > 0).sum()
        )

    @cached_property
    def matte_share(self) -> float:
        """The share of clear texels that are the black or white that an exporter leaves there."""

        def count(rows: Array) -> tuple[int, int]:
            clear, top = rows[..., -1] == 0, 1 if self.is_float else np.iinfo(self.dtype).max
            planes = [rows[..., channel] for channel in range(self.colors)]
            black, white = (reduce(and_, (p == end for p in planes), clear) for end in (0, top))
            return int(np.count_nonzero(black | white)), int(np.count_nonzero(clear))

        blank, clear = map(sum, zip(*self._strips(count), strict=True))
        return float(blank / max(clear, 1))

    @cached_property
    def is_flat(self) -> bool:
        first = self.layers[0][0, 0]
        return not np.ptp(self._sample, axis=0).any() and all(
            self._strips(lambda rows: (rows == first).all())
        )

    @property
    def is_packed(self) -> bool:
        """Whether it has a map in each channel. Of 8 bits, one of them is mostly off or on."""
        colors = self._sample[:, :3]
        at_ends = (np.abs(colors - 0.5) > 0.47).mean(axis=0).max()
        is_mix = np.mean(np.abs(colors.sum(axis=1) - 1) < 0.03) > 0.95  # as a splat map is
        if not self.is_wide and (self.patches.has_few_colors or not (at_ends > 0.8 or is_mix)):
            return False
        # A picture's channels rise and fall together, even if one is empty, as blue is in a flame.
        detail = np.diff(colors, axis=0).astype(np.float64)
        detail = detail[:, detail.any(axis=0)]
        if detail.shape[1] < 2:
            return True
        products = detail.T @ detail
        lengths = np.sqrt(products.diagonal())
        likeness = (products / lengths / lengths[:, None]).min()
        return bool(likeness < (0.3 if detail.shape[1] == 3 else 0.8))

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

    def unit_share(self, signed: bool, within: float = 0.15) -> float:
        """How many of the texels are unit vectors, if stored as -1..1 or else as 0..1."""
        return float(np.mean(np.abs(np.linalg.norm(self._vectors(signed), axis=1) - 1) < within))

    @property
    def resembles_normals(self) -> bool:
        """Whether they could be nothing else: of unit length, and level on the whole."""
        if self.colors < 3:
            return False
        vectors = self._vectors(signed=False)
        x, y, z = vectors.mean(axis=0)
        tilts = bool(z > 0.6 and vectors[:, :2].std(axis=0).min() > 0.02)  # as no lilac does
        is_level = max(abs(x), abs(y)) < (0.1 if tilts else 0.012) and z > 0.6
        return bool(is_level and self.unit_share(signed=False, within=0.06) > 0.9)

    @property
    def could_be_normals(self) -> bool:
        """In tangent space, with or without Z, or in object space."""
        if self.colors < 3 or self.is_grey:
            return False
        if self.is_float and self.unit_share(signed=True, within=0.03) > 0.5:
            return True
        vectors = self._vectors(signed=False)
        if self.is_object_space(signed=False) and self.unit_share(signed=False, within=0.03) > 0.6:
            # One fill is a unit vector by chance, but they would point many ways.
            spread = np.linalg.norm(vectors - np.median(vectors, axis=0), axis=1)
            return bool(np.median(spread) > 0.1) and (self.is_float or self.patches.colors > 64)
        x, y, z = vectors.mean(axis=0)
        tilt = max(abs(x), abs(y))
        if self.lacks_blue:
            return bool(tilt < 0.15)
        is_exact = self.unit_share(signed=False, within=0.02) > 0.99 and z > 0.3
        is_level = tilt < 0.1 and z > 0.4 and np.mean(vectors[:, 2] > 0) > 0.8
        return bool(is_exact or (is_level and np.linalg.norm(vectors, axis=1).mean() > 0.75))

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
