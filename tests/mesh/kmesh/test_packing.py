"""Formats and layouts. The `built` fixture verifies every file against its source."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from assetkiln.errors import AssetError
from assetkiln.mesh.arrays.batch import Runs
from assetkiln.mesh.kmesh import directions
from support import kmesh
from support.gltf import Glb
from support.gltf_cook import SMALL, TRIANGLE, grid

AXES = np.vstack([np.eye(3), -np.eye(3)]).astype(np.float32).T


@pytest.fixture
def built(built):
    return partial(built, **SMALL)


def place_ball(model, names, size=1.0, node=None, **more):
    points, triangles, attributes = kmesh.ball(30, size)
    chosen = {name: attributes[name] for name in names} | more
    model.place(model.primitive(points, triangles, **chosen), **(node or {}))
    return model


def widest_angle(first, second):
    return directions.widest_angle(first, second, Runs([first.shape[1]]))


def unit_vectors(seed):
    """Random ones, and those near the axes and the planes between them, where the map folds."""
    random = np.random.default_rng(seed)
    vectors = random.normal(size=(3, 2000)) * random.choice([1, 1, 1e-3, 0], (3, 2000))
    return directions.unit(np.hstack([vectors[:, vectors.any(axis=0)], AXES]).astype(np.float32))


@given(st.integers(0, 2**32))
@settings(max_examples=20, derandomize=True, deadline=None)
def test_directions_come_back_within_their_known_errors(seed):
    normals = unit_vectors(seed)
    for square, high, degrees in (
        (np.rint(directions.to_square(normals, 127)), 127, 0.96),
        (directions.nearest_on_square(normals, 127), 127, 0.65),
        (np.rint(directions.to_square(normals, 32767)), 32767, 0.004),
    ):
        assert widest_angle(normals, directions.from_square(square, high)) < degrees

    random = np.random.default_rng(seed)
    across = np.cross(normals.T, random.normal(size=normals.T.shape)).T.astype(np.float32)
    tangents = np.vstack([directions.unit(across), random.choice(AXES[0, ::3], normals.shape[1])])
    found = directions.from_frames(directions.to_frames(normals, tangents))
    assert widest_angle(normals, found[0]) < 0.25
    assert widest_angle(tangents[:3], found[1][:3]) < 0.3
    assert np.array_equal(tangents[3], found[1][3])


def test_the_axes_are_exact():
    assert np.array_equal(
        directions.from_square(np.rint(directions.to_square(AXES, 127)), 127), AXES
    )
    tangents = np.vstack([np.roll(AXES, 1, axis=0), np.ones(6, np.float32)])
    assert np.array_equal(directions.from_frames(directions.to_frames(AXES, tangents))[0], AXES)


def test_position_normal_and_uv_take_12_bytes(built, model):
    result = built(place_ball(model, ["NORMAL", "TEXCOORD_0"]))
    assert result.strides() == [12]
    assert result.elements() == {
        "POSITION": ("R16G16B16A16_UNORM", 0, 0),
        "NORMAL": ("R8G8_SNORM", 0, 6),
        "TEXCOORD_0": ("R16G16_UNORM", 0, 8),
    }
    assert result.record.metrics["bytes_per_vertex"].after == 12


@pytest.mark.parametrize(
    ("scale", "normal"),
    [(1, "R8G8_SNORM"), (1.3, "R8G8_SNORM"), (2.5, "R10G10B10A2_UNORM")],
)
def test_with_a_tangent_they_take_16_even_when_stretched(built, model, scale, normal):
    node = {"scale": [1, scale, 1]}
    result = built(place_ball(model, ["NORMAL", "TANGENT", "TEXCOORD_0"], node=node))
    assert (result.strides(), result.elements()["NORMAL"][0]) == ([16], normal)


def test_tangents_that_lean_do_not_go_in_a_frame(built, model):
    attributes = kmesh.ball(30)[2]
    leaning = attributes["TANGENT"].copy()
    leaning[:, :3] = leaning[:, :3] * 0.8 + attributes["NORMAL"] * 0.6
    result = built(place_ball(model, ["NORMAL"], TANGENT=leaning), normal_tolerance=0.5)
    assert result.elements()["NORMAL"][0] == "R16G16_SNORM"


def test_a_normal_uses_the_whole_word_after_float_positions(built, model):
    result = built(place_ball(model, ["NORMAL"], size=500))
    assert [name for name, *_ in result.elements().values()] == ["R32G32B32_FLOAT", "R16G16_SNORM"]


def test_positions_take_16_bits_even_where_a_glb_has_no_place_for_the_decode(built, model):
    place_ball(model, [], node={"extensions": {"ACME_unknown": {}}})
    model.use("ACME_unknown")
    assert built(model).strides() == [8]


@pytest.mark.parametrize(
    ("uvs", "expected"),
    [
        ([(-3.3, 0.1), (3.7, 0.2), (0.123, 5.4)], "R16G16_UNORM"),
        ([(376_000.5, 1), (376_003.25, 0), (376_001, 2)], "R16G16_UNORM"),
        ([(0.001, 0.002), (1024, -512), (0.03, 3)], "R16G16_FLOAT"),
        ([(-376_000, 0.123), (376_000, 0.456), (0.789, 1e5)], "R32G32_FLOAT"),
    ],
)
def test_uvs_outside_the_unit_square_are_scaled_or_half_if_that_is_close_enough(
    built, model, uvs, expected
):
    model.place(model.primitive(TRIANGLE, TEXCOORD_0=uvs))
    assert built(model).elements()["TEXCOORD_0"][0] == expected


def test_vertices_that_a_glb_would_weld_stay_within_tolerance(built, model):
    """Normals that round alike to 8:8:8 bits may round apart on the octahedron."""
    points, triangles, attributes = kmesh.ball(30)
    normals = attributes["NORMAL"][triangles.ravel()]
    normals = normals + np.random.default_rng(0).normal(0, 0.004, normals.shape)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    model.place(model.primitive(points[triangles.ravel()], NORMAL=normals))
    assert built(model, formats=["glb", "kmesh"]).elements()["NORMAL"][0] == "R8G8_SNORM"


def test_weights_take_8_bits_when_their_tolerance_allows_and_sum_to_one(built):
    result = built(kmesh.full_model(), weight_tolerance=0.004)
    assert result.elements()["WEIGHTS_0"][0] == "R8G8B8A8_UNORM"
    (chunk,) = result.file.primitives(result.tables["meshes"][0])
    assert (chunk.attributes["WEIGHTS_0"].values.sum(axis=1) == 255).all()


def test_a_colour_without_alpha_reads_as_opaque(built, model):
    model.place(model.primitive(TRIANGLE, COLOR_0=np.eye(3)))
    result = built(model)
    assert result.elements()["COLOR_0"] == ("R8G8B8A8_UNORM", 0, 8)
    assert (result.tables["vertices"].reshape(3, 12)[:, 11] == 255).all()


def test_custom_attributes_fill_gaps_and_get_distinct_legal_semantics(built, model):
    small = np.arange(3, dtype=np.uint8)
    custom = {"_ID": small, "_ID0": small, "_WIND-2": np.eye(3)}
    model.place(model.primitive(TRIANGLE, **custom))
    result = built(model)
    assert result.strides() == [20]
    found = [
        (result.file.string(e["semantic"]), e["semantic_index"]) for e in result.tables["elements"]
    ]
    assert found == [("POSITION", 0), ("_ID", 0), ("_ID", 1), ("_WIND_", 2)]


def test_more_attributes_than_an_input_layout_takes_are_refused(built, model):
    model.place(model.primitive(TRIANGLE, **{f"_A{n}": np.eye(3) for n in range(32)}))
    with pytest.raises(AssetError, match="33 vertex attributes"):
        built(model)


def test_a_depth_stream_costs_no_bytes(built, model):
    result = built(place_ball(model, ["NORMAL", "TANGENT", "TEXCOORD_0"]), depth_stream=True)
    assert result.strides() == [8, 8]


def test_the_depth_stream_has_the_skin_and_the_uvs_of_an_alpha_test(built):
    full = built(kmesh.full_model(), depth_stream=True)
    first = {name for name, (_, stream, _) in full.elements().items() if stream == 0}
    assert first == {"POSITION", "TEXCOORD_0", "JOINTS_0", "WEIGHTS_0"} | {"NORMAL"}  # in the gap


@pytest.mark.parametrize(("mode", "vertices"), [("OPAQUE", 4), ("MASK", 6)])
def test_depth_indices_weld_across_a_uv_seam_unless_alpha_is_tested(built, model, mode, vertices):
    points, triangles = grid(2, 2)
    uvs, material = np.arange(12).reshape(6, 2) / 12, model.textured_material(alphaMode=mode)
    model.place(model.primitive(points[triangles.ravel()], TEXCOORD_0=uvs, material=material))
    result = built(model, depth_indices=True)
    (draw,) = result.file.draws(result.tables["meshes"][0], depth=True)
    assert len(np.unique(result.file.indices(draw, result.tables["parts"][0]))) == vertices


def test_it_has_the_glbs_chunks_and_points(built, model):
    result = built(place_ball(model, ["NORMAL"]), formats=["glb", "kmesh"], max_vertices=100)
    glb = Glb(result.cooked.read("model.glb"))
    node = glb.json["nodes"][-1]
    for primitive, chunk in zip(glb.primitives, result.file.scene().meshes[0], strict=True):
        points = (
            glb.values(primitive["attributes"]["POSITION"]) * node["scale"] + node["translation"]
        )
        assert np.array_equal(points, chunk.attributes["POSITION"].values)
        assert np.array_equal(glb.indices(primitive), chunk.indices)
