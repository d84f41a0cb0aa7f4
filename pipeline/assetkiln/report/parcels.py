"""Arrays on their way to a viewer, exactly. static/parcels.js unpacks them.

A page that is opened from a file may load scripts and nothing else, so a parcel is one: base64 of a
zlib stream, which holds the length of a JSON header, the header, and the arrays. Image formats
would not do, as browsers multiply by alpha, apply colour profiles and keep only 8 bits.
"""

import zlib
from base64 import b64encode
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from assetkiln.model import Bytes

Array = NDArray[Any]


class Parcel:
    def __init__(self) -> None:
        self._parts: list[Array] = []
        self.size = 0

    def add(self, rows: Array, *, like: Array | None = None, colors: bool = False) -> list[Any]:
        """Store (count, columns) numbers, and return what the header needs to find them again.

        What is stored is each row's difference from the one before, a byte of one column at a time.
        Columns that `like` has too are stored as their difference from those. `colors` says that
        the first three columns vary together.
        """
        bits = f"u{rows.itemsize}"
        columns = np.array(rows.view(bits).T, order="C")
        shared = 0 if like is None else min(like.shape[1], len(columns))
        if like is not None:
            columns[:shared] -= like.view(bits).T[:shared]
        columns[shared:, 1:] = columns[shared:, 1:] - columns[shared:, :-1]
        if colors:
            columns[0:3:2] -= columns[1]
        planes = columns.view(np.uint8).reshape(*columns.shape, rows.itemsize).transpose(0, 2, 1)
        self._parts.append(np.ascontiguousarray(planes).ravel())
        self.size += rows.nbytes
        return [rows.dtype.name, self.size - rows.nbytes, *rows.shape, colors]

    def text(self, header: Any, file: Bytes = b"") -> bytes:
        """`file` follows the arrays as it is."""
        head = msgspec.json.encode(header)
        # Matching only runs is as small as zlib's default on such differences, and much faster.
        stream = zlib.compressobj(0 if file else 1, strategy=zlib.Z_RLE)
        parts = [len(head).to_bytes(4, "little"), head, *(part.data for part in self._parts), file]
        return b64encode(b"".join([*map(stream.compress, parts), stream.flush()]))
