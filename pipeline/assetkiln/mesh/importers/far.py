"""Models that lie far from their origin, as a surveyed site does.

Thousands of kilometres out, float32 values are half a metre apart. So such a model's vertices are
stored about its middle, and its node takes the offset.
"""

import numpy as np

from assetkiln.mesh.scene import Array


def far_middle(positions: Array, scale: float, tolerance: float) -> Array | None:
    """The middle of the positions, if they need one. `scale` turns their units into metres."""
    reach = max(-float(positions.min()), float(positions.max()))
    if not reach * scale * 2**-24 > tolerance / 16:
        return None
    low, high = (np.array([end(axis) for axis in positions.T], float) for end in (np.min, np.max))
    return (low + high) / 2 if (high - low).max() < reach else None
