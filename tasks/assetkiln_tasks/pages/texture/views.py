"""A DDS and its source as 8-bit pictures.

An overview decodes at most one row of blocks for each of its own rows, and a close-up only the
rows that it shows, so the work is bounded at any size. The difference is that of the top mip,
taken before shrinking, as shrinking would average it away.
"""

import io
import math
from collections.abc import Callable
from functools import partial

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from PIL import Image

from assetkiln.errors import AssetError
from assetkiln.parallel import parallel_map
from assetkiln.report.sections import Picture
from assetkiln.texture import blocks
from assetkiln.texture.convert import as_built
from assetkiln.texture.formats import TextureFormat
from assetkiln.texture.header import TextureFile
from assetkiln.texture.mips import mip_chain
from assetkiln.texture.quality import tone_mapped
from assetkiln.texture.source import TextureSource
from assetkiln.texture.strips import Array, Strips

GAIN = 8
MOST_LAYERS = 6
_OVERVIEW = 512
_CLOSE_UP = 96
_SMALL = 128
_GAP = 2
_RAMP = ((0, 0, 4), (66, 16, 104), (188, 55, 84), (248, 142, 12), (252, 255, 170))
_HEAT = np.stack(
    [np.interp(range(256), np.linspace(0, 255, 5), c) for c in zip(*_RAMP, strict=True)], 1
)


class Comparison(Struct):
    result: Image.Image
    source: Image.Image | None = None
    difference: Image.Image | None = None
    exact: bool = True  # whether each pixel is one texel, and there are few enough to see
    worst: tuple[int, int, int] = (0, 0, 0)  # the layer, x and y of the largest difference


def can_show(format: TextureFormat) -> bool:
    """A copied DDS may be in any format, and we decode only those like our own."""
    if any(word in format.name for word in ("SNORM", "SF16", "INT")):
        return False
    plain = format.name.startswith(("R8", "B8G8R8", "R16", "R32_FLOAT"))
    fits = format.bits == 8 * format.channels * np.dtype(format.dtype).itemsize
    return bool(format.codec) or (plain and fits)


