"""Plays clips as the glTF specification says to. It shares no arithmetic with the reducer."""

import numpy as np

from assetkiln.mesh.animation.tracks import CUBIC, Track
from assetkiln.mesh.document.hierarchy import parents_first
from assetkiln.mesh.document.transforms import (
    AT_REST,
    local_matrices,
    rest_values,
    trs_matrices,
    world_matrices,
)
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


class Stage:
    """A scene's nodes at rest. Posing it costs only as much as the clip moves."""

    def __init__(self, document: Json) -> None:
        self.nodes, family = document.get("nodes", []), parents_first(document)
        self.parents = dict(family)
        self.ranks = {node: rank for rank, (node, _) in enumerate(family)}
        self.local = local_matrices(self.nodes)
        self.rest = world_matrices(document, self.local)

    def below(self, tracks: list[Track]) -> list[int]:
        """The nodes that they move, parents first."""
        found = {track.node for track in tracks if track.path in AT_REST}
        waiting = list(found)
        for node in waiting:
            new = set(self.nodes[node].get("children", ())) - found
            found |= new
            waiting += new
        return sorted(found, key=self.ranks.__getitem__)


class Pose:
    """Some moments of a clip."""

    def __init__(self, stage: Stage, tracks: list[Track], moments: Array) -> None:
        self.tracks, self.moments, self._rest = tracks, moments, stage.rest
        moved = stage.below(tracks)
        self._rows = np.full(len(stage.nodes), -1)
        self._rows[moved] = range(len(moved))
        self._worlds = worlds = stage.local[moved, None].repeat(len(moments), axis=1)
        if driven := {track.node: None for track in tracks if track.path in AT_REST}:
            own, rows = [stage.nodes[n] for n in driven], {n: row for row, n in enumerate(driven)}
            parts = {p: rest_values(own, p)[:, None].repeat(len(moments), axis=1) for p in AT_REST}
            for track in tracks:
                if track.path in AT_REST:
                    parts[track.path][rows[track.node]] = sample(track, moments)
            flat = (part.reshape(-1, part.shape[2]) for part in parts.values())
            worlds[self._rows[list(driven)]] = trs_matrices(*flat).reshape(len(driven), -1, 4, 4)
        for row, node in enumerate(moved):
            if (parent := stage.parents[node]) is not None:
                above = self._rows[parent]
                worlds[row] = (worlds[above] if above >= 0 else stage.rest[parent]) @ worlds[row]

    def of(self, nodes: Array) -> Array:
        """(..., moments, 4, 4): the places of those nodes in the world."""
        rows, places = self._rows[nodes], np.empty((*nodes.shape, len(self.moments), 4, 4))
        places[rows < 0] = self._rest[nodes[rows < 0], None]
        places[rows >= 0] = self._worlds[rows[rows >= 0]]
        return places


def _unit(rows: Array) -> Array:
    unit: Array = rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-30)
    return unit
