"""The corners around each vertex, and the fans that they form. Corner c is of triangle c // 3."""

import cython
import numpy as np
from cython import Py_ssize_t, const_float, const_int, const_uchar, const_uint, uint

from assetkiln.kernels._corners import onward

_NONE = cython.declare(uint, 0xFFFFFFFF)
_MOST_ACROSS = cython.declare(cython.int, 3)  # faces tried across an edge; a two-sided sheet has 2


def corners_around(
    corners: const_uint[::1], vertex_count: Py_ssize_t
) -> tuple[np.ndarray, np.ndarray]:
    """`first` and `around`: a vertex's corners are `around[first[v] : first[v + 1]]`, in order."""
    starts, listed = np.zeros(vertex_count + 1, np.uint32), np.empty(len(corners), np.uint32)
    first: uint[::1] = starts
    around: uint[::1] = listed
    total: uint = 0
    with cython.nogil:
        for corner in range(corners.shape[0]):
            first[corners[corner]] += 1
        for vertex in range(vertex_count + 1):
            total += first[vertex]
            first[vertex] = total
        for corner in range(corners.shape[0] - 1, -1, -1):
            first[corners[corner]] -= 1
            around[first[corners[corner]]] = corner
    return starts, listed


def number_fans(
    corners: const_uint[::1],
    chosen: const_uchar[::1],
    kinds: const_int[:, :],
    facing: const_float[:, :],
    limit: cython.float,
) -> tuple[np.ndarray, int]:
    """The fan of each corner, and how many there are. A vertex's first fan has its number.

    Only `chosen` vertices are looked into. Two of their corners join across a shared edge if their
    `kinds` (by triangle and corner) are equal and not 0, and if the cosine between their triangles'
    `facing` is at least `limit`.
    """
    first: uint[::1]
    around: uint[::1]
    first, around = corners_around(corners, len(chosen))
    result = np.array(corners)
    fans: uint[::1] = result
    # For the vertex at hand: which of its corners the edge from each neighbour arrives at.
    arrives: uint[::1] = np.empty(len(chosen), np.uint32)
    also: uint[::1] = np.empty(np.diff(first).max(), np.uint32)  # the next with the same edge
    leader: uint[::1] = np.empty(len(also), np.uint32)  # an earlier corner of its fan, or itself
    count: uint = len(chosen)
    own: Py_ssize_t
    other: uint
    with cython.nogil:
        for vertex in range(chosen.shape[0]):
            if not chosen[vertex]:
                continue
            start = first[vertex]
            size: Py_ssize_t = first[vertex + 1] - start
            for own in range(size):
                arrives[corners[onward(around[start + own], 1)]] = _NONE
                arrives[corners[onward(around[start + own], 2)]] = _NONE
            for own in range(size - 1, -1, -1):
                behind = corners[onward(around[start + own], 2)]
                also[own], arrives[behind], leader[own] = arrives[behind], own, own

            for own in range(size):
                a = around[start + own]
                other = arrives[corners[onward(a, 1)]]
                for _ in range(_MOST_ACROSS):
                    if other == _NONE:
                        break
                    b = around[start + other]
                    alike: cython.bint = kinds[a // 3, a % 3] == kinds[b // 3, b % 3] != 0
                    if alike and (limit <= -1 or _is_gentle(facing, a // 3, b // 3, limit)):
                        mine, theirs = _root(leader, own), _root(leader, other)
                        leader[max(mine, theirs)] = min(mine, theirs)
                        break
                    other = also[other]

            for own in range(1, size):
                if leader[own] == own:
                    fans[around[start + own]] = count
                    count += 1
                else:
                    fans[around[start + own]] = fans[around[start + leader[own]]]
    return result, count


@cython.cfunc
@cython.nogil
@cython.inline
def _root(leader: uint[::1], member: uint) -> uint:
    while leader[member] != member:
        leader[member] = leader[leader[member]]
        member = leader[member]
    return member


@cython.cfunc
@cython.nogil
@cython.inline
def _is_gentle(facing: const_float[:, :], a: uint, b: uint, limit: cython.float) -> cython.bint:
    """A sliver takes the normal of one neighbour, and must not join two across a crease."""
    if not (facing[a, 0] or facing[a, 1] or facing[a, 2]):
        return True
    cosine = facing[a, 0] * facing[b, 0] + facing[a, 1] * facing[b, 1] + facing[a, 2] * facing[b, 2]
    return cosine >= limit and (facing[b, 0] != 0 or facing[b, 1] != 0 or facing[b, 2] != 0)
