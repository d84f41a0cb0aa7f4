"""Under `compress`, triangles take the order that downloads in the fewest bytes."""

import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from assetkiln.mesh.arrays import native
from assetkiln.mesh.arrays.batch import Runs
from assetkiln.mesh.chunking import codec_order
from assetkiln.mesh.quantize.pack import Stream
from assetkiln.mesh.scene import Accessor
from benchmarks import shapes
from support.gltf_cook import grid, pose


def ordered(points, *draws):
    stream = Stream("POSITION", Accessor(points), points, False)
    runs, vertices = Runs(list(map(len, draws))), np.arange(len(points), dtype=np.uint32)
    return runs.split(codec_order.order_for_codec(np.concatenate(draws), runs, vertices, [stream]))


def faces(triangles):
    """Whichever corner each starts at."""
    return sorted(min(t[n:] + t[:n] for n in range(3)) for t in triangles.tolist())


@given(seed=st.integers(0, 2**32), vertices=st.integers(3, 200), on_grid=st.booleans())
def test_each_draw_keeps_its_triangles_and_is_ordered_as_if_alone(seed, vertices, on_grid):
    rng = np.random.default_rng(seed)
    points = rng.normal(0, 4, (4 * vertices, 3))
    points = (points.round() if on_grid else points).astype(np.float32)
    draws = [
        (rng.random((count, vertices)).argsort()[:, :3] + n * vertices).astype(np.uint32)
        for n, count in enumerate(rng.choice([1, 20, 150, 1100], 4))
    ]
    for draw, order in zip(draws, ordered(points, *draws), strict=True):
        assert faces(order) == faces(draw)
        assert np.array_equal(order, ordered(points, draw)[0])


def test_a_vertex_with_very_many_triangles_is_kept_from_the_quadratic_optimizer(monkeypatch):
    monkeypatch.delattr(native, "order_for_strips")
    rim = np.arange(1, 60_000, dtype=np.uint32)
    fan = np.stack([0 * rim, rim, rim + 1], axis=1)
    assert faces(ordered(np.zeros((60_001, 3), np.float32), fan)[0]) == faces(fan)


def zipped(result):
    result.verify()
    return len(zlib.compress(result.data))


def by_strips(triangles, runs, vertices, streams):
    return native.order_for_strips(triangles, len(vertices))


def flat_shaded(model):
    rock = shapes.rock(4000, seed=1)
    corners = np.random.default_rng(0).permutation(rock.positions[rock.triangles])
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-20)
    model.place(model.primitive(corners.reshape(-1, 3), NORMAL=normals.repeat(3, axis=0)))
    return model


def test_hard_edged_faces_follow_their_neighbours(model, cooked, monkeypatch):
    monkeypatch.setattr(codec_order, "_MOST_GROUPED", 0)
    ours = zipped(cooked(flat_shaded(model), compress=True, positions="packed"))
    monkeypatch.setattr(codec_order, "order_for_codec", by_strips)
    assert ours < 0.8 * zipped(cooked(model, compress=True, positions="packed"))


def terraces(model, **more):
    """Unshared corners, at exact positions that cost many bits."""
    points, triangles = grid(40, 40, size=300)
    corners = points[triangles].reshape(-1, 3)
    shades = np.arange(len(triangles), dtype=np.float32).repeat(3)
    model.place(model.primitive(corners, _ID=shades, **more))
    return model


@pytest.mark.parametrize(
    "more", [{}, {"lods": [0.5]}, {"formats": ["glb", "kmesh"], "meshlets": True}]
)
def test_vertices_at_one_place_are_grouped_where_that_is_smaller(model, cooked, monkeypatch, more):
    ours = zipped(cooked(terraces(model), compress=True, **more))
    monkeypatch.setattr(codec_order, "_MOST_GROUPED", 0)
    assert ours < 0.9 * zipped(cooked(model, compress=True, **more))


def test_grouping_keeps_blended_triangles_in_order(model, cooked, tmp_path):
    glass = terraces(model, material=model.add("materials", alphaMode="BLEND"))
    result = cooked(glass, compress=True)
    result.unpack(tmp_path)
    assert np.ptp(result.indices(result.primitives[0]), axis=1).max() > 2  # so they are grouped
    (was,), (now,) = pose(result.source), pose(result)
    assert np.array_equal(was["_ID"], now["_ID"])
    assert np.array_equal(np.sort(was["POSITION"], axis=1), np.sort(now["POSITION"], axis=1))


@pytest.mark.parametrize("sample", [2**16, 2**12])
def test_copies_of_a_part_are_ordered_alike(model, cooked, monkeypatch, sample):
    part, rng = shapes.rock(300, seed=1), np.random.default_rng(0)
    points = part.positions + rng.integers(0, 9, (40, 1, 3))
    triangles = part.triangles + len(part.positions) * np.arange(40)[:, None, None]
    model.place(model.primitive(points.reshape(-1, 3), triangles.reshape(-1, 3)))
    monkeypatch.setattr(codec_order, "_SAMPLE", sample)
    ours = zipped(cooked(model, compress=True, positions="packed"))
    monkeypatch.setattr(codec_order, "_WORTH_MEASURING", 10**9)
    assert ours < 0.8 * zipped(cooked(model, compress=True, positions="packed"))
