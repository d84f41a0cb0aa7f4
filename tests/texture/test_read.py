import io
import struct
import zlib

import imagecodecs
import numpy as np
import OpenEXR
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageOps

from assetkiln.errors import AssetError
from assetkiln.image_types import image_size
from assetkiln.pillow_limit import TooManyPixelsError, raised_pillow_limit
from assetkiln.texture.read.image import read_image
from support.textures import Built, encoded, photo

RGB, RGBA = photo(12, 8), photo(12, 8, channels=4)
DEEP = np.random.default_rng(0).integers(0, 65536, (8, 12, 4), np.uint16)
LIGHT = (2.0 ** np.random.default_rng(0).integers(-4, 9, (8, 12, 1))).repeat(3, 2).astype("f4")


def png(width, height, bits, color_type, rows=b"", **chunks):
    header = struct.pack(">2I5B", width, height, bits, color_type, 0, 0, 0)
    chunks = {"IHDR": header, **chunks, "IDAT": zlib.compress(rows), "IEND": b""}
    parts = [name.encode() + body for name, body in chunks.items()]
    framed = (struct.pack(">I", len(p) - 4) + p + struct.pack(">I", zlib.crc32(p)) for p in parts)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def tga(kind, width, height, bits, descriptor, body):
    return struct.pack("<2xB9x2H2B", kind, width, height, bits, descriptor) + body


def exr(channels, **header):
    file = io.BytesIO()
    planes = {name: np.ascontiguousarray(plane) for name, plane in channels.items()}
    OpenEXR.File({"type": OpenEXR.scanlineimage, **header}, planes).write(file)
    return file.getvalue()


def tiff(texels, **options):
    return imagecodecs.tiff_encode(np.ascontiguousarray(texels), photometric="rgb", **options)


LOSSLESS = {
    "png": (encoded(RGBA), RGBA),
    "png, 16-bit grey": (encoded(DEEP[..., 0]), DEEP[..., :1]),
    "png, 16-bit colour": (imagecodecs.png_encode(DEEP), DEEP),
    "png, grey and alpha": (encoded(RGBA[..., :2]), RGBA[..., :2]),
    "png, 1 bit": (png(2, 1, 1, 0, b"\0\x80"), [[[255], [0]]]),
    "png, palette with tRNS": (
        png(2, 1, 4, 3, b"\0\x01", PLTE=b"\1\2\3\4\5\6", tRNS=b"\x40"),
        [[[1, 2, 3, 64], [4, 5, 6, 255]]],
    ),
    "png, 2-bit grey with tRNS": (
        png(2, 1, 2, 0, b"\0\x60", tRNS=b"\0\1"),
        [[[85, 0], [170, 255]]],
    ),
    "png, colour with tRNS": (
        png(2, 1, 8, 2, b"\0\1\2\3\1\2\4", tRNS=b"\0\1\0\2\0\3"),
        [[[1, 2, 3, 0], [1, 2, 4, 255]]],
    ),
    "png, huge comment": (
        png(1, 1, 8, 0, b"\0\7", zTXt=b"a\0\0" + zlib.compress(bytes(9**7))),
        [[[7]]],
    ),
    "tga, bottom up": (encoded(RGBA, "TGA", orientation=-1), RGBA),
    "tga, top down, RLE": (encoded(RGB, "TGA", orientation=1, rle=True), RGB),
    "tga, right to left": (tga(3, 2, 1, 8, 0x30, b"\1\2"), [[[2], [1]]]),
    "tga, a run across rows": (tga(11, 2, 2, 8, 0x20, b"\x82\5\0\6"), [[[5], [5]], [[5], [6]]]),
    "tga, padding for alpha": (tga(2, 1, 1, 32, 0, b"\1\2\3\0"), [[[3, 2, 1, 255]]]),
    "tga, 16 bits": (tga(2, 2, 1, 16, 0, b"\0\xfc\x1f\0"), [[[255, 0, 0, 255], [0, 0, 255, 255]]]),
    "tga, 16 bits with alpha": (
        tga(2, 2, 1, 16, 1, b"\0\xfc\x1f\0"),
        [[[255, 0, 0, 255], [0, 0, 255, 0]]],
    ),
    "bmp": (encoded(RGB, "BMP"), RGB),
    "webp": (encoded(RGBA, "WEBP", lossless=True), RGBA),
    "tiff, LZW": (encoded(RGB, "TIFF", compression="tiff_lzw"), RGB),
    "tiff, 1 bit": (encoded(np.array([[True, False]]), "TIFF"), [[[255], [0]]]),
    "tiff, upside down": (encoded(RGB[::-1], "TIFF", tiffinfo={274: 4}), RGB),
    "tiff, 16-bit with a spare channel": (tiff(DEEP, extrasample=0), DEEP),
    "tiff, planar": (tiff(RGB.transpose(2, 0, 1), planarconfig="separate"), RGB),
    "tiff, premultiplied": (
        tiff(np.full((2, 2, 4), (51, 0, 17, 51), np.uint8), extrasample=1),
        np.full((2, 2, 4), (255, 0, 85, 51)),
    ),
    "tiff, float": (tiff(LIGHT), LIGHT),
    "hdr": (imagecodecs.rgbe_encode(LIGHT), LIGHT),
    "hdr, flat and bottom up": (
        b"#?RGBE\nFORMAT=32-bit_rle_rgbe\nGAMMA=1\n\n+Y 2 +X 1\n\x80\0\0\x81\0\x80\0\x82",
        [[[0, 2, 0]], [[1, 0, 0]]],
    ),
    "exr": (exr({c: LIGHT[..., 0] * n for n, c in enumerate("RGBA")}), LIGHT[..., :1] * range(4)),
    "exr, grey": (exr({"Y": LIGHT[..., 0].astype("f2")}), LIGHT[..., :1]),
    "exr, layers": (
        exr(
            {
                f"View.{k}.{c}": LIGHT[..., 0] * (k != "AO")
                for k in ("AO", "Combined")
                for c in "RGB"
            }
        ),
        LIGHT,
    ),
    "exr, cropped": (
        exr(
            {"Y": np.ones((1, 2), "f2")},
            dataWindow=(np.int32([-1, 1]), np.int32([0, 1])),
            displayWindow=(np.int32([0, 0]), np.int32([1, 1])),
        ),
        [[[0], [0]], [[1], [0]]],
    ),
}
JPEG = encoded(RGB, "JPEG", quality=98, subsampling=0)


