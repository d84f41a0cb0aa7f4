"""Removes the keys and the tracks that change nothing."""

from collections import Counter

import numpy as np

from assetkiln.kernels.keyframes import Fitter
from assetkiln.mesh.animation.tracks import CUBIC, Clip, Track, flattened, rest_of
from assetkiln.mesh.scene import Accessor, Json

_ACCESSOR_BYTES = 110  # of JSON, which a track pays when it leaves a shared time line


def without_idle_keys(tracks: list[Track]) -> list[Track]:
    """A track that moves keeps its first and last keys, for engines that loop between them."""
    plain = [track for track in tracks if track.interpolation != CUBIC and track.keys > 1]
    masks = {track: _needed_cubic(track) for track in tracks if track.interpolation == CUBIC}
    counts = {track: int(mask.sum()) for track, mask in masks.items()}
    if plain:
        table, times, values = flattened(plain)
        needed, firsts = Fitter(table, times, values).needed_keys(), table[:, 2]
        counts |= zip(plain, np.add.reduceat(needed, firsts, dtype=int).tolist(), strict=True)
        masks |= {t: needed[n : n + t.keys] for t, n in zip(plain, firsts.tolist(), strict=True)}
    moving = Counter(track.input for track, count in counts.items() if count > 1)

    def reduced(track: Track) -> Track:
        count = counts.get(track, 1)
        if count == 1 and track.keys * track.parts > 1:
            return _constant(track)
        saved = (track.keys - count) * track.output.values.nbytes // track.keys
        cost = _ACCESSOR_BYTES + 4 * count if moving[track.input] > 1 else 0
        return track.keeping(masks[track]) if saved > cost else track

    return [reduced(track) for track in tracks]


def _constant(track: Track) -> Track:
    values = track.output.values
    rows = len(values) // (track.keys * track.parts)
    first = track.parts // 2 * rows
    value = Accessor(values[first : first + rows], track.output.normalized)
    how = "LINEAR" if track.interpolation == CUBIC else track.interpolation
    return track.with_keys(Accessor(track.input.values[:1]), value, how)


def _needed_cubic(track: Track) -> np.ndarray:
    coming, values, going = track.values.reshape(track.keys, 3, -1).transpose(1, 0, 2)
    moves = ((values[1:] != values[:-1]) | (going[:-1] != 0) | (coming[1:] != 0)).any(axis=1)
    needed = np.ones(track.keys, bool)
    needed[1:-1], needed[-1] = moves[1:] | moves[:-1], moves.any()
    needed[0] = True
    return needed


def without_idle_tracks(document: Json, clips: list[Clip]) -> list[Clip]:
    """One that holds the rest pose stays if any clip moves its target, as blending needs it."""
    rests: dict[str, list[list[float]]] = {}
    moved = {track.pointer for clip in clips if not clip.is_sound for track in clip.tracks}
    for track in (track for clip in clips for track in clip.tracks):
        if track.pointer in moved:
            continue
        if track.pointer not in rests:
            rest = np.array(rest_of(document, track) or (), np.float32)
            rests[track.pointer] = [rest.tolist()] + [(-rest).tolist()] * (track.path == "rotation")
        is_still = track.keys == 1 and not track.has_notes
        if not (is_still and track.output.floats().ravel().tolist() in rests[track.pointer]):
            moved.add(track.pointer)
    moved |= {pointer.rpartition("/")[0] for pointer in moved}  # one weight moves "weights"
    return [
        Clip(c.animation, [t for t in c.tracks if t.pointer in moved] or c.tracks[:1], c.is_sound)
        for c in clips
    ]


def spanning(clip: Clip, span: tuple[float, float]) -> Clip:
    """With its first and last keys at those times again, since they say how long it is."""
    if clip.span == span:
        return clip
    track = min(clip.tracks, key=lambda track: (track.interpolation == CUBIC, track.keys))
    times = np.unique(np.array([span[0], *track.times, span[1]], np.float32))
    longer = track.keeping(track.times.searchsorted(times).clip(max=track.keys - 1))
    if track.interpolation == CUBIC:  # it must hold still over the time that it gains
        tangents = longer.output.values.reshape(len(times), 3, -1)
        tangents[times <= track.times[0], 0] = tangents[times < track.times[0], 2] = 0
        tangents[times >= track.times[-1], 2] = tangents[times > track.times[-1], 0] = 0
    longer.input = Accessor(times[:, None])
    return Clip(clip.animation, [longer if t is track else t for t in clip.tracks], True)
