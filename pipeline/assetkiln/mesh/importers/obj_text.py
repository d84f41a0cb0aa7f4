"""The syntax of OBJ: one block of lines into arrays.

Blocks are read in parallel, so a block knows nothing of those before it. It leaves negative
indices, and the effect of statements such as `usemtl`, for `obj` to work out.
"""

import re

import numpy as np
from msgspec import Struct

from assetkiln.kernels.text import corners
from assetkiln.mesh.importers.words import Offsets, Words, keyword
from assetkiln.mesh.scene import Array

_POLYPAINT = re.compile(rb"#MRGB ((?:[0-9a-fA-F]{8})+)")  # ZBrush's vertex colours
VERTEX_KINDS = ("v", "vt", "vn")
ELEMENT_KINDS = ("f", "l", "p")


class Column(Struct):
    """One kind of index at each corner, from 0, with -1 for none."""

    index: Array
    relative: Offsets  # the corners whose index counts from the start of the block


class Elements(Struct):
    sizes: Array
    columns: list[Column | None]  # position, UV and normal; one object if they are equal
    cuts: Offsets  # how many of them come before each of the block's statements


class Block(Struct):
    vertices: list[Array]  # positions, UVs and normals
    colors: Array | None  # RGBA for each position, NaN where it has none
    polypaint: bytes
    elements: dict[str, Elements]
    statements: list[tuple[str, str]]


def read_block(words: Words) -> Block:
    polypaint = b"".join(_POLYPAINT.findall(words.raw)) if b"#" in words.raw else b""
    keywords = words.keywords()
    other = np.ones(len(keywords), bool)
    lines = {}
    for kind in VERTEX_KINDS + ELEMENT_KINDS:
        lines[kind] = np.flatnonzero(keywords == keyword(kind))
        other[lines[kind]] = False
    statements = np.flatnonzero(other)

    return Block(
        [
            words.finite_floats(words.table(lines["v"], 1, 3, "three numbers")),
            _uvs(words, lines["vt"]),
            words.floats(words.table(lines["vn"], 1, 3, "three numbers")).astype(np.float32),
        ],
        _colors(words, lines["v"]),
        bytes.fromhex(polypaint.decode()),
        {
            kind: _elements(words, lines[kind], [lines[v] for v in VERTEX_KINDS], statements)
            for kind in ELEMENT_KINDS
            if len(lines[kind])
        },
        words.statements(statements),
    )


def _uvs(words: Words, lines: Offsets) -> Array:
    """V is optional. In its place is the line's break, which reads as NaN."""
    at = np.column_stack([words.table(lines, 1, 1, "numbers"), words.column(lines, 2)])
    uvs = words.floats(at).astype(np.float32)
    uvs[words.counts.take(lines) == 2, 1] = 0
    return uvs


def _colors(words: Words, lines: Offsets) -> Array | None:
    counts = words.counts.take(lines)
    if not (colored := counts >= 7).any():
        return None
    colors = np.full((len(lines), 4), np.nan, np.float32)
    colors[colored, :3] = words.measurements(words.table(lines[colored], 4, 3, "a colour"))
    colors[counts == 8, 3] = words.measurements(words.column(lines[counts == 8], 7))
    return colors


def _elements(
    words: Words, lines: Offsets, vertices: list[Offsets], statements: Offsets
) -> Elements:
    """Corners are `v`, `v/vt`, `v//vn` or `v/vt/vn`."""
    sizes = (words.counts.take(lines) - 1).astype(np.int32)
    starts = words.rest(lines, 1)
    written = corners(words.text, starts)
    words.refuse(written[0] == 0, starts, "is not a corner such as 1, 1/2 or 1/2/3")

    columns: list[Column | None] = [None, None, None]
    for i, index in enumerate(written):
        if i and np.array_equal(index, written[0]) and index.min(initial=1) > 0:
            columns[i] = columns[0]
        elif not i or index.any():
            columns[i] = _column(index, lines, sizes, vertices[i])
    return Elements(sizes, columns, np.searchsorted(lines, statements))


def _column(written: Array, lines: Offsets, sizes: Array, vertex_lines: Offsets) -> Column:
    index = written - 1
    if len(relative := np.flatnonzero(written < 0)):
        index[relative] += np.repeat(np.searchsorted(vertex_lines, lines), sizes)[relative] + 1
    return Column(index, relative)