@pytest.mark.parametrize("case", LOSSLESS)
def test_a_file_is_read_exactly_and_builds_under_any_suffix(tmp_path, case):
    file, expected = LOSSLESS[case]
    assert np.array_equal(read_image(file).texels, expected)
    Built(tmp_path, file, "Wrong name é.JPG").verify()


@pytest.mark.parametrize("mode", ["RGB", "CMYK"])
def test_a_jpeg_keeps_its_colours(mode):
    image = Image.fromarray(RGB).convert(mode)
    file = encoded(image, "JPEG", quality=98, subsampling=0, progressive=True)
    assert np.abs(read_image(file).texels.astype(int) - RGB).max() < 8


def test_sixteen_bit_grey_is_scaled_rather_than_clipped(tmp_path):
    built = Built(tmp_path, np.full((4, 4), 100 * 257, np.uint16))
    assert built.mips[0][0, 0].tolist() == [100, 100, 100, 255]


@pytest.mark.parametrize("orientation", range(2, 9))
@pytest.mark.parametrize("format", ["PNG", "JPEG"])
def test_exif_turns_an_image_unless_a_material_uses_it(tmp_path, orientation, format):
    exif = Image.Exif()
    exif[274] = orientation
    file = encoded(RGB, format, exif=exif)
    image = Image.open(io.BytesIO(file))
    alone = Built(tmp_path, file, format="uncompressed")
    assert np.array_equal(alone.mips[0][..., :3], ImageOps.exif_transpose(image))
    used = Built(tmp_path, file, uses=[{"slot": "baseColorTexture"}], format="uncompressed")
    assert np.array_equal(used.mips[0][..., :3], image) and "EXIF" in used.warnings


def profile(linear):
    """The sRGB profile, with a straight line for its curve if `linear`."""
    data = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    curve = data.index(b"para")
    return data[:curve] + b"curv" + bytes(8) + data[curve + 12 :] if linear else data


@pytest.mark.parametrize(
    ("chunks", "shown"),
    [
        ({"gAMA": (100_000).to_bytes(4)}, 188),
        ({"gAMA": (45_455).to_bytes(4)}, 128),
        ({"gAMA": (100_000).to_bytes(4), "sRGB": b"\0"}, 128),
        ({"iCCP": b"a\0\0" + zlib.compress(profile(linear=True))}, 188),
        ({"iCCP": b"a\0\0" + zlib.compress(profile(linear=False))}, 128),
        ({"iCCP": b"a\0\0" + zlib.compress(b"nonsense")}, 128),
    ],
)
def test_colour_metadata_applies_only_to_colour_that_stands_alone(tmp_path, capfd, chunks, shown):
    file = png(1, 1, 8, 2, b"\0\x80\x80\x80", **chunks)
    assert Built(tmp_path, file, "a_albedo.png").mips[0][0, 0, 0] == shown
    unnamed = Built(tmp_path, file)
    assert unnamed.mips[0][0, 0, 0] == 128
    assert unnamed.details["role"] == ("color" if shown == 128 else "data")
    assert Built(tmp_path, file, role="data").mips[0][0, 0, 0] == 128
    assert Built(tmp_path, file, uses=[{"slot": "baseColorTexture"}]).mips[0][0, 0, 0] == 128
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    "file",
    [
        png(16385, 4, 8, 2),
        png(2**31 - 1, 2**31 - 1, 16, 6),
        tga(2, 65535, 65535, 32, 8, b""),
        b"#?RADIANCE\n\n-Y 99999 +X 99999\n",
        encoded(np.zeros((1, 16385), np.uint8), "TIFF"),
        encoded(np.zeros((1, 16385), np.uint8), "JPEG"),
        exr({"Y": np.zeros((1, 16385), "f2")}),
    ],
    ids=range(7),
)
def test_an_image_past_the_limit_is_refused_from_its_header(file):
    with pytest.raises(AssetError, match="limit is 16384"):
        read_image(file)


