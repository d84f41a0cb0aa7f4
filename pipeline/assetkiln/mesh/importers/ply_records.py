"""The syntax of PLY: a header, and tables of records whose fields are numbers or lists.

A text body is first turned into doubles, and then read as a binary one with doubles in every field.
No count is trusted until it is known to fit in the file.
"""

import re
import struct

import numpy as np
from msgspec import Struct

from assetkiln.errors import AssetError
from assetkiln.mesh.importers import words
from assetkiln.mesh.importers.words import Words, ranges
from assetkiln.mesh.scene import Array

_TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"}
_TYPES |= {"int8": "i1", "uint8": "u1", "int16": "i2", "uint16": "u2", "int32": "i4"}
_TYPES |= {"uint32": "u4", "int64": "i8", "uint64": "u8"}
_TYPES |= {"float": "f4", "float32": "f4", "double": "f8", "float64": "f8"}
_ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}
_LONGEST_HEADER = 1 << 20
_AGAIN = "Export or copy it again."


class Field(Struct):
    name: str
    declared: str  # a key of `_TYPES`'s values, such as "u1"
    stored: np.dtype[np.generic]
    length: np.dtype[np.generic] | None  # of a list's count
    values: Array = np.empty(0)  # a list's are end to end
    sizes: Array = np.empty(0, np.intp)  # a list's length in each record


class Table(Struct):
    name: str
    count: int
    fields: list[Field] = []

    def take(self, *names: str) -> list[Field] | None:
        """Remove and return the scalar fields of these names, if it has them all."""
        found = {field.name: field for field in self.fields if field.length is None}
        if not found.keys() >= set(names):
            return None
        self.fields = [field for field in self.fields if field.name not in names]
        return [found[name] for name in names]

    def take_list(self, *spellings: str) -> Field | None:
        for place, field in enumerate(self.fields):
            if field.name in spellings and field.length is not None:
                return self.fields.pop(place)
        return None


def read_tables(data: memoryview) -> tuple[list[Table], list[str], int]:
    """The tables, the header's comments, and how many bytes are left over."""
    data = words.without_bom(data)
    if not (opening := re.match(rb"(?i)\s*ply[ \t]*(\r\n|\r|\n)", data)):
        raise AssetError(
            "This is not a PLY file: it does not open with 'ply'. Rename or exclude it."
        )
    # The body may open with the byte of a line break, so the header's own kind is matched.
    closing = re.search(rb"[\r\n][ \t]*end_header[ \t]*(\r\n|\r|\n|\Z)", data[:_LONGEST_HEADER])
    if not closing:
        raise AssetError(f"The header has no 'end_header'. {_AGAIN}")
    tables, comments, order = _read_header(words.decode(data[: closing.start()]))
    start = closing.end() - (closing[1] == b"\r\n" and opening[1] == b"\r")
    body = data[start:]
    if not order:
        body = np.concatenate(words.map_blocks(_numbers, data, start)).view(np.uint8).data
    at = 0
    for table in tables:
        if table.count and table.fields:
            at = _read_table(table, body, at)
    if not order and at < len(body):
        raise AssetError(f"The file holds more numbers than its header describes. {_AGAIN}")
    return tables, comments, len(body) - at


def _read_header(text: str) -> tuple[list[Table], list[str], str]:
    tables: list[Table] = []
    comments = []
    order = None
    for line in text.splitlines():
        match line.lower().split():
            case ["format", name, *_] if name in _ORDERS:
                order = _ORDERS[name]
            case ["element", name, count] if re.fullmatch(r"[0-9]{1,18}", count):
                tables.append(Table(name, int(count)))
            case ["property", "list", length, kind, name] if (
                tables and order is not None and _TYPES.keys() >= {length, kind}
            ):
                stored = (_stored(order, kind), _stored(order, length))
                tables[-1].fields.append(Field(name, _TYPES[kind], *stored))
            case ["property", kind, *name] if tables and order is not None and kind in _TYPES:
                tables[-1].fields.append(
                    Field(" ".join(name), _TYPES[kind], _stored(order, kind), None)
                )
            case ["format" | "element" | "property", *_]:
                raise AssetError(f"The header's line {line[:80]!r} is not valid PLY. {_AGAIN}")
            case ["comment", *_]:
                comments.append(words.split_statement(line)[1])
    if order is None:
        raise AssetError(f"The header has no 'format' line. {_AGAIN}")
    return tables, comments, order


