"""The part of a rig that one clip moves, and how far a cheaper form of the clip takes it."""

import numpy as np

from assetkiln.kernels import poses
from assetkiln.mesh.animation.rig import Rig
from assetkiln.mesh.animation.tracks import KINDS, Track
from assetkiln.mesh.arrays.blocks import ranges
from assetkiln.mesh.scene import Array, Floats
from assetkiln.parallel import parallel_map

MOST_POSES = 2**24  # of single nodes, in one measurement
_BLOCK = 2**14
_SLACKS = 0.002, 1.0  # to aim for, in measuring and in fitting
_MOST_PIECES = 64


class Limbs:
    """Arrays are by track, or by node in an order of its own that has parents first."""

    def __init__(self, rig: Rig, tracks: list[Track], flat: tuple[Array, Floats, Floats]) -> None:
        """`flat` is the tracks, flattened."""
        self.nodes = _involved(rig, {track.node for track in tracks})
        places = {node: place for place, node in enumerate(self.nodes)}
        self._parents = [places.get(parent, -1) for parent in rig.parents[self.nodes].tolist()]
        self.depths = rig.depths[self.nodes]
        self.owners = np.array([places[track.node] for track in tracks])
        columns = np.full((len(places), 3), -1, np.int64)
        columns[self.owners, [KINDS[track.path] for track in tracks]] = range(len(tracks))
        is_still = columns.max(axis=1)[:, None, None] < 0
        rest = np.where(is_still, rig.local[self.nodes, :3], rig.rest[self.nodes])
        self.parents, self.columns = np.array(self._parents, np.int64), columns
        self.rest, self.boxes = np.ascontiguousarray(rest), rig.boxes[self.nodes]
        self._spans = rig.spans[self.nodes]
        self.table, self.times, self.values = flat

        moments = np.unique(np.concatenate([*{t.input: t.times for t in tracks}.values()]))
        steps = [t.times[1:] for t in tracks if t.interpolation == "STEP"]
        before = np.nextafter(np.concatenate([*steps, moments[:0]], dtype=float), -np.inf)
        at_keys = np.union1d(moments, before)  # and on both sides of every step
        (self.dense, self.slack), (self.sparse, _) = self._between(at_keys)

    def _between(self, moments: Array) -> list[tuple[Array, float]]:
        """For each of `_SLACKS`: those moments and more, and the slack that covers all other times.

        Between two keys each track's error runs straight, but the limbs that carry it turn. If
        they turn by `a`, and the span is cut in `n`, the error exceeds the worst that is measured
        by at most (a / 2 + a * a / 8) / n ** 2 times the sum of the tracks' errors along the chain.
        """
        room = MOST_POSES // len(self.nodes)
        if len(moments) > room:
            return [(moments[:: -(-len(moments) // room)].copy(), 1)] * 2
        frame = self.parents, self.columns, self._spans
        blocks = self._blocks(moments)
        travel = np.concatenate(
            [poses.travels(*frame, self._sample(self.values, b)) for b in blocks]
        )
        travel[np.nextafter(moments[:-1], np.inf) == moments[1:]] = 0
        bend, found = travel / 2 + travel * travel / 8, []
        for aim in _SLACKS:
            pieces = np.ceil(np.sqrt(bend / aim)).clip(1, _MOST_PIECES)
            pieces = np.ceil(pieces * min(1, room / (pieces.sum() + 1))).astype(np.intp)
            # Not np.interp, whose last digits depend on the processor.
            steps = ranges(0, pieces) * (np.diff(moments) / pieces).repeat(pieces)
            dense = np.append(moments[:-1].repeat(pieces) + steps, moments[-1])
            found.append((dense, min(1, float((bend / pieces / pieces).max(initial=0)))))
        return found

    def bounds(self, played: Floats, own: Array, moments: Array) -> tuple[Array, float]:
        """How far each node can be off at any time, with `played` for `values`; and the worst that
        is measured. `own` is how far each track alone can move it. This is sure only at `dense`.
        """

        def in_block(block: Array) -> Array:
            exact, near = self._sample(self.values, block), self._sample(played, block)
            return poses.strays(self.parents, self.columns, self.rest, self.boxes, exact, near)

        if_lined_up = self.down(own)
        strays = np.max(parallel_map(in_block, self._blocks(moments)), axis=0).clip(max=if_lined_up)
        return np.minimum(strays + self.slack * if_lined_up, if_lined_up), strays.max()

    def _sample(self, values: Floats, moments: Array) -> Array:
        return poses.sample(self.table, self.times, values, moments)

    def _blocks(self, moments: Array) -> list[Array]:
        """Each ends where the next begins."""
        size = _BLOCK // len(self.table) + 8
        return [moments[at : at + size + 1] for at in range(0, max(len(moments) - 1, 1), size)]

    def down(self, amounts: Array) -> Array:
        """For each node, the sum of those of the tracks that move it."""
        sums = np.bincount(self.owners, amounts, len(self.nodes)).tolist()
        for node, parent in enumerate(self._parents):
            if parent >= 0:
                sums[node] += sums[parent]
        return np.array(sums)

    def worst_below(self, amounts: Array) -> Array:
        """For each track, the largest of those of the nodes that it moves."""
        most = amounts.tolist()
        for node, parent in reversed(list(enumerate(self._parents))):
            if parent >= 0 and most[node] > most[parent]:
                most[parent] = most[node]
        worst: Array = np.array(most)[self.owners]
        return worst


def _involved(rig: Rig, driven: set[int]) -> list[int]:
    """Those nodes, and all that are above or below one."""
    found, waiting = set(driven), list(driven)
    for node in waiting:
        waiting += (new := [child for child in rig.children[node] if child not in found])
        found.update(new)
    for node in driven:
        while (node := int(rig.parents[node])) >= 0 and node not in found:
            found.add(node)
    return sorted(found, key=rig.ranks.__getitem__)
