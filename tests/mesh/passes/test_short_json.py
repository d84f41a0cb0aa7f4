"""The JSON says nothing that a loader would assume, and has no digit that a float32 lacks."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from assetkiln.errors import AssetError
from assetkiln.mesh.document.numbers import shortest
from assetkiln.mesh.passes import short_json
from support.gltf_cook import TRIANGLE

THIRD = float(np.float32(0.3))


@given(st.lists(st.floats(width=32, allow_nan=False, allow_infinity=False), min_size=1))
def test_a_shortened_number_is_the_same_float32(numbers):
    values = np.float32(numbers)
    short = json.loads(json.dumps(shortest(values).tolist()))
    assert np.array_equal(np.float32(short), values)
    for value, number in zip(values, short, strict=True):
        if 1e-4 < abs(value) < 1e6:
            assert len(str(number)) <= len(str(value)) + 1


def test_defaults_and_spare_digits_go_but_not_from_extras_or_far_places(model, cooked):
    pbr = {"metallicFactor": 1.0, "roughnessFactor": THIRD}
    material = model.add(
        "materials", pbrMetallicRoughness=pbr, doubleSided=False, extras={"scale": THIRD}
    )
    place = {"translation": [THIRD, 4000000.25, 0.1 + 0.2], "scale": [1.0, 1.0, 1.0]}
    node = model.place(model.primitive(np.multiply(TRIANGLE, 0.3), material=material), **place)
    model.animate(node, "scale", [(1, 1, 1), (2, 2, 2)])
    model.json["animations"][0]["samplers"][0]["interpolation"] = "LINEAR"
    result = cooked(model)
    result.verify()
    assert result.json["nodes"] == [{"mesh": 0, "translation": [0.3, 4000000.25, 0.1 + 0.2]}]
    assert result.json["materials"] == [
        {"pbrMetallicRoughness": {"roughnessFactor": 0.3}, "extras": {"scale": THIRD}}
    ]
    assert b'"min":[0,0,0],"max":[0.3,0.3,0]' in result.data
    assert b"LINEAR" not in result.data
    assert all(accessor.get("byteOffset") != 0 for accessor in result.json["accessors"])


def test_verify_catches_a_number_that_lost_too_much(model, cooked, monkeypatch):
    model.place(model.primitive(TRIANGLE), translation=[THIRD, 0, 0])
    monkeypatch.setattr(short_json, "shortest", lambda values: values.astype(object) + 5e-7)
    with pytest.raises(AssetError, match="shortens the JSON went too far: a translation"):
        cooked(model).verify()
