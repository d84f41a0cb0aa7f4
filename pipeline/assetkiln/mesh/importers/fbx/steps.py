"""Stepped keys in glTF, whose times are float32 and must all differ.

ufbx gives a step as its key, and one more at the adjacent double. A track that only steps becomes a
STEP sampler. Among curves, a step is two linear keys with no float32 between them.
"""

import numpy as np
import ufbx

from assetkiln.mesh.scene import Array

_ADJACENT = 1e-9  # seconds: far more than between doubles, and far less than between keys
_NOISE = 1e-12  # seconds: what moving a take to start at zero may leave
_SOONEST = np.float32(2**-24)  # after zero, as some engines take the very next float for zero


def late_times(keys: Array) -> Array:
    """The times of the steps that come just after their key, rather than on it."""
    late: Array = keys["time"][keys["flags"] & ufbx.BakedKeyFlags.STEP_RIGHT != 0]
    return late


def float_keys(times: Array, is_late: Array) -> tuple[Array, Array]:
    """Rising float32 times, and the key that each has the value of.

    A step's own time keeps its value, whether an engine holds that time in 32 bits or in 64. So a
    key with a step on either side takes the floats on both sides of its time.
    """
    steps = np.flatnonzero(np.diff(times) < _ADJACENT)
    exact, near, late = times[steps], times[steps].astype(np.float32), is_late[steps + 1]
    below = np.where(near > exact + _NOISE, _before(near), near)
    above = np.where(near < exact - _NOISE, _after(near), near)
    others = np.setdiff1d(np.arange(len(times)), [steps, steps + 1])
    keys = np.r_[others, steps, steps + 1]
    floats = np.r_[
        times[others].astype(np.float32),
        np.where(late, above, _before(below)),
        np.where(late, _after(above), below),
    ]
    order = np.lexsort((floats, keys))
    rising = np.maximum.accumulate(floats[order].clip(0))
    distinct = np.r_[rising[1:] > rising[:-1], True]
    return rising[distinct], keys[order][distinct]


def held_keys(times: Array, values: Array) -> Array | None:
    """The keys that a STEP sampler needs, if the track never changes but by a step."""
    changes = np.abs(np.diff(values, axis=0)).max(axis=1) > 0
    if not changes.any() or (changes & (times[1:] > _after(times[:-1]))).any():
        return None
    return np.flatnonzero(np.r_[True, changes[:-1], True])


def _before(times: Array) -> Array:
    return np.nextafter(times, np.float32(-np.inf))


def _after(times: Array) -> Array:
    return np.maximum(np.nextafter(times, np.float32(np.inf)), _SOONEST)
