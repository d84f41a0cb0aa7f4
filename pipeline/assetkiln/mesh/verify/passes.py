"""Leads from the untouched source to the scene that an output must equal.

Each pass runs again, and is not trusted: whatever it did not claim must be as it was, and what it
did claim must pass its check. The rest of `verify` then compares the output with the result, so
every difference between a source and its output is one that some check has allowed.
"""

from msgspec.structs import replace

from assetkiln.mesh import passes
from assetkiln.mesh.document import extensions, schema
from assetkiln.mesh.document.accessors import content_of
from assetkiln.mesh.scene import Json, Scene, copied
from assetkiln.mesh.settings import MeshSettings
from assetkiln.mesh.verify.documents import Mismatch, json_difference


def check_passes(scene: Scene, settings: MeshSettings) -> Scene:
    """As `run_passes`, but raises `Mismatch` if a pass oversteps."""
    for each in passes.PASSES:
        given = _copy(scene)
        result = each.run(given, settings)
        if difference := _trespass(scene, result, () if result is given else each.changes):
            raise Mismatch(f"the pass that {each.name} changed what it must not: {difference}")
        if result is not given:
            for excess in each.check(scene, result, settings):
                raise Mismatch(f"the pass that {each.name} went too far: {excess}")
            scene = result
    return scene


def _copy(scene: Scene) -> Scene:
    """One through which the original cannot be changed. The arrays of both become read-only."""
    accessors = [*scene.accessors.values()]
    for primitive in scene.primitives():
        primitive.indices.flags.writeable = False
        accessors += [a for s in (primitive.attributes, *primitive.targets) for a in s.values()]
    for accessor in accessors:
        accessor.values.flags.writeable = False
    meshes = [
        [
            replace(
                p,
                attributes=dict(p.attributes),
                targets=list(map(dict, p.targets)),
                properties=copied(p.properties),
            )
            for p in mesh
        ]
        for mesh in scene.meshes
    ]
    data = {name: dict(getattr(scene, name)) for name in ("accessors", "images", "views")}
    return replace(scene, document=copied(scene.document), meshes=meshes, **data)


def _trespass(before: Scene, after: Scene, changes: tuple[str, ...]) -> str | None:
    return json_difference(_unclaimed(before, changes), _unclaimed(after, changes))


def _unclaimed(scene: Scene, changes: tuple[str, ...]) -> Json:
    """The whole scene as JSON, less those paths. A token stands for each piece of data."""
    document = copied(scene.document)
    for mesh, primitives in zip(document.get("meshes", ()), scene.meshes, strict=False):
        mesh["primitives"] = [
            {
                "indices": _token(p.indices),
                "attributes": {name: _token(a) for name, a in p.attributes.items()},
                "targets": [{name: _token(a) for name, a in t.items()} for t in p.targets],
                **copied(p.properties),
            }
            for p in primitives
        ]
    for index, image in enumerate(document.get("images", ())):
        image["data"] = _token(scene.images.get(index))
    loose = dict(scene.accessors)  # those that an extension may want
    named = extensions.mentioned(extensions.unknown_in(document), *extensions.ACCESSOR_WORDS)
    for pattern in schema.OTHER_ACCESSORS:
        for owner, key in schema.places(document, pattern):
            if owner[key] not in named:
                loose.pop(owner[key], None)
            owner[key] = f"data {hash(content_of(scene.accessors[owner[key]])):x}"
    document["accessors"] = {index: _token(accessor) for index, accessor in loose.items()}
    document["bufferViews"] = {index: _token(view) for index, view in scene.views.items()}
    for pattern in changes:
        for owner, key in reversed(schema.places(document, pattern)):
            del owner[key]
    return document


def _token(data: object) -> str:
    return f"data {id(data):x}"
