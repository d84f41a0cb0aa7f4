"""The DXGI formats that vertices are stored in."""

from typing import Any

import numpy as np
from msgspec import Struct

# By NumPy type and whether it is normalized: the DXGI_FORMAT of one to four channels.
_CODES = {
    ("f4", False): (41, 16, 6, 2),
    ("u4", False): (42, 17, 7, 3),
    ("f2", False): (54, 34, None, 10),
    ("u2", True): (56, 35, None, 11),
    ("u2", False): (57, 36, None, 12),
    ("i2", True): (58, 37, None, 13),
    ("i2", False): (59, 38, None, 14),
    ("u1", True): (61, 49, None, 28),
    ("u1", False): (62, 50, None, 30),
    ("i1", True): (63, 51, None, 31),
    ("i1", False): (64, 52, None, 32),
}
_KINDS = {"f": ("FLOAT",), "u": ("UINT", "UNORM"), "i": ("SINT", "SNORM")}


class Format(Struct, frozen=True):
    code: int
    name: str
    dtype: np.dtype[Any]
    channels: int
    normalized: bool

    @property
    def size(self) -> int:
        return self.dtype.itemsize * self.channels


def _format(code: int, dtype: np.dtype[Any], channels: int, normalized: bool) -> Format:
    widths = "".join(f"{channel}{8 * dtype.itemsize}" for channel in "RGBA"[:channels])
    return Format(code, f"{widths}_{_KINDS[dtype.kind][normalized]}", dtype, channels, normalized)


TEN_BITS = Format(24, "R10G10B10A2_UNORM", np.dtype("u4"), 1, False)  # one word, to NumPy
FORMATS = {TEN_BITS.code: TEN_BITS} | {
    code: _format(code, np.dtype(kind), channels, normalized)
    for (kind, normalized), codes in _CODES.items()
    for channels, code in enumerate(codes, 1)
    if code
}


def format_for(dtype: np.dtype[Any], components: int, normalized: bool) -> Format:
    """Only 32-bit types have a format of three channels. The others take four."""
    *_, widest = codes = _CODES[dtype.str[1:], normalized and dtype.itemsize < 4]
    return FORMATS[codes[components - 1] or widest]
