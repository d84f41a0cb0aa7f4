"""The ready-made profiles write what each engine's loader accepts, and nothing besides."""

import json

import numpy as np
import pytest

from assetkiln.mesh.importers.formats import GLTF_SUFFIXES
from assetkiln_tasks.steps import STOCK_ENGINES
from support import cooking, needs
from support.gltf import Builder, Glb
from support.gltf_cook import TRIANGLE, validator_errors
from support.panels import image_files, opened, panel
from support.textures import encoded, normal_map, photo

# What a GLB may require of each loader: docs/engines.md has the sources.
EVERYWHERE = {"KHR_lights_punctual", "KHR_materials_unlit", "KHR_texture_transform"}
ACCEPTED = {
    "web": {"KHR_mesh_quantization", "EXT_meshopt_compression", "EXT_texture_webp"},
    "godot": {"EXT_texture_webp", "KHR_texture_basisu"},
    "bevy": set(),
    "unity": {"EXT_mesh_gpu_instancing"},
    "unreal": set(),
}
INSTANCING = "EXT_mesh_gpu_instancing"


def files(out):
    paths = (path.relative_to(out).as_posix() for path in out.rglob("*") if path.is_file())
    return sorted(p for p in paths if not p.startswith(".assetkiln") and p != "manifest.json")


@pytest.mark.parametrize("profile", STOCK_ENGINES)
def test_the_samples_become_glbs_that_the_loader_accepts_and_nothing_else(profile, tmp_path):
    result = cooking.build(needs.SAMPLES, tmp_path, "--profile", profile, "--effort", "fast")
    assert result["warnings"] == result["diagnostics"] == []
    sky = "textures/sky.hdr" + ".ktx2" * (profile == "bevy")
    assert [path for path in files(tmp_path) if not path.endswith(".glb")] == [sky]

    glbs = sorted(tmp_path.rglob("*.glb"))
    assert len(glbs) == 8 and validator_errors(glbs) == {}
    for path in glbs:
        document = Glb(path.read_bytes()).json
        assert set(document.get("extensionsRequired", ())) <= ACCEPTED[profile] | EVERYWHERE
        assert "MSFT_lod" not in document.get("extensionsUsed", ())
        assert profile in ("web", "unity") or INSTANCING not in document.get("extensionsUsed", ())
    verdict = cooking.run("verify", needs.SAMPLES, "-o", tmp_path)
    assert verdict.returncode == 0, verdict.stderr


def test_the_validator_passes_every_profile_over_the_corpus(tmp_path):
    """Unreal's settings for models are Bevy's, so one build stands for both."""
    from assetkiln_tasks.steps.mesh.profiles import PROFILES

    corpus, pairs = needs.corpus(), []
    for profile in {json.dumps(table): name for name, table in PROFILES.items()}.values():
        out = tmp_path / profile
        cooking.build(corpus, out, "--profile", profile, "--kind", "mesh", "--effort", "fast")
        assets = cooking.manifest(out).items()
        pairs += [(corpus / name, out / asset["uploads"][0]["path"]) for name, asset in assets]
    sources = {source for source, _ in pairs if source.suffix.lower() in GLTF_SUFFIXES}
    errors = validator_errors([*sources, *(output for _, output in pairs)])

    def codes(path):
        return {error["code"] for error in errors.get(str(path), ())}

    assert len(pairs) > 100
    assert {out: new for source, out in pairs if (new := codes(out) - codes(source))} == {}


def test_webp_in_a_source_becomes_png_for_a_loader_without_it(tmp_path):
    path = panel(tmp_path / "art" / "a.glb", baseColorTexture=encoded(photo()))
    cooking.build(path.parent, tmp_path / "web", "--profile", "web")
    cooking.build(tmp_path / "web" / "a.glb", tmp_path / "out", "--profile", "bevy")
    [webp], [png] = (image_files(tmp_path / at / "a.glb") for at in ("web", "out"))
    assert (opened(webp).format, opened(png).format) == ("WEBP", "PNG")
    assert np.array_equal(opened(webp), opened(png))
    assert "extensionsUsed" not in Glb((tmp_path / "out" / "a.glb").read_bytes()).json


