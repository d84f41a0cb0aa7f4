import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from assetkiln.mesh.arrays import blocks, indices


def by_first_appearance(items):
    numbers = {}
    return [numbers.setdefault(item, len(numbers)) for item in items], list(numbers)


@given(seed=st.integers(0, 2**32), rows=st.integers(0, 300), spread=st.sampled_from([1, 2, 200]))
def test_rows_are_numbered_as_a_dictionary_would(seed, rows, spread):
    random = np.random.default_rng(seed)
    wide = random.integers(0, spread, (rows, 5)).astype(np.float32)
    streams = [wide[:, 1:4], random.integers(0, 2, (rows, 4), np.uint8)]
    keys = [(*a, *b) for a, b in zip(*streams, strict=True)]
    numbers, distinct = by_first_appearance(keys)
    found = indices.distinct_rows(streams)
    assert found.numbers.tolist() == numbers
    assert found.firsts.tolist() == [keys.index(key) for key in distinct]
    for stream, taken in zip(streams, blocks.take_rows(streams, found.firsts), strict=True):
        assert np.array_equal(taken, stream[found.firsts])


def test_unequal_rows_with_one_hash_stay_apart(monkeypatch):
    def poor_at_first(streams, seed):
        return blocks.hash_rows(streams, seed) & np.uint64(1 if seed == 1 else 2**64 - 1)

    monkeypatch.setattr(indices, "hash_rows", poor_at_first)
    rows = np.array([5, 6, 7, 5], np.uint32)
    assert indices.distinct_rows([rows]).numbers.tolist() == [0, 1, 2, 0]


@given(st.lists(st.integers(0, 9) | st.integers(0, 10**6), min_size=1))
def test_vertices_are_numbered_by_first_use(values):
    used, numbers = indices.used_vertices(np.array(values, np.uint32))
    assert (numbers.tolist(), used.tolist()) == by_first_appearance(values)
