import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from assetkiln import srgb
from assetkiln.texture import mips, strips
from assetkiln.texture.resample import resized
from assetkiln.texture.strips import Strips
from support.textures import Built, normal_map, photo

MASK = {"slot": "baseColorTexture", "alpha": "mask", "cutoff": 0.5}


def checkerboard(side=64):
    return (np.indices((side, side)).sum(axis=0) % 2 * 255).astype(np.uint8)


def disc(side=64):
    """Orange on clear black."""
    y, x = np.indices((side, side)) - side / 2 + 0.5
    return ((np.hypot(x, y) < side / 3)[..., None] * [250, 160, 40, 255]).astype(np.uint8)


@pytest.mark.parametrize("format", ["auto", "uncompressed"])
def test_the_last_mip_of_a_checkerboard_is_188(tmp_path, format):
    assert Built(tmp_path, checkerboard(), format=format).mips[-1].tolist() == [[[188] * 3 + [255]]]


def test_data_is_averaged_without_gamma(tmp_path):
    assert Built(tmp_path, checkerboard(), role="data").mips[-1].item() == 128


@pytest.mark.parametrize(("side", "top"), [(250, 252), (745, 748), (1, 4)])
def test_a_top_mip_has_whole_blocks_and_keeps_its_uvs(tmp_path, side, top):
    def ramps(count):
        return (np.indices((count, count)).transpose(1, 2, 0) + 0.5) / count * 255

    source = np.dstack([np.rint(ramps(side)), np.zeros((side, side))]).astype(np.uint8)
    built = Built(tmp_path, source, role="data", format="bc5", effort="fast")
    assert [len(mip) for mip in built.mips] == [top >> n for n in range(top.bit_length())]
    error = built.mips[0][..., :2] - (ramps(top) if side > 1 else 128)
    # Padding would be off by 2 or more along the far edges, and always the same way.
    assert np.abs(error[-1, :, 0].mean()) < 1 and np.abs(error[:, -1, 1].mean()) < 1
    assert np.abs(error).mean() < 1


def test_swatches_keep_their_colours_at_their_centres(tmp_path):
    swatches = np.random.default_rng(0).integers(0, 256, (3, 5, 3), np.uint8)
    built = Built(tmp_path, swatches, uses=[{"slot": "baseColorTexture"}], format="bc7")
    assert np.array_equal(built.mips[0][2::4, 2::4, :3], swatches)


@pytest.mark.parametrize("format", ["bc7", "bc3", "bc1"])
@pytest.mark.parametrize(("spacing", "cutoff"), [(8, 0.5), (5, 0.3), (3, 0.8)])
def test_thin_lines_keep_their_coverage(tmp_path, format, spacing, cutoff):
    lines = np.zeros((128, 128, 4), np.uint8)
    lines[:, ::spacing] = 40, 200, 60, 255
    built = Built(tmp_path, lines, uses=[MASK | {"cutoff": cutoff}], format=format)
    wanted = np.mean(lines[..., 3] > 0)
    for mip in built.mips[:-1]:
        passing = mip[..., 3] >= cutoff * 255
        assert abs(passing.mean() - wanted) <= 0.01 + 0.5 / passing.size
        assert np.abs(mip[passing][:, :3] - [40, 200, 60]).max(initial=0) < 10


def test_a_rule_overrides_the_cutoff_of_a_material(tmp_path):
    assert Built(tmp_path, disc(), uses=[MASK], alpha_cutoff=0.25).details["alpha_cutoff"] == 0.25


def test_keeping_coverage_leaves_solid_and_clear_regions_alone(tmp_path):
    for mip in Built(tmp_path, disc(), alpha_cutoff=0.3, format="uncompressed").mips[:4]:
        assert (mip[0, 0, 3], mip[len(mip) // 2, len(mip) // 2, 3]) == (0, 255)


@pytest.mark.parametrize("side", [64, 50])
@pytest.mark.parametrize(
    "options", [{"format": "bc7"}, {"uses": [MASK]}, {"mips": False, "alpha": "opacity"}]
)
def test_a_cut_out_has_no_dark_fringe(tmp_path, side, options):
    for mip in Built(tmp_path, disc(side), **options).mips:
        assert np.abs(mip[..., :3] - [250, 160, 40]).max() <= 4  # the clear texels too


def test_an_exact_cut_out_keeps_its_clear_texels_and_has_no_fringe_from_afar(tmp_path):
    top, *rest = Built(tmp_path, disc()).mips
    assert np.array_equal(top, disc())
    assert all(np.abs(mip[..., :3] - [250, 160, 40]).max() <= 1 for mip in rest)


def test_clear_texels_take_the_colour_of_the_shape_beside_them(tmp_path):
    atlas = np.zeros((64, 64, 4), np.uint8)
    atlas[:, :16], atlas[:, 32:] = (255, 0, 0, 255), (0, 0, 255, 255)
    top = Built(tmp_path, atlas, format="uncompressed", alpha="opacity").mips[0]
    assert top[9, 16].tolist() == [255, 0, 0, 0] and top[9, 31].tolist() == [0, 0, 255, 0]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"role": "data"},
        {"alpha": "data"},
        {"uses": [{"slot": "specularGlossinessTexture"}]},
        {"uses": [{"slot": "baseColorTexture"}, MASK]},
    ],
)
def test_colour_under_zero_alpha_survives_where_it_may_be_read(tmp_path, options):
    halves = np.empty((32, 32, 4), np.uint8)
    halves[:, :16], halves[:, 16:] = (200, 30, 30, 0), (30, 200, 30, 255)
    for mip in Built(tmp_path, halves, **options).mips[:-1]:
        assert np.abs(mip[0, 0] - [200, 30, 30, 0]).max() <= 4


