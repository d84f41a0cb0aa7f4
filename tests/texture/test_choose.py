import imagecodecs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from assetkiln.texture.roles import role_of_name
from support.textures import Built, decode, normal_map, photo

BUMPS = np.vstack([normal_map(), normal_map() ^ np.uint8([255, 255, 0])])  # level on the whole
GREY = photo(channels=1)[..., 0]


def slots(*names):
    return [{"slot": name + "Texture"} for name in names]


def floats(values):
    values = np.asarray(values, np.float32)
    return imagecodecs.tiff_encode(values, photometric="rgb" if values.ndim == 3 else "minisblack")


@pytest.mark.parametrize(
    ("role", "names"),
    [
        ("color", "wall_albedo.png rough_wood_diff_2k.jpg Wall_BaseColor.1001.png"),
        (
            "normal",
            "wall_normal.png T_Wall_N.TGA wall_nor_gl_4k.exr Wall_NormalGL.png normalmap.png",
        ),
        ("data", "wall_orm.png wall_rough.jpg Wall_AO.png rough.png wall_metallicRoughness.png"),
        (None, "abnormal.png chaos.png n.png rough_wood.png normal/wall.png"),
    ],
)
def test_a_name_gives_a_role(role, names):
    assert {name: role_of_name(name) for name in names.split()} == dict.fromkeys(
        names.split(), role
    )


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("a.png", {}, ("color", "default", "BC7_UNORM_SRGB")),
        ("a_normal.png", {}, ("normal", "name", "BC5_UNORM")),
        ("a_normal.png", {"uses": slots("emissive")}, ("color", "material", "BC7_UNORM_SRGB")),
        ("a.png", {"uses": slots("clearcoatNormal")}, ("normal", "material", "BC5_UNORM")),
        ("a.png", {"uses": slots("normal"), "role": "data"}, ("data", "rule", "BC7_UNORM")),
        ("a.png", {"role": "hdr"}, ("hdr", "rule", "BC6H_UF16")),
        ("a.png", {"format": "bc1"}, ("color", "default", "BC1_UNORM_SRGB")),
        ("a_orm.png", {"format": "bc3"}, ("data", "name", "BC3_UNORM")),
        ("a.png", {"format": "uncompressed"}, ("color", "default", "R8G8B8A8_UNORM_SRGB")),
    ],
)
def test_a_rule_beats_a_material_which_beats_a_name(tmp_path, name, options, expected):
    built = Built(tmp_path, normal_map(16), name, **options)
    assert tuple(built.details[key] for key in ("role", "role_from", "format")) == expected
    assert not built.warnings
    built.verify()


@pytest.mark.parametrize(
    ("name", "uses", "format"),
    [
        ("a_ao.png", [], "BC4_UNORM"),
        ("a.png", slots("occlusion"), "BC4_UNORM"),
        ("a.png", slots("occlusion", "metallicRoughness"), "BC7_UNORM"),
        ("a_orm.png", [], "BC7_UNORM"),
        ("a.png", [], "BC7_UNORM_SRGB"),
    ],
)
def test_grey_becomes_bc4_only_where_just_red_is_read(tmp_path, name, uses, format):
    assert Built(tmp_path, np.dstack([GREY] * 3), name, uses).details["format"] == format


def test_one_coloured_texel_keeps_data_out_of_bc4(tmp_path):
    texels = np.zeros((512, 512, 3), np.uint8)
    texels[301, 302, 1] = 200
    assert (
        Built(tmp_path, texels, role="data", format="compressed").details["format"] == "BC7_UNORM"
    )


def test_an_image_used_as_colour_and_as_data_is_built_as_both(tmp_path):
    board = (np.indices((8, 8)).sum(axis=0) % 2 * 255).astype(np.uint8)
    built = Built(tmp_path, board, uses=slots("baseColor", "occlusion"))
    (variant,) = built.details["variants"]
    assert (variant["dds"], variant["format"]) == ("image.png.data.dds", "BC4_UNORM")
    assert built.mips[-1][0, 0, 0] == 188
    assert decode(bytes(built.cooked.read(variant["dds"])))[-1].item() == 128
    assert "image.png.data.dds" in built.warnings and "occlusionTexture" in built.warnings
    built.verify()


