import io

import numpy as np
import PIL.Image
import pytest
from numpy.testing import assert_allclose

from mesh.importers.fbx.writing import QUAD, File, layer, picture

UVS = np.array(QUAD)[:, :2]


def painted(creator="assetkiln", **props):
    file = File(creator=creator)
    sets = [layer("UV", UVS, name="map1"), layer("UV", UVS, name="detail", index=1)]
    node, _ = file.model(layers=sets)
    return file, file.material(node, **props)


def texel(scene, info):
    image = scene.images[scene.document["textures"][info["index"]]["source"]]
    return PIL.Image.open(io.BytesIO(image.data)).getpixel((0, 0))


@pytest.mark.parametrize(
    ("props", "alpha"),
    [
        ({"TransparencyFactor": 1.0, "TransparentColor": (0, 0, 0)}, 1),
        ({"TransparencyFactor": 1.0, "TransparentColor": (0.25, 0.25, 0.25)}, 0.75),
        ({"TransparencyFactor": 1.0, "TransparentColor": (1, 1, 1), "Opacity": 1.0}, 1),
        ({"TransparencyFactor": 0.25}, 0.75),
    ],
)
def test_colour_and_opacity(read, props, alpha):
    file, _ = painted(DiffuseColor=(1, 0.5, 0), DiffuseFactor=0.8, **props)
    (material,) = read(file)[0].document["materials"]
    assert_allclose(material["pbrMetallicRoughness"]["baseColorFactor"], (0.8, 0.4, 0, alpha))
    assert material.get("alphaMode") == (None if alpha == 1 else "BLEND")


def test_blender_keeps_metalness_and_roughness_in_phong_inputs(read):
    creator = "Blender (stable FBX IO) - 4.2.0 - 5.12.4"
    file, _ = painted(creator, ReflectionFactor=0.9, Shininess=49.0)
    pbr = read(file)[0].document["materials"][0]["pbrMetallicRoughness"]
    assert_allclose((pbr["metallicFactor"], pbr["roughnessFactor"]), (0.9, 0.3))


def test_embedded_textures_need_no_files(read):
    file, material = painted(DiffuseColor=(0, 0, 0))
    file.texture(material, "DiffuseColor", "art\\brick.tga", picture((200, 90, 60), "TGA"))
    file.texture(material, "NormalMap", "normal.png", picture((128, 128, 255)))
    file.texture(material, "ShininessExponent", "gloss.png", picture((55, 55, 55)))
    scene, warnings = read(file)
    (material,) = scene.document["materials"]
    pbr = material["pbrMetallicRoughness"]
    assert texel(scene, pbr["baseColorTexture"]) == (200, 90, 60)
    assert pbr["baseColorFactor"] == [1, 1, 1, 1]
    assert texel(scene, material["normalTexture"]) == (128, 128, 255)
    assert texel(scene, pbr["metallicRoughnessTexture"])[1] == 200
    assert not warnings


def test_an_external_texture_is_found_with_its_uv_set_and_tiling(read, tmp_path):
    (tmp_path / "Maps").mkdir()
    (tmp_path / "Maps" / "old brick.png").write_bytes(picture((1, 2, 3)))
    file, material = painted()
    file.texture(material, "DiffuseColor", "maps\\Old Brick.PNG", UVSet="detail", Scaling=(4, 2, 1))
    scene, _ = read(file)
    info = scene.document["materials"][0]["pbrMetallicRoughness"]["baseColorTexture"]
    assert (texel(scene, info), info["texCoord"]) == ((1, 2, 3), 1)
    assert info["extensions"]["KHR_texture_transform"]["scale"] == [4, 2]


def test_missing_and_unusable_textures_are_named(read):
    file, material = painted(DiffuseColor=(0, 0, 0))
    file.texture(material, "DiffuseColor", "gone.png")
    file.texture(material, "ReflectionColor", "sky.png", picture("blue"))
    scene, (missing, unusable) = read(file)
    assert "'gone.png' is missing" in missing
    assert "'paint' loses its ReflectionColor texture" in unusable
    assert scene.document["materials"][0]["pbrMetallicRoughness"]["baseColorFactor"] == [1] * 4


def test_a_mesh_without_uvs_gets_an_untextured_copy_of_the_material(read):
    file, material = painted()
    file.texture(material, "DiffuseColor", "brick.png", picture("red"))
    file.link(material, file.model("bare")[0])
    scene, (warning,) = read(file)
    textured = [
        "baseColorTexture" in m["pbrMetallicRoughness"] for m in scene.document["materials"]
    ]
    assert textured == [True, False]
    assert "'bare' has textures but no UVs" in warning
