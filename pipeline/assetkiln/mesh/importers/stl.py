"""STL, binary and text. Each solid is a node.

A facet's stored normal is ignored: it is often zero or stale, and the order of the corners says
the same. The triangle soup is welded at once, which makes all that follows six times smaller.
"""

import re

import numpy as np
from msgspec import Struct

from assetkiln.errors import AssetError
from assetkiln.mesh.generate.weld import weld_rows
from assetkiln.mesh.importers import words
from assetkiln.mesh.importers.builder import Builder
from assetkiln.mesh.importers.shapes import Shape, by_face, uniform
from assetkiln.mesh.importers.words import Words, keyword
from assetkiln.mesh.scene import Array

_HEADER = 84
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("color", "<u2")])
_AGAIN = "Export or copy it again."


def read(builder: Builder, data: memoryview) -> None:
    count = int.from_bytes(data[80:_HEADER], "little")
    # Binary files may open with "solid" too, so the size decides first.
    if len(data) != _HEADER + count * _FACET.itemsize:
        head = bytes((text := words.without_bom(data))[:1024])
        if re.match(rb"(?i)\s*(solid|facet)", head) and b"\0" not in head.rstrip(b"\0")[80:]:
            return _read_text(builder, text)
    return _read_binary(builder, data, count)


def _read_binary(builder: Builder, data: memoryview, count: int) -> None:
    room, spare = divmod(len(data) - _HEADER, _FACET.itemsize)
    if room < 0:
        raise AssetError(f"The file is too short to be STL. {_AGAIN}")
    if count > room:
        raise AssetError(
            f"The header promises {count:,} triangles and the file has room for {room:,}, so it is "
            f"cut short or is not STL. {_AGAIN}"
        )
    if count < room and not spare and any(data[-_FACET.itemsize :]):
        builder.warn(
            f"The header says {count:,} triangles, but the file's {room:,} were all read. "
            "Export it again to mend the count."
        )
        count = room
    elif count < room:
        builder.warn(
            f"What follows the {count:,} triangles in the header's count was left out. "
            "Export the file again."
        )
    facets = np.frombuffer(data, _FACET, count, _HEADER)
    positions, corners = _welded(facets["corners"])
    builder.set_positions(positions)
    shape = Shape(corners, uniform(count, 3))
    if (colors := _facet_colors(bytes(data[:80]), facets["color"])) is not None:
        shape.streams["COLOR_0"] = by_face(builder.colors(colors, 31), shape.sizes)
    builder.add("", builder.polygons(shape).values())


def _facet_colors(header: bytes, stored: Array) -> Array | None:
    """Five bits a channel. Materialise marks its files, and differs from VisCAM in all else."""
    default = re.search(rb"COLOR=(...)", header, re.S)
    own = (stored < 0x8000) if default else (stored >= 0x8000)
    if not (default or own.any()):
        return None
    channels = stored[:, None] >> np.array([0, 5, 10] if default else [10, 5, 0], np.uint16) & 31
    if default and not stored.any():
        own[:] = False  # the field is unused, and does not mean black
    fallback = np.frombuffer(default[1] if default else b"\xff" * 3, np.uint8)
    return np.where(own[:, None], channels, fallback * np.float32(31 / 255))


def _welded(corners: Array) -> tuple[Array, Array]:
    corners = np.ascontiguousarray(corners).reshape(-1, 3)
    ids, rows = weld_rows(corners)
    return corners.take(rows, axis=0), ids


class _Block(Struct):
    positions: Array
    corners: Array
    loops: Array  # how many of the block's corners come before each `endloop`
    solids: Array  # and before each `solid`
    names: list[str]


def _read_block(text: Words) -> _Block:
    keywords = text.keywords()
    vertices, loops, solids = (
        np.flatnonzero(keywords == keyword(word)) for word in ("vertex", "endloop", "solid")
    )
    return _Block(
        *_welded(text.finite_floats(text.table(vertices, 1, 3, "three numbers"))),
        np.searchsorted(vertices, loops),
        np.searchsorted(vertices, solids),
        [name for _, name in text.statements(solids)],
    )


def _read_text(builder: Builder, data: memoryview) -> None:
    blocks = words.map_blocks(_read_block, Words, data)
    corners, loops, solids = [], [], []
    positions_before = corners_before = 0
    for block in blocks:
        corners.append(block.corners + np.uint32(positions_before))
        loops.append(block.loops + corners_before)
        solids.append(block.solids + corners_before)
        positions_before += len(block.positions)
        corners_before += len(block.corners)
    ends = np.concatenate(loops)
    sizes = np.diff(ends, prepend=0)
    # Some exporters leave out `endsolid`, so the end of a facet is accepted too.
    if sizes.sum() != corners_before or not re.search(
        rb"(?i)end ?(solid[^\n]*|facet)[\0- ]*\Z", data[-1024:]
    ):
        raise AssetError(f"The file ends in the middle of a facet. {_AGAIN}")
    if (sizes != 3).any():
        first = int((sizes != 3).argmax())
        if sizes[first] < 3 or (sizes % 3 == 0)[first]:
            raise AssetError(f"Facet {first + 1:,} has {sizes[first]} vertices, not 3. {_AGAIN}")
    if not re.search(rb"(?i)end ?solid", data[-1024:]):
        builder.warn("The file has no `endsolid`. Check that it was not cut short.")

    builder.set_positions(np.concatenate([block.positions for block in blocks]))
    names = ["", *(name for block in blocks for name in block.names)]
    parts = np.searchsorted(np.concatenate(solids), ends - sizes, side="right")
    shape = Shape(np.concatenate(corners), sizes, {}, parts)
    for part, primitive in builder.polygons(shape).items():
        builder.add(names[part], [primitive])
