"""What static/texture.js shows: each mip's result, what the encoder was given, and the file itself.

Nothing is rounded or resampled. Each large mip is a parcel of its own, so that a page loads only
the one that is looked at, and starts from a sample of the top mip's texels.
"""

from typing import Any

import numpy as np

from assetkiln.report.parcels import Parcel
from assetkiln.report.sections import Subject
from assetkiln.texture.strips import Array, Strips
from assetkiln_tasks.pages.texture import stored
from assetkiln_tasks.pages.texture.comparison import Comparison, Mip
from assetkiln_tasks.pages.texture.stored import Channels

Json = dict[str, Any]

HOW = "Scroll to zoom, drag to move, and point at a texel to read it. Black means no difference."
MOST_SIDE = 4096  # of a square with as many texels as are shown of one mip
_SMALL_TEXELS = 128 * 128  # mips up to this size share a parcel
_SAMPLE_SIDE = 256
_FACES = ("+X", "−X", "+Y", "−Y", "+Z", "−Z")


def data(subject: Subject, name: str, comparison: Comparison) -> Json:
    top = comparison.layers[0][0].result.image
    subject.context.reserve(40 * min(top.width * top.height, MOST_SIDE**2))
    layers = []
    for at, mips in enumerate(comparison.layers):
        label = f"Face {_FACES[at % 6]}" if comparison.is_cube else f"Layer {at}"
        layers.append({"name": label, **_layer(subject, mips, comparison.is_color)})
    return {
        "name": name,
        "changes": comparison.changes,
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
    shared = min(len(given.layout), len(sample.result.layout))
    was, got = (each.image.array()[..., :shared] for each in (given, sample.result))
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
