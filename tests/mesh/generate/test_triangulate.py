import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from assetkiln.errors import AssetError
from assetkiln.mesh.generate.triangulate import MOST_CONCAVE_CORNERS, triangulate


def star(radii):
    turn = np.linspace(0, 2 * np.pi, len(radii), endpoint=False)
    return np.stack([radii * np.cos(turn), radii * np.sin(turn), 0 * turn], axis=1)


def cut(*outlines):
    """The area vectors of each outline's triangles."""
    points, sizes = np.concatenate(outlines).astype(np.float32), np.array(list(map(len, outlines)))
    a, b, c = points[triangulate(points, np.arange(len(points)), sizes).T].astype(float)
    return np.split(np.cross(b - a, c - a) / 2, np.cumsum(np.maximum(sizes - 2, 0))[:-1])


def area(outline):
    return np.cross(outline, np.roll(outline, -1, axis=0)).sum(axis=0) / 2


@given(
    st.lists(st.lists(st.floats(0.1, 1), min_size=3, max_size=14), min_size=1, max_size=6),
    st.integers(0, 1000),
)
def test_triangles_cover_any_simple_polygon_in_any_plane_exactly(radii, seed):
    random = np.random.default_rng(seed)
    outlines = [star(np.array(r)) @ np.linalg.qr(random.normal(size=(3, 3)))[0] for r in radii]
    for outline, areas in zip(outlines, cut(*outlines), strict=True):
        assert len(areas) == len(outline) - 2
        np.testing.assert_allclose(areas.sum(axis=0), area(outline), atol=1e-6)
        assert np.linalg.norm(areas, axis=1).sum() < np.linalg.norm(area(outline)) + 1e-5


@pytest.mark.parametrize("start", range(4))
def test_a_dart_is_cut_through_its_dent(start):
    dart = np.roll([[0, 0, 0], [2, 1, 0], [4, 0, 0], [2, 4, 0]], start, axis=0)
    assert cut(dart)[0][:, 2].tolist() == [3, 3]


def test_a_hole_joined_by_a_doubled_edge_stays_open():
    outer, inner = (
        [(0, 0), (4, 0), (4, 4), (0, 4), (0, 0)],
        [(1, 1), (1, 3), (3, 3), (3, 1), (1, 1)],
    )
    (areas,) = cut(np.pad(outer + inner, ((0, 0), (0, 1))))
    assert np.abs(areas).sum() == areas[:, 2].sum() == 12


def test_corners_along_a_straight_side_make_no_slivers_or_cracks():
    outline = np.pad([(0, 0), (1, 0), (2, 0), (2, 1), (2, 2), (0, 2)], ((0, 0), (0, 1)))
    assert (cut(outline)[0][:, 2] > 0).all()


def test_a_polygon_folded_over_itself_keeps_every_corner():
    points = np.array([[-1, 0, 1], [1, 0, 1], [1, 0, -1], [-1, 0, -1], [0, 1, -1]], np.float32)
    assert set(triangulate(points, np.arange(5), np.array([5])).flat) == set(range(5))


def test_a_huge_concave_polygon_is_covered():
    outline = star(1000 + np.arange(20_000) % 2)
    (areas,) = cut(outline)
    assert np.abs(areas).sum() == pytest.approx(area(outline)[2], rel=1e-6)


def test_a_concave_polygon_past_the_limit_is_refused():
    with pytest.raises(AssetError, match="Triangulate it"):
        cut(star(1000 + np.arange(MOST_CONCAVE_CORNERS + 2) % 2))
