"""Chooses each track's keys, precision and values, for the least sum of its bits and errors' cost.

`table` is as in keyframes.py, for translations, rotations and scales. The costs are chains.py's
forms, at `moments` that include every key's time: `at` says which that is, for each key. A key's
value may move, so that a straight line cuts less off a curve, or to make up for an error above it.
"""

import cython
import numpy as np
from cython import Py_ssize_t, bint, const_double, const_longlong, double, p_const_double, p_double
from cython.cimports.libc.math import fabs, sqrt

from assetkiln.kernels._forms import between, inner, nearest_point
from assetkiln.kernels._keys import (
    NEVER,
    ROTATION,
    SCALE,
    WIDEST_TURN,
    bits_of,
    coarsest,
    dot,
    end_to_try,
    filter_frame,
    finer,
    mix,
    one_of,
    step_of,
    turn_between,
    unfilter,
    whole_steps,
)

# In bits, once gzipped: the JSON of a track that holds still, and of one that moves.
STILL = cython.declare(double, 40)
MOVING = cython.declare(double, 80)
# A time line is chosen by a stride: every so many keys, only the first (0), or its own choice.
OWN = cython.declare(Py_ssize_t, 4)


@cython.final
@cython.cclass
class Curves:
    table: const_longlong[:, ::1]
    at: const_longlong[::1]
    moments: const_double[::1]
    rests: const_double[:, ::1]
    key_cost: double
    # What `fit` changes. `keep` and `stored` are as keyframes.py returns them.
    samples: double[:, :, :, ::1]  # as in chains.py
    keep: cython.uchar[::1]
    stored: cython.float[::1]
    levels: double[:, ::1]  # for each track: its precision, and where a search starts
    errors: double[:, ::1]  # at each moment
    # The track at hand.
    track: Py_ssize_t
    kind: Py_ssize_t
    first: Py_ssize_t
    count: Py_ssize_t
    is_loop: bint
    forms: p_double
    frames: double[:, ::1]  # for each key, as `filter_frame` gives it
    # The time line at hand.
    line: cython.longlong[::1]
    size: Py_ssize_t
    # For each of its keys: a form in that key's error (12), and its product with the next's (9).
    terms: double[:, ::1]
    constant: double  # the cost if its keys were exact
    codes: double[:, ::1]
    rounding: double  # what the errors of those add to the cost

    def __init__(
        self,
        table: np.ndarray,
        at: np.ndarray,
        moments: np.ndarray,
        rests: np.ndarray,
        key_cost: double,
        results: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    ) -> None:
        self.table, self.at, self.moments = table, at, moments
        self.rests, self.key_cost = rests, key_cost
        self.samples, self.keep, self.stored, self.levels, self.errors = results
        room = int(table[:, 3].max()) + 1
        self.line, self.codes = np.empty(room, np.int64), np.empty((room, 3))
        self.frames, self.terms = np.empty((room, 13)), np.empty((room, 21))

    def fit(
        self, start: Py_ssize_t, forms: double[:, :, ::1], searches: cython.const_uchar[::1]
    ) -> None:
        """The tracks from `start`. Those that it does not search keep their times and precision."""
        with cython.nogil:
            for track in range(start, start + forms.shape[0]):
                self._open(track, cython.address(forms[track - start, 0, 0]))
                level = self.levels[track, 0]
                if searches[track]:
                    level = self.levels[track, 0] = self._search()
                else:
                    self.size = 0
                    for key in range(self.count):
                        self.line[self.size] = key
                        self.size += self.keep[self.first + key]
                    self._gather()
                if level > 0 and self._round(level) == NEVER:
                    level = self.levels[track, 0] = 0
                self._store(level)

    @cython.cfunc
    @cython.nogil
    def _open(self, track: Py_ssize_t, forms: p_double) -> cython.void:
        self.track, self.forms, self.kind = track, forms, self.table[track, 0]
        self.first, self.count = self.table[track, 2], self.table[track, 3]
        start, end = self._value(0), self._value(self.count - 1)
        sign: double = -1 if self.kind == ROTATION and dot(start, end) < 0 else 1  # a whole turn
        self.is_loop = True
        for i in range(self.table[track, 5]):
            self.is_loop &= start[i] == sign * end[i]
        for key in range(self.count):
            filter_frame(self.kind, self._value(key), cython.address(self.frames[key, 0]))

    @cython.cfunc
    @cython.nogil
    def _search(self) -> double:
        """Takes the best time line at the last precision, and returns the best precision on it."""
        level: double = self.levels[self.track, 1]
        least: double = NEVER
        best: Py_ssize_t = 1
        for stride in range(OWN + 1):
            price = self._take_line(stride)
            if price < NEVER and self._gather() and (cost := price + self._round(level)) < least:
                least, best = cost, stride
        price = self._take_line(best)
        self._gather()

        start: double = level
        while level and level != coarsest(self.kind):
            other = level - 1 if self.kind == ROTATION else level * 2
            if not (cost := price + self._round(other)) < least:
                break
            least, level = cost, other
        # One step finer may round just as badly, so it goes on while there is much to be gained.
        other = level if level == start else 0
        while other:
            other = finer(self.kind, other)
            if (cost := price + self._round(other)) < least or least == NEVER:
                least, level = cost, other
            elif cost - self.rounding > least - 3 * self.size:
                break
        self.levels[self.track, 1] = level or start
        if self._cost_at_rest() <= least:
            self.size, self.line[0] = 1, 0
            return -1
        return level

    @cython.cfunc
    @cython.nogil
    def _take_line(self, stride: Py_ssize_t) -> double:
        """Returns its price in bits. Other tracks are likely to share one that is not its own."""
        is_shared: bint = self.table[self.track, 6] >= 0
        self.size, self.line[0] = 1, 0
        if stride == 0:
            return STILL
        if stride == OWN:
            self._take_own_line()
        elif stride == 1 or (is_shared and not self.table[self.track, 1]):
            for key in range(1, self.count):
                self.line[self.size] = key
                self.size += key % stride == 0 or key == self.count - 1
            if is_shared:
                return MOVING + 4 * (stride > 1)
        else:
            return NEVER
        return MOVING + 8 * (self.size - 2 + min(3 * (self.size - 2), 12))

    @cython.cfunc
    @cython.nogil
    def _take_own_line(self) -> cython.void:
        start: Py_ssize_t = 0
        while start < self.count - 1:
            good, bad = start + 1, self.count
            while bad > good + 1:
                end = end_to_try(start, good, bad, self.count)
                if self._spans(start, end):
                    good = end
                else:
                    bad = end
            self.line[self.size] = start = good
            self.size += 1

    @cython.cfunc
    @cython.nogil
    def _spans(self, start: Py_ssize_t, end: Py_ssize_t) -> bint:
        """On a parabola, spans are best whose error costs half as much again as a key does."""
        if self._is_too_wide(start, end):
            return False
        error = cython.declare(double[3])
        left: double = 1.5 * (16 + self.key_cost)
        for moment in range(self.at[self.first + start] + 1, self.at[self.first + end]):
            self._sag(start, end, moment, error)
            left -= between(error, self.forms + 12 * moment, error)
            if left < 0:
                return False
        return True

    @cython.cfunc
    @cython.nogil
    def _cost_at_rest(self) -> double:
        error = cython.declare(double[3])
        total: double = 0
        for moment in range(self.moments.shape[0]):
            self._error(cython.address(self.rests[self.track, 0]), moment, error)
            form = self.forms + 12 * moment
            total += between(error, form, error) + 2 * inner(form + 9, error)
        return total

    @cython.cfunc
    @cython.nogil
    def _gather(self) -> bint:
        """From the moments' forms to the keys'. False if the line cannot be used."""
        error = cython.declare(double[3])
        self.constant = 0
        for i in range(21):
            self.terms[0, i] = 0
        for place in range(self.size):
            start, end = self.line[place], self.line[min(place + 1, self.size - 1)]
            if self._is_too_wide(start, end):
                return False
            own = cython.address(self.terms[place, 0])
            following = own + 21
            for i in range(21):
                following[i] = 0
            for moment in range(self._moment_of(place), self._moment_of(place + 1)):
                form = self.forms + 12 * moment
                if moment == self.at[self.first + start]:
                    for i in range(12):
                        own[i] += form[i]
                    continue
                share = self._sag(start, end, moment, error)
                for i in range(3):
                    pull = inner(form + 3 * i, error) + form[9 + i]
                    self.constant += error[i] * (pull + form[9 + i])
                    own[9 + i] += (1 - share) * pull
                    following[9 + i] += share * pull
                for i in range(9):
                    own[i] += (1 - share) * (1 - share) * form[i]
                    own[12 + i] += (1 - share) * share * form[i]
                    following[i] += share * share * form[i]
        return True

    @cython.cfunc
    @cython.nogil
    def _round(self, level: double) -> double:
        """Into `codes`, each key given the one before it. Returns the cost, bits and all."""
        total: double = self.constant + self.size * self.key_cost
        self.rounding = 0
        if not level:
            return total + 24 * self.size * self.table[self.track, 5]
        step: double = step_of(self.kind, level)
        most: double = one_of(level) if self.kind == ROTATION else 2**23 - 1
        error = cython.declare(double[3])
        pull = cython.declare(double[3])
        form = cython.declare(double[12])
        for place in range(self.size):
            own, codes = cython.address(self.terms[place, 0]), cython.address(self.codes[place, 0])
            frame = cython.address(self.frames[self.line[place], 0])
            with_previous = own - 9
            for i in range(3):
                pull[i] = own[9 + i] + (inner(with_previous + 3 * i, error) if place else 0)
            if self.is_loop and 0 < place == self.size - 1:
                for i in range(3):
                    codes[i] = self.codes[0, i]
            elif self.kind == SCALE:  # where 0 and 1 must stay exact
                for i in range(3):
                    codes[i] = whole_steps(SCALE, frame[9 + i] / step)
            else:
                for i in range(12):  # as though the next key will move as this one does
                    form[i] = own[i] + own[12 + i] if i < 9 else pull[i - 9]
                for i in range(12 if self.is_loop and place == 0 < self.size - 1 else 0):
                    form[i] += self.terms[self.size - 1, i]
                nearest_point(form, frame, step, codes)

            for i in range(3):
                if self.kind != ROTATION and not fabs(codes[i]) <= most:
                    return NEVER
                codes[i] = min(codes[i], most) if codes[i] > -most else -most
                total += bits_of(codes[i] - (codes[i - 3] if place else 0))
                form[i] = codes[i] * step - frame[9 + i]
            for i in range(3):
                error[i] = form[0] * frame[i] + form[1] * frame[3 + i] + form[2] * frame[6 + i]
            self.rounding += between(error, own, error) + 2 * inner(pull, error)
        return total + self.rounding if total + self.rounding < NEVER else NEVER

    @cython.cfunc
    @cython.nogil
    def _store(self, level: double) -> cython.void:
        near, width = cython.address(self.samples[1, self.track, 0, 0]), self.table[self.track, 5]
        for key in range(self.count):
            self.keep[self.first + key] = 0
        for place in range(self.size):
            key = self.line[place]
            self.keep[self.first + key] = 1
            value = near + 4 * self.at[self.first + key]
            coded = cython.address(self.stored[self.table[self.track, 4] + key * width])
            if level <= 0:
                for i in range(width):
                    value[i] = self.rests[self.track, i] if level else self._value(key)[i]
            elif self.kind == ROTATION:
                for i in range(3):
                    coded[i] = self.codes[place, i]
                unfilter(coded, cython.cast(Py_ssize_t, self.frames[key, 12]), level, value)
            else:
                for i in range(3):
                    coded[i] = value[i] = self.codes[place, i] * level + 0.0

        error = cython.declare(double[3])
        for place in range(self.size):
            start, end = self.line[place], self.line[min(place + 1, self.size - 1)]
            a, b = near + 4 * self.at[self.first + start], near + 4 * self.at[self.first + end]
            for moment in range(self._moment_of(place), self._moment_of(place + 1)):
                if moment != self.at[self.first + start]:
                    share = self._share(start, end, moment)
                    mix(a, b, share, width, self.kind == ROTATION, near + 4 * moment)
                self._error(near + 4 * moment, moment, error)
                self.errors[self.track, moment] = sqrt(inner(error, error))

    @cython.cfunc
    @cython.nogil
    @cython.inline
    def _value(self, key: Py_ssize_t) -> p_double:
        return cython.address(self.samples[0, self.track, self.at[self.first + key], 0])

    @cython.cfunc
    @cython.nogil
    @cython.inline
    def _moment_of(self, place: Py_ssize_t) -> Py_ssize_t:
        """At which that key of the line takes over. The first and the last hold to the ends."""
        if place == self.size:
            return self.moments.shape[0]
        return self.at[self.first + self.line[place]] if place else 0

    @cython.cfunc
    @cython.nogil
    @cython.inline
    def _is_too_wide(self, start: Py_ssize_t, end: Py_ssize_t) -> bint:
        turns: bint = self.kind == ROTATION and not self.table[self.track, 1] and end > start + 1
        return turns and fabs(dot(self._value(start), self._value(end))) < WIDEST_TURN

    @cython.cfunc
    @cython.nogil
    @cython.inline
    def _share(self, start: Py_ssize_t, end: Py_ssize_t, moment: Py_ssize_t) -> double:
        if self.table[self.track, 1] or start == end or moment <= self.at[self.first + start]:
            return 0
        early: double = self.moments[self.at[self.first + start]]
        return (self.moments[moment] - early) / (self.moments[self.at[self.first + end]] - early)

    @cython.cfunc
    @cython.nogil
    @cython.inline
    def _sag(self, start: Py_ssize_t, end: Py_ssize_t, moment: Py_ssize_t, out: p_double) -> double:
        """The error at that moment, with no key between those two. Returns how far along it is."""
        blend = cython.declare(double[4])
        share = self._share(start, end, moment)
        mix(self._value(start), self._value(end), share, 4, self.kind == ROTATION, blend)
        self._error(blend, moment, out)
        return share

    @cython.cfunc
    @cython.nogil
    @cython.inline
    def _error(self, value: p_const_double, moment: Py_ssize_t, out: p_double) -> cython.void:
        exact = cython.address(self.samples[0, self.track, moment, 0])
        if self.kind == ROTATION:
            turn_between(exact, value, 1 if dot(value, exact) >= 0 else -1, out)
        else:
            for i in range(3):
                out[i] = value[i] - exact[i]
