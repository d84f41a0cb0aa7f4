"""From compiled shaders to the facts that meshes ask for: see `assetkiln.shader_facts`."""

from collections.abc import Callable, Iterable, Sequence

from msgspec.structs import replace

from assetkiln.shader_facts import BRIEF, LINKS, STAGES, Brief, Entries, EntryFact, Interface
from assetkiln_shaders.build import Variant
from assetkiln_shaders.reflection import Reflection, Varying


def facts(variants: Sequence[Variant]) -> dict[str, Brief | Entries]:
    """By topic."""
    return {
        BRIEF: _brief(variants),
        LINKS: _by_interface(variants, _varyings),
        STAGES: _by_interface(variants, _with_pixel_state),
    }


def _brief(variants: Sequence[Variant]) -> Brief:
    sets: dict[str, set[tuple[str, ...]]] = {}
    writes: dict[str, dict[str, set[tuple[str, int | str]]]] = {}  # by permutation, then by entry
    for variant in variants:
        if variant.stage == "vertex":
            if not variant.reflection:
                return Brief()
            sets.setdefault(variant.entry, set()).add(tuple(_reads(variant.reflection)))
            written = set(_places(variant.reflection.outputs).items())
            writes.setdefault(repr(variant.permutation), {})[variant.entry] = written
    feeds: dict[str, set[str]] = {}
    for variant in variants:
        if variant.stage == "pixel" and variant.reflection:
            read = set(_reads(variant.reflection).items())
            beside = writes.get(repr(variant.permutation), {})
            enough = {entry for entry, written in beside.items() if read <= written}
            feeds[variant.entry] = feeds.get(variant.entry, enough) & enough
    return Brief(
        {entry: sorted(each) for entry, each in sorted(sets.items())},
        {entry: sorted(each) for entry, each in sorted(feeds.items())},
    )


def _by_interface(
    variants: Sequence[Variant], describe: Callable[[Reflection], Interface]
) -> Entries:
    entries: Entries = {}
    known: dict[tuple[str, str], Interface] = {}
    for variant in variants:
        entry = entries.setdefault(variant.entry, EntryFact(variant.stage, []))
        if variant.reflection:
            interface = describe(variant.reflection)
            first = known.setdefault((variant.entry, repr(interface)), interface)
            if first is interface:
                entry.interfaces.append(interface)
            first.permutations.append(variant.permutation)
    return entries


def _varyings(reflection: Reflection) -> Interface:
    reads = _reads(reflection)
    if reflection.stage == "vertex":  # an input that nothing reads would shift the others
        reads = dict.fromkeys(reads, 0)
    return Interface([], reads, _places(reflection.outputs))


def _with_pixel_state(reflection: Reflection) -> Interface:
    if reflection.stage != "pixel":
        return _varyings(reflection)
    return replace(
        _varyings(reflection),
        signature=reflection.signature(preserved=False),
        preserved_signature=reflection.signature(preserved=True),
        preserves_inputs=reflection.preserves_inputs,
        textures={
            item.name: int(item.register[1:])
            for item in reflection.resources
            if item.kind == "texture" and item.register and item.count == 1
        },
        discards=bool(reflection.depth and "discard" in reflection.depth.causes),
    )


def _reads(reflection: Reflection) -> dict[str, int | str]:
    return _places(varying for varying in reflection.inputs if varying.used)


def _places(varyings: Iterable[Varying]) -> dict[str, int | str]:
    cells = (
        (semantic, f"{place}.{'xyzw'[varying.component]}" if varying.component else place)
        for varying in varyings
        for place, semantic in enumerate(varying.semantics, varying.location)
    )
    return dict(sorted(cells, key=lambda cell: cell[0]))
