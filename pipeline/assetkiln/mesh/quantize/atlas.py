"""Finds the primitives that are mapped to the tiles of an atlas.

Their UVs lie on the edges or centres of texels, where the least error reaches into the next tile,
and an engine may sample them unfiltered whatever the file says. UVs that were unwrapped freely lie
there only by chance, one in 64.
"""

from collections.abc import Sequence

import numpy as np

from assetkiln.mesh.arrays.batch import Batch, batches, format_of, rows_of
from assetkiln.mesh.scene import Primitive

_NEAR = 1 / 256  # of a texel
_SAMPLE = np.arange(64) * 0.6180339887498949 % 1  # places among a primitive's corners, with no beat
_LEAST_SHARE = 1 / 8


def on_texel_grid(
    primitives: Sequence[Primitive], uv_set: str, texels: tuple[float, float]
) -> list[Primitive]:
    """Those whose UVs follow a grid with that many texels to a unit of U and of V."""
    found = []
    for members in batches(
        primitives, lambda p: (p.corners, format_of(p.attributes[uv_set])), rows_of
    ):
        batch = Batch(members)
        faces, corners = batch.faces, members[0].corners
        places = (faces.counts[:, None] * corners * _SAMPLE).astype(np.intp)
        rows = batch.indices.ravel()[places + faces.starts[:, None] * corners]
        uvs = batch.attribute(uv_set).take(rows).floats().astype(np.float64)
        halves = uvs * texels * 2
        is_on = (np.abs(halves - np.rint(halves)) <= 2 * _NEAR) & (uvs != np.rint(uvs))
        votes = (is_on.mean(axis=(1, 2)) >= _LEAST_SHARE).tolist()
        found += [member for member, vote in zip(members, votes, strict=True) if vote]
    return found
