"""Index lists."""

import numpy as np

from assetkiln.mesh.arrays import native
from assetkiln.mesh.scene import Indices


def used_vertices(indices: Indices) -> tuple[Indices, Indices]:
    """The vertices that `indices` uses, and `indices` into that list."""
    low, high = int(indices.min()), int(indices.max())
    if high - low > 64 * indices.size:  # scanning so wide a range would cost more than sorting
        used = np.unique(indices).astype(np.intp)
    else:
        seen = np.zeros(high + 1 - low, bool)
        seen[np.subtract(indices.ravel(), low, dtype=np.intp)] = True
        used = np.flatnonzero(seen) + low
    table = np.empty(high + 1, np.uint32)  # only the entries that are used are ever touched
    table[used] = np.arange(len(used), dtype=np.uint32)
    return used.astype(np.uint32), native.look_up(table, indices)
