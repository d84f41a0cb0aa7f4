"""Cuts a chunk's triangles into meshlets, each with a bounding sphere and a cone of normals."""

import numpy as np
from msgspec import Struct

from assetkiln.mesh.arrays import meshopt, native
from assetkiln.mesh.arrays.blocks import ranges
from assetkiln.mesh.scene import Array, Floats, Indices
from assetkiln.mesh.settings import MeshSettings

_CONE_WEIGHT = 0.25  # how much a narrow cone counts against a small sphere


class Meshlets(Struct, eq=False):
    """One row for each meshlet. Each one's vertices and triangles follow the last one's."""

    vertex_counts: Indices
    triangle_counts: Indices
    spheres: Floats  # centre and radius
    cones: Floats  # axis and cutoff
    vertices: Indices  # the chunk's
    triangles: Array  # uint8 (count, 3), into the meshlet's vertices


def make_meshlets(
    triangles: Indices, points: Floats, settings: MeshSettings, *, keep_order: bool
) -> Meshlets:
    """`points` is (vertices, 3), and `triangles` is in cache order and not empty."""
    limits = settings.meshlet_vertices, settings.meshlet_triangles
    most = meshopt.build_meshlets_bound(triangles.size, *limits)
    spans = np.empty((most, 4), np.uint32)
    vertices = np.empty(most * limits[0], np.uint32)
    corners = np.empty(most * limits[1] * 3, np.uint8)
    arrays = [*map(native.address, (spans, vertices, corners, triangles)), triangles.size]
    places = native.address(points), len(points), 12
    if keep_order or settings.effort == "fast":
        count = meshopt.build_meshlets_scan(*arrays, len(points), *limits)
    else:
        count = meshopt.build_meshlets(*arrays, *places, *limits, _CONE_WEIGHT)

    found = b"".join(
        meshopt.compute_meshlet_bounds(
            arrays[1] + 4 * first_vertex, arrays[2] + first_corner, size, *places
        )
        for first_vertex, first_corner, _, size in spans[:count].tolist()
    )
    bounds = np.frombuffer(found, np.float32).reshape(count, -1)
    _, first_corners, vertex_counts, triangle_counts = spans[:count].T
    vertices = vertices[: vertex_counts.sum()]
    return Meshlets(
        vertex_counts,
        triangle_counts,
        _spheres(bounds[:, :3], points.take(vertices, axis=0), vertex_counts),
        _cones(bounds[:, 7:11]),
        vertices,
        corners[ranges(first_corners, 3 * triangle_counts)].reshape(-1, 3),
    )


def _spheres(centers: Floats, points: Floats, counts: Indices) -> Floats:
    """The library leaves out triangles with no area, which a skin or a morph may yet open."""
    offsets = points - centers.repeat(counts, axis=0)
    squares = np.einsum("ij,ij->i", offsets, offsets)
    radii = np.sqrt(np.maximum.reduceat(squares, counts.cumsum(dtype=np.intp) - counts))
    return np.column_stack([centers, radii * np.float32(1 + 1e-6)])


def _cones(cones: Floats) -> Floats:
    """A meshlet with no axis gets a cutoff of 1, which never culls."""
    cones = cones.copy()
    cones[~cones[:, :3].any(axis=1), 3] = 1
    return cones
