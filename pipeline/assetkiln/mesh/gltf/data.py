"""Writes the accessors that are not geometry: those of animations, skins and instances."""

from collections.abc import Hashable
from itertools import pairwise

import numpy as np

from assetkiln.mesh.arrays.batch import Runs, joined
from assetkiln.mesh.document.hierarchy import channels
from assetkiln.mesh.gltf.store import Rows, Store, describe, extents
from assetkiln.mesh.quantize.pack import padded
from assetkiln.mesh.scene import Accessor, Scene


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
    hosts = _hosts(accessors) if role == "times" else list(range(len(indices)))
    stored = {host: accessors[host] for host in sorted(set(hosts))}
    data = values if len(stored) == len(hosts) else joined(list(stored.values())).values
    data = padded(data) if data.ndim == 3 else data
    runs = Runs([counts[host] // per_key for host in stored])
    rows = Rows(data.reshape(len(data) // per_key, -1), runs)
    if first.filtered is not None:
        rows.filter, rows.filtered = "QUATERNION", np.concatenate([a.filtered for a in accessors])
    group = role if values.ndim == 2 else "matrices", values.itemsize
    places = dict(zip(stored, store.append_runs(group, rows), strict=True))

    kind = describe(values.dtype, values.shape[1:], first.normalized)
    has_bounds = role in ("times", "") and values.shape[1:] == (1,)
    bounds = extents(values, Runs(counts)) if has_bounds else [{}] * len(counts)
    for index, accessor, host, own in zip(indices, accessors, hosts, bounds, strict=True):
        # What differs goes at the ends, so that gzip finds the rest in one piece.
        entry = {"count": len(accessor), "bufferView": places[host]["bufferView"], **kind, **own}
        store.add_accessor(entry | places[host] | accessor.properties, index)


def _hosts(lines: list[Accessor]) -> list[int]:
    """For each time line, the one that stores it: itself, or a longer one that starts with it."""
    contents, hosts = [line.values.tobytes() for line in lines], list(range(len(lines)))
    for longer, line in pairwise(sorted(hosts, key=contents.__getitem__, reverse=True)):
        if contents[longer].startswith(contents[line]):
            hosts[line] = hosts[longer]
    return hosts
