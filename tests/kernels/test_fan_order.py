import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from assetkiln.mesh.arrays.batch import Runs
from assetkiln.mesh.chunking.order import order_runs
from assetkiln.mesh.settings import MeshSettings
from benchmarks import shapes
from benchmarks.orders import Sample


def ordered(*draws, **settings):
    triangles = np.concatenate(draws)
    vertices = np.arange(triangles.max() + 1, dtype=np.uint32)
    runs, points = Runs(list(map(len, draws))), np.zeros((len(vertices), 3), np.float32)
    return runs.split(order_runs(triangles, runs, vertices, points, MeshSettings(**settings)))


@given(seed=st.integers(0, 2**32), vertices=st.integers(1, 60))
def test_each_draw_keeps_its_triangles_and_is_ordered_as_if_alone(seed, vertices):
    random = np.random.default_rng(seed)
    draws = [random.integers(0, vertices, (n, 3), np.uint32) for n in random.integers(1, 150, 4)]
    together = ordered(*(draw + n * vertices for n, draw in enumerate(draws)))
    for n, (draw, order) in enumerate(zip(draws, together, strict=True)):
        assert sorted((order - n * vertices).tolist()) == sorted(draw.tolist())
        assert np.array_equal(order - n * vertices, ordered(draw)[0])


def test_the_order_is_about_as_good_as_meshoptimizers_on_each_gpu():
    for shape in (shapes.rock(20_000, seed=8), shapes.terrain(20_000, seed=8)):
        assert Sample("", shape.triangles).ratios(ordered(shape.triangles)[0]).max() < 1.03


def test_a_vertex_with_very_many_triangles_is_kept_from_the_quadratic_optimizer(monkeypatch):
    for name in ("order_for_cache", "order_for_strips"):
        monkeypatch.delattr(f"assetkiln.mesh.arrays.native.{name}")
    rim = np.arange(1, 60_000, dtype=np.uint32)
    [order] = ordered(np.stack([0 * rim, rim, rim + 1], axis=1), effort="max")
    assert np.array_equal(np.sort(order[:, 1]), rim)
