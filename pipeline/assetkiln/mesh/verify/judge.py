"""Decides whether one vertex may stand for another. This is where the tolerances are applied.

Every check is an error and its limit, so that a failure can say what is wrong and by how much.
"""

import math
from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from assetkiln.mesh.arrays.blocks import map_blocks
from assetkiln.mesh.scene import Array, kind_of
from assetkiln.mesh.verify.batches import Batch
from assetkiln.mesh.verify.poses import Usage

_SLACK = 1.001  # the build measures in float32
_NOISE = 3e-7  # of a float32 near one
_UNIT_LENGTH = 0.02
_MAX_POSED_VERTICES = 2**21  # over all poses
_SHAPING = ("POSITION", "WEIGHTS")


class Limits(Struct):
    metres: float  # for a position, in any pose
    reach: Array  # for each source vertex, in the mesh's units
    degrees: float
    weight: float
    sets: dict[str, float | Array]  # of UVs and colours, by name: one, or one for each vertex
    pose_weights: bool  # whether errors in skin weights count against `metres`


class Check(Struct):
    name: str
    errors: Array
    limit: float | Array
    unit: str = ""

    def passes(self, leeway: float = 1) -> Array:
        return self.errors <= self.limit * (leeway * _SLACK)  # false for a NaN


class Judge:
    def __init__(self, source: Batch, usage: Usage, limits: Limits) -> None:
        self.source, self.limits, self._usage = source, limits, usage
        self._is_skinned = any(kind_of(name) == "WEIGHTS" for name in source.attributes)
        poses = max(_MAX_POSED_VERTICES // len(source.positions), 4)
        self._palettes = usage.palettes[:: len(usage.palettes) // poses + 1]

    def accepts(self, rows: Array, other: Batch, others: Array) -> Array:
        """For each of the source's `rows`, whether the row of `other` beside it is close enough."""

        def judge(some: slice) -> Array:
            checks = self.checks(rows[some], other, others[some])
            return _all_pass(checks)

        return np.concatenate(map_blocks(judge, len(rows)))

    def may_collapse(self, elements: Array) -> Array:
        """Which of the source's triangles have two corners that may round to the same vertex."""
        collapses = np.zeros(len(elements), bool)
        if elements.shape[1] < 3:
            return collapses
        first, second = elements.ravel(), elements[:, [1, 2, 0]].ravel()
        reach, positions = self.limits.reach, self.source.positions
        lengths = _lengths(positions.take(first, axis=0) - positions.take(second, axis=0))
        short = np.flatnonzero(lengths <= (reach[first] + reach[second]) * _SLACK)
        if len(short):
            first, second = first[short], second[short]
            swap = reach[first] < reach[second]
            rows, others = np.where(swap, second, first), np.where(swap, first, second)
            checks = self.checks(rows, self.source, others)
            collapses[short[_all_pass(checks, leeway=2)] // 3] = True
        return collapses

    def checks(self, rows: Array, other: Batch, others: Array) -> Iterator[Check]:
        yield from self._shape_checks(rows, other, others)
        for name, values in self.source.attributes.items():
            if kind_of(name) not in (*_SHAPING, "JOINTS"):
                was, now = values.take(rows, axis=0), other.attributes[name].take(others, axis=0)
                morphs = list(self._morphs(name, rows, other, others))
                if name in ("NORMAL", "TANGENT"):
                    yield from self._direction_checks(name, was, now, morphs)
                else:
                    errors = sum(_differences(*pair) for pair in [(was, now), *morphs])
                    limit = self._limit(name)
                    own = limit.take(rows) if isinstance(limit, np.ndarray) else limit
                    yield Check(name, np.asarray(errors), own)

    def features(self, batch: Batch, rows: Array) -> Array:
        """Coordinates in which vertices that pass the checks are within 1 on every axis."""
        reach = max(float(self.limits.reach.max()), 1e-30)
        columns = [batch.positions.take(rows, axis=0) / np.float64(reach)]
        for name, values in sorted(batch.attributes.items()):
            if kind_of(name) not in (*_SHAPING, "JOINTS"):
                limit = np.max(self._limit(name)) or 1e-9
                columns.append(values.take(rows, axis=0) / np.float64(limit))
        if self._is_skinned:
            joints, weights = batch.influences(rows)
            mixed = (weights * _scattered(joints)).sum(axis=1, keepdims=True)
            columns.append(mixed / (self.limits.weight * joints.shape[1] + _NOISE))
        if moves := [target["POSITION"] for target in batch.targets if "POSITION" in target]:
            mixed = sum(m.take(rows, axis=0) * _scattered(np.array(i)) for i, m in enumerate(moves))
            columns.append(np.asarray(mixed) / (reach * len(moves)))
        return np.nan_to_num(np.hstack(columns) / (2 * _SLACK), posinf=0, neginf=0)

    def _limit(self, name: str) -> float | Array:
        """For one component."""
        if name in ("NORMAL", "TANGENT"):
            return math.radians(self.limits.degrees) + _UNIT_LENGTH
        return self.limits.sets.get(name, 0)

    def _morphs(
        self, name: str, rows: Array, other: Batch, others: Array
    ) -> Iterator[tuple[Array, Array]]:
        for was, now in zip(self.source.targets, other.targets, strict=True):
            if name in was:
                yield was[name].take(rows, axis=0), now[name].take(others, axis=0)

    def _shape_checks(self, rows: Array, other: Batch, others: Array) -> Iterator[Check]:
        was, now = self.source.positions.take(rows, axis=0), other.positions.take(others, axis=0)
        moved, reach, usage = _lengths(now - was), self.limits.reach.take(rows), self._usage
        yield Check("position", moved, reach, " of the mesh's units")
        morphed = np.zeros(len(rows))
        if morphs := [_lengths(b - a) for a, b in self._morphs("POSITION", rows, other, others)]:
            yield Check("morph target", np.max(morphs, axis=0), reach, " of the mesh's units")
            morphed = np.sum(morphs, axis=0) * usage.morph_weight * usage.scale
        posed = moved * usage.scale
        if self._is_skinned:
            before, after = self.source.influences(rows), other.influences(others)
            yield Check(
                "joint or weight", _weight_errors(before, after), self.limits.weight + _NOISE
            )
            if self._palettes and self.limits.pose_weights:
                posed = _skinned_errors(self._palettes, (was, *before), (now, *after))
        yield Check("posed position", posed + morphed, self.limits.metres, " m")

    def _direction_checks(
        self, name: str, was: Array, now: Array, morphs: list[tuple[Array, Array]]
    ) -> Iterator[Check]:
        before, after = was[:, :3].astype(np.float64), now[:, :3].astype(np.float64)
        angles = _angles(before, after)
        if (uneven := self._usage.uneven) is not None:
            matrix = np.linalg.inv(uneven) if name == "NORMAL" else uneven.T
            angles = np.maximum(angles, _angles(before @ matrix, after @ matrix))
        angles += sum(_lengths(b - a) for a, b in morphs)
        yield Check(name, np.degrees(angles), self.limits.degrees + 1e-3, " degrees")
        yield Check(f"{name} length", np.abs(_lengths(after) - 1), _UNIT_LENGTH)
        if was.shape[1] == 4:
            yield Check(f"{name} sign", np.abs(was[:, 3] - now[:, 3]), 0)


def _all_pass(checks: Iterator[Check], leeway: float = 1) -> Array:
    return np.asarray(np.logical_and.reduce([check.passes(leeway) for check in checks]))


def _lengths(vectors: Array) -> Array:
    lengths: Array = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64))
    return lengths


def _angles(first: Array, second: Array) -> Array:
    chords = _lengths(first / _lengths(first)[:, None] - second / _lengths(second)[:, None])
    angles: Array = 2 * np.arcsin(np.minimum(chords / 2, 1))
    return angles


def _differences(was: Array, now: Array) -> Array:
    """The largest in each row. A custom attribute may hold a NaN, which must stay one."""
    same = (was == now) | ((was != was) & (now != now))
    differences = np.where(same, 0, np.abs(was.astype(np.float64) - now))
    largest: Array = np.ascontiguousarray(differences.T).max(axis=0)
    return largest


def _scattered(numbers: Array) -> Array:
    """A distinct fraction for each whole number."""
    return np.asarray((numbers + 1) * 0.6180339887498949 % 1)


def _weight_errors(before: tuple[Array, Array], after: tuple[Array, Array]) -> Array:
    """The most that one joint's weight changed, in whichever slots it is listed."""
    joints, changes = np.hstack([before[0], after[0]]), np.hstack([before[1], -after[1]])
    worst, slots = np.zeros(len(joints)), before[0].shape[1]
    for joint in joints.T:
        same = joints == joint[:, None]
        listings = np.count_nonzero(same[:, :slots] & (before[1] > 0), axis=1).clip(1)
        worst = np.maximum(worst, np.abs(np.einsum("ij,ij->i", changes, same)) / listings)
    return worst


def _skinned_errors(palettes: list[Array], *sides: tuple[Array, Array, Array]) -> Array:
    """The furthest apart that the two sides' vertices get, over the poses."""
    from scipy.sparse import csr_array

    # Skinning is linear in the palette, so one sparse matrix gives the difference in every pose.
    count, size = len(sides[0][0]), min(map(len, palettes))
    values, columns = [], []
    for sign, (positions, joints, weights) in zip((1, -1), sides, strict=True):
        points = np.hstack([positions, np.ones((count, 1))])
        shares = sign * weights / weights.sum(axis=1, keepdims=True)
        values.append((shares[:, :, None] * points[:, None]).reshape(count, -1))
        slots = 4 * joints.clip(0, size - 1)[:, :, None] + np.arange(4)
        columns.append(slots.reshape(count, -1))
    starts = np.arange(count + 1) * 2 * values[0].shape[1]
    data = (np.hstack(values).ravel(), np.hstack(columns).ravel(), starts)
    poses = np.hstack([palette[:size].transpose(0, 2, 1).reshape(-1, 3) for palette in palettes])
    apart = csr_array(data, shape=(count, 4 * size)) @ poses
    furthest: Array = _lengths(apart.reshape(-1, 3)).reshape(count, -1).max(axis=1)
    return furthest
