import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from assetkiln.texture import blocks
from assetkiln.texture.formats import BY_NAME
from support.textures import Built, normal_map, photo, psnr

EFFORTS = ["fast", "normal", "max"]


def through(texels, number, effort="normal"):
    """Encoded by us, and decoded by Pillow."""
    data = blocks.encode(texels, BY_NAME[f"BC{number}_UNORM"], effort)
    return np.asarray(Image.frombytes("RGBA", texels.shape[1::-1], data, "bcn", number))


@settings(max_examples=60)
@given(
    st.sampled_from([1, 3, 7]),
    st.sampled_from(EFFORTS),
    st.sampled_from([1, 2, 4, 30, 256]),
    st.integers(0, 255),
    st.integers(0, 999),
)
def test_opaque_and_clear_blocks_decode_as_exactly_that(number, effort, spread, base, seed):
    noise = np.random.default_rng(seed).integers(0, spread, (12, 16, 4))
    texels = (base + noise).clip(0, 255).astype(np.uint8)
    texels[:4, :, 3], texels[4:8, :, 3] = 255, 0
    alpha = through(texels, number, effort)[..., 3]
    assert (alpha[:4] == 255).all() and (alpha[4:8] == 0).all()


def test_bc7_holds_every_flat_colour_exactly():
    values = np.arange(256, dtype=np.uint8)
    colors = np.stack([values, values[::-1], values * 7, values * 13], axis=1)
    texels = colors[None].repeat(4, axis=0).repeat(4, axis=1)
    assert np.array_equal(through(texels, 7), texels)


def test_bc1_is_eight_bytes_a_block_and_no_more():
    assert len(blocks.encode(photo(10, 6, channels=4), BY_NAME["BC1_UNORM"])) == 3 * 2 * 8


def test_more_effort_measures_better(tmp_path):
    busy = np.tile(photo(12), (4, 4, 1))
    figures = [Built(tmp_path, busy, effort=effort).details["psnr"][0] for effort in EFFORTS]
    assert figures[0] <= figures[1] < figures[2] and figures[0] < figures[2]


@pytest.mark.parametrize(
    ("format", "channels"), [("bc1", 3), ("bc3", 3), ("bc3", 4), ("bc7", 3), ("bc7", 4), ("bc4", 1)]
)
def test_the_recorded_psnr_is_what_another_decoder_finds(tmp_path, format, channels):
    source = photo(channels=channels)
    built = Built(tmp_path, source.squeeze(), format=format)
    measured = psnr(source, built.mips[0][..., :channels])
    assert measured > 36
    assert built.record.metrics["psnr"].after == pytest.approx(measured, abs=0.3)


def test_the_recorded_angle_is_what_another_decoder_finds(tmp_path):
    source = normal_map()
    built = Built(tmp_path, source, role="normal")
    flat = built.mips[0][..., :2] / 127.5 - 1
    got = np.dstack([flat, np.sqrt(1 - (flat**2).sum(axis=2))])
    wanted = source / 127.5 - 1
    cosines = (got * wanted).sum(axis=2) / np.linalg.norm(wanted, axis=2)
    angle = np.degrees(np.arccos(cosines.clip(max=1))).mean()
    assert built.record.metrics["angle_error"].after == pytest.approx(angle, abs=0.15)


@pytest.mark.parametrize("name", ["BC1_UNORM", "BC4_UNORM", "BC7_UNORM", "R8G8B8A8_UNORM"])
def test_images_encoded_together_come_out_as_they_would_alone(name):
    format = BY_NAME[name]
    images = [photo(*size, channels=format.channels) for size in ((1, 1), (5, 2), (10, 13))]
    alone = [blocks.encode(image, format) for image in images]
    assert blocks.encode_together(images, format, "normal", 0.5) == alone
