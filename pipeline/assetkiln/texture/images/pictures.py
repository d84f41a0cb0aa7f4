"""PNG, JPEG and WebP, each in the fewest bytes that meet a floor on the measured error."""

import io
from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from msgspec import Struct
from PIL import Image

from assetkiln.model import Bytes
from assetkiln.texture import plain
from assetkiln.texture.images.chroma import for_half_resolution
from assetkiln.texture.quality import Loss, compare
from assetkiln.texture.read.image import read_image
from assetkiln.texture.source import TextureSource
from assetkiln.texture.strips import Array

LONGEST_WEBP_SIDE = 16383

# Smooth images meet any floor at a quality that shows bands, so both have a least value.
_WEBP_FLOOR, _WEBP_QUALITIES = 34.0, (75, 82, 88, 94, 100)
_JPEG_STEPS = (20, 16, 13, 10, 8, 6, 4, 2, 1)
_RESIZED_JPEG_FLOOR = 42.0
_LOSSY_METHODS = {"fast": 2, "normal": 5, "max": 6}
_LOSSLESS_EFFORTS = {"fast": (0, 25), "normal": (4, 50), "max": (6, 90)}


class Encoded(Struct):
    data: bytes
    loss: Loss


def must_be_exact(source: TextureSource) -> bool:
    asked = source.request.settings.format
    return asked == "uncompressed" or (asked == "auto" and bool(source.plan.exact))


class Picture:
    """The top mip of a plan, ready for any of the encoders."""

    def __init__(self, source: TextureSource) -> None:
        self._plan, self._settings = source.plan, source.request.settings
        self._is_exact = must_be_exact(source)
        self._rgba = plain.mips(source)[0]
        self._texels = self._rgba[..., :3] if self._plan.alpha == "none" else self._rgba

    def lossless(self, kind: str) -> Encoded:
        """`kind` is Pillow's name for it. A JPEG comes as near as it can."""
        how = {"quality": 100, "subsampling": 0} if kind == "JPEG" else {}
        return self._measured(_saved(self._texels, kind, **how))

    def jpeg(self, floor: float = _RESIZED_JPEG_FLOOR) -> Encoded | None:
        """With colour at full resolution, and one step for all frequencies, which errs least."""

        def encode(step: int, progressive: bool = False) -> bytes:
            tables = [[step] * 64] * 2
            return _saved(
                self._texels, "JPEG", qtables=tables, subsampling=0, progressive=progressive
            )

        if self._is_exact or self._plan.alpha != "none":
            return None
        if not (
            found := self._first_within(floor, lambda s: self._measured(encode(s)), _JPEG_STEPS)
        ):
            return None
        step, encoded = found
        # The same texels in fewer bytes, but Pillow has room for only two bytes a texel of that.
        if len(encoded.data) < 1.8 * self._plan.width * self._plan.height:
            encoded.data = encode(step, progressive=True)
        return encoded

    def webp(self, source_bytes: int, *, or_jpeg: bool) -> Encoded:
        """Lossy if that is good enough and much smaller.

        With `or_jpeg`, an image that needs its colour at full resolution may be a JPEG.
        """
        lossy = None if self._is_exact else self._lossy_webp()
        if not lossy and or_jpeg:
            lossy = self.jpeg(_WEBP_FLOOR)
        if lossy and source_bytes > 8 * len(lossy.data) + 8192:  # no lossless file comes near
            return lossy
        method, quality = _LOSSLESS_EFFORTS[self._settings.effort]
        how = {"lossless": True, "exact": True, "method": method, "quality": quality}
        exact = self._measured(_saved(self._texels, "WEBP", **how))
        return lossy if lossy and len(exact.data) > 1.1 * len(lossy.data) + 512 else exact

    def _lossy_webp(self) -> Encoded | None:
        method = _LOSSY_METHODS[self._settings.effort]
        qualities = range(30, 101, 2) if self._settings.min_psnr else _WEBP_QUALITIES

        @cache
        def encode(fitted: bool, quality: int) -> Encoded:
            texels = half if fitted else self._texels
            return self._measured(
                _saved(texels, "WEBP", quality=quality, method=method, exact=True)
            )

        half = for_half_resolution(self._texels)
        # Fitting overshoots, which colours at the edge of the gamut have no room for.
        fitted = max(True, False, key=lambda fitted: encode(fitted, 75).loss.psnr)
        found = self._first_within(_WEBP_FLOOR, lambda q: encode(fitted, q), qualities)
        return found[1] if found else None

    def _measured(self, data: bytes) -> Encoded:
        return Encoded(data, compare(self._rgba, decoded(data), self._plan))

    def _first_within(
        self, floor: float, encode: Callable[[int], Encoded], levels: Sequence[int]
    ) -> tuple[int, Encoded] | None:
        """`levels` run from the coarsest to the finest. The two ends settle most images."""
        encode, asked = cache(encode), self._settings.min_psnr

        def is_within(level: int) -> bool:
            loss = encode(level).loss
            return loss.psnr >= asked if asked else loss.psnr >= floor and loss.meets_floor

        if is_within(level := levels[0]):
            return level, encode(level)
        if not is_within(levels[-1]):
            return None
        level = levels[bisect_left(levels, True, 1, len(levels) - 1, key=is_within)]
        return level, encode(level)


def decoded(data: Bytes) -> Array:
    """(rows, columns, 4) uint8, of a file that one of these encoders wrote."""
    texels = read_image(data).texels
    if texels.shape[2] == 4:
        return texels
    return np.asarray(Image.fromarray(texels).convert("RGBA"))


def _saved(texels: Array, format: str, **how: Any) -> bytes:
    file = io.BytesIO()
    Image.fromarray(texels).save(file, format, **how)
    return file.getvalue()
