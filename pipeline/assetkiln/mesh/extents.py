"""Where packed vertices are, in their mesh's units: exactly what a GPU will decode."""

import numpy as np

from assetkiln.mesh.gltf.decode import Decode
from assetkiln.mesh.optimize import Geometry
from assetkiln.mesh.scene import Array, Floats


def points(geometry: Geometry, rows: Array, decode: Decode | None) -> Floats:
    """(3, rows)"""
    found: Floats = geometry.streams[0].data.take(rows, axis=0).T[:3].astype(np.float32, order="C")
    if decode:
        found *= decode.step
        found += np.array(decode.origin, np.float32)[:, None]
    return found


def moves(geometry: Geometry, rows: Array, decode: Decode | None) -> list[Floats]:
    """(3, rows) for each morph target that moves positions."""
    step = np.float32(decode.step if decode else 1)
    return [
        stream.data.take(rows, axis=0).T[:3].astype(np.float32, order="C") * step
        for stream in geometry.streams
        if stream.name == "POSITION" and stream.target is not None
    ]
