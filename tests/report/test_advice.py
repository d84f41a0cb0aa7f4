"""Each kind of advice is pasted into the configuration, and the promised saving must arrive."""

import html
import os
import re
import shutil

import numpy as np
import pytest

from assetkiln_tasks.build import build
from assetkiln_tasks.report import write_report
from support import cooking
from support.engines import basisu
from support.gltf import Builder
from support.kmesh import ball
from support.needs import SAMPLES
from support.reports import page, textured, words
from support.textures import encoded, normal_map, photo

STEPS = "".join(f"c = sin(c * {number});\n" for number in range(1, 300))
SHADER = f"float4 Main(float4 c : COLOR) : SV_Target {{ {STEPS} return c; }}"
CONFIGURATION = """
texture.effort = "fast"
[[rule]]
match = "*.hlsl"
shader.entries = {Main = "pixel"}
shader.debug_info = true
[[rule]]
match = "floats.glb"
mesh.quantize = false
"""
ITEM = re.compile(
    r'<li data-gpu="(-?\d+)" data-file="(-?\d+)">(.*?)<h3>(.*?)</h3>.*?'
    r'<span class="faint">([^<]*)</span><pre class="paste">(.*?)</pre>',
    re.S,
)


def advice(out, source=None):
    """(GPU bytes, file bytes, whether they are estimates, title, place, lines) of each."""
    return [
        (int(gpu), int(file), "about" in amount, *map(html.unescape, texts))
        for gpu, file, amount, *texts in ITEM.findall(page(out, source))
    ]


def sizes(out):
    def size(asset, *names):
        return sum(asset["metrics"][name]["after"] for name in names if name in asset["metrics"])

    assets = cooking.manifest(out).items()
    return {
        s: np.array([size(a, "gpu_bytes", "frame_memory"), size(a, "bytes")]) for s, a in assets
    }


def write_art(art):
    art.mkdir()
    points, triangles, attributes = ball(48)
    heavy, floats, town = Builder(), Builder(), Builder()
    heavy.place(
        heavy.primitive(points, triangles, **attributes) | {"material": heavy.add("materials")}
    )
    times = np.linspace(0, 10, 3000, dtype=np.float32)
    moves = np.stack([np.sin(times), np.cos(times), times], axis=1)
    sampler = {"input": heavy.accessor(times), "output": heavy.accessor(moves)}
    channel = {"sampler": 0, "target": {"node": 0, "path": "translation"}}
    heavy.add("animations", samplers=[sampler], channels=[channel])
    floats.place(floats.primitive(points, triangles, **attributes))
    for x in range(150):
        town.place(town.primitive(np.eye(3) * (1 + x / 99), [[0, 1, 2]]), translation=[x / 9, 0, 0])
    models = {"heavy": heavy, "floats": floats, "town": town, "prop [1]": textured(photo(512))}
    for name, model in models.items():
        model.save(art / f"{name}.glb")
    pixel_art = np.random.default_rng(0).integers(0, 2, (16, 16, 3), np.uint8) * 255
    images = {
        "wall.png": photo(256),
        "wall_normal.png": np.tile(normal_map(), (4, 4, 1)),
        "sprite.png": pixel_art.repeat(8, 0).repeat(8, 1),
    }
    cooking.write(art, {name: encoded(texels) for name, texels in images.items()})
    cooking.write(art, {"a.hlsl": SHADER, "assetkiln.toml": CONFIGURATION})
    shutil.copy(SAMPLES / "frames" / "deferred.frame.toml", art)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("advice")
    write_art(folder / "art")
    cooking.build(folder / "art", folder / "out", "--report")
    return folder


def set_keys(text, place, lines):
    """Do to a frame file what the advice says."""
    table = re.search(r"\[.*\]", place)
    start = text.index(table[0]) + len(table[0]) if table else 0
    end = text.index("\n[", start)
    keys = "|".join(line.partition(" =")[0] for line in lines.splitlines())
    return (
        f"{text[:start]}\n{lines}\n{re.sub(rf'(?m)^({keys}) =.*', '', text[start:end])}{text[end:]}"
    )


