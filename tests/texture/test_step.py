import gc
import io
import subprocess
import sys
import weakref

import numpy as np
import pytest
from PIL import Image

from assetkiln import parallel
from assetkiln.errors import AssetError
from assetkiln.model import Cooked
from assetkiln.texture import convert
from assetkiln.texture.choose import Request
from assetkiln.texture.settings import TextureSettings
from assetkiln_tasks.steps.texture import STEP
from support import cooking, needs
from support.gltf import Builder
from support.textures import Built, decode, encoded, normal_map, photo, psnr


def test_the_step_loads_no_heavy_library():
    code = "import sys, assetkiln_tasks.steps.texture; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_record_gives_gpu_bytes_before_and_after(tmp_path):
    built = Built(tmp_path, photo(16))
    figure = built.record.metrics["gpu_bytes"]
    assert (figure.before, figure.after) == (4 * (256 + 64 + 16 + 4 + 1), len(built.dds) - 148)


@pytest.mark.parametrize("format", ["bc1", "bc3", "bc4", "bc5", "bc6h", "bc7"])
def test_bytes_and_figures_are_the_same_on_any_number_of_threads(tmp_path, format):
    results = []
    for threads in (1, 5):
        parallel.set_threads(threads)
        try:
            source = photo(510, 270, channels=4)
            built = Built(tmp_path, source, format=format, alpha_cutoff=0.5, effort="fast")
        finally:
            parallel.set_threads(0)
        results.append((built.dds, built.details))
    assert results[0] == results[1]


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda dds: dds[:148] + dds[2196:2212] + dds[164:], "Mip 0"),
        (lambda dds: dds[:-16] + dds[148:164], "Mip 6"),
        (lambda dds: dds[:148] + bytes(16) + dds[164:], "opaque"),
        (lambda dds: dds[:128] + b"\x62" + dds[129:], "should be BC7_UNORM_SRGB"),
        (lambda dds: dds[:-1], "damaged"),
    ],
)
def test_verify_finds_damage(tmp_path, damage, words):
    built = Built(tmp_path, photo())
    built.verify()
    with pytest.raises(AssetError, match=words):
        built.verify(Cooked(built.record, lambda path: memoryview(damage(built.dds))))


def test_a_source_is_freed_without_waiting_for_the_collector():
    gc.disable()
    try:
        request = Request("a.png", TextureSettings(alpha_cutoff=0.5))
        source = convert.load(request, [encoded(photo(30, channels=4))])
        convert.compress(source)
        texels = weakref.ref(source.layers[0])
        del source
        assert texels() is None
    finally:
        gc.enable()


def test_inspect_reads_a_source_and_an_output(tmp_path):
    built = Built(tmp_path, normal_map(12), "a_normal.png")
    assert cooking.inspect(STEP, built.path)["would_become"] == "BC5_UNORM"
    (tmp_path / "a.dds").write_bytes(built.dds)
    assert cooking.inspect(STEP, tmp_path / "a.dds").items() <= built.details.items()


def test_a_change_of_role_rebuilds_and_a_bad_image_fails_alone(tmp_path):
    source, out = tmp_path / "art", tmp_path / "out"
    source.mkdir()
    (source / "wall.png").write_bytes(encoded(normal_map()))
    (source / "bad.png").write_bytes(encoded(photo())[:200])
    assert cooking.build(source, out, code=1)["failed"] == ["bad.png"]
    assert cooking.manifest(out)["wall.png"]["role"] == "color"

    (source / "bad.png").unlink()
    builder = Builder()
    texture = builder.add("textures", source=builder.add("images", uri="wall.png"))
    builder.add("materials", normalTexture={"index": texture})
    corners = np.eye(3).tolist()
    builder.place(builder.primitive(corners, TEXCOORD_0=[c[:2] for c in corners], material=0))
    builder.save(source / "wall.gltf")
    assert sorted(cooking.build(source, out)["built"]) == ["wall.gltf", "wall.png"]
    assets = cooking.manifest(out)
    assert (assets["wall.png"]["role"], assets["wall.png"]["role_from"]) == ("normal", "material")
    assert assets["wall.gltf"]["material_textures"] == [{"normalTexture": "wall.png.dds"}]


@pytest.mark.parametrize("folder", [lambda: needs.SAMPLES, needs.corpus], ids=["samples", "corpus"])
def test_real_images_build_verify_and_decode_elsewhere(folder):
    paths = [path for path in folder().rglob("*") if path.suffix.lower() in STEP.suffixes]
    assert paths
    for path in paths:
        cooked = cooking.cook(STEP, path, effort="fast")
        cooking.verify(STEP, path, cooked, effort="fast")
        details = cooked.record.details
        file = bytes(cooked.read(details["dds"]))
        top = decode(file)[0]
        if details["role"] == "color" and details["size"] == details["source_size"]:
            source = np.asarray(Image.open(path).convert("RGBA"))
            got, seen = np.asarray(Image.open(io.BytesIO(file))), source[..., 3] > 0
            assert np.array_equal(got, top) and psnr(source[seen], got[seen]) > 27, path
