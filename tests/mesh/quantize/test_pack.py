from functools import partial

import numpy as np
import pytest

from benchmarks import shapes
from support.gltf_cook import SMALL, TRIANGLE, grid, ids, pose

QUAD = [(0, 0, 0), (1, 0, 0), (0, 1, 0), (1, 1, 0)], [(0, 1, 2), (2, 1, 3)]
UVS = np.array([(0.013, 0.027), (0.981, 0.033), (0.019, 0.977), (0.993, 0.961)], np.float32)
QUARTER_TEXEL = 0.25 / 4096


@pytest.fixture
def cooked(cooked):
    return partial(cooked, **SMALL)


def degrees_between(a, b):
    return np.degrees(np.arctan2(np.linalg.norm(np.cross(a, b), axis=-1), (a * b).sum(axis=-1)))


def rock(model, node=None, **more):
    shape = shapes.rock(2000, seed=1, size=2)
    attributes = {"NORMAL": shape.normals, "TEXCOORD_0": shape.uvs, **more}
    model.place(model.primitive(shape.positions, shape.triangles, **attributes), **(node or {}))
    return len(shape.positions)


def test_a_typical_vertex_takes_16_bytes(model, cooked):
    rock(model)
    result = cooked(model)
    views = [view for view in result.json["bufferViews"] if "byteStride" in view]
    assert sum(view["byteLength"] for view in views) == 16 * result.after("vertices")
    assert result.after("bytes_per_vertex") == 16
    assert result.json["extensionsRequired"] == ["KHR_mesh_quantization"]


@pytest.mark.parametrize(
    ("tolerance", "stored"), [(1, "snorm8x3"), (0.1, "snorm16x3"), (0, "float32x3")]
)
def test_normals_widen_until_they_meet_the_tolerance(model, cooked, tolerance, stored):
    rock(model, _ID=ids(len(shapes.rock(2000, seed=1).uvs)))
    result = cooked(model, normal_tolerance=tolerance)
    before, after = result.assert_same_surface()
    worst = degrees_between(before["NORMAL"], after["NORMAL"]).max()
    (recorded,) = (a for a in result.record.details["attributes"] if a["name"] == "NORMAL")
    assert recorded["format"] == stored
    assert recorded["error"] == pytest.approx(worst, rel=0.02)
    assert worst <= tolerance


def test_normals_widen_under_a_scale_that_would_magnify_their_error(model, cooked):
    rock(model, node={"scale": [1, 20, 1]})
    assert cooked(model).format_of("NORMAL") == ["snorm16x3"]


def test_without_quantization_the_output_is_core_and_exact(model, cooked):
    rock(model, _ID=ids(len(shapes.rock(2000, seed=1).uvs)))
    result = cooked(model, quantize=False)
    before, after = result.assert_same_surface(0)
    assert all(np.array_equal(before[name], after[name]) for name in before)
    assert "extensionsUsed" not in result.json
    assert result.json["nodes"] == result.source.json["nodes"]


def test_small_and_huge_uvs_under_one_material_both_hold(model, cooked):
    material = model.textured_material()
    sets = [UVS, UVS * 2 - 1, UVS * 752_000 - 376_000]
    quads = [
        model.primitive(*QUAD, TEXCOORD_0=uvs, _ID=ids(4, 4 * n), material=material)
        for n, uvs in enumerate(sets)
    ]
    model.place(*quads)
    result = cooked(model)
    before, after = result.assert_same_surface()
    assert np.abs(before["TEXCOORD_0"] - after["TEXCOORD_0"]).max() <= QUARTER_TEXEL
    assert result.format_of("TEXCOORD_0") == ["unorm16x2", "snorm16x2", "float32x2"]


def test_equal_meshes_sample_where_they_did_with_and_without_a_texture_transform(model, cooked):
    transform = {"extensions": {"KHR_texture_transform": {"scale": [100, 100]}}}
    shared = model.primitive(*QUAD, TEXCOORD_0=UVS)
    for slot in (None, transform):
        model.place({**shared, "material": model.textured_material(slot=slot)})
    result = cooked(model)
    assert result.json["materials"] == result.source.json["materials"]
    for primitive, scale in zip(result.primitives, (1, 100), strict=True):
        uvs = result.values(primitive["attributes"]["TEXCOORD_0"])
        assert np.abs(np.sort(uvs, 0) - np.sort(UVS, 0)).max() * scale <= QUARTER_TEXEL


