"""Advice for a shader's author, from what it compiled to."""

from collections.abc import Iterator, Sequence

from assetkiln_shaders.build import Variant
from assetkiln_shaders.permutations import spell
from assetkiln_shaders.reflection import Reflection

LONG_SHADER = 200  # instructions; below this, the second depth test of re-z does not pay
FULL_SCREEN_INPUTS = 2  # a shader with more draws geometry, and cannot become compute

_REMEDIES = {
    "discard": "Discard only in a permutation for cut-out materials, or in a depth pre-pass",
    "depth write": "Write SV_DepthGreaterEqual or SV_DepthLessEqual if depth moves only one way",
    "UAV write": "Add [earlydepthstencil] if hidden pixels need not write",
}


def advice(variants: Sequence[Variant]) -> list[str]:
    found = (
        f"{variant.entry} {finding}"
        for variant in variants
        if variant.reflection
        for finding in _advise(variant.reflection)
    )
    return [*dict.fromkeys(found), *_idle_defines(variants)]


def _advise(reflection: Reflection) -> Iterator[str]:
    depth = reflection.depth
    if depth and depth.order == "late" and not depth.forced:
        for cause in depth.causes:
            remedy = _REMEDIES.get(cause, "Keep that to the materials that need it")
            yield f"loses early-z through a {cause}, so hidden pixels are shaded. {remedy}."
        if depth.causes == ("discard",) and reflection.instructions >= LONG_SHADER:
            yield "is long and only discards, so the re-z flag may skip its hidden pixels."
    if reflection.neighbourhood and sum(v.used for v in reflection.inputs) <= FULL_SCREEN_INPUTS:
        yield (
            f"samples '{reflection.neighbourhood}' many times. If those are neighbouring texels, "
            "a compute shader that shares them in group-shared memory reads each only once."
        )


def _idle_defines(variants: Sequence[Variant]) -> Iterator[str]:
    for name in variants[0].permutation if variants else ():
        codes: dict[object, list[bytes]] = {}
        for variant in variants:
            others = [spell(value) for key, value in variant.permutation.items() if key != name]
            codes.setdefault((variant.entry, *others), []).append(variant.code)
        compared = [group for group in codes.values() if len(group) > 1]
        if compared and all(len(set(group)) == 1 for group in compared):
            yield (
                f"The define {name} never changes the code. Check its spelling; "
                "for #ifdef, give it the values [false, true], since 0 is still defined."
            )
