"""Spends a tolerance down the hierarchy: each track's keys and bits follow from it.

A track's error moves what hangs below it by at most that error times its lever. It is safe in any
pose to split the tolerance so that these add up to no more along any chain. But errors seldom line
up, and can be made to cancel. So closer fits are tried, and the first that is measured to hold is
kept. They come from tuning.py or, for a clip that is too long for it, from larger shares.
"""

from collections.abc import Iterator

import numpy as np

from assetkiln.mesh.animation.fitting import Fit, Fitting
from assetkiln.mesh.animation.limbs import MOST_POSES, Limbs
from assetkiln.mesh.animation.tuning import MOST_TUNED, Tuning
from assetkiln.mesh.scene import Array

FOR_A_CONSTANT = 1 / 5  # of the tolerance
_MOST_SLACK = 0.1  # above it, the joints turn too wildly between keys to be tuned
_LEAST_ROOM = 0.05  # radians. A track with less has nearly half a turn, and keeps its safe fit.
_FIRST_GUESS = 3  # times the safe shares
_ROUNDS = 3
_AIM = 0.95  # of the tolerance, since the next fit will not land exactly where it is sent


class Search:
    def __init__(
        self, fitting: Fitting, limbs: Limbs, tolerances: Array, levers: Array, whole: Array
    ) -> None:
        """`tolerances` is by node. `whole` is the error at which a track alone would use it up."""
        self._fitting, self._limbs, self._tolerances = fitting, limbs, tolerances
        self._levers, self._whole = levers, whole
        self._has_keys = limbs.table[:, 3] > 1
        parts = np.where(self._has_keys, 1, FOR_A_CONSTANT)
        self._safe = whole * parts / limbs.worst_below(limbs.down(parts))
        self._poses = len(limbs.sparse) * len(limbs.nodes)

    def best(self) -> tuple[Fit, float]:
        """Also returns the worst error that was measured."""
        aims = self._tolerances.copy()
        for fit in self._hopefuls(aims):
            loads, worst = self._measured(fit, self._limbs.dense)
            if loads.max() <= 1:
                return fit, worst
            aims /= np.where(loads > 1, loads.clip(max=1.5) * 1.03, 1)
        fit = self._fit(self._safe)
        return fit, self._measured(fit, self._limbs.dense)[1]

    def _hopefuls(self, aims: Array) -> Iterator[Fit]:
        if self._poses <= MOST_TUNED and self._limbs.slack < _MOST_SLACK:
            first = self._fit(np.where(self._has_keys, self._safe, self._whole * FOR_A_CONSTANT))
            most = self._fitting.most_errors()
            moves = (self._whole > 0) & (most > _LEAST_ROOM) & (self._fitting.keys(first.kept) > 1)
            if moves.any():
                tuning = Tuning(self._fitting, self._limbs, first, moves)
                yield from tuning.fits(aims, np.minimum(self._whole, most), self._levers)
            else:
                yield first
        if self._limbs.slack * _FIRST_GUESS < 1:
            yield from sorted(self._by_larger_shares(), key=lambda fit: fit.bits.sum())

    def _by_larger_shares(self) -> Iterator[Fit]:
        """Each track's share changes by what its limbs have to spare at the keys."""
        budgets = np.minimum(self._safe * _FIRST_GUESS, self._whole)
        rounds = min(_ROUNDS, MOST_POSES // self._poses)
        for turn in range(1, 3 * rounds + 1):
            fit = self._fit(budgets)
            load = self._limbs.worst_below(self._measured(fit, self._limbs.sparse)[0])
            if load.max() <= 1:
                yield fit
                if turn >= rounds:
                    return
            if turn < rounds:
                budgets = np.minimum(budgets * _AIM / load.clip(1 / 2), self._whole)
            else:  # from here on only tighten, so as to end
                budgets = budgets * np.where(load > 1, 0.9 / load, 1)

    def _fit(self, budgets: Array) -> Fit:
        return self._fitting.fit(budgets, self._whole * FOR_A_CONSTANT)

    def _measured(self, fit: Fit, moments: Array) -> tuple[Array, float]:
        """The share of its tolerance that each node can be off by, and the worst error."""
        bounds, worst = self._limbs.bounds(fit.played, fit.errors * self._levers, moments)
        return bounds / self._tolerances, worst
