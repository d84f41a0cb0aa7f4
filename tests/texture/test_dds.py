import io
import struct
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from assetkiln.errors import AssetError
from assetkiln.texture.containers import dds
from assetkiln.texture.formats import BY_CODE
from assetkiln.texture.header import Header, full_chain
from support.textures import Built, encoded, photo

FAULTS = Path(__file__).parent / "faults"


def test_the_format_table_agrees_with_pillows():
    from PIL.DdsImagePlugin import DXGI_FORMAT

    assert {code: DXGI_FORMAT(code).name for code in BY_CODE} == {
        code: format.name for code, format in BY_CODE.items()
    }


@given(
    st.sampled_from(list(BY_CODE.values())),
    st.integers(1, 40),
    st.integers(1, 40),
    st.integers(1, 3),
    st.booleans(),
    st.sampled_from(dds.ALPHA_MODES),
)
def test_a_header_comes_back_as_written(format, width, height, count, cube, alpha):
    mips, layers = full_chain(width, height), count * (6 if cube else 1)
    header = Header(format, width, height, mips, layers, cube, alpha_mode=alpha)
    file = dds.write_header(header) + bytes(header.gpu_bytes)
    assert dds.read(file).header == header
    with pytest.raises(AssetError, match="damaged"):
        dds.read(file[:-1])


@given(st.integers(4, 147), st.binary(min_size=1, max_size=4))
def test_a_damaged_header_is_read_or_refused(place, damage):
    file = bytearray(dds.write_header(Header(BY_CODE[98], 8, 8, 4)) + bytes(112))
    file[place : place + len(damage)] = damage
    try:
        header = dds.read(file).header
    except AssetError:
        return
    assert 128 + header.gpu_bytes <= len(file)


@pytest.mark.parametrize("options", [{}, {"role": "normal"}, {"role": "hdr"}, {"format": "bc4"}])
def test_pillow_opens_what_we_write(tmp_path, options):
    built = Built(tmp_path, photo(24, 8), **options)
    assert np.array_equal(np.atleast_3d(Image.open(io.BytesIO(built.dds))), built.mips[0])


@pytest.mark.parametrize(
    ("channels", "options", "format", "size"),
    [
        (4, {"pixel_format": "DXT1"}, "BC1_UNORM", 32),
        (4, {"pixel_format": "DXT5"}, "BC3_UNORM", 64),
        (4, {"pixel_format": "BC3"}, "BC3_TYPELESS", 64),
        (4, {}, "B8G8R8A8_UNORM", 256),
        (3, {}, "LEGACY_24_BIT", 192),
    ],
)
def test_an_existing_dds_passes_through(tmp_path, channels, options, format, size):
    file = encoded(photo(8, channels=channels), "DDS", **options)
    built = Built(tmp_path, file, "Old.DDS")
    assert (built.details["dds"], built.dds) == ("Old.DDS", file)
    assert (built.details["format"], built.record.metrics["gpu_bytes"].after) == (format, size)
    assert ("Direct3D 11 has no format" in built.warnings) == (channels == 3)
    built.verify()


def test_a_legacy_cube_and_volume_are_sized_in_full():
    file = bytearray(encoded(photo(8, channels=4), "DDS", pixel_format="DXT1") + bytes(999))
    struct.pack_into("<I", file, 112, 0xFE00)
    assert dds.read(file).header.gpu_bytes == 6 * 32
    struct.pack_into("<I", file, 112, 0x200000)
    struct.pack_into("<2I", file, 24, 4, 2)
    assert dds.read(file).header.gpu_bytes == 4 * 32 + 2 * 8


def test_a_dds_that_direct3d_would_refuse_is_named(tmp_path):
    file = encoded(photo(6, channels=4), "DDS", pixel_format="DXT1")
    assert "no multiple of 4" in Built(tmp_path, file, "odd.dds").warnings


def patched(name, offset, *numbers):
    file = bytearray((FAULTS / name).read_bytes() + bytes(9000))
    struct.pack_into(f"<{len(numbers)}I", file, offset, *numbers)
    return bytes(file)


@pytest.mark.parametrize(
    ("file", "words"),
    [
        (patched("three_faces.dds", 0), "has 3 of 4x4"),
        (patched("three_faces.dds", 112, 0x7E00), "has 5 of 4x4"),
        (patched("cube_8x4.dds", 0), "has 6 of 8x4"),
        (patched("volume_4096.dds", 0), "4096x1x2 is over"),
        (patched("volume_4096.dds", 12, 1, 1, 0, 2049), "1x1x2049 is over"),
        (patched("format_9999.dds", 0), "DXGI_9999"),
        (patched("format_9999.dds", 128, 0), "DXGI_0"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else value,
)
def test_a_dds_that_no_engine_would_load_gets_a_warning(tmp_path, file, words):
    assert words in Built(tmp_path, file, "odd.dds").warnings


@pytest.mark.parametrize("code", [39, 40, 44, 55])
def test_a_cut_dds_fails_in_a_depth_or_typeless_format_too(tmp_path, code):
    with pytest.raises(AssetError, match="damaged"):
        Built(tmp_path, patched("r32_typeless_cut.dds", 128, code)[:164], "cut.dds")


@pytest.mark.parametrize(
    ("name", "format"),
    [
        ("v8u8.dds", "R8G8_SNORM"),
        ("q8w8v8u8.dds", "R8G8B8A8_SNORM"),
        ("v16u16.dds", "R16G16_SNORM"),
        ("rgb10a2.dds", "R10G10B10A2_UNORM"),
    ],
)
def test_direct3d_9_formats_are_listed_as_they_load(tmp_path, name, format):
    built = Built(tmp_path, (FAULTS / name).read_bytes(), name)
    assert (built.details["format"], built.warnings) == (format, "")
