"""`unused_attributes = "drop"` leaves what glTF's own shading reads."""

import numpy as np
import pytest

from assetkiln.errors import AssetError
from assetkiln.mesh.passes import unused
from support.gltf_cook import TRIANGLE

ALL = {
    "NORMAL": np.eye(3),
    "TANGENT": np.eye(3, 4) + np.eye(4)[3],
    "TEXCOORD_0": np.eye(3, 2),
    "TEXCOORD_1": np.eye(3, 2) / 2,
    "COLOR_0": np.ones((3, 3)),
    "COLOR_1": np.eye(3),
    "_WIND": np.ones(3),
}


@pytest.mark.parametrize(
    ("material", "changes", "kept"),
    [
        (None, {}, set(ALL)),
        ({"extensions": {"X_toon": {}}}, {}, set(ALL)),
        ({}, {}, {"NORMAL"}),
        ({}, {"COLOR_0": np.eye(3)}, {"NORMAL", "COLOR_0"}),
        ({"extensions": {"KHR_materials_unlit": {}}}, {}, set()),
        ({"normalTexture": {"index": 0}}, {}, {"NORMAL", "TANGENT", "TEXCOORD_0"}),
        (
            {"occlusionTexture": {"index": 0, "texCoord": 1}},
            {},
            {"NORMAL", "TEXCOORD_0", "TEXCOORD_1"},
        ),
    ],
)
def test_what_stays(model, cooked, material, changes, kept):
    model.textured_material()
    own = {} if material is None else {"material": model.add("materials", **material)}
    model.place(model.primitive(TRIANGLE, **ALL | changes, **own))
    result = cooked(model, unused_attributes="drop")
    result.verify()
    assert result.primitives[0]["attributes"].keys() == {"POSITION", "_WIND", *kept}
    assert cooked(model).primitives[0]["attributes"].keys() == {"POSITION", *ALL}


def test_verify_catches_the_loss_of_one_that_is_read(model, cooked, monkeypatch):
    model.place(model.primitive(TRIANGLE, **ALL, material=model.textured_material()))
    monkeypatch.setattr(unused, "needed_by_gltf", lambda document, primitive, kept: kept)
    with pytest.raises(AssetError, match="has lost its TEXCOORD_0"):
        cooked(model, unused_attributes="drop").verify()
