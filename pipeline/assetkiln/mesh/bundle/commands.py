"""From states to commands: the order to visit them in, what to set on the way, and where to cut."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from assetkiln.mesh.bundle.codes import DOUBLE_SIDED, DRAW, TEXTURE_BATCH, TEXTURES
from assetkiln.mesh.bundle.programs import Program
from assetkiln.mesh.bundle.states import Binds, State
from assetkiln.mesh.kmesh.format import NONE
from assetkiln.mesh.scene import Array

Command = tuple[int, int | Binds, int]  # an op, its value, and how many draws


class CommandList(Struct):
    commands: list[Command]
    cost: int  # a model of the time to record it: one for each set, and one for each draw record


def arrange(
    states: Sequence[State],
    wanted: Iterable[int],
    programs: Sequence[Program],
    preserved: bool | None,
) -> list[int]:
    """The numbers of the wanted states, in the order to draw them."""
    keys = [(program.signature_if(preserved), program) for program in programs]
    ranks = {number: at for at, number in enumerate(sorted(range(len(keys)), key=keys.__getitem__))}

    def key(number: int) -> tuple[object, ...]:
        state = states[number]
        material = (state.raster & DOUBLE_SIDED, state.textures, state.material)
        return (state.alpha_mode, ranks[state.program], state.layout, state.topology, material)

    order: list[int] = []
    for _, alike in groupby(sorted(wanted, key=key), key):
        # Each material starts with the winding that the last one ended on, which saves a roll.
        last = states[order[-1]].raster if order else 0
        order += sorted(alike, key=lambda n: (states[n].raster ^ last, states[n].pose))
    return order


def record(states: Sequence[State], sequence: Array, lists: int) -> list[CommandList]:
    """`sequence` has the state of each draw record. The lists are consecutive runs of them."""
    whole = _record(states, sequence, 0, len(sequence))
    lists = min(lists, len(sequence))
    if lists <= 1:
        return [whole] * lists
    cuts = _even_cuts(_costs(whole, len(sequence)), lists)
    return [_record(states, sequence, start, end) for start, end in pairwise(cuts)]


def run_starts(*columns: Array) -> Array:
    """The rows at which any column changes, from row 0."""
    changed = np.zeros(len(columns[0]), bool)
    changed[:1] = True
    for column in columns:
        changed[1:] |= column[1:] != column[:-1]
    return np.flatnonzero(changed)


def _record(states: Sequence[State], sequence: Array, start: int, end: int) -> CommandList:
    """It assumes no state, so it can be recorded on a fresh context."""
    current: dict[int, int] = {}
    bound: dict[int, int] = {}
    commands: list[Command] = []
    starts = start + run_starts(sequence[start:end])
    for number, (first, last) in zip(
        sequence[starts].tolist(), pairwise([*starts.tolist(), end]), strict=True
    ):
        commands += _changes(states[number], current, bound)
        commands.append((DRAW, first, last - first))
    return CommandList(commands, len(commands) - len(starts) + end - start)


def _changes(state: State, current: dict[int, int], bound: dict[int, int]) -> Iterator[Command]:
    """What a draw does not read is left as it is: nothing is ever unbound."""
    for op, value in enumerate(astuple(state)[:TEXTURES]):
        if value != NONE and current.get(op) != value:
            current[op] = value
            yield op, value, 0
    stale = tuple((at, image) for at, image in state.textures if bound.get(at) != image)
    bound.update(stale)
    for first in range(0, len(stale), TEXTURE_BATCH):
        yield TEXTURES, stale[first : first + TEXTURE_BATCH], 0


def _costs(whole: CommandList, count: int) -> Array:
    """Of each draw record, with the sets before it. The first sets are left out: all lists pay."""
    costs, sets = np.ones(count, np.int64), 0
    for op, first, _ in whole.commands:
        if op == DRAW and isinstance(first, int):
            costs[first] += sets if first else 0
        sets = 0 if op == DRAW else sets + 1
    return costs


def _even_cuts(costs: Array, parts: int) -> list[int]:
    """The bounds of that many runs, none of them empty."""
    turns = np.arange(parts + 1)
    middles = costs.cumsum() - costs / 2
    cuts = middles.searchsorted(costs.sum() * turns / parts)
    spare = np.maximum.accumulate(cuts - turns).clip(max=len(costs) - parts)
    bounds: list[int] = (spare + turns).tolist()
    return bounds
