"""meshopt compression. A GLB is checked with npm's decoder, and a .kmesh against its plain twin."""

from functools import partial

import numpy as np
import pytest

from support import kmesh, needs
from support.gltf import Glb
from support.gltf_cook import SMALL, validator_errors

# With these, compression changes neither the order of the triangles nor how vertices are rounded.
UNTUNED = {"overdraw": True, "normal_tolerance": 0, "uv_tolerance": 0}


@pytest.fixture
def cooked(cooked):
    return partial(cooked, **SMALL)


def turned(triangles):
    """Each with its lowest index first, as the codec may rotate corners."""
    order = (triangles.argmin(axis=1)[:, None] + np.arange(3)) % 3
    return np.take_along_axis(triangles, order, axis=1) if triangles.shape[1] == 3 else triangles


def varied_model():
    model = kmesh.full_model()
    points, triangles, attributes = kmesh.ball(60)
    dimple = points * (points[:, 1:2] > 0.9) * 0.1  # stored sparse
    node = model.place(model.primitive(points, triangles[1:], [{"POSITION": dimple}], **attributes))
    model.animate(node, "rotation", [(0, 0, 0, 1), (0, 1, 0, 0)])
    return model


@pytest.mark.parametrize("quantize", [True, False])
def test_npms_decoder_gives_back_the_plain_glb(cooked, tmp_path, quantize):
    settings = {"max_vertices": 1001, "quantize": quantize, **UNTUNED}
    plain, packed = (cooked(varied_model(), compress=c, **settings) for c in (False, True))
    assert len(packed.data) < 0.8 * len(plain.data)
    assert "EXT_meshopt_compression" in packed.json["extensionsRequired"]

    paths = tmp_path / "packed.glb", tmp_path / "unpacked.glb"
    paths[0].write_bytes(packed.data)
    needs.node("decompress.mjs", *paths)
    assert not validator_errors(paths)
    unpacked = Glb(paths[1].read_bytes())

    def arrays(glb):
        for primitive in glb.primitives:
            yield turned(glb.indices(primitive))
            for accessors in (primitive["attributes"], *primitive.get("targets", ())):
                yield from (glb.stored(accessors[name]) for name in sorted(accessors))
        yield glb.stored(glb.json["skins"][0]["inverseBindMatrices"]) if quantize else 0
        yield glb.stored(glb.json["animations"][0]["samplers"][0]["output"])

    assert all(map(np.array_equal, arrays(plain), arrays(unpacked)))
    assert len(list(arrays(plain))) == len(list(arrays(unpacked))) > 30


def test_a_compressed_kmesh_unpacks_to_the_plain_one(tmp_path):
    plain, packed = (
        kmesh.Built(
            varied_model(),
            tmp_path,
            formats=["glb", "kmesh"],
            compress=c,
            **kmesh.EVERYTHING | UNTUNED,
        )
        for c in (False, True)
    )
    packed.verify()
    assert len(packed.data) < 0.8 * len(plain.data)
    assert set(packed.tables["blocks"]["mode"]) >= {0, 1, 2}
    for name in plain.tables.keys() - {"blocks", "header", "indices"}:
        assert np.array_equal(plain.tables[name], packed.tables[name]), name
