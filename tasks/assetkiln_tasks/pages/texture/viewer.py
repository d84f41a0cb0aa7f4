"""What static/texture.js shows: each mip's result, what the encoder was given, and the file itself.

Nothing is rounded or resampled. Each large mip is a parcel of its own, so that a page loads only
the one that is looked at, and starts from a sample of the top mip's texels.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from msgspec import Struct

from assetkiln.report.parcels import Parcel
from assetkiln.report.sections import Subject
from assetkiln.texture import convert
from assetkiln.texture.details import Change, TextureDetails
from assetkiln.texture.header import TextureFile
from assetkiln.texture.mips import mip_chain
from assetkiln.texture.source import TextureSource
from assetkiln.texture.strips import Array, Strips
from assetkiln_tasks.pages.texture import stored

Json = dict[str, Any]

HOW = "Scroll to zoom, drag to move, and point at a texel to read it. Black means no difference."
MOST_SIDE = 4096  # of a square with as many texels as are shown of one mip
_MOST_TEXELS = 2 * MOST_SIDE**2  # in the top mips of the layers that are shown
_MOST_LAYERS = 64
_SMALL_TEXELS = 128 * 128  # mips up to this size share a parcel
_SAMPLE_SIDE = 256
_FACES = ("+X", "−X", "+Y", "−Y", "+Z", "−Z")
_CHANGES: dict[Change, str] = {
    "converted to sRGB": "It was converted from its own colour profile, and is shown so",
    "turned upright": "It was turned upright, and is shown so",
    "alpha dropped": "Its alpha was dropped",
    "green flipped": "Its green was flipped",
    "normalized": "Its normals were made of unit length",
    "premultiplied": "Its colour was multiplied by its alpha",
    "clear texels recolored": "Clear texels took their neighbours' colour, to avoid dark edges",
}


class Channels(Struct):
    image: Strips
    layout: str


class Mip(Struct):
    result: Channels
    given: Channels | None = None  # None if there is no source to compare with
    file: Channels | None = None  # the artist's own texels, if `given` is not simply those


class Comparison(Struct):
    name: str
    format: str
    layers: list[list[Mip]]  # each from the largest mip down
    has_opacity: bool
    is_color: bool
    cutoff: float | None = None
    is_cube: bool = False


def compare(
    name: str, entry: TextureDetails, file: TextureFile, source: TextureSource | None
) -> Comparison:
    header = file.header
    source = source and convert.as_built(source, header)
    layout = stored.layout_of(header.format, entry.role == "normal")
    shown = min(header.layers, _MOST_LAYERS, _MOST_TEXELS // (header.width * header.height) or 1)
    layers = []
    for layer in range(shown):
        mips = [Mip(Channels(stored.decoded(file, layer, n), layout)) for n in range(header.mips)]
        if source:
            add_source(mips, source, layer)
        layers.append(mips)
    has_opacity = layout[-1] == "A" and entry.alpha not in ("opaque", "custom")
    is_color = entry.role not in ("normal", "data")
    return Comparison(
        name, entry.format, layers, has_opacity, is_color, entry.alpha_cutoff, header.cube
    )


def add_source(mips: list[Mip], source: TextureSource, layer: int = 0) -> None:
    texels, plan = source.layers[layer], source.plan
    layout = stored.layout_of(plan.format, plan.role == "normal")
    for mip, given in zip(mips, [*mip_chain(texels, plan)][::-1], strict=False):
        mip.given = Channels(given, layout)
    holds_all = texels.dtype == plan.format.dtype and texels.shape[2] <= len(layout)
    if source.changes or not holds_all:
        mips[0].file = Channels(Strips.of(texels), stored.layout_of_image(texels))


def changes(source_size: list[int], size: list[int], made: list[Change]) -> Iterator[str]:
    for change in made:
        resized = "It was resized from {} × {} to {} × {}".format(*source_size[:2], *size[:2])
        yield (resized if change == "resized" else _CHANGES.get(change, change.capitalize())) + "."


def data(subject: Subject, comparison: Comparison) -> Json:
    top = comparison.layers[0][0].result.image
    subject.context.reserve(40 * min(top.width * top.height, MOST_SIDE**2))
    layers = []
    for at, mips in enumerate(comparison.layers):
        name = f"Face {_FACES[at % 6]}" if comparison.is_cube else f"Layer {at}"
        layers.append({"name": name, **_layer(subject, mips, comparison.is_color)})
    return {
        "name": comparison.name,
        "format": comparison.format,
        "opacity": comparison.has_opacity,
        "light": comparison.is_color,
        "cutoff": comparison.cutoff or 0.5,
        "layers": layers,
    }


def _layer(subject: Subject, mips: list[Mip], is_color: bool) -> Json:
    def attach(group: list[Mip]) -> list[Json]:
        parcel = Parcel()
        header = [_pack(parcel, mip, is_color, _worst(mip)) for mip in group]
        place = subject.attach(parcel.text(header))
        return [
            {"size": entry["result"]["size"], "parcel": place, "at": at}
            for at, entry in enumerate(header)
        ]

    large = [mip for mip in mips if _texels(mip) > _SMALL_TEXELS]
    groups = [*([mip] for mip in large), mips[len(large) :]]
    found: Json = {"mips": [entry for group in groups if group for entry in attach(group)]}
    if _texels(mips[0]) > _SAMPLE_SIDE**2:
        found["sample"] = attach([_sample(mips[0])])[0]
    return found


def _texels(mip: Mip) -> int:
    return max(each.image.width * each.image.height for each in (mip.result, mip.file) if each)


def _sample(mip: Mip) -> Mip:
    def sampled(each: Channels) -> Channels:
        step = -(-max(each.image.width, each.image.height) // _SAMPLE_SIDE)
        return Channels(Strips.of(stored.every(each.image, step)), each.layout)

    return Mip(sampled(mip.result), *(each and sampled(each) for each in (mip.given, mip.file)))


def _worst(mip: Mip) -> tuple[float, float]:
    """Where to look in a mip that is too large to show whole, from 0 to 1 across and down."""
    if _texels(mip) <= MOST_SIDE**2 or not (given := (sample := _sample(mip)).given):
        return 0.5, 0.5
    was, got = (each.image.array()[..., : len(given.layout)] for each in (given, sample.result))
    errors = np.nan_to_num(np.square(was.astype(np.float32) - got)).sum(axis=2)
    y, x = np.unravel_index(errors.argmax(), errors.shape)
    return int(x) / errors.shape[1], int(y) / errors.shape[0]


def _pack(parcel: Parcel, mip: Mip, is_color: bool, middle: tuple[float, float]) -> Json:
    """The result and the file are stored as their difference from what the encoder was given."""
    entries: Json = {}
    base = None
    for name, each in (("given", mip.given), ("result", mip.result), ("file", mip.file)):
        if each is None:
            continue
        window, texels = _window(each.image, middle)
        rows = texels[..., : len(each.layout)].reshape(-1, len(each.layout))
        alike = base is not None and (len(base), base.dtype) == (len(rows), rows.dtype)
        colors = is_color and len(each.layout) > 2
        entries[name] = {
            "size": [each.image.width, each.image.height],
            "window": window,
            "layout": each.layout,
            "like": alike,
            "texels": parcel.add(rows, like=base if alike else None, colors=colors),
        }
        base = rows if name == "given" else base
    return entries


def _window(image: Strips, middle: tuple[float, float]) -> tuple[list[int], Array]:
    """All of it, or as much around a point as a browser can hold."""
    width = min(image.width, max(MOST_SIDE, MOST_SIDE**2 // image.height))
    height = min(image.height, MOST_SIDE**2 // width)
    left = min(max(int(middle[0] * image.width) - width // 2, 0), image.width - width)
    top = min(max(int(middle[1] * image.height) - height // 2, 0), image.height - height)

    def rows(start: int, stop: int) -> Array:
        return image.rows(top + start, top + stop)[:, left : left + width]

    return [left, top, width, height], Strips(width, height, rows).array()
