from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from assetkiln.mesh.settings import MeshSettings
from support.cooking import said
from support.gltf import Builder
from support.gltf_cook import SMALL, Result, grid, ids, pose

QUAD = [(0, 1, 2), (2, 1, 3)]
EDGE = [(0.12345, 0.0007, 0.3331), (0.12345, 0.0007, 0.9873)]


@pytest.fixture
def cooked(cooked):
    return partial(cooked, **SMALL)


def quad_from_edge(model, reach, first_id, **more):
    points = np.concatenate([EDGE, np.add(EDGE, reach)])
    return model.primitive(points, QUAD, _ID=ids(4, first_id), **more)


def where(result, number):
    """Every place in the world that the vertex with this `_ID` is drawn at."""
    return {tuple(p) for d in pose(result) for p in d["POSITION"][d["_ID"][:, :, 0] == number]}


@pytest.mark.parametrize("floor_size", [3.1, 20.3, 500.7])
@pytest.mark.parametrize("one_mesh", [True, False])
def test_a_floor_and_a_wall_have_no_gap(model, cooked, floor_size, one_mesh):
    floor = quad_from_edge(model, (floor_size, 0, 0), 0, material=model.add("materials"))
    wall = quad_from_edge(model, (0, 0.4, 0), 4, material=model.add("materials"))
    for primitives in [[floor, wall]] if one_mesh else [[floor], [wall]]:
        model.place(*primitives)
    result = cooked(model)
    assert where(result, 0) == where(result, 4)
    assert where(result, 1) == where(result, 5)
    result.assert_same_surface()


@given(st.lists(st.floats(0.01, 300), min_size=2, max_size=5), st.floats(0.01, 30))
def test_meshes_of_any_sizes_agree_on_a_shared_point(tmp_path_factory, sizes, scale):
    model = Builder()
    for number, size in enumerate(sizes):
        model.place(quad_from_edge(model, (size, 0.3, 0), 4 * number), scale=[scale] * 3)
    result = Result(model.save(tmp_path_factory.getbasetemp() / "sizes.glb"), positions="packed")
    places = np.array(
        [place for number in range(len(sizes)) for place in where(result, 4 * number)]
    )
    assert np.ptp(places, axis=0).max() < 1e-10  # the test's own float64 arithmetic
    result.assert_same_surface()


def test_a_wire_that_rounding_collapses_is_named(model, cooked):
    rungs = np.linspace(0, 2, 20).repeat(2)
    wire = np.c_[np.tile([7.0001, 7.0003], 20), rungs, 0 * rungs]
    strip = [(n, n + 1, n + 2) for n in range(38)]
    model.place(model.primitive(wire, strip), model.primitive(*grid(60, 60, 50)))
    model.json["meshes"][0]["name"] = "pylon"
    assert "38 thin triangles, as in mesh 'pylon'" in said(cooked(model).record)
    assert not said(cooked(model, positions="exact").record)


@pytest.mark.parametrize("positions", ["rounded", "packed"])
def test_rounded_positions_are_the_packed_ones_with_no_decode(model, cooked, positions):
    model.place(model.primitive(*grid(9, 9, 20), _ID=ids(81)), name="floor")
    result = cooked(model, positions=positions)
    _, after = result.assert_same_surface()
    assert not (after["POSITION"] * 1024 % 1).any()
    assert (result.json["nodes"] == result.source.json["nodes"]) == (positions == "rounded")


@pytest.mark.parametrize(
    ("sizes", "settings"), [((8, 33.3, 900), {}), ((0.7, 2, 30), {"position_grid": 0.0005})]
)
def test_tiles_in_separate_files_meet_exactly(cooked, sizes, settings):
    places = set()
    for size in sizes:
        model = Builder()
        model.place(quad_from_edge(model, (size + 0.001, 0, 0), 0))
        model.place(quad_from_edge(model, (0, 0.2, 0), 4))  # a small prop must not pull the edge
        places |= where(cooked(model, **settings), 0)
    assert len(places) == 1


def test_the_common_grid_wins_where_a_prop_touches_the_edge_of_a_tile(cooked):
    places = set()
    for has_prop in (False, True):
        model = Builder()
        model.place(quad_from_edge(model, (20, 0, 0), 0))
        if has_prop:
            model.place(quad_from_edge(model, (0, 0.2, 0), 4))
        places |= where(cooked(model), 0)
    assert len(places) == 1


def test_points_that_round_to_zero_from_either_side_are_welded(model, cooked):
    """So long a mesh keeps float positions, where -0.0 and 0.0 have other bits."""
    left = [(-1e-5, 0, 0), (-1e-5, 100, 0), (-1, 0, 0)]
    right = [(1e-5, 0, 0), (1, 0, 0), (1e-5, 100, 0)]
    model.place(model.primitive(left + right))
    assert cooked(model).after("vertices") == 4


def test_a_seam_is_found_whichever_zero_it_is_written_with(model, cooked):
    for number, (zero, reach) in enumerate([(0.0, 20), (-0.0, 0.2)]):
        points = [(0.12345, zero, 0.3331), (reach, 0, 0), (0, 0.1, 0)]
        model.place(model.primitive(points, _ID=ids(3, 3 * number)))
    result = cooked(model)
    assert where(result, 0) == where(result, 3)


@pytest.mark.parametrize(
    ("size", "stored"), [(0.05, "uint16x3"), (60, "uint16x3"), (70, "float32x3")]
)
def test_positions_meet_both_limits_in_the_narrowest_format(model, cooked, size, stored):
    model.place(model.primitive(*grid(20, 20, size), _ID=ids(400)))
    result = cooked(model)
    assert result.format_of("POSITION") == [stored]
    before, after = result.assert_same_surface(min(0.001, size / 8192))
    measured = np.linalg.norm(before["POSITION"] - after["POSITION"], axis=2).max()
    assert result.record.details["attributes"][0]["error"] == pytest.approx(measured, rel=1e-3)


def test_the_tolerance_holds_under_every_scale_that_a_mesh_takes(model, cooked):
    child = model.place(model.primitive(*grid(9, 9), _ID=ids(81)), root=False, scale=[3, 1, 1])
    model.animate(model.node(children=[child]), "scale", [(1, 1, 1), (40, 40, 40)])
    cooked(model).assert_same_surface()


def test_a_grid_coarser_than_the_tolerance_is_refused():
    with pytest.raises(ValueError, match="position_tolerance"):
        MeshSettings(position_grid=0.01)
