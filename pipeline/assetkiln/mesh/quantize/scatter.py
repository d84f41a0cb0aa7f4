"""Rounds the transforms of scattered GPU instances, which are most of a compressed forest's bytes.

They get what rounding the vertices has left of `position_tolerance`. Instances that are turned in
only a few ways may be the tiles of a kit, and stay exact, so that no crack opens between them.
"""

from itertools import product

import numpy as np
from msgspec import Struct

from assetkiln.mesh.document.transforms import turned
from assetkiln.mesh.quantize.decode import Decode
from assetkiln.mesh.quantize.grid import HALF_DIAGONAL, Box, snap
from assetkiln.mesh.scene import Floats
from assetkiln.mesh.settings import power_of_two

_FEWEST_TURNS = 32  # quarter turns make only 24
_COARSEST = 2.0**-12  # step of a quaternion, and of a scale as a share of it, for normals' sake
_HALVINGS = 6  # of each step, before giving up


class Scattered(Struct):
    arrays: dict[str, Floats]  # the node's instance attributes, with the mesh's decode in them
    error: float  # in the mesh's units, at the largest instance's scale


def are_scattered(arrays: dict[str, Floats]) -> bool:
    """Whether a node's instance attributes put them in many places, turned in many ways."""
    if not {"TRANSLATION", "ROTATION"} <= arrays.keys():
        return False
    turns = arrays["ROTATION"]
    alike = turns[:, :, None] * turns[:, None]  # for a quaternion and its negative
    return len(np.unique(alike.round(2) + 0, axis=0)) >= _FEWEST_TURNS


def round_scattered(
    arrays: dict[str, Floats], decode: Decode, box: Box, leeway: float, cells: int
) -> Scattered | None:
    """`box` is the mesh's, and `leeway` is in its units. None, if they are to stay exact.

    All the instances together are held to `cells`, as they would be if they were one mesh.
    """
    places, turns = (arrays[name].astype(float) for name in ("TRANSLATION", "ROTATION"))
    scales = arrays.get("SCALE", np.ones_like(places)).astype(float)
    corners = np.array(list(product(*zip(*box, strict=True))))[:, None]
    exact = places + turned(turns, scales * corners)
    largest, radius = np.abs(scales).max(), np.linalg.norm(np.ptp(corners, axis=0)) / 2
    limit = min(leeway * largest, np.ptp(exact, axis=(0, 1)).max() / cells * HALF_DIAGONAL)
    if not min(limit, radius) > 0:
        return None
    stored, own_steps = corners - decode.origin, np.ldexp(_COARSEST, np.frexp(scales)[1] - 1)

    # Each step starts where it alone would use up the limit, and they are halved in turn.
    coarsest = min(limit / radius / largest, _COARSEST), limit / radius, limit
    steps = np.array(list(map(power_of_two, coarsest)))
    for attempt in range(3 * _HALVINGS):
        turn, scale = snap(turns, steps[0]), snap(scales, np.minimum(steps[1], own_steps))
        place = snap((exact - turned(turn, scale * stored)).mean(axis=0), steps[2])
        place = place.astype(np.float32)
        # Some engines make a quaternion unit again, and some do not.
        ways = np.array([turn, turn / np.linalg.norm(turn, axis=1, keepdims=True)])[:, None]
        error = np.linalg.norm(place + turned(ways, scale * stored) - exact, axis=-1).max()
        if error <= limit:
            rounded = {"TRANSLATION": place, "ROTATION": turn, "SCALE": scale * decode.step}
            return Scattered(rounded, error / largest)
        steps[attempt % 3] /= 2
    return None
