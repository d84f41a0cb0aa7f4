"""The mip chain of one layer. Each mip is filtered from unrounded values of the one above."""

from collections.abc import Iterator

from assetkiln.texture import alpha
from assetkiln.texture.header import full_chain
from assetkiln.texture.plan import TexturePlan
from assetkiln.texture.resample import resized
from assetkiln.texture.strips import Array, Strips
from assetkiln.texture.values import is_tabled, to_halved_values, to_texels, to_values, unchanged

_KEPT_TEXELS = 2048 * 2048  # the floats of a larger mip are computed again rather than held


def mip_chain(source: Array, plan: TexturePlan) -> Iterator[Strips]:
    """The texels of each mip in the plan's format, from the smallest up."""
    stored = Strips.of(source)
    share = alpha.coverage(stored, plan.cutoff) if plan.cutoff else None
    chain = _filtered(source, plan)
    smaller = None
    while chain:
        values, mip = chain.pop(), len(chain)
        whole = (values.width, values.height) == (stored.width, stored.height)
        if whole and plan.keeps(source):
            texels = stored.then(lambda rows, _: unchanged(rows, plan))
        else:
            texels = _finished(values, plan, None if whole else share)
        if plan.bleed and (mip or plan.bleed_top):
            texels = texels if smaller is None else alpha.bled(texels, smaller)
            if mip:
                smaller = texels.array()
                texels = Strips.of(smaller)
        if mip < plan.mips:
            yield texels


def _filtered(source: Array, plan: TexturePlan) -> list[Strips]:
    stored = Strips.of(source)
    chain = [resized(stored.then(lambda rows, _: to_values(rows, plan)), plan.width, plan.height)]
    count = full_chain(plan.width, plan.height) if plan.bleed else plan.mips
    if (plan.width, plan.height) != (stored.width, stored.height):
        chain[0] = _kept_if_small(chain[0])
    for mip in range(1, count):
        size = max(plan.width >> mip, 1), max(plan.height >> mip, 1)
        is_half = (2 * size[0], 2 * size[1]) == (stored.width, stored.height)
        if mip == 1 and is_half and is_tabled(source, plan):
            smaller = Strips(*size, lambda a, b: to_halved_values(source[2 * a : 2 * b], plan))
        else:
            smaller = resized(chain[-1], *size)
        chain.append(_kept_if_small(smaller))
    return chain


def _kept_if_small(values: Strips) -> Strips:
    return values.kept() if values.width * values.height <= _KEPT_TEXELS else values


def _finished(values: Strips, plan: TexturePlan, share: float | None) -> Strips:
    if share is None or plan.cutoff is None:
        return values.then(lambda rows, _: to_texels(rows, plan))
    tested = alpha.with_coverage(values, plan.cutoff, share)
    return values.then(lambda rows, top: to_texels(rows, plan, tested[top : top + len(rows)]))
