"""Images in a GLB: the texture settings, each format, sharing, and what the figures count."""

import json
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from assetkiln.errors import AssetError
from assetkiln.kernels.half_chroma import for_half_resolution
from assetkiln.model import Cooked
from assetkiln.texture.settings import TextureSettings
from assetkiln_tasks.steps import mesh
from support import cooking, engines, needs
from support.gltf import Glb
from support.gltf_cook import validator_errors
from support.panels import image_files, opened, panel
from support.textures import decode, encoded, normal_map, photo, psnr

COLOR, BUMPS = photo(128), normal_map(128)
WITH_MIPS = sum(4 * (128 >> mip) ** 2 for mip in range(8))


class Built:
    def __init__(self, folder, settings="", code=0, **slots):
        self.art, self.out = folder / "art", folder / "out"
        panel(self.art / "a.glb", **slots)
        cooking.write(self.art, {"assetkiln.toml": settings})
        self.result = cooking.build(self.art, self.out, code=code)
        self.entry = cooking.manifest(self.out)["a.glb"]
        if code != 1:
            self.images = image_files(self.out / "a.glb")
            self.json = Glb((self.out / "a.glb").read_bytes()).json

    def assert_sound(self):
        assert validator_errors([self.out / "a.glb"]) == {}
        verdict = cooking.run("verify", self.art, "-o", self.out)
        assert verdict.returncode == 0, verdict.stderr


def test_a_png_counts_as_texels_with_mips_and_so_breaks_a_budget(tmp_path):
    png = encoded(COLOR)
    built = Built(tmp_path, 'budget.gpu_bytes = "32 KiB"', code=3, baseColorTexture=png)
    assert built.images == [png]
    assert built.entry["metrics"]["texture_bytes"] == {"before": WITH_MIPS, "after": WITH_MIPS}


def test_each_output_has_its_own_figure_and_the_budget_takes_the_largest(tmp_path):
    built = Built(tmp_path, 'mesh.formats = ["glb", "kmesh"]', baseColorTexture=encoded(COLOR))
    figures = {name: figure["after"] for name, figure in built.entry["metrics"].items()}
    dds = (built.out / "a.glb.image0.dds").stat().st_size - 148
    assert figures["kmesh_gpu_bytes"] == built.entry["kmesh"]["gpu_bytes"] + dds
    assert figures["gpu_bytes"] == figures["glb_gpu_bytes"] > WITH_MIPS
    assert [each["texture_bytes"] for each in built.entry["uploads"]] == [WITH_MIPS, dds]


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_max_size_shrinks_an_image_and_keeps_its_type(tmp_path, kind):
    built = Built(tmp_path, "texture.max_size = 32", baseColorTexture=encoded(photo(128, 64), kind))
    image = opened(built.images[0])
    assert (image.format, image.size) == (kind, (32, 16))
    assert psnr(np.asarray(image), Image.fromarray(photo(128, 64)).reduce(4)) > 36
    assert "resized from 128x64 to 32x16" in str(built.entry["diagnostics"])
    built.assert_sound()


def test_a_rule_for_an_images_own_file_reaches_the_glb(tmp_path):
    cooking.write(tmp_path / "art", {"big.png": encoded(COLOR), "other.png": encoded(BUMPS)})
    rule = '[[rule]]\nmatch = "big.png"\ntexture.max_size = %d'
    built = Built(tmp_path, rule % 64, baseColorTexture="big.png", normalTexture="other.png")
    assert [opened(each).width for each in built.images] == [64, 128]
    built = Built(tmp_path, rule % 16, baseColorTexture="big.png", normalTexture="other.png")
    assert [opened(each).width for each in built.images] == [16, 128]


def test_a_directx_normal_map_of_an_obj_is_flipped_once_in_the_glb_and_once_in_the_dds(tmp_path):
    corners = "v 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nvt 1 0\nvt 0 1\nusemtl m\nf 1/1 2/2 3/3"
    mtl = "newmtl m\nnorm wall_Normal_DirectX.png"
    files = {"a.obj": "mtllib a.mtl\n" + corners, "a.mtl": mtl}
    cooking.write(tmp_path / "art", files | {"wall_Normal_DirectX.png": encoded(BUMPS)})
    cooking.build(tmp_path / "art", tmp_path / "out")
    in_glb = np.asarray(opened(image_files(tmp_path / "out" / "a.obj.glb")[0]))
    in_dds = decode((tmp_path / "out" / "wall_Normal_DirectX.png.dds").read_bytes())[0]
    for texels in (in_glb, in_dds):
        assert psnr(texels[..., :2], np.dstack([BUMPS[..., 0], 255 - BUMPS[..., 1]])) > 40


