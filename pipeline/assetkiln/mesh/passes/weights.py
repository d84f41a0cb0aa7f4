"""Gives skin weights the fewest bits that keep the posed vertices within a share of the size.

    [mesh]
    weight_tolerance = "0.05%"

An error in a weight moves a vertex by that share of the way between where its joints would put it.
That depends on the poses, so it is measured: at rest, and at some moments of some clips. All of a
file's weights get the same bits, so that meshes which meet stay together.
"""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from assetkiln.mesh.arrays.batch import Runs, identity_of
from assetkiln.mesh.document.hierarchy import inverse_binds
from assetkiln.mesh.passes.base import GEOMETRY, Pass
from assetkiln.mesh.quantize.rounding import round_weights
from assetkiln.mesh.scene import Accessor, Array, Primitive, Scene, influences_of, skin_sets
from assetkiln.mesh.settings import MeshSettings

_CLIPS, _MOMENTS = 12, 8
_BLOCK = 2**11  # vertices


class _Skinned(Struct):
    """One primitive under one skin."""

    primitive: Primitive
    palette: Array  # (joints, poses, 3, 4), with the rest pose first
    points: Array  # (vertices, 4)
    joints: Array  # (vertices, influences)
    weights: Array


@np.errstate(all="ignore")
def round_skin_weights(scene: Scene, settings: MeshSettings) -> Scene:
    if not (settings.quantize and settings.weight_share and (drawn := _skinned(scene))):
        return scene
    limit = settings.weight_share * _size(drawn)
    spreads = [_spreads(each) for each in drawn]
    for bits in range(8, 15):
        rounded = {each.primitive: _rounded(each.weights, bits) for each in drawn}
        misses = (np.abs(rounded[each.primitive].floats() - each.weights) for each in drawn)
        if all((m * s).sum(axis=1).max() <= limit for m, s in zip(misses, spreads, strict=True)):
            break
    else:
        return scene

    shared: dict[Accessor, Accessor] = {}

    def with_weights(primitive: Primitive) -> Primitive:
        if primitive not in rounded:
            return primitive
        names, attributes = (
            [f"WEIGHTS{s}" for s in skin_sets(primitive)],
            dict(primitive.attributes),
        )
        for name, values in zip(
            names, np.hsplit(rounded[primitive].values, len(names)), strict=True
        ):
            attributes[name] = shared.setdefault(attributes[name], Accessor(values, True))
        return replace(primitive, attributes=attributes)

    return replace(scene, meshes=[list(map(with_weights, mesh)) for mesh in scene.meshes])


def _rounded(weights: Array, bits: int) -> Accessor:
    """Over 8 bits they are stored in 16, with zeros below. The largest makes up the sum."""
    steps = round_weights(weights.T.copy(), Runs([len(weights)]), 0, 2**bits - (bits == 8))[0].T
    if bits > 8:
        steps = steps * 2 ** (16 - bits)
        steps[np.arange(len(steps)), steps.argmax(axis=1)] -= 1
    return Accessor(steps.astype(np.uint16 if bits > 8 else np.uint8, order="C"), normalized=True)


def _spreads(each: _Skinned) -> Array:
    """For each influence, how far its joint ever puts the vertex from where the main one does."""
    main = np.take_along_axis(each.joints, each.weights.argmax(axis=1)[:, None], axis=1)
    rows, slots = np.nonzero((each.weights > 0) & (each.joints != main))
    pairs = main[rows, 0] * len(each.palette) + each.joints[rows, slots]
    order, spreads = pairs.argsort(kind="stable"), np.zeros(each.weights.shape, np.float32)
    cuts = np.union1d(
        np.flatnonzero(np.diff(pairs[order])) + 1, np.arange(_BLOCK, len(order), _BLOCK)
    )
    for own in np.split(order, cuts) if len(order) else ():
        first, second = each.palette[list(divmod(pairs[own[0]], len(each.palette)))]
        apart = (first - second).astype(np.float32) @ each.points[rows[own]].T
        spreads[rows[own], slots[own]] = np.sqrt(np.square(apart).sum(axis=1).max(axis=0))
    return spreads


def _skinned(scene: Scene) -> list[_Skinned]:
    from assetkiln.mesh.animation.play import Pose, Stage
    from assetkiln.mesh.animation.tracks import read_clips

    document = scene.document
    uses = {
        (n["mesh"], n["skin"]) for n in document.get("nodes", ()) if {"mesh", "skin"} <= n.keys()
    }
    if not uses:
        return []
    clips = document.get("animations", [])
    some = replace(scene, document=document | {"animations": clips[:: len(clips) // _CLIPS + 1]})
    stage, every = Stage(document), np.arange(len(document["nodes"]))
    poses = [stage.rest[:, None]]
    for clip in (clip for clip in read_clips(some) if clip.is_sound):
        poses.append(Pose(stage, clip.tracks, np.linspace(*clip.span, _MOMENTS)).of(every))
    worlds, found = np.concatenate(poses, axis=1), []
    for mesh, index in sorted(uses):
        skin = document["skins"][index]
        palette = (worlds[skin["joints"]] @ inverse_binds(scene, skin).mT[:, None])[:, :, :3]
        for primitive in filter(skin_sets, scene.meshes[mesh]):
            points = np.pad(
                primitive.attributes["POSITION"].floats(), ((0, 0), (0, 1)), constant_values=1
            )
            found.append(_Skinned(primitive, palette, points, *influences_of(primitive)))
    return found


def _placed(each: _Skinned, weights: Array, pose: int) -> Array:
    placed: Array = np.einsum(
        "vi,virc,vc->vr", weights, each.palette[each.joints, pose], each.points
    )
    return placed


def _size(drawn: list[_Skinned]) -> float:
    return float(np.ptp(np.concatenate([_placed(e, e.weights, 0) for e in drawn]), axis=0).max())


def check(before: Scene, after: Scene, settings: MeshSettings) -> Iterator[str]:
    results = dict(zip(before.primitives(), after.primitives(), strict=True))
    drawn = _skinned(before)
    limit = settings.weight_share * _size(drawn)
    for was, now in results.items():
        others = [name for name in was.attributes if not name.startswith("WEIGHTS_")]
        old, new = (p.only(others) for p in (was, now))
        if (identity_of(old), was.properties) != (identity_of(new), now.properties):
            yield "something other than a skin's weights has changed"
    for each in drawn:
        change = influences_of(results[each.primitive])[1] - each.weights.astype(float)
        if np.abs(change.sum(axis=1)).max() > 1e-4:
            yield "a vertex's weights no longer add up to one"
        change -= each.weights * change.sum(axis=1, keepdims=True)
        poses = each.palette.shape[1]
        for pose in range(0, poses, len(each.points) * poses // 2**19 + 1):
            if (stray := np.linalg.norm(_placed(each, change, pose), axis=1).max()) > 1.01 * limit:
                yield f"a vertex is {stray:.3g} m off, where weight_tolerance is {limit:.3g} m"


PASS = Pass("rounds skin weights", round_skin_weights, (GEOMETRY,), check)
