"""Chooses the keys that an animation track keeps, and how finely its values are rounded.

Tracks come flattened. Each row of `table` gives a track's kind, whether it steps, its first key in
`times`, its number of keys, its first number in `values`, the numbers in a key, and its time line,
which is equal for tracks whose times are, and -1 if no other track has them.
Times ascend. No rotation is zero.
"""

import cython
import numpy as np
from cython import Py_ssize_t, bint, const_double, const_float, const_longlong, double, uchar
from cython.cimports.libc.math import fabs, rint, sqrt

from assetkiln.kernels._keys import (
    NEVER,
    ROTATION,
    TRANSLATION,
    WIDEST_TURN,
    bits_of,
    coarsest,
    dot,
    end_to_try,
    finer,
    largest_of,
    mix,
    normalize,
    one_of,
    step_of,
    unfilter,
    whole_steps,
)

FLOAT32 = cython.declare(double, 2.0**-23)
LINES = cython.declare(Py_ssize_t, 12)  # how many of the latest time lines a track tries to share


@cython.final
@cython.cclass
class Fitter:
    """Holds one track at a time: `exact` is its source, and `near` that source rounded."""

    table: const_longlong[:, ::1]
    times: const_float[::1]
    values: const_float[::1]
    exact: double[::1]
    near: double[::1]
    coded: cython.float[::1]  # `near`, as it is stored
    trial: uchar[::1]  # the keys that it would keep
    blend: double[::1]
    kind: Py_ssize_t
    steps: bint
    first: Py_ssize_t
    count: Py_ssize_t
    base: Py_ssize_t
    width: Py_ssize_t
    budget: double  # below zero: lose nothing

    def __init__(self, table: np.ndarray, times: np.ndarray, values: np.ndarray) -> None:
        self.table, self.times, self.values = table, times, values
        room = int((table[:, 3] * table[:, 5]).max())
        self.exact, self.near, self.blend = np.empty((3, room))
        self.coded, self.trial = np.empty(room, np.float32), np.empty(room, np.uint8)

    def needed_keys(self) -> np.ndarray:
        """For each key, whether the track would change without it. A constant needs only one."""
        result = np.zeros(self.times.shape[0], np.uint8)
        keep: uchar[::1] = result
        with cython.nogil:
            self.budget = -1
            for track in range(self.table.shape[0]):
                self._open(track)
                moves: bint = False
                for i in range(self.count * self.width):
                    self.near[i] = self.exact[i]
                    moves |= i >= self.width and self.exact[i] != self.exact[i - self.width]
                keep[self.first] = 1
                if moves:
                    self._fewest_keys()
                    for key in range(self.count):
                        keep[self.first + key] = self.trial[key]
        return result.view(bool)

    def most_errors(self) -> np.ndarray:
        """For each track, the error at which a wide turn could come to go the other way round."""
        result = np.empty(self.table.shape[0])
        errors: double[::1] = result
        with cython.nogil:
            self.budget = 0
            for track in range(self.table.shape[0]):
                self._open(track)
                errors[track] = self._most_error(self._least_cosine())
        return result

    def fit(
        self,
        budgets: const_double[:, ::1],
        rests: const_float[::1],
        key_cost: double,
        choices: Py_ssize_t,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The cheapest form of each track that is within its budget.

        `budgets` has, for each track, the error allowed and a finer one to round a constant to.
        `rests` has a key for each, or is empty. `choices` precisions are tried, and with 0
        nothing is rounded. A key costs `key_cost` bits, and more to say how far it moved.

        Returns which keys stay, their stored values, the new curves at all the old times, and for
        each track its precision, its error and its cost. A precision is the bits of a rotation,
        whose values are then in meshoptimizer's quaternion filter, or else a step. It is 0 for the
        source's own values, and -1 for the rest pose.
        """
        kept = np.zeros(self.times.shape[0], np.uint8)
        stored, played = np.empty((2, self.values.shape[0]), np.float32)
        results = np.zeros((self.table.shape[0], 3))
        keep: uchar[::1] = kept
        out: cython.float[::1] = stored
        curve: cython.float[::1] = played
        result: double[:, ::1] = results
        lenders: cython.longlong[::1] = np.zeros(self.table.shape[0], np.int64)
        lent: Py_ssize_t = 0
        rest: Py_ssize_t = 0
        level: double
        cost: double
        with cython.nogil:
            for track in range(self.table.shape[0]):
                self.budget = 0
                self._open(track)
                bulge: double = self._set_budget(budgets[track, 0])
                best: double = NEVER
                is_new: bint = False
                has_rest: bint = rest < rests.shape[0]
                for i in range(self.width * has_rest):
                    self.near[i] = rests[rest + i]
                if self.kind == ROTATION and has_rest:
                    normalize(cython.address(self.near[0]))
                rest += self.width
                chosen: double = -1
                if not has_rest or self._still_error() == NEVER:
                    chosen = self._round_still(budgets[track, 1] if choices else 0)
                if self._still_error() != NEVER:
                    keep[self.first], best = 1, 0 if chosen < 0 else 80
                    for i in range(self.count * self.width):
                        curve[self.base + i] = self.near[i % self.width]
                    for i in range(self.width):
                        out[self.base + i] = self.coded[i]
                    result[track, 0], result[track, 1] = chosen, self._still_error() * bulge
                    result[track, 2] = best
                    continue

                level = self._coarsest(self.budget) if choices else 0
                tried: Py_ssize_t = 0
                while True:
                    if self._round(level, self.count, self.budget):
                        # Every key, every second to fourth, its own choice, or an earlier track's.
                        for way in range(5 + min(lent, LINES)):
                            cost = 0
                            if way == 4:
                                cost = self._fewest_keys() - 2
                                cost = 8 * (cost + min(3 * cost, 12))  # to store the new time line
                            elif way < 4:
                                for key in range(self.count):
                                    self.trial[key] = key % (way + 1) == 0 or key == self.count - 1
                            else:
                                lender = lenders[lent + 4 - way]
                                if self.table[lender, 6] != self.table[track, 6]:
                                    continue
                                for key in range(self.count):
                                    self.trial[key] = keep[self.table[lender, 2] + key]
                            if way < 4 and self.table[track, 6] < 0:
                                continue  # no other track would share it
                            if way == 0 or way == 4 or self._holds():
                                cost += self._cost(level, key_cost)
                                if cost < best:
                                    best, chosen, is_new = cost, level, way == 4
                                    for key in range(self.count):
                                        keep[self.first + key] = self.trial[key]
                        tried += 1
                    if level == 0 or tried == choices:
                        break
                    level = finer(self.kind, level)

                if is_new and self.table[track, 6] >= 0:
                    lenders[lent] = track
                    lent += 1
                self._round(chosen, self.count, NEVER)
                for i in range(self.count * self.width):
                    out[self.base + i] = self.coded[i]
                result[track, 0], result[track, 2] = chosen, best
                result[track, 1] = self._play(keep, curve) * bulge
        return kept.view(bool), stored, played, results

    @cython.cfunc
    @cython.nogil
    def _open(self, track: Py_ssize_t) -> cython.void:
        self.kind, self.steps = self.table[track, 0], self.table[track, 1] != 0
        self.first, self.count = self.table[track, 2], self.table[track, 3]
        self.base, self.width = self.table[track, 4], self.table[track, 5]
        for i in range(self.count * self.width):
            self.exact[i] = self.values[self.base + i]
        if self.kind == ROTATION and self.budget >= 0:
            for key in range(self.count):
                normalize(cython.address(self.exact[4 * key]))

    @cython.cfunc
    @cython.nogil
    def _least_cosine(self) -> double:
        """Of half the turn from one key to the next. It is 1 for a track that never slerps."""
        least: double = 1
        for key in range(self.count - 1 if self.kind == ROTATION and not self.steps else 0):
            at = cython.address(self.exact[4 * key])
            least = min(least, fabs(dot(at, at + 4)))
        return least

    @cython.cfunc
    @cython.nogil
    def _most_error(self, least_cosine: double) -> double:
        return least_cosine / 2 if self.kind == ROTATION and not self.steps else NEVER

    @cython.cfunc
    @cython.nogil
    def _set_budget(self, budget: double) -> double:
        """Returns how many times larger an error can be between two keys than at them."""
        least: double = self._least_cosine()
        budget = min(budget, self._most_error(least))
        bulge: double = sqrt(2 / (1 + least))
        self.budget = budget / bulge
        return bulge

    @cython.cfunc
    @cython.nogil
    def _coarsest(self, budget: double) -> double:
        level: double = coarsest(self.kind)
        while level and step_of(self.kind, level) > 4 * budget:
            level = finer(self.kind, level)
        return level

    @cython.cfunc
    @cython.nogil
    def _round_still(self, budget: double) -> double:
        budget = min(budget, self.budget / 2)
        level: double = self._coarsest(budget / 4)
        while not self._round(level, 1, budget):
            level = finer(self.kind, level)
        return level

    @cython.cfunc
    @cython.nogil
    def _round(self, level: double, count: Py_ssize_t, budget: double) -> bint:
        """The first `count` keys. False if one of them moves further than `budget`."""
        whole: double
        for key in range(count):
            at = key * self.width
            if level and self.kind == ROTATION:
                self._round_rotation(at, level)
            else:
                for i in range(at, at + self.width):
                    self.near[i] = self.exact[i]
                    if level:
                        whole = whole_steps(self.kind, self.exact[i] / level)
                        if fabs(whole) >= 2**23:
                            return False
                        self.near[i] = whole * level
                    self.coded[i] = self.near[i]
            if level and self._error(cython.address(self.near[at]), key) > budget:
                return False
        return True

    @cython.cfunc
    @cython.nogil
    def _round_rotation(self, at: Py_ssize_t, bits: double) -> cython.void:
        largest = largest_of(cython.address(self.exact[at]))
        factor: double = one_of(bits) * (sqrt(2.0) if self.exact[at + largest] > 0 else -sqrt(2.0))
        for i in range(3):
            self.coded[at + i] = rint(self.exact[at + ((largest + 1 + i) & 3)] * factor)
        unfilter(cython.address(self.coded[at]), largest, bits, cython.address(self.near[at]))

    @cython.cfunc
    @cython.nogil
    @cython.inline
    def _error(self, value: cython.p_double, key: Py_ssize_t) -> double:
        source = cython.address(self.exact[key * self.width])
        total: double = 0
        if self.kind == ROTATION:  # the furthest that it moves a point at a distance of one
            sign: double = 1 if dot(value, source) >= 0 else -1
            for i in range(4):
                total += (sign * value[i] - source[i]) * (sign * value[i] - source[i])
            return 2 * sqrt(total)
        if self.kind == TRANSLATION:
            for i in range(3):
                total += (value[i] - source[i]) * (value[i] - source[i])
            return sqrt(total)
        for i in range(self.width):
            total = max(total, fabs(value[i] - source[i]))
        return total

    @cython.cfunc
    @cython.nogil
    def _still_error(self) -> double:
        """Of holding the first rounded key throughout, unless that is over the budget."""
        worst: double = 0
        for key in range(self.count):
            error = self._error(cython.address(self.near[0]), key)
            if not error <= self.budget:
                return NEVER
            worst = max(worst, error)
        return worst

    @cython.cfunc
    @cython.nogil
    @cython.inline
    def _mix(self, start: Py_ssize_t, end: Py_ssize_t, key: Py_ssize_t) -> cython.void:
        """Into `blend`: what plays at the time of `key`, with no key between the other two."""
        a = cython.address(self.near[start * self.width])
        b = cython.address(self.near[end * self.width])
        early: double = self.times[self.first + start]
        share: double = 0
        if not self.steps:
            share = (self.times[self.first + key] - early) / (self.times[self.first + end] - early)
        turns: bint = self.kind == ROTATION and self.budget >= 0
        mix(a, b, share, self.width, turns, cython.address(self.blend[0]))

    @cython.cfunc
    @cython.nogil
    def _spans(self, start: Py_ssize_t, end: Py_ssize_t) -> bint:
        """Whether the keys between these two can go."""
        a = cython.address(self.near[start * self.width])
        b = cython.address(self.near[end * self.width])
        turns: bint = self.kind == ROTATION and not self.steps
        if turns and self.budget >= 0 and end > start + 1 and fabs(dot(a, b)) < WIDEST_TURN:
            return False
        for key in range(start + 1, end):
            self._mix(start, end, key)
            if self.budget >= 0:
                if self._error(cython.address(self.blend[0]), key) > self.budget:
                    return False
                continue
            # Nothing is lost if the key repeats its neighbours, or is on the line between them as
            # nearly as a float32 can be.
            for i in range(self.width):
                value = self.exact[key * self.width + i]
                if self.steps or a[i] == b[i]:
                    if value != a[i]:
                        return False
                elif turns or fabs(self.blend[i] - value) > FLOAT32 * max(fabs(a[i]), fabs(b[i])):
                    return False
        return True

    @cython.cfunc
    @cython.nogil
    def _fewest_keys(self) -> Py_ssize_t:
        """Into `trial`, with both ends."""
        start: Py_ssize_t = 0
        kept: Py_ssize_t = 1
        for key in range(self.count):
            self.trial[key] = key == 0
        while start < self.count - 1:
            good, bad = start + 1, self.count
            while bad > good + 1:
                end = end_to_try(start, good, bad, self.count)
                if self._spans(start, end):
                    good = end
                else:
                    bad = end
            start = good
            self.trial[start] = 1
            kept += 1
        return kept

    @cython.cfunc
    @cython.nogil
    def _holds(self) -> bint:
        start: Py_ssize_t = 0
        for end in range(1, self.count):
            if self.trial[end]:
                if not self._spans(start, end):
                    return False
                start = end
        return True

    @cython.cfunc
    @cython.nogil
    def _cost(self, level: double, key_cost: double) -> double:
        """About how many bits `trial` takes, as differences that are then deflated."""
        total: double = 0
        last: Py_ssize_t = 0
        per_step: double = 1 / level if level and self.kind != ROTATION else 1
        for key in range(self.count):
            if self.trial[key]:
                total += key_cost
                for i in range(self.width):
                    move: double = self.coded[key * self.width + i]
                    move -= self.coded[last * self.width + i]
                    total += bits_of(move * per_step) if level else 24
                last = key
        return total

    @cython.cfunc
    @cython.nogil
    def _play(self, keep: uchar[::1], curve: cython.float[::1]) -> double:
        """Samples the kept keys at every key's time, and returns the worst error."""
        worst: double = 0
        start: Py_ssize_t = 0
        end: Py_ssize_t = 0
        for key in range(self.count):
            value = cython.address(self.near[key * self.width])
            if keep[self.first + key]:
                start, end = key, key + 1
                while end < self.count and not keep[self.first + end]:
                    end += 1
            else:
                self._mix(start, end, key)
                value = cython.address(self.blend[0])
            worst = max(worst, self._error(value, key))
            for i in range(self.width):
                curve[self.base + key * self.width + i] = value[i]
        return worst
