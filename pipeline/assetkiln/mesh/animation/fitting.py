"""Gives tracks the fewest keys and bits that keep each within an error of its own."""

import numpy as np
from msgspec import Struct

from assetkiln.kernels.keyframes import Fitter
from assetkiln.mesh.animation.tracks import Track, flattened, rest_of
from assetkiln.mesh.arrays import filters
from assetkiln.mesh.scene import Accessor, Array, Floats, Json
from assetkiln.mesh.settings import MeshSettings

_PLAIN_KEY_BITS = 64  # without compression, it is the number of keys that counts
_MANY_NUMBERS = 2**22  # above this, only the coarsest precision is tried


class Fit(Struct):
    kept: Array  # for each key
    stored: Floats
    played: Floats  # the new curves, at the old keys' times
    precisions: Array  # this and the rest are for each track
    errors: Array
    bits: Array  # an estimate


class Fitting:
    def __init__(self, document: Json, tracks: list[Track], settings: MeshSettings) -> None:
        self._tracks, self.flat = tracks, flattened(tracks)
        self._fitter = Fitter(*self.flat)
        self._rests = [np.array(rest_of(document, track), np.float32) for track in tracks]
        self._key_bits = 0 if settings.compress else _PLAIN_KEY_BITS
        self._choices = settings.quantize * (1 if len(self.flat[2]) > _MANY_NUMBERS else 2)

    def fit(self, budgets: Array, for_constants: Array) -> Fit:
        limits = np.stack([budgets, for_constants], axis=1)
        rests = np.concatenate(self._rests)
        *curves, results = self._fitter.fit(limits, rests, self._key_bits, self._choices)
        return Fit(*curves, *results.T)

    def tracks(self, fit: Fit) -> list[Track]:
        table = self.flat[0]
        made = []
        for track, rest, precision, (first, count, base, width) in zip(
            self._tracks, self._rests, fit.precisions.tolist(), table[:, 2:6].tolist(), strict=True
        ):
            keys = fit.kept[first : first + count]
            if precision == 0:
                made.append(track.keeping(keys))
                continue
            rows = fit.stored[base : base + count * width].reshape(count, width)[keys]
            if precision > 0 and track.path == "rotation":
                values = filters.from_quaternions(rows.astype(np.int16))
            else:
                rows = rest if precision < 0 else rows
                values = Accessor(rows.reshape(-1, track.output.values.shape[1]))
            made.append(track.with_keys(Accessor(track.input.values[keys]), values))
        return made
