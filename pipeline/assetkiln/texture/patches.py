"""How an image was made, judged from small patches spread over it.

In a photograph or a painted surface, hardly a texel equals its neighbour. Pixel art has a few
colours that are far apart, drawn art has flat fills right up to its edges, and a distance field
climbs at one slope in every direction.
"""

from functools import cached_property

import numpy as np

from assetkiln.texture.strips import Array

_SIDE = 8
_MOST_PATCHES = 384
_EDGE = 24  # of 255: a step that anyone would see as an edge
_FINE = 3  # and one that nobody would draw on purpose


class Patches:
    def __init__(self, layers: list[Array]) -> None:
        """The texels are 8 or 16 bits."""
        self.height, self.width, self.channels = layers[0].shape
        count = min(_MOST_PATCHES // len(layers), self.width * self.height // 16) + 1
        tall, wide = min(_SIDE, self.height), min(_SIDE, self.width)
        # The golden ratio spreads them evenly, and never in step with a grid of tiles.
        order = np.arange(count)
        tops = (order * 2 + 1) * (self.height - tall + 1) // (2 * count)
        lefts = (order * 40503 % 65536) * (self.width - wide + 1) >> 16
        rows, columns = tops + np.arange(tall)[:, None, None], lefts + np.arange(wide)[:, None]
        picked = np.concatenate([layer[rows, columns] for layer in layers], axis=2)
        picked = picked >> 8 * (picked.itemsize - 1)
        # (channel, row, column, patch), so that NumPy's loops are long.
        self._stored = np.ascontiguousarray(picked.transpose(3, 0, 1, 2), np.int16)
        has_alpha = self.channels % 2 == 0
        self._visible = self._stored[-1] > 0 if has_alpha else np.ones(picked.shape[:3], bool)
        self._texels = self._stored * self._visible

    @cached_property
    def colors(self) -> int:
        packed = sum(plane.astype(np.uint32) << 8 * n for n, plane in enumerate(self._texels))
        return int(np.count_nonzero(np.diff(np.sort(packed, axis=None)))) + 1

    @cached_property
    def _steps(self) -> tuple[Array, Array]:
        """How far each texel is from the one on its left and the one above: the less, the more."""
        across, down = (np.abs(np.diff(self._texels, axis=n)).max(axis=0) for n in (2, 1))
        return np.minimum(across[1:], down[:, 1:]), np.maximum(across[1:], down[:, 1:])

    @cached_property
    def fine_share(self) -> float:
        """Of the steps between neighbours, the share that are barely there."""
        steps = self._steps[1]
        return _share(steps[steps > 0] <= _FINE)

    @cached_property
    def run_share(self) -> float:
        """The share of visible texels that repeat a neighbour."""
        return _share(self._steps[0][self._visible[1:, 1:]] == 0)

    @cached_property
    def _has_edge(self) -> Array:
        has_edge: Array = self._steps[1].max(axis=(0, 1), initial=0) > _EDGE
        return has_edge

    @property
    def edge_share(self) -> float:
        """The share of patches that have an edge in them."""
        return _share(self._has_edge)

    @cached_property
    def fill_share(self) -> float:
        """`run_share` beside edges alone, since a blank margin or a clear sky says nothing."""
        if self.edge_share < 0.02 and self.fine_share > 0.5:
            return 0
        return _share(self._steps[0][self._visible[1:, 1:] & self._has_edge] == 0)

    @property
    def has_few_colors(self) -> bool:
        """Few, and far apart: the greys of a black-and-white photograph are few too."""
        return self.fine_share < 0.02 and self.colors <= (256 if self.run_share > 0.35 else 64)

    @cached_property
    def is_color_distance_field(self) -> bool:
        planes = self._stored[: 1 if self.channels < 3 else 3]
        if len(planes) == 1 or (planes == planes[0]).all():
            return self._is_field(planes[0])
        return self._is_multichannel_field(planes) or all(map(self._is_field, planes))

    @property
    def is_alpha_distance_field(self) -> bool:
        return self.is_stencil and self._is_field(self._stored[-1])

    @cached_property
    def is_stencil(self) -> bool:
        """Whether it is of one colour, with all of its picture in alpha, as a font is."""
        shown = self._stored[:-1, self._visible]
        return self.channels % 2 == 0 and bool((shown == shown[:, :1]).all())

    def _is_field(self, plane: Array) -> bool:
        inside = (plane > 0) & (plane < 255)
        inside = inside[1:, 1:] & inside[1:, :-1] & inside[:-1, 1:] & inside[:-1, :-1]
        falling = (plane[1:, 1:] - plane[:-1, :-1])[inside].astype(np.float32)
        rising = (plane[:-1, 1:] - plane[1:, :-1])[inside].astype(np.float32)
        if len(falling) < 200 or min(self.width, self.height) < 32:
            return False
        if plane.min() > 32 or plane.max() < 140:  # It runs from well outside, past the outline.
            return False
        slopes = np.sqrt((falling * falling + rising * rising) / 2)
        usual = np.sort(slopes)[len(slopes) * 2 // 3]
        if usual < 3 or 255 / usual > min(self.width, self.height) / 3:  # as in one round glow
            return False
        headings = np.bincount((falling > 0) * 2 + (rising > 0), minlength=4) / len(slopes)
        return _share(np.abs(slopes / usual - 1) < 0.15) > 0.6 and bool(headings.min() > 0.08)

    @staticmethod
    def _is_multichannel_field(planes: Array) -> bool:
        """Each edge of a shape is held by two of the channels, which are equal near it."""
        ramps = (planes > 8) & (planes < 247)
        on_edge = ramps.sum(axis=0) >= 2
        if np.count_nonzero(on_edge) < 200 or np.ptp(planes, axis=0).max() < 100:
            return False
        red, green, blue = planes[:, on_edge]
        pairs = np.array([red == green, green == blue, blue == red])
        each_pair = (pairs & ~pairs.all(axis=0)).mean(axis=1)
        is_level = (planes[:, 1:, 1:] == planes[:, :-1, :-1]).all(axis=0)[on_edge[1:, 1:]]
        return _share(pairs[0] | pairs[1] | pairs[2]) > 0.9 and each_pair.min() > 0.05 > _share(
            is_level
        )


def _share(found: Array) -> float:
    return np.count_nonzero(found) / max(found.size, 1)
