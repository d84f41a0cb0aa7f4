"""An FBX mesh as primitives.

FBX gives each corner of each polygon its own normal, UVs and colour, while skins and blend shapes
refer to the points that corners share. So each primitive also says which point each vertex is.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import ufbx
from msgspec import Struct

from assetkiln.mesh.arrays.blocks import map_blocks
from assetkiln.mesh.generate.triangulate import triangulate
from assetkiln.mesh.generate.weld import distinct_corners
from assetkiln.mesh.scene import Accessor, Array, Primitive

NO_INDEX = 0xFFFFFFFF  # what ufbx makes of an index that is out of range


class Part(Struct):
    """The polygons, lines or points in one of a mesh's material slots."""

    primitive: Primitive
    slot: int
    points: Array  # of each vertex


class Layer(Struct):
    """One attribute of every corner."""

    values: Array
    rows: Array  # of each corner, in `values`

    def at(self, corners: Array) -> Array:
        return self.values.take(self.rows.take(corners), axis=0)

    def identities(self) -> list[Array]:
        """Integers for every corner, in columns, that agree only where its values do."""
        listed = len(self.values) == len(self.rows) and (self.rows[1:] > self.rows[:-1]).all()
        return [*self.values.view(np.uint32).T] if listed else [self.rows]


def read_parts(mesh: ufbx.Mesh, positions: Array, warn: Callable[[str], None]) -> list[Part]:
    points = np.asarray(mesh.vertex_indices)
    layers = _read_layers(mesh, warn)
    keys = [column for layer in layers.values() for column in layer.identities()]
    vertices, corners = distinct_corners(points, len(positions), keys)

    groups = list(_group_shapes(mesh, positions, points))
    scratch = np.empty(len(corners), np.uint32)
    parts = []
    for slot, shapes in groups:
        indices, own = vertices.take(shapes), corners
        if len(groups) > 1:
            indices, used = _renumber(indices, scratch)
            own = corners.take(used)
        on = points.take(own)
        attributes = {"POSITION": Accessor(positions).take(on)}
        attributes |= {name: Accessor(layer.at(own)) for name, layer in layers.items()}
        parts.append(Part(Primitive(attributes, indices), slot, on))
    return parts


def read_curve(curve: ufbx.LineCurve, positions: Array) -> list[Primitive]:
    """A spline that was exported as line segments."""
    points = np.asarray(curve.point_indices)
    # The file marks the last point of each run, and ufbx takes that for the first of the next.
    ends = [run.index_begin for run in curve.segments][1:]
    starts = np.setdiff1d(np.arange(len(points) - 1), ends)
    if not len(starts):
        return []
    lines = np.stack([points[starts], points[starts + 1]], 1)
    return [Primitive({"POSITION": Accessor(positions)}, lines)]


def name_of(element: ufbx.Element | ufbx.Mesh | ufbx.Camera | ufbx.Light) -> str:
    """Most programs leave a mesh or a light unnamed, so artists know it by its node."""
    nodes = (n.parent if n.is_geometry_transform_helper else n for n in element.instances)
    return element.name or next((node.name for node in nodes if node), "")


def _read_layers(mesh: ufbx.Mesh, warn: Callable[[str], None]) -> dict[str, Layer]:
    def read(attribute: Any, what: str) -> Layer:
        values, rows = attribute.values, attribute.indices
        if rows.max() == NO_INDEX:
            warn(f"Some corners of '{name_of(mesh)}' have no {what}. Assign them.")
            blank = np.full((1, values.shape[1]), what == "colour", np.float32)
            return Layer(np.concatenate([values, blank]), np.minimum(rows, len(values)))
        return Layer(values, rows)

    layers = {}
    if mesh.vertex_normal.exists and (has_smoothing(mesh) or not mesh.generated_normals):
        layers["NORMAL"] = normals = read(mesh.vertex_normal, "normal")
        if mesh.vertex_tangent.exists and mesh.vertex_bitangent.exists:
            frame = read(mesh.vertex_tangent, "tangent"), read(mesh.vertex_bitangent, "binormal")
            layers["TANGENT"] = _sign_tangents(normals, *frame)
    for index, uv_set in enumerate(uv_sets(mesh)):
        layers[f"TEXCOORD_{index}"] = uvs = read(uv_set.vertex_uv, "UV")
        uvs.values[:, 1] = 1 - uvs.values[:, 1]
    for index, colors in enumerate(s for s in mesh.color_sets if s.vertex_color.exists):
        layers[f"COLOR_{index}"] = read(colors.vertex_color, "colour")
    return layers


def has_smoothing(mesh: ufbx.Mesh) -> bool:
    return bool(len(mesh.face_smoothing) or len(mesh.edge_smoothing))


def uv_sets(mesh: ufbx.Mesh) -> list[ufbx.UvSet]:
    return [uv_set for uv_set in mesh.uv_sets if uv_set.vertex_uv.exists]


def _sign_tangents(normals: Layer, tangents: Layer, binormals: Layer) -> Layer:
    """glTF keeps only the side that the binormal is on."""
    corners = np.arange(len(normals.rows), dtype=np.uint32)
    values = np.empty((len(corners), 4), np.float32)

    def sign(some: slice) -> None:
        normal, tangent, binormal = (x.at(corners[some]) for x in (normals, tangents, binormals))
        values[some, :3] = tangent
        values[some, 3] = np.where((np.cross(normal, tangent) * binormal).sum(axis=1) < 0, -1, 1)

    map_blocks(sign, len(corners))
    return Layer(values, corners)


def _group_shapes(mesh: ufbx.Mesh, positions: Array, points: Array) -> Iterator[tuple[int, Array]]:
    """Each material slot with its triangles, then lines, then points, as rows of corners."""
    faces = np.asarray(mesh.faces)
    sizes, slots = faces["num_indices"], np.asarray(mesh.face_material)
    if not len(slots):
        slots = np.zeros(len(faces), np.uint32)
    triangles = triangulate(positions, points, sizes)
    yield from _by_slot(triangles, np.repeat(slots, np.maximum(sizes, 2) - 2))
    for size in (2, 1) if mesh.num_line_faces or mesh.num_point_faces else ():
        chosen = sizes == size
        corners = faces["index_begin"][chosen, None] + np.arange(size, dtype=np.uint32)
        yield from _by_slot(corners, slots[chosen])


def _by_slot(shapes: Array, slots: Array) -> Iterator[tuple[int, Array]]:
    if not len(shapes):
        return
    if (slots[1:] < slots[:-1]).any():
        order = np.argsort(slots, kind="stable")
        shapes, slots = shapes.take(order, axis=0), slots.take(order)
    starts = np.flatnonzero(slots[1:] != slots[:-1]) + 1
    yield from zip(slots[np.r_[0, starts]].tolist(), np.split(shapes, starts), strict=True)


def _renumber(indices: Array, scratch: Array) -> tuple[Array, Array]:
    """Indices among only the vertices in use, and those vertices, at no cost for the others."""
    flat, places = indices.ravel(), np.arange(indices.size, dtype=np.uint32)
    scratch[flat] = places
    used = flat[scratch.take(flat) == places]
    scratch[used] = places[: len(used)]
    return scratch.take(indices), used
