"""Plays clips as the glTF specification says to. It shares no arithmetic with the reducer."""

import numpy as np

from assetkiln.mesh.animation.tracks import CUBIC, Track
from assetkiln.mesh.document.hierarchy import parents_first
from assetkiln.mesh.document.transforms import AT_REST, local_matrices, rest_values, trs_matrices
from assetkiln.mesh.scene import Array, Json


def sample(track: Track, moments: Array) -> Array:
    """A row for each moment."""
    times = track.times.astype(float)
    keys = track.values.reshape(track.keys, track.parts, -1)
    first = (times.searchsorted(moments, "right") - 1).clip(0)
    second = np.minimum(first + 1, track.keys - 1)
    span = (times[second] - times[first])[:, None]
    t = ((moments - times[first])[:, None] / np.where(span, span, np.inf)).clip(0, 1)
    a, b = (keys[key, track.parts // 2].astype(float) for key in (first, second))
    if track.interpolation == CUBIC:
        a = (2 * t**3 - 3 * t**2 + 1) * a + (3 * t**2 - 2 * t**3) * b
        a += span * ((t**3 - 2 * t**2 + t) * keys[first, 2] + (t**3 - t**2) * keys[second, 0])
    elif track.interpolation == "LINEAR" and track.path == "rotation":
        a, b = _unit(a), _unit(b)
        cosine = (a * b).sum(axis=1, keepdims=True)
        angle = np.arccos(np.abs(cosine).clip(max=1)).clip(1e-9)
        a = np.sin((1 - t) * angle) * a + np.sin(t * angle) * np.where(cosine < 0, -b, b)
    elif track.interpolation == "LINEAR":
        a += t * (b - a)
    return _unit(a) if track.path == "rotation" else a


def posed(document: Json, tracks: list[Track], moments: Array) -> Array:
    """(nodes, moments, 4, 4): each node's place in the world."""
    nodes = document.get("nodes", [])
    worlds = local_matrices(nodes)[:, None].repeat(len(moments), axis=1)
    if driven := {track.node: None for track in tracks if track.path in AT_REST}:
        own, rows = [nodes[node] for node in driven], {node: n for n, node in enumerate(driven)}
        parts = {p: rest_values(own, p)[:, None].repeat(len(moments), axis=1) for p in AT_REST}
        for track in tracks:
            if track.path in AT_REST:
                parts[track.path][rows[track.node]] = sample(track, moments)
        flat = (part.reshape(-1, part.shape[2]) for part in parts.values())
        worlds[list(driven)] = trs_matrices(*flat).reshape(len(driven), -1, 4, 4)
    for node, parent in parents_first(document):
        if parent is not None:
            worlds[node] = worlds[parent] @ worlds[node]
    return worlds


def _unit(rows: Array) -> Array:
    unit: Array = rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-30)
    return unit
