"""Redraws a cubic track with straight lines, to be fitted like any other, or else rounds it."""

import numpy as np

from assetkiln.mesh.animation.tracks import Track
from assetkiln.mesh.scene import Accessor, Array
from assetkiln.mesh.settings import power_of_two

_MOST_PIECES = 64  # between two keys
_COARSEST_STEP = 2.0**-9  # so that a rotation stays as near to unit length as validators ask


def straightened(track: Track, allowed: float) -> tuple[Track, bool]:
    """A linear track, and whether it is within `allowed` of the curve.

    Errors are a distance, or for a rotation the furthest that a point at a distance of one moves.
    """
    times, turns = track.times, track.path == "rotation"
    is_near = True
    for _ in range(_MOST_PIECES.bit_length()):
        values, spans = _curve(track, times), np.diff(times.astype(float))
        misses = np.zeros(len(spans))
        for share in (0.25, 0.5, 0.75):
            line = values[:-1] + share * (values[1:] - values[:-1])
            if turns:  # a slerp's pace differs from this by under the arc cubed over 50
                line /= np.linalg.norm(line, axis=1, keepdims=True).clip(1e-30)
            miss = np.linalg.norm(line - _curve(track, times[:-1] + share * spans), axis=1)
            misses = np.maximum(misses, miss)
        if turns:
            arcs = np.linalg.norm(values[1:] - values[:-1], axis=1)
            misses = 2 * (misses + arcs * arcs * arcs / 50)
        far = 1.1 * misses > allowed  # a cubic peaks that little above its value at these three
        is_near = not far.any()
        if is_near or len(times) * 2 > _MOST_PIECES * track.keys:
            break
        times = np.union1d(times, (times[:-1] + spans / 2)[far].astype(np.float32))
    values = _curve(track, times).astype(np.float32).reshape(-1, *track.output.values.shape[1:])
    return track.with_keys(Accessor(times[:, None]), Accessor(values), "LINEAR"), is_near


def rounded(track: Track, allowed: float) -> Track:
    """The same curve within `allowed`, with its values and tangents on a grid."""
    values, spans = track.values, np.diff(track.times.astype(float))
    # A pair of tangents moves the curve by at most a quarter of their error, times their span.
    per_step = np.sqrt(values.shape[1]) / 2 * (1 + spans.max(initial=0) / 4)
    if track.path == "rotation":  # which is normalized, so an error grows where it is short
        moments = track.times[:-1, None] + spans[:, None] * np.linspace(0, 1, _MOST_PIECES)
        shortest = np.linalg.norm(_spline(track, moments.ravel()), axis=1).min(initial=1)
        if shortest < 0.5:
            return track
        per_step *= 2 / (0.9 * shortest)
    step = power_of_two(np.clip(allowed / per_step, 2.0**-200, _COARSEST_STEP))
    keys = values[1::3]
    if track.path == "scale" and (np.abs(keys[keys != 0]) < step).any():
        return track  # a scale that is not zero must keep an inverse
    steps = np.rint(track.output.floats().astype(float) / step)
    return track.with_keys(track.input, Accessor((steps * step + 0).astype(np.float32)))


def _curve(track: Track, moments: Array) -> Array:
    curve = _spline(track, moments)
    if track.path == "rotation":
        curve[~curve.any(axis=1), 3] = 1
        curve /= np.linalg.norm(curve, axis=1, keepdims=True)
    return curve


def _spline(track: Track, moments: Array) -> Array:
    times = track.times.astype(float)
    coming, values, going = track.values.reshape(track.keys, 3, -1).transpose(1, 0, 2)
    key = (times.searchsorted(moments, "right") - 1).clip(0, track.keys - 2)
    span = (times[key + 1] - times[key])[:, None]
    t = (moments - times[key])[:, None] / span
    curve: Array = values[key] + t * t * (3 - 2 * t) * (values[key + 1].astype(float) - values[key])
    curve += span * t * (1 - t) * ((1 - t) * going[key] - t * coming[key + 1])
    return curve
