"""Orders triangles so that meshoptimizer's codecs store them, and their vertices, in few bytes.

A triangle is cheap if it is across one of the last 15 edges, and a vertex is cheap if it is like
the one before it. So the next triangle is taken from across those edges, by how little its new
vertex differs and by how few triangles are left around its corners, which leaves no holes. When a
surface ends, the next starts at a vertex nearby: in a hard-edged model, often at the same place.
"""

import cython
import numpy as np
from cython import Py_ssize_t, const_Py_ssize_t, const_uchar, const_uint, longlong, uchar, uint

from assetkiln.kernels._corners import onward
from assetkiln.kernels.fans import corners_around

ROW = 32  # the bytes of a vertex that are compared
_NEIGHBOURS = cython.declare(Py_ssize_t, 8)  # that are tried as a start, on each side
_MOST_CORNERS = cython.declare(Py_ssize_t, 16)  # that are looked at around a vertex


@cython.final
@cython.cclass
class Walk:
    """Each draw has a range of vertices to itself, and these are all used.

    `nearby` is the vertices, draw by draw, in an order that keeps near ones together.
    """

    corners: const_uint[::1]
    rows: const_uchar[:, ::1]
    nearby: const_uint[::1]
    places: uint[::1]  # of each vertex in `nearby`, from 1
    skips: uint[:, ::1]  # downward and upward, from a place towards the next unwritten vertex
    first: uint[::1]
    around: uint[::1]
    left: uint[::1]  # the unwritten triangles at each vertex
    done: uchar[::1]
    fronts: longlong[::1]  # for each written edge, the far corner of the triangle across it, or -1
    depth: Py_ssize_t
    out: uint[::1]
    written: Py_ssize_t
    last: uint  # the newest vertex

    def __init__(self, corners: np.ndarray, rows: np.ndarray, nearby: np.ndarray) -> None:
        self.corners, self.rows, self.nearby = corners, rows, nearby
        self.first, self.around = corners_around(corners, len(rows))
        self.left = np.diff(self.first)
        places, steps = np.empty(len(rows), np.uint32), np.arange(len(rows) + 2, dtype=np.uint32)
        places[nearby] = steps[1 : len(rows) + 1]
        self.places, self.skips = places, np.stack([steps, steps])
        self.done = np.zeros(len(corners) // 3, np.uint8)
        self.fronts = np.empty(len(corners), np.int64)

    def order(self, ends: const_Py_ssize_t[::1]) -> tuple[np.ndarray, np.ndarray]:
        """`ends` is the triangle at which each draw ends. Also says which start a surface."""
        result = np.empty(self.corners.shape[0], np.uint32)
        starts = np.zeros(self.done.shape[0], np.uint8)
        is_start: uchar[::1] = starts
        self.out = result
        face: Py_ssize_t
        with cython.nogil:
            for draw in range(ends.shape[0]):
                face = self.written // 3
                self.last, self.depth = self.corners[self.written], 0
                while self.written < 3 * ends[draw]:
                    corner = self._across_a_recent_edge()
                    if corner >= 0:
                        self._write(corner, 2)
                        continue
                    while self.depth and not self._is_open(self.fronts[self.depth - 1]):
                        self.depth -= 1
                    while self.done[face]:
                        face += 1
                    if self.depth:
                        self._write(self.fronts[self.depth - 1], 3)
                    else:
                        is_start[self.written // 3] = 1
                        self._write(self._new_surface(3 * face, 3 * ends[draw]), 3)
        return result.reshape(-1, 3), starts.view(bool)

    @cython.cfunc
    @cython.nogil
    def _across_a_recent_edge(self) -> Py_ssize_t:
        """The weights were fitted to the gzipped size of real models."""
        best: Py_ssize_t = -1
        least: Py_ssize_t = 2**30
        for age in range(min(self.depth, 15)):
            corner = self.fronts[self.depth - 1 - age]
            if self._is_open(corner):
                a, b = self._left_at(onward(corner, 1)), self._left_at(onward(corner, 2))
                cost: Py_ssize_t = 2 * (age + a + b) + 13 * (age > 1) + 15 * min(a, b)
                cost += 10 * self._left_at(corner)
                if cost < least:
                    vertex = self.corners[corner]
                    cost += self._difference(vertex, self.last) if self._is_new(vertex) else 4
                    if cost < least:
                        best, least = corner, cost
        return best

    @cython.cfunc
    @cython.nogil
    def _new_surface(self, start: Py_ssize_t, end: Py_ssize_t) -> Py_ssize_t:
        """The last corner of its first triangle. The draw's unwritten corners are in that range."""
        best: Py_ssize_t = start
        least: Py_ssize_t = self._cost_of_start(start)
        for side in range(2):
            place: uint = self.places[self.last]
            for _ in range(_NEIGHBOURS):
                place += 2 * side - 1
                while self.skips[side, place] != place:
                    self.skips[side, place] = self.skips[side, self.skips[side, place]]
                    place = self.skips[side, place]
                if not 0 < place <= self.nearby.shape[0]:
                    break
                at: Py_ssize_t = self.first[self.nearby[place - 1]]
                if not start <= self.around[at] < end:
                    break
                for i in range(min(self.left[self.nearby[place - 1]], _MOST_CORNERS)):
                    cost = self._cost_of_start(self.around[at + i])
                    if cost < least:
                        best, least = self.around[at + i], cost
        return onward(best, 2)

    @cython.cfunc
    @cython.nogil
    def _cost_of_start(self, corner: Py_ssize_t) -> Py_ssize_t:
        cost: Py_ssize_t = 0
        before: uint = self.last
        for step in range(3):
            vertex = self.corners[onward(corner, step)]
            cost += 5 * self._left_at(onward(corner, step))
            if self._is_new(vertex):
                cost += self._difference(vertex, before)
                before = vertex
        return cost

    @cython.cfunc
    @cython.nogil
    def _write(self, last: Py_ssize_t, new_edges: Py_ssize_t) -> cython.void:
        """The triangle that ends at that corner."""
        self.done[last // 3] = 1
        for step in range(1, 4):
            vertex = self.out[self.written] = self.corners[onward(last, step)]
            self.written += 1
            self.left[vertex] -= 1
            if self._is_new(vertex):
                place = self.places[vertex]
                self.last, self.skips[0, place], self.skips[1, place] = vertex, place - 1, place + 1
        for step in range(4 - new_edges, 4):
            start, end = self.corners[onward(last, step)], self.corners[onward(last, step + 1)]
            self.fronts[self.depth] = self._across(start, end)
            self.depth += 1

    @cython.cfunc
    @cython.nogil
    def _across(self, start: uint, end: uint) -> Py_ssize_t:
        """The far corner of an unwritten triangle that has the edge the other way round."""
        if not (self.left[start] and self.left[end]):
            return -1
        step: Py_ssize_t = 1
        if self.first[start + 1] - self.first[start] < self.first[end + 1] - self.first[end]:
            start, end, step = end, start, 2
        for at in range(self.first[end], min(self.first[end + 1], self.first[end] + _MOST_CORNERS)):
            corner: Py_ssize_t = self.around[at]
            if self.corners[onward(corner, step)] == start and not self.done[corner // 3]:
                return onward(corner, 3 - step)
        return -1

    @cython.cfunc
    @cython.nogil
    @cython.inline
    def _difference(self, a: uint, b: uint) -> cython.int:
        """Once gzipped, a large change in a byte costs little more than a small one."""
        ours, theirs = cython.address(self.rows[a, 0]), cython.address(self.rows[b, 0])
        total: cython.int = 0
        for i in range(32):  # ROW, in a form that the compiler can unroll
            up: uchar = ours[i] - theirs[i]
            down: uchar = theirs[i] - ours[i]
            total += min(up, down, cython.cast(uchar, 4))
        return total

    @cython.cfunc
    @cython.nogil
    @cython.inline
    def _is_new(self, vertex: uint) -> cython.bint:
        return self.skips[0, self.places[vertex]] == self.places[vertex]

    @cython.cfunc
    @cython.nogil
    @cython.inline
    def _is_open(self, corner: Py_ssize_t) -> cython.bint:
        return corner >= 0 and not self.done[corner // 3]

    @cython.cfunc
    @cython.nogil
    @cython.inline
    def _left_at(self, corner: Py_ssize_t) -> Py_ssize_t:
        return min(self.left[self.corners[corner]], 6)
