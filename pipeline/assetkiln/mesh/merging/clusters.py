"""Groups pieces that are near each other, so that an engine can still cull what is out of view.

Boxes are (count, 2, 3): low and high corners, in the world. Lengths are metres, or multiples of
the largest piece where that is more, since some files are in centimetres and do not say so.
"""

import math

import numpy as np

from assetkiln.mesh.scene import Array

_GAP, _GAP_IN_PIECES = 16, 4  # of empty space, that parts one island from the next
_REACH, _REACH_IN_PIECES = 256, 2  # the longest side of a cluster, unless it is set
_EVENNESS = 4  # a cut is moved by up to a quarter of the vertices, if that saves a draw


def islands(boxes: Array) -> Array:
    """A number for each box. Islands have a wide gap between them, in which there is nothing."""
    numbers, waiting = np.zeros(len(boxes), np.intp), [np.arange(len(boxes))]
    for number, rows in enumerate(waiting):
        numbers[rows] = number
        if len(rows) > 1:
            least = max(_GAP, _GAP_IN_PIECES * _largest(boxes[rows]))
            for axis in range(3):
                order, gaps = _gaps(boxes[rows], axis)
                if len(cuts := np.flatnonzero(gaps > least)):
                    waiting += np.split(rows[order], cuts + 1)
                    break
    return numbers


def reach_of(boxes: Array) -> float:
    return max(_REACH, _REACH_IN_PIECES * _largest(boxes))


def clusters(boxes: Array, weights: Array, cap: int, reach: float, whole: float) -> list[Array]:
    """The rows of each, ascending. `whole` is the longest side of the scene."""
    found, waiting = [], [np.arange(len(boxes))]
    while waiting:
        rows = waiting.pop()
        if len(rows) > 1 and (parts := _halves(boxes[rows], weights[rows], cap, reach, whole)):
            waiting += [rows[part] for part in parts]
        else:
            found.append(np.sort(rows))
    return sorted(found, key=lambda rows: int(rows[0]))


def _halves(boxes: Array, weights: Array, cap: int, reach: float, whole: float) -> list[Array]:
    """Nothing, if they may stay together."""
    axis = int(np.ptp(boxes.sum(axis=1), axis=0).argmax())
    order, gaps = _gaps(boxes, axis)
    cut = int(gaps.argmax()) + 1
    sides = max(longest_side(boxes[order[:cut]]), longest_side(boxes[order[cut:]]))
    if gaps[cut - 1] > max(4 * _GAP, whole / 2, 8 * sides):  # at opposite ends of the scene
        return [order[:cut], order[cut:]]
    order = boxes[:, :, axis].sum(axis=1).argsort(kind="stable")
    if (draws := math.ceil(weights.sum() / cap)) > 1:
        totals = weights[order].cumsum()
        needed = np.ceil(totals[:-1] / cap) + np.ceil((totals[-1] - totals[:-1]) / cap)
        uneven = np.abs(totals[:-1] / totals[-1] - draws // 2 / draws)
        cut = int((needed + uneven * _EVENNESS).argmin()) + 1
    elif longest_side(boxes) > reach:
        centres = boxes[order, :, axis].sum(axis=1)
        cut = int(centres.searchsorted((centres[0] + centres[-1]) / 2)) or len(order) // 2
    else:
        return []
    return np.split(order, [min(cut, len(order) - 1)])


def _gaps(boxes: Array, axis: int) -> tuple[Array, Array]:
    """Their order along the axis, and the empty length before each but the first."""
    order = boxes[:, 0, axis].argsort(kind="stable")
    return order, boxes[order[1:], 0, axis] - np.maximum.accumulate(boxes[order[:-1], 1, axis])


def longest_side(boxes: Array) -> float:
    return float((boxes[:, 1].max(axis=0) - boxes[:, 0].min(axis=0)).max())


def _largest(boxes: Array) -> float:
    return float((boxes[:, 1] - boxes[:, 0]).max())
