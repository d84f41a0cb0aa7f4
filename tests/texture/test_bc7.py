"""Our BC7 encoder, against Pillow's decoder and ispc-texcomp's encoder."""

import ispc_texcomp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from assetkiln.texture import bc7
from support import needs
from support.textures import photo, psnr

EFFORTS = ["fast", "normal", "max"]


def decoded(data, shape):
    return np.asarray(Image.frombytes("RGBA", shape[1::-1], data, "bcn", 7)).astype(int)


def modes(data):
    return {(first & -first).bit_length() - 1 for first in data[::16]}


@given(
    st.sampled_from(EFFORTS),
    st.tuples(st.integers(1, 7), st.integers(1, 12)),
    st.lists(st.sampled_from([1, 2, 5, 40, 256, 700]), min_size=4, max_size=4),
    st.booleans(),
    st.integers(0, 999),
)
def test_the_reported_errors_are_a_decoders_and_alpha_keeps_its_ends(
    effort, blocks, spreads, is_opaque, seed
):
    rng = np.random.default_rng(seed)
    bases = rng.choice([0, 9, 128, 250, 255], (*blocks, 4)).repeat(4, axis=0).repeat(4, axis=1)
    texels = (bases + (rng.random(bases.shape) - 0.5) * spreads).clip(0, 255).astype(np.uint8)
    texels[..., 3] |= np.uint8(255 * is_opaque)
    data, errors = bc7.encode(texels, effort)
    misses = decoded(data, texels.shape) - texels
    found = (misses**2).reshape(blocks[0], 4, blocks[1], 16).sum(axis=(1, 3))
    assert found.ravel().tolist() == errors.tolist()
    assert not misses[..., 3][texels[..., 3] % 255 == 0].any()


def test_two_gradients_are_found_in_every_partition():
    rng = np.random.default_rng(0)
    second = bc7._PARTITIONS[:, :1] >> np.arange(16) & 1
    shades = rng.integers(0, 4, (64, 16, 1)) * 20
    colors = np.where(
        second[..., None],
        np.add(shades, [180, 20, 40]),
        shades * np.array([0, 1, 0]) + (20, 60, 150),
    )
    texels = np.full((4, 256, 4), 255, np.uint8)
    texels[..., :3] = colors.reshape(64, 4, 4, 3).swapaxes(0, 1).reshape(4, 256, 3)
    data, _ = bc7.encode(texels, "fast")
    assert modes(data) <= {1, 3}
    assert np.abs(decoded(data, texels.shape) - texels).max() <= 8


@pytest.mark.parametrize("channel", range(3))
def test_a_channel_that_goes_its_own_way_gets_a_line_of_its_own(channel):
    rng = np.random.default_rng(channel)
    texels = np.full((8, 8, 4), 255, np.uint8)
    texels[..., :3] = rng.integers(0, 4, (8, 8, 1)) * 60
    texels[..., channel] = rng.integers(0, 4, (8, 8)) * 60
    data, _ = bc7.encode(texels, "normal")
    assert modes(data) <= {4, 5} and psnr(decoded(data, texels.shape), texels) > 33


def test_a_block_does_not_depend_on_those_beside_it():
    texels = np.tile(photo(20, 4, channels=4), (1, 14, 1))
    data, _ = bc7.encode(texels, "normal")
    assert data == bc7.encode(texels[:, :20], "normal")[0] * 14


@pytest.mark.parametrize("name", ["brick_albedo.png", "brick_orm.png", "ground_albedo.jpg"])
def test_normal_effort_is_level_with_a_search_of_the_partitions(name):
    image = Image.open(needs.SAMPLES / "textures" / name).convert("RGBA")
    texels = np.array(image.crop((0, 0, 128, 128)))
    searched = ispc_texcomp.compress_blocks_bc7(
        ispc_texcomp.RGBASurface(texels.data, 128, 128),
        ispc_texcomp.BC7EncSettings.from_profile("veryfast"),
    )
    ours, theirs = (
        psnr(decoded(data, texels.shape)[..., :3], texels[..., :3])
        for data in (bc7.encode(texels, "normal")[0], searched)
    )
    assert ours > min(theirs - 0.5, 44)
