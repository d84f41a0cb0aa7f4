"""Wavefront OBJ.

Each object is a node, with its groups as children, and each material in one is a primitive.
"""

from collections import defaultdict

import numpy as np
from msgspec import Struct

from assetkiln.errors import AssetError
from assetkiln.mesh.importers import words
from assetkiln.mesh.importers.builder import Builder, listing
from assetkiln.mesh.importers.obj_text import Block, Elements, read_block
from assetkiln.mesh.importers.shapes import Shape, Stream
from assetkiln.mesh.scene import Array, Primitive

# Statements that only ever meant something to Wavefront's own renderer.
_IGNORED = {"mg", "bevel", "c_interp", "d_interp", "lod", "shadow_obj", "trace_obj", "usemap"}
_CURVES = {"vp", "cstype", "deg", "bmat", "step", "curv", "curv2", "surf", "parm", "trim", "hole"}
_CURVES |= {"scrv", "sp", "end", "con", "ctech", "stech"}


class Piece(Struct):
    """Some elements of one block, and what they need to know of the blocks before."""

    elements: Elements
    firsts: Array  # how many positions, UVs and normals come before the block
    states: Array  # the part and smoothing group at its start, and after each of its statements


class Statements:
    """What `o`, `g`, `usemtl`, `s` and the like say, followed through the file in order."""

    def __init__(self, blocks: list[Block]) -> None:
        self.parts: dict[tuple[str, str, str], int] = {}  # by object, group and material
        self.libraries: dict[str, None] = {}
        self.unknown: set[str] = set()
        self.smoothed = False
        self._names = {"o": "", "g": "", "usemtl": ""}
        self._groups = {"off": 0, "0": 0}
        self._group = 0
        self.states = [
            np.array([self._state(), *(self._follow(*each) for each in block.statements)], np.int32)
            for block in blocks
        ]

    def _state(self) -> tuple[int, int]:
        names = self._names["o"], self._names["g"], self._names["usemtl"]
        return self.parts.setdefault(names, len(self.parts)), self._group

    def _follow(self, word: str, rest: str) -> tuple[int, int]:
        if word in self._names:
            self._names[word] = rest
            if word == "o":
                self._names["g"] = ""
        elif word == "s":
            name = rest.partition("#")[0].strip().lower() or "off"
            self._group, self.smoothed = self._groups.setdefault(name, len(self._groups)), True
        elif word == "mtllib":
            self.libraries[rest] = None
        elif word not in _IGNORED:
            self.unknown.add(word)
        return self._state()


def read(builder: Builder, data: memoryview) -> None:
    data = words.without_bom(data)
    if b"\0" in bytes(data[:1024]).rstrip(b"\0\r\n"):  # ZBrush ends on a line with a NUL
        raise AssetError(
            "This is binary data, such as a compiler's object file, and not a Wavefront model. "
            "Move it out of the source folder, or add it to `exclude` in assetkiln.toml."
        )
    blocks = words.map_blocks(read_block, words.Text, data)
    statements = Statements(blocks)
    _check_ending(data)
    counts = np.array([[len(values) for values in block.vertices] for block in blocks])
    firsts, totals = np.cumsum(counts, axis=0) - counts, counts.sum(axis=0)
    colors = _colors(builder, blocks)
    builder.set_positions(_drain(blocks))
    tables = {
        "TEXCOORD_0": builder.uvs(_drain(blocks, spare=1)),
        "NORMAL": builder.normals(_drain(blocks, spare=1)),
    }

    parts: dict[int, list[Primitive]] = defaultdict(list)
    for kind, make in (("f", builder.polygons), ("l", builder.lines), ("p", builder.points)):
        if pieces := [
            Piece(block.elements.pop(kind), first, states)
            for block, first, states in zip(blocks, firsts, statements.states, strict=True)
            if kind in block.elements
        ]:
            shape = _shape(builder, pieces, totals, tables, statements.smoothed)
            shape.streams |= colors
            for part, primitive in make(shape).items():
                parts[part].append(primitive)
    if not parts:
        builder.warn(
            "The file has vertices but no faces, so it was read as a point cloud. "
            "If it has a surface, export its faces."
        )
        normals = {"NORMAL": Stream(tables["NORMAL"][:-1])} if totals[2] == totals[0] else {}
        parts[0] = list(builder.cloud(colors | normals).values())
    _warn_of_unknown(builder, statements.unknown)
    _add_nodes(builder, statements, parts)


