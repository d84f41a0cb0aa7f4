"""OpenEXR: the colour of the first part, within its display window."""

import io
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager, redirect_stdout

import numpy as np
import OpenEXR

from assetkiln.errors import AssetError
from assetkiln.model import Bytes
from assetkiln.texture.read.picture import Picture, Reserve, admit
from assetkiln.texture.surface import Array

# The x and y of red, green, blue and white.
_REC_709 = (0.64, 0.33, 0.3, 0.6, 0.15, 0.06, 0.3127, 0.329)


@contextmanager
def _silence() -> Iterator[None]:
    """The library prints what is wrong with a file, from Python and from C, besides failing."""
    with open(os.devnull, "w") as null, redirect_stdout(null):
        saved = os.dup(2)
        os.dup2(null.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(saved, 2)
            os.close(saved)


@_silence()
def read(data: Bytes, reserve: Reserve) -> Picture:
    content = bytes(data)
    headers = [part.header for part in OpenEXR.File(io.BytesIO(content), header_only=True).parts]
    for header in headers:  # the library decodes every part
        (left, top), (right, bottom) = np.array(header["dataWindow"], int)
        admit(right - left + 1, bottom - top + 1, 1, lambda size: None)
    header = headers[0]
    (x, y), (right, bottom) = np.array(header["displayWindow"], int)
    width, height = int(right - x + 1), int(bottom - y + 1)
    admit(width, height, 16 + 4 * sum(len(part["channels"]) for part in headers), reserve)
    if header["type"] in (OpenEXR.deepscanline, OpenEXR.deeptile):
        raise AssetError("It is a deep EXR, which has no one colour for a texel. Flatten it.")
    names = _color_channels([channel.name for channel in header["channels"]])
    left, top = np.array(header["dataWindow"][0], int) - (x, y)

    file = OpenEXR.File(io.BytesIO(content), separate_channels=True)
    if len(file.parts) < len(headers):
        raise ValueError("its texels are incomplete")
    planes = {name: channel.pixels for name, channel in file.channels().items() if name in names}
    to_xyz = _to_xyz(header.get("chromaticities", _REC_709))
    if len(names) > 2 and names[0].endswith("RY"):
        planes = dict(zip(names, _from_chroma([planes[n] for n in names], to_xyz[1]), strict=True))
    dtype = np.float16 if all(p.dtype == np.float16 for p in planes.values()) else np.float32
    texels = np.zeros((height, width, len(names)), dtype)
    window = texels[max(top, 0) :, max(left, 0) :]
    for channel, name in enumerate(names):
        if name in planes:
            shown = planes[name][max(-top, 0) :, max(-left, 0) :][: len(window), : window.shape[1]]
            window[: len(shown), : shown.shape[1], channel] = shown
    to_rec_709 = np.linalg.solve(_to_xyz(_REC_709), to_xyz)
    same = np.allclose(to_rec_709, np.eye(3), atol=0.01)
    return Picture(texels, primaries=None if same else to_rec_709.astype(np.float32))


def _to_xyz(chromaticities: Collection[float]) -> Array:
    """The matrix from RGB, whose second row is each channel's share of luminance."""
    x, y = np.reshape(list(chromaticities), (4, 2)).T
    xyz = np.array([x, y, 1 - x - y])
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
    """In the order of a `Picture`'s. One that the file lacks stays zero."""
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
