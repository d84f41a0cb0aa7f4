"""The syntax of OBJ: one block of lines into arrays.

Blocks are read in parallel, so a block knows nothing of those before it. It leaves negative
indices, and the effect of statements such as `usemtl`, for `obj` to work out.
"""

import re

import numpy as np
from msgspec import Struct

from assetkiln.kernels.text import ObjLines
from assetkiln.mesh.importers.words import NO_NUMBER, Offsets, Text, decode, split_statement
from assetkiln.mesh.scene import Array

_POLYPAINT = re.compile(rb"#MRGB ((?:[0-9a-fA-F]{8})+)")  # ZBrush's vertex colours
_FAULTS = {
    "short": "should be followed by three numbers, or one to three for a UV",
    "number": NO_NUMBER,
    "corner": "is not a corner such as 1, 1/2 or 1/2/3",
}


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


def read_block(block: Text) -> Block:
    lines = ObjLines(block.text, np.count_nonzero(block.text <= ord("\r")))
    if lines.fault:
        block.fail(lines.fault[1], _FAULTS[lines.fault[0]])
    positions, uvs, normals = lines.vertices
    polypaint = b"".join(_POLYPAINT.findall(block.raw)) if b"#" in block.raw else b""
    return Block(
        [positions.copy(), uvs[:, :2].astype(np.float32), normals.astype(np.float32)],
        _colors(block, lines.extras),
        bytes.fromhex(polypaint.decode()),
        {kind: each for kind in "flp" if (each := _elements(lines, kind))},
        [split_statement(decode(block.raw[a:b])) for a, b, _ in lines.statements.tolist()],
    )


def _colors(block: Text, extras: Array) -> Array | None:
    """Three or more numbers after a position are its colour. Exactly four include alpha."""
    if not (colored := extras[:, 2] > 0).any():
        return None
    at, has_alpha = extras.astype(np.intp), (extras[:, 3] > 0) & (extras[:, 4] == 0)
    colors = np.full((len(extras), 4), np.nan, np.float32)
    colors[colored, :3] = block.measurements(at[colored, :3])
    colors[has_alpha, 3] = block.measurements(at[has_alpha, 3])
    return colors


def _elements(lines: ObjLines, kind: str) -> Elements | None:
    letters, sizes = lines.elements.T
    if not len(chosen := np.flatnonzero(letters == ord(kind))):
        return None
    own = slice(None) if len(chosen) == len(sizes) else np.repeat(letters == ord(kind), sizes)
    columns: list[Column | None] = []
    for index, relative in zip(lines.indices[:, own], lines.relative[:, own], strict=True):
        column: Column | None = Column(index.copy(), np.flatnonzero(relative))
        if columns and not relative.any():
            if index.max(initial=-1) < 0:
                column = None
            elif columns[0] and not len(columns[0].relative) and (index == columns[0].index).all():
                column = columns[0]
        columns.append(column)
    return Elements(sizes.take(chosen), columns, np.searchsorted(chosen, lines.statements[:, 2]))
