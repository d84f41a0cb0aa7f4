"""What can be told about extensions that we do not know.

One may refer to data, to a mesh or to vertex numbers that the optimizer would otherwise drop or
change. The names of its keys are the only clue, so these functions err towards keeping things.
"""

from collections.abc import Iterator
from typing import Any

from assetkiln.mesh.document.schema import walk
from assetkiln.mesh.scene import Json

# These refer to no data, or only to data that the reader and the writer handle.
_KNOWN = (
    "EXT_mesh_gpu_instancing",
    "EXT_meshopt_compression",
    "EXT_texture_",
    "KHR_animation_pointer",
    "KHR_draco_mesh_compression",
    "KHR_lights_punctual",
    "KHR_materials_",
    "KHR_mesh_quantization",
    "KHR_meshopt_compression",
    "KHR_node_visibility",
    "KHR_texture_",
    "KHR_xmp",
    "MSFT_texture_dds",
)


def is_known(name: str) -> bool:
    return name.startswith(_KNOWN)


def unknown_on(item: Json) -> Json:
    """The unknown extensions of one node, primitive or other item."""
    extensions = item.get("extensions")
    if type(extensions) is not dict:
        return {}
    return {name: value for name, value in extensions.items() if not is_known(name)}


def unknown_in(document: Json) -> list[Json]:
    """The unknown extensions of every item. The search is slow, so it needs one to be declared."""
    if all(map(is_known, [*document.get("extensionsUsed", ()), *document.get("extensions", ())])):
        return []
    found = (unknown_on(owner) for owner, key in walk(document) if key == "extensions")
    return [extensions for extensions in found if extensions]


def mentioned(extensions: Any, *words: str) -> set[int]:
    """The integers that lie under a key with one of these words in it."""
    return {
        number
        for owner, key in walk(extensions)
        if type(key) is str and key[:1].islower()  # a property, not an extension's name
        if any(word in key.lower() for word in words)
        for number in _integers([owner[key]])
    }


def _integers(value: Any) -> Iterator[int]:
    return (owner[key] for owner, key in walk(value) if type(owner[key]) is int)


ACCESSOR_WORDS = ("accessor", "indices", "attributes")
VIEW_WORDS = ("bufferview",)


def numbers_vertices(primitive: Json) -> bool:
    """Whether a primitive has an extension with data, which may list its vertices or faces."""
    unknown = "extensions" in primitive and unknown_on(primitive)
    return bool(unknown and mentioned(unknown, *ACCESSOR_WORDS, *VIEW_WORDS))
