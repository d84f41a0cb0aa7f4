import numpy as np
import pytest

from assetkiln.mesh.quantize import wires
from benchmarks import shapes
from support.gltf import Builder
from support.gltf_cook import grid, ids, pose


def tube(start, length, sides=6, width=0.001):
    """Along x, and open at both ends."""
    angles = np.arange(sides) * 2 * np.pi / sides
    ring = np.stack([0 * angles, np.cos(angles), np.sin(angles)], axis=1) * width / 2
    points = np.concatenate([np.add(ring, (x, 0, 0)) for x in (0, length / 2, length)]) + start
    a = np.arange(2 * sides)
    b = a - a % sides + (a + 1) % sides
    triangles = np.stack([a, b, a + sides, b, b + sides, a + sides], axis=1).reshape(-1, 3)
    return points.astype(np.float32), triangles


def joined(*pieces, soup=False):
    starts = np.cumsum([0, *(len(points) for points, _ in pieces)])
    points = np.concatenate([points for points, _ in pieces])
    triangles = np.concatenate([t + start for (_, t), start in zip(pieces, starts, strict=False)])
    if soup:
        return points[triangles.ravel()], np.arange(triangles.size).reshape(-1, 3)
    return points, triangles


def drawn_points(cooked, *primitives):
    model = Builder()
    model.place(
        *(model.primitive(p, t, _ID=ids(len(p), 10**6 * n)) for n, (p, t) in enumerate(primitives))
    )
    result = cooked(model, effort="fast")
    return {tuple(point) for each in pose(result) for point in each["POSITION"].reshape(-1, 3)}


def is_on_the_common_grid(points):
    return not (np.array(list(points)) * 1024 % 1).any()


@pytest.mark.parametrize("soup", [False, True])
@pytest.mark.parametrize(("size", "cells", "length"), [(100, 2, 0.5), (20, 90, 0.5), (100, 9, 60)])
def test_a_wire_joined_to_a_huge_object_keeps_its_shape(cooked, size, cells, length, soup):
    wire = tube((3.0004, 7.0004, 1.0002), length)
    points = drawn_points(cooked, joined(grid(cells, cells, size), wire, soup=soup))
    exact = set(map(tuple, wire[0].tolist()))
    assert exact <= points
    assert is_on_the_common_grid(points - exact)


def test_a_wire_that_crosses_into_another_tile_still_meets_itself(cooked):
    left, right = tube((-4, 2.0004, 1.0002), 4), tube((0, 2.0004, 1.0002), 0.25)
    tiles = [drawn_points(cooked, joined(grid(5, 5, s), w)) for s, w in ((9, left), (80, right))]
    ends = [{point for point in tile if point[0] == 0} for tile in tiles]
    assert ends[0] == ends[1]
    assert len(ends[0]) == 6


@pytest.mark.parametrize("apart", [False, True])
def test_thin_triangles_on_the_edge_of_a_tile_stay_on_the_common_grid(cooked, apart):
    points, triangles = tube((0.3, 0.1, 0.7), 12)
    floor = np.array([points[0], (30, 0, 0), (0, 0, 30)], np.float32), np.array([(0, 1, 2)])
    pieces = [floor, (points, triangles)]
    assert is_on_the_common_grid(drawn_points(cooked, *pieces if apart else [joined(*pieces)]))


def test_a_surface_of_nothing_but_thin_triangles_is_no_wire(cooked):
    points, triangles = grid(3000, 2)
    points *= np.float32([2, 0, 30000])
    assert is_on_the_common_grid(drawn_points(cooked, (points, triangles)))


def test_slivers_in_a_scan_keep_their_16_bits(model, cooked):
    shape = shapes.rock(4000, seed=1)
    points = shape.positions.copy()
    points[shape.triangles[::50, 0]] = points[shape.triangles[::50, 1]] + 1e-4
    model.place(model.primitive(points, shape.triangles))
    assert cooked(model).format_of("POSITION") == ["uint16x3"]


def test_pieces_are_found_whatever_the_numbering():
    numbers = np.random.default_rng(0).permutation(6000).astype(np.uint32).reshape(3, -1)
    strips = np.stack([numbers[:, :-2], numbers[:, 1:-1], numbers[:, 2:]], axis=2)
    roots = wires._pieces(strips.reshape(-1, 3), 6000)
    assert (roots[numbers] == numbers.min(axis=1, keepdims=True)).all()
