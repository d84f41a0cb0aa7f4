"""Finds where reduced clips differ from their sources by more than is allowed.

Without a tolerance, every track must play as it did. With one, both scenes are posed, and real
vertices are compared: those that lie furthest out from each joint, and that morph the most.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from assetkiln.mesh.animation.play import Pose, Stage, sample
from assetkiln.mesh.animation.tracks import Clip, Track, read_clips, rest_of
from assetkiln.mesh.document.accessors import content_of
from assetkiln.mesh.document.hierarchy import inverse_binds
from assetkiln.mesh.document.transforms import instance_matrices
from assetkiln.mesh.scene import Array, Json, Primitive, Scene, influences_of, skin_sets
from assetkiln.mesh.settings import MeshSettings

_FLOAT32 = 2.0**-22
_UNSURE = 1e-6  # a cosine between two keys, whose sign an engine's rounding may decide
_MOST_WORK = 2**22  # nodes and vertices posed, over all clips
_BLOCK = 2**17
_DIRECTIONS = np.array([*np.eye(3), (1, 1, 1), (1, 1, -1), (1, -1, 1), (-1, 1, 1)], np.float32)


@np.errstate(all="ignore")
def differences(before: Scene, after: Scene, settings: MeshSettings) -> Iterator[str]:
    document, sources, results = before.document, read_clips(before), read_clips(after)
    metres, share = settings.animation_limit
    stage, probes = Stage(document), _probes(before) if metres or share else []
    limit = share * _size(before, stage.rest, probes) if share else metres
    carried: dict[int, list[_Probe]] = defaultdict(list)
    for probe in probes:
        for node in {probe.node, *probe.joints.ravel().tolist()}:
            carried[node].append(probe)
    moved = {t.pointer for clip in results for t in clip.tracks if not _rests(document, t, clip)}
    for index, (was, now) in enumerate(zip(sources, results, strict=True)):
        label = f"in animation {was.animation.get('name', index)!r}"
        if fault := _track_fault(document, was, now, moved, is_exact=not (metres or share)):
            yield f"{label}, {fault}"
        elif (metres or share) and was.is_sound:
            stray, moment = _furthest(stage, carried, was, now, _MOST_WORK // len(sources))
            if not stray <= limit:
                yield (
                    f"{label}, a vertex or a node is {stray:.3g} m off at {moment:.3f} s, "
                    f"where animation_tolerance is {limit:.3g} m"
                )


def _track_fault(document: Json, was: Clip, now: Clip, moved: set[str], is_exact: bool) -> str:
    if not was.is_sound:
        same = list(map(_content, was.tracks)) == list(map(_content, now.tracks))
        return "" if same else "tracks that cannot be played are changed"
    if not now.is_sound or was.span != now.span:
        return "the tracks are broken, or the start or the length has changed"
    tracks = {track.pointer: track for track in now.tracks}
    if added := tracks.keys() - {track.pointer for track in was.tracks}:
        return f"{min(added)} has gained a track"
    for old in was.tracks:
        new = tracks.get(old.pointer)
        if new is None and (old.pointer in moved or old.has_notes or not old.path):
            return f"{old.pointer} has lost its track, though it is needed"
        if new and _notes(new) != _notes(old):
            return f"the track of {old.pointer} has lost its extras"
        if (is_exact or not old.path) and not _plays_alike(document, old, new):
            return f"{old.pointer} does not play as it did"
        if new and (cosine := _least_cosine(new)) < _UNSURE and cosine < _least_cosine(old) / 4:
            return f"{old.pointer} has half a turn that engines may play either way round"
    return ""


def _least_cosine(track: Track) -> float:
    if (track.path, track.interpolation) != ("rotation", "LINEAR"):
        return 1
    keys = track.values.astype(float)
    return float(np.abs(np.einsum("ij,ij->i", keys[1:], keys[:-1])).min(initial=1))


def _notes(track: Track) -> object:
    return track.channel["target"], track.channel.get("extras"), track.sampler.get("extras")


def _content(track: Track) -> object:
    return _notes(track), track.interpolation, content_of(track.input), content_of(track.output)


def _rests(document: Json, track: Track, clip: Clip) -> bool:
    return clip.is_sound and track.keys <= 2 and _plays_alike(document, track, None)


def _plays_alike(document: Json, old: Track, new: Track | None) -> bool:
    """None stands for the rest pose."""
    if new and _content(old) == _content(new):
        return True
    values = old.values
    rest = np.array(rest_of(document, old) or np.nan, np.float32) if new is None else new.values
    if old.parts == 1 and rest.size == values.shape[1] and (values == rest).all():
        return True
    moments = _moments([old, new or old])
    expected, found = sample(old, moments), sample(new, moments) if new else rest
    if old.path == "rotation":
        found = found / np.linalg.norm(found, axis=-1, keepdims=True)
        found = found * np.sign((expected * found).sum(axis=1, keepdims=True))
    noise = _FLOAT32 * (1 if old.path == "rotation" else np.abs(expected).max(axis=0))
    return bool((np.abs(expected - found) <= noise).all())


def _moments(tracks: list[Track]) -> Array:
    """At every key, just before it, and at two places between."""
    keys = np.unique(np.concatenate([*{t.input: t.times for t in tracks}.values()], dtype=float))
    between = keys[:-1, None] + np.diff(keys)[:, None] * (0.31, 0.62, 1 - 1e-6)
    return np.union1d(keys, between)


class _Probe(Struct, eq=False):
    """Some of the vertices that one node draws."""

    node: int
    points: Array  # (vertices, 3)
    moves: Array  # (morph targets, vertices, 3)
    rest_weights: Array
    joints: Array  # (vertices, influences): nodes
    binds: Array  # (vertices, influences, 4, 4), each times its weight
    whole: tuple[Primitive, Json] | None  # if it is skinned: what they are from, and the skin

    def placed(self, pose: Pose) -> Array:
        """(vertices, moments, 3)"""
        points = self.points[:, None]
        if len(self.moves):
            own = [t for t in pose.tracks if (t.node, t.path) == (self.node, "weights")]
            weights = sample(own[0], pose.moments) if own else self.rest_weights[None]
            points = points + np.einsum("mt,tvc->vmc", weights[:, : len(self.moves)], self.moves)
        bound = points[:, None] @ self.binds[..., :3].mT + self.binds[:, :, None, :, 3]
        placed: Array = np.einsum("vimrc,vimc->vmr", pose.of(self.joints)[..., :3, :], bound)
        return placed


def _probes(scene: Scene) -> list[_Probe]:
    probes = []
    for index, node in enumerate(scene.document.get("nodes", ())):
        for primitive in scene.meshes[node["mesh"]] if "mesh" in node else ():
            points = primitive.attributes["POSITION"].floats()
            moves = [
                t["POSITION"].floats() if "POSITION" in t else 0 * points for t in primitive.targets
            ]
            rows = [np.square(move).sum(axis=1).argmax() for move in moves]
            is_skinned = "skin" in node and skin_sets(primitive)
            skin = scene.document["skins"][node["skin"]] if is_skinned else None
            if skin:
                joints, weights = influences_of(primitive)
                heaviest = np.take_along_axis(joints, weights.argmax(axis=1)[:, None], 1)[:, 0]
                order = heaviest.argsort()
                for own in np.split(order, np.flatnonzero(np.diff(heaviest[order])) + 1):
                    rows += own[_outermost(points[own])].tolist()
                picked = np.unique(rows)
                binds = inverse_binds(scene, skin).mT[joints[picked]].astype(float)
                binds *= weights[picked, :, None, None]
                nodes = np.array(skin["joints"])[joints[picked]]
            else:
                copies, picked = (
                    instance_matrices(scene, node),
                    np.unique(rows + _outermost(points)),
                )
                binds = copies.repeat(len(picked), axis=0)[:, None]
                picked = np.tile(picked, len(copies))
                nodes = np.full((len(picked), 1), index)
            given = node.get("weights") or scene.document["meshes"][node["mesh"]].get("weights", [])
            rest = np.array(given + [0] * len(moves), float)
            own_moves = np.array([move[picked] for move in moves])
            whole = (primitive, skin) if skin else None
            probes.append(_Probe(index, points[picked], own_moves, rest, nodes, binds, whole))
    return probes


def _outermost(points: Array) -> list[int]:
    along = _DIRECTIONS @ points.T
    return [*along.argmin(axis=1), *along.argmax(axis=1)]


def size_at_rest(scene: Scene) -> float:
    return _size(scene, Stage(scene.document).rest, _probes(scene))


def _size(scene: Scene, worlds: Array, probes: list[_Probe]) -> float:
    """The longest side of the model's bounds at rest, before any morph."""
    points = []
    for probe in probes:
        if probe.whole:
            primitive, skin = probe.whole
            matrices = np.zeros((primitive.vertex_count, 4, 4))
            palette = worlds[skin["joints"]] @ inverse_binds(scene, skin).mT
            for joints, weights in zip(*(each.T for each in influences_of(primitive)), strict=True):
                matrices += palette[joints] * weights[:, None, None]
            own = primitive.attributes["POSITION"].floats()
        else:
            matrices, own = worlds[probe.node] @ probe.binds[:, 0], probe.points
        points.append(np.einsum("vrc,vc->vr", matrices[:, :3, :3], own) + matrices[:, :3, 3])
    return float(np.ptp(np.concatenate(points or [worlds[:, :3, 3]]), axis=0).max(initial=0))


def _furthest(
    stage: Stage, carried: dict[int, list[_Probe]], was: Clip, now: Clip, work: int
) -> tuple[float, float]:
    """How far anything strays, and when."""
    nodes = stage.below(was.tracks) + [t.node for t in was.tracks if t.path == "weights"]
    probes = {probe: None for node in nodes for probe in carried[node]}
    cost = len(nodes) + sum(probe.joints.size for probe in probes) // 4 + 1
    moments, worst = _moments(was.tracks + now.tracks), []
    moments = moments[:: len(moments) // max(work // cost, 16) | 1]
    for block in np.array_split(moments, min(len(moments) * cost // _BLOCK + 1, len(moments))):
        exact, near = (Pose(stage, clip.tracks, block) for clip in (was, now))
        origins = (exact.of(rows := np.array(nodes, np.intp)) - near.of(rows))[..., :3, 3]
        apart = np.concatenate([origins, *(p.placed(exact) - p.placed(near) for p in probes)])
        strays = np.linalg.norm(apart, axis=2).max(axis=0, initial=0)
        worst.append((float(np.nan_to_num(strays.max(), nan=np.inf)), block[strays.argmax()]))
    return max(worst)
