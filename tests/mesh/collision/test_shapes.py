"""Every shape contains its mesh. Containment is judged by linear programming, not by any hull."""

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import nnls
from scipy.spatial.transform import Rotation

from assetkiln.mesh.collision.convex import box_around, hull_around, volume_of, with_volume
from assetkiln.mesh.collision.decompose import hulls_around


def outside(shapes, points):
    """The most by which a point misses being a mix of one shape's vertices, in float32 steps."""
    middle, size = points.mean(axis=0), max(np.ptp(s.vertices, axis=0).max() for s in shapes)
    mixes = [np.r_[(s.vertices - middle).T / size, [np.ones(len(s.vertices))]] for s in shapes]
    misses = [min(nnls(mix, [*(p - middle) / size, 1])[1] for mix in mixes) for p in points]
    return max(misses) * size / max(np.spacing(np.abs(s.vertices).max()) for s in shapes)


def assert_solid(shape, cap):
    mesh = trimesh.Trimesh(shape.vertices, shape.triangles, process=False)
    assert len(shape.vertices) <= cap
    assert mesh.is_watertight
    assert mesh.is_winding_consistent


@st.composite
def clouds(draw):
    """Round, boxy, flat, straight or single; of any size, turned, and perhaps far away."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    points = random.normal(size=(draw(st.sampled_from([1, 2, 3, 5, 30, 300])), 3))
    form = draw(st.sampled_from(["blob", "ball", "lattice"]))
    if form == "ball":
        points /= np.linalg.norm(points, axis=1, keepdims=True)
    elif form == "lattice":
        points = points.round().clip(-1, 1)
    points *= draw(st.tuples(*[st.sampled_from([1, 1, 1, 20, 1e-3, 1e-7, 0])] * 3))
    if draw(st.booleans()):
        points = Rotation.random(random_state=random).apply(points)
    points += draw(st.sampled_from([0, 0, 3, 500]))
    return (points * draw(st.sampled_from([1e-4, 1, 1e4]))).astype(np.float32)


@settings(max_examples=100)
@given(clouds(), st.sampled_from([8, 9, 20, 64]))
def test_a_box_and_a_hull_contain_any_points(points, cap):
    solid = with_volume(points, 0.001)
    box, hull = box_around(solid), hull_around(solid, cap)
    for shape, most in ((box, 8), (hull, cap)):
        assert_solid(shape, most)
        assert outside([shape], points.astype(float)) <= 2
    local = (points - box.box.center) @ box.box.axes.T
    assert (np.abs(local) <= box.box.half_size + 1e-9 * np.abs(points).max()).all()


def test_a_needle_gets_a_box_along_it():
    jitter = np.random.default_rng(0).normal(0, 1e-8, (60, 3))
    points = (np.outer(np.arange(60) % 3, (-0.1, 1.5, -1.3)) + jitter).astype(np.float32)
    assert sorted(box_around(with_volume(points, 0.001)).box.half_size)[1] < 0.002


def furniture(seed):
    """A few boxes, rings and open sheets, through each other."""
    random, parts = np.random.default_rng(seed), []
    for kind in random.integers(0, 3, random.integers(1, 4)):
        if kind == 0:
            part = trimesh.creation.box(random.uniform(0.05, 2, 3))
        elif kind == 1:
            part = trimesh.creation.torus(1, random.uniform(0.02, 0.4), 12, 6)
        else:
            part = trimesh.Trimesh(random.normal(size=(3, 3)), [(0, 1, 2)])
        turn = Rotation.random(random_state=random)
        part.vertices = turn.apply(np.array(part.vertices)) + random.normal(size=3)
        parts.append(part)
    return trimesh.util.concatenate(parts)


@settings(max_examples=8)
@given(st.integers(0, 2**32), st.sampled_from([8, 32]), st.sampled_from([2, 6]))
def test_hulls_together_contain_the_whole_surface(seed, cap, most):
    mesh = furniture(seed)
    mesh.vertices = points = mesh.vertices.astype(np.float32)
    shapes = hulls_around(points, mesh.faces.astype(np.uint32), 0.001, cap, most)
    assert len(shapes) <= most
    for shape in shapes:
        assert_solid(shape, cap)
    on_surface = trimesh.sample.sample_surface(mesh, 300, seed=0)[0]
    assert outside(shapes, np.vstack([points, on_surface])) <= 2


def test_a_turned_crate_gets_its_own_box_and_its_own_corners():
    crate = trimesh.creation.box((1, 2, 3)).subdivide()
    points = Rotation.from_rotvec((0.3, 0.5, 0.1)).apply(np.array(crate.vertices))
    assert sorted(box_around(points).box.half_size) == pytest.approx([0.5, 1, 1.5])
    hull = hull_around(points, 64)
    assert volume_of(hull.vertices, hull.triangles) == pytest.approx(6)


@pytest.mark.parametrize("subdivisions", [3, 6])
def test_a_ball_under_the_cap_grows_by_little(subdivisions):
    points = np.array(trimesh.creation.icosphere(subdivisions).vertices)
    hull = hull_around(points, 64)
    assert 1 < volume_of(hull.vertices, hull.triangles) / (4 / 3 * np.pi) < 1.15
    assert outside([hull], points[:: len(points) // 600]) <= 2


def test_a_ring_keeps_its_hole():
    ring = trimesh.creation.torus(1, 0.2)
    shapes = hulls_around(ring.vertices.astype("f4"), ring.faces.astype("u4"), 0.001, 32, 12)
    assert outside(shapes, np.zeros((1, 3))) > 1e6
    assert sum(volume_of(s.vertices, s.triangles) for s in shapes) < 1.7 * ring.volume
