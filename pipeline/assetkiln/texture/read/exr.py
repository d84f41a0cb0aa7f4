"""OpenEXR: the colour of the first part, within its display window."""

import io
from collections.abc import Collection
from contextlib import redirect_stdout

import numpy as np
import OpenEXR

from assetkiln.model import Bytes
from assetkiln.texture.read.picture import Picture, Reserve, admit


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
        raise ValueError("it is a deep image")
    names = _color_channels([channel.name for channel in header["channels"]])
    left, top = np.array(header["dataWindow"][0], int) - (x, y)

    with redirect_stdout(io.StringIO()):  # it prints that it skipped a damaged part
        file = OpenEXR.File(io.BytesIO(content), separate_channels=True)
    if len(file.parts) < len(headers):
        raise ValueError("its texels are incomplete")
    planes = {name: channel.pixels for name, channel in file.channels().items() if name in names}
    dtype = np.float16 if all(p.dtype == np.float16 for p in planes.values()) else np.float32
    texels = np.zeros((height, width, len(names)), dtype)
    window = texels[max(top, 0) :, max(left, 0) :]
    for channel, name in enumerate(names):
        if name in planes:
            shown = planes[name][max(-top, 0) :, max(-left, 0) :][: len(window), : window.shape[1]]
            window[: len(shown), : shown.shape[1], channel] = shown
    return Picture(texels)


def _color_channels(names: Collection[str]) -> list[str]:
    """In the order of a `Picture`'s. One that the file lacks stays zero."""
    if len(names) == 1:
        return list(names)
    layers = {name[: name.rfind(".") + 1] for name in names}
    # A renderer's file has many layers. The plain one, or Blender's Combined, is the picture.
    for layer in sorted(layers, key=lambda name: (name != "", "Combined" not in name, name)):
        for wanted in ("RGB", "XYZ", "Y"):
            found = [layer + channel for channel in wanted]
            if set(found[:2]) <= set(names) and layer + "RY" not in names:
                return found + [layer + "A"] * (layer + "A" in names)
    raise ValueError(f"its channels are {', '.join(names)}, with no RGB among them")
