"""Fits a clip's tracks together, each knowing what its error does to the pose at each moment.

A sweep goes down the hierarchy. Each track takes the form that has the least sum of its bits and of
what its errors cost, given those above it. Then the clip is posed, and errors are made dearer where
it strays and cheaper where it has room. Once the costs have settled they only rise, until it holds.
"""

from collections.abc import Iterator
from itertools import groupby

import numpy as np
from msgspec import Struct

from assetkiln.kernels import poses
from assetkiln.kernels.chains import Chains
from assetkiln.kernels.curves import Curves
from assetkiln.mesh.animation.fitting import Fit, Fitting
from assetkiln.mesh.animation.limbs import Limbs
from assetkiln.mesh.animation.tracks import KINDS
from assetkiln.mesh.arrays.blocks import ranges
from assetkiln.mesh.scene import Array

MOST_TUNED = 2**17  # poses of single nodes; each takes about 600 bytes
_ROTATION = KINDS["rotation"]
_TURNS = np.array([1, 2, 0])  # by kind: a node's scale goes first, and its rotation last
_BULGE = 2**0.5  # the most that a rotation's error grows between two keys

# These were fitted to the gzipped size of real clips, which changes little with any of them.
_SETTLING, _MOST_SWEEPS = 3, 50
_AIM = 0.7  # of the tolerance, at a typical moment
_FIRST_COST, _LEAST_COST = 2.0, 0.2  # in bits, of an error at its limit
_GIVE = np.array([0.9, 0.5])  # how much of its load a joint with every key can take off its parent


class _Stage(Struct):
    """The tracks of one kind at one depth."""

    start: int
    kind: int
    nodes: Array
    forms: Array