def _check_ending(data: memoryview) -> None:
    """OBJ has no counts and no end mark, so only a broken last line shows a file to be cut."""
    last = bytes(data[-200:]).replace(b"\r", b"\n").rpartition(b"\n")[2].partition(b"#")[0].split()
    if last[:1] == [b"f"] and (len(last) < 4 or len({w.count(b"/") for w in last[1:]}) > 1):
        raise AssetError("The file ends in the middle of a face. Export or copy it again.")


def _drain(blocks: list[Block], spare: int = 0) -> Array:
    """Take the blocks' next kind of vertex data, with `spare` rows of zeros for absent indices."""
    pieces = [block.vertices.pop(0) for block in blocks]
    return words.joined([*pieces, np.zeros((spare, pieces[0].shape[1]), pieces[0].dtype)])


def _colors(builder: Builder, blocks: list[Block]) -> dict[str, Stream]:
    counts = [len(block.vertices[0]) for block in blocks]
    if any(block.colors is not None for block in blocks):
        colors = np.concatenate(
            [
                np.full((count, 4), np.nan, np.float32) if block.colors is None else block.colors
                for block, count in zip(blocks, counts, strict=True)
            ]
        )
        return {"COLOR_0": Stream(builder.colors(colors))}
    paint = np.frombuffer(b"".join(block.polypaint for block in blocks), np.uint8).reshape(-1, 4)
    if len(paint) and len(paint) == sum(counts):
        return {"COLOR_0": Stream(builder.colors(paint[:, 1:], 255))}
    return {}


def _shape(
    builder: Builder, pieces: list[Piece], counts: Array, tables: dict[str, Array], smoothed: bool
) -> Shape:
    """One kind of element from all blocks. `counts` is of positions, UVs and normals."""
    streams = {}
    for which, (name, table) in enumerate(tables.items(), 1):
        columns = [piece.elements.columns for piece in pieces]
        if counts[which] == counts[0] and all(each[which] is each[0] for each in columns):
            streams[name] = Stream(table[:-1])
        elif any(each[which] for each in columns):
            index = _joined(pieces, which)
            if index.min(initial=0) < -1 or index.max(initial=-1) >= counts[which]:
                what = "normals" if name == "NORMAL" else "UVs"
                builder.warn(f"Some faces use {what} that the file does not hold. Export it again.")
                index[(index < 0) | (index >= counts[which])] = -1
            streams[name] = Stream(table, index)

    sizes = [piece.elements.sizes for piece in pieces]
    runs = np.concatenate(
        [np.diff(p.elements.cuts, prepend=0, append=len(p.elements.sizes)) for p in pieces]
    )
    parts, groups = np.concatenate([piece.states for piece in pieces]).T
    shape = Shape(_joined(pieces, 0), np.concatenate(sizes), streams, np.repeat(parts, runs))
    shape.groups = np.repeat(groups, runs) if smoothed else None
    return shape


def _joined(pieces: list[Piece], which: int) -> Array:
    """Take one kind of index out of the pieces, as counted from the start of the file."""
    indices = []
    for piece in pieces:
        if column := piece.elements.columns[which]:
            column.index[column.relative] += piece.firsts[which]
        indices.append(column.index if column else np.full(piece.elements.sizes.sum(), -1, "i4"))
        piece.elements.columns[which] = None
    return words.joined(indices)


def _warn_of_unknown(builder: Builder, unknown: set[str]) -> None:
    if any(word.startswith(">>>>") for word in unknown):  # as Git and Perforce write them
        raise AssetError("it holds the markers of a merge conflict. Resolve it, or export again.")
    if unknown & _CURVES:
        builder.warn("Free-form curves and surfaces were left out. Convert them to polygons.")
    if unknown - _CURVES:
        builder.warn(
            f"Lines that are not OBJ were left out: {listing(unknown - _CURVES)}. Remove them."
        )


def _add_nodes(builder: Builder, statements: Statements, parts: dict[int, list[Primitive]]) -> None:
    names = {part: key for key, part in statements.parts.items() if part in parts}
    materials = {}
    if used := [material for _, _, material in names.values() if material]:
        from assetkiln.mesh.importers.mtl import add_materials

        materials = add_materials(builder, list(statements.libraries), list(dict.fromkeys(used)))

    tree: dict[str, dict[str, list[Primitive]]] = defaultdict(lambda: defaultdict(list))
    for part, (thing, group, material) in names.items():
        tree[thing][group] += parts[part]
        for primitive in parts[part] if material else ():
            builder.assign(primitive, materials[material])
    for thing, groups in tree.items():
        own = groups.pop("", []) + groups.pop(thing, [])
        parent = builder.add(thing, own) if thing else None
        if own and not thing:
            builder.add("", own)
        for group, primitives in groups.items():
            builder.add(group, primitives, parent)
