"""FBX blend shapes as morph targets.

An FBX channel is one slider, which may pass through in-between shapes on its way to the full one.
Each shape becomes a target, and the slider's value is shared between the two shapes around it.
"""

import numpy as np
import ufbx

from assetkiln.errors import AssetError
from assetkiln.mesh.importers.fbx.geometry import Part, name_of
from assetkiln.mesh.scene import Accessor, Array, Json

# FBX stores only the points that move, but a target has a row for every vertex.
MOST_TARGET_VERTICES = 200_000_000


def channels_of(mesh: ufbx.Mesh) -> list[ufbx.BlendChannel]:
    channels = [channel for deformer in mesh.blend_deformers for channel in deformer.channels]
    return [channel for channel in channels if len(channel.keyframes)]


def add_targets(mesh: ufbx.Mesh, parts: list[Part]) -> None:
    shapes = [key.shape for channel in channels_of(mesh) for key in channel.keyframes]
    vertices = sum(len(part.points) for part in parts)
    if len(shapes) * vertices > MOST_TARGET_VERTICES:
        raise AssetError(
            f"'{name_of(mesh)}' has {len(shapes):,} blend shapes of {vertices:,} vertices, and "
            f"the limit is {MOST_TARGET_VERTICES:,} in all. Split off the part that they move."
        )
    turns_normals = any(np.asarray(shape.normal_offsets).any() for shape in shapes)
    for shape in shapes:
        tables = {"POSITION": _spread(shape, np.asarray(shape.position_offsets), mesh)}
        if turns_normals and "NORMAL" in parts[0].primitive.attributes:
            tables["NORMAL"] = _spread(shape, np.asarray(shape.normal_offsets), mesh)
        for part in parts:
            target = {name: Accessor(table).take(part.points) for name, table in tables.items()}
            part.primitive.targets.append(target)


def describe_targets(mesh: ufbx.Mesh) -> Json:
    """The names and resting weights of the targets, as properties of a glTF mesh."""
    names, weights = [], []
    for channel in channels_of(mesh):
        for key in channel.keyframes:
            in_between = key is not channel.keyframes[-1]
            names.append(
                f"{channel.name}@{key.target_weight * 100:g}" if in_between else channel.name
            )
        weights += target_weights(channel, np.array([channel.weight]))[0].tolist()
    if not np.isfinite(np.array(weights, np.float32)).all():
        raise AssetError(f"A blend shape of '{name_of(mesh)}' has a NaN weight. Reset it.")
    return {"weights": weights, "extras": {"targetNames": names}} if names else {}


def stops_of(channel: ufbx.BlendChannel) -> Array:
    """The slider's value at rest, then at each shape."""
    return np.array([0.0, *(key.target_weight for key in channel.keyframes)])


def target_weights(channel: ufbx.BlendChannel, values: Array) -> Array:
    """The weight of each shape, in a row for each of the slider's values. It may overshoot."""
    stops = stops_of(channel)
    order = np.argsort(stops, kind="stable")
    span = np.searchsorted(stops[order], values, "right").clip(1, len(stops) - 1)
    low, high = order[span - 1], order[span]
    width = stops[high] - stops[low]
    share = np.divide(values - stops[low], width, out=np.zeros(len(values)), where=width != 0)
    weights, rows = np.zeros((len(values), len(stops))), np.arange(len(values))
    weights[rows, low], weights[rows, high] = 1 - share, share
    return weights[:, 1:]


def _spread(shape: ufbx.BlendShape, offsets: Array, mesh: ufbx.Mesh) -> Array:
    """A row for every point, from the rows of those that move."""
    points, strengths = np.asarray(shape.offset_vertices), np.asarray(shape.offset_weights)
    table = np.zeros((mesh.num_vertices, 3), np.float32)
    if len(offsets) == len(points):
        if len(strengths) == len(points):
            offsets = offsets * strengths[:, None]
        inside = points < len(table)
        table[points[inside]] = offsets[inside]
    return table
