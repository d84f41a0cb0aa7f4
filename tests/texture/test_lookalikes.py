"""Art that is easily taken for something else, by its name, its shape or its file format."""

import io

import imagecodecs
import numpy as np
import pytest
from PIL import Image, ImageDraw

from assetkiln.errors import AssetError
from support import cooking
from support.gltf import Glb
from support.textures import Built, encoded, normal_map, photo

SURFACE = [{"slot": "baseColorTexture"}]
GRAIN = np.random.default_rng(0).integers(60, 200, (64, 64, 1))
HILLS = np.sin(np.indices((64, 128)).sum(axis=0) / 31.7) / 2 + 0.5


def button(color):
    image = Image.new("RGB", (128, 64), color)
    ImageDraw.Draw(image).text((40, 10), "Go", "white", font_size=26)
    return np.asarray(image)


def tiff(texels):
    return imagecodecs.tiff_encode(texels, photometric="rgb" if texels.ndim == 3 else None)


def assert_exact(built, texels):
    texels = np.atleast_3d(texels)
    assert np.array_equal(built.mips[0][..., : texels.shape[2]], texels)
    built.verify()


PICTURES = {
    "a blue that is level": ("button_normal.png", encoded(button((120, 130, 200)))),
    "a blue that is a unit vector": ("button_normal.png", encoded(button((60, 140, 236)))),
    "a unit vector that points back": ("button_normal.png", encoded(button((130, 140, 0)))),
    "no blue at all": ("fire_mask.png", encoded(np.uint8(GRAIN * [1, 0.5, 0]))),
    "16 bits": ("gas_mask.tif", tiff(np.uint16(GRAIN * [257, 190, 90]))),
    "floats": ("sky_n.tif", tiff(np.float32(GRAIN * [0.01, 0.02, 0.03]))),
    "two everyday words": ("rough_metal.png", encoded(np.uint8(GRAIN * [1, 0.7, 0.5]))),
    "a soft grey sprite": ("splat.png", encoded(np.uint8(GRAIN.clip(99) - 99).repeat(4, axis=2))),
}


@pytest.mark.parametrize(("name", "content"), PICTURES.values(), ids=PICTURES)
def test_a_picture_is_not_what_its_name_could_mean(tmp_path, name, content):
    assert Built(tmp_path, content, name).details["role"] in ("color", "hdr")


def test_a_letter_beside_it_does_not_make_a_normal_map(tmp_path):
    (tmp_path / "key_d.png").touch()
    assert Built(tmp_path, button("red"), "key_n.png").details["role"] == "color"


def test_metalness_with_smoothness_in_alpha_is_data(tmp_path):
    texels = np.dstack([photo(channels=1)] * 3 + [photo(channels=1, seed=3)])
    assert Built(tmp_path, texels, "crate_metallic.png").details["role"] == "data"


@pytest.mark.parametrize(
    ("name", "is_flipped"),
    [
        ("wall_normaldirectx.png", True),
        ("wall_nrmdx.png", True),
        ("gl_logo_normal_dx.png", True),
        ("dx7_Normal_OpenGL.png", False),
        ("braccio_dx_normalgl.png", False),
    ],
)
def test_the_last_api_in_a_name_says_which_way_green_points(tmp_path, name, is_flipped):
    green = normal_map()[..., 1]
    got = Built(tmp_path, normal_map(), name).mips[0][..., 1]
    assert np.abs(got - (255 - green if is_flipped else green)).max() <= 3


@pytest.mark.parametrize("name", ["mars", "rough_terrain", "metal_valley", "env_terrain"])
@pytest.mark.parametrize("heights", [np.uint16(HILLS * 65535), np.float32(HILLS * 900)])
def test_heights_of_any_shape_and_subject_keep_their_levels(tmp_path, name, heights):
    assert_exact(Built(tmp_path, tiff(heights), f"{name}.tif"), heights)


def test_a_ramp_and_a_colour_grade_are_exact(tmp_path):
    green, blue, red = np.indices((16, 16, 16)).reshape(3, 16, 256) * 17
    for texels in (np.uint8(np.dstack([red, green, blue])), photo(256, 8)):
        assert_exact(Built(tmp_path, texels), texels)


def test_a_tile_of_many_colours_is_exact(tmp_path):
    texels = np.random.default_rng(0).integers(90, 130, (16, 16, 3), np.uint8)
    assert_exact(built := Built(tmp_path, texels), texels)
    with pytest.raises(AssetError, match="below the floor"):
        built.verify(Built(tmp_path, texels, format="bc7").cooked)


def test_a_small_sign_on_a_model_keeps_its_size(tmp_path):
    assert_exact(Built(tmp_path, photo(16, 15), uses=SURFACE), photo(16, 15))


def test_a_large_sheet_of_pixel_art_on_a_model_is_exact(tmp_path):
    palette = np.uint8([[90, 60, 40], [120, 70, 40], [90, 100, 50], [60, 60, 70]])
    texels = palette[np.random.default_rng(0).integers(0, 4, (342, 344))].repeat(3, 0).repeat(3, 1)
    assert_exact(Built(tmp_path, texels[:1024], uses=SURFACE), texels[:1024])


def build_obj(folder, statements, files, *arguments):
    shape = "mtllib a.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nusemtl m\nf 1/1 2/1 3/1\n"
    cooking.write(folder / "art", {"a.obj": shape, "a.mtl": f"newmtl m\n{statements}\n", **files})
    cooking.build(folder / "art", folder / "out", *arguments)


def test_an_objs_maps_reach_the_glb_whole(tmp_path):
    files = {
        "padded.tga": encoded(np.dstack([photo(), np.zeros((64, 64), np.uint8)]), "TGA"),
        "rough.tif": tiff(np.float32(HILLS)),
        "metal.png": encoded(photo(32, 96, channels=1)[..., 0]),
    }
    statements = "map_Kd padded.tga\nmap_d padded.tga\nmap_Pr rough.tif\nmap_Pm metal.png"
    build_obj(tmp_path, statements, files)
    glb = Glb((tmp_path / "out" / "a.obj.glb").read_bytes())
    color, packed = (Image.open(io.BytesIO(glb.view(i["bufferView"]))) for i in glb.json["images"])
    assert "alphaMode" not in glb.json["materials"][0] and np.array_equal(color, photo())
    assert packed.size == (128, 96)
    assert abs(np.asarray(packed)[..., 1].mean() - HILLS.mean() * 255) < 1
    assert "32x96 was resized to 128x96" in (tmp_path / "out" / "manifest.json").read_text()


def test_verifying_textures_alone_remembers_a_model_that_has_changed_since(tmp_path):
    build_obj(tmp_path, "map_Kd a.png", {"a.png": encoded(photo(30))}, "--kind", "texture")
    with (tmp_path / "art" / "a.obj").open("a") as file:
        file.write("f 3/1 2/1 1/1\n")
    done = cooking.run("verify", tmp_path / "art", "-o", tmp_path / "out", "--kind", "texture")
    assert done.returncode == 0, done.stderr
