"""What the compiled shaders say: advice for their authors, and facts for meshes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from assetkiln_shaders.build import Variant
from assetkiln_shaders.permutations import spell
from assetkiln_shaders.reflection import Reflection, Varying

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
    """The fact `shader:PATH`: the least that a mesh must know, so that few edits rebuild it.

        {"vertex_inputs": ["NORMAL0", "POSITION0"],     # what any permutation reads
         "reads": {"VSMain": [["NORMAL0", "POSITION0"], ["POSITION0"]]},    # each distinct set
         "feeds": {"PSMain": ["VSMain"]}}       # the vertex entries that write all that it reads

    `vertex_inputs` is None if the file has no vertex stage, or one that could not be analysed.
    """
    sets: dict[str, set[tuple[str, ...]]] = {}
    writes: dict[str, dict[str, set[str]]] = {}  # by permutation, then by entry
    for variant in variants:
        if variant.stage == "vertex":
            if not variant.reflection:
                return {"vertex_inputs": None}
            sets.setdefault(variant.entry, set()).add(tuple(_reads(variant.reflection)))
            written = set(_places(variant.reflection.outputs))
            writes.setdefault(repr(variant.permutation), {})[variant.entry] = written
    feeds: dict[str, set[str]] = {}
    for variant in variants:
        if variant.stage == "pixel" and variant.reflection:
            read, beside = (
                set(_reads(variant.reflection)),
                writes.get(repr(variant.permutation), {}),
            )
            enough = {entry for entry, written in beside.items() if read <= written}
            feeds[variant.entry] = feeds.get(variant.entry, enough) & enough
    return {
        "vertex_inputs": sorted({s for each in sets.values() for read in each for s in read})
        if sets
        else None,
        "reads": {entry: sorted(each) for entry, each in sorted(sets.items())},
        "feeds": {entry: sorted(each) for entry, each in sorted(feeds.items())},
    }


def stages_fact(variants: Sequence[Variant]) -> dict[str, Any]:
    """The fact `shader-stages:PATH`, which changes only when an interface does.

        {"entries": {"PSMain": {"stage": "pixel", "interfaces": [{
            "permutations": [{"FOG": 0}],       # all that have this interface; default first
            "reads": {"TEXCOORD0": 0},          # with locations, which are 0 for vertex inputs
            "writes": {"SV_TARGET0": 0},
            "signature": "float2 TEXCOORD0",    # this and the rest on pixel stages only
            "preserved_signature": "float2 TEXCOORD0, float3 NORMAL0",
            "preserves_inputs": false,
            "textures": {"albedoMap": 0},       # the t register of each that it samples
            "discards": false}]}}}

    An array or a matrix is listed location by location. System values are left out.
    """
    return _by_interface(variants, _interface)


def links_fact(variants: Sequence[Variant]) -> dict[str, Any]:
    """The fact `shader-links:PATH`: the same with only "reads" and "writes", so it changes less."""
    return _by_interface(variants, _varyings)


def _by_interface(
    variants: Sequence[Variant], describe: Callable[[Reflection], dict[str, Any]]
) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for variant in variants:
        entry = entries.setdefault(variant.entry, {"stage": variant.stage, "interfaces": {}})
        if variant.reflection:
            interface = describe(variant.reflection)
            known = entry["interfaces"].setdefault(
                repr(interface), interface | {"permutations": []}
            )
            known["permutations"].append(variant.permutation)
    for entry in entries.values():
        entry["interfaces"] = list(entry["interfaces"].values())
    return {"entries": entries}


def _varyings(reflection: Reflection) -> dict[str, Any]:
    reads = _reads(reflection)
    if reflection.stage == "vertex":  # an input that nothing reads would shift the others
        reads = dict.fromkeys(reads, 0)
    return {"reads": reads, "writes": _places(reflection.outputs)}


def _interface(reflection: Reflection) -> dict[str, Any]:
    interface = _varyings(reflection)
    if reflection.stage == "pixel":
        interface["signature"] = reflection.signature(preserved=False)
        interface["preserved_signature"] = reflection.signature(preserved=True)
        interface["preserves_inputs"] = reflection.preserves_inputs
        interface["textures"] = {
            item.name: int(item.register[1:])
            for item in reflection.resources
            if item.kind == "texture" and item.register and item.count == 1
        }
        interface["discards"] = bool(reflection.depth and "discard" in reflection.depth.causes)
    return interface


def _reads(reflection: Reflection) -> dict[str, int]:
    return _places(varying for varying in reflection.inputs if varying.used)


def _places(varyings: Iterable[Varying]) -> dict[str, int]:
    cells = (cell for v in varyings for cell in enumerate(v.semantics, v.location))
    return dict(sorted((semantic, place) for place, semantic in cells))