def test_alpha_that_is_data_does_not_weight_the_colour(tmp_path):
    texels = np.dstack([checkerboard()] * 4)
    assert Built(tmp_path, texels, alpha="data").mips[-1].tolist() == [[[188, 188, 188, 128]]]


def test_premultiplying_happens_in_linear_light(tmp_path):
    built = Built(tmp_path, np.full((8, 8, 4), (255, 255, 0, 128), np.uint8), premultiply=True)
    assert all(mip[0, 0].tolist() == [188, 188, 0, 128] for mip in built.mips)
    assert built.details["alpha"] == "premultiplied" and built.dds[144] == 2


def test_normals_are_unit_length_in_every_mip(tmp_path):
    ridges = np.where(checkerboard()[..., None], (230, 128, 204), (128, 230, 204)).astype(np.uint8)
    for mip in Built(tmp_path, ridges, role="normal", format="uncompressed").mips:
        assert np.abs(np.linalg.norm(mip[..., :3] / 127.5 - 1, axis=2) - 1).max() < 0.01


def test_green_flips_in_normal_maps_only(tmp_path):
    source = normal_map()
    flipped = Built(tmp_path, source, "a_normal.png", flip_green=True).mips[0]
    assert np.abs(flipped[..., 1] + source[..., 1] - 255).max() <= 3
    color = Built(tmp_path, source, flip_green=True, format="uncompressed").mips[0]
    assert np.array_equal(color[..., :3], source)


def test_a_normal_map_without_blue_keeps_its_slopes(tmp_path):
    source = normal_map() * np.array([1, 1, 0], np.uint8)
    assert np.abs(Built(tmp_path, source, role="normal").mips[0] - source).max() <= 3


@pytest.mark.parametrize(("limit", "size"), [(64, [64, 20]), (30, [28, 12]), (4, [4, 4])])
def test_a_maximum_size_keeps_the_proportions(tmp_path, limit, size):
    built = Built(tmp_path, photo(320, 100), max_size=limit, mips=False, format="bc7")
    assert (built.details["size"], len(built.mips)) == (size, 1)


def test_strips_and_recomputed_mips_change_nothing(tmp_path, monkeypatch):
    source = np.dstack([photo(90), disc(90)[..., 3]])
    whole = Built(tmp_path, source, uses=[MASK]).dds
    monkeypatch.setattr(strips, "STRIP_TEXELS", 200)
    monkeypatch.setattr(mips, "_KEPT_TEXELS", 200)
    assert Built(tmp_path, source, uses=[MASK]).dds == whole


@settings(max_examples=60)
@given(st.integers(1, 40), st.integers(1, 40), st.integers(0, 99))
def test_halving_keeps_the_mean_at_any_size(width, height, seed):
    values = np.random.default_rng(seed).random((height, 2, width), np.float32)
    whole = Strips(width, height, lambda top, bottom: values[top:bottom])
    half = resized(whole, max(width // 2, 1), max(height // 2, 1)).array()
    assert np.allclose(half.mean(axis=(0, 2)), values.mean(axis=(0, 2)), atol=1e-5)


@settings(max_examples=60)
@given(*[st.integers(1, 60)] * 4)
def test_resizing_never_overshoots(width, height, new_width, new_height):
    values = np.random.default_rng(width).integers(0, 2, (height, 1, width)).astype(np.float32)
    whole = Strips(width, height, lambda top, bottom: values[top:bottom])
    result = resized(whole, new_width, new_height).array()
    assert result.shape == (new_height, 1, new_width)
    assert result.min() >= 0 and result.max() <= 1 + 1e-5


def test_every_srgb_value_comes_back_from_linear_light():
    values = np.arange(256, dtype=np.uint8)
    assert np.array_equal(srgb.from_linear(srgb.to_linear(values)), values)
