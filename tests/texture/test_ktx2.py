"""KTX2 as ktx-parse reads it, and ASTC as a decoder that is not Arm's does."""

import base64
import json

import imagecodecs
import numpy as np
import pytest
import texture2ddecoder
from hypothesis import given
from hypothesis import strategies as st

from assetkiln.errors import AssetError
from assetkiln.model import Cooked
from assetkiln.texture import blocks, containers
from assetkiln_tasks.steps.texture import STEP
from support import cooking, needs
from support.textures import Built, encoded, normal_map, photo, psnr, surfaces

LIGHT = imagecodecs.rgbe_encode(np.float32(photo(24) / 25))
HEIGHTS = np.arange(35, dtype=np.uint16).reshape(5, 7) * 1801
CASES = {
    "BC7_SRGB_BLOCK": (photo(40, 24), {}),
    "BC7_UNORM_BLOCK": (photo(16, 96), {"role": "data", "shape": "cube", "format": "bc7"}),
    "BC1_RGBA_SRGB_BLOCK": (photo(16, 48), {"format": "bc1", "shape": "array", "zstd": False}),
    "BC3_SRGB_BLOCK": (photo(channels=4), {"format": "bc3", "premultiply": True}),
    "BC4_UNORM_BLOCK": (photo(channels=1)[..., 0], {"role": "data", "zstd": False}),
    "BC5_UNORM_BLOCK": (normal_map(), {"role": "normal"}),
    "BC6H_UFLOAT_BLOCK": (LIGHT, {}),
    "R8_UNORM": (photo(7, channels=1)[..., 0], {"role": "data", "zstd": False}),
    "R8G8B8A8_SRGB": (photo(13, 5), {}),
    "R16_UNORM": (HEIGHTS, {"zstd": False}),
    "R32_SFLOAT": (imagecodecs.tiff_encode(np.float32(HEIGHTS)), {}),
    "R16G16B16A16_SFLOAT": (LIGHT, {"format": "uncompressed"}),
}


def ktx2(folder, content, name="image.png", **settings):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else encoded(content))
    cooked = cooking.cook(STEP, path, container="ktx2", **settings)
    cooking.verify(STEP, path, cooked, container="ktx2", **settings)
    output = folder / cooked.record.details["ktx2"]
    output.write_bytes(cooked.read(output.name))
    return output, cooked


def parsed(*paths):
    files = json.loads(needs.node("ktx2.mjs", *paths))
    for file in files:
        inflate = imagecodecs.zstd_decode if file["supercompressionScheme"] == 2 else bytes
        file["levels"] = [inflate(base64.b64decode(level)) for level in file["levels"]]
    return files


def test_it_holds_what_the_dds_does(tmp_path):
    paths = [ktx2(tmp_path, c, f"{n}.png", **s)[0] for n, (c, s) in enumerate(CASES.values())]
    for file, (format, (content, settings)) in zip(parsed(*paths), CASES.items(), strict=True):
        _, layers = surfaces(Built(tmp_path, content, **settings).dds)
        assert file["vkFormat"] == format
        assert file["levels"] == [b"".join(m[2] for m in mip) for mip in zip(*layers, strict=True)]
        assert (file["pixelWidth"], file["pixelHeight"]) == layers[0][0][:2]
        shape = {"cube": (0, 6), "array": (3, 1)}.get(settings.get("shape"), (0, 1))
        assert (file["layerCount"], file["faceCount"]) == shape
        assert file["supercompressionScheme"] == 2 * settings.get("zstd", True)
        assert file["transferFunction"] == ("SRGB" if "SRGB" in format else "LINEAR")
        assert file["flags"] == settings.get("premultiply", 0)
        bits = sum(sample["bitLength"] + 1 for sample in file["samples"])
        assert bits == 8 * file["bytesPlane"][0] == 8 * len(layers[0][-1][2])


def test_astc_keeps_its_size_and_decodes_elsewhere_as_recorded(tmp_path):
    source, sides = photo(301, 250, channels=4), (4, 6, 12)
    options = {"format": "astc", "effort": "fast"}
    built = [ktx2(tmp_path, source, f"{n}.png", astc_block=n, **options) for n in sides]
    files = parsed(*(path for path, _ in built))
    for file, (_, cooked), side in zip(files, built, sides, strict=True):
        assert file["vkFormat"] == f"ASTC_{side}x{side}_SRGB_BLOCK"
        assert (file["pixelWidth"], file["pixelHeight"]) == (301, 250)
        for mip, level in enumerate(file["levels"]):
            width, height = max(301 >> mip, 1), max(250 >> mip, 1)
            assert len(level) == -(-width // side) * -(-height // side) * 16
        bgra = texture2ddecoder.decode_astc(file["levels"][0], 301, 250, side, side)
        got = np.frombuffer(bgra, np.uint8).reshape(250, 301, 4)[..., [2, 1, 0, 3]]
        assert psnr(source, got) == pytest.approx(cooked.record.details["psnr"][0], abs=0.5)
        assert psnr(source, got) > 36


def test_astc_holds_high_dynamic_range(tmp_path):
    path, _ = ktx2(tmp_path, LIGHT, "sky.hdr", format="astc")
    assert parsed(path)[0]["vkFormat"].startswith("ASTC_4x4_SFLOAT")
    got = blocks.decoded(containers.read(path.read_bytes()), 0, 0)
    assert np.abs(got[..., :3] / (photo(24) / 25) - 1).mean() < 0.03


def test_astc_in_a_dds_is_bad_configuration(tmp_path):
    cooking.write(tmp_path, {"a.png": encoded(photo()), "assetkiln.toml": "texture.format='astc'"})
    done = cooking.run("build", tmp_path, "-o", tmp_path / "out")
    assert done.returncode == 2 and 'container = "ktx2"' in done.stderr


def test_a_ktx2_source_is_copied_and_a_cut_one_fails(tmp_path):
    path, _ = ktx2(tmp_path, photo())
    cooked = cooking.cook(STEP, path)
    assert cooked.read(path.name) == path.read_bytes()
    assert cooked.record.details["format"] == "BC7_UNORM_SRGB"
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(AssetError, match="KTX2 is damaged"):
        cooking.cook(STEP, path)


def test_verify_finds_another_textures_mips(tmp_path):
    other = ktx2(tmp_path, photo(seed=1))[0].read_bytes()
    _, cooked = ktx2(tmp_path, photo())
    swapped = Cooked(cooked.record, lambda path: memoryview(other))
    with pytest.raises(AssetError, match="Mip 0"):
        cooking.verify(STEP, tmp_path / "image.png", swapped, container="ktx2")


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return ktx2(tmp_path_factory.mktemp("ktx2"), photo(8), format="bc7")[0].read_bytes()


@given(st.integers(12, 330), st.binary(min_size=1, max_size=8))
def test_a_damaged_file_is_read_or_refused(small, place, damage):
    try:
        file = containers.read(small[:place] + damage + small[place + len(damage) :])
        if file.header.format.code:
            assert len(file.texels(0, 0)) == file.header.mip_bytes()[0]
    except AssetError as error:
        assert "Export it again" in str(error)
