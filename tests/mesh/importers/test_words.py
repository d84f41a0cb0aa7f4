import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from assetkiln.errors import AssetError
from assetkiln.mesh.importers import words

FORMATS = ["%f", "%.17g", "%e", "%+.3E", "%g", "%.20f", "%#.0f", "%012.4f"]


def numbers(text):
    return words.read_numbers(memoryview(text.encode()), 0)


@given(st.lists(st.tuples(st.floats(-1e30, 1e30, width=64), st.sampled_from(FORMATS)), min_size=1))
def test_numbers_in_any_notation_agree_with_python(samples):
    spelled = [pattern % value for value, pattern in samples]
    values, _ = numbers(" ".join(spelled))
    np.testing.assert_allclose(values, list(map(float, spelled)), rtol=1e-15, atol=1e-280)


@given(st.text("0123456789.eE+-,x", min_size=1, max_size=12))
def test_a_word_is_a_number_only_if_python_thinks_so(word):
    try:
        expected = float(word)
    except ValueError:
        with pytest.raises(AssetError, match=r"Line 2: .* is not a finite number"):
            numbers(f"1\n{word} 2")
    else:
        assert np.clip(numbers(word)[0][0], -1e200, 1e200) == pytest.approx(
            np.clip(expected, -1e200, 1e200), rel=1e-15, abs=1e-200
        )


@given(
    st.lists(st.lists(st.integers(-(10**12), 10**12), max_size=5), max_size=30),
    st.sampled_from(["\n", "\r\n", "\r", " \t\n\n", " # 5\n"]),
    st.integers(1, 60),
)
def test_lines_are_the_same_wherever_blocks_are_cut(rows, ending, block):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(words, "BLOCK", block)
        values, counts = numbers(ending.join("  ".join(map(str, row)) for row in rows))
    assert values.tolist() == [value for row in rows for value in row]
    assert counts.tolist() == [len(row) for row in rows if row]


def test_an_error_in_a_later_block_names_its_line_in_the_file(monkeypatch):
    monkeypatch.setattr(words, "BLOCK", 16)
    with pytest.raises(AssetError, match="Line 41: '2,5'"):
        numbers("1 2 3\r\n" * 40 + "1 2,5 3\r\n")