def test_webp_is_lossy_for_a_photograph_and_exact_for_pixel_art_and_alpha(tmp_path):
    art = np.random.default_rng(0).integers(0, 4, (32, 32, 3), np.uint8) * 80
    color = np.dstack([COLOR, photo(128, seed=3)[..., 0]])
    slots = {"baseColorTexture": encoded(color), "emissiveTexture": encoded(art)}
    nearest = {"emissiveTexture": {"magFilter": 9728}}
    built = Built(
        tmp_path, 'mesh.image_format = "webp"', alpha_mode="BLEND", samplers=nearest, **slots
    )
    assert [opened(each).format for each in built.images] == ["WEBP", "WEBP"]
    assert "EXT_texture_webp" in built.json["extensionsRequired"]
    lossy, exact = (np.asarray(opened(each)) for each in built.images)
    assert np.array_equal(exact, art) and np.array_equal(lossy[..., 3], color[..., 3])
    assert 34 < psnr(lossy, color) == pytest.approx(built.entry["images"][0]["psnr"], abs=0.02)
    assert len(built.images[0]) < len(slots["baseColorTexture"]) / 2
    built.assert_sound()


@pytest.mark.parametrize(("format", "kind"), [("webp", "WEBP"), ("smallest", "JPEG")])
def test_fine_normals_never_get_half_resolution_colour(tmp_path, format, kind):
    grain = np.random.default_rng(0).integers(-25, 25, (128, 128, 3))
    rough = (BUMPS * [0.7, 0.7, 1] + grain * [1, 1, 0] + [38, 38, 0]).astype(np.uint8)
    built = Built(tmp_path, f'mesh.image_format = "{format}"', normalTexture=encoded(rough))
    assert opened(built.images[0]).format == kind
    assert psnr(np.asarray(opened(built.images[0])), rough) >= 34
    built.assert_sound()


def test_min_psnr_sets_the_quality(tmp_path):
    found = []
    for floor in (36, 44, 99):
        settings = f'mesh.image_format = "webp"\ntexture.min_psnr = {floor}'
        [file] = Built(tmp_path, settings, baseColorTexture=encoded(COLOR)).images
        assert psnr(np.asarray(opened(file)), COLOR) >= floor
        found.append(len(file))
    assert found == sorted(set(found))


@given(st.integers(1, 40), st.integers(1, 40), st.tuples(*[st.integers(0, 255)] * 4))
def test_fitting_colour_to_half_resolution_leaves_a_flat_image_as_it_is(width, height, color):
    flat = np.full((height, width, 4), color, np.uint8)
    assert np.array_equal(for_half_resolution(flat), flat)


def test_fitting_colour_to_half_resolution_lowers_webps_error():
    waves = 128 + 70 * np.sin(np.indices((64, 64)) * 0.9)
    texels = np.dstack([*waves, np.full((64, 64), 200)]).astype(np.uint8)
    plain, fitted = (
        psnr(np.asarray(opened(encoded(each, "WEBP", quality=90))), texels)
        for each in (texels, for_half_resolution(texels))
    )
    assert fitted > plain + 1


def test_dds_is_the_same_file_in_the_glb_as_beside_it(tmp_path):
    built = Built(tmp_path, 'mesh.image_format = "dds"', baseColorTexture=encoded(COLOR))
    assert built.images == [(built.out / "a.glb.image0.dds").read_bytes()]
    assert built.json["textures"] == [{"extensions": {"MSFT_texture_dds": {"source": 0}}}]
    assert built.entry["metrics"]["texture_bytes"]["after"] == len(built.images[0]) - 148
    assert psnr(decode(built.images[0])[0][..., :3], COLOR) > 40
    built.assert_sound()


def test_ktx2_is_etc1s_for_colour_and_uastc_for_normals_with_whole_blocks_and_mips(tmp_path):
    settings = f"mesh.image_format = 'ktx2'\ntexture.basis_path = '{engines.basisu()}'"
    slots = {
        "baseColorTexture": encoded(photo(126, 50, channels=4)),
        "normalTexture": encoded(BUMPS),
    }
    built = Built(tmp_path, settings, alpha_mode="BLEND", **slots)
    # Width, height, mips and supercompression: BasisLZ is 1, and zstd 2.
    headers = [struct.unpack_from("<2I12x2I", each, 20) for each in built.images]
    assert headers == [(128, 52, 8, 1), (128, 128, 8, 2)]
    assert all(30 < image["psnr"] < 99 for image in built.entry["images"])
    built.assert_sound()


def test_ktx2_without_a_program_fails_and_says_what_to_install(tmp_path):
    settings = 'mesh.image_format = "ktx2"\ntexture.basis_path = "tools/basisu"'
    built = Built(tmp_path, settings, code=1, baseColorTexture=encoded(COLOR))
    assert "tools/basisu was not found" in str(built.result["diagnostics"])


def test_an_image_of_two_roles_stays_png_where_one_texture_could_not_serve_both(tmp_path):
    png = encoded(COLOR)
    built = Built(tmp_path, 'mesh.image_format = "dds"', baseColorTexture=png, occlusionTexture=png)
    assert built.images == [png] and "no one texture" in str(built.entry["diagnostics"])


def test_a_damaged_image_costs_a_warning_and_not_the_model(tmp_path):
    cut = encoded(COLOR)[:500]
    built = Built(tmp_path, 'mesh.image_format = "webp"', baseColorTexture=cut)
    assert built.images == [cut] and "damaged" in str(built.result["diagnostics"])


