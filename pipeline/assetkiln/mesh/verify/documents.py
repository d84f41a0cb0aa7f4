"""Compares all that is not geometry. It must be equal, under the same indices."""

from typing import Any

import msgspec
import numpy as np

from assetkiln.errors import AssetError
from assetkiln.mesh.document.hierarchy import INSTANCING
from assetkiln.mesh.scene import Accessor, Json, Scene, copied

_ABSENT = object()


class Mismatch(AssetError):
    def __init__(self, difference: str) -> None:
        super().__init__(
            f"the output is not its source: {difference}. Build again; "
            "if that does not help, it is a fault in assetkiln, so please report it with the file."
        )


def compare_documents(source: Scene, output: Scene) -> None:
    if difference := json_difference(_essence(source), _essence(output)):
        raise Mismatch(difference)
    for index, accessor in source.accessors.items():
        if index not in output.accessors or not _equal(accessor, output.accessors[index]):
            raise Mismatch(f"accessor {index}, of an animation, a skin or an extension, differs")
    for index, (properties, data) in source.views.items():
        found, content = output.views.get(index, (None, b""))
        if found != properties or bytes(content) != bytes(data):
            raise Mismatch(f"buffer view {index}, which an extension may use, differs")
    for index, image in source.images.items():
        written = output.images.get(index)
        if written is None or written.path or (image.data and written.data != bytes(image.data)):
            raise Mismatch(f"image {index} differs or is not embedded")


def _essence(scene: Scene) -> Json:
    """The document, less what says how it is stored."""
    document = copied(scene.document)
    asset = document.setdefault("asset", {})
    for key in ("generator", "version"):
        asset.pop(key, None)
    for key in ("extensionsUsed", "extensionsRequired"):
        names = set(document.get(key, ())) - {"KHR_mesh_quantization", INSTANCING}
        document[key] = dict.fromkeys(sorted(names), "listed")
    for index in scene.images:
        document["images"][index].pop("mimeType", None)
    for node in document.get("nodes", ()):
        if node.get("children") == []:
            del node["children"]
    return {key: value for key, value in document.items() if value != []}


def json_difference(expected: Any, found: Any) -> str | None:
    pointer = ""
    while expected != found:
        if type(expected) is list and type(found) is list:
            expected, found = dict(enumerate(expected)), dict(enumerate(found))
        if type(expected) is not dict or type(found) is not dict:
            return f"{pointer} was {_shown(expected)} and is {_shown(found)}"
        key = next(k for k in expected | found if expected.get(k, _ABSENT) != found.get(k, _ABSENT))
        pointer += f"/{key}"
        expected, found = expected.get(key, _ABSENT), found.get(key, _ABSENT)
    return None


def _shown(value: Any) -> str:
    return "absent" if value is _ABSENT else f"{msgspec.json.encode(value).decode():.80}"


def _equal(first: Accessor, second: Accessor) -> bool:
    return (
        (first.normalized, first.properties) == (second.normalized, second.properties)
        and first.values.dtype == second.values.dtype
        and np.array_equal(first.values, second.values)
    )
