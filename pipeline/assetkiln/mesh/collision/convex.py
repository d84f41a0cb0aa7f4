"""One convex shape around some points: an oriented box, or a hull with few vertices.

A shape always contains its points, to within the rounding of its vertices to float32. So a hull
that has too many vertices is not thinned, which would cut corners off. It is carved from outside
instead, starting with the box, by the plane that cuts deepest each time.

Points must span a volume: see `with_volume`.
"""

from itertools import product

import numpy as np
from msgspec import Struct
from scipy.spatial import ConvexHull, HalfspaceIntersection
from trimesh.bounds import oriented_bounds

from assetkiln.mesh.scene import Array, Floats, Indices

_CORNERS = np.array(list(product((-1.0, 1.0), repeat=3)))
_SAMPLE = (
    20_000  # of a scan's points suggest the planes, which are then pushed out to hold them all
)
_OUTLINE = 96  # points that the search for a box looks at, as its time grows with their square
_CLOSE = 1e-5  # of the size: a plane that cuts no deeper is not worth its vertices
_SLENDER = 1e-3  # of the size
_UPRIGHT = 1.02  # a box along the axes is worth this much more volume


class Box(Struct):
    center: Array
    axes: Array  # rows, right-handed
    half_size: Array

    @property
    def corners(self) -> Array:
        corners: Array = self.center + _CORNERS * self.half_size @ self.axes
        return corners


class Shape(Struct, eq=False):
    vertices: Floats
    triangles: Indices
    box: Box | None = None


def with_volume(points: Array, thickness: float) -> Array:
    """The points in float64, doubled along each direction in which they are all but flat."""
    points = points.astype(np.float64)
    least = float(np.abs(points).max()) * 2.0**-19  # what float32 can still tell apart
    axes = _spread_axes(points)
    sizes = np.array([np.ptp(points @ axis) for axis in axes])
    thickness = max(min(thickness, sizes.max() / 100 or thickness), 2 * least)
    for axis in axes[sizes <= max(least, sizes.max() * 1e-6)]:
        points = np.vstack([points - axis * thickness / 2, points + axis * thickness / 2])
    return points


def box_around(points: Array) -> Shape:
    box = _box(points, _outline(points)[0])
    return Shape(*_faces(box.corners), box)


def hull_around(points: Array, cap: int) -> Shape:
    """`cap` is the most vertices, and at least the box's eight."""
    outline, normals = _outline(points)
    if len(points) > _SAMPLE and len(outline) <= cap:  # the sample may have missed corners
        outline, normals = _outline(points, len(points))
    if len(outline) <= cap:
        return Shape(*_faces(outline))

    box, middle = _box(points, outline), outline.mean(axis=0)
    offsets = (points if len(points) > _SAMPLE else outline) - middle
    planes = [np.r_[axis, -(offsets @ axis).max()] for axis in (*box.axes, *-box.axes)]
    corners, reaches = box.corners - middle, ((outline - middle) @ normals.T).max(axis=0)
    for _ in range(cap):  # a plane adds two vertices, unless it passes through one
        depths = (corners @ normals.T).max(axis=0) - reaches
        if depths[best := depths.argmax()] < _CLOSE * box.half_size.max():
            break
        plane = np.r_[normals[best], -(offsets @ normals[best]).max()]
        cut = HalfspaceIntersection(np.array([*planes, plane]), np.zeros(3)).intersections
        reaches[best] = np.inf
        if len(cut) <= cap:
            corners, planes = cut, [*planes, plane]
        elif len(corners) + 2 > cap:
            break
    return Shape(*_faces(corners + middle))


def volume_of(vertices: Array, triangles: Indices) -> float:
    """An open surface counts as if it were closed at its middle."""
    a, b, c = (vertices - vertices.mean(axis=0, dtype=float))[triangles.T]
    return abs(float(np.einsum("ij,ij->", a, np.cross(b, c)))) / 6


def convex_hull(points: Array) -> ConvexHull:
    """Q12 lets Qhull accept the nearly equal planes that rounded coordinates give."""
    return ConvexHull(points, qhull_options="Q12")


def _outline(points: Array, most: int = _SAMPLE) -> tuple[Array, Array]:
    """The corners of a sample's hull, and the normals of up to 2,000 of its faces."""
    if len(points) > most:
        ends = [
            end(points @ axis) for axis in _spread_axes(points) for end in (np.argmin, np.argmax)
        ]
        points = np.vstack([points[:: len(points) // most + 1], points[ends]])
    hull = convex_hull(points - points[0])
    a, b, c = points[hull.simplices.T]
    largest = np.argsort(-np.linalg.norm(np.cross(b - a, c - a), axis=1), kind="stable")
    chosen = np.r_[largest[:1000], largest[1000 :: len(largest) // 1000 + 1]]
    return points[hull.vertices], hull.equations[chosen, :3]


def _spread_axes(points: Array) -> Array:
    offsets = points - points.mean(axis=0)
    axes: Array = np.linalg.eigh(offsets.T @ offsets)[1].T
    return axes


def _box(points: Array, outline: Array) -> Box:
    """trimesh suggests how to turn it, and its sides are then fitted to every point."""
    unit = (outline - outline.mean(axis=0)) / np.ptp(outline, axis=0).max()
    boxes = [_fitted(points, axes) for axes in (np.eye(3), _turn(unit))]
    upright, turned = (np.prod(box.half_size) for box in boxes)
    return boxes[0] if upright <= _UPRIGHT * turned else boxes[1]


def _turn(outline: Array) -> Array:
    spread = _spread_axes(outline)
    if np.ptp(outline @ spread[1]) < _SLENDER:  # a needle lies along its length
        return np.array([spread[2], spread[1], np.cross(spread[2], spread[1])])
    # trimesh merges close points and drops thin faces, and then finds its hull to be open.
    outline = outline[np.unique(np.rint(outline / _SLENDER), axis=0, return_index=True)[1]]
    if np.ptp(outline @ spread[0]) < _SLENDER:
        outline = np.vstack([outline - spread[0] * _SLENDER, outline + spread[0] * _SLENDER])
    if len(outline) > _OUTLINE:
        directions = np.random.default_rng(0).normal(size=(_OUTLINE, 3))
        directions = np.vstack([directions, spread, -spread])
        outline = outline[np.unique((outline @ directions.T).argmax(axis=0))]
    axes = oriented_bounds(outline)[0][:3, :3]  # type: ignore[no-untyped-call]
    return np.array([axes[0], axes[1], np.cross(axes[0], axes[1])])


def _fitted(points: Array, axes: Array) -> Box:
    along = axes @ points.T
    low, high = along.min(axis=1), along.max(axis=1)
    return Box((low + high) / 2 @ axes, axes, (high - low) / 2)


def _faces(corners: Array) -> tuple[Floats, Indices]:
    """The hull of the corners as they will be stored, with its triangles facing out."""
    vertices = np.unique(corners.astype(np.float32) + 0, axis=0)
    offsets = vertices - vertices.mean(axis=0, dtype=float)
    hull = convex_hull(offsets)
    a, b, c = offsets[hull.simplices.T]
    faces_in = np.einsum("ij,ij->i", np.cross(b - a, c - a), hull.equations[:, :3]) < 0
    triangles = np.where(faces_in[:, None], hull.simplices[:, ::-1], hull.simplices)
    used, triangles = np.unique(triangles, return_inverse=True)
    return vertices[used], triangles.reshape(-1, 3).astype(np.uint32)
