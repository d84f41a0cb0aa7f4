"""What a cut-out needs beyond weighted filtering: its coverage, and colour beyond its edge."""

import math

import numpy as np

from assetkiln.texture.strips import Array, Strips
from assetkiln.texture.values import unit

_MARGIN = 20  # of 255: alpha stays further from the cutoff than BC3 can move it


def coverage(texels: Strips, cutoff: float) -> float:
    """The share of texels that pass the alpha test."""
    passing = texels.each(lambda rows, _: np.count_nonzero(unit(rows[..., -1]) >= cutoff))
    return float(sum(passing) / (texels.width * texels.height))


def with_coverage(values: Strips, cutoff: float, share: float) -> Array:
    """The uint8 alpha of a mip, remapped so that `share` of it passes the test.

    Scaling alone fails on fine regular detail, whose mips are so even that all of it passes or
    none does. So texels are ranked, with a dither between equals, and the highest pass.
    """
    ranks = values.then(lambda rows, top: _ranks(rows[:, -1], top)).array()
    failing = ranks.size - round(share * ranks.size)
    ordered = np.sort(ranks, axis=None)
    last_out = int(ordered[failing - 1]) if failing else 0
    first_in = int(ordered[failing]) if failing < ranks.size else 1 << 16
    if first_in == last_out:  # equals cannot be parted, so they go to the side that most are on
        start, stop = np.searchsorted(ordered, np.uint16(first_in)), _after(ordered, first_in)
        first_in += bool(failing - start > stop - failing)

    # The gentlest curve that keeps 0 and 255 where they are and parts the two at the cutoff.
    edge = math.ceil(cutoff * 255)
    pivot = min(max(edge, last_out >> 8, 0.5), max(first_in >> 8, 0.5), 254.5)
    curve = np.rint(np.interp(np.arange(256), [0, pivot, 255], [0, edge, 255])).astype(np.uint8)
    table = curve.repeat(256)
    table[:first_in] = np.minimum(table[:first_in], max(edge - _MARGIN, 0))
    table[first_in:] = np.maximum(table[first_in:], min(edge + _MARGIN, 255))
    return Strips.of(ranks).then(lambda rows, _: table.take(rows)).array()


def _after(ordered: Array, rank: int) -> int:
    return int(np.searchsorted(ordered, np.uint16(rank), side="right"))


def _ranks(alpha: Array, top: int) -> Array:
    """Alpha in the high byte, and in the low one a dither that spreads evenly at any density."""
    rows, columns = np.arange(top, top + len(alpha)) * 146, np.arange(alpha.shape[1]) * 193
    dither = rows.astype(np.uint8)[:, None] + columns.astype(np.uint8)
    # Rounding up ranks the faintest trace above nothing at all.
    ranks: Array = (alpha.clip(0, 1) * 255 + 0.99).astype(np.uint16) << 8 | dither
    return ranks


def bled(texels: Strips, smaller: Array) -> Strips:
    """Give clear RGBA8 texels a visible neighbour's colour, as the GPU's filter will mix it in.

    `smaller` is the next mip, already bled, so colour spreads any distance.
    """
    # As a number, a texel with more alpha is greater.
    parents = smaller.view("<u4")[..., 0]
    left, right = _nearest(np.arange(texels.width), texels.width, parents.shape[1])

    def bleed(rows: Array, top: int) -> Array:
        packed = np.ascontiguousarray(rows).view("<u4")[..., 0]
        clear = packed < 1 << 24
        if not clear.any():
            return rows
        above, below = _nearest(np.arange(top, top + len(rows)), texels.height, len(parents))
        best = np.maximum(parents[above], parents[below])
        best = np.maximum(best.take(left, axis=1), best.take(right, axis=1))
        return np.where(clear, best & 0xFFFFFF, packed)[..., None].view(np.uint8)

    return texels.then(bleed)


def _nearest(texels: Array, size: int, smaller: int) -> tuple[Array, Array]:
    """The two texels of the smaller mip that each of `texels` lies between."""
    before = ((2 * texels + 1) * smaller - size) // (2 * size)
    return before.clip(0), (before + 1).clip(max=smaller - 1)
