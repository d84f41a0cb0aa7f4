import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from assetkiln.mesh.generate import weld

rows = st.lists(st.tuples(st.integers(0, 6), st.integers(-1, 1), st.integers(0, 1)), min_size=1)


@given(rows, st.integers(1, 9))
def test_equal_rows_and_equal_corners_share_an_id_and_no_others_do(rows, block):
    values = np.array(rows, np.int32)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(weld, "_BLOCK", block)
        results = weld.weld_rows(values), weld.distinct_corners(values[:, 0], 9, list(values.T[1:]))
    for ids, examples in results:
        assert (values[examples][ids] == values).all()
        assert len(examples) == len(set(rows))


def test_both_zeros_are_one_value():
    assert weld.weld_rows(np.array([[0.0], [-0.0]], np.float32))[0].tolist() == [0, 0]