@pytest.mark.parametrize(("tolerance", "one"), [(0, 65535), (0.004, 255)])
def test_quantized_weights_sum_to_exactly_one(model, cooked, tolerance, one):
    points, triangles = grid(20, 20)
    weights = np.random.default_rng(0).dirichlet(np.ones(8), 400)
    weights[:2] = (0.5, 0.5, 0, 0, 0, 0, 0, 0), (0.25, 0.25, 0.25, 0.25, 0, 0, 0, 0)
    joints = np.tile(np.arange(8, dtype=np.uint16), (400, 1))
    sets = {f"WEIGHTS_{n}": weights[:, 4 * n :][:, :4] for n in (0, 1)}
    sets |= {f"JOINTS_{n}": joints[:, 4 * n :][:, :4] for n in (0, 1)}
    model.place(model.primitive(points, triangles, **sets))
    result = cooked(model, weight_tolerance=tolerance)
    attributes = result.primitives[0]["attributes"]
    stored = np.hstack([result.stored(attributes[f"WEIGHTS_{n}"]) for n in (0, 1)])
    assert set(stored.sum(axis=1).tolist()) == {one}
    assert result.format_of("JOINTS_1") == ["uint8x4"]


def test_tangent_signs_and_winding_survive_a_mirror(model, cooked):
    tangents = [(1, 0, 0, 1), (1, 0, 0, 1), (-1, 0, 0, -1), (-0.6, 0.8, 0, -1)]
    primitive = model.primitive(*QUAD, NORMAL=[(0, 0, 1)] * 4, TANGENT=tangents, _ID=ids(4))
    model.place(primitive, scale=[-1, 1, 1])
    result = cooked(model)
    before, after = result.assert_same_surface()
    assert np.array_equal(before["TANGENT"][..., 3], after["TANGENT"][..., 3])
    assert degrees_between(before["TANGENT"][..., :3], after["TANGENT"][..., :3]).max() < 1
    assert min(result.json["nodes"][1]["scale"]) > 0


def test_unused_sets_and_custom_attributes_are_kept(model, cooked):
    colors = np.random.default_rng(0).random((4, 3))
    extra = {"TEXCOORD_1": UVS, "COLOR_0": colors, "COLOR_1": colors * 9, "_HEAT": UVS[:, 0] * 1e6}
    model.place(model.primitive(*QUAD, TEXCOORD_0=UVS, _ID=ids(4), **extra))
    before, after = cooked(model).assert_same_surface()
    for name, tolerance in zip(extra, (QUARTER_TEXEL, 0.002, 0, 0), strict=True):
        assert np.abs(before[name] - after[name]).max() <= tolerance


def test_a_morph_target_that_moves_little_is_stored_sparse(model, cooked):
    points, triangles = grid(30, 30)
    moves = np.zeros_like(points)
    moves[100:120] = 0.1
    targets = [{"POSITION": moves}, {"POSITION": 0 * moves}]
    model.place(model.primitive(points, triangles, targets, _ID=ids(900)), weights=[1, 1])
    result = cooked(model)
    sparse = [
        result.json["accessors"][t["POSITION"]]["sparse"] for t in result.primitives[0]["targets"]
    ]
    assert all(each["count"] <= 21 for each in sparse)
    result.assert_same_surface()


def test_the_errors_of_many_morph_targets_do_not_add_up(model, cooked):
    targets = [{"POSITION": np.full((3, 3), 0.00045)}] * 30
    model.place(
        model.primitive(np.multiply(TRIANGLE, 9.0), None, targets, _ID=ids(3)), weights=[1] * 30
    )
    result = cooked(model)
    result.assert_same_surface()
    assert pose(result)[0]["POSITION"].min() > 0.013