def test_a_png_fallback_is_the_source_of_the_new_format_and_is_then_dropped(tmp_path):
    path = panel(
        tmp_path / "a.glb",
        baseColorTexture=encoded(COLOR),
        emissiveTexture=encoded(COLOR, "WEBP", quality=1),
    )
    glb = Glb(path.read_bytes())
    glb.json["textures"] = [{"source": 0, "extensions": {"EXT_texture_webp": {"source": 1}}}] * 2
    glb.json |= {
        "extensionsUsed": ["EXT_texture_webp"],
        "buffers": [{"uri": "b.bin", "byteLength": len(glb.binary)}],
    }
    files = {"b.gltf": json.dumps(glb.json), "b.bin": bytes(glb.binary)}
    cooking.write(tmp_path / "art", files | {"assetkiln.toml": 'mesh.image_format = "webp"'})
    cooking.build(tmp_path / "art", tmp_path / "out")
    first, second = image_files(tmp_path / "out" / "b.gltf.glb")
    assert first == second and psnr(np.asarray(opened(first)), COLOR) > 36
    assert validator_errors([tmp_path / "out" / "b.gltf.glb"]) == {}
    assert cooking.run("verify", tmp_path / "art", "-o", tmp_path / "out").returncode == 0


def test_shared_images_are_stored_once_whether_embedded_or_named(tmp_path):
    art, out, atlas = tmp_path / "art", tmp_path / "out", encoded(COLOR)
    cooking.write(art, {"atlas.png": atlas, "assetkiln.toml": 'mesh.images = "shared"'})
    names = ["a.glb", "props/b.glb", "props/café 1/c.glb"]
    for name, image in zip(names, ["atlas.png", atlas, atlas], strict=True):
        panel(art / name, baseColorTexture=image)
    cooking.build(art, out)
    assert sorted(path.suffix for path in out.glob("shared/*")) == [".dds", ".png"]
    for name in names:
        assert image_files(out / name) == [atlas] and (out / name).stat().st_size < 2000
    assert validator_errors([out / name for name in names]) == {}
    assert cooking.run("verify", art, "-o", out).returncode == 0


def test_equal_images_in_many_models_are_encoded_once(tmp_path):
    """The program is a script that counts its runs."""
    log, script = tmp_path / "log", tmp_path / "basisu"
    script.write_text(
        f'#!{needs.program("sh")}\necho "$@" >>"{log}"\nexec "{engines.basisu()}" "$@"'
    )
    script.chmod(0o755)
    for number in range(6):
        panel(tmp_path / "art" / f"{number}.glb", normalTexture=encoded(BUMPS))
    settings = f"mesh.image_format = 'ktx2'\ntexture.basis_path = '{script}'"
    cooking.write(tmp_path / "art", {"assetkiln.toml": settings})
    cooking.build(tmp_path / "art", tmp_path / "out", "-j", "2")
    assert log.read_text().count("-uastc ") == 1


@pytest.mark.parametrize("fault", ["another picture", "not resized", "not declared"])
def test_verify_catches_a_wrong_image(tmp_path, fault):
    def cook(texels, size=64):
        path = panel(tmp_path / "a.glb", baseColorTexture=encoded(texels))
        project = cooking.Project(others={"texture": TextureSettings(max_size=size)})
        options = {"project": project, "image_format": "webp", "texture_files": False}
        return cooking.cook(mesh.STEP, path, **options), options

    wrong, _ = cook(COLOR[::-1]) if fault == "another picture" else cook(COLOR, 128)
    right, options = cook(COLOR)
    cooking.verify(mesh.STEP, tmp_path / "a.glb", right, **options)
    data = bytes(wrong.read("a.glb"))
    if fault == "not declared":
        data = bytes(right.read("a.glb")).replace(b"extensionsRequired", b"extensionsRequirex")
    with pytest.raises(AssetError, match=r"image 0|extensionsRequired"):
        cooked = Cooked(right.record, lambda path: memoryview(data))
        cooking.verify(mesh.STEP, tmp_path / "a.glb", cooked, **options)


def test_a_ktx2_that_a_gltf_names_without_its_extension_gains_it(tmp_path):
    settings = f"mesh.image_format = 'ktx2'\ntexture.basis_path = '{engines.basisu()}'"
    [ktx2] = Built(tmp_path / "first", settings, baseColorTexture=encoded(COLOR)).images
    cooking.write(tmp_path / "art", {"wall.ktx2": ktx2})
    built = Built(tmp_path, baseColorTexture="wall.ktx2")
    assert built.images == [ktx2] and "KHR_texture_basisu" in built.json["extensionsRequired"]
    assert built.entry["metrics"]["texture_bytes"]["after"] == pytest.approx(
        WITH_MIPS / 4, rel=0.01
    )
    built.assert_sound()


def test_a_block_format_for_the_dds_costs_the_glbs_image_nothing(tmp_path):
    color = photo(128, channels=4)
    settings = 'mesh.image_format = "webp"\ntexture.format = "bc5"'
    built = Built(tmp_path, settings, alpha_mode="BLEND", baseColorTexture=encoded(color))
    assert psnr(np.asarray(opened(built.images[0])), color) > 34
