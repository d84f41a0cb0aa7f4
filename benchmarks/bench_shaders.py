"""Shaders beside ninja over `glslc -O`: three matrices of 192 permutations and many small files."""

import itertools
import json
import random
import shutil
from collections.abc import Mapping
from pathlib import Path

from benchmarks.harness import Bench, compare

SOURCE = Path(__file__).with_name("forward.hlsl")
SWITCHES = ("ALPHA_TEST", "CLEAR_COAT", "EMISSIVE", "FOG", "NORMAL_MAP", "SHADOWS")
JOBS = "2"
SMALL_PAIRS = 100

VERTEX = """#include "common.hlsli"
Pixel main(float3 position : POSITION, float3 normal : NORMAL, float2 uv : TEXCOORD0)
{{
    Pixel pixel;
    pixel.clip = mul(transform, float4(position * {scale:.3f}, 1));
    pixel.normal = mul((float3x3)transform, normal);
    pixel.uv = uv;
    return pixel;
}}
"""
PIXEL = """#include "common.hlsli"
float4 main(Pixel pixel) : SV_Target
{{
    float3 color = image.Sample(wrapping, pixel.uv * {scale:.3f}).rgb;
    return float4({effect}(color * Lambert(pixel.normal)), tint.a);
}}
"""
EFFECTS = {
    "Gamma": "pow(abs(c), 1 / 2.2)",
    "Grey": "lerp(c, dot(c, float3(0.3, 0.6, 0.1)), tint.a)",
    "Reinhard": "c / (1 + c)",
    "Expose": "1 - exp(-c * tint.rgb)",
    "Posterize": "floor(c * 8) / 8",
    "Contrast": "smoothstep(0, 1, c)",
}
COMMON = """cbuffer Object : register(b0) { float4x4 transform; float4 tint; float3 sun; };
Texture2D image : register(t0);
SamplerState wrapping : register(s0);
struct Pixel { float4 clip : SV_Position; float3 normal : NORMAL; float2 uv : TEXCOORD0; };
float Lambert(float3 normal) { return saturate(dot(normalize(normal), sun)); }
""" + "".join(f"float3 {name}(float3 c) {{ return {body}; }}\n" for name, body in EFFECTS.items())


def run(bench: Bench) -> None:
    matrix(bench, "two thirds merge", {"BONES": [1, 2, 4]})
    matrix(bench, "none merge", {"TONE_MAP": [0, 1, 2]})
    matrix(bench, "none merge, and declarations differ", {"TONE_MAP": [0, 1, 2]}, lean=True)
    small_files(bench)


def matrix(bench: Bench, title: str, axis: dict[str, list[int]], *, lean: bool = False) -> None:
    """With `lean`, each permutation declares only the resources and inputs that it uses."""
    values = {name: [0, 1] for name in SWITCHES} | axis
    scale = random.Random(bench.seed).uniform(0.5, 2)
    text = f"#define SCENE_SCALE {scale:.3f}\n#define LEAN {lean:d}\n{SOURCE.read_text()}"
    table = ", ".join(f"{name} = {each}" for name, each in values.items())
    rules = f'[shader]\nentries = {{ PSMain = "pixel" }}\npermutations = {{ {table} }}\n'
    compiles = [
        (SOURCE.name, " ".join(["-fshader-stage=frag -fentry-point=PSMain", *defines]))
        for chosen in itertools.product(*values.values())
        for defines in [map("-D{}={}".format, values, chosen)]
    ]
    files = {SOURCE.name: text, "assetkiln.toml": rules}
    race(bench, f"{len(compiles)} shader permutations, {title}", files, compiles)


def small_files(bench: Bench) -> None:
    chance = random.Random(bench.seed)
    files, compiles = {"common.hlsli": COMMON}, []
    for number in range(SMALL_PAIRS):
        blanks = {"scale": chance.uniform(0.5, 2), "effect": chance.choice(list(EFFECTS))}
        for stage, text in (("vert", VERTEX), ("frag", PIXEL)):
            name = f"{number}.{stage}.hlsl"
            files[name] = text.format(**blanks)
            compiles.append((name, f"-fshader-stage={stage}"))
    race(bench, f"{len(compiles)} small shader files", files, compiles)


def race(
    bench: Bench, work: str, files: Mapping[str, str], compiles: list[tuple[str, str]]
) -> None:
    """`compiles` has the file and the options of each run of glslc."""
    source = bench.folder / "source"
    shutil.rmtree(source, ignore_errors=True)
    source.mkdir()
    for name, text in files.items():
        (source / name).write_text(text)
    lines = ["rule glslc", "  command = glslc -O -x hlsl $options $in -o $out"]
    for number, (name, options) in enumerate(compiles):
        lines += [f"build out/{number}.spv: glslc source/{name}", f"  options = {options}"]
    (bench.folder / "build.ninja").write_text("\n".join(lines) + "\n")

    times = bench.race({"ninja": ["ninja", "-j", JOBS], "ours": bench.build(source, "-j", JOBS)})
    assets = json.loads((bench.out / "manifest.json").read_bytes())["assets"]
    quality = f"{sum(asset['metrics']['compiles']['after'] for asset in assets)} compiles"
    compare(work, times["ours"], f"ninja -j{JOBS} over glslc -O", times["ninja"], quality)
