"""The reflection of DXIL, from DXC's listing of it.

Signatures and bindings come from the module's metadata, whose records the DXIL specification
numbers. Names and offsets are kept apart from the module, and the listing has them as comments.
"""

import re
from collections.abc import Iterator
from typing import Any

from assetkiln_shaders.direct3d import common
from assetkiln_shaders.direct3d.common import Conduct, Element
from assetkiln_shaders.reflection import Reflection, Resource, Varying
from assetkiln_shaders.settings import Stage

_NODE = re.compile(r"^!([\w.]+) = (?:distinct )?!\{(.*)\}$", re.M)
_OPERAND = re.compile(r'(?:"[^"]*"|\[[^\]]*\]|\([^)]*\)|\{[^}]*\}|<[^>]*>|[^,])+')
_BINDING = re.compile(r"^; (\S+) .* ((?:CB|[STU])\d+) +(?:cb|[stu])\d+", re.M)
_BUFFER = re.compile(r"^; cbuffer (\S+)\n; \{\n(.*?)^; \}", re.M | re.S)
_MEMBER = re.compile(r"^;( +)\S.*?(\w+)(?:\[\d+\])*;+ *; Offset: *(\d+)$", re.M)
_READ = re.compile(r"@dx\.op\.(?:loadInput|eval\w+|attributeAtVertex)\.\w+\(i32 \d+, i32 (\d+)")
_SAMPLE = re.compile(r"@dx\.op\.(?:sample(?!Index|Pos)|textureLoad|textureGather)")
_UAV_WRITE = re.compile(
    r"@dx\.op\.(?:\w*(?:[bB]uffer|texture)\w*Store|atomic|bufferUpdateCounter|writeSamplerFeedback)"
)
_TYPES = {2: "int16_t", 3: "uint16_t", 4: "int", 5: "uint", 1: "uint", 8: "half"}
_ARBITRARY, _TARGET = 0, 16  # kinds of semantic
_KINDS = {10: "texel-buffer", 11: "buffer", 12: "buffer", 15: "texel-buffer"}
_ACCELERATION_STRUCTURE = 16
_FLAGS, _THREADS, _MESH_STATE, _AMPLIFICATION_STATE = 0, 4, 9, 10  # an entry point's properties
_EARLY_DEPTH_STENCIL = 8


def reflect(listing: str, stage: Stage) -> Reflection | None:
    """None if the listing has no DXIL, as when a console's compiler has stripped it."""
    listing = listing.replace("\r\n", "\n")
    nodes = dict(_NODE.findall(listing))
    if "dx.entryPoints" not in nodes:
        return None

    def node(name: str) -> list[Any]:
        return [operand(text.strip()) for text in _OPERAND.findall(nodes.get(name, ""))]

    def operand(text: str) -> Any:
        if re.fullmatch(r"!\d+", text):
            return node(text[1:])
        if number := re.fullmatch(r"i\d+ (-?\d+|true|false)", text):
            return int(number[1].replace("true", "1").replace("false", "0"))
        return text[2:-1] if text.startswith('!"') else None

    _, _, signatures, _, tagged = node("dx.entryPoints")[0]
    _, major, minor = node("dx.shaderModel")[0]
    properties = dict(zip((tagged or [])[::2], (tagged or [])[1::2], strict=True))
    body = "\n".join(re.findall(r"^  \S.*", listing, re.M))
    read = set(map(int, _READ.findall(body)))
    inputs, outputs = (
        [_element(record, read) for record in records or ()]
        for records in (signatures or (None, None))[:2]
    )
    grouped = properties.get(_MESH_STATE) or properties.get(_AMPLIFICATION_STATE) or [None]
    threads = properties.get(_THREADS) or grouped[0]
    conduct = Conduct(
        instructions=sum("@llvm.dbg" not in line for line in body.split("\n")),
        samples=len(_SAMPLE.findall(body)),
        discards="@dx.op.discard" in body,
        writes_uav=bool(_UAV_WRITE.search(body)),
        is_early=bool(properties.get(_FLAGS, 0) & _EARLY_DEPTH_STENCIL),
        threads=tuple(threads) if threads else None,
    )
    resources = _resources(next(iter(node("dx.resources")), []), listing)
    return common.reflection(stage, f"{major}_{minor}", inputs, outputs, resources, conduct)


def _element(record: list[Any], read: set[int]) -> Element:
    number, name, scalar, kind, indices, mode, rows, columns, register, component = record[:10]
    varying = Varying(
        f"{name.upper()}{indices[0]}",
        _TYPES.get(scalar, "float") + str(columns) * (columns > 1),
        register,
        used=number in read,
        count=rows if rows > 1 else 0,
        interpolation=common.INTERPOLATIONS.get(mode, ()),
        component=component,
    )
    return Element(varying, kind not in (_ARBITRARY, _TARGET))


def _resources(classes: list[Any], listing: str) -> Iterator[Resource]:
    names = {number: name for name, number in _BINDING.findall(listing)}
    buffers = dict(_BUFFER.findall(listing))
    for prefix, letter, records in zip(("T", "U", "CB", "S"), "tubs", classes, strict=False):
        for number, _, _, space, register, count, shape, *rest in records or ():
            name = names.get(f"{prefix}{number}", "")
            kind = {"b": "constants", "s": "sampler"}.get(letter) or _KINDS.get(shape, "texture")
            if (letter, shape) == ("t", _ACCELERATION_STRUCTURE):
                kind = "acceleration-structure"
            kind, counts = ("rw-" + kind, bool(rest[1])) if letter == "u" else (kind, False)
            bound = common.resource(name, kind, letter, space, register, count, has_counter=counts)
            if letter == "b":  # whose record has its size where others have their shape
                bound = [common.with_layout(bound[0], shape, _members(name, buffers.get(name, "")))]
            yield from bound


def _members(name: str, definition: str) -> dict[str, int]:
    """The outermost. Those of a `ConstantBuffer<T>` are inside one member of its own name."""
    levels: dict[int, dict[str, int]] = {}
    for indent, member, offset in _MEMBER.findall(definition):
        levels.setdefault(len(indent), {})[member] = int(offset)
    outer, inner, *_ = [members for _, members in sorted(levels.items())] + [{}, {}]
    return inner if list(outer) == [name] and inner else outer
