import numpy as np
import pytest

from assetkiln.errors import AssetError
from support.gltf_cook import TRIANGLE, ids

JOINTS = np.tile(np.arange(4, dtype=np.uint8), (3, 1))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"indices": [0, 1, 7]}, "index 7, which is out of range for its 3 vertices"),
        ({"positions": [(0, 0, 0), (1, np.nan, 0), (0, 1, 0)]}, "NaN.* position at vertex 1"),
        ({"targets": [{"POSITION": np.full((3, 3), np.inf)}]}, "infinite.* morph target"),
        ({"NORMAL": [(0, 0, 1)] * 2}, "3 positions but 2 of NORMAL"),
        ({"TEXCOORD_0": TRIANGLE}, "wrong number of components"),
        ({"JOINTS_0": JOINTS}, "joints without weights"),
    ],
)
def test_broken_geometry_fails_with_the_mesh_and_the_cause(model, cooked, arguments, message):
    model.place(model.primitive(**{"positions": TRIANGLE, **arguments}))
    model.json["meshes"][0]["name"] = "pot"
    with pytest.raises(AssetError, match=f"mesh 'pot' .*{message}"):
        cooked(model)


def test_a_joint_that_the_skin_lacks_fails(model, cooked):
    primitive = model.primitive(TRIANGLE, JOINTS_0=JOINTS, WEIGHTS_0=np.full((3, 4), 0.25))
    model.place(primitive, skin=model.add("skins", joints=[model.node()]))
    with pytest.raises(AssetError, match="joint that its skin of 1 joints does not have"):
        cooked(model)


def test_bad_normals_are_mended(model, cooked):
    model.place(
        model.primitive(TRIANGLE, NORMAL=[(0, 0, 0), (np.nan, 0, 0), (5, 0, 0)], _ID=ids(3))
    )
    result = cooked(model)
    _, after = result.assert_same_surface()
    assert after["NORMAL"].tolist() == [[[0, 0, 1], [0, 0, 1], [1, 0, 0]]]
    assert "normals are zero or NaN" in result.warnings


def test_weights_are_made_to_sum_to_one(model, cooked):
    weights = [(0.2, 0.2, 0, 0), (0, 0, 0, 0), (3, -1, 1, 0)]
    model.place(model.primitive(TRIANGLE, JOINTS_0=JOINTS, WEIGHTS_0=weights, _ID=ids(3)))
    result = cooked(model, quantize=False)
    _, after = result.assert_same_surface()
    assert after["WEIGHTS_0"][0].tolist() == [[0.5, 0.5, 0, 0], [1, 0, 0, 0], [0.75, 0, 0.25, 0]]
    assert "did not sum to one" in result.warnings


def test_one_flaw_in_many_meshes_is_one_warning(model, cooked):
    for _ in range(5):
        model.place(model.primitive(TRIANGLE, TEXCOORD_0=[(np.nan, 0)] * 3))
    warnings = cooked(model).warnings
    assert warnings.startswith("In mesh 0 and 4 more, some TEXCOORD_0 values are NaN")
    assert warnings.count("NaN") == 1
