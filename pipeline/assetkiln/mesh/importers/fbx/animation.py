"""FBX takes as glTF animations.

FBX animates Euler angles around pivots, along curves, in layers. ufbx bakes all that into keys that
are right under linear interpolation. A take plays over its own time range, moved to start at zero.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import ufbx
from msgspec import Struct
from msgspec.structs import replace

from assetkiln.errors import AssetError
from assetkiln.mesh.importers.fbx import binding, shapes, steps
from assetkiln.mesh.importers.fbx.nodes import Nodes
from assetkiln.mesh.scene import Accessor, Array, Json, Scene

LEAST_SAMPLE_RATE = 29
LATEST_KEY = 2e8  # seconds: more than FBX can count in 64 bits
STILL = 1e-7  # a change below this is rounding


class Track(Struct):
    node: ufbx.Node
    path: str
    times: Array
    values: Array  # a row for each time
    moves: bool  # whether it ever leaves the resting value
    late: Array  # the times at which it steps just after a key
    interpolation: str = "LINEAR"


def add_animations(
    fbx: ufbx.Scene, scene: Scene, nodes: Nodes, warn: Callable[[str], None]
) -> None:
    for curve in fbx.anim_curves:  # ufbx would never finish baking an infinite time
        if not (np.abs(np.asarray(curve.keyframes)["time"]) < LATEST_KEY).all():
            raise AssetError("An animation has a key at an impossible time. Export it again.")
    takes = [(take.name, _read_take(fbx, take, warn)) for take in fbx.anim_stacks]
    # A track that rests is needed if another take moves it, so that switching takes resets it.
    moving = {(t.node.typed_id, t.path) for _, tracks in takes for t in tracks if t.moves}
    for name, tracks in takes:
        needed = [track for track in tracks if (track.node.typed_id, track.path) in moving]
        if needed:
            scene.add("animations", {"name": name, **_describe(needed, scene, nodes)})


def _read_take(fbx: ufbx.Scene, take: ufbx.AnimStack, warn: Callable[[str], None]) -> list[Track]:
    # A multiple of the frame rate, so that every frame that the artist saw is exact.
    frames = min(240, max(1, fbx.settings.frames_per_second))
    options = ufbx.BakeOpts(
        resample_rate=frames * math.ceil(LEAST_SAMPLE_RATE / frames),
        max_keyframe_segments=1024,  # the default, 32, turns a long spin the wrong way
        step_handling=ufbx.BakeStepHandling.ADJACENT_DOUBLE,
        key_reduction_enabled=True,
        key_reduction_rotation=True,
    )
    with binding.bake(fbx, take, options) as baked:
        sliders, others = _sort_properties(fbx, baked)
        tracks = [*_transform_tracks(fbx, baked), *_weight_tracks(fbx, sliders)]
    if others:
        warn(
            f"Take '{take.name}' animates {', '.join(others)}, which is left out. "
            "Only transforms and blend shapes can be animated."
        )
    if not all(np.isfinite(t.times).all() and np.isfinite(t.values).all() for t in tracks):
        raise AssetError(f"Take '{take.name}' has a key that is not a number. Fix it and export.")
    if not tracks:
        return []

    begin, end = _time_range(take, tracks)
    if any(_moves_outside(track, begin, end) for track in tracks):
        warn(
            f"Take '{take.name}' has motion outside its range of {begin:g} to {end:g} s, "
            "which is left out. Widen the range if it belongs to the take."
        )
    return [_crop(track, begin, end) for track in tracks]


def _sort_properties(fbx: ufbx.Scene, baked: ufbx.BakedAnim) -> tuple[dict[int, Array], list[str]]:
    """The keys of each blend channel, by its id, and the names of other properties that change."""
    sliders, others = {}, set()
    for keyed in baked.elements:
        element = fbx.elements[keyed.element_id]
        channels = _channels_by_property(element)
        for prop in keyed.props:
            if prop.name in channels:
                sliders[channels[prop.name]] = np.asarray(prop.keys)
            elif not prop.constant_value and element.type != ufbx.ElementType.ANIM_LAYER:
                others.add(prop.name)
    return sliders, sorted(others)


def _channels_by_property(element: Any) -> dict[str, int]:
    if element.type == ufbx.ElementType.BLEND_CHANNEL:
        return {"DeformPercent": element.element_id}
    # Before FBX 7, a channel's slider was a property of its mesh or its node.
    mesh = element.mesh if element.type == ufbx.ElementType.NODE else element
    if mesh and mesh.type == ufbx.ElementType.MESH:
        return {channel.name: channel.element_id for channel in shapes.channels_of(mesh)}
    return {}


def _transform_tracks(fbx: ufbx.Scene, baked: ufbx.BakedAnim) -> Iterator[Track]:
    for motion in baked.nodes:
        node = fbx.nodes[motion.typed_id]
        for path, rest in node.local_transform._asdict().items():
            keys = getattr(motion, f"{path}_keys")
            if len(keys):
                rests = [rest, np.negative(rest)] if path == "rotation" else [rest]
                moves = all(np.abs(keys["value"] - value).max() > STILL for value in rests)
                yield Track(node, path, keys["time"], keys["value"], moves, steps.late_times(keys))


def _weight_tracks(fbx: ufbx.Scene, sliders: dict[int, Array]) -> Iterator[Track]:
    """glTF keys all of a mesh's targets together, so they share the times of all its channels."""
    for mesh in fbx.meshes if sliders else ():
        channels = shapes.channels_of(mesh)
        keyed = [(c, sliders[c.element_id]) for c in channels if c.element_id in sliders]
        if not keyed or not mesh.num_faces:
            continue
        curves = {c.element_id: (keys["time"], keys["value"][:, 0] / 100) for c, keys in keyed}
        times = np.unique(
            np.concatenate([_turning_times(c, *curves[c.element_id]) for c, _ in keyed])
        )
        late = np.concatenate([steps.late_times(keys) for _, keys in keyed])
        columns, moves = [], False
        for channel in channels:
            values = np.interp(times, *curves.get(channel.element_id, ([0], [channel.weight])))
            columns.append(shapes.target_weights(channel, values))
            moves |= np.abs(values - channel.weight).max() > STILL
        for node in mesh.instances:
            if node.mesh is mesh:
                yield Track(node, "weights", times, np.hstack(columns), moves, late)


