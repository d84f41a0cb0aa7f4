"""Everything that a scene draws: each part of each placement, with its state.

Work is done on whole columns. Python visits only the distinct states, however many nodes there are.
"""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from assetkiln.errors import AssetError
from assetkiln.mesh.bundle.codes import BLEND, MAY_FLIP, MAY_HIDE, MIRRORED
from assetkiln.mesh.bundle.commands import run_starts
from assetkiln.mesh.bundle.placements import Placements, spread
from assetkiln.mesh.bundle.states import Catalog, State
from assetkiln.mesh.kmesh.format import NONE
from assetkiln.mesh.scene import Array

MOST_ITEMS = 2**24


class Items(Struct):
    """In the order of drawing node by node: by node, then by part, then by GPU instance."""

    placement: Array
    part: Array
    state: Array  # a number in `states`
    loose: Array  # whether the engine must draw it itself, each frame
    states: list[State]


def list_items(tables: dict[str, Array], placements: Placements, catalog: Catalog) -> Items:
    starts = run_starts(placements.node)
    copies = np.diff(starts, append=len(placements.node))
    meshes = tables["meshes"][["first_part", "part_count", "chunk_count"]]
    meshes = meshes[tables["nodes"]["mesh"][placements.node[starts]]]
    total = int(copies @ np.maximum(meshes["part_count"], meshes["chunk_count"]))
    if total > MOST_ITEMS:
        raise AssetError(
            f"its scene shows {total:,} chunks, and a bundle holds {MOST_ITEMS:,}. "
            "Export it as several files, or turn mesh.bundle off."
        )
    owner, turn = spread(meshes["part_count"])
    part = meshes["first_part"][owner] + turn
    drawn = tables["parts"]["chunk_count"][part] > 0
    row, turn = spread(copies[owner] * drawn)
    placement, part = starts[owner[row]] + turn, part[row]

    state, states = _states(
        tables, catalog, placements.node[placement], part, placements.mirrored[placement]
    )
    blended = np.array([each.alpha_mode == BLEND for each in states], bool)[state]
    unsteady = placements.flags[placement] & (MAY_FLIP | MAY_HIDE) != 0
    return Items(placement, part, state, blended | unsteady, states)


def distinct(*columns: Array) -> tuple[Array, list[tuple[int, ...]]]:
    """A number for each row, and the distinct rows that those number, in ascending order."""
    order = np.lexsort(columns[::-1])
    starts = run_starts(*(column[order] for column in columns))
    numbers = np.empty(len(order), np.intp)
    numbers[order] = np.arange(len(starts)).repeat(np.diff(starts, append=len(order)))
    return numbers, list(zip(*(column[order[starts]].tolist() for column in columns), strict=True))


def _states(
    tables: dict[str, Array], catalog: Catalog, node: Array, part: Array, mirrored: Array
) -> tuple[Array, list[State]]:
    parts, skin = tables["parts"], tables["nodes"]["skin"][node]
    looks = (parts[field][part] for field in ("material", "layout", "topology"))
    look, rows = distinct(*looks, skin != NONE)
    plain = [
        catalog.state(material, layout, topology, bool(s)) for material, layout, topology, s in rows
    ]

    morphs = parts["morph_count"][part] > 0
    poses = skin, np.where(morphs, node, NONE), np.where(morphs, part, NONE)
    state, rows = distinct(look, mirrored, *poses)
    return state, [
        replace(plain[at], raster=plain[at].raster | turned * MIRRORED, pose=catalog.pose(*pose))
        for at, turned, *pose in rows
    ]
