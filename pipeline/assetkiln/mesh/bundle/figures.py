"""Draws, binds and context rolls: of drawing node by node, and of replaying the bundle.

The baseline is a careful engine, which already sets only what changes. Rolls are a model: a draw
rolls the context if its pixel input signature, alpha mode or raster state is not the last draw's.
"""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import astuple

from assetkiln.mesh.bundle import codes
from assetkiln.mesh.bundle.bake import Bundle
from assetkiln.mesh.bundle.commands import arrange, run_starts
from assetkiln.mesh.bundle.states import Numbering, State
from assetkiln.mesh.kmesh.format import NONE
from assetkiln.mesh.scene import Array

_ROLLS = {
    "context_rolls": None,
    "context_rolls_preserved": True,
    "context_rolls_unpreserved": False,
}


def metrics(bundle: Bundle) -> dict[str, tuple[int, int]]:
    """Each figure after and before. Loose items count in the order that they are stored."""
    items = bundle.items
    node, loose = bundle.placements.node[items.placement], items.state[bundle.loose]
    alone = np.where(items.loose, items.placement, -1)  # sorted one by one, so never instanced
    before = items.state[run_starts(node, items.part, items.state, alone)]
    ops = [op for each in bundle.lists for op, _, _ in each.commands]
    settings = _settings(items.states)
    figures = {
        "draws": (ops.count(codes.DRAW) + len(loose), len(before)),
        "binds": (
            len(ops) - ops.count(codes.DRAW) + _binds(settings, loose),
            _binds(settings, before) + len(run_starts(node)),  # each node sets its matrix
        ),
    }
    recorded = np.unique(items.state[~items.loose]).tolist()
    programs = list(bundle.catalog.programs)
    for name, preserved in _ROLLS.items():
        signatures = [program.signature_if(preserved) for program in programs]
        numbers = Numbering[tuple[str, int, int]]()
        contexts = [numbers[signatures[s.program], s.alpha_mode, s.raster] for s in items.states]
        after = np.array(arrange(items.states, recorded, programs, preserved), np.intp)
        of = np.array(contexts, np.intp)
        figures[name] = _rolls(of[np.concatenate([after, loose])]), _rolls(of[before])
    return figures


def _settings(states: Sequence[State]) -> Array:
    """A row for each thing that can be set, with its value in each state, or NONE."""
    registers = Numbering[int]()
    cells = [(registers[at], n, image) for n, s in enumerate(states) for at, image in s.textures]
    textures = np.full((len(registers), len(states)), NONE)
    for row, number, image in cells:
        textures[row, number] = image
    fields = np.array([astuple(state)[: codes.TEXTURES] for state in states], np.int64)
    return np.vstack([fields.reshape(-1, codes.TEXTURES).T, textures])


def _binds(settings: Array, sequence: Array) -> int:
    sequence = sequence[run_starts(sequence)]
    wanted = (row[sequence] for row in settings)
    return sum(len(run_starts(values[values != NONE])) for values in wanted)


def _rolls(contexts: Array) -> int:
    return int(np.count_nonzero(contexts[1:] != contexts[:-1]))
