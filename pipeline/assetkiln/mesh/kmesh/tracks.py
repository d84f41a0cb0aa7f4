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
from assetkiln.mesh.animation.tracks import Clip, Track
from assetkiln.mesh.document.hierarchy import POINTER
from assetkiln.mesh.kmesh.format import CUBIC, INTERPOLATIONS, PROPERTIES, WEIGHT
from assetkiln.mesh.scene import Accessor, Array, Json, Scene

HELD = re.compile(r"/nodes/(\d+)/(translation|rotation|scale|weights)(?:(?<=weights)/(\d+))?")
COMPONENTS = (3, 4, 3, 1)  # of each property, the last being every weight's
_AT_START = np.zeros(1, np.float32)


class StoredTrack(Struct, eq=False):
    node: int
    property: int  # its place in PROPERTIES, or WEIGHT plus a morph target's number
    interpolation: int
    times: Array  # (keys,) float32
    values: Accessor  # a row a key; for a cubic track three: tangent in, value, tangent out


def weight_count(scene: Scene, node: Json) -> int:
    primitives = scene.meshes[node["mesh"]] if "mesh" in node else ()
    return max((len(primitive.targets) for primitive in primitives), default=0)


def duration_of(clip: Clip) -> float:
    lines = {track.input for track in clip.tracks}
    return max([0.0, *(float(line.floats().max()) for line in lines)])


def tracks_of(scene: Scene, clip: Clip) -> list[StoredTrack]:
    """By node and property. Of two channels with one target, the later wins, as in engines."""
    nodes = scene.document.get("nodes", [])
    found: dict[tuple[int, int], StoredTrack] = {}
    for track in clip.tracks:
        if (match := HELD.fullmatch(track.pointer)) and (node := int(match[1])) < len(nodes):
            first = PROPERTIES.index(match[2]) + int(match[3] or 0)
            for part in _split(track, node, first):
                if first < WEIGHT or part.property < WEIGHT + weight_count(scene, nodes[node]):
                    found[node, part.property] = part
    return [found[target] for target in sorted(found)]


def _split(track: Track, node: int, first: int) -> Iterator[StoredTrack]:
    how = INTERPOLATIONS.index(track.interpolation) if track.interpolation in INTERPOLATIONS else 0
    times, output = np.maximum.accumulate(track.times), track.output  # A sampler searches them.
    rows, width, size = times.size * track.parts, COMPONENTS[min(first, WEIGHT)], output.values.size
    if size % rows or (first < WEIGHT and size != rows * width):
        raise AssetError(
            f"an animation of node {node} has {times.size} times and {size} numbers, which do not "
            "match. Export the model again."
        )
    for offset, values in enumerate(output.values.reshape(rows, -1, width).swapaxes(0, 1)):
        if rows == 1 or (how != CUBIC and (values == values[0]).all()):
            yield StoredTrack(
                node, first + offset, 0, _AT_START, Accessor(values[:1], output.normalized)
            )
        else:
            own = Accessor(values, output.normalized, filtered=output.filtered)
            yield StoredTrack(node, first + offset, how, times, own)


def as_animation(scene: Scene, tracks: list[StoredTrack]) -> Json:
    """glTF's channels and samplers. Their accessors are added to the scene."""
    animation: Json = {"channels": [], "samplers": []}

    def add(target: Json, track: StoredTrack, values: Array) -> None:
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


def _keeps_step(track: StoredTrack, other: StoredTrack) -> bool:
    """Whether its values can share the other's sampler."""
    if len(track.values) == 1:
        return other.interpolation != CUBIC
    return track.interpolation == other.interpolation and np.array_equal(track.times, other.times)
