"""A glTF animation as the tracks that a .kmesh holds, and back.

A track moves one property of one node. Each morph weight is a property of its own, so that no
track has over four components, and the many weights that a clip leaves still cost one key each.
"""

import re
from collections.abc import Iterator
from itertools import groupby

import numpy as np
from msgspec import Struct

from assetkiln.errors import AssetError
from assetkiln.mesh.document.hierarchy import POINTER, channels
from assetkiln.mesh.kmesh.format import CUBIC, INTERPOLATIONS, PROPERTIES, WEIGHT
from assetkiln.mesh.scene import Accessor, Array, Json, Scene

HELD = re.compile(r"/nodes/(\d+)/(translation|rotation|scale|weights)(?:(?<=weights)/(\d+))?")
COMPONENTS = (3, 4, 3, 1)  # of each property, the last being every weight's


class Track(Struct, eq=False):
    node: int
    property: int  # its place in PROPERTIES, or WEIGHT plus a morph target's number
    interpolation: int
    times: Array  # (keys,) float32
    values: Accessor  # a row a key; for a cubic track three: tangent in, value, tangent out


def weight_count(scene: Scene, node: Json) -> int:
    primitives = scene.meshes[node["mesh"]] if "mesh" in node else ()
    return max((len(primitive.targets) for primitive in primitives), default=0)


def duration_of(scene: Scene, animation: Json) -> float:
    inputs = {sampler["input"] for sampler in animation["samplers"]}
    return max([0.0, *(float(scene.accessors[index].floats().max()) for index in inputs)])


def tracks_of(scene: Scene, animation: Json) -> list[Track]:
    """By node and property. Of two channels with one target, the later wins, as in engines."""
    nodes = scene.document.get("nodes", [])
    found: dict[tuple[int, int], Track] = {}
    for pointer, _, sampler in channels(Scene({"animations": [animation]})):
        if (match := HELD.fullmatch(pointer)) and (node := int(match[1])) < len(nodes):
            first = PROPERTIES.index(match[2]) + int(match[3] or 0)
            room = WEIGHT + weight_count(scene, nodes[node])
            for track in _split(scene, sampler, node, first):
                if track.property < room:
                    found[node, track.property] = track
    return [found[target] for target in sorted(found)]


def _split(scene: Scene, sampler: Json, node: int, first: int) -> Iterator[Track]:
    kind = sampler.get("interpolation")
    interpolation = INTERPOLATIONS.index(kind) if kind in INTERPOLATIONS else 0
    times, output = scene.accessors[sampler["input"]].floats(), scene.accessors[sampler["output"]]
    rows, width = times.size * (3 if interpolation == CUBIC else 1), COMPONENTS[min(first, WEIGHT)]
    size = output.values.size
    if size % rows or (first < WEIGHT and size != rows * width):
        raise AssetError(
            f"an animation of node {node} has {times.size} times and {size} numbers, which do not "
            "match. Export the model again."
        )
    times = np.maximum.accumulate(times.ravel())  # A sampler searches them.
    for offset, values in enumerate(output.values.reshape(rows, -1, width).swapaxes(0, 1)):
        keys = 1 if interpolation != CUBIC and (values == values[0]).all() else rows
        kept = times[:keys] if keys > 1 else np.zeros(1, np.float32)
        how = interpolation if keys > 1 else 0
        yield Track(node, first + offset, how, kept, Accessor(values[:keys], output.normalized))


def as_animation(scene: Scene, tracks: list[Track]) -> Json:
    """glTF's channels and samplers. Their accessors are added to the scene."""
    animation: Json = {"channels": [], "samplers": []}

    def add(target: Json, track: Track, values: Array) -> None:
        animation["channels"].append({"sampler": len(animation["samplers"]), "target": target})
        animation["samplers"].append(
            {
                "input": scene.add_accessor(Accessor(track.times[:, None])),
                "output": scene.add_accessor(Accessor(values)),
                "interpolation": INTERPOLATIONS[track.interpolation],
            }
        )

    for (node, property), run in groupby(tracks, lambda t: (t.node, min(t.property, WEIGHT))):
        group = list(run)
        longest = max(group, key=lambda track: len(track.times))
        wanted = weight_count(scene, scene.document["nodes"][node]) if property == WEIGHT else 1
        if len(group) == wanted and all(_keeps_step(track, longest) for track in group):
            values = np.hstack(np.broadcast_arrays(*(track.values.values for track in group)))
            target = {"node": node, "path": PROPERTIES[property]}
            add(target, longest, values.reshape(-1, COMPONENTS[property]))
            continue
        for track in group:
            pointer = {"pointer": f"/nodes/{node}/weights/{track.property - WEIGHT}"}
            add({"path": "pointer", "extensions": {POINTER: pointer}}, track, track.values.values)
    return animation


def _keeps_step(track: Track, other: Track) -> bool:
    """Whether its values can share the other's sampler."""
    if len(track.values) == 1:
        return other.interpolation != CUBIC
    return track.interpolation == other.interpolation and np.array_equal(track.times, other.times)
