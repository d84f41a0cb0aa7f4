"""Writes the accessors that are not geometry: those of animations, skins and instances."""

from collections.abc import Hashable

import numpy as np

from assetkiln.mesh.arrays.batch import Runs
from assetkiln.mesh.document.hierarchy import channels
from assetkiln.mesh.gltf.store import Rows, Store, describe, extents
from assetkiln.mesh.quantize.pack import padded
from assetkiln.mesh.scene import Scene


def write_data(store: Store, scene: Scene) -> None:
    """Like data goes together, since a codec stores each row as its difference from the last."""
    roles: dict[int, tuple[str, int]] = {}  # what it is for, and the rows that make one key
    times, targets = set[int](), dict[int, str]()
    for pointer, _, sampler in channels(scene):
        keys, rows = (len(scene.accessors[sampler[end]].values) for end in ("input", "output"))
        roles[sampler["output"]] = pointer.rpartition("/")[2], 1 if rows % keys else rows // keys
        targets.setdefault(sampler["output"], pointer)
    for animation in scene.document.get("animations", ()):
        times.update(sampler["input"] for sampler in animation["samplers"])
    roles |= dict.fromkeys(times, ("times", 1))

    def likeness(index: int) -> tuple[bool, int, str]:
        """A joint's tracks of equal precision resemble each other, in whichever clips they are."""
        accessor = scene.accessors[index]
        precision = 0 if accessor.filtered is None else accessor.filtered[0, 3] // 4
        return len(accessor.values) == 1, precision, targets.get(index, "")

    groups: dict[tuple[tuple[str, int], Hashable], list[int]] = {}
    for index, accessor in scene.accessors.items():
        values, is_plain = accessor.values, accessor.filtered is None
        form = values.dtype, values.shape[1:], accessor.normalized, is_plain
        groups.setdefault((roles.get(index, ("", 1)), form), []).append(index)
    for (role, _), indices in groups.items():
        _write_group(store, scene, sorted(indices, key=likeness), *role)


def _write_group(store: Store, scene: Scene, indices: list[int], role: str, per_key: int) -> None:
    accessors = [scene.accessors[index] for index in indices]
    counts, first = [len(accessor.values) for accessor in accessors], accessors[0]
    values = np.concatenate([accessor.values for accessor in accessors])
    data = padded(values) if values.ndim == 3 else values
    rows = Rows(data.reshape(len(data) // per_key, -1), Runs([n // per_key for n in counts]))
    if first.filtered is not None:
        rows.filter, rows.filtered = "QUATERNION", np.concatenate([a.filtered for a in accessors])
    group = role if values.ndim == 2 else "matrices", values.itemsize
    places = store.append_runs(group, rows)

    kind = describe(values.dtype, values.shape[1:], first.normalized)
    has_bounds = role in ("times", "") and values.shape[1:] == (1,)
    bounds = extents(values, Runs(counts)) if has_bounds else [{}] * len(counts)
    for index, accessor, count, place, own in zip(
        indices, accessors, counts, places, bounds, strict=True
    ):
        entry = {"bufferView": place["bufferView"], **kind, **own, "count": count}
        store.add_accessor(entry | place | accessor.properties, index)
