"""PNG, JPEG and WebP, each in the fewest bytes that meet a floor on the measured error."""

import io
import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from imagecodecs import webp_decode
from msgspec import Struct
from PIL import Image

from assetkiln.image_types import image_type
from assetkiln.kernels.half_chroma import for_half_resolution
from assetkiln.model import Bytes
from assetkiln.texture import plain
from assetkiln.texture.quality import FLOOR, LOSSLESS, Loss, compare
from assetkiln.texture.read.image import read_image
from assetkiln.texture.source import TextureSource
from assetkiln.texture.strips import Array

LONGEST_WEBP_SIDE = 16383

_LOSSY_FLOOR, _RESIZED_JPEG_FLOOR = 34.0, 42.0  # dB
# A smooth image meets any floor at a quality that shows bands, so these start well above that.
_WEBP_QUALITIES = (75, 82, 88, 94, 100)
_JPEG_STEPS = (20, 16, 13, 10, 8, 6, 4, 2, 1)
# Under `min_psnr`, the floor is all that counts.
_ANY_WEBP_QUALITY = range(20, 101, 2)
_ANY_JPEG_STEP = (48, 40, 34, 28, 24, 22, 20, 18, 16, 14, *range(12, 0, -1))

_LOSSY_METHODS = {"fast": 2, "normal": 5, "max": 6}
_LOSSLESS_EFFORTS = {"fast": (0, 25), "normal": (4, 50), "max": (6, 90)}
_DB_PER_DOUBLING = 2.3  # that a higher quality buys, on real textures
_BAND, _SAMPLED = 32, 8  # a trial encodes one band of rows in so many


class Encoded(Struct):
    data: bytes
    loss: Loss


def must_be_exact(source: TextureSource) -> bool:
    settings = source.request.settings
    is_asked = settings.format == "uncompressed" or settings.min_psnr == LOSSLESS
    return is_asked or (settings.format == "auto" and bool(source.plan.exact))


class Picture:
    """The top mip of a plan, ready for any of the encoders."""

    def __init__(self, source: TextureSource) -> None:
        self._plan, self._settings = source.plan, source.request.settings
        self._is_exact = must_be_exact(source)
        self._rgba = plain.mips(source)[0]
        self._channels = 3 if self._plan.alpha == "none" else 4
        rows = np.arange(len(self._rgba))
        is_sampled = rows // _BAND % _SAMPLED == _SAMPLED // 2
        self._sample = self._rgba[is_sampled] if len(rows) >= 512 else self._rgba

    def lossless(self, kind: str) -> Encoded:
        """`kind` is Pillow's name for it. A JPEG comes as near as it can."""
        how = {"quality": 100, "subsampling": 0} if kind == "JPEG" else {}
        return self._measured(self._saved(self._rgba, kind, **how))

    def jpeg(self, floor: float = _RESIZED_JPEG_FLOOR) -> Encoded | None:
        """With colour at full resolution, and one step for all frequencies, which errs least."""
        if self._is_exact or self._channels == 4:
            return None

        def encode(step: int, **how: bool) -> bytes:
            table = [min(step, 8)] + [step] * 63  # a block's mean keeps all 256 levels
            return self._saved(self._rgba, "JPEG", qtables=[table] * 2, subsampling=0, **how)

        steps = _ANY_JPEG_STEP if self._settings.min_psnr else _JPEG_STEPS
        step, encoded = self._coarsest(steps, lambda step: self._measured(encode(step)), floor)
        # The same texels in fewer bytes, but Pillow has room for only two bytes a texel of that.
        if encoded and len(encoded.data) < 1.8 * self._plan.width * self._plan.height:
            encoded.data = encode(step, progressive=True)
        return encoded

    def webp(self, *, or_jpeg: bool) -> Encoded:
        """Lossy if that is good enough, and clearly smaller than lossless.

        With `or_jpeg`, an image that needs its colour at full resolution may be a JPEG.
        """
        lossy = None if self._is_exact else self._lossy(or_jpeg)
        method, quality = _LOSSLESS_EFFORTS[self._settings.effort]
        how = {"lossless": True, "exact": True, "method": method, "quality": quality}
        if lossy and self._sample is not self._rgba:
            trial = len(self._saved(self._sample, "WEBP", **how | {"method": 1}))
            if trial * _SAMPLED > 3 * len(lossy.data) + 8192:
                return lossy
        exact = self._saved(self._rgba, "WEBP", **how)
        is_worth_it = lossy and len(exact) > 1.1 * len(lossy.data) + 512
        return lossy if lossy and is_worth_it else self._measured(exact)

    def _lossy(self, or_jpeg: bool) -> Encoded | None:
        how = {"method": _LOSSY_METHODS[self._settings.effort], "exact": True}

        def merit(texels: Array) -> float:
            data = self._saved(texels, "WEBP", quality=75, **how)
            psnr = compare(self._sample, decoded(data), self._plan).psnr
            return psnr - _DB_PER_DOUBLING * math.log2(len(data))

        # Fitting overshoots, which colours at the edge of the gamut have no room for.
        is_fitted = merit(for_half_resolution(self._sample)) > merit(self._sample)
        texels = for_half_resolution(self._rgba) if is_fitted else self._rgba

        @cache
        def encode(quality: int) -> Encoded:
            return self._measured(self._saved(texels, "WEBP", quality=quality, **how))

        qualities = _ANY_WEBP_QUALITY if self._settings.min_psnr else _WEBP_QUALITIES
        if self._is_within((first := encode(qualities[0])).loss, _LOSSY_FLOOR):
            return first
        jpeg = self.jpeg(_LOSSY_FLOOR) if or_jpeg else None
        if jpeg and not self._settings.min_psnr and not first.loss.is_within(FLOOR - 2):
            return jpeg  # What is lost is the colour's resolution, which no quality brings back.
        limit = len(jpeg.data) if jpeg else math.inf
        return self._coarsest(qualities, encode, _LOSSY_FLOOR, limit)[1] or jpeg

    def _coarsest(
        self,
        levels: Sequence[int],
        encode: Callable[[int], Encoded],
        floor: float,
        limit: float = math.inf,
    ) -> tuple[int, Encoded | None]:
        """The first level that meets the floor, unless it takes `limit` bytes or more."""
        encode = cache(encode)

        def is_far_enough(level: int) -> bool:
            return len(encode(level).data) >= limit or self._is_within(encode(level).loss, floor)

        at = 0 if is_far_enough(levels[0]) else bisect_left(levels, True, 1, key=is_far_enough)
        if at == len(levels) or len(encode(levels[at]).data) >= limit:
            return 0, None
        return levels[at], encode(levels[at])

    def _is_within(self, loss: Loss, floor: float) -> bool:
        asked = self._settings.min_psnr
        return loss.psnr >= asked if asked else loss.psnr >= floor and loss.meets_floor

    def _saved(self, rgba: Array, kind: str, **how: Any) -> bytes:
        file, image = io.BytesIO(), Image.fromarray(rgba)
        (image.convert("RGB") if self._channels == 3 else image).save(file, kind, **how)
        return file.getvalue()

    def _measured(self, data: bytes) -> Encoded:
        return Encoded(data, compare(self._rgba, decoded(data), self._plan))


def decoded(data: Bytes) -> Array:
    """(rows, columns, 4) uint8, of a file that one of these encoders wrote."""
    if image_type(data) == "WEBP":  # several times faster than Pillow's way
        rgba: Array = webp_decode(data, hasalpha=True)
        return rgba
    texels = read_image(data).texels
    if texels.shape[2] == 4:
        return texels
    return np.asarray(Image.fromarray(texels).convert("RGBA"))
