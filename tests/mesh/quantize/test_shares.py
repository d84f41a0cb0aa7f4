"""`position_share` and `character_share` round a model alike, whatever its units."""

import numpy as np
import pytest
from msgspec import ValidationError

from assetkiln.errors import AssetError
from assetkiln.mesh.quantize import shares
from support.gltf_cook import grid, ids, pose
from support.rigs import add_clip, skeleton

ROUNDED = {"positions": "rounded", "position_cells": 1}


def furthest(result):
    """That any vertex has moved, in the world."""
    result.verify()
    was, now = (
        np.vstack([d["POSITION"].reshape(-1, 3) for d in pose(g)]) for g in (result.source, result)
    )
    return max(np.linalg.norm(was - point, axis=1).min() for point in now)


@pytest.mark.parametrize("instanced", [False, True])
def test_a_share_is_of_the_whole_scene(model, cooked, instanced):
    points, triangles = grid(9, 9, seed=1)
    node = model.place(model.primitive(points, triangles, _ID=ids(81)), scale=[2, 2, 2])
    if instanced:
        attributes = {"TRANSLATION": model.accessor(np.array([(0.0, 0, 0), (49, 0, 0)]))}
        model.json["nodes"][node]["extensions"] = {
            "EXT_mesh_gpu_instancing": {"attributes": attributes}
        }
        model.use("EXT_mesh_gpu_instancing")
    else:
        model.node(mesh=0, translation=[98, 0, 0], scale=[2, 2, 2])
    assert 0.003 < furthest(cooked(model, position_share="0.01%", **ROUNDED)) <= 0.01
    assert furthest(cooked(model, position_share="0.0001%", **ROUNDED)) <= 0.001
    assert furthest(cooked(model, character_share="0.01%", **ROUNDED)) <= 0.001
    assert furthest(cooked(model, position_share="0.01%")) == 0


@pytest.mark.parametrize(("size", "side"), [(0, 0), (5000, 3), (50, 20)])
def test_a_character_in_a_larger_or_busier_scene_leaves_it_as_fine_as_it_was(cooked, size, side):
    model = skeleton(np.random.default_rng(0), 10, scale=100)
    if size:
        model.place(model.primitive(*grid(side, side, size, seed=1)))
    moved = furthest(cooked(model, character_share="0.02%", **ROUNDED))
    assert moved <= 0.0011 if size else 0.003 < moved < 0.04


def test_a_joint_that_grows_in_a_clip_does_not_make_the_character_larger(cooked):
    model = skeleton(np.random.default_rng(0), 10)
    add_clip(model, [((9, "scale"), [0, 1], [[1.0, 1, 1], [50, 50, 50]], "LINEAR")])
    result = cooked(model, character_share="0.02%", **ROUNDED)
    result.verify()
    assert result.data == cooked(model, **ROUNDED).data


def test_a_joint_that_moves_no_vertex_does_not_make_the_grid_finer(cooked):
    model = skeleton(np.random.default_rng(0), 10, scale=0.01)
    plain = furthest(cooked(model, **ROUNDED))
    skin = model.json["skins"][0]
    binds = cooked(model).source.values(skin["inverseBindMatrices"]).reshape(-1, 16)
    skin["inverseBindMatrices"] = model.accessor(np.vstack([binds, 100 * np.eye(4).ravel()]))
    skin["joints"].append(model.node())
    assert furthest(cooked(model, **ROUNDED)) == plain > 0.0001


def test_a_node_in_no_scene_does_not_make_the_model_larger(model, cooked):
    model.place(model.primitive(*grid(9, 9, seed=1)))
    model.node(root=False, mesh=0, translation=[5000, 0, 0])
    assert cooked(model, position_share="0.01%", **ROUNDED).data == cooked(model, **ROUNDED).data


def test_verify_measures_the_size_for_itself(cooked, monkeypatch):
    monkeypatch.setattr(shares, "_sizes", lambda scene: (0, 100))
    with pytest.raises(AssetError, match="their share of the size"):
        cooked(skeleton(np.random.default_rng(0), 10), character_share="0.02%", **ROUNDED).verify()


@pytest.mark.parametrize("written", ["0.01", "1 mm", "-1%", ""])
def test_a_share_that_means_nothing_is_refused(cooked, written):
    with pytest.raises(ValidationError, match="must be a share"):
        cooked(skeleton(np.random.default_rng(0), 2), position_share=written)
