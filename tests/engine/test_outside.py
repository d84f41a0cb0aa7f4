"""Nothing outside the project reaches an output, unless the user allows its folder."""

import json
import sys

import luigi
import numpy as np
import pytest
from PIL import Image

from assetkiln.errors import AssetError
from assetkiln_tasks.build import build
from assetkiln_tasks.in_memory import cook_file
from assetkiln_tasks.plugin import CookTree
from support import cooking
from support.gltf import Builder

TRIANGLE = [[0, 0, 0], [1, 0, 0], [0, 1, 0]]
OBJ = "mtllib a.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nusemtl m\nf 1/1 2/1 3/1\n"


@pytest.fixture
def private(studio):
    folder = studio.folder / "private"
    cooking.write(folder, {"x.inc": "secret"})
    Image.new("RGB", (4, 4), "red").save(folder / "a.png")
    return folder


def model_with(studio, suffix, image):
    if suffix == ".obj":
        studio.write({"a.obj": OBJ, "a.mtl": f"newmtl m\nmap_Kd {image}"})
    else:
        model = Builder()
        material = model.textured_material(image)
        model.place(model.primitive(TRIANGLE, TEXCOORD_0=np.zeros((3, 2)), material=material))
        model.save(studio.art / "a.glb")
    return "a" + suffix


@pytest.mark.parametrize("suffix", [".glb", ".obj"])
@pytest.mark.parametrize("absolute", [False, True])
def test_a_texture_outside_fails_its_model_until_it_is_allowed(studio, private, suffix, absolute):
    image = (private / "a.png").as_posix() if absolute else "../private/a.png"
    source = model_with(studio, suffix, image)
    result = studio.build()
    assert result.failed == [source] and studio.outputs().keys() == {"manifest.json"}
    assert "a.png" in studio.error(source) and "build.allow" in studio.error(source)
    assert studio.folder.name not in studio.text("manifest.json")
    assert any(private.as_posix() in warning for warning in result.warnings) == absolute

    assert studio.configure("build.allow = ['..\\private']").build().built == [source]
    assert (private / "a.png").read_bytes() in studio.outputs()[
        "a.obj.glb" if suffix == ".obj" else source
    ]
    assert studio.configure("").build().failed == [source]


def test_a_copy_in_the_project_is_taken_before_the_artists_own(studio, private):
    model_with(studio, ".obj", "../private/a.png")
    Image.new("RGB", (4, 4), "blue").save(studio.art / "a.png")
    assert studio.build().exit_code == 0
    assert (studio.art / "a.png").read_bytes() in studio.outputs()["a.obj.glb"]


@pytest.mark.parametrize(
    ("uri", "problem"), [("../private/a.bin", "build.allow"), (".env", "hidden file")]
)
def test_a_buffer_is_neither_outside_nor_hidden(studio, private, uri, problem):
    model = Builder()
    model.place(model.primitive(TRIANGLE))
    (studio.art / uri).write_bytes(model.binary)
    model.json["buffers"] = [{"uri": uri, "byteLength": 36}]
    studio.write({"a.gltf": json.dumps(model.json)}).build()
    assert problem in studio.error("a.gltf")


@pytest.mark.parametrize("name", [".env", "notes.png"])
def test_an_image_must_be_one(studio, name):
    studio.write({name: "PASSWORD=hunter2"}).configure('exclude = "*.png"')
    model_with(studio, ".glb", name)
    model_with(studio, ".obj", name)
    assert studio.build().failed == ["a.glb"]
    assert name in studio.error("a.glb")
    assert not any(b"hunter2" in content for content in studio.outputs().values())


@pytest.mark.parametrize("suffix", [".glb", ".obj"])
@pytest.mark.parametrize(
    "folder", ["C:\\Users\\NAME\\", "/home/NAME/", "file:///C:/Users/NAME/", "\\\\pc\\NAME\\"]
)
def test_a_missing_texture_shows_only_its_name(studio, suffix, folder):
    source = model_with(studio, suffix, folder + "bark.png")
    assert "'bark.png'" in cooking.said(studio.build().records[source], "warning")
    assert not any(b"NAME" in content for content in studio.outputs().values())


def test_the_project_is_the_folder_of_its_configuration(studio, private):
    studio.write({"a.note": "include ../private/x.inc"})
    assert studio.build().failed == ["a.note"]
    (studio.folder / "assetkiln.toml").touch()
    assert studio.build().built == ["a.note"]


def test_what_a_setting_names_is_allowed(studio, private):
    studio.write({"a.note": ""}).configure('note.footer = "../private/x.inc"').build()
    assert studio.text("a.note.txt") == "secret"


def test_a_shaders_includes_come_from_the_project_or_its_include_folders(studio, private):
    (private / "c.hlsli").write_text("static const float4 C = 1;")
    shader = '#include "../private/c.hlsli"\nfloat4 PSMain() : SV_Target { return C; }'
    assert studio.write({"a.hlsl": shader}).build().failed == ["a.hlsl"]
    assert "build.allow" in studio.error("a.hlsl")
    assert studio.configure('shader.include_dirs = ["../private"]').build().built == ["a.hlsl"]


def test_every_interface_can_allow_a_folder(studio, private):
    studio.write({"a.note": "one\ninclude ../private/x.inc"})
    assert studio.run("--allow", "private", cwd=studio.folder).returncode == 0
    assert cooking.run("verify", studio.art, "-o", studio.out).returncode == 0
    assert not CookTree(studio.art, studio.out).complete()
    task = CookTree(studio.art, studio.folder / "other", allow=[private])
    assert luigi.build([task], local_scheduler=True)
    assert cook_file(studio.art / "a.note", allow=private).record.outputs
    with pytest.raises(AssetError, match="outside the project"):
        cook_file(studio.art / "a.note")


def test_the_cache_does_not_serve_what_is_no_longer_allowed(studio, private):
    cache = studio.folder / "cache"
    studio.write({"a.note": "include ../private/x.inc"}).build(allow=private, cache=cache)
    assert studio.build(cache=cache).failed == ["a.note"]


def test_a_texture_that_git_lfs_has_not_fetched_fails_its_model(studio):
    studio.write({"a.png": "version https://git-lfs.github.com/spec/v1\noid sha256:0"})
    model_with(studio, ".obj", "a.png")
    assert studio.build().failed == ["a.obj", "a.png"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs links")
def test_a_link_that_the_user_names_is_followed(studio, private):
    (studio.art / "a.note").symlink_to(private / "x.inc")
    assert studio.build().failed == ["a.note"]
    assert build(studio.art / "a.note", studio.folder / "lone").built == ["a.note"]
    assert cook_file(studio.art / "a.note").record.outputs
