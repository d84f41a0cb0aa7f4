"""A scene's animations as clips of tracks, and back."""

import re
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from assetkiln.mesh.document.accessors import renumbered
from assetkiln.mesh.document.extensions import unknown_on
from assetkiln.mesh.document.hierarchy import pointer_of
from assetkiln.mesh.document.transforms import AT_REST
from assetkiln.mesh.scene import Accessor, Array, Floats, Json, Scene, copied

CUBIC = "CUBICSPLINE"
KINDS = {path: kind for kind, path in enumerate(AT_REST)}  # as kernels/keyframes.py numbers them
_NODE_POINTER = re.compile(r"/nodes/(\d+)/(translation|rotation|scale|weights)")


class Track(Struct, eq=False):
    channel: Json
    sampler: Json
    pointer: str  # to what it drives, as in "/nodes/3/scale"
    node: int  # if it drives a node's translation, rotation, scale or all its weights; else -1
    path: str  # which of those; else empty
    interpolation: str
    input: Accessor
    output: Accessor

    @property
    def keys(self) -> int:
        return len(self.input.values)

    @property
    def times(self) -> Floats:
        return self.input.floats().ravel()

    @property
    def values(self) -> Floats:
        """A row for each key, or for a cubic track three: in-tangent, value and out-tangent."""
        return self.output.floats().reshape(self.keys * self.parts, -1)

    @property
    def parts(self) -> int:
        return 3 if self.interpolation == CUBIC else 1

    @property
    def has_notes(self) -> bool:
        """Whether it carries anything besides its keys."""
        return any(
            "extras" in part for part in (self.channel, self.sampler, self.channel["target"])
        )

    def with_keys(self, times: Accessor, values: Accessor, interpolation: str = "") -> "Track":
        how = interpolation or self.interpolation
        place = self.pointer, self.node, self.path
        return Track(self.channel, self.sampler, *place, how, times, values)

    def keeping(self, keys: Array) -> "Track":
        """With only those keys."""
        output = self.output
        rows = output.values.reshape(self.keys, -1, *output.values.shape[1:])[keys]
        values = Accessor(rows.reshape(-1, *rows.shape[2:]), output.normalized)
        values.filtered = None if output.filtered is None else output.filtered[keys]
        return self.with_keys(Accessor(self.input.values[keys], self.input.normalized), values)


class Clip(Struct, eq=False):
    animation: Json
    tracks: list[Track]
    is_sound: bool  # False if it breaks glTF's rules or has unknown extensions: leave it as it is

    @property
    def span(self) -> tuple[float, float]:
        """The times of its first and last keys."""
        lines = [line.floats() for line in {track.input for track in self.tracks}]
        return min(float(t.flat[0]) for t in lines), max(float(t.flat[-1]) for t in lines)


def read_clips(scene: Scene) -> list[Clip]:
    reader = _Reader(scene)
    return [reader.clip(animation) for animation in scene.document.get("animations", ())]


