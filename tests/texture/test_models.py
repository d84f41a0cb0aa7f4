"""Images that models embed or name."""

import base64

import pytest

from assetkiln.errors import AssetError
from assetkiln.model import Cooked
from assetkiln.texture.settings import TextureSettings
from assetkiln_tasks.steps import mesh, texture
from support import cooking
from support.gltf import Builder, Glb
from support.textures import decode, encoded, normal_map, photo, psnr

COLOR, NORMALS = photo(16, channels=4), normal_map(16)


def embedded(data):
    return "data:image/png;base64," + base64.b64encode(data).decode()


def model(path, images, *materials, textures=None):
    builder = Builder()
    builder.json["images"] = [{"uri": uri} for uri in images]
    builder.json["textures"] = textures or [{"source": index} for index in range(len(images))]
    builder.json["materials"] = list(materials)
    corners = [[0, 0, 0], [1, 0, 0], [0, 1, 0]]
    builder.place(builder.primitive(corners, TEXCOORD_0=[c[:2] for c in corners], material=0))
    return builder.save(path)


def material(color=0, factor=1, **more):
    pbr = {"baseColorTexture": {"index": color}, "baseColorFactor": [1, 1, 1, factor]}
    return {"pbrMetallicRoughness": pbr, **more}


def project(**options):
    return cooking.Project(others={"texture": TextureSettings()}, **options)


@pytest.fixture
def ship(tmp_path):
    coat = {"KHR_materials_clearcoat": {"clearcoatNormalTexture": {"index": 1}}}
    cut_out = material(factor=0.8, alphaMode="MASK", alphaCutoff=0.2, extensions=coat)
    images = [embedded(encoded(COLOR)), embedded(encoded(NORMALS))]
    return model(tmp_path / "ship.glb", images, cut_out, {})


def test_each_slot_maps_to_a_dds_and_the_glb_keeps_its_images(ship):
    cooked = cooking.cook(mesh.STEP, ship, project=project())
    details = cooked.record.details
    slots, unused = details["material_textures"]
    assert slots == {
        "baseColorTexture": "ship.glb.image0.dds",
        "clearcoatNormalTexture": "ship.glb.image1.dds",
    }
    assert unused == {}
    assert [entry["format"] for entry in details["textures"]] == ["BC7_UNORM_SRGB", "BC5_UNORM"]
    assert details["textures"][0]["alpha_cutoff"] == 0.25
    assert psnr(decode(bytes(cooked.read(slots["baseColorTexture"])))[0], COLOR) > 30
    glb = Glb(cooked.read("ship.glb"))
    assert glb.view(glb.json["images"][0]["bufferView"]) == encoded(COLOR)


def test_verify_covers_a_models_textures(ship):
    cooked = cooking.cook(mesh.STEP, ship, project=project())
    cooking.verify(mesh.STEP, ship, cooked, project=project())

    def damaged(path):
        data = bytes(cooked.read(path))
        return memoryview(data[:148] + bytes(16) + data[164:] if "image1" in path else data)

    with pytest.raises(AssetError, match=r"Mip 0 of 'ship.glb.image1.dds'"):
        cooking.verify(mesh.STEP, ship, Cooked(cooked.record, damaged), project=project())


def test_a_build_without_textures_writes_none(ship):
    assert [output.path for output in cooking.cook(mesh.STEP, ship).record.outputs] == ["ship.glb"]


def test_an_image_that_is_an_asset_is_left_to_the_texture_step(tmp_path):
    (tmp_path / "Bark.png").write_bytes(encoded(COLOR))
    both = material(occlusionTexture={"index": 0})
    path = model(tmp_path / "tree.gltf", ["Bark.png"], both, both)
    record = cooking.cook(mesh.STEP, path, project=project(assets=["Bark.png"])).record
    assert record.details["material_textures"][1] == {
        "baseColorTexture": "Bark.png.dds",
        "occlusionTexture": "Bark.png.data.dds",
    }
    assert len(record.facts["texture-use:bark.png"]) == 2 and len(record.outputs) == 1
    assert "settings:texture" not in record.answers

    alone = cooking.cook(mesh.STEP, path, project=project()).record
    assert alone.details["material_textures"][0]["occlusionTexture"] == "tree.gltf.image0.data.dds"


