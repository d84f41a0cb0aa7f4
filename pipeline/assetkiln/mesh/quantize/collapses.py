"""Counts the detail that rounded positions lose: triangles that are thinner than their grid."""

import numpy as np

from assetkiln.mesh.arrays.batch import Batch
from assetkiln.mesh.arrays.blocks import hash_rows, map_blocks
from assetkiln.mesh.scene import Array


def collapsed(batch: Batch, rounded: Array) -> Array:
    """For each member, how many triangles have corners that only `rounded` puts together."""
    places = np.concatenate(map_blocks(lambda rows: hash_rows([rounded[rows]]), len(rounded)))
    positions = batch.attribute("POSITION")

    def in_block(rows: slice) -> Array:
        a, b, c = places.take(batch.indices[rows].T)
        flat = np.flatnonzero((a == b) | (b == c) | (c == a)) + rows.start
        corners = positions.take(batch.indices[flat].T).values
        lost: Array = flat.compress((corners != corners[[1, 2, 0]]).any(axis=2).all(axis=0))
        return lost

    found = np.concatenate(map_blocks(in_block, len(batch.indices)))
    return np.bincount(batch.faces.ends.searchsorted(found, "right"), minlength=len(batch.faces))
