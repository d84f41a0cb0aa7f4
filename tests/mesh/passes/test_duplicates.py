"""What is equal is stored once, and whatever names or uses it cannot tell."""

import numpy as np
import pytest

from assetkiln.errors import AssetError
from assetkiln.mesh.passes import duplicates
from support.gltf_cook import grid, ids

POINTS, TRIANGLES = grid(80, 80)


def test_equal_meshes_keep_their_names_and_materials(model, cooked):
    for name in ("red", "blue", "green"):
        primitive = model.primitive(
            POINTS, TRIANGLES, material=model.add("materials", name=name), _ID=ids(6400)
        )
        model.node(
            mesh=model.add("meshes", name=name, primitives=[primitive]),
            translation=[len(name), 0, 0],
        )
    result = cooked(model, formats=["glb", "kmesh"])
    result.verify()
    assert [(m["name"], m["primitives"][0]["material"]) for m in result.json["meshes"]] == [
        ("red", 0),
        ("blue", 1),
        ("green", 2),
    ]
    assert len(result.json["accessors"]) == 3
    assert (result.record.metrics["vertices"].before, result.after("vertices")) == (19200, 6400)
    result.assert_same_surface(0)


@pytest.mark.parametrize("row", [0, 1234, 6399])
def test_meshes_that_differ_in_one_vertex_share_all_else(model, cooked, row):
    for lift in (0, 1):
        points = POINTS + lift * (ids(6400) == row)[:, None]
        model.place(model.primitive(points, TRIANGLES, _ID=ids(6400)))
    result = cooked(model)
    result.verify()
    first, second = result.primitives
    assert first["attributes"]["POSITION"] != second["attributes"]["POSITION"]
    assert (first["indices"], first["attributes"]["_ID"]) == (
        second["indices"],
        second["attributes"]["_ID"],
    )
    assert result.after("gpu_bytes") == sum(
        view["byteLength"] for view in result.json["bufferViews"]
    )


def test_equal_images_and_bind_matrices_are_stored_once(model, cooked):
    for _ in range(2):
        model.textured_material()
        model.add(
            "skins",
            joints=[model.node()],
            inverseBindMatrices=model.accessor(np.eye(4).reshape(1, 16)),
        )
    model.place(model.primitive(POINTS, TRIANGLES))
    result = cooked(model)
    result.verify()
    assert len({image["bufferView"] for image in result.json["images"]}) == 1
    assert len({skin["inverseBindMatrices"] for skin in result.json["skins"]}) == 1


def test_verify_catches_meshes_that_were_taken_for_equal(model, cooked, monkeypatch):
    for first in (0, 1):
        model.place(model.primitive(POINTS, TRIANGLES, _ID=ids(6400, first)))
    monkeypatch.setattr(duplicates, "_geometry", lambda primitive: 0)
    with pytest.raises(AssetError, match="shares duplicates went too far: mesh 1"):
        cooked(model).verify()