class Preview:
    def __init__(self, file: TextureFile, is_normal: bool):
        self.header, self._file, self._is_normal = file.header, file, is_normal
        self._sources: list[Strips] = []

    def compare_with(self, source: TextureSource) -> None:
        plan, header = replace(as_built(source, self.header).plan, mips=1, bleed=False), self.header
        shape = (plan.width, plan.height, plan.format.dtype, len(source.layers))
        if shape != (header.width, header.height, header.format.dtype, header.layers):
            raise AssetError("the source would now be built in another way. Build again.")
        self._sources = [next(mip_chain(layer, plan)) for layer in source.layers[:MOST_LAYERS]]

    def overview(self) -> Comparison:
        header, layers = self.header, min(self.header.layers, MOST_LAYERS)
        columns = min(layers, 3)
        step = math.ceil(max(header.width, header.height) * columns / _OVERVIEW)
        parts = [
            _shrunk(partial(self._compared, n), header.width, header.height, step)
            for n in range(layers)
        ]
        whole = _comparison([_tiled(list(each), columns) for each in zip(*parts, strict=True)])
        whole.exact = max(header.width, header.height) <= _CLOSE_UP * 4 // 3 and step == 1
        if self._sources:
            side = max(_CLOSE_UP // step // 4, 1)
            squares = (Image.fromarray(np.asarray(part[2], np.float32) ** 2) for part in parts)
            errors = np.stack([np.asarray(square.reduce(side)) for square in squares])
            layer, y, x = map(int, np.unravel_index(errors.argmax(), errors.shape))
            x, y = ((2 * tile + 1) * side * step // 2 for tile in (x, y))
            whole.worst = layer, min(x, header.width - 1), min(y, header.height - 1)
        return whole

    def close_up(self, layer: int, x: int, y: int) -> Comparison:
        left, top = (
            max(min(middle - _CLOSE_UP // 2, side - _CLOSE_UP), 0) // 4 * 4
            for middle, side in ((x, self.header.width), (y, self.header.height))
        )
        rows = self._compared(layer, top, min(top + _CLOSE_UP, self.header.height))
        return _comparison([Image.fromarray(each[:, left : left + _CLOSE_UP]) for each in rows])

    def small_mips(self) -> tuple[int, list[Image.Image]]:
        """The number of the first mip that is small, and the first layer's mips from there."""
        sizes = self.header.mip_sizes()
        first = min(sum(max(size) > _SMALL for size in sizes), len(sizes) - 1)
        step = math.ceil(max(sizes[first]) / _SMALL)  # over 1 only if the chain stops early
        return first, [
            _shrunk(partial(self._rows, 0, mip), *sizes[mip], step)[0]
            for mip in range(first, len(sizes))
        ]

    def _rows(self, layer: int, mip: int, top: int, bottom: int) -> list[Array]:
        """One picture's rows, as a list for `_shrunk`."""
        return [self._visible(self._decoded(layer, mip, top, bottom))]

    def _decoded(self, layer: int, mip: int, top: int, bottom: int) -> Array:
        """`top` is a multiple of 4."""
        format, (width, _) = self.header.format, self.header.mip_sizes()[mip]
        data = self._file.texels(layer, mip)
        data = data[format.bytes(width, top) : format.bytes(width, bottom)]
        return self._as_rgba(blocks.decode(data, format, width, bottom - top))

    def _compared(self, layer: int, top: int, bottom: int) -> list[Array]:
        """Rows of the top mip's result and, if the source is here, of that and the difference."""
        if not self._sources:
            return self._rows(layer, 0, top, bottom)
        result = self._decoded(layer, 0, top, bottom)
        source = self._as_rgba(self._sources[layer].rows(top, bottom))
        gaps = np.maximum(source, result) - np.minimum(source, result)
        color = np.maximum(np.maximum(gaps[..., 0], gaps[..., 1]), gaps[..., 2])
        if self._has_opacity:  # Nobody sees the colour of a clear texel.
            color *= np.minimum(source[..., 3], result[..., 3]) > 0
        error = np.minimum(np.maximum(color, gaps[..., 3]), 255 // GAIN) * GAIN
        return [self._visible(result), self._visible(source), error]

    @property
    def _has_opacity(self) -> bool:
        return self.header.alpha_mode not in ("opaque", "custom")

    def _visible(self, rgba: Array) -> Array:
        """Alpha that is data counts in the difference, but must not hide the colour."""
        if not self._has_opacity:
            rgba[..., 3] = 255
        return rgba

    def _as_rgba(self, texels: Array) -> Array:
        name, channels = self.header.format.name, texels.shape[2]
        shown = np.full((*texels.shape[:2], 4), 255, np.uint8)
        if texels.dtype.kind == "f":
            texels = tone_mapped(texels[..., :3])
        elif texels.itemsize == 2:
            texels = (texels >> 8).astype(np.uint8)
        shown[..., : 3 if channels == 1 else texels.shape[2]] = texels
        if channels == 2:  # A shader makes a normal's Z from its X and Y.
            x, y = (texels[..., axis] / np.float32(127.5) - 1 for axis in (0, 1))
            z = np.sqrt(np.maximum(1 - x * x - y * y, 0)) * 127.5 + 127.5
            shown[..., 2] = z if self._is_normal else 0
        if self.header.alpha_mode == "opaque" or "X8" in name:
            shown[..., 3] = 255
        return shown[..., [2, 1, 0, 3]] if name.startswith("B8") else shown


def picture(image: Image.Image, caption: str, exact: bool) -> Picture:
    """Only an overview is lossy. Whatever shows single texels shows them as they are."""
    file = io.BytesIO()
    image.save(file, "WEBP", lossless=exact, exact=exact, quality=0 if exact else 88, method=0)
    return Picture(file.getvalue(), "image/webp", caption, texels=True)


def side_by_side(images: list[Image.Image]) -> Image.Image:
    width = sum(image.width + _GAP for image in images)
    sheet, left = Image.new("RGBA", (width, images[0].height)), 0
    for image in images:
        sheet.paste(image, (left, sheet.height - image.height))
        left += image.width + _GAP
    return sheet


def _shrunk(
    rows: Callable[[int, int], list[Array]], width: int, height: int, step: int
) -> list[Image.Image]:
    """Each of the images that `rows` gives strips of, `step` times smaller."""
    if step == 1:
        return list(map(Image.fromarray, rows(0, height)))
    if step <= 8:
        tops, tall = range(0, height, 32 * step), 32 * step
    else:
        tops, tall = range(0, height, step), 4

    def strip(top: int) -> list[Array]:
        top -= top % 4
        images = map(Image.fromarray, rows(top, min(top + tall, height)))
        return [np.asarray(image.reduce(step)) for image in images]

    strips = parallel_map(strip, tops)
    return [Image.fromarray(np.concatenate(each)) for each in zip(*strips, strict=True)]


def _tiled(images: list[Image.Image], columns: int) -> Image.Image:
    width, height = (side + _GAP for side in images[0].size)
    size = width * columns - _GAP, height * math.ceil(len(images) / columns) - _GAP
    sheet = Image.new(images[0].mode, size)
    for index, image in enumerate(images):
        sheet.paste(image, (index % columns * width, index // columns * height))
    return sheet


def _comparison(images: list[Image.Image]) -> Comparison:
    if len(images) == 1:
        return Comparison(images[0])
    result, source, error = images
    error.putpalette(_HEAT.astype(np.uint8).tobytes())
    return Comparison(result, source, error.convert("RGB"))
