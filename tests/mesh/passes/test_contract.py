"""`verify` holds a pass to what it says that it changes, and to its own check of how much."""

import numpy as np
import pytest
from msgspec.structs import replace

from assetkiln.errors import AssetError
from assetkiln.mesh import passes
from assetkiln.mesh.passes.base import Pass
from assetkiln.mesh.scene import Accessor
from assetkiln_tasks.steps.mesh import STEP
from support import cooking
from support.gltf import Glb
from support.gltf_cook import TRIANGLE


def snap(scene, settings, digits=3):
    nodes = [
        {**node, "translation": [round(x, digits) for x in node["translation"]]}
        for node in scene.document["nodes"]
    ]
    return replace(scene, document={**scene.document, "nodes": nodes})


def check(before, after, settings):
    for was, now in zip(before.document["nodes"], after.document["nodes"], strict=True):
        moved = np.linalg.norm(np.subtract(was["translation"], now["translation"]))
        if moved > settings.position_tolerance:
            yield f"{was['name']} moved by {moved:.2f} m"


SNAP = Pass("snaps nodes", snap, ("nodes/*/translation",), check)


@pytest.fixture
def cook_with(model, tmp_path, monkeypatch):
    """Cooks a crate with one pass. Returns the GLB, and a function that verifies it."""
    node = model.place(model.primitive(TRIANGLE), name="crate", translation=[1.2501, 0, 0])
    model.animate(node, "scale", [(1, 1, 1), (2, 2, 2)])
    path = model.save(tmp_path / "crate.glb")

    def cook(the_pass, **settings):
        monkeypatch.setattr(passes, "PASSES", [the_pass])
        cooked = cooking.cook(STEP, path, **settings)
        return cooked, lambda: cooking.verify(STEP, path, cooked, **settings)

    return cook


@pytest.mark.parametrize("more", [{}, {"formats": ["glb", "kmesh"]}, {"bundle": True}])
def test_a_pass_that_keeps_its_word_changes_the_output_and_verifies(cook_with, more):
    cooked, verify = cook_with(SNAP, **more)
    assert Glb(cooked.read("crate.glb")).json["nodes"][0]["translation"] == [1.25, 0, 0]
    verify()


def test_a_pass_that_goes_too_far_is_caught(cook_with):
    _, verify = cook_with(replace(SNAP, run=lambda scene, settings: snap(scene, settings, 0)))
    with pytest.raises(AssetError, match=r"snaps nodes went too far: crate moved by 0\.25 m"):
        verify()


def rename(scene):
    scene.document["nodes"][0]["name"] = "box"


def shrink(scene):
    attributes = scene.meshes[0][0].attributes
    attributes["POSITION"] = Accessor(attributes["POSITION"].values / 2)


def slow_down(scene):
    times = scene.document["animations"][0]["samplers"][0]["input"]
    scene.accessors[times] = Accessor(scene.accessors[times].values * 2)


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize(
    ("damage", "where"),
    [(rename, "/nodes/0/name"), (shrink, "attributes/POSITION"), (slow_down, "samplers/0/input")],
)
def test_a_pass_that_changes_what_it_did_not_claim_is_caught(cook_with, damage, where, in_place):
    def run(scene, settings):
        damage(scene)
        return scene if in_place else snap(scene, settings)

    _, verify = cook_with(replace(SNAP, run=run))
    with pytest.raises(AssetError, match=f"changed what it must not: .*{where}"):
        verify()


def test_an_output_that_the_passes_did_not_make_is_caught(cook_with, monkeypatch):
    _, verify = cook_with(replace(SNAP, run=lambda scene, settings: snap(scene, settings, 0)))
    monkeypatch.setattr(passes, "PASSES", [SNAP])
    with pytest.raises(AssetError, match="/nodes/0/translation/0"):
        verify()
