"""Numbers the accessors of animations, skins and instances afresh, once a pass is done."""

from collections.abc import Hashable
from itertools import count

from msgspec.structs import replace

from assetkiln.mesh.document import extensions, schema
from assetkiln.mesh.scene import Accessor, Json, Scene, copied


def renumbered(source: Scene, document: Json | None = None) -> Scene:
    """`source` with that document, in which an `Accessor` may stand where its number would.

    Equal ones get one number, and those that are no longer used are dropped. One that an unknown
    extension may mean keeps its number. The items of `document` that refer to any are changed.
    """
    if document is None:
        owners = source.document.keys() & {"animations", "nodes", "skins"}
        document = source.document | copied({key: source.document[key] for key in owners})
    kept: dict[int, Accessor] = {}
    if unknown := extensions.unknown_in(source.document):
        free = schema.indices_at(source.document, schema.OTHER_ACCESSORS)
        free -= extensions.mentioned(unknown, *extensions.ACCESSOR_WORDS)
        kept = {index: each for index, each in source.accessors.items() if index not in free}
    unused = (index for index in count() if index not in kept)
    numbers: dict[Hashable, int] = {}
    for role, pattern in enumerate(schema.OTHER_ACCESSORS):
        for owner, key in schema.places(document, pattern):
            accessor = source.accessors[owner[key]] if type(owner[key]) is int else owner[key]
            if (number := numbers.get(identity := (role, content_of(accessor)))) is None:
                number = numbers[identity] = next(unused)
                kept[number] = accessor
            owner[key] = number
    return replace(source, document=document, accessors=dict(sorted(kept.items())))


def content_of(accessor: Accessor) -> Hashable:
    """Equal for accessors that nothing could tell apart. No loader looks one up by its name."""
    values, notes = accessor.values, accessor.properties
    noted = (
        repr([notes.get("extras"), notes.get("extensions")])
        if notes and notes.keys() - {"name"}
        else ""
    )
    return values.tobytes(), values.dtype.char, values.shape, accessor.normalized, noted