class _Reader:
    """Clips drive the same things on the same time lines, so each is examined once."""

    def __init__(self, scene: Scene) -> None:
        self._scene, self._nodes = scene, scene.document.get("nodes", [])
        self._targets: dict[str, tuple[int, str, int]] = {}
        self._lines: dict[Accessor, bool] = {}

    def clip(self, animation: Json) -> Clip:
        accessors, tracks = self._scene.accessors, []
        is_sound = not unknown_on(animation)
        for channel in animation["channels"]:
            sampler, pointer = animation["samplers"][channel["sampler"]], pointer_of(channel)
            node, path, width = self._targets.get(pointer) or self._target(pointer)
            how = sampler.get("interpolation", "LINEAR")
            keys = accessors[sampler["input"]], accessors[sampler["output"]]
            tracks.append(Track(channel, sampler, pointer, node, path, how, *keys))
            is_sound = is_sound and self._is_sound(tracks[-1], width)
        is_sound = is_sound and 0 < len(tracks) == len({track.pointer for track in tracks})
        turns = [t.output.values[t.parts // 2 :: t.parts] for t in tracks if t.path == "rotation"]
        if is_sound and turns:  # a tangent may be zero, but a rotation may not
            is_sound = bool(np.concatenate(turns).any(axis=1).all())
        return Clip(animation, tracks, is_sound)

    def _target(self, pointer: str) -> tuple[int, str, int]:
        """Its node, its path and the numbers in a key: 0 if any will do, and -1 if none will."""
        found = -1, "", 0
        if (match := _NODE_POINTER.fullmatch(pointer)) and int(match[1]) < len(self._nodes):
            node, path = self._nodes[int(match[1])], match[2]
            if path == "weights":
                mesh = self._scene.meshes[node["mesh"]] if "mesh" in node else []
                width = max((len(primitive.targets) for primitive in mesh), default=0) or -1
            else:
                width = -1 if "matrix" in node else len(AT_REST[path])
            found = int(match[1]), path, width
        self._targets[pointer] = found
        return found

    def _is_sound(self, track: Track, width: int) -> bool:
        if track.input not in self._lines:
            times = track.input.values
            is_list = times.dtype == np.float32 and times.shape[1:] == (1,)
            self._lines[track.input] = is_list and bool((times[1:] > times[:-1]).all())
        values, rows = track.output.values, track.keys * track.parts
        if track.path:
            fits = values.shape == ((rows * width, 1) if track.path == "weights" else (rows, width))
        else:
            fits = len(values) % rows == 0 and values.dtype != np.uint32
        return (
            fits
            and self._lines[track.input]
            and track.interpolation in ("LINEAR", "STEP", CUBIC)
            and not ("extensions" in track.channel or "extensions" in track.sampler)
            and not unknown_on(track.channel["target"])
        )


def rest_of(document: Json, track: Track) -> Sequence[float] | None:
    """What it drives, when nothing does. None unless that is a node's."""
    if not track.path:
        return None
    node = document["nodes"][track.node]
    if track.path in AT_REST:
        rest: Sequence[float] = node.get(track.path, AT_REST[track.path])
        return rest
    width = len(track.output) // (track.keys * track.parts)
    weights: list[float] = node.get("weights") or document["meshes"][node["mesh"]].get(
        "weights", []
    )
    return (weights + [0] * width)[:width]


def flattened(tracks: Sequence[Track]) -> tuple[Array, Floats, Floats]:
    """The table, times and values that kernels/keyframes.py takes. None of them may be cubic."""
    rows, users, lines = [], dict[bytes, list[int]](), dict[Accessor, list[int]]()
    for number, track in enumerate(tracks):
        if track.input not in lines:
            lines[track.input] = users.setdefault(track.input.values.tobytes(), [])
        lines[track.input].append(number)
        keys, size = len(track.input.values), track.output.values.size
        rows.append((KINDS.get(track.path, 3), track.interpolation == "STEP", 0, keys, 0, size, -1))
    table = np.array(rows, np.int64)
    table[1:, 2], table[1:, 4] = table[:-1, 3].cumsum(), table[:-1, 5].cumsum()
    table[:, 5] //= table[:, 3]
    for line, sharing in enumerate(users.values()):
        if len(sharing) > 1:
            table[sharing, 6] = line
    times = np.concatenate([track.input.values for track in tracks], axis=None)
    return table, times, np.concatenate([track.output.floats() for track in tracks], axis=None)


def with_clips(scene: Scene, clips: list[Clip]) -> Scene:
    others = {key: value for key, value in scene.document.items() if key in ("nodes", "skins")}
    animations = [_as_json(clip) for clip in clips]
    return renumbered(scene, scene.document | copied(others) | {"animations": animations})


def _as_json(clip: Clip) -> Json:
    if not clip.is_sound:
        return copied(clip.animation)
    samplers = []
    for track in clip.tracks:
        sampler = track.sampler | {"input": track.input, "output": track.output}
        sampler["interpolation"] = track.interpolation
        if track.interpolation == "LINEAR" or track.keys * track.parts == 1:
            del sampler["interpolation"]
        samplers.append(sampler)
    channels = [track.channel | {"sampler": index} for index, track in enumerate(clip.tracks)]
    return clip.animation | {"channels": channels, "samplers": samplers}
