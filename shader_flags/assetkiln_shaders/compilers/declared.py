"""The inputs and outputs that an entry point declares, used or not, from Slang's reflection.

The reflection leaves out interpolation modifiers, so those come from the source.
"""

from collections.abc import Iterator
from typing import Any

from assetkiln_shaders.compilers.base import Declared, Unit
from assetkiln_shaders.hlsl.outline import Variable
from assetkiln_shaders.reflection import Varying
from assetkiln_shaders.text.tokens import CompileError

Json = dict[str, Any]

_SCALARS = {"float32": "float", "int32": "int", "uint32": "uint", "bool": "int", "float16": "half"}
_PACKINGS = {"row_major": "rowCount", "column_major": "columnCount"}
_MODIFIERS = {
    "nointerpolation": "flat",
    "noperspective": "noperspective",
    "centroid": "centroid",
    "sample": "sample",
}


def declared_varyings(entry: Json, unit: Unit) -> Declared:
    """The inputs and outputs, given one of the reflection's `entryPoints`."""
    functions = unit.outline.functions.get(unit.entry)
    parameters = unit.outline.parameters(functions[-1]) if functions else []
    nodes = [*entry.get("parameters", ()), *filter(None, [entry.get("result")])]

    def walk(kind: str) -> list[Varying]:
        return [item for node in nodes for item in _leaves(unit, node, kind, 0, parameters, [])]

    return Declared(walk("varyingInput"), walk("varyingOutput"))


def _leaves(
    unit: Unit, node: Json, kind: str, base: int, siblings: list[Variable], words: list[str]
) -> Iterator[Varying]:
    """`siblings` has the node's own declaration, and `words` the modifiers of those around it."""
    outline = unit.outline
    field = next((f for f in siblings if outline.tokens[f.name] == node.get("name")), None)
    words = words + (outline.words(field.prefix) if field else [])
    bindings = node.get("bindings") or [node.get("binding", {})]
    binding = next((item for item in bindings if item.get("kind") == kind), None)
    if binding is None:
        return
    location, shape = base + binding["index"], node["type"]
    element = shape
    while element["kind"] not in ("struct", "scalar") and "elementType" in element:
        element = element["elementType"]
    if element["kind"] == "struct":
        if shape["kind"] == "array" and unit.stage in ("vertex", "pixel"):
            raise CompileError(
                f"{unit.place}: '{node['name']}' is an array of structs, whose locations Slang "
                "overlaps. Pass an array of each member instead."
            )
        name = (field and outline.struct_of(field)) or element.get("name")
        members = outline.members(name) if name in outline.structs else []
        for member in element["fields"]:
            yield from _leaves(unit, member, kind, location, members, words)
    elif "semanticName" in node:
        semantic = f"{node['semanticName'].upper()}{node.get('semanticIndex', 0)}"
        count = _locations(shape, words) or binding.get("count", 1)
        scalar = _SCALARS.get(element["scalarType"], element["scalarType"])
        width = _components(shape) // count
        modes = [mode for word, mode in _MODIFIERS.items() if word in words]
        yield Varying(
            semantic,
            scalar + str(width) * (width > 1),
            location,
            used=False,
            count=count if shape["kind"] in ("array", "matrix") else 0,
            interpolation=tuple(modes) if scalar in ("float", "half") else ("flat",),
            pinned="vk::location" in "".join(words),
        )


def _locations(shape: Json, words: list[str]) -> int:
    """Those of a matrix that states its own packing, which the reflection ignores; else 0."""
    if shape["kind"] == "array":
        return int(shape["elementCount"]) * _locations(shape["elementType"], words)
    sizes = (shape.get(size, 0) for word, size in _PACKINGS.items() if word in words)
    return next(sizes, 0)


def _components(shape: Json) -> int:
    if shape["kind"] == "scalar":
        return 1
    size: int = shape.get("elementCount") or shape.get("rowCount", 1) * shape.get("columnCount", 1)
    return size * _components(shape["elementType"])
