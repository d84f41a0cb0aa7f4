"""Pairs each triangle, line or point of an output with one of the source's.

Order is lost and values are rounded, so pairs are proposed, and only the judge accepts them.
Sending each source vertex to the nearest output position proposes nearly all, by one sort. What
that leaves (ties, seams, collapsed triangles, and faults) is solved as a bipartite matching.
"""

import numpy as np
from msgspec import Struct
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching
from scipy.spatial import KDTree

from assetkiln.mesh.arrays.blocks import map_blocks
from assetkiln.mesh.generate.weld import weld_rows
from assetkiln.mesh.scene import Array
from assetkiln.mesh.verify.batches import Batch
from assetkiln.mesh.verify.judge import Judge

_SAMPLE, _MANY = 16, 2**14  # of many leftovers a few are tried first, to refuse a wreck quickly
_CROWD = 64  # elements in one place; equal ones take quadratic time to search
_MAX_CANDIDATES = 2**24
_RETRIES = 3
_RUN = 1024


class Pairing(Struct):
    partners: Array  # for each of the output's elements, the source's, or -1
    strays: Array  # some of the output's that have no partner
    missing: Array  # some of the source's that need one and have none


def rotations(corners: int) -> list[list[int]]:
    """The orders in which an element's corners mean the same."""
    return [[0, 1, 2], [1, 2, 0], [2, 0, 1]] if corners == 3 else [list(range(corners))]


