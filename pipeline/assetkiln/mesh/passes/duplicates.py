"""Finds the primitives that have equal geometry, so that it is cooked and stored once.

It always runs, since nothing can tell: meshes keep their numbers, names and materials, and only
come to share their arrays. Equal bind matrices and instances are shared likewise, unless there
are clips: then that comes with numbering their keys.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator

from msgspec.structs import replace

from assetkiln.mesh.arrays.batch import identity_of
from assetkiln.mesh.document.accessors import content_of, renumbered
from assetkiln.mesh.passes.base import GEOMETRY, Pass
from assetkiln.mesh.scene import Primitive, Scene
from assetkiln.mesh.settings import MeshSettings


def deduplicate(scene: Scene, settings: MeshSettings) -> Scene:
    if len(scene.accessors) > 1 and not scene.document.get("animations"):
        scene = renumbered(scene)
    # Few primitives agree even in these, so few are read whole.
    alike: dict[Hashable, list[Primitive]] = defaultdict(list)
    for primitive in scene.primitives():
        points = primitive.attributes["POSITION"].values
        sample = points if len(points) < 256 else points[:: len(points) // 64]
        alike[len(primitive.indices), sample.tobytes()].append(primitive)

    twins: dict[Primitive, Primitive] = {}
    for group in (group for group in alike.values() if len(group) > 1):
        firsts: dict[Hashable, Primitive] = {}
        known = {identity_of(primitive): primitive for primitive in reversed(group)}
        for primitive in group if len(known) > 1 else ():
            identity = identity_of(primitive)
            if known[identity] is primitive:
                known[identity] = firsts.setdefault(_geometry(primitive), primitive)
            if identity_of(known[identity]) != identity:
                twins[primitive] = replace(known[identity], properties=primitive.properties)
    if not twins:
        return scene
    return replace(scene, meshes=[[twins.get(p, p) for p in mesh] for mesh in scene.meshes])


def _geometry(primitive: Primitive) -> Hashable:
    sets = (primitive.attributes, *primitive.targets)
    contents = (frozenset((name, content_of(a)) for name, a in each.items()) for each in sets)
    return primitive.indices.shape, primitive.indices.tobytes(), tuple(contents)


def check(before: Scene, after: Scene, settings: MeshSettings) -> Iterator[str]:
    for index, (was, now) in enumerate(zip(before.meshes, after.meshes, strict=True)):
        if len(was) != len(now) or not all(map(_are_equal, was, now)):
            yield f"mesh {index} is not what it was"


def _are_equal(was: Primitive, now: Primitive) -> bool:
    if was.properties != now.properties or len(was.targets) != len(now.targets):
        return False
    pairs = zip((was.attributes, *was.targets), (now.attributes, *now.targets), strict=True)
    return (was.indices is now.indices or was.indices.tolist() == now.indices.tolist()) and all(
        old.keys() == new.keys()
        and all(
            old[name] is new[name] or content_of(old[name]) == content_of(new[name]) for name in old
        )
        for old, new in pairs
    )


PASS = Pass("shares duplicates", deduplicate, (GEOMETRY,), check)
