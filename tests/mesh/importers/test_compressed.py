import json

import numpy as np
import pytest

from assetkiln.errors import AssetError
from assetkiln.mesh.arrays import decompress
from assetkiln.mesh.document.schema import convert
from benchmarks.shapes import rock
from support import needs
from support.formats import write_draco, write_meshopt


def decode_view(extension, data):
    return decompress.decode_view(convert(extension, decompress.Packing), data)


def test_meshopt_views_decode_as_the_npm_package_does():
    views = json.loads(needs.node("meshopt_views.mjs"))
    assert len(views) == 18
    for view in views:
        extension = view["extension"]
        found = decode_view(extension, memoryview(bytes.fromhex(view["data"])))
        expected = bytes.fromhex(view["expected"])
        if extension["filter"] in ("NONE", "EXPONENTIAL"):
            assert bytes(found) == expected, extension
        else:  # the specification lets these round either way
            kind = f"{'u' if extension['filter'] == 'COLOR' else 'i'}{extension['byteStride'] // 4}"
            ours, theirs = (np.frombuffer(data, kind).astype(int) for data in (found, expected))
            assert np.abs(ours - theirs).max() <= 1, extension


@pytest.mark.parametrize(
    "change",
    [{"count": 10**12}, {"byteStride": 260}, {"filter": "QUATERNION"}, {"mode": "TRIANGLES"}],
)
def test_a_meshopt_view_s_claims_are_checked_before_decoding(change):
    with pytest.raises(AssetError, match="cannot hold"):
        decode_view(
            {"count": 4, "byteStride": 4, "mode": "ATTRIBUTES"} | change, memoryview(bytes(64))
        )


@pytest.mark.parametrize("write", [write_draco, write_meshopt])
def test_a_compressed_model_gives_the_triangles_that_went_in(read, tmp_path, write):
    shape = rock(200, seed=1)
    write(tmp_path / "a.glb", shape.positions, shape.triangles, shape.normals)
    model = read("a.glb")
    # Codecs reorder triangles and turn their corners, so each is matched by its centre.
    original = shape.positions[shape.triangles]
    gaps = np.linalg.norm(model.corners().mean(axis=1)[:, None] - original.mean(axis=1), axis=2)
    match = gaps.argmin(axis=1)
    assert sorted(match) == list(range(len(original)))
    areas = np.cross(original[:, 1] - original[:, 0], original[:, 2] - original[:, 0]) / 2
    np.testing.assert_allclose(model.areas(), areas[match], atol=2e-3)
    normals = shape.normals[shape.triangles].sum(axis=1)
    np.testing.assert_allclose(model.corners("NORMAL").sum(axis=1), normals[match], atol=0.05)
    assert not model.json["extensionsRequired"]
