import ctypes

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from assetkiln.kernels.vertex_cache import count_shaded
from assetkiln.mesh.arrays import meshopt


class Statistics(ctypes.Structure):
    _fields_ = (("shaded", ctypes.c_uint), ("waves", ctypes.c_uint), ("_", ctypes.c_float * 2))


analyze = meshopt._function(
    "analyzeVertexCache", Statistics, ctypes.c_void_p, *[ctypes.c_size_t] * 2, *[ctypes.c_uint] * 3
)


@given(
    seed=st.integers(0, 2**32),
    count=st.integers(1, 200),
    model=st.sampled_from([(14, 64, 128), (32, 32, 32), (3, 3, 1), (128, 10**6, 10**6)]),
)
def test_each_draw_counts_as_in_meshoptimizer(seed, count, model):
    random = np.random.default_rng(seed)
    sizes = random.integers(0, 400, 3)
    draws = [random.integers(0, count, 3 * size, np.uint32) for size in sizes]
    expected = [analyze(draw.ctypes.data, len(draw), count, *model).shaded for draw in draws]
    assert count_shaded(np.concatenate(draws), sizes.cumsum(), *model).tolist() == expected


@pytest.mark.skipif("sys.platform == 'win32'", reason="the kernels are not compiled again there")
def test_the_tests_run_with_bounds_checks():
    with pytest.raises(IndexError):
        count_shaded(np.array([0, 1, 2], np.uint32), np.array([2]), 14, 64, 128)
