"""What an error in each track costs, given the errors of the tracks that are above it.

The cost at a moment is a sum over the nodes: a weight, times the mean square of how far the corners
of the node's box are off. For a small error `e` in one track that is `e H e + 2 g e`, plus a
constant. `H` knows that a limb may twist further than it may swing, and `g` that an elbow can
make up for a shoulder. Arrays are as in poses.py, but with moments on the second axis.
"""

import cython
import numpy as np
from cython import Py_ssize_t, const_double, const_longlong, double, p_const_double, p_double

from assetkiln.kernels._keys import ROTATION, TRANSLATION
from assetkiln.kernels._matrices import compose, furthest_corner, multiply


@cython.final
@cython.cclass
class Chains:
    parents: const_longlong[::1]
    columns: const_longlong[:, ::1]
    is_matrix: cython.const_uchar[::1]
    rests: const_double[:, :, :, ::1]  # exact, and as stored
    boxes: const_double[:, :, ::1]
    samples: const_double[:, :, :, ::1]  # exact, and as stored so far
    local: double[:, :, ::1]  # exact
    worlds: double[:, :, :, ::1]  # exact, and as stored
    masses: double[:, :, ::1]  # (4, 4): the weighted second moments of all that a node carries

    def __init__(
        self,
        parents: np.ndarray,
        columns: np.ndarray,
        is_matrix: np.ndarray,
        rests: np.ndarray,
        boxes: np.ndarray,
        samples: np.ndarray,
    ) -> None:
        self.parents, self.columns, self.is_matrix = parents, columns, is_matrix
        self.rests, self.boxes, self.samples = rests, boxes, samples
        shape = len(parents), samples.shape[2]
        self.local, self.masses = np.empty((*shape, 12)), np.empty((*shape, 16))
        self.worlds = np.empty((2, *shape, 12))
        with cython.nogil:
            for node in range(self.local.shape[0]):
                for moment in range(self.local.shape[1]):
                    local = cython.address(self.local[node, moment, 0])
                    self._local(0, node, moment, local)
                    self._under(
                        0, node, moment, local, cython.address(self.worlds[0, node, moment, 0])
                    )

    def weigh(self, weights: const_double[:, ::1], rigid: const_double[:, ::1]) -> None:
        """`rigid` is how much of each node's load its parent feels: of its spread, and of its sum.

        A joint that has many keys can turn its load back, and so leaves its parent less to do.
        """
        box = cython.declare(double[16])
        centre = cython.declare(double[4])
        own = cython.declare(double[16])
        half = cython.declare(double[16])
        with cython.nogil:
            for node in range(self.local.shape[0]):
                for i in range(4):
                    centre[i] = self.boxes[node, 0, i] if i < 3 else 1
                for i in range(16):
                    box[i] = centre[i // 4] * centre[i % 4]
                for i in range(3):
                    box[5 * i] += self.boxes[node, 1, i] * self.boxes[node, 1, i]
                for moment in range(self.local.shape[1]):
                    for i in range(16):
                        self.masses[node, moment, i] = weights[node, moment] * box[i]
            for node in range(self.local.shape[0] - 1, -1, -1):
                for moment in range(self.local.shape[1] if self.parents[node] >= 0 else 0):
                    local = cython.address(self.local[node, moment, 0])
                    for i in range(16):
                        own[i] = self.masses[node, moment, i] * rigid[node, i == 15]
                    above = cython.address(self.masses[self.parents[node], moment, 0])
                    _times_mass(local, own, half)
                    for i in range(4):
                        half[12 + i] = own[12 + i]
                        for j in range(3):
                            above[4 * i + j] += _inner(half + 4 * i, local + 4 * j, 4)
                        above[4 * i + 3] += half[4 * i + 3]

    def describe(
        self,
        nodes: const_longlong[::1],
        kind: Py_ssize_t,
        stiffness: const_double[:, ::1],
        forms: double[:, :, ::1],
    ) -> None:
        """For those nodes' tracks of one kind: at each moment, the three rows of `H`, and `g`.

        Their parents have been placed. The error of a rotation is about its parent's axes.
        `stiffness` is what each track's error costs by itself, whatever it moves.
        """
        local = cython.declare(double[12])
        apart = cython.declare(double[12])
        change = cython.declare(double[12])
        weighted = cython.declare(double[12])
        moves = cython.declare(double[36])  # of the node's world matrix, for each part of `e`
        with cython.nogil:
            for row in range(nodes.shape[0]):
                node = nodes[row]
                for moment in range(self.local.shape[1]):
                    self._local(1, node, moment, local)
                    self._under(1, node, moment, local, apart)
                    for i in range(12):
                        apart[i] -= self.worlds[0, node, moment, i]
                    for axis in range(3):
                        self._change(node, moment, kind, axis, change)
                        self._turned(node, moment, change, moves + 12 * axis)
                    form = cython.address(forms[row, moment, 0])
                    for axis in range(3):
                        mass = cython.address(self.masses[node, moment, 0])
                        _times_mass(moves + 12 * axis, mass, weighted)
                        for other in range(axis + 1):
                            form[3 * axis + other] = _inner(weighted, moves + 12 * other, 12)
                            form[3 * other + axis] = form[3 * axis + other]
                        form[4 * axis] += stiffness[self.columns[node, kind], moment]
                        form[9 + axis] = _inner(weighted, apart, 12)

    def place(self, first: Py_ssize_t, end: Py_ssize_t, strays: double[:, ::1]) -> None:
        """Poses those nodes as they are stored, and says how far each is off at each moment."""
        local = cython.declare(double[12])
        with cython.nogil:
            for node in range(first, end):
                box = cython.address(self.boxes[node, 0, 0])
                for moment in range(self.local.shape[1]):
                    world = cython.address(self.worlds[1, node, moment, 0])
                    self._local(1, node, moment, local)
                    self._under(1, node, moment, local, world)
                    exact = cython.address(self.worlds[0, node, moment, 0])
                    strays[node, moment] = furthest_corner(exact, world, box)

    @cython.cfunc
    @cython.nogil
    @cython.inline
    def _part(
        self, side: Py_ssize_t, node: Py_ssize_t, moment: Py_ssize_t, kind: Py_ssize_t
    ) -> p_const_double:
        if self.columns[node, kind] < 0:
            return cython.address(self.rests[side, node, kind, 0])
        return cython.address(self.samples[side, self.columns[node, kind], moment, 0])

    @cython.cfunc
    @cython.nogil
    @cython.inline
    def _local(
        self, side: Py_ssize_t, node: Py_ssize_t, moment: Py_ssize_t, out: p_double
    ) -> cython.void:
        move = self._part(side, node, moment, 0)
        if self.is_matrix[node]:
            for i in range(12):
                out[i] = move[i]
        else:
            turn, scale = self._part(side, node, moment, 1), self._part(side, node, moment, 2)
            compose(move, turn, scale, out)

    @cython.cfunc
    @cython.nogil
    @cython.inline
    def _under(
        self, side: Py_ssize_t, node: Py_ssize_t, moment: Py_ssize_t, local: p_double, out: p_double
    ) -> cython.void:
        if self.parents[node] >= 0:
            multiply(cython.address(self.worlds[side, self.parents[node], moment, 0]), local, out)
        else:
            for i in range(12):
                out[i] = local[i]

    @cython.cfunc
    @cython.nogil
    @cython.inline
    def _turned(
        self, node: Py_ssize_t, moment: Py_ssize_t, change: p_double, out: p_double
    ) -> cython.void:
        """From a change in a node's matrix to the change in its world matrix."""
        self._under(0, node, moment, change, out)
        for row in range(3 if self.parents[node] >= 0 else 0):
            out[4 * row + 3] -= self.worlds[0, self.parents[node], moment, 4 * row + 3]

    @cython.cfunc
    @cython.nogil
    @cython.inline
    def _change(
        self,
        node: Py_ssize_t,
        moment: Py_ssize_t,
        kind: Py_ssize_t,
        axis: Py_ssize_t,
        out: p_double,
    ) -> cython.void:
        """In a node's matrix, for a unit of error on one axis."""
        for i in range(12):
            out[i] = 0
        if kind == TRANSLATION:
            out[4 * axis + 3] = 1
        elif kind == ROTATION:
            after, before = 4 * ((axis + 1) % 3), 4 * ((axis + 2) % 3)
            for i in range(3):
                out[after + i] = -self.local[node, moment, before + i]
                out[before + i] = self.local[node, moment, after + i]
        else:
            scale = cython.declare(double[3])
            for i in range(3):
                scale[i] = i == axis
            compose(out, self._part(0, node, moment, ROTATION), scale, out)
            for i in range(3):
                out[4 * i + 3] = 0


@cython.cfunc
@cython.nogil
@cython.inline
def _times_mass(matrix: p_const_double, mass: p_const_double, out: p_double) -> cython.void:
    for row in range(3):
        for i in range(4):
            out[4 * row + i] = _inner(matrix + 4 * row, mass + 4 * i, 4)


@cython.cfunc
@cython.nogil
@cython.inline
def _inner(a: p_const_double, b: p_const_double, size: Py_ssize_t) -> double:
    total: double = 0
    for i in range(size):
        total += a[i] * b[i]
    return total