class Matcher:
    def __init__(self, judge: Judge, output: Batch) -> None:
        self._judge, self._source, self._output = judge, judge.source, output
        self._rotations = rotations(output.indices.shape[1])

    def pair(self) -> Pairing:
        sure = self._by_nearest_positions()
        for _ in range(_RETRIES):
            pairing = self._complete(sure)
            if len(pairing.strays) + len(pairing.missing) == 0 or len(self._unlike(pairing.strays)):
                break
            # A look-alike may have taken the partner, so the neighbourhood is paired afresh.
            trouble = [(self._output, pairing.strays), (self._source, pairing.missing)]
            sure[self._near(self._output, np.concatenate([_corners(*t) for t in trouble]))] = -1
        return pairing

    def keeps_order(self, pairing: Pairing) -> bool:
        """Whether the output's elements, but for slivers, are in the source's order."""
        was, now = self._source.indices, self._output.indices
        firm = ~self._judge.may_collapse(was[pairing.partners])
        if self._alike(was[np.sort(pairing.partners[firm])], now[firm]).all():
            return True
        # A sliver may have swapped partners with a look-alike, so walk both lists in step.
        while 0 < len(now) <= len(was):
            run = min(len(now), _RUN)
            if same := int(np.r_[self._alike(was[:run], now[:run]), False].argmin()):
                was, now = was[same:], now[same:]
            else:
                ahead = was[:_RUN]
                was = was[np.r_[self._alike(ahead, now[[0] * len(ahead)]), True].argmax() :]
        return not len(now)

    def _alike(self, was: Array, now: Array) -> Array:
        alike = np.zeros(len(was), bool)
        for order in self._rotations:
            rest = np.flatnonzero(~alike)
            alike[rest] = self._accepted(was[rest], now[rest][:, order])
        return alike

    def _accepted(self, was: Array, now: Array) -> Array:
        """For rows of vertex numbers. A pair of vertices is judged once, however many share it."""
        if not len(was):
            return np.zeros(0, bool)
        rows, others = was.ravel(), now.ravel()
        usual = np.full(len(self._source.positions), -1, np.int32)
        usual[rows] = others
        used = np.flatnonzero(usual >= 0)
        verdicts = np.zeros(len(usual), bool)
        verdicts[used] = self._judge.accepts(used, self._output, usual[used])
        accepted = verdicts[rows]
        if len(rest := np.flatnonzero(usual[rows] != others)):
            accepted[rest] = self._judge.accepts(rows[rest], self._output, others[rest])
        good = np.ones(len(was), bool)
        good[np.flatnonzero(~accepted) // was.shape[1]] = False
        return good

    def _by_nearest_positions(self) -> Array:
        source, output = self._source, self._output
        places, rows = weld_rows(output.positions)
        tree = _tree(output.positions.take(rows, axis=0))
        numbers, rows = weld_rows(source.positions)
        points = source.positions.take(rows, axis=0)
        nearest = np.concatenate(map_blocks(lambda some: tree.query(points[some])[1], len(points)))
        was, now = self._sorted(source, nearest[numbers]), self._sorted(output, places)

        # Elements with one key pair off in order. If one of a few fails, the order is in doubt.
        starts = np.flatnonzero(np.r_[True, now.keys[1:] != now.keys[:-1]])
        counts = np.diff(starts, append=len(now.keys))
        first, end = (was.keys.searchsorted(now.keys[starts], side) for side in ("left", "right"))
        across = np.arange(len(now.keys)) + (first - starts).repeat(counts)
        partners = np.empty(len(across), np.intp)
        partners[now.order] = was.order.take(across, mode="clip")
        good = self._accepted(was.elements.take(partners, axis=0), now.elements)[now.order]
        good &= across < end.repeat(counts)
        whole = np.logical_and.reduceat(good, starts) & (end - first == counts)
        good &= (whole | (counts > _CROWD)).repeat(counts)
        partners[now.order[~good]] = -1
        return partners

    def _sorted(self, batch: Batch, places: Array) -> "_Sorted":
        parts = map_blocks(lambda some: _keyed(batch.indices[some], places), len(batch.indices))
        keys, elements = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        order = keys.argsort()
        keys = keys[order]
        repeats = keys[1:] == keys[:-1]
        if repeats.any():  # in one place, so their other attributes set their order
            tied = np.flatnonzero(np.r_[repeats, False] | np.r_[False, repeats])
            members = elements[order[tied]]
            scores = map_blocks(lambda some: self._score(batch, members[some]), len(members))
            order[tied] = order[tied][np.lexsort((np.concatenate(scores), keys[tied]))]
        return _Sorted(keys, order, elements)

    def _features(self, batch: Batch, elements: Array) -> Array:
        return self._judge.features(batch, elements.ravel()).reshape(len(elements), -1)

    def _score(self, batch: Batch, elements: Array) -> Array:
        features = self._features(batch, elements)
        return features @ np.cos(np.arange(features.shape[1]))

    def _complete(self, sure: Array) -> Pairing:
        """Pair the leftovers. Every output element needs a partner; a collapsed source does not."""
        source, none = self._source, np.zeros(0, np.intp)
        taken = np.zeros(len(source.indices), bool)
        taken[sure[sure >= 0]] = True
        sources, outputs = np.flatnonzero(~taken), np.flatnonzero(sure < 0)
        needed = ~self._judge.may_collapse(source.indices[sources])
        if not len(outputs):
            return Pairing(sure, none, sources[needed])
        if len(outputs) > _MANY and len(strays := self._unlike(outputs)):
            return Pairing(sure, strays, none)
        if len(sources) > _MANY:
            wanted = needed | self._near(source, _corners(self._output, outputs))[sources]
            sources, needed = sources[wanted], needed[wanted]
        found, missing = self._solve(sources, np.flatnonzero(needed), outputs)
        partners = sure.copy()
        partners[outputs] = found
        return Pairing(partners, outputs[found < 0], missing)

    def _unlike(self, outputs: Array) -> Array:
        """Of a sample of the output's elements, those that are like none of the source's."""
        sample = outputs[:: len(outputs) // _SAMPLE + 1]
        if not len(sample):
            return sample
        around = np.flatnonzero(self._near(self._source, _corners(self._output, sample)))
        return sample.compress(self._solve(around, around[:0], sample)[0] < 0)

    def _solve(self, sources: Array, needed: Array, outputs: Array) -> tuple[Array, Array]:
        """Each output's partner or -1, and the `sources[needed]` that cannot have one.

        If one matching covers the outputs and another the needed sources, some one covers both.
        """
        if not len(sources):
            return np.full(len(outputs), -1), sources
        was = self._source.indices[sources]
        now = np.concatenate([self._output.indices[outputs][:, r] for r in self._rotations])
        tree, wanted = _tree(self._features(self._source, was)), self._features(self._output, now)
        count = 4
        while True:
            nearest = tree.query(wanted, count, p=np.inf, distance_upper_bound=1)[1]
            rows, ranks = np.nonzero(nearest < len(was))
            columns = nearest[rows, ranks]
            good = self._accepted(was[columns], now[rows])
            edges = (np.ones(good.sum(), bool), (rows[good] % len(outputs), columns[good]))
            graph = csr_array(edges, shape=(len(outputs), len(was)))
            found = maximum_bipartite_matching(graph, "column")
            missing = needed[maximum_bipartite_matching(graph[:, needed], "row") < 0]
            is_done = found.min() >= 0 and not len(missing)
            if is_done or (nearest[:, -1] == len(was)).all() or nearest.size > _MAX_CANDIDATES:
                return np.where(found < 0, -1, sources[found]), sources[missing]
            count *= 4

    def _near(self, batch: Batch, points: Array) -> Array:
        """Which of a batch's elements start near any of the points."""
        tree = _tree(points[weld_rows(points)[1]])
        radius = 3 * float(self._judge.limits.reach.max()) + 1e-30

        def within(some: slice) -> Array:
            near: Array = tree.query(batch.positions[some], distance_upper_bound=radius)[0] < np.inf
            return near

        return np.concatenate(map_blocks(within, len(batch.positions)))[batch.indices[:, 0]]


class _Sorted(Struct):
    keys: Array  # ascending
    order: Array  # the element that each key belongs to
    elements: Array  # in the batch's order, each turned to start where an equal one would


def _keyed(elements: Array, places: Array) -> tuple[Array, Array]:
    """A hash of each element's directed edges, and the element turned to start at the least."""
    ends = places.take(elements.T).astype(np.uint64)
    edges = ((ends << np.uint64(32)) | np.roll(ends, -1, axis=0)) * np.uint64(0x9E3779B97F4A7C15)
    edges ^= edges >> np.uint64(31)
    edges *= np.uint64(0xBF58476D1CE4E5B9)
    if len(edges) < 3:
        return edges[0], elements
    a, b, c = edges
    turns = np.where(a <= np.minimum(b, c), 0, np.where(b <= c, 1, 2))
    slots = np.array(rotations(3)).take(turns, axis=0) + 3 * np.arange(len(elements))[:, None]
    return a + b + c, elements.take(slots)


def _corners(batch: Batch, elements: Array) -> Array:
    return batch.positions.take(batch.indices[elements].ravel(), axis=0)


def _tree(points: Array) -> KDTree:
    return KDTree(points, balanced_tree=False)  # quicker to build
