"""Each kind of asset, small and large, through each way of starting a build.

Here the peer is our own command, so a ratio under 1 is what that interface adds. The other
benchmarks set the command beside other tools.
"""

import shutil
import sys
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np

from benchmarks import (
    bench_frames,
    bench_meshes,
    bench_motion,
    bench_shaders,
    bench_textures,
    shapes,
)
from benchmarks.harness import Bench, compare
from benchmarks.watching import watch_latency

CALL = (
    "import sys; from assetkiln_tasks.build import build; sys.exit(build(*sys.argv[1:]).exit_code)"
)
Make = Callable[[Path, int], None]  # writes sources into a folder, from a seed


def _mesh(triangles: int, folder: Path, seed: int) -> None:
    bench_meshes.model(shapes.rock(triangles, seed)).save(folder / "rock.glb")


def _texture(side: int, folder: Path, seed: int) -> None:
    image = bench_textures.paint(np.random.default_rng(seed), alpha=False)
    image.crop((0, 0, side, side)).save(folder / "wall.png", compress_level=1)


def _shader(switches: int, folder: Path, seed: int) -> None:
    text = Path(__file__).with_name("forward.hlsl").read_text()
    matrix = ", ".join(f"{name} = [0, 1]" for name in bench_shaders.SWITCHES[:switches])
    rules = f'[shader]\nentries = {{ PSMain = "pixel" }}\npermutations = {{ {matrix} }}\n'
    (folder / "assetkiln.toml").write_text(rules)
    (folder / "forward.hlsl").write_text(f"#define SCENE_SCALE {1 + seed % 1000 / 1000}\n{text}")


def _frame(targets: int, folder: Path, seed: int) -> None:
    (folder / "game.frame.toml").write_text(bench_frames.random_frame(seed, targets))


def _character(clips: int, folder: Path, seed: int) -> None:
    bench_motion.character(folder / "hero.glb", seed, 60, clips, 40)


def _town(props: int, folder: Path, seed: int) -> None:
    bench_motion.town(folder / "town.glb", seed, props)


def _with(settings: str, make: Callable[[int, Path, int], None], size: int) -> Make:
    def configured(folder: Path, seed: int) -> None:
        (folder / "assetkiln.toml").write_text(settings)
        make(size, folder, seed)

    return configured


CLIPS = 'mesh.animation_tolerance = "0.05%"'
HULL = 'mesh.collision = "hull"'
WEBP, KTX2 = (f'texture.container = "{name}"' for name in ("webp", "ktx2"))
WORK: dict[str, Make] = {
    "Mesh of 2k triangles": partial(_mesh, 2_000),
    "Mesh of 1M triangles": partial(_mesh, 1_000_000),
    "Texture of 256²": partial(_texture, 256),
    "Texture of 2048²": partial(_texture, 2048),
    "Shader of 2 permutations": partial(_shader, 1),
    "Shader of 32 permutations": partial(_shader, 5),
    "Frame of 25 targets": partial(_frame, 25),
    "Frame of 150 targets": partial(_frame, 150),
    "2 clips, reduced": _with(CLIPS, _character, 2),
    "80 clips, reduced": _with(CLIPS, _character, 80),
    "200 props, merged": _with("mesh.merge = true", _town, 200),
    "10,000 props, merged": _with("mesh.merge = true", _town, 10_000),
    "Hull of 2k triangles": _with(HULL, _mesh, 2_000),
    "Hull of 200k triangles": _with(HULL, _mesh, 200_000),
    "WebP of 256²": _with(WEBP, _texture, 256),
    "WebP of 2048²": _with(WEBP, _texture, 2048),
    "KTX2 of 256²": _with(KTX2, _texture, 256),
    "KTX2 of 2048²": _with(KTX2, _texture, 2048),
}


def run(bench: Bench) -> None:
    for work, make in WORK.items():
        _through_each(bench, work, make)


def _through_each(bench: Bench, work: str, make: Make) -> None:
    art, draft = bench.folder / "art", bench.folder / "draft"
    for folder in (art, draft):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
    make(art, bench.seed)

    luigi = [sys.executable, "-m", "luigi", "--module", "assetkiln_tasks.plugin"]
    task = ["assetkiln.CookTree", "--source", art, "--out", bench.out, "--local-scheduler"]
    timings = bench.race(
        {
            "command": bench.build(art),
            "command under spawn": ["env", "ASSETKILN_START_METHOD=spawn", *bench.build(art)],
            "command with a report": bench.build(art, "--report"),
            "Python call": [sys.executable, "-c", CALL, art, bench.out],
            "Luigi task": [*luigi, *task, "--retcode-task-failed", "1"],
        }
    )
    seeds = count(bench.seed + 1)

    def save() -> None:
        make(draft, next(seeds))
        for file in list(draft.iterdir()):
            file.replace(art / file.name)

    # An edit may leave the outputs as they were, but it always changes the state.
    timings["watch"] = watch_latency(bench, art, save, bench.out / ".assetkiln" / "state")
    command = timings.pop("command")
    for interface, timing in timings.items():
        compare(f"{work}, {interface}", timing, "command", command)
