"""What the compiled shaders say: advice for their authors, and facts for meshes."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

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


def vertex_fact(variants: Sequence[Variant]) -> dict[str, Any]:
    """The fact `shader:PATH`.

    `vertex_inputs` has the semantics that any permutation's vertex stage reads, sorted. It is
    None if the file has no vertex stage, or one that could not be analysed.
    """
    found = [variant.reflection for variant in variants if variant.stage == "vertex"]
    known = [reflection for reflection in found if reflection]
    if not found or len(known) < len(found):
        return {"vertex_inputs": None}
    read = {
        s for item in known for varying in item.inputs if varying.used for s in varying.semantics
    }
    return {"vertex_inputs": sorted(read)}


def stages_fact(variants: Sequence[Variant]) -> dict[str, Any]:
    """The fact `shader-stages:PATH`, which changes only when an interface does.

        {"entries": {"PSMain": {"stage": "pixel", "interfaces": [{
            "permutations": [{"FOG": 0}],       # all that have this interface; default first
            "declares": {"NORMAL0": 12, "TEXCOORD0": 0},    # inputs, with their locations
            "reads": ["TEXCOORD0"],
            "writes": {"SV_TARGET0": 0},
            "signature": "float2 TEXCOORD0",                # these three on pixel stages only
            "preserved_signature": "float2 TEXCOORD0, float3 NORMAL0",
            "preserves_inputs": false}]}}}

    An array or a matrix is listed location by location. System values are left out.
    """
    entries: dict[str, Any] = {}
    for variant in variants:
        entry = entries.setdefault(variant.entry, {"stage": variant.stage, "interfaces": {}})
        if variant.reflection:
            interface = _interface(variant.reflection)
            known = entry["interfaces"].setdefault(
                repr(interface), interface | {"permutations": []}
            )
            known["permutations"].append(variant.permutation)
    for entry in entries.values():
        entry["interfaces"] = list(entry["interfaces"].values())
    return {"entries": entries}


def _interface(reflection: Reflection) -> dict[str, Any]:
    def places(varyings: Iterable[Any]) -> dict[str, int]:
        cells = (cell for v in varyings for cell in enumerate(v.semantics, v.location))
        return dict(sorted((semantic, place) for place, semantic in cells))

    interface: dict[str, Any] = {
        "declares": places(reflection.inputs),
        "reads": list(places(varying for varying in reflection.inputs if varying.used)),
        "writes": places(reflection.outputs),
    }
    if reflection.stage == "pixel":
        interface["signature"] = reflection.signature(preserved=False)
        interface["preserved_signature"] = reflection.signature(preserved=True)
        interface["preserves_inputs"] = reflection.preserves_inputs
    return interface
