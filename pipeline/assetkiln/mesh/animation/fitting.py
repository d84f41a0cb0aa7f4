"""Gives tracks the fewest keys and bits that keep each within an error of its own."""

import numpy as np
from msgspec import Struct

from assetkiln.kernels.keyframes import Fitter
from assetkiln.mesh.animation.tracks import KINDS, Track, flattened
from assetkiln.mesh.arrays import filters
from assetkiln.mesh.scene import Accessor, Array, Floats
from assetkiln.mesh.settings import MeshSettings

_PLAIN_KEY_BITS = 64  # without compression, it is the number of keys that counts
_MANY_NUMBERS = 2**22  # above this, only the coarsest precision is tried

Rests = dict[str, Accessor]  # by pointer: the one key of a track that stays at rest


class Fit(Struct):
    kept: Array  # for each key
    stored: Floats
    played: Floats  # the new curves, at the old keys' times
    precisions: Array  # this and the rest are for each track
    errors: Array
    bits: Array  # an estimate


class Fitting:
    def __init__(self, rests: Rests, tracks: list[Track], settings: MeshSettings) -> None:
        self._tracks, self.flat = tracks, flattened(tracks)
        self._fitter = Fitter(*self.flat)
        self._rests = [rests[track.pointer] for track in tracks] if rests else []
        self._at_rest = np.concatenate(
            [self.flat[2][:0], *(r.floats().ravel() for r in self._rests)]
        )
        self.key_bits = 0 if settings.compress else _PLAIN_KEY_BITS
        self.rounds = settings.quantize
        self._choices = settings.quantize * (1 if len(self.flat[2]) > _MANY_NUMBERS else 2)

    def fit(self, budgets: Array, for_constants: Array) -> Fit:
        limits = np.stack([budgets, for_constants], axis=1)
        *curves, results = self._fitter.fit(limits, self._at_rest, self.key_bits, self._choices)
        return Fit(*curves, *results.T)

    def most_errors(self) -> Array:
        return self._fitter.most_errors()

    def keys(self, kept: Array) -> Array:
        """How many each track has."""
        counts: Array = np.add.reduceat(kept, self.flat[0][:, 2], dtype=int)
        return counts

    def rests_of(self, tracks: Array) -> Array:
        """A row of four for each of those, which drive transforms."""
        widths = self.flat[0][:, 5]
        places = (widths.cumsum() - widths)[tracks, None] + np.arange(4)
        rows: Array = self._at_rest.take(places, mode="clip").astype(float)
        turns = self.flat[0][tracks, 0] == KINDS["rotation"]
        rows[turns] /= np.linalg.norm(rows[turns], axis=1, keepdims=True)
        return rows

    def tracks(self, fit: Fit) -> list[Track]:
        table = self.flat[0]
        made = []
        for number, (track, precision, (first, count, base, width)) in enumerate(
            zip(self._tracks, fit.precisions.tolist(), table[:, 2:6].tolist(), strict=True)
        ):
            keys = fit.kept[first : first + count]
            if precision == 0:
                made.append(track.keeping(keys))
                continue
            if precision < 0:
                values = self._rests[number]
            else:
                rows = fit.stored[base : base + count * width].reshape(count, width)[keys]
                if track.path == "rotation":
                    values = filters.from_quaternions(rows.astype(np.int16))
                else:
                    values = Accessor(rows.reshape(-1, track.output.values.shape[1]))
            made.append(track.with_keys(Accessor(track.input.values[keys]), values))
        return made
