"""Hashing, numbering and fetching the rows of arrays, seen as 32-bit words."""

import cython
import numpy as np
from cython import Py_ssize_t, const_uint, const_ulonglong, uint, ulonglong

_ODD = cython.declare(ulonglong, 0x1E3779B97F4A7C15)


def mix_rows(words: const_uint[:, :], hashes: ulonglong[::1]) -> None:
    """Mix each row into its hash."""
    mixed: ulonglong
    with cython.nogil:
        for row in range(words.shape[0]):
            mixed = hashes[row]
            for column in range(words.shape[1]):
                mixed = (mixed ^ words[row, column]) * _ODD
                mixed ^= mixed >> 32
            hashes[row] = mixed


def take_rows(words: const_uint[:, :], rows: const_uint[::1]) -> np.ndarray:
    """`words[rows]`. NumPy calls `memmove` for each row of 12 bytes, and widens the indices."""
    result = np.empty((len(rows), words.shape[1]), np.uint32)
    out: uint[:, ::1] = result
    with cython.nogil:
        for row in range(rows.shape[0]):
            source = rows[row]
            for column in range(words.shape[1]):
                out[row, column] = words[source, column]
    return result


def rows_equal(words: const_uint[:, :], twins: const_uint[::1]) -> bool:
    """Whether each row equals the one that `twins` names."""
    difference: uint = 0
    with cython.nogil:
        for row in range(words.shape[0]):
            for column in range(words.shape[1]):
                difference |= words[row, column] ^ words[twins[row], column]
    return not difference


def number_indices(indices: const_uint[::1], limit: Py_ssize_t) -> tuple[np.ndarray, np.ndarray]:
    """A number for each index below `limit`, by first appearance, and the index of each number.

    Only the entries in use are touched, so a small part of a large mesh costs its own size.
    """
    distinct = np.empty(min(len(indices), limit) + 1, np.uint32)
    found: uint[::1] = distinct
    unseen: cython.uchar[::1] = np.empty(limit, np.uint8)
    numbers: uint[::1] = np.empty(limit, np.uint32)
    count: Py_ssize_t = 0
    with cython.nogil:
        for at in range(indices.shape[0]):
            unseen[indices[at]] = 1
        for at in range(indices.shape[0]):
            index = found[count] = indices[at]
            count += unseen[index]  # An `if` would be mispredicted for each new vertex.
            unseen[index] = 0
        for at in range(count):
            numbers[found[at]] = at
    return look_up(numbers, indices), distinct[:count]


def number_hashes(hashes: const_ulonglong[::1]) -> tuple[np.ndarray, np.ndarray]:
    """A number for each hash, by first appearance, and the hash of each number."""
    result, distinct = np.empty(len(hashes), np.uint32), np.empty(len(hashes), np.uint64)
    numbers: uint[::1] = result
    found: ulonglong[::1] = distinct
    table: uint[::1] = np.zeros(2 << len(result).bit_length(), np.uint32)  # numbers, from 1
    mask: ulonglong = len(table) - 1
    count: uint = 0
    with cython.nogil:
        for at in range(hashes.shape[0]):
            slot = hashes[at] & mask
            while table[slot] and found[table[slot] - 1] != hashes[at]:
                slot = (slot + 1) & mask
            if not table[slot]:
                found[count] = hashes[at]
                count += 1
                table[slot] = count
            numbers[at] = table[slot] - 1
    return result, distinct[:count]


def first_places(numbers: const_uint[::1], count: Py_ssize_t) -> np.ndarray:
    """Where each number below `count` first appears, or 2**32 - 1 if it never does."""
    result = np.full(count, 0xFFFFFFFF, np.uint32)
    out: uint[::1] = result
    with cython.nogil:
        for at in range(numbers.shape[0] - 1, -1, -1):
            out[numbers[at]] = at
    return result


def look_up(table: const_uint[::1], indices: const_uint[::1]) -> np.ndarray:
    """`table[indices]`, without NumPy's 64-bit copy of the indices."""
    result = np.empty(len(indices), np.uint32)
    out: uint[::1] = result
    with cython.nogil:
        for at in range(indices.shape[0]):
            out[at] = table[indices[at]]
    return result


def flat_triangles(corners: const_uint[::1]) -> np.ndarray:
    """The triangles that have one vertex twice."""
    result = np.empty(len(corners) // 3, np.intp)
    out: Py_ssize_t[::1] = result
    count: Py_ssize_t = 0
    with cython.nogil:
        for face in range(out.shape[0]):
            a, b, c = corners[3 * face], corners[3 * face + 1], corners[3 * face + 2]
            if a == b or b == c or c == a:
                out[count] = face
                count += 1
    return result[:count]