def test_instances_become_nodes_for_a_loader_without_them(tmp_path):
    builder, rng = Builder(), np.random.default_rng(1)
    turns = rng.normal(size=(5, 4))
    arrays = {
        "TRANSLATION": rng.normal(size=(5, 3)),
        "ROTATION": turns / np.linalg.norm(turns, axis=1, keepdims=True),
        "SCALE": rng.uniform(0.5, 2, (5, 3)),
    }
    attributes = {name: builder.accessor(values) for name, values in arrays.items()}
    extensions = {INSTANCING: {"attributes": attributes}}
    builder.place(builder.primitive(TRIANGLE), name="pots", scale=[2, 1, 1], extensions=extensions)
    builder.use(INSTANCING)
    builder.json["extensionsRequired"] = [INSTANCING]
    (tmp_path / "art").mkdir()
    source, output = builder.save(tmp_path / "art" / "a.glb"), tmp_path / "out" / "a.glb"
    cooking.build(source.parent, output.parent, "--profile", "godot")

    document = Glb(output.read_bytes()).json
    assert [node["name"] for node in document["nodes"]] == [
        "pots",
        *(f"pots_{n}" for n in range(5)),
    ]
    assert "extensionsRequired" not in document and validator_errors([output]) == {}
    for name, values in arrays.items():
        assert np.allclose(
            [node[name.lower()] for node in document["nodes"][1:]], values, atol=1e-6
        )
    assert cooking.run("verify", source.parent, "-o", output.parent).returncode == 0


@pytest.mark.parametrize(
    ("profile", "written"),
    [
        ("web", ["a.glb", "logo.png.webp", "sprite.tga.webp"]),
        ("godot", ["a.glb", "logo.png", "sprite.tga"]),
        ("bevy", ["a.glb", "logo.png.ktx2", "sprite.tga.ktx2"]),
    ],
)
def test_loose_images_take_the_engines_form_and_mapped_ones_are_not_written_twice(
    profile, written, tmp_path
):
    art, out = tmp_path / "art", tmp_path / "out"
    images = {"wall.png": encoded(photo()), "logo.png": encoded(photo(seed=1))}
    cooking.write(art, images | {"sprite.tga": encoded(photo(200, 100), "TGA")})
    cooking.write(art, {"assetkiln.toml": "texture.max_size = 100"})
    panel(art / "a.glb", baseColorTexture="wall.png")
    cooking.build(art, out, "--profile", profile)
    assert files(out) == written
    if profile != "bevy":
        assert opened((out / written[2]).read_bytes()).size == (100, 50)
    if profile == "godot":
        assert (out / "logo.png").read_bytes() == images["logo.png"]
    assert cooking.run("verify", art, "-o", out).returncode == 0

    (art / "a.glb").unlink()
    cooking.build(art, out, "--profile", profile)
    assert any(path.startswith("wall.png") for path in files(out))


def test_the_closing_table_names_required_extensions_and_the_profiles_without_them(tmp_path):
    art = panel(tmp_path / "art" / "a.glb", baseColorTexture=encoded(photo())).parent
    said = cooking.run("build", art, "-o", tmp_path / "web", "--profile", "web").stdout
    [line] = [line for line in said.splitlines() if "EXT_texture_webp" in line]
    assert "1 GLB:" in line and line.endswith(": godot, bevy, unity, unreal.")
    said = cooking.run("build", art, "-o", tmp_path / "bevy", "--profile", "bevy").stdout
    assert "Extensions" not in said


@pytest.mark.parametrize("profile", ["web", "godot"])
def test_a_damaged_loose_image_fails_even_where_it_would_only_be_copied(profile, tmp_path):
    cooking.write(tmp_path / "art", {"cut.png": encoded(photo())[:400]})
    result = cooking.build(tmp_path / "art", tmp_path / "out", "--profile", profile, code=1)
    assert result["failed"] == ["cut.png"]


def test_an_editor_gets_a_loose_directx_normal_map_as_it_is(tmp_path):
    cooking.write(tmp_path / "art", {"wall_normal_dx.png": (png := encoded(normal_map()))})
    cooking.build(tmp_path / "art", tmp_path / "out", "--profile", "unreal")
    assert (tmp_path / "out" / "wall_normal_dx.png").read_bytes() == png
