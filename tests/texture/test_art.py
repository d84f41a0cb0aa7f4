"""Ordinary art under default settings: what must be exact, what a name may say, and the floor."""

import io
import unicodedata
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
from PIL import Image, ImageDraw

from assetkiln.errors import AssetError
from assetkiln.model import Cooked
from support import cooking
from support.gltf import Builder
from support.textures import Built, decode, encoded, normal_map, photo

FAULTS = Path(__file__).parent / "faults"
SURFACE = [{"slot": "baseColorTexture"}]


def fault(name):
    return np.asarray(Image.open(FAULTS / name))


def sprites(side=96, colors=14):
    """Runs of a few colours, on clear black."""
    rng = np.random.default_rng(side)
    palette = np.hstack([rng.integers(0, 256, (colors, 3)), np.full((colors, 1), 255)])
    palette[:3] = 0
    picks = rng.integers(0, colors, (side, side // 3 + 1)).repeat(3, axis=1)[:, :side]
    return palette[picks].astype(np.uint8)


def dialog():
    """Smooth-edged shapes and text over a gradient, opaque and of many colours."""
    image = Image.fromarray(photo(4, 768, seed=3)).resize((1280, 768), Image.NEAREST)
    image = image.crop((0, 0, 1, 768)).resize((1280, 768))
    draw = ImageDraw.Draw(image)
    for n, color in enumerate(("#d33", "#2a6", "#fc0")):
        draw.rounded_rectangle((90, 60 + 230 * n, 1100, 230 + 230 * n), 50, color, "white", 9)
        draw.text((150, 80 + 230 * n), "Start a new game", "navy", font_size=110)
    return np.asarray(image.reduce(4))


def gradient_swatches():
    rng = np.random.default_rng(1)
    ends = rng.integers(0, 256, (2, 1, 26, 3))
    share = np.linspace(0, 1, 128)[:, None, None]
    return (ends[0] * share + ends[1] * (1 - share)).repeat(5, axis=1)[:, :128].astype(np.uint8)


def rings(side=128):
    """The distance to the outlines of some rings."""
    y, x = np.indices((side, side)) % 43 - 21.3
    return ((4 - np.abs(np.hypot(x, y) - 11)) * 24 + 128).clip(0, 255).astype(np.uint8)


def corners(side=96):
    """A multi-channel field of turned squares, each of whose sides is held by two channels."""
    y, x = np.indices((side, side)) % 24 - 11.6
    u, v = 0.8 * x + 0.6 * y, 0.8 * y - 0.6 * x
    sides = np.stack([6 - u, 6 - v, 6 + u, 6 + v])
    holders = ([0, 1, 3], [1, 2, 3], [0, 2])
    planes = [sides[held].min(axis=0) for held in holders]
    return (np.dstack(planes) * 64 + 128).clip(0, 255).astype(np.uint8)


def hills(side):
    y, x = np.indices((side, side)) / side
    return np.sin(7 * x + 3 * y * y) * np.cos(5 * y) / 2 + 0.5


def assert_exact(built, texels):
    texels = np.atleast_3d(texels)
    top = built.mips[0]
    assert top.shape[:2] == texels.shape[:2]
    assert np.array_equal(top[..., : texels.shape[2]], texels)
    assert built.details["exact"] and not built.warnings
    built.verify()


def assert_verify_refuses(tmp_path, built, **settings):
    """What those settings build must not pass for what the defaults give."""
    name = built.path.name
    harmed = Built(tmp_path, built.path.read_bytes(), name, **settings)
    with pytest.raises(AssetError):
        built.verify(harmed.cooked)


EXACT = {
    "pixel art": (fault("shelf.png"), []),
    "a sprite sheet": (sprites(), []),
    "a sprite sheet on a model": (sprites()[..., :3], SURFACE),
    "a photograph, sampled unfiltered": (photo(), [SURFACE[0] | {"nearest": True}]),
    "gradient swatches": (gradient_swatches(), SURFACE),
    "a dialog": (dialog(), []),
    "a badge": (fault("badge.png"), []),
    "a painted icon": (np.dstack([photo(48), (rings(48) > 128) * np.uint8(255)]), []),
    "stripes of an odd size": (fault("ui.png"), []),
    "a sign of 16x15": (photo(16, 15), []),
    "a picture of an odd size": (photo(130, 75), []),
}


@pytest.mark.parametrize(("texels", "uses"), EXACT.values(), ids=EXACT)
def test_art_comes_out_exact_at_its_own_size(tmp_path, texels, uses):
    built = Built(tmp_path, texels, uses=uses)
    assert_exact(built, texels)
    assert built.details["format"] == "R8G8B8A8_UNORM_SRGB"
    assert_verify_refuses(tmp_path, built, format="compressed")


def test_verify_finds_one_wrong_step_in_an_exact_image(tmp_path):
    for texels in (sprites(), (hills(33) * 65535).astype(np.uint16)):
        built = Built(tmp_path, texels)
        damaged = bytearray(built.dds)
        damaged[400] ^= 1
        with pytest.raises(AssetError, match="not the source's"):
            built.verify(Cooked(built.record, lambda path, damaged=damaged: memoryview(damaged)))


@pytest.mark.parametrize("uses", [[], SURFACE])
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_surfaces_and_pictures_stay_compressed(tmp_path, uses, channels):
    built = Built(tmp_path, photo(128, channels=channels).squeeze(), uses=uses)
    assert built.details["format"] == "BC7_UNORM_SRGB" and "exact" not in built.details


def test_a_large_checkerboard_is_exact_in_blocks(tmp_path):
    board = np.uint8([[200, 31, 7], [8, 90, 255]])[(np.indices((512, 512)) // 64).sum(axis=0) % 2]
    built = Built(tmp_path, board)
    assert_exact(built, board)
    assert built.details["format"] == "BC7_UNORM_SRGB"


def test_a_models_sampler_reaches_its_image(tmp_path):
    source, builder = tmp_path / "art", Builder()
    cooking.write(source, {"near.png": encoded(photo()), "far.png": encoded(photo())})
    for name, filter in (("near.png", 9728), ("far.png", 9729)):
        image, sampler = builder.add("images", uri=name), builder.add("samplers", magFilter=filter)
        texture = builder.add("textures", source=image, sampler=sampler)
        material = builder.add("materials", emissiveTexture={"index": texture})
        points = np.eye(3).tolist()
        uvs = [point[:2] for point in points]
        builder.place(builder.primitive(points, TEXCOORD_0=uvs, material=material))
    builder.save(source / "signs.gltf")
    cooking.build(source, tmp_path / "out")
    assets = cooking.manifest(tmp_path / "out")
    assert [assets[name].get("exact") for name in ("near.png", "far.png")] == ["pixel art", None]


@pytest.mark.parametrize(
    ("name", "texels"),
    [
        ("font-msdf.png", fault("font-msdf.png")),
        ("glyphs.png", corners()),
        ("glyphs.png", rings()),
        ("title_sdf.png", photo(channels=1)[..., 0]),
    ],
)
def test_a_distance_field_is_linear_and_exact(tmp_path, name, texels):
    built = Built(tmp_path, texels, name)
    assert_exact(built, texels)
    assert built.details["exact"] == "distance field" and "SRGB" not in built.details["format"]
    assert_verify_refuses(tmp_path, built, role="color")


def test_a_round_glow_is_no_distance_field(tmp_path):
    glow = (255 - np.hypot(*np.indices((64, 64)) - 31.5) * 8).clip(0).astype(np.uint8)
    assert Built(tmp_path, glow).details["role"] == "color"


@pytest.mark.parametrize(
    ("name", "heights"),
    [
        ("terrain_height.png", (hills(129) * 65535).astype(np.uint16)),
        ("island.png", (hills(64) * 65535).astype(np.uint16)),
        ("island.png", (hills(129) * 255).astype(np.uint8)),
        ("island_heightmap.png", (hills(64) * 255).astype(np.uint8)),
        ("island.tif", np.float32(hills(33))),
        ("island.tif", np.float32(hills(32) * 9e5 - 0.004)),
        ("wall_disp.tif", np.float16(hills(32))),
    ],
)
def test_a_height_field_keeps_every_level_and_texel(tmp_path, name, heights):
    built = Built(tmp_path, imagecodecs.tiff_encode(heights), name)
    assert_exact(built, heights)
    assert built.details["exact"] == "height field"
    assert_verify_refuses(tmp_path, built, format="bc4")


def test_heights_of_32_bits_and_those_in_a_materials_slot_keep_their_levels(tmp_path):
    metres = np.uint32(hills(32) * 8848)
    top = Built(tmp_path, imagecodecs.tiff_encode(metres), "alps.tif").mips[0]
    assert np.array_equal(top[..., 0] * 2**32, metres)
    heights = np.uint16(hills(32) * 65535)
    assert_exact(Built(tmp_path, heights, uses=[{"slot": "displacementTexture"}]), heights)


def test_a_roughness_map_of_sixteen_bits_is_still_a_surface(tmp_path):
    rough = (hills(64) * 65535).astype(np.uint16)
    assert Built(tmp_path, rough, "wall_roughness.png").details["format"] == "BC4_UNORM"


@pytest.mark.parametrize("format", ["bc7", "bc3"])
@pytest.mark.parametrize("texels", [fault("badge.png"), np.dstack([photo(128), rings()])])
def test_opaque_and_clear_texels_stay_so_in_a_named_format(tmp_path, format, texels):
    built = Built(tmp_path, texels, format=format)
    ends = texels[..., 3] % 255 == 0
    assert built.details["format"].startswith(format.upper())
    assert np.array_equal(built.mips[0][ends, 3], texels[ends, 3])


def test_verify_finds_an_opaque_texel_that_is_254(tmp_path):
    texels = np.dstack([photo(), np.full((64, 64), 255, np.uint8)])
    texels[-1, -1, 3] = 9
    built = Built(tmp_path, texels, format="bc7")
    texels[0, 0, 3] = 254
    near = Built(tmp_path, texels, "near.png", format="bc7")
    with pytest.raises(AssetError, match="wholly opaque"):
        built.verify(Cooked(built.record, lambda path: memoryview(near.dds)))


PLAINLY_COLOURED = """camión.png jabón.png albedo_marrón.png cartón_01.png größe_ñ.png compass_N.png
    gas_mask.png hero_left_arm.png enemy_normal.png hero_walk_n.png speed_bump.png sea_rough.png
    water_flow.png T_Shirt_M.png"""


@pytest.mark.parametrize(
    "name", [*PLAINLY_COLOURED.split(), unicodedata.normalize("NFD", "león.png")]
)
def test_a_name_does_not_overrule_plainly_coloured_texels(tmp_path, name):
    for texels in (fault("truck.png"), fault("soap.png"), fault("compass_N.png"), photo()):
        built = Built(tmp_path, texels, name)
        assert built.details["role"] == "color"
        assert np.abs(built.mips[0][..., :3] - texels).max() < 16
    assert_verify_refuses(tmp_path, built, role="normal")


def test_a_name_holds_where_texels_or_siblings_agree(tmp_path):
    def role(texels, name):
        return Built(tmp_path, texels, name).details["role"]

    packed = np.dstack([photo(seed=1)[..., :1], photo(seed=2)[..., :1], np.zeros((64, 64), "u1")])
    assert role(photo(channels=1)[..., 0], "gas_mask.png") == "data"
    assert role(packed, "crate_arm.png") == "data"
    assert role(normal_map(), "hero_walk_n.png") == "normal"
    assert role(photo(), "Rock_Mask_2k.png") == "color"
    (tmp_path / "Rock_Diffuse_2k.jpg").touch()
    assert role(photo(), "Rock_Mask_2k.png") == "data"


def test_a_sibling_that_appears_rebuilds_the_image(tmp_path):
    source, out = tmp_path / "art", tmp_path / "out"
    for name, role in (("rock_mask.png", "color"), ("rock_albedo.png", "data")):
        cooking.write(source, {name: encoded(photo())})
        cooking.build(source, out)
        assert cooking.manifest(out)["rock_mask.png"]["role"] == role


@pytest.mark.parametrize(
    "name", ["wall_Normal_DirectX.png", "wall_nor_dx_2k.png", "W_NormalDX.png"]
)
def test_a_directx_normal_map_is_turned_to_y_up(tmp_path, name):
    for texels in (fault("wall_Normal_DirectX.png"), normal_map()):
        built = Built(tmp_path, texels, name, [{"slot": "normalTexture"}])
        assert np.abs(built.mips[0][..., 1] - (255 - texels[..., 1])).max() <= 3
        assert "green flipped" in built.details["changes"]
    assert_verify_refuses(tmp_path, built, flip_green=False)
    by_rule = Built(tmp_path, texels, name, flip_green=True)  # as projects had to ask before
    assert np.abs(by_rule.mips[0][..., 1] - (255 - texels[..., 1])).max() <= 3


def test_a_models_directx_normal_map_is_y_up_in_the_dds(tmp_path):
    names = ("a.obj", "a.mtl", "wall_Normal_DirectX.png")
    cooking.write(tmp_path / "art", {name: (FAULTS / name).read_bytes() for name in names})
    cooking.build(tmp_path / "art", tmp_path / "out")
    (slots,) = cooking.manifest(tmp_path / "out")["a.obj"]["material_textures"]
    top = decode((tmp_path / "out" / slots["normalTexture"]).read_bytes())[0]
    assert np.abs(top[..., 1] - (255 - fault(names[2])[..., 1])).max() <= 3


@pytest.mark.parametrize("hidden", ["dark", "partly black"])
def test_colour_under_zero_smoothness_is_kept(tmp_path, hidden):
    texels = np.dstack([photo(256), photo(256, seed=5)[..., :1]])
    texels[:, :128, 3] = 0
    if hidden == "dark":
        texels[:, :128, :3] //= 40
    else:
        texels[:180, :128] = 0
    built = Built(tmp_path, texels)
    assert np.abs(built.mips[0] - texels).max() < 16
    assert np.abs(built.mips[2][-8:, :30, :3].mean() - texels[-32:, :120, :3].mean()) < 1
    assert_verify_refuses(tmp_path, built, alpha="opacity")


def test_smoothness_does_not_weight_the_mips(tmp_path):
    texels = np.uint8([[200, 0, 0, 10], [0, 0, 200, 250]])[np.indices((8, 8))[0] % 2]
    red, _, blue, _ = Built(tmp_path, texels).mips[1][0, 0]
    assert red == blue


def test_one_bad_block_takes_a_texture_to_a_format_that_loses_less(tmp_path):
    texels = photo(256)
    texels[100:104, 40:44] = np.random.default_rng(0).integers(0, 256, (4, 4, 3))
    built = Built(tmp_path, texels, uses=SURFACE)
    assert_exact(built, texels)
    assert built.details["exact"] == "error"
    named = Built(tmp_path, texels, uses=SURFACE, format="bc7")
    assert named.details["format"] == "BC7_UNORM_SRGB" and named.details["psnr"][0] > 40
    with pytest.raises(AssetError, match="below the floor"):
        built.verify(named.cooked)


def test_noise_takes_a_format_that_loses_less(tmp_path):
    noise = np.random.default_rng(0).integers(80, 170, (64, 64, 3), np.uint8)
    assert_exact(Built(tmp_path, noise, uses=SURFACE), noise)


@pytest.mark.parametrize(
    ("options", "level", "sizes"),
    [
        ({"uses": SURFACE}, "advice", "126x50 to 128x52"),
        ({"format": "bc7"}, "warning", "126x50 to 128x52"),
        ({"max_size": 64}, "advice", "126x50 to 64x28"),
    ],
)
def test_a_change_of_size_is_said(tmp_path, options, level, sizes):
    built = Built(tmp_path, photo(126, 50), **options)
    assert sizes in cooking.said(built.record, level) and "resized" in built.details["changes"]


def test_shrinking_what_should_be_exact_is_a_warning(tmp_path):
    assert "blurs pixel art" in Built(tmp_path, sprites(), max_size=32).warnings


@pytest.mark.parametrize("format", ["PNG", "WEBP", "TIFF"])
def test_frames_and_pages_that_are_left_out_get_a_warning(tmp_path, format):
    first, second = (Image.fromarray(photo(16, seed=seed)) for seed in range(2))
    assert not Built(tmp_path, encoded(first, format)).warnings
    several = encoded(first, format, save_all=True, append_images=[second])
    assert "only the first" in Built(tmp_path, several).warnings


def test_a_bigtiff_is_an_image_to_models_and_textures_alike(tmp_path):
    source = tmp_path / "art"
    big = imagecodecs.tiff_encode(photo(), bigtiff=True)
    shape = "mtllib a.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nusemtl m\nf 1/1 2/1 3/1\n"
    files = {"a.obj": shape, "a.mtl": "newmtl m\nmap_Kd ../shared/wall.tif\n"}
    cooking.write(source, files | {"../shared/wall.tif": big})
    cooking.build(source, tmp_path / "out", "--allow", tmp_path / "shared")
    (entry,) = cooking.manifest(tmp_path / "out")["a.obj"]["textures"]
    got = np.asarray(Image.open(io.BytesIO((tmp_path / "out" / entry["dds"]).read_bytes())))
    assert np.abs(got[..., :3].astype(int) - photo()).max() < 16
