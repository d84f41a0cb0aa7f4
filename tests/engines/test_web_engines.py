"""Source and output, loaded and drawn by three.js and by Babylon.js."""

from functools import cache

import numpy as np
import pytest

from support import cooking, engines
from support.gltf import Builder
from support.panels import panel
from support.textures import encoded, normal_map, photo

MODELS = ["banner.glb", "kiln.gltf", "pots.glb", "tree.glb", "wheel.glb"]
LIKENESS = {"": 45, "web": 42, "web ktx2": 38}  # dB


@pytest.fixture(scope="module", params=["three", "babylon"])
def engine(request):
    with engines.started(request.param) as engine:
        yield engine


@pytest.fixture(scope="module")
def source(engine, art):
    return cache(lambda model: engine.draw(art, model))


def glb(model):
    return model if model.endswith(".glb") else model + ".glb"


@pytest.mark.parametrize("profiles", LIKENESS)
@pytest.mark.parametrize("model", MODELS)
def test_the_output_is_the_same_model(engine, source, built, model, profiles):
    was = source(model)
    now = engine.draw(built(profiles), glb(model), like=was)
    # An engine's own mips of a cut-out darken and thin it. Those of a KTX2 are ours, and do not.
    least = 25 if (model, profiles) == ("tree.glb", "web ktx2") else LIKENESS[profiles]
    assert (
        min(engines.likeness(*pair) for pair in zip(was.pictures, now.pictures, strict=True))
        > least
    )
    assert was.meshes and engines.differences(was, now) == []

    uploads = cooking.manifest(built(profiles))[model]["uploads"]
    assert now.texture_bytes == pytest.approx(uploads[0]["texture_bytes"], rel=0.05)
    if was.texture_bytes and "ktx2" in profiles:
        assert now.texture_bytes < 0.3 * was.texture_bytes


@pytest.mark.parametrize("model", ["banner.glb", "wheel.glb"])
def test_the_clips_do_move_what_is_drawn(source, model):
    assert engines.likeness(*source(model).pictures) < 35


def test_a_normal_map_named_for_directx_lights_as_its_opengl_twin(engine, tmp_path):
    bumps = normal_map(64)
    flipped = np.dstack([bumps[..., 0], 255 - bumps[..., 1], bumps[..., 2]])
    for name, texels in (("wall_gl", bumps), ("wall_dx", flipped)):
        cooking.write(tmp_path / "art", {f"{name}.png": encoded(texels)})
        panel(tmp_path / "art" / f"{name}.glb", normalTexture=f"{name}.png")
    cooking.build(tmp_path / "art", tmp_path / "out", "--kind", "mesh")

    right = engine.draw(tmp_path / "art", "wall_gl.glb")
    wrong, mended = (engine.draw(tmp_path / at, "wall_dx.glb", like=right) for at in ("art", "out"))
    assert engines.likeness(right.pictures[0], wrong.pictures[0]) < 25
    assert engines.likeness(right.pictures[0], mended.pictures[0]) > 45


def test_a_large_named_mesh_stays_one_mesh_under_web(engine, tmp_path):
    points = np.random.default_rng(0).random((22_000, 1, 3)) + 0.01 * np.eye(3)
    builder = Builder()
    material = builder.add("materials", name="stone")
    builder.place(builder.primitive(points.reshape(-1, 3), material=material), name="cliff")
    (tmp_path / "art").mkdir()
    builder.save(tmp_path / "art" / "cliff.glb")
    cooking.build(tmp_path / "art", tmp_path / "out", "--profile", "web")
    assert engine.draw(tmp_path / "out", "cliff.glb").meshes["cliff"]["material"] == "stone"


def test_uploads_follow_samplers(engine, tmp_path):
    """One image under two samplers, and another that has no mips."""
    both, flat = encoded(photo(64)), encoded(photo(128, 32))
    slots = {"emissiveTexture": both, "occlusionTexture": both, "baseColorTexture": flat}
    (tmp_path / "art").mkdir()
    panel(
        tmp_path / "art" / "a.glb",
        samplers={"baseColorTexture": {"minFilter": 9729}, "occlusionTexture": {"minFilter": 9985}},
        **slots,
    )
    cooking.build(tmp_path / "art", tmp_path / "out")
    claimed = cooking.manifest(tmp_path / "out")["a.glb"]["metrics"]["texture_bytes"]["after"]
    assert engine.draw(tmp_path / "out", "a.glb").texture_bytes == pytest.approx(claimed, rel=0.05)


def test_equal_images_of_one_model_are_uploaded_once(engine, tmp_path):
    png = encoded(photo(64))
    cooking.write(tmp_path / "art", {"a.png": png, "b.png": png})
    panel(tmp_path / "art" / "a.glb", baseColorTexture="a.png", emissiveTexture="b.png")
    cooking.build(tmp_path / "art", tmp_path / "out", "--kind", "mesh")
    was, now = (engine.draw(tmp_path / at, "a.glb").texture_bytes for at in ("art", "out"))
    figure = cooking.manifest(tmp_path / "out")["a.glb"]["metrics"]["texture_bytes"]
    assert figure == {"before": was, "after": now} and was == 2 * now
    assert (
        cooking.run("verify", tmp_path / "art", "-o", tmp_path / "out", "--kind", "mesh").returncode
        == 0
    )
