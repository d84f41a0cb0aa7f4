"""Unit vectors as two numbers, and a normal with its tangent as one 32-bit word.

include/kmesh.hlsli undoes both. Arrays here are (components, rows).
"""

import math

import numpy as np

from assetkiln.mesh.arrays.batch import Runs
from assetkiln.mesh.quantize.rounding import longest
from assetkiln.mesh.scene import Array, Floats

FRAME_HIGH = 511  # a frame's normal is two integers in -511..511, so that the axes are exact
_TURN = 1024  # steps of a frame's tangent around its normal


def unit(vectors: Floats) -> Floats:
    scaled: Floats = vectors / np.sqrt(np.einsum("ij,ij->j", vectors, vectors))
    return scaled


def widest_angle(first: Floats, second: Floats, runs: Runs) -> Array:
    """In degrees, between unit vectors. It is taken from the chord, as a cosine is too coarse."""
    angles: Array = np.degrees(2 * np.arcsin(np.minimum(longest(first - second, runs) / 2, 1)))
    return angles


def to_square(vectors: Floats, high: int) -> Floats:
    """The octahedral map, onto -high..high, not yet rounded."""
    sizes = np.abs(vectors)
    scale = high / (sizes[0] + sizes[1] + sizes[2])
    # The lower half folds outward: each coordinate grows by how far below the middle it is.
    square: Floats = np.copysign((sizes[:2] - np.minimum(vectors[2], 0)) * scale, vectors[:2])
    return square


def from_square(square: Floats, high: int) -> Floats:
    vectors = np.empty((3, square.shape[1]), np.float32)
    sizes = np.abs(square)
    vectors[2] = high - sizes[0] - sizes[1]
    sizes += np.minimum(vectors[2], 0)
    np.copysign(sizes, square, out=vectors[:2])
    return unit(vectors)


def nearest_on_square(vectors: Floats, high: int) -> Floats:
    """The best of the four integer points around each unit vector. Rounding is a third worse."""
    floor = np.floor(to_square(vectors, high))
    best, closest = floor, np.full(floor.shape[1], np.inf, np.float32)
    for corner in np.array([[0, 0], [0, 1], [1, 0], [1, 1]], np.float32):
        candidate = np.clip(floor + corner[:, None], -high, high)
        chords = from_square(candidate, high) - vectors
        distances = np.einsum("ij,ij->j", chords, chords)
        best = np.where(distances < closest, candidate, best)
        np.minimum(closest, distances, out=closest)
    return best


def to_frames(normals: Floats, tangents: Floats) -> Array:
    """Words of 10:10:10:2 bits: the normal, the tangent's angle around it, and its sign."""
    square = np.rint(to_square(normals, FRAME_HIGH))
    along, across = (
        np.einsum("ij,ij->j", axis, tangents[:3]) for axis in _axes(from_square(square, FRAME_HIGH))
    )
    steps = np.rint(np.arctan2(across, along) * (_TURN / math.tau)).astype(np.int32) % _TURN
    x, y = (square + FRAME_HIGH).astype(np.uint32)
    words: Array = x | y << 10 | steps.astype(np.uint32) << 20
    words[tangents[3] > 0] |= 3 << 30
    return words


def from_frames(words: Array) -> tuple[Floats, Floats]:
    x, y, steps = ((words >> shift & 1023).astype(np.float32) for shift in (0, 10, 20))
    normals = from_square(np.stack([x, y]) - FRAME_HIGH, FRAME_HIGH)
    along, across = _axes(normals)
    angles = steps * (math.tau / _TURN)
    signs = np.where(words >> 31, np.float32(1), np.float32(-1))
    return normals, np.vstack([along * np.cos(angles) + across * np.sin(angles), signs])


def _axes(normals: Floats) -> tuple[Floats, Floats]:
    """Two directions across each normal (Duff and others, 2017).

    They jump where z changes sign. z comes from integers, so every decoder jumps at one place.
    """
    x, y, z = normals
    sign = np.where(z < 0, np.float32(-1), np.float32(1))
    a = -1 / (sign + z)
    b = x * y * a
    along = np.stack([1 + sign * x * x * a, sign * b, -sign * x])
    return along, np.stack([b, sign + y * y * a, -y])
