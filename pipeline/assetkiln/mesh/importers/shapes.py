"""From geometry as older formats store it to primitives.

Those formats have polygons, and give each corner an index of its own into each attribute. All the
parts of a file are handled at once, so that normals are smooth from one material to the next and
a thousand parts cost no more than one.
"""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from assetkiln.mesh.arrays.blocks import BLOCK
from assetkiln.mesh.generate.triangulate import triangulate
from assetkiln.mesh.generate.weld import as_indices, distinct_corners, weld_rows
from assetkiln.mesh.scene import Accessor, Array, Floats, Primitive
from assetkiln.parallel import parallel_map


class Stream(Struct):
    """An attribute. An index of -1 means that the corner has none, and gives it the last row."""

    values: Array
    index: Array | None = None  # for each corner; None if there is a row for each position


class Shape(Struct):
    """Points, lines or polygons."""

    corners: Array  # the position indices of all elements, end to end
    sizes: Array  # how many corners each element has
    streams: dict[str, Stream] = {}  # by glTF semantic
    parts: Array | None = None  # which primitive each element belongs to
    groups: Array | None = None  # each polygon's smoothing group; 0 is flat

    def pick(self, corners: Array, elements: Array) -> "Shape":
        """New elements from rows of this shape's corners. Old element i gives `elements[i]`."""
        count, size = corners.shape
        picked = corners.reshape(-1)
        streams = {
            name: Stream(stream.values, None if stream.index is None else stream.index.take(picked))
            for name, stream in self.streams.items()
        }
        parts, groups = (
            None if values is None else np.repeat(values, elements)
            for values in (self.parts, self.groups)
        )
        return Shape(self.corners.take(picked), uniform(count, size), streams, parts, groups)


def by_corner(values: Array) -> Stream:
    """An attribute that is written out at every corner."""
    ids, rows = weld_rows(values)
    return Stream(values.take(rows, axis=0), ids)


def by_face(values: Array, sizes: Array) -> Stream:
    ids, rows = weld_rows(values)
    return Stream(values.take(rows, axis=0), np.repeat(ids, sizes))


def uniform(count: int, size: int) -> Array:
    """The `sizes` of elements that are all alike."""
    return np.broadcast_to(np.int32(size), count)


def as_triangles(positions: Floats, polygons: Shape) -> Shape:
    if (polygons.sizes == 3).all():
        return polygons
    if (groups := polygons.groups) is not None:
        # A flat polygon is still smooth within itself.
        own = np.arange(len(groups), dtype=np.int32) + groups.max(initial=0) + 1
        polygons = replace(polygons, groups=np.where(groups == 0, own, groups))
    corners = triangulate(positions, polygons.corners, polygons.sizes)
    return polygons.pick(corners, np.maximum(polygons.sizes - 2, 0))


def as_segments(polylines: Shape) -> Shape:
    ends = np.cumsum(polylines.sizes)[polylines.sizes > 0] - 1
    starts = np.delete(np.arange(len(polylines.corners)), ends)
    return polylines.pick(starts[:, None] + (0, 1), np.maximum(polylines.sizes - 1, 0))


def as_points(lists: Shape) -> Shape:
    return lists.pick(np.arange(len(lists.corners))[:, None], lists.sizes)


def lacking_normals(shape: Shape) -> Array:
    """Which corners have no normal, or one of no length: exporters write those for "unknown"."""
    if (stream := shape.streams.get("NORMAL")) is None:
        return np.ones(len(shape.corners), bool)
    values = stream.values
    void = ~(np.einsum("ij,ij->i", values, values) > 0)
    if stream.index is None:
        return void.take(shape.corners) if void.any() else np.zeros(len(shape.corners), bool)
    return void.take(stream.index) if void[:-1].any() else stream.index < 0


def fill_normals(positions: Floats, triangles: Shape, lacking: Array, crease: float) -> Stream:
    """The shape's normals, with generated ones for the corners that are `lacking`."""
    from assetkiln.mesh.generate.normals import corner_normals, touching_normals

    corners = as_indices(triangles.corners).reshape(-1, 3)
    if triangles.groups is None:
        values, index = touching_normals(positions, corners, crease)
    else:
        values, index = corner_normals(positions, corners, 180, triangles.groups)
    if lacking.all():
        return Stream(values, index)
    given = triangles.streams["NORMAL"]
    own = triangles.corners if given.index is None else given.index
    index = np.where(lacking, index + len(given.values), own)
    return Stream(np.concatenate([given.values, values]), index)


def primitives(positions: Floats, shape: Shape) -> dict[int, Primitive]:
    """A primitive for each part of a shape whose elements are all of one size."""
    size = int(shape.sizes[0])
    streams = {"POSITION": Stream(positions)} | shape.streams
    columns = [stream.index for stream in streams.values() if stream.index is not None]
    parts = np.zeros(1, np.intp) if shape.parts is None else shape.parts
    several = parts.min() != parts.max()
    if several:
        columns.append(np.repeat(parts, size))
    if not columns:
        attributes = {name: Accessor(stream.values) for name, stream in streams.items()}
        return {int(parts[0]): Primitive(attributes, as_indices(shape.corners).reshape(-1, size))}
    vertices, examples = distinct_corners(shape.corners, len(positions), columns)
    indices = vertices.reshape(-1, size)
    if not several:
        return {int(parts[0]): Primitive(_attributes(shape, streams, examples), indices)}

    vertex_order, vertex_spans = _by_part(parts.take(examples // size))
    row_order, row_spans = _by_part(parts)
    place = np.empty(len(examples), np.uint32)
    place[vertex_order] = np.arange(len(examples))
    return {
        part: Primitive(
            _attributes(shape, streams, examples.take(vertex_order[span])),
            place[indices.take(row_order[row_spans[part]], axis=0)] - np.uint32(span.start),
        )
        for part, span in vertex_spans.items()
    }


def _by_part(parts: Array) -> tuple[Array, dict[int, slice]]:
    """An order that brings each part's items together, and where they then are."""
    counts = np.bincount(parts).tolist()
    ends = np.cumsum(counts).tolist()
    spans = {i: slice(end - counts[i], end) for i, end in enumerate(ends) if counts[i]}
    return np.argsort(parts, kind="stable"), spans


def _attributes(shape: Shape, streams: dict[str, Stream], examples: Array) -> dict[str, Accessor]:
    """The values at these corners, of the streams that any of them has."""

    def take(stream: Stream) -> Accessor | None:
        rows = (shape.corners if stream.index is None else stream.index).take(examples)
        return Accessor(stream.values).take(rows) if rows.max() >= 0 else None

    taken = (parallel_map if len(examples) > 4 * BLOCK else map)(take, streams.values())
    return {name: values for name, values in zip(streams, taken, strict=True) if values}
