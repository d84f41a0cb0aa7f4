"""What the texture viewer is given. test_viewers.py checks what it draws."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from assetkiln.report.parcels import Parcel
from assetkiln.texture.containers import dds
from assetkiln.texture.formats import BY_NAME
from assetkiln.texture.header import Header
from assetkiln_tasks.pages.texture import viewer
from assetkiln_tasks.steps.texture import STEP
from support.reports import open_parcel, pixels, rows, sections_of, subject_of, texels_of
from support.textures import encoded, normal_map, photo


class Page:
    def __init__(self, tmp_path, content, name="image.png", **settings):
        (tmp_path / name).write_bytes(content)
        self.subject = subject_of(STEP, tmp_path / name, **settings)
        self.sections = sections_of(STEP, self.subject)
        self.blocks = next(iter(self.sections.values())).blocks

    @property
    def layers(self):
        return self.blocks[0].data[0]["layers"]

    def texels(self, mip=0, layer=0):
        return texels_of(self.subject, self.layers[layer]["mips"][mip])


@given(st.data(), st.sampled_from(["u1", "i1", "u2", "i2", "u4", "f2", "f4"]), st.booleans())
def test_a_parcel_keeps_every_bit(data, dtype, colors):
    base, own = (data.draw(arrays(dtype, (5, data.draw(st.integers(3, 4))))) for _ in range(2))
    parcel = Parcel()
    places = [parcel.add(base, colors=colors), parcel.add(own, like=base, colors=colors)]
    header, array = open_parcel(parcel.text(places))
    assert array(header[0]).tobytes() == base.tobytes()
    assert array(header[1], base).tobytes() == own.tobytes()


@pytest.mark.parametrize("format", ["bc1", "bc7", "uncompressed"])
def test_the_source_is_exact_and_the_result_is_what_another_decoder_sees(tmp_path, format):
    texels = photo(300, 200)
    page = Page(tmp_path, encoded(texels), format=format, role="data")
    top = page.texels()
    assert np.array_equal(top["given"][..., :3], texels) and "file" not in top
    assert np.abs(top["result"].astype(int) - pixels(page.subject.read("image.png.dds"))).max() <= 1
    assert [mip["size"] for mip in page.layers[0]["mips"]][::4] == [[300, 200], [18, 12], [1, 1]]
    assert [row[1] for row in rows(page.sections["PSNR"])][::8] == ["300 × 200", "1 × 1"]


@pytest.mark.parametrize(
    ("texels", "settings", "words"),
    [
        (photo(128), {"max_size": 32}, "resized from 128 × 128 to 32 × 32"),
        (photo(32, channels=4), {"alpha": "none"}, "alpha was dropped"),
        (normal_map(), {"role": "normal", "flip_green": True}, "green was flipped"),
    ],
)
def test_a_change_on_purpose_is_named_and_the_file_is_as_saved(tmp_path, texels, settings, words):
    page = Page(tmp_path, encoded(texels), **settings)
    assert words in page.blocks[0].data[0]["changes"]
    assert np.array_equal(page.texels()["file"], texels)


@pytest.mark.parametrize(
    ("texels", "settings"),
    [
        (photo(1), {}),
        (photo(745, 3), {}),
        (photo(3, 4500), {"format": "uncompressed"}),
        (photo(600), {"mips": False}),
        (photo(96, 16), {"shape": "cube"}),
        (photo(8, 80), {"shape": "array"}),
        (photo(300), {"format": "astc", "container": "ktx2"}),
        (photo(16)[..., 0].astype(np.uint16) * 257, {"role": "data"}),
        (photo(16)[..., 0].astype(np.float32) / 50, {}),
    ],
)
def test_every_mip_of_every_shape_matches_its_source(tmp_path, texels, settings):
    page = Page(tmp_path, encoded(texels, "TIFF"), "image.tif", **settings)
    details = page.subject.record.details
    assert [len(layer["mips"]) for layer in page.layers] == [details["mips"]] * details["layers"]
    for mip in range(details["mips"]):
        given, result = (page.texels(mip, -1)[name].astype(float) for name in ("given", "result"))
        assert np.abs(given - result).mean() < given.mean() / 10


def test_of_a_huge_mip_the_part_around_the_damage_is_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(viewer, "MOST_SIDE", 128)
    texels = np.full((300, 700, 3), 128, np.uint8)
    texels[200:232, 600:632] = np.random.default_rng(0).integers(0, 256, (32, 32, 3))
    given = Page(tmp_path, encoded(texels), format="bc1").texels()["given"]
    assert given.shape[:2] == (128, 128) and (given[..., :3] != 128).any(axis=2).sum() == 32 * 32


def test_a_copied_dds_is_shown_if_its_format_can_be(tmp_path):
    texels = photo(8, channels=4)
    page = Page(tmp_path, encoded(Image.fromarray(texels), "DDS"), "image.dds")
    assert np.array_equal(page.texels()["result"][..., [2, 1, 0, 3]], texels)

    header = dds.write_header(Header(BY_NAME["R10G10B10A2_UNORM"], 4, 4))
    assert "no preview" in Page(tmp_path, header + bytes(64), "image.dds").blocks[0]
