"""Says what is wrong with an element that found no partner. Only the wording depends on this."""

import numpy as np

from assetkiln.mesh.scene import Array
from assetkiln.mesh.verify.batches import NOUNS, Batch
from assetkiln.mesh.verify.judge import Judge
from assetkiln.mesh.verify.match import Pairing, rotations


def explain(judge: Judge, output: Batch, pairing: Pairing) -> str:
    source = judge.source
    if not len(pairing.strays):
        return missing(source, int(pairing.missing[0]))
    now = output.indices[pairing.strays[0]]
    stray = _named(output, now)
    free = np.ones(len(source.indices), bool)
    free[pairing.partners[pairing.partners >= 0]] = False
    candidates = source.indices[free]
    candidates = candidates[~judge.may_collapse(candidates)]
    if not len(candidates):
        return f"{stray} is not in the source, or is there fewer times"

    forwards = rotations(len(now))
    orders = forwards + [order[::-1] for order in forwards]
    corners = source.positions[candidates]
    apart = np.array([abs(corners - output.positions[now[o]]).sum(axis=(1, 2)) for o in orders])
    turn, nearest = np.unravel_index(apart.argmin(), apart.shape)
    if turn >= len(forwards):
        return f"{stray} is flipped"
    for check in judge.checks(candidates[nearest], output, now[orders[turn]]):
        if not (passes := check.passes()).all():
            corner = int(passes.argmin())
            error, limit = check.errors[corner], np.broadcast_to(check.limit, len(now))[corner]
            return (
                f"{stray} has a {check.name} that is off by {error:.3g}{check.unit}, "
                f"where {limit:.3g} is allowed"
            )
    return f"{stray} is in the source fewer times"


def missing(source: Batch, element: int) -> str:
    return f"{_named(source, source.indices[element])} is missing"


def _named(batch: Batch, vertices: Array) -> str:
    centre = ", ".join(f"{x:.6g}" for x in batch.positions[vertices].mean(axis=0))
    return f"the {NOUNS[len(vertices)]} at ({centre})"
