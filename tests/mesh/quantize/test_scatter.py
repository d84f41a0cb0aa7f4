"""Compressed, packed GPU instances are rounded where they are scattered, within the tolerance."""

import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from assetkiln.errors import AssetError
from assetkiln.mesh.quantize import scatter
from support import playing
from support.gltf import Builder
from support.gltf_cook import Result, grid, ids

INSTANCING = "EXT_mesh_gpu_instancing"
PACKED = {"positions": "packed", "compress": True}


def scattered(rng, count=40, spread=20, scale=1):
    return {
        "TRANSLATION": rng.uniform(-spread, spread, (count, 3)),
        "ROTATION": playing.unit(rng.normal(size=(count, 4))),
        "SCALE": rng.uniform(0.5, 2, (count, 3)) * scale,
    }


def forest(arrays, size=1.0, offset=0, **node):
    model, (points, triangles) = Builder(), grid(4, 4, size)
    model.use(INSTANCING)
    attributes = {name: model.accessor(values) for name, values in arrays.items()}
    tree = model.primitive(points + offset, triangles, _ID=ids(len(points)))
    model.place(tree, extensions={INSTANCING: {"attributes": attributes}}, **node)
    return model


def turns(glb):
    (own,) = (node["extensions"][INSTANCING] for node in glb.json["nodes"] if "extensions" in node)
    return glb.values(own["attributes"]["ROTATION"])


def furthest(result):
    """From each of the source's vertices to the nearest that is drawn."""
    was, now = (playing.Pose(glb).vertices()[0] for glb in (result.source, result))
    return np.linalg.norm(was[:, None] - now, axis=2).min(axis=1).max()


@settings(max_examples=20)
@given(
    seed=st.integers(0, 99),
    size=st.sampled_from([0.01, 1, 30]),
    offset=st.sampled_from([0, 5]),
    spread=st.sampled_from([0.1, 20, 300]),
    scale=st.sampled_from([1, 0.01, (-1, 1, 1), (1, 0, 1), None]),
    outer=st.sampled_from([(1, 1, 1), (3, 3, 3), (0.1, 9, 1)]),
    tolerance=st.sampled_from([0.001, 0.05]),
)
def test_no_vertex_strays_past_the_tolerance(
    tmp_path_factory, seed, size, offset, spread, scale, outer, tolerance
):
    arrays = scattered(np.random.default_rng(seed), spread=spread, scale=scale or 1)
    if scale is None:
        del arrays["SCALE"]
    folder = tmp_path_factory.getbasetemp()
    path = forest(arrays, size, offset, scale=[*outer]).save(folder / "forest.glb")
    result = Result(path, **PACKED, position_tolerance=tolerance)
    result.verify()
    errors = {each["name"]: each["error"] for each in result.record.details["attributes"]}
    result.unpack(folder)
    assert furthest(result) <= min(tolerance, errors["POSITION"] + spread * max(outer) * 2**-22)


def test_merged_props_download_smaller(model, cooked, tmp_path, monkeypatch):
    points, triangles = grid(12, 12)
    mesh = model.add("meshes", primitives=[model.primitive(points, triangles)])
    for place, turn, scale in zip(*scattered(np.random.default_rng(0), 500).values(), strict=True):
        model.node(mesh=mesh, translation=[*place], rotation=[*turn], scale=[*scale])
    result = cooked(model, **PACKED, merge=True)
    result.verify()
    monkeypatch.setattr(scatter, "_FEWEST_TURNS", 501)
    exact = cooked(model, **PACKED, merge=True)
    assert len(zlib.compress(result.data)) < 0.75 * len(zlib.compress(exact.data))


def test_lods_share_the_rounded_instances(cooked):
    cooked(forest(scattered(np.random.default_rng(0))), **PACKED, lods=[0.5]).verify()


def test_tiles_in_quarter_turns_stay_exact(cooked, tmp_path):
    arrays, angles = scattered(np.random.default_rng(0), 200), np.arange(200) * np.pi / 4
    arrays["ROTATION"] = np.c_[0 * angles, np.sin(angles), 0 * angles, np.cos(angles)]
    result = cooked(forest(arrays), **PACKED)
    result.unpack(tmp_path)
    assert np.array_equal(turns(result), turns(result.source))


@pytest.mark.parametrize("without", PACKED)
def test_they_stay_exact_unless_both_packed_and_compressed(cooked, tmp_path, without):
    options = {name: value for name, value in PACKED.items() if name != without}
    result = cooked(forest(scattered(np.random.default_rng(0))), **options)
    if "compress" in options:
        result.unpack(tmp_path)
    assert np.array_equal(turns(result), turns(result.source))


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("TRANSLATION", 0.002, "an instance has moved"),
        ("TRANSLATION", np.nan, "instances of node 0 differ"),
        ("ROTATION", 0.01, "instances of node 0 differ"),
        ("SCALE", 1e-5, "instances of node 0 differ"),
    ],
)
def test_verify_finds_one_that_is_rounded_too_far(cooked, monkeypatch, name, change, message):
    def carelessly(*arguments):
        rounded = scatter.round_scattered(*arguments)
        rounded.arrays[name][7, 0] += change
        return rounded

    monkeypatch.setattr("assetkiln.mesh.optimize.round_scattered", carelessly)
    with pytest.raises(AssetError, match=message):
        cooked(forest(scattered(np.random.default_rng(0))), **PACKED).verify()
