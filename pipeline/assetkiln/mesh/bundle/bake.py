"""The recipe: from the tables of a .kmesh to the sorted, instanced draws of its scene.

An instance carries its own matrix and the number of its decode. So nothing is set between meshes,
and all that share a state are one multi-draw.
"""

import numpy as np
from msgspec import Struct

from assetkiln.mesh.bundle.codes import MORPHS, MOVES
from assetkiln.mesh.bundle.commands import CommandList, arrange, record, run_starts
from assetkiln.mesh.bundle.items import Items, distinct, list_items
from assetkiln.mesh.bundle.placements import Placements, place, spread
from assetkiln.mesh.bundle.states import Catalog, Numbering, TechniqueOf
from assetkiln.mesh.kmesh.format import TABLES
from assetkiln.mesh.scene import Array, Scene
from assetkiln.mesh.settings import MeshSettings


class Bundle(Struct):
    catalog: Catalog
    placements: Placements
    items: Items
    lists: list[CommandList]
    draws: Array  # argument records: those of the lists, then those of the loose items
    chunks: Array  # the chunk that each of those draws
    instances: Array  # those that move are last
    loose: Array  # numbers of items
    loose_draws: Array  # the first argument record of each


def bake(
    scene: Scene, tables: dict[str, Array], technique_of: TechniqueOf, settings: MeshSettings
) -> Bundle:
    catalog, placements = Catalog(tables, technique_of, settings), place(scene, tables)
    items = list_items(tables, placements, catalog)
    first_draws = _first_draws(tables)
    recorded, starts = _batches(tables, items, placements, first_draws, catalog)
    loose = np.flatnonzero(items.loose)
    alpha_modes = np.array([state.alpha_mode for state in items.states], int)
    loose = loose[np.argsort(alpha_modes[items.state[loose]], kind="stable")]

    # A batch is a run of items that one instanced draw shows. Each loose item is one by itself.
    order = np.concatenate([recorded, loose])
    starts = np.concatenate([starts, len(recorded) + np.arange(len(loose))])
    part, sizes = items.part[order[starts]], np.diff(starts, append=len(order))
    parts = tables["parts"][part]
    instances, firsts = _instances(placements, items.placement[order], starts, sizes, parts)

    batch, chunk = spread(parts["chunk_count"])
    draws = tables["draws"][first_draws[part[batch]] + chunk]
    draws["instance_count"], draws["first_instance"] = sizes[batch], firsts[batch]
    chunks = (parts["first_chunk"][batch] + chunk).astype(np.uint32)

    is_recorded = starts[batch] < len(recorded)
    sequence = items.state[order[starts[batch[is_recorded]]]]
    lists = record(items.states, sequence, settings.bundle_lists)
    loose_draws = np.flatnonzero(~is_recorded & (chunk == 0))
    return Bundle(catalog, placements, items, lists, draws, chunks, instances, loose, loose_draws)


def _first_draws(tables: dict[str, Array]) -> Array:
    """Each part's first draw at full detail."""
    meshes = tables["meshes"]
    owner, _ = spread(meshes["part_count"])
    first = tables["levels"]["first_draw"][meshes["first_level"]].astype(np.intp)
    draws: Array = (first - meshes["first_chunk"])[owner] + tables["parts"]["first_chunk"]
    return draws


def _batches(
    tables: dict[str, Array],
    items: Items,
    placements: Placements,
    first_draws: Array,
    catalog: Catalog,
) -> tuple[Array, Array]:
    """The items that can be recorded, in order, and where each batch of them starts."""
    chosen = np.flatnonzero(~items.loose)
    state, part = items.state[chosen], items.part[chosen]
    order = arrange(items.states, np.unique(state).tolist(), list(catalog.programs), None)
    ranks = np.zeros(len(items.states), np.intp)
    ranks[order] = np.arange(len(order))
    # Meshes that share their data are instances of one another, whatever their names.
    geometry = tables["draws"]["first_index"][first_draws[part]]
    vertices = tables["draws"]["base_vertex"][first_draws[part]]
    moves = placements.flags[items.placement[chosen]] & MOVES
    batch, _ = distinct(ranks[state], geometry, vertices, tables["parts"]["decode"][part], moves)
    by_batch = np.argsort(batch, kind="stable")
    return chosen[by_batch], run_starts(batch[by_batch])


def _instances(
    placements: Placements, placed: Array, starts: Array, sizes: Array, parts: Array
) -> tuple[Array, Array]:
    """The instance records, and each batch's first. The parts of a mesh mostly share theirs."""
    decodes, morphs = parts["decode"], np.where(parts["morph_count"], MORPHS, 0).astype(np.uint32)
    numbers = Numbering[tuple[bytes, int, int]]()
    spans = zip(*(column.tolist() for column in (starts, sizes, decodes, morphs)), strict=True)
    run = np.array([numbers[placed[at : at + n].tobytes(), d, m] for at, n, d, m in spans], np.intp)
    _, examples = np.unique(run, return_index=True)
    moves = placements.flags[placed[starts[examples]]] & MOVES
    examples = examples[np.argsort(moves, kind="stable")]
    firsts = np.empty(len(examples), np.intp)
    firsts[run[examples]] = sizes[examples].cumsum() - sizes[examples]

    owner, turn = spread(sizes[examples])
    rows = placed[starts[examples][owner] + turn]
    records = np.empty(len(rows), TABLES["placements"].dtype)
    records["decode"] = decodes[examples][owner]
    for field in ("world", "node", "copy", "flags"):
        records[field] = getattr(placements, field)[rows]
    records["flags"] |= morphs[examples][owner]
    return records, firsts[run]
