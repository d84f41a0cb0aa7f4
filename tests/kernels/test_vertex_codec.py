import zlib

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from meshoptimizer import encode_vertex_buffer

from assetkiln.kernels.vertex_codec import encode_rows
from assetkiln.mesh.arrays import codec
from assetkiln.mesh.arrays.decompress import Packing, decode_view


@given(
    seed=st.integers(0, 2**32),
    count=st.sampled_from([1, 15, 16, 17, 255, 256, 257, 700]),
    stride=st.sampled_from([4, 8, 12, 32, 36, 256]),
    dense=st.sampled_from([0, 5, 9, 16]),
)
def test_the_library_decodes_it_and_packs_no_tighter(seed, count, stride, dense):
    rng = np.random.default_rng(seed)
    moves = rng.laplace(size=(count, stride)) * rng.choice([0, 0.3, 1, 5, 100], stride)
    rows = moves.round().astype(int).cumsum(axis=0).astype(np.uint8)
    packed = encode_rows(rows, dense)
    assert decode_view(Packing(stride, count, "ATTRIBUTES"), packed.data) == rows.tobytes()
    if dense == 16:
        assert len(packed) == len(encode_vertex_buffer(rows, count, stride))


def test_a_stream_is_left_longer_only_where_gzip_then_saves_more():
    rng = np.random.default_rng(0)
    part, unique = (rng.laplace(0, 3, (rows, 8)).astype(int) for rows in (301, 4816))
    sizes = {}
    for name, moves in (("repeats", np.tile(part, (16, 1))), ("unique", unique)):
        data = moves.cumsum(axis=0).astype(np.uint8).tobytes()
        both = (each(data, "ATTRIBUTES", 8) for each in (codec.encode_for_download, codec.encode))
        sizes[name] = np.divide(*((len(each), len(zlib.compress(each))) for each in both))
    assert sizes["repeats"][1] < 0.8
    assert sizes["unique"][0] == 1
