"""A <geometry> as primitives. Whatever it declares must come out, or the asset fails."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

import numpy as np
from msgspec import Struct

from assetkiln.errors import AssetError
from assetkiln.mesh.arrays.blocks import ranges
from assetkiln.mesh.importers.builder import Builder
from assetkiln.mesh.importers.collada.document import (
    EXPORT,
    Document,
    damaged,
    name_of,
    numbers,
    whole,
)
from assetkiln.mesh.importers.shapes import Shape, Stream, uniform
from assetkiln.mesh.importers.words import as_integers
from assetkiln.mesh.scene import Array, Primitive

_WIDTHS = {"POSITION": 3, "NORMAL": 3, "TEXCOORD": 2, "COLOR": 3}  # at least
_FACES = ("triangles", "polylist", "polygons", "tristrips", "trifans")
_LINES = ("lines", "linestrips")


class Part(Struct):
    primitive: Primitive
    symbol: str | None  # of its material, which each instance binds
    uv_sets: list[int]  # the file's number for each TEXCOORD


def read_geometry(
    builder: Builder, document: Document, geometry: Element, axes: Array
) -> list[Part]:
    """`axes` is a 3x3 matrix to apply to the vertices."""
    mesh = geometry.find("mesh")
    if mesh is None or (vertices := mesh.find("vertices")) is None:
        raise AssetError(f"'{name_of(geometry)}' is not a mesh of polygons. Convert it. {EXPORT}")
    sources = _Sources(builder, document, mesh, axes)
    positions = sources.read("POSITION", vertices.find("input[@semantic='POSITION']"))
    if len(positions):
        builder.set_positions(positions)

    parts = []
    for element in (each for each in mesh if each.tag in (*_FACES, *_LINES)):
        inputs = [(each, whole(each, "offset", 0)) for each in element.findall("input")]
        at = next((offset for each, offset in inputs if each.get("semantic") == "VERTEX"), 0)
        width = max((offset for _, offset in inputs), default=0) + 1
        corners, sizes = _elements(element, width, positions, at)
        if not len(sizes):
            continue
        if np.linalg.det(axes) < 0 and element.tag in _FACES:
            corners = corners[_reversed_runs(sizes)]
        inputs += [(each, at) for each in vertices.findall("input")]
        streams, uv_sets = sources.streams(inputs, corners, at)
        shape = Shape(corners[:, at].copy(), sizes, streams)
        made = builder.lines(shape) if element.tag in _LINES else builder.polygons(shape)
        parts += [Part(each, element.get("material"), uv_sets) for each in made.values()]
    return parts


class _Sources:
    """A mesh's arrays, in glTF's conventions. Each is read once."""

    def __init__(self, builder: Builder, document: Document, mesh: Element, axes: Array) -> None:
        self._builder, self._document, self._axes = builder, document, axes
        self._own = {f"#{source.get('id')}": source for source in mesh.findall("source")}
        self._read: dict[tuple[str, Element], Array] = {}

    def streams(
        self, inputs: list[tuple[Element, int]], corners: Array, at: int
    ) -> tuple[dict[str, Stream], list[int]]:
        streams, sets = {}, dict[str, list[int]]()
        for each, offset in sorted(inputs, key=lambda pair: whole(pair[0], "set", 0)):
            if (kind := each.get("semantic", "")) not in ("NORMAL", "TEXCOORD", "COLOR"):
                continue
            values, index = self.read(kind, each), corners[:, offset].copy()
            if index.min() < -1 or index.max() >= len(values):
                raise damaged(f"a face uses a {kind} that its mesh does not hold")
            own = sets.setdefault(kind, [])
            name = kind if kind == "NORMAL" else f"{kind}_{len(own)}"
            if index.max() >= 0:
                own.append(whole(each, "set", 0))
                blank = np.full((1, values.shape[1]), kind == "COLOR", np.float32)  # for -1
                streams[name] = Stream(np.vstack([values, blank]), index)
        return streams, sets.get("TEXCOORD", [])

    def read(self, kind: str, link: Element | None) -> Array:
        url = "" if link is None else link.get("source", "")
        source = self._own[url] if url in self._own else self._document.follow("source", url)
        if (kind, source) not in self._read:
            self._read[kind, source] = self._convert(kind, _table(source, _WIDTHS[kind]))
        return self._read[kind, source]

    def _convert(self, kind: str, values: Array) -> Array:
        if kind == "TEXCOORD":
            return self._builder.uvs(values[:, :2])
        if kind == "COLOR":
            return self._builder.colors(values[:, :4], 1) if len(values) else values
        if kind == "POSITION":
            return np.asarray(values[:, :3] @ self._axes.T)
        normals = values[:, :3] @ np.linalg.pinv(self._axes)
        return self._builder.normals(normals / np.linalg.norm(normals, axis=1, keepdims=True))


def _table(source: Element, least: int) -> Array:
    values, accessor = numbers(source.find("float_array")), source.find("*/accessor")
    if accessor is None:
        raise damaged(f"the source '{name_of(source)}' has no accessor")
    stride, start = whole(accessor, "stride", 1), whole(accessor, "offset", 0)
    count = whole(accessor, "count", 0)
    if not count:
        return np.zeros((0, least))
    if stride < least or start + count * stride > len(values):
        raise damaged(f"the source '{name_of(source)}' holds fewer numbers than it declares")
    table = values[start : start + count * stride].reshape(count, stride)
    named = [n for n, each in enumerate(accessor.findall("param")[:stride]) if each.get("name")]
    return table[:, named] if least <= len(named) < stride else table


def _elements(element: Element, width: int, positions: Array, at: int) -> tuple[Array, Array]:
    """A row of indices for each corner, and how many corners each polygon or line has."""
    tag, lists = element.tag, [_rows(each, width) for each in element.findall("p")]
    corners = np.vstack([np.zeros((0, width), np.int32), *lists])
    holed = element.findall("ph")
    if tag in ("triangles", "lines"):
        size = 3 if tag == "triangles" else 2
        sizes = uniform(len(corners) // size, size)
    elif tag == "polylist":
        sizes = as_integers(numbers(element.find("vcount")))
    else:
        sizes = np.array([len(each) for each in lists], np.int64)
    is_whole = sizes.min(initial=0) >= 0 and sizes.max(initial=0) <= sizes.sum() == len(corners)
    if not is_whole or len(sizes) + len(holed) < whole(element, "count", 0):
        raise damaged(f"a <{tag}> does not hold the indices that it declares")

    if tag in ("tristrips", "trifans"):
        corners = corners[_as_triangles(sizes, is_fan=tag == "trifans")]
        return corners, uniform(len(corners) // 3, 3)
    if pieces := list(_around_holes(holed, width, positions, at)):
        corners = np.vstack([corners, *pieces])
        sizes = np.r_[sizes, uniform(sum(map(len, pieces)) // 3, 3)]
    return corners, sizes.astype(np.int32, copy=False)


def _rows(element: Element, width: int) -> Array:
    indices = as_integers(numbers(element))
    if len(indices) % width:
        raise damaged("a list of indices ends in the middle of a corner")
    return indices.reshape(-1, width)


def _as_triangles(sizes: Array, *, is_fan: bool) -> Array:
    counts = np.maximum(sizes - 2, 0)
    first, turn = (sizes.cumsum() - sizes).repeat(counts), ranges(0, counts)
    odd = 0 if is_fan else turn % 2
    corners = [first + turn * (not is_fan), first + turn + 1 + odd, first + turn + 2 - odd]
    return np.stack(corners, axis=1).ravel()


def _around_holes(holed: list[Element], width: int, positions: Array, at: int) -> Iterator[Array]:
    for polygon in holed:
        rings = [_rows(ring, width) for ring in (*polygon.findall("p"), *polygon.findall("h"))]
        corners = np.vstack([np.zeros((0, width), np.int32), *rings])
        points = corners[:, at]
        if (
            min(map(len, rings), default=0) < 3
            or points.min() < 0
            or points.max() >= len(positions)
        ):
            raise damaged("a polygon with holes has too few corners, or one that is not a vertex")
        yield corners[_cut(positions[points], [len(ring) for ring in rings])]


def _reversed_runs(sizes: Array) -> Array:
    return ranges(sizes.cumsum() - 1, sizes, -1)


def _cut(points: Array, rings: list[int]) -> Array:
    """The corners of the triangles of an outline and its holes, facing as the outline does."""
    from mapbox_earcut import triangulate_float64

    points = points - points[0]
    outline = points[: rings[0]]
    normal = np.cross(outline, np.roll(outline, -1, axis=0)).sum(axis=0)
    flat = np.ascontiguousarray(np.delete(points, np.abs(normal).argmax(), axis=1))
    triangles = triangulate_float64(flat, np.cumsum(rings, dtype=np.uint32)).reshape(-1, 3)
    a, b, c = points[triangles.T]
    is_flipped = np.cross(b - a, c - a).sum(axis=0) @ normal < 0
    return np.ravel(triangles[:, ::-1] if is_flipped else triangles)
