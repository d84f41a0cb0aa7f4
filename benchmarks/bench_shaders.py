"""192 permutations of a forward-lit pixel shader, beside ninja over `glslc -O`."""

import itertools
import json
import random
from pathlib import Path

from benchmarks.harness import Bench, compare

SOURCE = Path(__file__).with_name("forward.hlsl")
SWITCHES = ("ALPHA_TEST", "CLEAR_COAT", "EMISSIVE", "FOG", "NORMAL_MAP", "SHADOWS")
GLSLC = "glslc -O -x hlsl -fshader-stage=frag -fentry-point=PSMain"
JOBS = "2"


def run(bench: Bench) -> None:
    race(bench, "two thirds merge", {"BONES": [1, 2, 4]})
    race(bench, "none merge", {"TONE_MAP": [0, 1, 2]})


def race(bench: Bench, title: str, axis: dict[str, list[int]]) -> None:
    matrix = {name: [0, 1] for name in SWITCHES} | axis
    source = bench.folder / "source"
    source.mkdir(exist_ok=True)
    scale = random.Random(bench.seed).uniform(0.5, 2)
    (source / SOURCE.name).write_text(f"#define SCENE_SCALE {scale:.3f}\n{SOURCE.read_text()}")
    table = ", ".join(f"{name} = {values}" for name, values in matrix.items())
    (source / "assetkiln.toml").write_text(
        f'[shader]\nentries = {{ PSMain = "pixel" }}\npermutations = {{ {table} }}\n'
    )
    count = write_ninja_file(bench.folder / "build.ninja", matrix)

    times = bench.race({"ninja": ["ninja", "-j", JOBS], "ours": bench.build(source, "-j", JOBS)})
    (asset,) = json.loads((bench.out / "manifest.json").read_bytes())["assets"]
    work = f"{count} shader permutations, {title}"
    quality = f"{asset['metrics']['compiles']['after']} compiles"
    compare(work, times["ours"], f"ninja -j{JOBS} over glslc -O", times["ninja"], quality)


def write_ninja_file(path: Path, matrix: dict[str, list[int]]) -> int:
    lines = [
        "rule glslc",
        f"  command = {GLSLC} $defines $in -o $out",
    ]
    combinations = list(itertools.product(*matrix.values()))
    for number, values in enumerate(combinations):
        defines = " ".join(f"-D{name}={value}" for name, value in zip(matrix, values, strict=True))
        lines += [f"build out/{number}.spv: glslc source/{SOURCE.name}", f"  defines = {defines}"]
    path.write_text("\n".join(lines) + "\n")
    return len(combinations)
