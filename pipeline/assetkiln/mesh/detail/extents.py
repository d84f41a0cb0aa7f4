"""Where packed vertices are, in their mesh's units: exactly what a GPU will decode.

`decodes` is a `decode_table` with one column, or with one for each row.
"""

import numpy as np

from assetkiln.mesh.optimize import Geometry
from assetkiln.mesh.quantize.pack import Stream
from assetkiln.mesh.scene import Array, Floats


def points(geometry: Geometry, rows: Array, decodes: Floats) -> Floats:
    """(3, rows)"""
    found = _scaled(geometry.streams[0], rows, decodes)
    found += decodes[:3]
    return found


def moves(geometry: Geometry, rows: Array, decodes: Floats) -> list[Floats]:
    """(3, rows) for each morph target that moves positions."""
    targets = (s for s in geometry.streams if s.name == "POSITION" and s.target is not None)
    return [_scaled(stream, rows, decodes) for stream in targets]


def _scaled(stream: Stream, rows: Array, decodes: Floats) -> Floats:
    found: Floats = stream.data.take(rows, axis=0).T[:3].astype(np.float32, order="C")
    found *= decodes[3]
    return found
