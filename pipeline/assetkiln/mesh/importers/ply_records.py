"""The syntax of PLY: a header, and tables of records whose fields are numbers or lists.

A text body is first turned into doubles, and then read as a binary one with doubles in every field.
No count is trusted until it is known to fit in the file.
"""

import re
import struct
from array import array
from collections.abc import Callable

import numpy as np
from msgspec import Struct

from assetkiln.errors import AssetError
from assetkiln.mesh.arrays.blocks import ranges
from assetkiln.mesh.importers import words
from assetkiln.mesh.scene import Array

_TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"}
_TYPES |= {"int8": "i1", "uint8": "u1", "int16": "i2", "uint16": "u2", "int32": "i4"}
_TYPES |= {"uint32": "u4", "int64": "i8", "uint64": "u8"}
_TYPES |= {"float": "f4", "float32": "f4", "double": "f8", "float64": "f8"}
_ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}
_LONGEST_HEADER = 1 << 20
# Rhino ends lines with a lone CR, and then a first byte of LF is data.
_CLOSING = re.compile(rb"([\r\n])[ \t]*end_header[ \t]*(\1|\r\n|\r|\n|\Z)")
_AGAIN = "Export or copy it again."


class Field(Struct):
    name: str
    declared: str  # one of the values of `_TYPES`, such as "u1"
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


def read_tables(data: memoryview, warn: Callable[[str], None]) -> tuple[list[Table], list[str]]:
    """The tables that hold anything, and the header's comments."""
    data = words.without_bom(data)
    if not re.match(rb"(?i)\s*ply\s", data):
        raise AssetError("This is not a PLY file, as it does not open with 'ply'. Exclude it.")
    if not (closing := _CLOSING.search(data[:_LONGEST_HEADER])):
        raise AssetError(f"The header has no 'end_header'. {_AGAIN}")
    tables, comments, order = _read_header(words.decode(data[: closing.start()]))
    tables = [table for table in tables if table.count and table.fields]
    if not order:
        _read_text(tables, data, closing.end(), warn)
    elif (spare := _read_packed(tables, data[closing.end() :])) > len(b"\r\n"):
        warn(
            f"The {spare:,} bytes that follow what the header describes were left out. "
            "Export the file again."
        )
    return tables, comments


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


def _read_text(
    tables: list[Table], data: memoryview, start: int, warn: Callable[[str], None]
) -> None:
    numbers, counts = words.read_numbers(data, start)
    body = numbers.view(np.uint8).data
    if len(counts) != sum(table.count for table in tables):  # records are not a line each
        if _read_packed(tables, body):
            raise AssetError(f"The file holds more numbers than its header describes. {_AGAIN}")
        return
    ends = np.cumsum(counts) * 8
    splits = np.cumsum([table.count for table in tables])
    lines = zip(tables, np.split(ends - counts * 8, splits), np.split(ends, splits), strict=False)
    for table, starts, limits in lines:
        sizes = limits - starts
        alike = (sizes == sizes[0]).all() and _view(table, body, int(starts[0]), int(sizes[0]))
        if not alike and (_gather(table, body, starts, limits) < limits).any():
            warn(
                f"Some '{table.name}' lines have more numbers than the header describes. "
                "Export the file again."
            )


def _read_packed(tables: list[Table], body: memoryview) -> int:
    """Read records that follow each other without a gap. Returns how many bytes are left."""
    at = 0
    for table in tables:
        least = sum((field.length or field.stored).itemsize for field in table.fields)
        if table.count * least > len(body) - at:
            raise _cut_short(table)
        # Nearly always every record is like the first, and then fields are views of the file.
        stride = int(_walk(table, body, at, 1)[1]) - at
        if at + stride * table.count <= len(body) and _view(table, body, at, stride):
            at += stride * table.count
        else:
            bounds = _walk(table, body, at, table.count)
            _gather(table, body, bounds[:-1], bounds[1:])
            at = int(bounds[-1])
    return len(body) - at


def _walk(table: Table, body: memoryview, at: int, count: int) -> Array:
    """Where `count` records start, and the last one ends. Each depends on the one before."""
    lists, skip = [], 0
    for field in table.fields:
        if field.length is None:
            skip += field.stored.itemsize
            continue
        order, width = field.length.str[0].replace("|", "<"), field.length.itemsize
        letter = "d" if field.length == "f8" else "BHIQ"[width.bit_length() - 1]
        head = struct.Struct(f"{order}{skip}x{letter}")
        lists.append((head.unpack_from, head.size, field.stored.itemsize))
        skip = 0
    bounds = array("q", [at])
    try:
        for _ in range(count):
            for unpack, size, item in lists:
                at += size + item * abs(int(unpack(body, at)[0]))
            at += skip
            bounds.append(at)
    except (struct.error, ValueError, OverflowError):
        raise _cut_short(table) from None
    if at > len(body):
        raise _cut_short(table)
    return np.frombuffer(bounds, np.int64)


def _view(table: Table, body: memoryview, at: int, stride: int) -> bool:
    """Read records that fill `stride` bytes each. False if they turn out not to."""
    end = at + stride
    for field in table.fields:
        size = 1
        if field.length is not None:
            if at + field.length.itemsize > end:
                return False
            lengths = np.ndarray(table.count, field.length, body, at, (stride,))
            if not 0 <= lengths[0] <= stride or (lengths != (size := int(lengths[0]))).any():
                return False
            field.sizes = np.broadcast_to(np.intp(size), table.count)
            at += field.length.itemsize
        if at + size * field.stored.itemsize > end:
            return False
        strides = (stride, field.stored.itemsize)
        field.values = np.ndarray((table.count, size), field.stored, body, at, strides).reshape(-1)
        at += size * field.stored.itemsize
    return at == end


def _gather(table: Table, body: memoryview, at: Array, limits: Array) -> Array:
    """Read the records that start `at` these offsets, and return where they end."""

    def advanced(step: Array | int) -> Array:
        if not (at + step <= limits).all():
            raise _cut_short(table)
        return at + np.asarray(step, np.intp)

    def read(kind: np.dtype[np.generic], offsets: Array) -> Array:
        return np.ndarray(max(len(body) - kind.itemsize + 1, 0), kind, body, strides=(1,))[offsets]

    for field in table.fields:
        item = field.stored.itemsize
        if field.length is None:
            offsets, at = at, advanced(item)
        else:
            head, at = at, advanced(field.length.itemsize)
            sizes = np.abs(read(field.length, head).astype(np.float64))
            first, at = at, advanced(np.floor(sizes) * item)
            field.sizes = sizes.astype(np.intp)
            offsets = ranges(first, field.sizes, item)
        field.values = read(field.stored, offsets)
    return at


def _cut_short(table: Table) -> AssetError:
    return AssetError(
        f"The header promises {table.count:,} of '{table.name}', and the file is cut short or "
        f"damaged before their end. {_AGAIN}"
    )
