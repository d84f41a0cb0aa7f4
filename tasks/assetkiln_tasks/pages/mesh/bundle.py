"""What a model's shaders did to its layouts, and what its draw bundle saves."""

from collections.abc import Mapping
from typing import Any

from msgspec import convert

from assetkiln.mesh.details import ContentMemory
from assetkiln.mesh.settings import split_entry
from assetkiln.report.sections import Block, Cell, Section, Subject, Table, bar, code, link, number
from assetkiln_tasks.pages.mesh.scenes import details_of

_CALLS = {
    "draws": "Draw calls",
    "binds": "Binds and state sets",
    "context_rolls": "Context rolls, as built",
    "context_rolls_preserved": "Context rolls with preserve-inputs",
    "context_rolls_unpreserved": "Context rolls without preserve-inputs",
}
_OUTCOMES = {
    "dropped": "Dropped",
    "kept_in_glb": "Kept for a valid GLB",
    "generated": "Generated",
    "depth_stream": "Depth stream",
}


def share(summary: Mapping[str, Any]) -> Mapping[str, Any]:
    """Each bundled model's GPU memory, with the textures that it shares."""
    return convert(summary, ContentMemory).bundles


def shading(subject: Subject) -> Section | None:
    if not (rows := subject.once(details_of).shading):
        return None
    keys = [key for key in _OUTCOMES if any(getattr(row, key) for row in rows)]
    cells = [
        [
            code(", ".join(row.shaders or row.depth_shaders)),
            number(len(row.primitives)),
            *(code(", ".join(getattr(row, key))) for key in keys),
        ]
        for row in rows
    ]
    table = Table(["Shaders", "Primitives", *(_OUTCOMES[key] for key in keys)], cells)
    note = "An attribute is dropped when no permutation of its shaders reads it."
    named = {split_entry(each)[0] for row in rows for each in (*row.shaders, *row.depth_shaders)}
    links = [[link(own)] for own in filter(None, map(subject.context.asset, sorted(named)))]
    blocks: list[Block] = [table, *[Table(["Drawn by"], links)] * bool(links)]
    return Section("Layouts from shaders", blocks, note, wide=True)


def bundle(subject: Subject) -> Section | None:
    if not (entry := subject.once(details_of).bundle):
        return None
    figures = {label: subject.record.metrics[name] for name, label in _CALLS.items()}
    calls: list[tuple[Cell | str, ...]] = [
        (label, number(each.before), number(each.after)) for label, each in figures.items()
    ]
    memory = entry.memory
    blocks: list[Block] = [
        Table(["Each frame", "Node by node", "Bundle"], calls),
        {
            "Instances": number(entry.placements),
            "Left for the engine to sort": number(entry.loose),
            "Constant ring": number(memory.ring_bytes, "bytes"),
            "GPU memory, aligned": number(subject.share or memory.gpu_bytes, "bytes"),
        },
    ]
    if len(costs := entry.list_costs) > 1:
        bars = [[number(at), bar(cost / max(costs), f"{cost:,}")] for at, cost in enumerate(costs)]
        blocks.append(Table(["List", "Cost to record"], bars))
    note = "Context rolls and the cost of a list are models, not measurements of a GPU."
    return Section("Draw bundle", blocks, note)
