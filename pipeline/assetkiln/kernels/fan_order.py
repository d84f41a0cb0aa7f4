"""Orders triangles for the vertex cache, in linear time.

As in Tipsify (Sander, Nehab and Barczak, 2007), it writes all the remaining triangles around one
vertex, which is a fan, and then chooses the next centre among the vertices in the cache. Here that
choice comes from a table of scores, which tools/tune_order.py makes.

The inner loops use arithmetic in place of `if`, since no predictor can guess their conditions.
"""

import cython
import numpy as np
from cython import Py_ssize_t, const_Py_ssize_t, const_uint, uchar, uint

from assetkiln.kernels.fans import corners_around


def order_fans(
    corners: const_uint[::1],
    ends: const_Py_ssize_t[::1],
    vertex_count: Py_ssize_t,
    scores: const_uint[::1],
) -> np.ndarray:
    """`ends` is the triangle at which each draw ends. No two draws share a vertex.

    `scores` is a (4, 16, 16) table, flattened: by the fans since a vertex was last used, its age in
    the cache, and its unwritten triangles. The low four bits repeat the age. Zero means never.
    """
    result = np.empty(len(corners), np.uint32)
    out: uint[::1] = result
    first: uint[::1]
    around: uint[::1]
    first, around = corners_around(corners, vertex_count + 1)  # The extra one fills an empty cache.
    unwritten: uint[::1] = np.diff(first)
    entered: uint[::1] = np.zeros(vertex_count + 1, np.uint32)  # when it entered the cache
    used: uint[::1] = np.zeros(vertex_count + 1, np.uint32)  # the last fan that it was in
    done: uchar[::1] = np.zeros(len(corners) // 3, np.uint8)
    trail: uint[::1] = np.empty(len(corners) + 1, np.uint32)  # all that have entered the cache
    now: uint = 16
    fans: uint = 0
    miss: uint
    best: uint
    age: uint
    written: Py_ssize_t = 0
    depth: Py_ssize_t = 0
    next_face: Py_ssize_t = 0
    at: Py_ssize_t
    end: Py_ssize_t
    face: Py_ssize_t
    cache = cython.declare(uint[16])
    with cython.nogil:
        for draw in range(ends.shape[0]):
            for age in range(16):
                cache[age] = vertex_count
            while written < 3 * ends[draw]:
                best = 0
                for age in range(1, 15):
                    vertex = cache[(now - age) & 15]
                    row = min(fans - used[vertex], 3) * 16 + age
                    best = max(best, scores[row * 16 + min(unwritten[vertex], 15)])
                centre = cache[(now - (best & 15)) & 15]
                if not best:  # A dead end: go back along the trail, or else start afresh.
                    while depth and not unwritten[trail[depth - 1]]:
                        depth -= 1
                    while not depth and done[next_face]:
                        next_face += 1
                    centre = trail[depth - 1] if depth else corners[3 * next_face]

                fans += 1
                end = first[centre]
                for at in range(first[centre], first[centre + 1]):
                    face = around[end] = around[at] // 3
                    end += done[face] ^ 1
                    done[face] = 1
                for at in range(first[centre], end):
                    face = around[at]
                    for k in range(3):
                        vertex = out[written] = corners[3 * face + k]
                        written += 1
                        unwritten[vertex] -= 1
                        used[vertex] = fans
                        miss = now - entered[vertex] > 14
                        entered[vertex] += (now - entered[vertex]) & -miss
                        trail[depth] = cache[now & 15] = vertex
                        depth += miss
                        now += miss
    return result
