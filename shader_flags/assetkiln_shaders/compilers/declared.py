"""The inputs and outputs that an entry point declares, used or not, from Slang's reflection.

The reflection leaves out interpolation modifiers, so those come from the source.
"""

from collections.abc import Iterator
from typing import Any

from assetkiln_shaders.compilers.base import Unit
from assetkiln_shaders.hlsl.outline import Field, Outline
from assetkiln_shaders.reflection import Varying

Json = dict[str, Any]

_SCALARS = {"float32": "float", "int32": "int", "uint32": "uint", "bool": "uint"}
_MODIFIERS = {
    "nointerpolation": "flat",
    "noperspective": "noperspective",
    "centroid": "centroid",
    "sample": "sample",
}


def declared_varyings(entry: Json, unit: Unit) -> tuple[list[Varying], list[Varying]]:
    """The inputs and outputs, given one of the reflection's `entryPoints`."""
    outline = unit.outline
    functions = outline.functions.get(unit.entry)
    written = _by_name(outline, outline.parameters(functions[-1]) if functions else [])
    nodes = [*entry.get("parameters", ()), *filter(None, [entry.get("result")])]

    def walk(kind: str) -> list[Varying]:
        return [
            varying
            for node in nodes
            for varying in _leaves(outline, node, kind, 0, written.get(node.get("name", ""), []))
        ]

    return walk("varyingInput"), walk("varyingOutput")


def _by_name(outline: Outline, fields: list[Field]) -> dict[str, list[str]]:
    """The words before each field's name."""
    return {outline.tokens[field.name]: outline.words(field.prefix) for field in fields}


def _leaves(
    outline: Outline, node: Json, kind: str, base: int, words: list[str]
) -> Iterator[Varying]:
    bindings = node.get("bindings") or [node.get("binding", {})]
    binding = next((item for item in bindings if item.get("kind") == kind), None)
    if binding is None:
        return
    location, shape = base + binding["index"], node["type"]
    element = shape
    while element["kind"] not in ("struct", "scalar") and "elementType" in element:
        element = element["elementType"]
    if element["kind"] == "struct":
        name = element.get("name")
        written = _by_name(outline, outline.members(name) if name in outline.structs else [])
        for field in element["fields"]:
            inherited = words + written.get(field["name"], [])
            yield from _leaves(outline, field, kind, location, inherited)
    elif "semanticName" in node:
        semantic = f"{node['semanticName'].upper()}{node.get('semanticIndex', 0)}"
        count = binding.get("count", 1)
        scalar = _SCALARS.get(element["scalarType"], element["scalarType"])
        width = _components(shape) // count
        modes = [mode for word, mode in _MODIFIERS.items() if word in words]
        yield Varying(
            semantic,
            scalar + str(width) * (width > 1),
            location,
            used=False,
            count=count if shape["kind"] in ("array", "matrix") else 0,
            interpolation=tuple(modes) if scalar.startswith("float") else ("flat",),
            pinned="vk::location" in "".join(words),
        )


def _components(shape: Json) -> int:
    if shape["kind"] == "scalar":
        return 1
    size: int = shape.get("elementCount") or shape.get("rowCount", 1) * shape.get("columnCount", 1)
    return size * _components(shape["elementType"])
