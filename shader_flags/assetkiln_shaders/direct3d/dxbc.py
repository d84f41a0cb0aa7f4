"""The reflection of DXBC, from its container: signatures, resource definitions and instructions.

Numbers are those of d3dcommon.h and d3d11TokenizedProgramFormat.hpp.
"""

import struct
from array import array
from collections.abc import Iterator

from assetkiln_shaders.direct3d import common, container
from assetkiln_shaders.direct3d.common import Conduct, Element
from assetkiln_shaders.reflection import Reflection, Resource, Varying
from assetkiln_shaders.settings import Stage

# A signature's rows: name, index, system value, type, register, mask and the mask that is read.
_ROWS = {"GN": "<5I2B2x", "G5": "<4x5I2B2x", "G1": "<4x5I2B6x"}
_TYPES = {1: "uint", 2: "int"}
_NO_REGISTER = 0xFFFFFFFF
_TARGET = 64
# By the type of a binding: its kind and its register's letter.
_BINDINGS = {
    0: ("constants", "b"),
    1: ("texel-buffer", "t"),
    2: ("texture", "t"),
    3: ("sampler", "s"),
    4: ("rw-texture", "u"),
    **dict.fromkeys((5, 7), ("buffer", "t")),
    **dict.fromkeys((6, 8, 9, 10, 11), ("rw-buffer", "u")),
}
_WITH_COUNTER = (9, 10, 11)
_BUFFER_DIMENSION, _STRUCT_CLASS = 1, 5

_DISCARD, _CUSTOM_DATA, _PIXEL_INPUT, _GLOBAL_FLAGS, _THREAD_GROUP = 13, 53, 98, 106, 155
_DECLARATIONS = frozenset({_CUSTOM_DATA, *range(88, 107), *range(143, 163), 206})
_SAMPLES = frozenset({45, 46, *range(69, 75), 109, 126, 127, 128, 163})
_UAV_WRITES = frozenset({164, 166, *range(168, 190)})
_EARLY_DEPTH_STENCIL = 1 << 13


def reflect(code: bytes, stage: Stage) -> Reflection | None:
    """None if it has no definitions or instructions, as when a console's compiler strips them."""
    parts = container.parts(code)
    program = parts.get("SHEX") or parts.get("SHDR")
    if not program or "RDEF" not in parts:
        return None
    words = array("I", program)
    model = words[0] >> 4 & 15, words[0] & 15
    instructions = list(_instructions(words))
    first = {item[0] & 0x7FF: item for item in reversed(instructions)}
    opcodes = [item[0] & 0x7FF for item in instructions]
    conduct = Conduct(
        instructions=sum(opcode not in _DECLARATIONS for opcode in opcodes),
        samples=sum(opcode in _SAMPLES for opcode in opcodes),
        discards=_DISCARD in first,
        writes_uav=not _UAV_WRITES.isdisjoint(first),
        is_early=bool(first.get(_GLOBAL_FLAGS, [0])[0] & _EARLY_DEPTH_STENCIL),
        threads=tuple(first[_THREAD_GROUP][1:4]) if _THREAD_GROUP in first else None,
    )
    # Only an input that is read is declared, with the interpolation of its whole register.
    modes = {
        item[-1]: item[0] >> 11 & 15 for item in instructions if item[0] & 0x7FF == _PIXEL_INPUT
    }
    inputs, outputs = (list(_signature(parts, side, modes)) for side in ("IS", "OS"))
    resources = _Definitions(parts["RDEF"], model).resources()
    return common.reflection(stage, "{}_{}".format(*model), inputs, outputs, resources, conduct)


def creator(code: bytes) -> str:
    """The compiler's own words for itself."""
    definitions = container.parts(code).get("RDEF")
    return _text(definitions, struct.unpack_from("<I", definitions, 24)[0]) if definitions else ""


def _text(part: bytes, start: int) -> str:
    return part[start : part.index(0, start)].decode(errors="replace")


def _instructions(words: "array[int]") -> Iterator["array[int]"]:
    at = 2
    while at < len(words):
        length = words[at + 1] if words[at] & 0x7FF == _CUSTOM_DATA else words[at] >> 24 & 127
        yield words[at : at + max(length, 1)]
        at += max(length, 1)


def _signature(parts: dict[str, bytes], side: str, modes: dict[int, int]) -> Iterator[Element]:
    for ending, layout in _ROWS.items():
        if part := parts.get(side + ending):
            count, start = struct.unpack_from("<2I", part)
            rows = struct.iter_unpack(layout, part[start : start + count * struct.calcsize(layout)])
            for name, index, system, scalar, register, mask, read in rows:
                width = mask.bit_count()
                mode = modes.get(register, 1 if scalar in _TYPES else 0)
                varying = Varying(
                    f"{_text(part, name).upper()}{index}",
                    _TYPES.get(scalar, "float") + str(width) * (width > 1),
                    register,
                    used=bool(read),
                    interpolation=common.INTERPOLATIONS.get(mode, ()),
                    component=max((mask & -mask).bit_length() - 1, 0),
                )
                yield Element(varying, system not in (0, _TARGET) or register == _NO_REGISTER)


class _Definitions:
    """The RDEF part. Its records grew with shader models 5.0 and 5.1."""

    def __init__(self, part: bytes, model: tuple[int, int]):
        self._part = part
        self._binding_words = 10 if model >= (5, 1) else 8
        self._variable_words = 10 if model >= (5, 0) else 6

    def _table(self, start: int, count: int, words: int) -> Iterator[tuple[int, ...]]:
        return struct.iter_unpack(f"<{words}i", self._part[start : start + 4 * count * words])

    def resources(self) -> Iterator[Resource]:
        buffer_count, buffers_at, count, start = struct.unpack_from("<4I", self._part)
        buffers = {
            _text(self._part, row[0]): row for row in self._table(buffers_at, buffer_count, 6)
        }
        for at, sort, _, shape, _, number, size, _, *rest in self._table(
            start, count, self._binding_words
        ):
            name, (kind, letter) = _text(self._part, at), _BINDINGS[sort]
            if shape == _BUFFER_DIMENSION:
                kind = kind.replace("texture", "texel-buffer")
            space = rest[0] if rest else 0
            bound = common.resource(
                name, kind, letter, space, number, size, has_counter=sort in _WITH_COUNTER
            )
            if kind == "constants" and name in buffers:
                _, variables, variables_at, length, *_ = buffers[name]
                members = self._members(name, variables_at, variables)
                bound = [common.with_layout(bound[0], length, members)]
            yield from bound

    def _members(self, name: str, start: int, count: int) -> dict[str, int]:
        """Those of a `ConstantBuffer<T>` are inside one variable of its own name."""
        rows = list(self._table(start, count, self._variable_words))
        members = {_text(self._part, row[0]): row[1] for row in rows}
        if list(members) == [name]:
            sort, count, start = struct.unpack_from("<H8xHI", self._part, rows[0][4])
            if sort == _STRUCT_CLASS:
                return {_text(self._part, at): to for at, _, to in self._table(start, count, 3)}
        return members