def test_a_jpeg_past_even_the_raised_limit_is_refused_as_too_large():
    size = b"\x08" + struct.pack(">2H", 8, 12)
    file = encoded(RGB, "JPEG").replace(b"\xc0\0\x11" + size, b"\xc0\0\x11\x08" + b"\xf0\0" * 2)
    with pytest.raises(AssetError, match="limit is 16384"):
        read_image(file)


def test_the_raised_limit_is_still_a_limit():
    file = io.BytesIO(tga(2, 65535, 65535, 32, 8, b""))
    with pytest.raises(TooManyPixelsError), raised_pillow_limit():
        Image.open(file, formats=["TGA"])


@pytest.mark.parametrize("kind", ["JPEG", "WEBP", "TIFF", "BMP", "TGA"])
def test_pillow_s_own_limit_neither_applies_nor_changes(kind, monkeypatch):
    file = encoded(RGB, kind)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1)
    assert image_size(file) == (12, 8)
    read_image(file)
    assert Image.MAX_IMAGE_PIXELS == 1


def test_the_widest_image_builds(tmp_path):
    built = Built(tmp_path, np.full((4, 16384), 90, np.uint8))
    assert len(built.mips) == 15 and built.mips[-1][0, 0, 0] == 90


WHOLE = ["png", "tga, bottom up", "tga, top down, RLE", "bmp", "webp", "tiff, LZW", "hdr", "exr"]
FILES = [JPEG, *(LOSSLESS[case][0] for case in WHOLE)]


@pytest.mark.parametrize("file", FILES, ids=["jpeg", *WHOLE])
@pytest.mark.parametrize("share", [0, 0.1, 0.5, 0.85])
def test_a_truncated_file_is_an_error(capfd, file, share):
    with pytest.raises(AssetError, match=r"Export it again|Save it as"):
        read_image(file[: int(len(file) * share)])
    assert capfd.readouterr() == ("", "")


@settings(max_examples=300)
@given(st.sampled_from(FILES), st.integers(0, 400), st.binary(min_size=1, max_size=2))
def test_a_damaged_file_is_read_or_refused(file, place, damage):
    place %= len(file)
    try:
        texels = read_image(file[:place] + damage + file[place + len(damage) :]).texels
    except AssetError as error:
        assert " at 0x" not in str(error)
    else:
        assert texels.ndim == 3 and 1 <= texels.shape[2] <= 4


def test_an_exr_of_luminance_and_chroma_is_read_as_rgb():
    color = np.array([0.5, 2, 0.25])
    light = color @ [0.2126, 0.7152, 0.0722]
    values = {"Y": light, "RY": color[0] / light - 1, "BY": color[2] / light - 1}
    file = exr({name: np.full((4, 4), value, "f4") for name, value in values.items()})
    assert np.allclose(read_image(file).texels, color, atol=1e-3)


def test_an_exr_in_other_primaries_becomes_those_of_srgb(tmp_path):
    red = zip("RGB", (0.4124, 0.2126, 0.0193), strict=True)  # as CIE XYZ
    planes = {name: np.full((4, 4), value, "f4") for name, value in red}
    file = exr(planes, chromaticities=(1.0, 0.0, 0.0, 1.0, 0.0, 0.0, 1 / 3, 1 / 3))
    built = Built(tmp_path, file, "xyz.exr", format="uncompressed")
    assert np.allclose(built.mips[0][..., :3], (1, 0, 0), atol=2e-3)


@pytest.mark.parametrize("surplus", [b"", bytes(5000)])
def test_an_interlaced_png_is_read_whatever_follows_its_rows(surplus):
    file = bytearray(png(2, 2, 8, 0, b"\0\1" + b"\0\2" + b"\0\3\4" + surplus))
    file[28] = 1
    file[29:33] = zlib.crc32(file[12:29]).to_bytes(4)
    assert read_image(bytes(file)).texels[..., 0].tolist() == [[1, 2], [3, 4]]
