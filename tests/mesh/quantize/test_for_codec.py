"""Under `compress`, attributes give up the bits that their tolerances can spare, and no more."""

import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from assetkiln.mesh.arrays import filters, meshopt, native
from support import kmesh
from support.gltf import Builder
from support.gltf_cook import Result, ids


def filters_of(glb):
    views = (view.get("extensions", {}).values() for view in glb.json["bufferViews"])
    return {packing.get("filter") for own in views for packing in own} - {None}


def ball(model, rng, tiling=1, targets=0):
    points, triangles, _ = kmesh.ball(24)
    normals = rng.normal(size=points.shape)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    primitive = model.primitive(
        points,
        triangles,
        [{"POSITION": rng.normal(0, 0.1, points.shape)} for _ in range(targets)],
        NORMAL=normals,
        TANGENT=np.c_[normals[:, [1, 2, 0]], rng.choice([-1, 1], len(points))],
        TEXCOORD_0=rng.random((len(points), 2)) * tiling,
        _ID=ids(len(points)),
    )
    model.place(primitive, **{"weights": [1] * targets} if targets else {})
    return model


@given(
    seed=st.integers(0, 99),
    degrees=st.sampled_from([0.01, 0.05, 0.25, 0.5, 1, 3, 20]),
    texels=st.sampled_from([0.01, 0.25, 1, 3]),
    tiling=st.sampled_from([1, -1, 40]),
    targets=st.sampled_from([0, 1, 9]),
    positions=st.sampled_from(["exact", "rounded", "packed"]),
)
def test_every_tolerance_holds(tmp_path_factory, seed, degrees, texels, tiling, targets, positions):
    model = ball(Builder(), np.random.default_rng(seed), tiling, targets)
    path = model.save(tmp_path_factory.getbasetemp() / "ball.glb")
    settings = {"normal_tolerance": degrees, "uv_tolerance": texels, "positions": positions}
    packed, plain = (Result(path, compress=each, **settings) for each in (True, False))
    packed.verify()
    assert packed.after("bytes_per_vertex") <= plain.after("bytes_per_vertex")


@pytest.mark.parametrize("degrees", [0.05, 1])
def test_npms_decoder_undoes_the_filters_within_the_tolerances(model, cooked, tmp_path, degrees):
    ball(model, np.random.default_rng(0), tiling=40, targets=9)
    result = cooked(model, compress=True, positions="rounded", normal_tolerance=degrees)
    assert filters_of(result) == {"OCTAHEDRAL", "EXPONENTIAL"}
    assert len(result.data) < 0.7 * len(cooked(model, compress=True, quantize=False).data)
    result.unpack(tmp_path)
    before, after = result.assert_same_surface(0.001)
    assert np.abs(before["TEXCOORD_0"] - after["TEXCOORD_0"]).max() <= 0.25 / 4096
    assert np.array_equal(before["TANGENT"][..., 3], after["TANGENT"][..., 3])
    for name in ("NORMAL", "TANGENT"):
        was, now = before[name][..., :3], after[name][..., :3]
        angles = np.arctan2(np.linalg.norm(np.cross(was, now), axis=2), (was * now).sum(axis=2))
        assert np.degrees(angles).max() <= degrees


@given(seed=st.integers(0, 99), texels=st.sampled_from([0, 0.01, 0.25, 3]))
def test_rounded_uvs_hold_the_same_tolerance(tmp_path_factory, seed, texels):
    model = ball(Builder(), np.random.default_rng(seed))
    path = model.save(tmp_path_factory.getbasetemp() / "ball.glb")
    Result(path, compress=True, uvs="rounded", uv_tolerance=texels).verify()


def test_rounded_uvs_download_smaller(model, cooked, tmp_path):
    points, triangles, _ = kmesh.ball(60)
    uvs = points[:, :2] / np.ptp(points) + 0.5 + np.sin(9 * points[:, 1:]) / 50
    model.place(model.primitive(points, triangles, TEXCOORD_0=uvs.clip(0, 1), _ID=ids(len(uvs))))
    packed, rounded = (
        cooked(model, compress=True, uvs=each, uv_tolerance=1) for each in ("packed", "rounded")
    )
    assert rounded.after("bytes_per_vertex") == packed.after("bytes_per_vertex") + 4
    assert len(zlib.compress(packed.data)) - len(zlib.compress(rounded.data)) > len(uvs) / 10

    rounded.unpack(tmp_path)
    before, after = rounded.assert_same_surface(0)
    assert 0 < np.abs(before["TEXCOORD_0"] - after["TEXCOORD_0"]).max() <= 1 / 4096


@pytest.mark.parametrize("width", [3, 4])
@pytest.mark.parametrize("form", ["floats", "over one", "16 bits"])
def test_colours_lose_the_bits_that_they_can_spare(model, cooked, width, form):
    points, triangles, _ = kmesh.ball(24)
    colors = np.random.default_rng(0).random((len(points), width)) * (
        2 if form == "over one" else 1
    )
    colors[:2] = [[0], [1]]
    if form == "16 bits":
        colors = model.accessor((colors * 65535).astype("u2"), normalized=True)
    model.place(model.primitive(points, triangles, COLOR_0=colors))
    coarse, fine = (cooked(model, compress=True, color_tolerance=t) for t in (0.00013, 0.00001))
    coarse.verify()
    saved = len(zlib.compress(fine.data)) - len(zlib.compress(coarse.data))
    assert 8 * saved > width * len(points)
    assert coarse.after("bytes_per_vertex") == fine.after("bytes_per_vertex")


@given(st.lists(st.floats(width=32, allow_nan=False, allow_infinity=False), min_size=1, max_size=4))
def test_the_exponential_filter_is_used_only_where_it_loses_nothing(numbers):
    values = np.float32(numbers)[:, None]
    if step := filters.grid_steps(values, np.zeros(1, int))[0]:
        rows = filters.as_exponential(values, np.float32(step))
        meshopt.decode_filter_exp(native.address(rows), len(rows), 4)
        assert np.array_equal(rows.view("f4"), values)
