import numpy as np
import pytest
from PIL import Image

from assetkiln.texture.containers import dds
from assetkiln.texture.formats import BY_NAME
from assetkiln.texture.header import Header
from assetkiln_tasks.steps.texture import STEP
from support import cooking
from support.reports import pixels, rows, sections
from support.textures import encoded, normal_map, photo

COMPARISON = "Source, result and difference"


def page_of(tmp_path, content, name="image.png", **settings):
    (tmp_path / name).write_bytes(content)
    return sections(STEP, tmp_path / name, **settings)


def pictures(section):
    return [pixels(picture.data).astype(int) for picture in section.blocks[0].pictures]


@pytest.mark.parametrize("format", ["bc1", "bc7", "uncompressed"])
def test_the_result_is_what_another_decoder_sees(tmp_path, format):
    texels = photo(48, 20)
    page = page_of(tmp_path, encoded(texels), format=format, role="data")
    source, result, difference = pictures(page[COMPARISON])
    cooked = cooking.cook(STEP, tmp_path / "image.png", format=format, role="data")
    assert np.array_equal(source[..., :3], texels)
    assert np.abs(result - pixels(cooked.read("image.png.dds")))[..., :3].max() <= 1
    assert np.array_equal(difference[..., 0] > 0, (source != result).any(axis=2))
    assert [row[1] for row in rows(page["PSNR"])][::5] == ["48 × 20", "1 × 1"]


@pytest.mark.parametrize("width", [700, 5000])
def test_the_close_up_finds_the_damage(tmp_path, width):
    texels = np.full((300, width, 3), 128, np.uint8)
    texels[200:232, 600:632] = np.random.default_rng(0).integers(0, 256, (32, 32, 3))
    page = page_of(tmp_path, encoded(texels, "TGA"), "image.tga", format="bc1")
    assert max(pictures(page[COMPARISON])[0].shape) <= 512
    source, _, difference = pictures(page["Close-up"])
    assert (source[..., :3] != 128).any(axis=2).sum() == 32 * 32
    assert difference[..., 0].max() > 200


def test_a_two_channel_normal_map_gets_its_blue_back(tmp_path):
    texels = normal_map()
    _, result, _ = pictures(page_of(tmp_path, encoded(texels), "a_normal.png")[COMPARISON])
    assert np.abs(result[..., :3] - texels).mean() < 2


def test_alpha_that_is_data_counts_in_the_difference_and_hides_nothing(tmp_path):
    texels = np.full((16, 16, 4), 255, np.uint8)
    texels[..., 3] = np.random.default_rng(0).integers(0, 256, (16, 16))
    page = page_of(tmp_path, encoded(texels), role="data", format="bc3")
    _, result, difference = pictures(page[COMPARISON])
    assert (result == 255).all() and difference[..., 0].mean() > 30


def test_colour_under_clear_texels_is_no_difference(tmp_path):
    texels = photo(32, channels=4)
    texels[..., 3] = np.arange(32) // 16 * 255
    _, result, difference = pictures(page_of(tmp_path, encoded(texels), format="bc1")[COMPARISON])
    assert not result[:, :16, 3].any() and not difference[:, :16, 0].any()


@pytest.mark.parametrize(
    ("texels", "settings"),
    [
        (photo(1), {}),
        (photo(745, 3), {}),
        (photo(3, 4500), {"format": "uncompressed"}),
        (photo(600), {"mips": False}),
        (photo(300), {"max_size": 64}),
        (photo(96, 16), {"shape": "cube"}),
        (photo(8, 80), {"shape": "array"}),
        (photo(16)[..., 0].astype(np.uint16) * 257, {"role": "data"}),
        (photo(16)[..., 0].astype(np.float32) / 50, {}),
    ],
)
def test_every_shape_of_texture_has_three_matching_pictures(tmp_path, texels, settings):
    page = page_of(tmp_path, encoded(texels, "TIFF"), "image.tif", **settings)
    source, result, difference = pictures(page[COMPARISON])
    assert source.shape == result.shape == difference.shape
    assert np.abs(source - result).mean() < 4 and source[..., :3].mean() > 20


def test_a_copied_dds_is_shown_if_its_format_can_be(tmp_path):
    texels = photo(8, channels=4)
    page = page_of(tmp_path, encoded(Image.fromarray(texels), "DDS"), "image.dds")
    assert np.array_equal(pictures(page["Result"])[0], texels)

    header = dds.write_header(Header(BY_NAME["R10G10B10A2_UNORM"], 4, 4))
    page = page_of(tmp_path, header + bytes(64), "image.dds")
    assert "no preview" in page["Result"].blocks[0]