def _stored(order: str, kind: str) -> np.dtype[np.generic]:
    return np.dtype(order + _TYPES[kind] if order else "f8")


def _numbers(text: Words) -> Array:
    text.split()
    at = text.starts[text.text.take(text.starts) > ord(" ")]
    values = text.floats(at)
    odd = at[np.isnan(values)]
    # Scanners write "nan" or "inf" where they saw nothing.
    letter = text.text.take(odd + (text.text.take(odd) == ord("-"))) | 0x20
    text.refuse((letter != ord("n")) & (letter != ord("i")), odd, "is not a number such as 1.5")
    return values


def _read_table(table: Table, body: memoryview, start: int) -> int:
    """Fill in the table's fields, and return where it ends."""
    least = sum((field.length or field.stored).itemsize for field in table.fields)
    if table.count * least > len(body) - start:
        raise _cut_short(table)
    # Nearly always every record is like the first, and then fields are views of the file.
    lengths, second = _measure(table, body, start, 1)
    stride = second - start
    if start + stride * table.count <= len(body) and _view(table, body, start, stride, lengths[0]):
        return start + stride * table.count
    lengths, end = _measure(table, body, start, table.count)
    _gather(table, body, start, lengths)
    return end


def _measure(table: Table, body: memoryview, at: int, count: int) -> tuple[Array, int]:
    """The length of each list in `count` records, and where they end. Each depends on the last."""
    steps, skip = [], 0
    for field in table.fields:
        if field.length is None:
            skip += field.stored.itemsize
            continue
        order, width = field.length.str[0].replace("|", "<"), field.length.itemsize
        letter = "d" if field.length.kind == "f" and width == 8 else "BHIQ"[width.bit_length() - 1]
        read = struct.Struct(f"{order}{skip}x{letter}")
        steps.append((read.unpack_from, read.size, field.stored.itemsize))
        skip = 0
    lengths = []
    try:
        for _ in range(count):
            for unpack, head, item in steps:
                length = abs(int(unpack(body, at)[0]))
                lengths.append(length)
                at += head + length * item
            at += skip
    except (struct.error, ValueError, OverflowError):
        raise _cut_short(table) from None
    if at > len(body):
        raise _cut_short(table)
    return np.array(lengths, np.intp).reshape(count, len(steps)), at


def _view(table: Table, body: memoryview, at: int, stride: int, lengths: Array) -> bool:
    """Read records of one size. False if they turn out to differ."""
    remaining = lengths.tolist()
    for field in table.fields:
        size = 1
        if field.length is not None:
            size = remaining.pop(0)
            if (np.ndarray(table.count, field.length, body, at, (stride,)) != size).any():
                return False
            field.sizes = np.broadcast_to(np.intp(size), table.count)
            at += field.length.itemsize
        strides = (stride, field.stored.itemsize)
        field.values = np.ndarray((table.count, size), field.stored, body, at, strides).reshape(-1)
        at += size * field.stored.itemsize
    return True


def _gather(table: Table, body: memoryview, start: int, lengths: Array) -> None:
    """Read records of differing sizes."""
    columns = iter(lengths.T)
    sizes = [
        np.ones(table.count, np.intp) if f.length is None else next(columns) for f in table.fields
    ]
    heads = [0 if field.length is None else field.length.itemsize for field in table.fields]
    layout = list(zip(table.fields, heads, sizes, strict=True))
    strides = sum(head + size * field.stored.itemsize for field, head, size in layout)
    at = start + np.cumsum(strides) - strides
    for field, head, size in layout:
        item = field.stored.itemsize
        everywhere = np.ndarray(max(len(body) - item + 1, 0), field.stored, body, strides=(1,))
        field.values, field.sizes = everywhere[ranges(at + head, size, item)], size
        at += head + size * item


def _cut_short(table: Table) -> AssetError:
    return AssetError(
        f"The header promises {table.count:,} of '{table.name}', and the file is cut short or "
        f"damaged before their end. {_AGAIN}"
    )
