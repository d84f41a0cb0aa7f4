"""OpenEXR: the colour of the first part, within its display window."""

import io
import os
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

import numpy as np
import OpenEXR

from assetkiln.errors import AssetError
from assetkiln.model import Bytes
from assetkiln.texture.read.decoded import DecodedImage, Reserve, admit
from assetkiln.texture.strips import Array

# The x and y of red, green, blue and white.
_REC_709 = (0.64, 0.33, 0.3, 0.6, 0.15, 0.06, 0.3127, 0.329)

_one_reader = threading.Lock()  # the streams are the whole process's


@contextmanager
def _silence() -> Iterator[None]:
    """The library prints what is wrong with a file, from Python and from C, besides failing."""
    with _one_reader, open(os.devnull, "w") as null, redirect_stdout(null):
        saved = os.dup(2)
        os.dup2(null.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(saved, 2)
            os.close(saved)


@_silence()
def read(data: Bytes, reserve: Reserve) -> DecodedImage:
    content = bytes(data)
    headers = [part.header for part in OpenEXR.File(io.BytesIO(content), header_only=True).parts]
    header = headers[0]
    for each in headers:  # the library decodes every part
        admit(*_size(each["dataWindow"]), 1, lambda size: None)
    channels = sum(len(each["channels"]) for each in headers)
    admit(*_size(header["displayWindow"]), 16 + 4 * channels, reserve)
    if header["type"] in (OpenEXR.deepscanline, OpenEXR.deeptile):
        raise AssetError("It is a deep EXR, which has no one colour for a texel. Flatten it.")
    names = _color_channels([channel.name for channel in header["channels"]])

    file = OpenEXR.File(io.BytesIO(content), separate_channels=True)
    if len(file.parts) < len(headers):
        raise ValueError("its texels are incomplete")
    found = {name: channel.pixels for name, channel in file.channels().items()}
    to_xyz = _to_xyz(header.get("chromaticities", _REC_709))
    if len(names) > 2 and names[0].endswith("RY"):
        found = dict(zip(names, _from_chroma([found[n] for n in names], to_xyz[1]), strict=True))
    texels = _displayed([found.get(name) for name in names], header)
    to_rec_709 = np.linalg.solve(_to_xyz(_REC_709), to_xyz)
    same = np.allclose(to_rec_709, np.eye(3), atol=0.01)
    return DecodedImage(
        texels, len(headers) > 1, primaries=None if same else to_rec_709.astype(np.float32)
    )


def _size(window: Any) -> tuple[int, int]:
    (left, top), (right, bottom) = np.array(window, int).tolist()
    return right - left + 1, bottom - top + 1


def _displayed(planes: list[Array | None], header: dict[str, Any]) -> Array:
    """The display window. What the file has no data for is zero."""
    width, height = _size(header["displayWindow"])
    left, top = np.subtract(header["dataWindow"][0], header["displayWindow"][0], dtype=int)
    halves = all(plane is None or plane.dtype == np.float16 for plane in planes)
    texels = np.zeros((height, width, len(planes)), np.float16 if halves else np.float32)
    window = texels[max(top, 0) :, max(left, 0) :]
    for channel, plane in enumerate(planes):
        if plane is not None:
            shown = plane[max(-top, 0) :, max(-left, 0) :][: len(window), : window.shape[1]]
            window[: len(shown), : shown.shape[1], channel] = shown
    return texels


def _to_xyz(chromaticities: Collection[float]) -> Array:
    """The matrix from RGB, whose second row is each channel's share of luminance."""
    x, y = np.reshape(list(chromaticities), (4, 2)).T
    xyz = np.array([x, y, 1 - x - y])
    if not (y[3] > 0 and abs(np.linalg.det(xyz[:, :3])) > 0):  # left blank
        return _to_xyz(_REC_709)
    matrix: Array = xyz[:, :3] * np.linalg.solve(xyz[:, :3], xyz[:, 3] / y[3])
    return matrix


def _from_chroma(planes: list[Array], shares: Array) -> list[Array]:
    """RY, Y and BY as RGB. RY is (R - Y) / Y, and like BY usually has half the resolution."""
    red, light, blue, *alpha = planes
    light = light.astype(np.float32)

    def color(chroma: Array) -> Array:
        for axis, size in enumerate(light.shape):
            chroma = chroma.repeat(size // chroma.shape[axis], axis)
        return np.asarray(light + light * chroma)

    red, blue = color(red), color(blue)
    green = (light - red * shares[0] - blue * shares[2]) / shares[1]
    return [*np.maximum([red, green, blue], 0), *alpha]  # coarse chroma overshoots at edges


def _color_channels(names: Collection[str]) -> list[str]:
    """In the order of a `DecodedImage`'s. One that the file lacks stays zero."""
    if len(names) == 1:
        return list(names)
    layers = {name[: name.rfind(".") + 1] for name in names}
    # A renderer's file has many layers. The plain one, or Blender's Combined, is the picture.
    for layer in sorted(layers, key=lambda name: (name != "", "Combined" not in name, name)):
        for wanted in ("RGB", "XYZ", ("RY", "Y", "BY"), "Y"):
            found = [layer + channel for channel in wanted]
            if set(found[:2]) <= set(names):
                return found + [layer + "A"] * (layer + "A" in names)
    raise AssetError(f"The EXR's channels are {', '.join(names)}. Save it with R, G and B.")
