"""Spends `animation_tolerance` down the hierarchy: each track's keys and bits follow from it.

A track's error moves what hangs below it by at most that error times its lever. It is safe in any
pose to split the tolerance so that these add up to no more along any chain. But errors seldom line
up. So larger shares are tried: the clip is posed, each track's share changes by what its limbs
have to spare, and the smallest result that is measured to hold is kept.
"""

import numpy as np

from assetkiln.mesh.animation.cubic import straightened
from assetkiln.mesh.animation.fitting import Fit, Fitting
from assetkiln.mesh.animation.limbs import MOST_POSES, Limbs
from assetkiln.mesh.animation.rig import Rig
from assetkiln.mesh.animation.tracks import CUBIC, KINDS, Track
from assetkiln.mesh.scene import Array, Json
from assetkiln.mesh.settings import MeshSettings

# Shares of the tolerance.
_USABLE = 0.98  # the rest is for the float32 of engines
_FOR_CURVES = 0.08  # to redraw cubic tracks with straight lines
_FOR_MORPHS = 0.3  # in a clip that also moves nodes
_FOR_A_CONSTANT = 1 / 8

_MOST_WEIGHT_ERROR = 1 / 128  # a morph target may change normals or colours, and move nothing
_CUBIC_BITS = 24  # for each number of a cubic track that is not zero
_FIRST_GUESS = 3  # times the safe shares
_ROUNDS = 3
_AIM = 0.95  # of the tolerance, since the next fit will not land exactly where it is sent


class Reducer:
    def __init__(self, document: Json, rig: Rig, settings: MeshSettings) -> None:
        self._document, self._rig, self._settings = document, rig, settings
        metres, share = settings.animation_limit
        self._tolerances = (_USABLE * (metres + share * rig.sizes)).clip(1e-30)

    def reduce(self, tracks: list[Track]) -> tuple[list[Track], float]:
        """One clip's tracks, and the furthest that they were measured to take anything."""
        done = {track: track for track in tracks}
        share, error = 1.0, 0.0
        for paths, reduce in ((["weights"], self._reduce_morphs), (KINDS, self._reduce_moves)):
            if own := [track for track in tracks if track.path in paths]:
                is_last = paths is KINDS or not any(track.path in KINDS for track in tracks)
                allowed = share if is_last else _FOR_MORPHS
                straight, cubic = self._straighten(own, allowed)
                for_curves = allowed * _FOR_CURVES * any(t.interpolation == CUBIC for t in own)
                reduced, spent, worst = reduce(straight, allowed - for_curves, ~cubic)
                done |= {own[n]: reduced[n] for n in np.flatnonzero(~cubic)}
                share, error = share - spent - for_curves, error + worst
        return list(done.values()), error

    def _whole_budgets(self, tracks: list[Track]) -> tuple[Array, Array]:
        """Each track's lever, and the error at which it alone would use up the tolerance."""
        nodes, kinds = [t.node for t in tracks], [KINDS.get(t.path, 3) for t in tracks]
        levers = self._rig.levers[nodes, kinds]
        return levers, self._tolerances[nodes] / levers

    def _straighten(self, tracks: list[Track], share: float) -> tuple[list[Track], Array]:
        """Linear stand-ins for the cubic ones, and which of those are smaller as they are."""
        straight, stays = list(tracks), np.zeros(len(tracks), bool)
        if places := [n for n, track in enumerate(tracks) if track.interpolation == CUBIC]:
            curves = [tracks[place] for place in places]
            in_a_chain = min(len(curves), 3 * self._rig.depth)
            budgets = self._whole_budgets(curves)[1] * share / in_a_chain
            budgets = np.minimum(
                budgets, [_MOST_WEIGHT_ERROR if t.path == "weights" else np.inf for t in curves]
            )
            lines, are_near = zip(*map(straightened, curves, budgets * _FOR_CURVES), strict=True)
            bits = Fitting(self._document, list(lines), self._settings).fit(budgets, budgets).bits
            own = [_CUBIC_BITS * np.count_nonzero(track.output.values) for track in curves]
            stays[places] = ~np.array(are_near) | (bits > own)
            for place, line in zip(places, lines, strict=True):
                straight[place] = line
        return straight, stays

    def _reduce_morphs(
        self, tracks: list[Track], share: float, free: Array
    ) -> tuple[list[Track], float, float]:
        """Also returns the share of the tolerance that is spent, and the worst error."""
        levers, whole = self._whole_budgets(tracks)
        budgets = np.minimum(whole * share, _MOST_WEIGHT_ERROR) * free
        fitting = Fitting(self._document, tracks, self._settings)
        fit = fitting.fit(budgets, budgets)
        return fitting.tracks(fit), (fit.errors / whole).max(), (fit.errors * levers).max()

    def _reduce_moves(
        self, tracks: list[Track], share: float, free: Array
    ) -> tuple[list[Track], float, float]:
        fitting = Fitting(self._document, tracks, self._settings)
        limbs = Limbs(self._rig, tracks, fitting.flat)
        levers, whole = self._whole_budgets(tracks)
        whole *= share * free
        tolerances = share * self._tolerances[limbs.nodes]
        parts = np.array([1 if track.keys > 1 else _FOR_A_CONSTANT for track in tracks])
        safe = whole * parts / limbs.worst_below(limbs.down(parts))
        moments, slack = limbs.between_keys()

        def loads(fit: Fit, strays: Array) -> Array:
            """For each node, the share of its tolerance that it can be off by at any time."""
            if_lined_up = limbs.down(fit.errors * levers)
            load: Array = np.minimum(if_lined_up, strays + slack * if_lined_up) / tolerances
            return load

        hopefuls, budgets = [], np.minimum(safe * _FIRST_GUESS, whole)
        rounds = min(_ROUNDS, MOST_POSES // (len(limbs.at_keys) * len(limbs.nodes)))
        for turn in range(1, 3 * rounds + 1) if slack * _FIRST_GUESS < 1 else ():
            fit = fitting.fit(budgets, whole * _FOR_A_CONSTANT)
            load = limbs.worst_below(loads(fit, limbs.strays(fit.played, limbs.at_keys)))
            if load.max() <= 1:  # at the keys, which are quicker to measure
                hopefuls.append(fit)
                if turn >= rounds:
                    break
            if turn < rounds:
                budgets = np.minimum(budgets * _AIM / load.clip(1 / 4), whole)
            else:  # from here on only tighten, so as to end
                budgets = budgets * np.where(load > 1, 0.9 / load, 1)

        for fit in sorted(hopefuls, key=lambda fit: fit.bits.sum()):
            if loads(fit, strays := limbs.strays(fit.played, moments)).max() <= 1:
                break
        else:
            fit = fitting.fit(safe, whole * _FOR_A_CONSTANT)
            strays = limbs.strays(fit.played, moments)
        return fitting.tracks(fit), share, strays.max()