class Tuning:
    """Arrays are by node, or by the tracks that are tuned, from the top down."""

    def __init__(self, fitting: Fitting, limbs: Limbs, first: Fit, tuned: Array) -> None:
        """The other tracks stay as `first` has them, which is either constant or exact."""
        self._fitting, self._limbs, self._first = fitting, limbs, first
        table, times, _ = fitting.flat
        tracks = np.flatnonzero(tuned)
        tracks = tracks[np.lexsort((_TURNS[table[tracks, 0]], limbs.depths[limbs.owners[tracks]]))]
        self._tracks, self._table, self._nodes = tracks, table[tracks], limbs.owners[tracks]
        self._at, moments = limbs.sparse.searchsorted(times), limbs.sparse
        self._chains, self._samples = self._posed(~tuned & (fitting.keys(first.kept) > 1))

        self._kept, self._stored = first.kept.copy(), first.stored.copy()
        self._levels = np.zeros((len(tracks), 2))
        if fitting.rounds:
            self._levels[:, 1] = _first_levels(self._table[:, 0], first.precisions[tracks])
        self._errors = np.empty((len(tracks), len(moments)))
        self._strays = np.empty((len(limbs.nodes), len(moments)))
        results = self._samples, self._kept.view(np.uint8), self._stored, self._levels, self._errors
        rests = fitting.rests_of(tracks)
        self._curves = Curves(self._table, self._at, moments, rests, fitting.key_bits, results)
        self._stages = self._by_depth()

    def _posed(self, also_moves: Array) -> tuple[Chains, Array]:
        """Only the tracks that move are sampled. The others become part of the rest pose."""
        limbs, (table, times, values) = self._limbs, self._fitting.flat
        moving = np.concatenate([self._tracks, np.flatnonzero(also_moves)])
        exact = poses.sample(table[moving], times, values, limbs.sparse).transpose(1, 0, 2)
        samples, rests = np.array([exact, exact], order="C"), np.array([limbs.rest, limbs.rest])
        for rest, own in zip(rests, (values, self._first.played), strict=True):
            rest[limbs.owners, table[:, 0]] = poses.sample(table, times, own, limbs.sparse[:1])[0]
        columns = np.full_like(limbs.columns, -1)
        columns[limbs.owners[moving], table[moving, 0]] = range(len(moving))
        is_matrix = (limbs.columns.max(axis=1) < 0).view(np.uint8)
        return Chains(limbs.parents, columns, is_matrix, rests, limbs.boxes, samples), samples

    def _by_depth(self) -> list[tuple[list[_Stage], int, int]]:
        """The stages at each depth, and the range of its nodes."""
        depths, ends = self._limbs.depths, np.bincount(self._limbs.depths).cumsum().tolist()
        stages: list[list[_Stage]] = [[] for _ in ends]
        start, forms = 0, np.empty((*self._errors.shape, 12))
        keys = zip(depths[self._nodes].tolist(), self._table[:, 0].tolist(), strict=True)
        for (depth, kind), group in groupby(keys):
            end = start + len(list(group))
            stages[depth].append(_Stage(start, kind, self._nodes[start:end], forms[: end - start]))
            start = end
        return list(zip(stages, [0, *ends], ends, strict=False))

    def fits(self, tolerances: Array, limits: Array, levers: Array) -> Iterator[Fit]:
        """Ever closer ones, which keep each node within its tolerance at the moments that it poses.

        The caller may lower `tolerances` between them. No track's own error is over its limit.
        """
        limbs, own_limits = self._limbs, limits[self._tracks, None]
        costs = np.full(self._strays.shape, _FIRST_COST)
        own_costs = np.full(self._errors.shape, _FIRST_COST)
        searches, errors = np.ones(len(self._tracks), bool), self._first.errors.copy()
        for sweep in range(1, _MOST_SWEEPS):
            self._sweep(costs / tolerances[:, None] ** 2, own_costs / own_limits**2, searches)
            errors[self._tracks] = self._errors.max(axis=1) * _BULGE
            own_loads = self._errors / own_limits
            margins = np.minimum(limbs.slack * limbs.down(errors * levers), tolerances / 2)
            loads = self._strays / (tolerances - margins)[:, None]
            if sweep < _SETTLING:
                for cost, load in ((costs, loads), (own_costs, own_loads)):
                    cost *= np.square(load / _AIM).clip(0.6, 8)
                    np.maximum(cost, _LEAST_COST, out=cost)
                continue
            if loads.max() <= 1 and own_loads.max() <= 1:
                yield self._as_fit(errors)
                loads = self._strays / (tolerances - margins).clip(tolerances / 2)[:, None]
            for cost, load in ((costs, loads), (own_costs, own_loads)):
                cost *= np.where(load > 1, max(2, sweep / 2) * np.square(load.clip(max=2)), 1)
            worst = limbs.worst_below(loads.max(axis=1))[self._tracks]
            searches = np.maximum(worst, own_loads.max(axis=1)) > 1

    def _sweep(self, costs: Array, own_costs: Array, searches: Array) -> None:
        turns = self._table[:, 0] == _ROTATION
        keys = self._fitting.keys(self._kept)[self._tracks[turns]]
        rigid = np.ones((len(costs), 2))
        rigid[self._nodes[turns]] -= np.sqrt(keys / costs.shape[1])[:, None] * _GIVE
        self._chains.weigh(costs, rigid)
        self._samples[1] = self._samples[0]
        for stages, first, end in self._stages:
            for stage in stages:
                self._chains.describe(stage.nodes, stage.kind, own_costs, stage.forms)
                self._curves.fit(stage.start, stage.forms, searches.view(np.uint8))
            self._chains.place(first, end, self._strays)

    def _as_fit(self, errors: Array) -> Fit:
        first, (starts, counts, bases, widths) = self._first, self._table[:, 2:6].T
        owners = np.arange(len(counts)).repeat(counts)
        rows = self._samples[1, owners, self._at[ranges(starts, counts)]]
        played, precisions = first.played.copy(), first.precisions.copy()
        played[ranges(bases, counts * widths)] = rows[np.arange(4) < widths[owners, None]]
        precisions[self._tracks] = self._levels[:, 0]
        return Fit(self._kept, self._stored, played, precisions, errors, first.bits)


def _first_levels(kinds: Array, safe: Array) -> Array:
    """Two bits fewer than is safe. Where no precision is, those that float32 nearly has."""
    steps = np.where(safe, 4 * safe, 2.0**-16)
    bits = np.where(safe, safe - 2, 16).clip(4)
    return np.choose(kinds, [steps.clip(max=2**20), bits, steps.clip(max=1 / 16)])
