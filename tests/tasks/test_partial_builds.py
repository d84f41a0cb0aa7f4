"""A partial build gives each asset that it selects the bytes of a full build."""

import luigi
import numpy as np
import pytest
from PIL import Image

from assetkiln_tasks.build import build
from assetkiln_tasks.plugin import CookAsset
from support import cooking
from support.gltf import Builder
from support.studio import Studio


def save_model(path, uri, slot):
    model = Builder()
    texture = model.add("textures", source=model.add("images", uri=uri))
    material = model.add("materials", **slot({"index": texture}))
    triangle = [[0, 0, 0], [1, 0, 0], [0, 1, 0]]
    model.place(model.primitive(triangle, TEXCOORD_0=np.eye(3, 2), material=material))
    model.save(path)


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    """Two models use one image in different roles, and a third holds its own."""
    studio = Studio(tmp_path_factory.mktemp("full"))
    texels = np.random.default_rng(1).integers(0, 255, (16, 16, 3), np.uint8)
    for name in ("x.png", "own.png"):
        Image.fromarray(texels).save(studio.art / name)
    save_model(studio.art / "color.glb", "x.png", lambda use: {"emissiveTexture": use})
    save_model(studio.art / "data.glb", "x.png", lambda use: {"occlusionTexture": use})
    save_model(studio.art / "own.glb", "own.png", lambda use: {"emissiveTexture": use})
    studio.configure('exclude = "own.png"\nmesh.formats = ["glb", "kmesh"]').build()
    return studio


@pytest.mark.parametrize(
    "part", [{"only": "data.glb"}, {"only": "x.png"}, {"kinds": "mesh"}, {"kinds": "texture"}]
)
def test_a_part_comes_out_as_in_a_full_build(full, tmp_path, part):
    result, whole = build(full.art, tmp_path, **part), cooking.manifest(full.out)
    assert cooking.manifest(tmp_path) == {source: whole[source] for source in result.built}
    assert build(full.art, tmp_path, **part).built == []
    assert not {*build(full.art, tmp_path).built} & {*result.built}


def test_an_image_built_alone_takes_its_roles_from_the_models_beside_it(full, tmp_path):
    build(full.art / "x.png", tmp_path)
    assert cooking.manifest(tmp_path) == {"x.png": cooking.manifest(full.out)["x.png"]}


def test_a_task_can_require_a_model_and_its_image(full, tmp_path):
    class Ship(luigi.WrapperTask):
        def requires(self):
            return [CookAsset(full.art, tmp_path, asset=name) for name in ("data.glb", "x.png")]

    assert luigi.build([Ship()], local_scheduler=True) and Ship().complete()
    whole = cooking.manifest(full.out)
    assert cooking.manifest(tmp_path) == {name: whole[name] for name in ("data.glb", "x.png")}


def test_a_part_follows_an_edit_to_an_asset_that_it_does_not_select(studio):
    studio.write({"a.note": "hear", "b.note": "tell one", "c.note": ""}).build()
    for word in ("two", "one"):
        studio.write({"b.note": f"tell {word}"}).build(only="a.note")
        assert studio.text("a.note.txt") == f"[{word}]\n"


def test_an_asset_that_asks_nothing_is_built_without_reading_the_rest(studio, log):
    studio.write({"a.note": "", "b.note": "log b"}).build(only="a.note")
    assert not log.exists()