def test_every_saving_arrives(project, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{os.path.dirname(basisu())}{os.pathsep}{os.environ['PATH']}")
    art, out = shutil.copytree(project / "art", tmp_path / "art"), tmp_path / "out"
    before = sizes(project / "out")
    waiting = {source: advice(project / "out", source) for source in before}
    frame, keys = (art / "deferred.frame.toml").read_text("utf-8"), set()
    while taken := {source: each.pop() for source, each in waiting.items() if each}:
        rules = [lines for *_, place, lines in taken.values() if "assetkiln.toml" in place]
        (art / "assetkiln.toml").write_text("\n".join([CONFIGURATION, *rules]), "utf-8")
        if own := taken.get("deferred.frame.toml"):
            (art / "deferred.frame.toml").write_text(set_keys(frame, *own[-2:]), "utf-8")
        assert build(art, out).failed == []
        for source, (gpu, file, is_estimate, title, _, lines) in taken.items():
            saved = before[source] - sizes(out)[source]
            slack = 0.2 if is_estimate else 0.01
            assert saved[0] == pytest.approx(gpu, rel=slack), (source, title)
            assert not file or saved[1] == pytest.approx(file, rel=slack), (source, title)
            keys.add(lines.splitlines()[-1].replace(" ", ""))
    assert keys >= {
        *('mesh.positions="packed"', "mesh.quantize=true", "mesh.compress=true", "mesh.merge=true"),
        *('mesh.animation_tolerance="0.05%"', "mesh.texture_files=false", "texture.max_size=256"),
        *(f'mesh.image_format="{format}"' for format in ("ktx2", "dds", "smallest")),
        *("texture.max_size=128", 'texture.format="bc1"', 'texture.format="compressed"'),
        'mesh.unused_attributes="drop"',
        *("shader.debug_info=false", "resolution=[1600,1080]", "size=[512,512]", "stencil=false"),
    }


def test_the_largest_saving_leads_and_useless_advice_is_left_out(project):
    out = project / "out"
    for source in sizes(out):
        amounts = [max(each[:2]) for each in advice(out, source)]
        assert amounts and amounts == sorted(amounts, reverse=True), source
        assert page(out, source).index("What would help most") < page(out, source).index('"tiles"')
    assert all("images" in each[3] or "texture" in each[3] for each in advice(out, "prop [1].glb"))
    assert "effort" not in words(page(out, "wall_normal.png"))
    assert "max_size" not in str(advice(out, "sprite.png"))
    assert advice(out)[0][3] == "Draw at 1600 × 1080"


def test_advice_respects_a_profile_and_outranks_it(tmp_path):
    art, out = tmp_path / "art", tmp_path / "out"
    configuration = "[profile.small]\ntexture.max_size = 256\n"
    cooking.write(art, {"assetkiln.toml": configuration})
    textured(photo(512), 48).save(art / "a.glb")
    build(art, out, profile="godot,small")
    write_report(out)
    gpu, *_, lines = advice(out, "a.glb")[0]
    assert not re.search("quantize|positions|compress|image_format", str(advice(out, "a.glb")))
    before = sizes(out)["a.glb"][0]
    (art / "assetkiln.toml").write_text(configuration + lines)
    build(art, out, profile="godot,small")
    assert before - sizes(out)["a.glb"][0] == gpu > 0


def test_duplicates_are_listed_and_sharing_saves_what_it_says(tmp_path):
    art, out = tmp_path / "art", tmp_path / "out"
    cooking.write(art, dict.fromkeys(["a.png", "old/a copy.png"], encoded(photo(32))))
    for size in (4, 5, 6):
        textured(photo(64), size).save(art / f"prop{size}.glb")

    def written():
        build(art, out)
        write_report(out)
        outputs = (o for asset in cooking.manifest(out).values() for o in asset["outputs"])
        return sum({output["path"]: output["bytes"] for output in outputs}.values())

    before = written()
    listed = words(page(out)).partition("Duplicates")[2]
    assert "2 copies of a .dds file a.png old/a copy.png" in listed
    assert "3 copies of an image prop4.glb prop5.glb prop6.glb" in listed
    assert "Duplicates old/a copy.png" in words(page(out, "a.png"))
    [(_, file, *_, lines)] = [each for each in advice(out) if "shared" in each[-1]]
    (art / "assetkiln.toml").write_text(lines)
    assert before - written() == pytest.approx(file, rel=0.05)
    assert "3 copies" not in page(out) and "shared" not in str(advice(out))


def test_growth_is_explained(samples):
    text = words(page(samples, "models/bench.obj")).partition("Why it grew")[2]
    assert "The source has no NORMAL" in text and "written in 2 formats" in text
    assert "Its mips add a third" in page(samples, "textures/ground_albedo.jpg")
