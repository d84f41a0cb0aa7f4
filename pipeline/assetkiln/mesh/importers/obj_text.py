"""The syntax of OBJ: one block of lines into arrays.

Blocks are read in parallel, so a block knows nothing of those before it. It leaves negative
indices, and the effect of statements such as `usemtl`, for `obj` to work out.
"""

import re

import numpy as np
from msgspec import Struct

from assetkiln.mesh.importers.words import Offsets, Words, keyword
from assetkiln.mesh.scene import Array

_COMMENT_OR_CONTINUATION = re.compile(rb"#[^\r\n]*|\\\r?\n")
_POLYPAINT = re.compile(rb"#MRGB ((?:[0-9a-fA-F]{8})+)")  # ZBrush's vertex colours
VERTEX_KINDS = ("v", "vt", "vn")
ELEMENT_KINDS = ("f", "l", "p")


class Column(Struct):
    """One kind of index at each corner, from 0, with -1 for none."""

    index: Array
    relative: Offsets  # the corners whose index counts from the start of the block


class Elements(Struct):
    sizes: Array
    columns: list[Column | None]  # position, UV and normal
    cuts: Offsets  # how many of them come before each of the block's statements


class Block(Struct):
    vertices: list[Array]  # positions, UVs and normals
    colors: Array | None  # RGBA for each position, NaN where it has none
    polypaint: bytes
    elements: dict[str, Elements]
    statements: list[tuple[str, str]]


def read_block(words: Words) -> Block:
    polypaint = b""
    if b"#" in words.raw or b"\\" in words.raw:
        for found in _COMMENT_OR_CONTINUATION.finditer(words.raw):
            words.blank_out(*found.span())
        polypaint = bytes.fromhex(b"".join(_POLYPAINT.findall(words.raw)).decode())
    words.split()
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
            _singles(words.floats(words.table(lines["vn"], 1, 3, "three numbers"))),
        ],
        _colors(words, lines["v"]),
        polypaint,
        {
            kind: _elements(words, lines[kind], [lines[v] for v in VERTEX_KINDS], statements)
            for kind in ELEMENT_KINDS
            if len(lines[kind])
        },
        words.statements(statements),
    )


def _singles(values: Array) -> Array:
    with np.errstate(over="ignore"):
        return values.astype(np.float32)


def _uvs(words: Words, lines: Offsets) -> Array:
    """V is optional. In its place is the line's break, which reads as NaN."""
    at = np.column_stack([words.table(lines, 1, 1, "numbers"), words.column(lines, 2)])
    uvs = _singles(words.floats(at))
    uvs[words.counts.take(lines) == 2, 1] = 0
    return uvs


def _colors(words: Words, lines: Offsets) -> Array | None:
    counts = words.counts.take(lines)
    if not (colored := counts >= 7).any():
        return None
    colors = np.full((len(lines), 4), np.nan, np.float32)
    colors[colored, :3] = _singles(words.finite_floats(words.table(lines[colored], 4, 3, "")))
    colors[counts == 8, 3] = _singles(words.finite_floats(words.column(lines[counts == 8], 7)))
    return colors


def _elements(
    words: Words, lines: Offsets, vertices: list[Offsets], statements: Offsets
) -> Elements:
    """Corners are `v`, `v/vt`, `v//vn` or `v/vt/vn`."""
    sizes = (words.counts.take(lines) - 1).astype(np.int32)
    starts = words.rest(lines, 1)
    index, at, valid = words.integers(starts)
    valid &= index != 0
    written = [index]
    follows = words.text.take(at)
    while len(written) < 3 and (slash := follows == ord("/")).any():
        index, at, present = words.integers(at + slash)
        written.append(index if present.all() else index * present)
        follows = words.text.take(at)
    words.refuse(~valid | (follows > ord(" ")), starts, "is not a corner such as 1, 1/2 or 1/2/3")

    columns: list[Column | None] = [None, None, None]
    for i, index in enumerate(written):
        relative = np.flatnonzero(index < 0)
        if len(relative):
            before = np.repeat(np.searchsorted(vertices[i], lines), sizes)
            index[relative] += before[relative] + 1
        # Clipped, so that an absurd index stays out of range when it is narrowed.
        columns[i] = Column(index.clip(-(2**30), 2**30).astype(np.int32) - 1, relative)
    return Elements(sizes, columns, np.searchsorted(lines, statements))
