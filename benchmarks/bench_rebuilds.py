"""Large trees of small models with little or nothing to do, beside ninja and doit.

The peers only copy each file, so their times are those of deciding, not of cooking.
"""

import shutil
import sys
import time
from itertools import count
from pathlib import Path

from benchmarks import shapes
from benchmarks.harness import Bench, compare, measure, note
from benchmarks.watching import watch_latency
from tests.support.gltf import Builder

CONFIG = """
exclude = ["wip/"]
budget.triangles = 1000

[[rule]]
match = "set1/**"
mesh.effort = "fast"
budget.total.gpu_bytes = "1 GiB"
"""

DODO = """
import pathlib, shutil

def task_copy():
    for source in pathlib.Path("art").rglob("*.glb"):
        target = pathlib.Path("doit") / source.name
        copy = (lambda source, target: bool(shutil.copy(source, target)), [source, target])
        yield {"name": source.name, "file_dep": [source], "targets": [target], "actions": [copy]}
"""


def run(bench: Bench) -> None:
    for assets in (1_000, 10_000) if bench.quick else (1_000, 10_000, 100_000):
        folder = bench.folder / str(assets)
        folder.mkdir()
        _tree(Bench(folder, bench.seed, bench.runs, bench.quick), assets)
        shutil.rmtree(folder)


def _save_model(path: Path, seed: int) -> Path:
    shape, builder = shapes.rock(24, seed, 0.5), Builder()
    primitive = builder.primitive(shape.positions, shape.triangles, NORMAL=shape.normals)
    builder.place(primitive, name="________")
    return builder.save(path)


def _tree(bench: Bench, assets: int) -> None:
    art, cache = bench.folder / "art", bench.folder / "cache"
    names = [f"set{n // 100}/prop{n}.glb" for n in range(assets)]
    model = _save_model(bench.folder / "model.glb", bench.seed).read_bytes()
    for number, name in enumerate(names):
        (art / name).parent.mkdir(parents=True, exist_ok=True)
        (art / name).write_bytes(model.replace(b"________", b"%08d" % number))
    edges = "".join(f"build ninja/{name}: copy art/{name}\n" for name in names)
    (bench.folder / "build.ninja").write_text(f"rule copy\n  command = cp $in $out\n{edges}")
    (art / "assetkiln.toml").write_text(CONFIG)
    (bench.folder / "dodo.py").write_text(DODO)
    (bench.folder / "doit").mkdir()
    time.sleep(2)  # Files younger than this are hashed on every build.

    commands = {
        "ours": bench.build(art),
        "ninja": ["ninja", "-j2"],
        "doit": [Path(sys.executable).with_name("doit"), "--reporter", "zero"],
    }
    size = f"{assets:,} assets"
    note(f"{size}, first build", str(measure(bench.build(art, "--cache", cache), bench.folder)))
    for peer in ("ninja", "doit"):
        measure(commands[peer], bench.folder)

    idle = bench.race(commands, before=lambda: None)
    edits = count(bench.seed + 1)

    def save() -> None:
        _save_model(art / names[0], next(edits))

    original = (art / names[0]).read_bytes()
    changed = bench.race(commands, before=save)
    for work, times in (("nothing to do", idle), ("one change", changed)):
        for peer in ("ninja", "doit"):
            compare(f"{size}, {work}", times["ours"], peer, times[peer])
    watched = watch_latency(bench, art, save, bench.out / names[0])
    compare(f"{size}, watch: save to output", watched, "ninja with nothing to do", idle["ninja"])

    (art / names[0]).write_bytes(original)
    bench.clean()
    shutil.rmtree(bench.folder / "ninja")
    fetched = measure(bench.build(art, "--cache", cache), bench.folder)
    copied = measure(commands["ninja"], bench.folder)
    compare(f"{size}, all from a warm cache", fetched, "ninja copying all", copied)
