import itertools
import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from assetkiln.mesh.generate.normals import corner_normals, touching_normals
from benchmarks.shapes import rock, shuffled, soup


def at_corners(found):
    values, index = found
    return values[index].reshape(-1, 3, 3)


def slowly(positions, triangles, crease, groups):
    """The definition, one corner at a time."""
    points = positions[triangles].astype(float)
    faces = np.cross(points[:, 1] - points[:, 0], points[:, 2] - points[:, 0])
    faces /= np.linalg.norm(faces, axis=1, keepdims=True)
    rows, normals = triangles.tolist(), np.zeros(points.shape)
    for face, place in itertools.product(range(len(rows)), range(3)):
        vertex, fan = rows[face][place], [face]
        around = [other for other, row in enumerate(rows) if vertex in row]
        for member in fan:
            fan += [
                other
                for other in around
                if other not in fan
                and len(set(rows[member]) & set(rows[other])) == 2
                and faces[member] @ faces[other] >= math.cos(math.radians(crease + 0.05))
                and groups[member] == groups[other] != 0
            ]
            at = rows[member].index(vertex)
            a, b = points[member, [at - 1, at - 2]] - points[member, at]
            normals[face, place] += faces[member] * np.arctan2(
                np.linalg.norm(np.cross(a, b)), a @ b
            )
    return normals / np.linalg.norm(normals, axis=2, keepdims=True)


@given(st.integers(0, 999), st.sampled_from([0, 20, 40, 80, 180]), st.booleans())
def test_normals_match_their_definition(seed, crease, grouped):
    shape = shuffled(rock(30, seed), seed)
    groups = np.random.default_rng(seed).choice([0, 1, 1, 1, 2], len(shape.triangles))
    groups = groups if grouped else np.ones_like(groups)
    found = corner_normals(shape.positions, shape.triangles, crease, groups if grouped else None)
    expected = slowly(shape.positions, shape.triangles, crease, groups)
    np.testing.assert_allclose(at_corners(found), expected, atol=5e-3)


def test_a_soup_over_many_slices_gets_the_normals_of_the_welded_mesh():
    shape = rock(60_000, seed=2)
    loose = soup(shape)
    welded = at_corners(corner_normals(shape.positions, shape.triangles, 40))
    assert (at_corners(touching_normals(loose.positions, loose.triangles, 40)) == welded).all()
    assert np.median(np.abs((welded * shape.normals[shape.triangles]).sum(axis=2))) > 0.9


def test_each_side_of_a_two_sided_sheet_is_smooth():
    shape = rock(2000, seed=3)
    both = np.concatenate([shape.triangles, shape.triangles[:, ::-1]])
    front, back = np.split(at_corners(corner_normals(shape.positions, both, 40)), 2)
    alone = at_corners(corner_normals(shape.positions, shape.triangles, 40))
    np.testing.assert_allclose(front, alone, atol=1e-5)
    np.testing.assert_allclose(back[:, ::-1], -alone, atol=1e-5)


def test_triangles_without_area_get_unit_normals():
    positions = np.array([[0, 0, 0], [1, 0, 0], [2, 0, 0]], np.float32)
    values, _ = corner_normals(positions, np.array([[0, 1, 2], [0, 0, 0]], np.uint32), 40)
    assert (np.linalg.norm(values, axis=1) == 1).all()