def test_a_slot_that_reads_only_alpha_shares_a_colour_texture(tmp_path):
    built = Built(tmp_path, photo(channels=4), uses=slots("sheenColor", "sheenRoughness"))
    assert "variants" not in built.details
    assert (built.details["role"], built.details["alpha"]) == ("color", "custom")


def test_an_unnamed_normal_map_is_built_as_one_and_a_lilac_is_not(tmp_path):
    details = Built(tmp_path, BUMPS).details
    assert (details["role"], details["role_from"]) == ("normal", "content")
    for lilac in (np.full((8, 8, 3), (128, 128, 255)), photo() // 16 + (140, 140, 235)):
        assert Built(tmp_path, lilac.astype(np.uint8)).details["role"] == "color"


def test_a_height_map_in_a_normal_slot_is_not_mangled(tmp_path):
    built = Built(tmp_path, GREY, uses=slots("normal"))
    assert "height map" in built.warnings
    assert np.abs(built.mips[0][..., 0] - GREY).mean() < 1


def test_normals_that_bc5_cannot_hold_become_bc7(tmp_path):
    with_height = np.dstack([normal_map(), GREY])
    both_ways = normal_map()
    both_ways[:32, :, 2] = 255 - both_ways[:32, :, 2]
    for texels in (with_height, both_ways):
        built = Built(tmp_path, texels, "a_normal.png")
        assert built.details["format"] == "BC7_UNORM"
        assert np.abs(built.mips[0][..., : texels.shape[2]] - texels).mean() < 2


def test_a_quality_floor_takes_bc1_only_where_it_measures_well_enough(tmp_path):
    reached = Built(tmp_path, photo(), format="bc1").details["psnr"][0]
    for floor, format in ((reached, "BC1_UNORM_SRGB"), (reached + 0.1, "BC7_UNORM_SRGB")):
        built = Built(tmp_path, photo(), min_psnr=floor)
        assert (built.details["format"], built.warnings) == (format, "")
        built.verify()
    assert Built(tmp_path, photo(channels=4), min_psnr=1).details["format"] == "BC7_UNORM_SRGB"
    assert "below 80" in Built(tmp_path, photo(), min_psnr=80).warnings


@pytest.mark.parametrize(
    ("channels", "options", "words"),
    [
        (4, {"format": "bc1"}, "soft alpha"),
        (4, {"format": "bc1", "alpha": "data"}, "cannot hold its alpha"),
        (3, {"format": "bc4"}, "only red"),
        (3, {"format": "bc5"}, "red and green"),
        (3, {"role": "normal"}, "unit vectors"),
    ],
)
def test_a_setting_that_loses_something_says_so(tmp_path, channels, options, words):
    assert words in Built(tmp_path, photo(channels=channels) // 4 + 96, **options).warnings


def test_wild_hdr_values_are_repaired_and_do_not_spread(tmp_path):
    light = np.full((32, 32, 3), 2.0)
    light[0, 0], light[0, 8], light[8, 0], light[16, 16] = np.nan, np.inf, -np.inf, -3
    built = Built(tmp_path, floats(light), "sky.tif")
    assert built.details["format"] == "BC6H_UF16"
    assert "9 values were NaN" in built.warnings and "Negative values" in built.warnings
    options = {"role": "hdr", "format": "uncompressed"}
    mips = Built(tmp_path, floats(light), "sky.tif", **options).mips
    assert all(np.isfinite(mip).all() and mip.min() >= 0 for mip in mips)
    assert mips[0][0, [0, 8, 9], 0].tolist() == [0, 65504, 2]


def test_a_signed_field_keeps_its_sign(tmp_path):
    field = np.linspace(-4, 4, 64).reshape(8, 8)
    built = Built(tmp_path, floats(field), "field.tif")
    assert built.details["format"] == "R32_FLOAT"
    assert np.array_equal(built.mips[0][..., 0], field.astype(np.float32))


@pytest.mark.parametrize("scale", [(255, 0), (127.5, 1)])
def test_float_normals_may_be_signed_or_not(tmp_path, scale):
    source = normal_map()
    built = Built(tmp_path, floats(source / scale[0] - scale[1]), "a_normal.tif")
    assert np.abs(built.mips[0] - source)[..., :2].max() <= 3 and not built.warnings


def test_sixteen_bits_survive_when_uncompressed(tmp_path):
    heights = np.arange(35, dtype=np.uint16).reshape(5, 7) * 1801
    built = Built(tmp_path, heights, "a_height.png", format="uncompressed")
    assert np.array_equal(built.mips[0][..., 0], heights)


@settings(max_examples=250)
@given(
    st.tuples(st.integers(1, 21), st.integers(1, 21), st.integers(1, 4)),
    st.sampled_from(["u1", "u2", "f2", "f4"]),
    st.fixed_dictionaries(
        {},
        optional={
            "role": st.sampled_from(["color", "normal", "data", "hdr"]),
            "format": st.sampled_from(["bc1", "bc3", "bc4", "bc5", "bc6h", "bc7", "uncompressed"]),
            "alpha": st.sampled_from(["opacity", "none"]),
            "alpha_cutoff": st.sampled_from([0.001, 0.5, 1]),
            "max_size": st.integers(4, 12),
            "min_psnr": st.just(20),
            "mips": st.just(False),
            "premultiply": st.just(True),
            "flip_green": st.just(True),
        },
    ),
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_any_image_builds_and_verifies_under_any_settings(tmp_path, shape, dtype, options):
    steps = np.random.default_rng(sum(shape)).integers(0, 5, shape) / 4
    texels = (steps * np.iinfo(dtype).max if "u" in dtype else steps * 3 - 1).astype(dtype)
    space = "rgb" if shape[2] > 2 else "minisblack"
    texels = texels[..., 0] if shape[2] == 1 else texels
    file = imagecodecs.tiff_encode(texels, photometric=space, planarconfig="contig")
    built = Built(tmp_path, file, **options)
    built.verify()
    height, width = built.mips[0].shape[:2]
    assert max(width, height) <= options.get("max_size", 60)
    assert not built.details["format"].startswith("BC") or width % 4 == height % 4 == 0
    assert all(np.isfinite(mip).all() for mip in built.mips)


@pytest.mark.parametrize(
    ("name", "texels", "role"),
    [
        ("sand_metal.png", photo(channels=1)[..., 0], "data"),
        ("T_Sand_R.png", photo(channels=1)[..., 0], "data"),
        ("floor_metal.png", photo(), "color"),
        ("letter_m.png", photo(channels=1)[..., 0], "color"),
        ("button_normal.png", photo(), "color"),
        ("icon_normal.png", BUMPS, "normal"),
    ],
)
def test_the_texels_settle_a_name_that_reads_two_ways(tmp_path, name, texels, role):
    assert Built(tmp_path, texels, name).details["role"] == role


def test_an_unnamed_normal_map_is_noticed_whatever_lies_under_its_clear_texels(tmp_path):
    decal = np.dstack([BUMPS, np.full(BUMPS.shape[:2], 255, np.uint8)])
    decal[:, 20:] = 0
    assert Built(tmp_path, decal).details["role"] == "normal"


@pytest.mark.parametrize(
    ("name", "shape"),
    [("Palette_baseColor.png", (8, 8)), ("sepia.png", (17, 289)), ("warm_lut.png", (16, 256))],
)
def test_a_palette_or_a_look_up_table_keeps_every_texel(tmp_path, name, shape):
    texels = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    assert np.array_equal(Built(tmp_path, texels, name).mips[0][..., :3], texels)


def test_normals_keep_an_alpha_that_another_slot_reads(tmp_path):
    alpha = photo(channels=1)
    built = Built(tmp_path, np.dstack([normal_map(), alpha]), uses=slots("normal", "specular"))
    assert np.abs(built.mips[0][..., 3:] - alpha).mean() < 3
