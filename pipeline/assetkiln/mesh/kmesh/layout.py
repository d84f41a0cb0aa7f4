"""Where each attribute lies in a vertex, and what an input layout calls it.

Vertices are interleaved, in one stream or in two. With two, the first holds what a depth pass
reads. A two-byte attribute rides in the word that a position leaves half empty, even there: it
costs the depth pass nothing.
"""

import re
from collections.abc import Collection, Sequence

import numpy as np
from msgspec import Struct

from assetkiln.errors import AssetError
from assetkiln.mesh.document.materials import coverage_uvs, materials_of
from assetkiln.mesh.kmesh.dxgi import Format
from assetkiln.mesh.kmesh.repack import Attribute
from assetkiln.mesh.scene import Array, Primitive, Scene, kind_of

MAX_ELEMENTS = 32  # Direct3D's limit
_SEMANTICS = {"JOINTS": "BLENDINDICES", "WEIGHTS": "BLENDWEIGHT"}
_ORDER = ("POSITION", "NORMAL", "TANGENT", "TEXCOORD", "COLOR", "JOINTS", "WEIGHTS", "")


class Element(Struct, frozen=True):
    name: str  # glTF's
    semantic: str
    semantic_index: int
    format: Format
    stream: int
    offset: int
    components: int


class Layout(Struct, frozen=True):
    elements: tuple[Element, ...]
    strides: tuple[int, ...]


def depth_attributes(scene: Scene, primitive: Primitive) -> set[str]:
    """What a depth pass reads: what places a vertex and, under an alpha test, what gives alpha."""
    names = {n for n in primitive.attributes if kind_of(n) in ("POSITION", "JOINTS", "WEIGHTS")}
    for index in materials_of(primitive):
        material = scene.document["materials"][index]
        if material.get("alphaMode") == "MASK":
            names |= coverage_uvs(material)
            if (color := primitive.attributes.get("COLOR_0")) and color.values.shape[1] == 4:
                names.add("COLOR_0")
    return names


def arrange(attributes: Sequence[Attribute], depth: Collection[str] | None) -> Layout:
    """`depth` names the attributes of the first stream. None puts them all there."""
    if len(attributes) > MAX_ELEMENTS:
        raise AssetError(
            f"a mesh has {len(attributes)} vertex attributes, and an input layout takes "
            f"{MAX_ELEMENTS}. Export fewer, or leave kmesh out of mesh.formats."
        )
    ordered = sorted(attributes, key=lambda a: (_ORDER.index(kind_of(a.name)), a.name))
    first = {a.name for a in ordered if depth is None or a.name in depth} | {"POSITION"}
    if any(a.size == 0 and a.name in first for a in ordered):
        first.add("NORMAL")  # which holds the tangent

    streams = [bytearray(), bytearray()]  # a zero for each byte that is still free
    places: dict[str, tuple[int, int]] = {}
    for attribute in sorted(ordered, key=lambda a: a.name not in first):
        places[attribute.name] = (
            _place(streams, attribute.size, int(attribute.name not in first))
            if attribute.size
            else places["NORMAL"]
        )
    elements = [
        Element(a.name, *semantic, a.format, *places[a.name], a.shape[0])
        for a, semantic in zip(ordered, semantics_of([a.name for a in ordered]), strict=True)
    ]
    return Layout(tuple(elements), tuple(len(stream) for stream in streams if stream))


def interleave(layout: Layout, attributes: Sequence[Attribute], rows: Array) -> list[Array]:
    """Those vertices, as (rows, stride) bytes for each stream."""
    streams = [np.zeros((len(rows), stride), np.uint8) for stride in layout.strides]
    elements = {element.name: element for element in layout.elements}
    for attribute in attributes:
        if size := attribute.size:
            element = elements[attribute.name]
            values = _field(attribute.data.take(rows, axis=0), 0, size)
            _field(streams[element.stream], element.offset, size)[:] = values
    return streams


def _field(rows: Array, offset: int, size: int) -> Array:
    """`size` bytes of each row as one item, which NumPy copies far faster than a short axis."""
    kind = f"u{size}" if size in (1, 2, 4, 8) else f"V{size}"
    return np.ndarray(len(rows), kind, rows, offset, rows.strides[:1])


def _place(streams: list[bytearray], size: int, last: int) -> tuple[int, int]:
    """The first aligned gap in streams up to `last`, or else new words at the end of that one."""
    for number, stream in enumerate(streams[: last + 1]):
        for offset in range(0, len(stream) - size + 1, min(size, 4)):
            if not any(stream[offset : offset + size]):
                stream[offset : offset + size] = b"\1" * size
                return number, offset
    offset = len(streams[last])
    streams[last] += b"\1" * size + bytes(-size % 4)
    return last, offset


def semantics_of(names: Sequence[str]) -> list[tuple[str, int]]:
    """An HLSL semantic is an identifier, blind to case, whose last digits are its index."""
    found: list[tuple[str, int]] = []
    for attribute in names:
        name = re.sub(r"[^A-Z0-9_]", "_", attribute.upper())
        stem = name.rstrip("0123456789")
        index = int(name[len(stem) :][-4:] or 0)
        kind = kind_of(attribute)
        stem = _SEMANTICS.get(kind, kind) or "_" + stem.removeprefix("_")
        while (stem, index) in found:
            index += 1
        found.append((stem, index))
    return found
