"""Divides `animation_tolerance` among a clip's morph weights, cubic curves and moving nodes."""

from collections import defaultdict

import numpy as np

from assetkiln.mesh.animation.cubic import rounded, straightened
from assetkiln.mesh.animation.fitting import Fitting, Rests
from assetkiln.mesh.animation.limbs import Limbs
from assetkiln.mesh.animation.rig import Rig
from assetkiln.mesh.animation.search import FOR_A_CONSTANT, Search
from assetkiln.mesh.animation.tracks import CUBIC, KINDS, Track, rest_of
from assetkiln.mesh.scene import Accessor, Array, Json, Scene
from assetkiln.mesh.settings import MeshSettings

# Shares of the tolerance.
_USABLE = 0.98  # the rest is for the float32 of engines
_FOR_CURVES = 0.08  # to redraw cubic tracks with straight lines
_MOST_FOR_CURVES = 0.8  # to round them, if all stay cubic
_FOR_MORPHS = 0.3  # in a clip that also moves nodes

_MOST_WEIGHT_ERROR = 1 / 128  # a morph target may change normals or colours, and move nothing
_CUBIC_BITS = 24  # for each number of a cubic track that is not zero


class Reducer:
    def __init__(self, scene: Scene, tracks: list[Track], settings: MeshSettings) -> None:
        """`tracks` are those of all clips that drive nodes."""
        metres, share = settings.animation_limit
        self._rig, self._settings = Rig(scene, tracks, by_share=bool(share)), settings
        self._tolerances = (_USABLE * (metres + share * self._rig.sizes)).clip(1e-30)
        self._rests = self._rest_keys(scene.document, tracks)

    def _rest_keys(self, document: Json, tracks: list[Track]) -> Rests:
        """Exact, so that their tracks can go. But rounded for what some clip must move."""
        driving: dict[str, list[Track]] = defaultdict(list)
        for track in tracks:
            driving[track.pointer].append(track)
        budgets = self._whole_budgets([own[0] for own in driving.values()])[1]
        rests, moved = {}, []
        for (pointer, own), budget in zip(driving.items(), budgets.tolist(), strict=True):
            rest = np.array(rest_of(document, own[0]), np.float32)
            rests[pointer] = Accessor(rest.reshape(-1, own[0].output.values.shape[1]))
            values = np.concatenate([t.values[t.parts // 2 :: t.parts] for t in own])
            apart = np.abs(values - rest).max(axis=1)
            if own[0].path == "rotation":
                apart = np.minimum(apart, np.abs(values + rest).max(axis=1))
            if apart.max() > budget and own[0].path in KINDS:
                moved.append(
                    own[0].with_keys(Accessor(own[0].input.values[:1]), rests[pointer], "STEP")
                )
        if moved:
            fitting, budgets = Fitting({}, moved, self._settings), self._whole_budgets(moved)[1]
            fit = fitting.fit(budgets * FOR_A_CONSTANT, budgets * FOR_A_CONSTANT)
            rests |= {track.pointer: track.output for track in fitting.tracks(fit)}
        return rests

    def reduce(self, tracks: list[Track]) -> tuple[list[Track], float]:
        """One clip's tracks, and the furthest that they were measured to take anything."""
        done = {track: track for track in tracks}
        share, error = 1.0, 0.0
        for paths, reduce in ((["weights"], self._reduce_morphs), (KINDS, self._reduce_moves)):
            if own := [track for track in tracks if track.path in paths]:
                is_last = paths is KINDS or not any(track.path in KINDS for track in tracks)
                allowed = share if is_last else _FOR_MORPHS
                straight, curves, for_curves = self._straighten(own, allowed)
                free = np.array([track not in curves for track in own])
                reduced, spent, worst = reduce(straight, allowed - for_curves, free)
                done |= dict(zip(own, reduced, strict=True)) | curves
                share -= spent + for_curves
                error += worst + for_curves * self._tolerances[[t.node for t in own]].max()
        return list(done.values()), error

    def _whole_budgets(self, tracks: list[Track]) -> tuple[Array, Array]:
        """Each track's lever, and the error at which it alone would use up the tolerance."""
        nodes, kinds = [t.node for t in tracks], [KINDS.get(t.path, 3) for t in tracks]
        levers = self._rig.levers[nodes, kinds]
        return levers, self._tolerances[nodes] / levers

    def _straighten(
        self, tracks: list[Track], share: float
    ) -> tuple[list[Track], dict[Track, Track], float]:
        """Linear stand-ins for the cubic ones; those that are smaller as curves, rounded; and the
        share of the tolerance that this takes.
        """
        if not (curves := [track for track in tracks if track.interpolation == CUBIC]):
            return tracks, {}, 0
        budgets = self._whole_budgets(curves)[1] * share / min(len(curves), 3 * self._rig.depth)
        budgets = np.minimum(
            budgets, [_MOST_WEIGHT_ERROR if t.path == "weights" else np.inf for t in curves]
        )
        lines, are_near = zip(*map(straightened, curves, budgets * _FOR_CURVES), strict=True)
        bits = Fitting(self._rests, list(lines), self._settings).fit(budgets, budgets).bits
        own = [_CUBIC_BITS * np.count_nonzero(track.output.values) for track in curves]
        stays = np.flatnonzero(~np.array(are_near) | (bits > own)).tolist()

        part, kept = _FOR_CURVES, {curves[n]: curves[n] for n in stays}
        if self._settings.quantize and self._settings.compress:  # or rounding would save nothing
            part = max(
                part, _MOST_FOR_CURVES * len(stays) / max(sum(t.keys > 1 for t in tracks), 1)
            )
            kept = {curves[n]: rounded(curves[n], budgets[n] * part) for n in stays}
        stand_ins = dict(zip(curves, lines, strict=True))
        return [stand_ins.get(track, track) for track in tracks], kept, share * part

    def _reduce_morphs(
        self, tracks: list[Track], share: float, free: Array
    ) -> tuple[list[Track], float, float]:
        """Also returns the share of the tolerance that is spent, and the worst error."""
        levers, whole = self._whole_budgets(tracks)
        budgets = np.minimum(whole * share, _MOST_WEIGHT_ERROR) * free
        fitting = Fitting(self._rests, tracks, self._settings)
        fit = fitting.fit(budgets, budgets)
        return fitting.tracks(fit), (fit.errors / whole).max(), (fit.errors * levers).max()

    def _reduce_moves(
        self, tracks: list[Track], share: float, free: Array
    ) -> tuple[list[Track], float, float]:
        levers, whole = self._whole_budgets(tracks)
        fitting = Fitting(self._rests, tracks, self._settings)
        limbs = Limbs(self._rig, tracks, fitting.flat)
        tolerances = share * self._tolerances[limbs.nodes]
        fit, worst = Search(fitting, limbs, tolerances, levers, whole * share * free).best()
        return fitting.tracks(fit), share, worst
