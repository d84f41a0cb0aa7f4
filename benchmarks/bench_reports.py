"""A report of 10,000 assets, its update after one change, and the pages of the largest assets."""

import random
import shutil
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.harness import Bench, Command, measure, note
from benchmarks.shapes import rock
from tools.samples.textures import noise


def write_rock(path: Path, triangles: int, seed: int) -> None:
    shape = rock(triangles, seed)
    faces = np.zeros(len(shape.triangles), [("size", "u1"), ("corners", "<u4", 3)])
    faces["size"], faces["corners"] = 3, shape.triangles
    header = (
        f"ply\nformat binary_little_endian 1.0\nelement vertex {len(shape.positions)}\n"
        + "".join(f"property float {name}\n" for name in ("x", "y", "z", "nx", "ny", "nz"))
        + f"element face {len(faces)}\nproperty list uchar uint vertex_indices\nend_header\n"
    )
    vertices = np.hstack([shape.positions, shape.normals]).astype("<f4")
    path.write_bytes(header.encode() + vertices.tobytes() + faces.tobytes())


def painting(seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    return (
        (np.dstack([noise(rng, 40, (512, 512)) for _ in range(3)]) * 40 + 128)
        .clip(0, 255)
        .astype(np.uint8)
    )


def fill(art: Path, assets: int, seed: int) -> None:
    """One in four is a model of 200 to 2,000 triangles, and the rest are 64-texel images."""
    rng, paint = random.Random(seed), painting(seed)
    for number in range(assets):
        path = art / f"set{number // 200}" / f"asset{number}"
        path.parent.mkdir(parents=True, exist_ok=True)
        if number % 4:
            x, y = rng.randrange(448), rng.randrange(448)
            Image.fromarray(paint[y : y + 64, x : x + 64]).save(path.with_suffix(".tga"))
        else:
            write_rock(path.with_suffix(".ply"), rng.randint(200, 2000), seed + number)


def report(bench: Bench) -> Command:
    return [Path(sys.executable).with_name("assetkiln"), "report", bench.out]


def megabytes(out: Path) -> float:
    return sum(path.stat().st_size for path in (out / "report").rglob("*")) / 1e6


def many(bench: Bench, assets: int) -> None:
    art, seeds = bench.folder / "art", iter(range(bench.seed + assets, sys.maxsize))
    fill(art, assets, bench.seed)
    built = measure(bench.build(art, "--effort", "fast"), bench.folder)
    first = measure(report(bench), bench.folder)
    size = megabytes(bench.out)
    note(f"Report of {assets:,} assets, once", f"{first}; {size:.0f} MB on disk; build: {built}")

    if bench.earlier:
        old = bench.folder / "earlier"
        measure([bench.earlier, "build", art, "-o", old, "--effort", "fast"], bench.folder)
        theirs = measure([bench.earlier, "report", old], bench.folder)
        note("The same by the earlier release", f"{theirs}; {megabytes(old):.0f} MB on disk")
        shutil.rmtree(old)

    def change_one() -> None:
        write_rock(art / "set0" / "asset0.ply", 1000, next(seeds))
        measure(bench.build(art, "--effort", "fast"), bench.folder)

    for title, before in (("after one change", change_one), ("with no change", lambda: None)):
        note(f"Its update {title}", str(bench.race({"ours": report(bench)}, before)["ours"]))
    shutil.rmtree(art)


def largest(bench: Bench) -> None:
    """The first of each has a whole viewer, and the second is past the viewer's limit."""
    sources = {}
    for millions in (1, 5):
        path = sources[f"{millions}M triangles"] = bench.folder / f"rock{millions}.ply"
        write_rock(path, millions * 1_000_000, bench.seed)
    for tiles in (4, 16):
        path = sources[f"{512 * tiles}² texels"] = bench.folder / f"image{tiles}.jpg"
        Image.fromarray(np.tile(painting(bench.seed), (tiles, tiles, 1))).save(path)
    for title, source in sources.items():
        bench.clean()
        built = measure(bench.build(source), bench.folder)
        made = f"{measure(report(bench), bench.folder)}; {megabytes(bench.out):.0f} MB on disk"
        note(f"The page of {title}, once", f"{made}; build: {built}")


def run(bench: Bench) -> None:
    many(bench, 1000 if bench.quick else 10_000)
    if not bench.quick:
        largest(bench)
