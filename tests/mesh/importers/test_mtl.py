import io

import numpy as np
import PIL.Image
import pytest

GEOMETRY = "v 0 0 0\nv 1 0 0\nv 1 1 0\nvt 0 0\nvt 1 0\nvt 1 1\nusemtl Wood #2\nf 1/1 2/2 3/3\n"
FLAT = (128, 128, 255)


@pytest.fixture
def paint(tmp_path):
    def paint(name, color, mode="RGB"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        PIL.Image.new(mode, (4, 4), color).save(tmp_path / name)

    return paint


@pytest.fixture
def styled(read, tmp_path):
    """A triangle in src/ whose material has these statements."""

    def styled(statements, library="My Look.mtl", geometry=GEOMETRY):
        (tmp_path / "src").mkdir(exist_ok=True)
        text = f"newmtl Wood #2\r\n{statements}\r\n"
        (tmp_path / "src" / "My Look.mtl").write_text(text, encoding="utf-8-sig")
        model = read("src/a.obj", f"mtllib {library}\n{geometry}")
        (model.material,) = model.json["materials"]
        model.pbr = model.material["pbrMetallicRoughness"]
        return model

    return styled


def texel(model, info):
    image = model.scene.images[model.json["textures"][info["index"]]["source"]]
    return PIL.Image.open(io.BytesIO(image.data), formats=["PNG", "JPEG"]).getpixel((0, 0))


def test_factors_become_gltf_ones_and_the_rest_is_kept_in_extras(styled):
    model = styled("Kd 0.1 0.2 0.3\nd 0.5\nNs 30\nKe 4 2 0\nNi 1.45")
    assert model.pbr == {
        "baseColorFactor": [0.1, 0.2, 0.3, 0.5],
        "metallicFactor": 0,
        "roughnessFactor": 0.5,
    }
    assert model.material["alphaMode"] == "BLEND"
    assert model.material["emissiveFactor"] == [1, 0.5, 0]
    assert model.material["extensions"]["KHR_materials_emissive_strength"]["emissiveStrength"] == 4
    assert model.material["extras"]["mtl"]["ni"] == "1.45"
    assert not model.warnings


@pytest.mark.parametrize(
    ("said", "alpha"), [("Tr 0.25", 0.75), ("Tr 1", 1), ("d 0", 1), ("d 1\nTr 0.5", 1)]
)
def test_transparency_is_read_as_its_exporter_meant(styled, said, alpha):
    assert styled(said).pbr["baseColorFactor"][3] == alpha


@pytest.mark.parametrize(
    "written",
    [
        "textures/old bark.png",
        r".\Textures\OLD BARK.PNG",
        '"textures/old bark.png"',
        r"C:\Users\ana\art\textures\old bark.png",
        r"\\studio\art\old bark.png",
        "/home/ana/old bark.png",
        "old bark.png",
        "-blendu on -mm 0 1 textures/old bark.png",
    ],
)
def test_a_texture_is_found_however_its_path_was_written(styled, paint, written):
    paint("src/textures/old bark.png", (9, 8, 7))
    model = styled(f"Kd 0 0 0\nmap_Kd {written}")
    assert texel(model, model.pbr["baseColorTexture"]) == (9, 8, 7)
    assert model.pbr["baseColorFactor"] == [1, 1, 1, 1]
    assert not model.warnings


@pytest.mark.parametrize("suffix", ["tga", "bmp", "tif", "dds"])
def test_other_images_become_png(styled, paint, suffix):
    paint(f"src/a.{suffix}", (9, 8, 7))
    model = styled(f"map_Kd a.{suffix}")
    assert texel(model, model.pbr["baseColorTexture"]) == (9, 8, 7)


@pytest.mark.parametrize(("level", "mode"), [(0, "MASK"), (100, "BLEND")])
def test_an_opacity_map_becomes_the_colour_map_s_alpha(styled, paint, level, mode):
    paint("src/a.png", (9, 8, 7))
    paint("src/cut.png", level * 257, "I;16")
    model = styled("map_Kd a.png\nmap_d cut.png")
    assert texel(model, model.pbr["baseColorTexture"]) == (9, 8, 7, level)
    assert model.material["alphaMode"] == mode


def test_an_opaque_colour_map_named_for_opacity_too_stays_opaque(styled, paint):
    paint("src/a.png", (9, 8, 7))
    assert "alphaMode" not in styled("map_Kd a.png\nmap_d a.png").material


def test_roughness_and_metalness_maps_are_packed(styled, paint):
    paint("src/r.png", 40, "L")
    paint("src/m.png", 200, "L")
    model = styled("map_Pr r.png\nmap_Pm m.png")
    assert texel(model, model.pbr["metallicRoughnessTexture"])[1:] == (40, 200)
    assert model.pbr["metallicFactor"] == model.pbr["roughnessFactor"] == 1


def test_a_normal_map_in_the_bump_slot_brings_tangents(styled, paint):
    paint("src/n.png", FLAT)
    model = styled("map_Bump -bm 0.5 n.png")
    assert model.material["normalTexture"]["scale"] == 0.5
    np.testing.assert_allclose(model.corners("TANGENT")[0], [[1, 0, 0, 1]] * 3)


def test_a_placed_texture_samples_where_it_did(styled, paint):
    paint("src/a.png", FLAT)
    model = styled("map_Kd -s 2 3 1 -o 0.25 0.5 -clamp on a.png")
    placed = model.pbr["baseColorTexture"]["extensions"]["KHR_texture_transform"]
    u, v = model.corners("TEXCOORD_0")[0, 1] * placed["scale"] + placed["offset"]
    assert (u, 1 - v) == (1 * 2 + 0.25, 0 * 3 + 0.5)
    assert model.json["samplers"] == [{"wrapS": 33071, "wrapT": 33071}]


def test_textured_faces_without_uvs_get_some(styled, paint):
    paint("src/a.png", FLAT)
    model = styled("map_Kd a.png", geometry=GEOMETRY.replace("1/1 2/2 3/3", "1 2 3"))
    assert "have no UVs" in model.warnings
    assert not model.corners("TEXCOORD_0").any()


@pytest.mark.parametrize(
    ("statement", "warning"),
    [
        ("map_Kd gone.png", "'gone.png' is missing"),
        ("map_Kd https://textures.invalid/a.png", "is a URL"),
        ("map_Kd ../notes.txt", "cannot go into a GLB"),
        ("map_Kd My Look.mtl", "cannot go into a GLB"),
        ("map_Kd torn.png", "'torn.png' is damaged"),
        ("bump grey.png", "holds heights"),
        ("map_Ks grey.png", "'map_ks'"),
        ("Kd 0,5 0,5 0,5", "is not numbers"),
    ],
)
def test_a_statement_that_cannot_be_used_is_named(styled, paint, tmp_path, statement, warning):
    paint("src/grey.png", (90, 90, 90))
    (tmp_path / "src/torn.png").write_bytes((tmp_path / "src/grey.png").read_bytes()[:20])
    (tmp_path / "notes.txt").write_text("not for the output")
    model = styled(statement)
    assert warning in model.warnings
    assert not model.scene.images


def test_an_image_outside_the_source_folder_is_used(styled, paint):
    paint("shared/a.png", (9, 8, 7))
    model = styled(r"map_Kd ..\shared\a.png")
    assert texel(model, model.pbr["baseColorTexture"]) == (9, 8, 7)


def test_a_missing_library_leaves_a_named_material(styled):
    model = styled("Kd 1 0 0", library="gone.mtl")
    assert "'gone.mtl' is missing" in model.warnings
    assert model.material["name"] == "Wood #2"
    assert "exists:gone.mtl" in model.record.answers  # so that supplying it rebuilds


def test_one_statement_may_name_several_libraries(styled):
    model = styled("Kd 1 0 0", library="gone.mtl MY LOOK.MTL")
    assert model.pbr["baseColorFactor"] == [1, 0, 0, 1]


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_an_image_with_a_sound_header_and_a_damaged_body_is_left_out(styled, tmp_path, kind):
    file = io.BytesIO()
    PIL.Image.fromarray(np.random.default_rng(1).integers(0, 255, (64, 64), "u1")).save(file, kind)
    (tmp_path / "src").mkdir()
    (tmp_path / "src/torn").write_bytes(file.getvalue()[:-400])
    model = styled("map_Kd torn")
    assert "'torn' is damaged" in model.warnings
    assert not model.scene.images


def test_a_cmyk_jpeg_is_converted_as_gltf_cannot_hold_it(styled, paint):
    paint("src/print.jpg", (0, 255, 255, 0), "CMYK")
    model = styled("map_Kd print.jpg")
    assert texel(model, model.pbr["baseColorTexture"]) == (255, 0, 0)


def test_an_image_past_pillow_s_limit_is_still_embedded(styled, paint, monkeypatch):
    paint("src/scan.jpg", (9, 9, 9))
    paint("src/scan.png", (9, 9, 9))
    monkeypatch.setattr(PIL.Image, "MAX_IMAGE_PIXELS", 1)
    assert len(styled("map_Kd scan.jpg\nmap_Ke scan.png").scene.images) == 2


def test_blender_s_roughness_and_metalness_come_back(read, paint, tmp_path):
    def material(statements):
        header = "# Blender 4.2.1 MTL File: 'pot.blend'\nnewmtl Wood #2\n"
        (tmp_path / "a.mtl").write_text(header + statements)
        model = read("a.obj", GEOMETRY)
        return model, model.json["materials"][0]["pbrMetallicRoughness"]

    for illum, metallic in ((2, 0), (3, 0.75)):
        _, pbr = material(f"Ns 250\nKa 0.75 0.75 0.75\nillum {illum}")
        assert (pbr["roughnessFactor"], pbr["metallicFactor"]) == (0.5, metallic)
    paint("rough.png", 40, "L")
    paint("metal.png", 200, "L")
    model, pbr = material("map_Ns rough.png\nmap_refl metal.png")
    assert texel(model, pbr["metallicRoughnessTexture"])[1:] == (40, 200)
    assert not model.warnings


def test_vertex_colours_that_would_darken_a_texture_are_set_aside(styled, paint):
    paint("src/scan.png", (9, 9, 9))
    grey = GEOMETRY.replace("v 0 0 0", "v 0 0 0 0.7 0.7 0.7")
    [primitive] = styled("map_Kd scan.png", geometry=grey).scene.primitives()
    assert [name for name in primitive.attributes if "COLOR" in name] == ["_COLOR0"]


def test_a_texture_name_in_another_encoding_gets_its_cause(read, tmp_path):
    (tmp_path / "a.mtl").write_bytes("newmtl Wood #2\nmap_Kd chêne.png".encode("cp1252"))
    assert "as UTF-8" in read("a.obj", GEOMETRY).warnings
