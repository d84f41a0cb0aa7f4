"""Makes any reader's scene safe to optimize: refuses what is broken, and mends what can be.

Afterwards indices are in range, values are finite, attributes have the shapes that glTF gives
them, normals and tangents have unit length, and weights sum to one.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from assetkiln.errors import AssetError
from assetkiln.mesh.arrays.batch import Runs, batches, concatenated, format_of, joined
from assetkiln.mesh.arrays.blocks import columns, map_blocks
from assetkiln.mesh.scene import Accessor, Array, Primitive, Scene, kind_of, mesh_label, skin_sets
from assetkiln.units import first_few

Warn = Callable[[str], None]

MAX_MAGNITUDE = 1e18  # its square is still a float32
_UNIT_SLACK = 0.0067  # what 8-bit normals need, and the Khronos validator allows

_DIRECTIONS = ("NORMAL", "TANGENT")
_COMPONENTS = {
    "POSITION": (3,),
    "NORMAL": (3,),
    "TANGENT": (4,),
    "TEXCOORD": (2,),
    "COLOR": (3, 4),
    "JOINTS": (4,),
    "WEIGHTS": (4,),
}


def repair(scene: Scene, warn: Warn) -> None:
    infinite = _not_finite(scene.accessors.values())
    for index, accessor in scene.accessors.items():
        if not len(accessor) or accessor in infinite:
            raise AssetError(
                f"accessor {index}, of an animation, a skin or an extension, is empty or holds "
                "a NaN or an infinity. Export the model again."
            )
    for primitives in scene.meshes:
        primitives[:] = [primitive for primitive in primitives if len(primitive.indices)]
    mender = _Mender(scene.primitives())
    for index, primitives in enumerate(scene.meshes):
        label = mesh_label(scene, index)
        try:
            for primitive in primitives:
                mender.mend(primitive, label)
        except AssetError as error:
            raise AssetError(f"{label} {error}") from None
    _check_joints(scene)
    for flaw, meshes in mender.flaws.items():
        warn(f"In {first_few(list(meshes))}, {flaw}")


class _Mender:
    """Screens all values in batches, and then mends an accessor once, whoever shares it."""

    def __init__(self, primitives: list[Primitive]) -> None:
        self.flaws: dict[str, dict[str, None]] = {}  # the meshes that have each one
        self._mended: dict[tuple[str, Accessor], Accessor] = {}
        self._skins: dict[tuple[Accessor, ...], list[Accessor]] = {}
        self._label = ""

        bases = [item for primitive in primitives for item in primitive.attributes.items()]
        numbers = [a for name, a in bases if name not in _DIRECTIONS and kind_of(name)]
        numbers += [a for p in primitives for target in p.targets for a in target.values()]
        self._infinite = _not_finite(numbers)
        self._not_unit = _not_unit(a for name, a in bases if name in _DIRECTIONS)
        self._highest = _highest_indices(primitives)

    def mend(self, primitive: Primitive, label: str) -> None:
        self._label = label
        count, highest = primitive.vertex_count, self._highest[primitive]
        if highest >= count:
            raise AssetError(
                f"has the index {highest}, which is out of range for its {count} vertices. "
                "Export it again."
            )
        attributes = dict(primitive.attributes)
        for name, accessor in {"POSITION": attributes["POSITION"], **attributes}.items():
            _check_shape(name, accessor, count, _COMPONENTS.get(kind := kind_of(name)))
            if kind and accessor in (self._not_unit if name in _DIRECTIONS else self._infinite):
                attributes[name] = self._attribute(name, accessor, primitive)
        primitive.attributes = attributes
        for target in primitive.targets:
            for name, accessor in target.items():
                sizes = (3,) if name == "TANGENT" else _COMPONENTS.get(kind_of(name))
                _check_shape(f"morph target {name}", accessor, count, sizes)
                if accessor in self._infinite:
                    self._finite(f"morph target {name}", accessor)
        self._mend_skin(primitive)

    def _note(self, flaw: str) -> None:
        self.flaws.setdefault(flaw, {})[self._label] = None

    def _attribute(self, name: str, accessor: Accessor, primitive: Primitive) -> Accessor:
        if (name, accessor) not in self._mended:
            self._mended[name, accessor] = (
                self._directions(name, accessor, primitive)
                if name in _DIRECTIONS
                else self._finite(name, accessor)
            )
        return self._mended[name, accessor]

    def _finite(self, name: str, accessor: Accessor) -> Accessor:
        good = np.abs(accessor.values) < MAX_MAGNITUDE
        if name == "POSITION" or name.startswith("morph"):
            row = int(np.flatnonzero(~good.reshape(len(good), -1).all(axis=1))[0])
            raise AssetError(
                f"has a NaN, infinite or absurdly large {name.lower()} at vertex {row}. "
                "Delete that vertex, or export the model again."
            )
        self._note(f"some {name} values are NaN or infinite, and became 0. Recompute them.")
        return Accessor(np.where(good, accessor.values, np.float32(0)), False, accessor.properties)

    def _directions(self, name: str, accessor: Accessor, primitive: Primitive) -> Accessor:
        values = accessor.floats().copy()
        vectors = values[:, :3].astype(np.float64)
        lengths = np.linalg.norm(vectors, axis=1)
        lost = ~(np.isfinite(lengths) & (lengths > 1e-20))
        if lost.any():
            self._note(f"some {name.lower()}s are zero or NaN, and were replaced. Recompute them.")
            vectors[lost] = _stand_ins(name, primitive, lost)
        else:
            self._note(
                f"{name.lower()}s were not of unit length, and were normalized. "
                "Recalculate them in the source."
            )
        values[:, :3] = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        values[:, 3:] = np.where(values[:, 3:] < 0, -1, 1)
        return Accessor(values, False, accessor.properties)

    def _mend_skin(self, primitive: Primitive) -> None:
        attributes, sets = primitive.attributes, skin_sets(primitive)
        joints = {name for name in attributes if name[0] == "J" and kind_of(name)}
        if joints != {f"JOINTS{suffix}" for suffix in sets}:
            raise AssetError("has joints without weights, or the reverse. Export it again.")
        if not sets:
            return
        names = [f"WEIGHTS{suffix}" for suffix in sets]
        key = tuple(attributes[name] for name in names)
        if key not in self._skins:
            self._skins[key] = self._weights(key)
        attributes.update(zip(names, self._skins[key], strict=True))

    def _weights(self, sets: tuple[Accessor, ...]) -> list[Accessor]:
        weights = np.concatenate([columns(accessor, slice(None)) for accessor in sets])
        if weights.min() >= 0 and np.abs(weights.sum(axis=0) - 1).max() < 4e-7:
            return list(sets)
        np.maximum(weights, 0, out=weights)
        totals = weights.sum(axis=0)
        if np.abs(totals - 1).max() > 0.01:  # anything less is an exporter's rounding
            self._note(
                "skin weights did not sum to one, and were normalized. "
                "Normalize them in the source."
            )
        weights[0, totals == 0] = 1
        weights /= weights.sum(axis=0)
        parts = np.split(weights, len(sets))
        return [Accessor(p.T.copy(), False, a.properties) for p, a in zip(parts, sets, strict=True)]


def _check_shape(name: str, accessor: Accessor, count: int, sizes: tuple[int, ...] | None) -> None:
    shape = accessor.values.shape
    if shape[0] != count:
        raise AssetError(f"has {count} positions but {len(accessor)} of {name}. Export it again.")
    if sizes and (len(shape) != 2 or shape[1] not in sizes):
        raise AssetError(f"has a {name} with the wrong number of components. Export it again.")


def _highest_indices(primitives: list[Primitive]) -> dict[Primitive, int]:
    highest: dict[Primitive, int] = {}
    for primitive in primitives:
        primitive.indices = np.ascontiguousarray(primitive.indices, np.uint32)
    for batch in batches(primitives, lambda _: None, lambda p: p.indices.size):
        indices = concatenated([primitive.indices.ravel() for primitive in batch])
        found = Runs([primitive.indices.size for primitive in batch]).highest(indices)
        highest.update(zip(batch, found.tolist(), strict=True))
    return highest


def _not_finite(accessors: Iterable[Accessor]) -> set[Accessor]:
    floats = (a for a in dict.fromkeys(accessors) if a.values.dtype.kind == "f" and a.values.size)
    return _failing(floats, lambda a, rows: np.abs(a.values[rows]).max() < MAX_MAGNITUDE)


def _not_unit(accessors: Iterable[Accessor]) -> set[Accessor]:
    def are_unit(accessor: Accessor, rows: slice) -> Any:
        block = columns(accessor, rows)
        squares = np.einsum("ij,ij->j", block[:3], block[:3])
        unit = squares.min() > (1 - _UNIT_SLACK) ** 2 and squares.max() < (1 + _UNIT_SLACK) ** 2
        return unit and (np.abs(block[3:]) == 1).all()

    return _failing((a for a in accessors if a.values.ndim == 2 and a.values.size), are_unit)


def _failing(
    accessors: Iterable[Accessor], test: Callable[[Accessor, slice], Any]
) -> set[Accessor]:
    """Flaws are rare, so the members of a batch are tried only if the whole of it fails."""

    def passes(accessor: Accessor) -> bool:
        return all(map_blocks(partial(test, accessor), len(accessor)))

    every = batches(dict.fromkeys(accessors), format_of, len)
    return {a for batch in every if not passes(joined(batch)) for a in batch if not passes(a)}


def _stand_ins(name: str, primitive: Primitive, lost: Array) -> Array:
    """Directions for the vertices that have none, from the triangles around them."""
    sums = np.zeros((len(lost), 3))
    if primitive.corners == 3:
        triangles = primitive.indices[lost[primitive.indices].any(axis=1)]
        a, b, c = primitive.attributes["POSITION"].floats()[triangles.T].astype(np.float64)
        along = np.cross(b - a, c - a) if name == "NORMAL" else b - a
        np.add.at(sums, triangles, along[:, None])
    sums = sums[lost]
    sums[np.linalg.norm(sums, axis=1) < 1e-30] = (0, 1, 0) if name == "NORMAL" else (1, 0, 0)
    return sums


def _check_joints(scene: Scene) -> None:
    nodes = scene.document.get("nodes", ())
    skinned = sorted({(n["mesh"], n["skin"]) for n in nodes if "mesh" in n and "skin" in n})
    sets = {
        (p.attributes[f"JOINTS{suffix}"], p.attributes[f"WEIGHTS{suffix}"], skin): mesh
        for mesh, skin in skinned
        for p in scene.meshes[mesh]
        for suffix in skin_sets(p)
    }
    for (joints, weights, skin), mesh in sets.items():
        count = len(scene.document["skins"][skin]["joints"])
        if (((joints.values >= count) | (joints.values < 0)) & (weights.values > 0)).any():
            raise AssetError(
                f"{mesh_label(scene, mesh)} is weighted to a joint that its skin of "
                f"{count} joints does not have. Bind it again, and export."
            )
