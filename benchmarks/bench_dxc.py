"""DXC in process beside ninja over the same DXC as a program, both under Wine.

It needs `.ci/windows --set-up`. Wine starts a process more slowly than Windows does, and that
counts against ninja 200 times and against us once for each worker.
"""

import itertools
import json
import random
import shutil
from pathlib import Path

from benchmarks.harness import Bench, compare, note

SOURCE = Path(__file__).with_name("forward.hlsl")
SWITCHES = ("ALPHA_TEST", "FOG", "SHADOWS")
ALWAYS = {"CLEAR_COAT": 1, "EMISSIVE": 1, "NORMAL_MAP": 1, "LEAN": 0}
JOBS = "2"


def run(bench: Bench) -> None:
    from tools.windows import project, wine

    if not (wine.MACHINE / "ready").exists():
        return note("DXC", "needs `.ci/windows --set-up`")
    project.install()
    wine.boot(environment := wine.environment())
    ours = ["env", *map("=".join, environment.items()), wine.WINE, wine.PYTHON / "python.exe"]
    scales = [round(random.Random(bench.seed + n).uniform(0.5, 2), 4) for n in range(25)]
    matrices = {
        "none merge": {"SCENE_SCALE": scales},
        "four fifths merge": {"SCENE_SCALE": scales[:5], "BONES": [1, 2, 3, 4, 8]},
    }
    for title, axes in list(matrices.items())[: 1 if bench.quick else None]:
        values = {name: [0, 1] for name in SWITCHES} | axes
        count = write_project(bench.folder, values, wine.PROGRAMS / "dxc")
        build = ["-m", "assetkiln_tasks", "build", "source", "-o", "out", "-j", JOBS]
        times = bench.race({"ninja": ["ninja", "-j", JOBS], "ours": [*ours, *build]})
        (asset,) = json.loads((bench.out / "manifest.json").read_bytes())["assets"]
        compare(
            f"{count} permutations to DXIL under Wine, {title}",
            times["ours"],
            f"ninja -j{JOBS} over DXC {asset['compiler_version']} under Wine",
            times["ninja"],
            f"{asset['metrics']['compiles']['after']} compiles",
        )
    return None


def write_project(folder: Path, values: dict[str, list[float]], dxc: Path) -> int:
    """The same work for both tools. Returns the number of permutations."""
    source = folder / "source"
    shutil.rmtree(source, ignore_errors=True)
    source.mkdir()
    fixed = "".join(f"#define {name} {value}\n" for name, value in ALWAYS.items())
    (source / SOURCE.name).write_text(fixed + SOURCE.read_text())
    table = ", ".join(f"{name} = {each}" for name, each in values.items())
    (source / "assetkiln.toml").write_text(
        '[shader]\ntarget = "dxil"\nentries = { PSMain = "pixel" }\n'
        f"permutations = {{ {table} }}\n"
    )
    lines = ["rule dxc", f"  command = '{dxc}' -T ps_6_0 -E PSMain $defines $in -Fo $out"]
    matrix = list(itertools.product(*values.values()))
    for number, chosen in enumerate(matrix):
        defines = " ".join(map("-D {}={}".format, values, chosen))
        lines += [f"build out/{number}.dxil: dxc source/{SOURCE.name}", f"  defines = {defines}"]
    (folder / "build.ninja").write_text("\n".join(lines) + "\n")
    return len(matrix)