def _turning_times(channel: ufbx.BlendChannel, times: Array, values: Array) -> Array:
    """The slider's keys, and the moments when it passes an in-between shape."""
    found = [times]
    for stop in np.sort(shapes.stops_of(channel))[1:-1]:
        offsets = values - stop
        at = np.flatnonzero(offsets[:-1] * offsets[1:] < 0)
        share = offsets[at] / (offsets[at] - offsets[at + 1])
        found.append(times[at] + share * (times[at + 1] - times[at]))
    return np.concatenate(found)


def _time_range(take: ufbx.AnimStack, tracks: list[Track]) -> tuple[float, float]:
    if take.time_begin < take.time_end:
        return take.time_begin, take.time_end
    return min(track.times[0] for track in tracks), max(track.times[-1] for track in tracks)


def _sample(track: Track, time: float) -> Array:
    place = float(np.interp(time, track.times, np.arange(len(track.times))))
    before, after, share = track.values[int(place)], track.values[int(np.ceil(place))], place % 1
    if share and track.path == "rotation" and (cosine := before @ after) < 1 - 1e-9:
        angle = math.acos(max(cosine, 0))  # ufbx keeps neighbouring keys in one hemisphere
        arc = before * math.sin(angle - share * angle) + after * math.sin(share * angle)
        return np.asarray(arc / math.sin(angle))
    return np.asarray(before + (after - before) * share)


def _moves_outside(track: Track, begin: float, end: float) -> bool:
    return any(
        outside.any() and not np.allclose(track.values[outside], _sample(track, edge), atol=1e-4)
        for outside, edge in ((track.times < begin, begin), (track.times > end, end))
    )


def _crop(track: Track, begin: float, end: float) -> Track:
    inside = (track.times > begin) & (track.times < end)
    times = np.concatenate([[begin], track.times[inside], [end]])
    values = np.vstack([_sample(track, begin), track.values[inside], _sample(track, end)])
    times, keys = steps.float_keys(times - begin, np.isin(times, track.late))
    values = values[keys].astype(np.float32)
    if (held := steps.held_keys(times, values)) is None:
        return replace(track, times=times, values=values)
    return replace(track, times=times[held], values=values[held], interpolation="STEP")


def _describe(tracks: list[Track], scene: Scene, nodes: Nodes) -> Json:
    inputs: dict[bytes, int] = {}
    samplers: list[Json] = []
    channels = []
    for track in tracks:
        times = track.times.tobytes()
        if times not in inputs:
            inputs[times] = scene.add_accessor(Accessor(track.times[:, None]))
        values = track.values.reshape(-1, 1) if track.path == "weights" else track.values
        target = {"node": nodes.index(track.node), "path": track.path}
        channels.append({"sampler": len(samplers), "target": target})
        samplers.append({"input": inputs[times], "output": scene.add_accessor(Accessor(values))})
        if track.interpolation != "LINEAR":
            samplers[-1]["interpolation"] = track.interpolation
    return {"channels": channels, "samplers": samplers}
