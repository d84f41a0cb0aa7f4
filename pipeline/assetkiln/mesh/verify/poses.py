"""Where a scene puts its meshes, found by posing it: at rest, and at keyframes of each animation.

The build works from upper bounds on scale. Real poses are a second opinion on those bounds.
Matrices here are float64 and act on column vectors.
"""

import re

import numpy as np
from msgspec import Struct

from assetkiln.mesh.document.hierarchy import (
    channels,
    instances,
    inverse_binds,
    parents_first,
    weighted_joints,
)
from assetkiln.mesh.scene import Array, Json, Scene

_TIMES = 6  # for each animation, besides the times at which a scale peaks
_MAX_POSES = 64
_MAX_MATRICES = 2**18
_REST = {"translation": (0, 0, 0), "rotation": (0, 0, 0, 1), "scale": (1, 1, 1)}
_NODE_TRACK = re.compile(r"/nodes/(\d+)/(translation|rotation|scale)")


class Usage(Struct):
    """How one mesh is drawn, over all its nodes, instances and poses."""

    scale: float = 0  # the most metres that one of its units covers
    morph_weight: float = 1
    uneven: Array | None = None  # the 3x3 transform at rest that bends directions most
    palettes: list[Array] = []  # a skin's (joints, 3, 4) matrices, for each pose


class _Track(Struct):
    node: int
    path: str
    times: Array
    values: Array


def usages(scene: Scene) -> list[Usage]:
    nodes, worlds = scene.document.get("nodes", []), world_matrices(scene)
    palettes = [
        (worlds[:, skin["joints"]] @ bind_matrices(scene, skin))[:, :, :3]
        for skin in scene.document.get("skins", ())
    ]
    skin_scales = [
        float(_axes(palette[:, weighted]).max())
        for palette, weighted in zip(palettes, weighted_joints(scene), strict=True)
    ]
    axes, peaks = _axes(worlds), _weight_peaks(scene)
    found = [Usage() for _ in scene.meshes]
    bends = [1.001] * len(found)
    for index, node in enumerate(nodes):
        if (mesh := node.get("mesh")) is None:
            continue
        usage, scale = found[mesh], float(axes[:, index, 0].max())
        most, _, least = axes[0, index]
        if "skin" in node:
            usage.palettes += list(palettes[node["skin"]])
            scale = skin_scales[node["skin"]]
        elif bends[mesh] * least < most < 1e6 * least:
            bends[mesh], usage.uneven = most / least, worlds[0, index, :3, :3]
        scale *= float(np.abs(instances(scene, node).get("SCALE", 1)).max())
        usage.scale = max(usage.scale, scale)
        weights = node.get("weights") or scene.document["meshes"][mesh].get("weights", ())
        usage.morph_weight = max(usage.morph_weight, peaks.get(str(index), 0), *map(abs, weights))
    return found


def bind_matrices(scene: Scene, skin: Json) -> Array:
    return inverse_binds(scene, skin).astype(np.float64).transpose(0, 2, 1)


def instance_matrices(scene: Scene, node: Json) -> Array:
    arrays = instances(scene, node)
    count = len(next(iter(arrays.values())))
    return _compose(*(arrays.get(p.upper(), np.tile(v, (count, 1))) for p, v in _REST.items()))


def _compose(translation: Array, rotation: Array, scale: Array) -> Array:
    x, y, z, w = np.moveaxis(rotation.astype(np.float64), -1, 0)
    rows = [
        [1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w)],
        [2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w)],
        [2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y)],
    ]
    matrices = np.zeros((*x.shape, 4, 4))
    matrices[..., :3, :3] = np.moveaxis(np.array(rows), (0, 1), (-2, -1)) * scale[..., None, :]
    matrices[..., :3, 3], matrices[..., 3, 3] = translation, 1
    return matrices


def _axes(matrices: Array) -> Array:
    """How much each stretches, from most to least."""
    return np.linalg.svd(np.nan_to_num(matrices[..., :3, :3]), compute_uv=False)


def world_matrices(scene: Scene) -> Array:
    """(poses, nodes, 4, 4), with the rest pose first."""
    nodes = scene.document.get("nodes", [])
    animations = [_tracks(scene, animation) for animation in scene.document.get("animations", ())]
    moments = [(tracks, time) for tracks in animations if tracks for time in _times(tracks)]
    room = max(min(_MAX_POSES, _MAX_MATRICES // (len(nodes) + 1)), 2)
    moments = moments[:: len(moments) // room + 1]

    parts = {}
    for path, default in _REST.items():
        rest = np.array([node.get(path, default) for node in nodes], float)
        parts[path] = np.tile(rest.reshape(-1, len(default)), (len(moments) + 1, 1, 1))
    for pose, (tracks, time) in enumerate(moments, 1):
        for track in tracks:
            key = max(int(track.times.searchsorted(time, "right")) - 1, 0)
            parts[track.path][pose, track.node] = track.values[key]
    parts["rotation"] /= np.linalg.norm(parts["rotation"], axis=2, keepdims=True).clip(1e-30)

    matrices = _compose(**parts)
    for index, parent in parents_first(scene.document):
        if "matrix" in nodes[index]:
            matrices[:, index] = np.reshape(nodes[index]["matrix"], (4, 4)).T
        if parent is not None:
            matrices[:, index] = matrices[:, parent] @ matrices[:, index]
    return matrices


def _tracks(scene: Scene, animation: Json) -> list[_Track]:
    tracks = []
    for pointer, _, sampler in channels(Scene({"animations": [animation]})):
        match = _NODE_TRACK.fullmatch(pointer)
        if match and int(match[1]) < len(scene.document.get("nodes", ())):
            times, values = _keys(scene, sampler)
            if values.shape == (len(times), len(_REST[match[2]])):
                tracks.append(_Track(int(match[1]), match[2], times, values))
    return tracks


def _keys(scene: Scene, sampler: Json) -> tuple[Array, Array]:
    """Times, and a row of values for each. No rows if the two do not fit."""
    times = scene.accessors[sampler["input"]].floats().ravel()
    values = scene.accessors[sampler["output"]].floats()
    parts = 3 if sampler.get("interpolation") == "CUBICSPLINE" else 1  # between two tangents
    if values.size % (parts * len(times)):
        return times, values[:0]
    return times, values.reshape(len(times), parts, -1)[:, parts // 2]


def _times(tracks: list[_Track]) -> list[float]:
    longest = max((track.times for track in tracks), key=len)
    spread = longest[np.linspace(0, len(longest) - 1, _TIMES).astype(int)]
    peaks = [t.times[np.abs(t.values).max(axis=1).argmax()] for t in tracks if t.path == "scale"]
    return sorted({*spread, *peaks[:_TIMES]})


def _weight_peaks(scene: Scene) -> dict[str, float]:
    """The largest morph weight that each node is animated to."""
    peaks: dict[str, float] = {}
    for pointer, _, sampler in channels(scene):
        match pointer.split("/"):
            case ["", "nodes", node, "weights", *_]:
                peak = float(np.abs(_keys(scene, sampler)[1]).max(initial=0))
                peaks[node] = max(peaks.get(node, 0), peak)
    return peaks