def test_of_a_textures_alternatives_only_a_readable_one_is_cooked(tmp_path):
    images = [embedded(b"\xabKTX 20\xbb\r\n\x1a\n" + bytes(80)), embedded(encoded(COLOR))]
    textures = [{"source": 1, "extensions": {"KHR_texture_basisu": {"source": 0}}}]
    path = model(tmp_path / "a.glb", images, material(), textures=textures)
    record = cooking.cook(mesh.STEP, path, project=project()).record
    assert [entry["image"] for entry in record.details["textures"]] == [1]


def test_a_damaged_image_costs_a_warning_and_not_the_model(tmp_path):
    path = model(tmp_path / "a.glb", [embedded(encoded(COLOR)[:99])], material())
    record = cooking.cook(mesh.STEP, path, project=project()).record
    assert [output.path for output in record.outputs] == ["a.glb"]
    assert any("Image 0: It has no DDS. The PNG" in note.message for note in record.diagnostics)


def test_a_kmeshs_gpu_bytes_count_each_dds_once_with_the_asset_that_writes_it(tmp_path):
    source, out = tmp_path / "art", tmp_path / "out"
    source.mkdir()
    (source / "bumps.png").write_bytes(encoded(NORMALS))
    for name in ("a.glb", "b.glb"):
        images = [embedded(encoded(COLOR)), "bumps.png"]
        model(source / name, images, material(normalTexture={"index": 1}))
    kmesh = cooking.cook(mesh.STEP, source / "a.glb", formats=["kmesh"]).record.details["kmesh"]
    texels = sum(16 * blocks for blocks in (16, 4, 1, 1, 1))
    total = 2 * kmesh["gpu_bytes"] + 3 * texels
    for limit, code in ((total, 0), (total - 1, 3)):
        rule = f'[[rule]]\nmatch = "**"\nbudget.total.gpu_bytes = {limit}\n'
        (source / "assetkiln.toml").write_text(rule + 'mesh.formats = ["kmesh"]')
        cooking.build(source, out, code=code)


def test_each_slot_names_the_dds_of_its_role_when_models_disagree(tmp_path):
    source, out = tmp_path / "art", tmp_path / "out"
    source.mkdir()
    (source / "x.png").write_bytes(encoded(NORMALS))
    model(source / "color.gltf", ["x.png"], material())
    model(source / "normal.gltf", ["x.png"], {"normalTexture": {"index": 0}})
    # The largest is cooked first, so this one asks before the others have told.
    model(source / "data.gltf", ["x.png"], {"occlusionTexture": {"index": 0}, "name": "a" * 999})

    def roles():
        assets = cooking.manifest(out)
        image = assets.pop("x.png")
        role_of = {entry["dds"]: entry["role"] for entry in [image, *image.get("variants", [])]}
        return [role_of[dds] for a in assets.values() for dds in a["material_textures"][0].values()]

    assert len(cooking.build(source, out, "-j1")["built"]) == 4
    assert roles() == ["color", "data", "normal"]
    assert cooking.build(source, out)["unchanged"] == 4
    (source / "color.gltf").unlink()
    cooking.build(source, out)
    assert roles() == ["data", "normal"]


def test_a_map_that_an_importer_packs_into_another_image_is_still_data(tmp_path):
    (tmp_path / "x.png").write_bytes(encoded(COLOR[..., 0]))
    (tmp_path / "a.mtl").write_text("newmtl m\nmap_Pr x.png\n")
    shape = "v 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nusemtl m\nf 1/1 2/1 3/1\n"
    (tmp_path / "a.obj").write_text("mtllib a.mtl\n" + shape)
    told = cooking.cook(mesh.STEP, tmp_path / "a.obj", project=project(assets=["x.png"])).record
    image = cooking.cook(texture.STEP, tmp_path / "x.png", project=cooking.Project(told.facts))
    assert image.record.details["format"] == "BC4_UNORM"


def test_a_model_names_each_image_in_the_container_of_that_images_own_rule(tmp_path):
    source, out = tmp_path / "art", tmp_path / "out"
    cooking.write(source, {"a.png": encoded(COLOR), "b.png": encoded(NORMALS)})
    model(source / "m.gltf", ["a.png", "b.png"], material(normalTexture={"index": 1}))
    cooking.build(source, out)
    rule = '[[rule]]\nmatch = "b.png"\ntexture.container = "ktx2"\n'
    cooking.write(source, {"assetkiln.toml": rule})
    assert sorted(cooking.build(source, out)["built"]) == ["b.png", "m.gltf"]
    (slots,) = cooking.manifest(out)["m.gltf"]["material_textures"]
    assert slots == {"baseColorTexture": "a.png.dds", "normalTexture": "b.png.ktx2"}
    assert all((out / file).exists() for file in slots.values())
