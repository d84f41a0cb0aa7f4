"""Folders of images to DDS with mips, beside NVIDIA Texture Tools' `nvcompress` on every core.

The peer and the BC7 efforts run once, as they are slow. PSNR is of the top mip against the source,
as Pillow decodes both tools' files.
"""

import shutil
from pathlib import Path

import numpy as np
from PIL import Image

from assetkiln.parallel import core_count
from assetkiln.texture import containers
from benchmarks.harness import Bench, Command, compare, measure, note
from tools.samples.textures import noise, ramp

SIDE = 2048


def paint(rng: np.random.Generator, alpha: bool) -> Image.Image:
    """Like a photograph of a surface: patches of colour with hard edges, shading and grain."""
    shape = (SIDE, SIDE)
    patches = np.digitize(noise(rng, rng.uniform(150, 500), shape, 1.1), [-1, -0.3, 0.4, 1.1])
    color = rng.uniform(50, 200, (5, 3))[patches]
    color += noise(rng, 60, shape, 0.9)[..., None] * rng.normal(0, 6, 3)
    color *= 1 + 0.12 * noise(rng, 200, shape, rng.uniform(0.6, 0.9))[..., None]
    if alpha:
        color = np.dstack([color, 255 * ramp(-1.5, 0.5, noise(rng, 300, shape, 1.2))])
    return Image.fromarray(color.clip(0, 255).astype(np.uint8))


def fill(folder: Path, images: list[Image.Image], copies: int) -> Path:
    """Turned copies, as painting takes longer than compressing. Neither tool merges equal files."""
    folder.mkdir()
    for index, image in enumerate(images):
        for turn in range(copies):
            image.rotate(90 * turn).save(folder / f"{index}-{turn}.png", compress_level=3)
    return folder


def configure(folder: Path, format: str) -> None:
    # Alpha is a channel like any, so that the colour beneath it can be compared with the source's.
    (folder / "assetkiln.toml").write_text(f'[texture]\nformat = "{format}"\nalpha = "data"\n')


def top_mip(dds: bytes) -> np.ndarray:
    """Pillow decodes the blocks, though it does not open the sRGB kinds of BC1 and BC3."""
    file = containers.read(dds)
    number = int(file.header.format.name[2])
    return np.asarray(Image.frombytes("RGBA", (SIDE, SIDE), file.texels(0, 0), "bcn", number))


def psnr(source: Path, out: Path) -> float:
    figures = []
    for path in sorted(source.glob("*-0.png")):
        wanted = np.asarray(Image.open(path), np.float32)
        got = top_mip((out / f"{path.name}.dds").read_bytes())[..., : wanted.shape[2]]
        figures.append(10 * np.log10(255**2 / np.mean((wanted - got) ** 2)))
    return float(np.mean(figures))


def nvcompress(source: Path, out: Path, format: str) -> Command:
    each = f'nvcompress -nocuda -{format} {{}} "$2/{{}}.dds"'
    script = f'cd "$1" && ls *.png | xargs -P{core_count()} -I{{}} {each}'
    return ["sh", "-c", script, "sh", source, out]


def race(bench: Bench, source: Path, format: str) -> None:
    configure(source, format)
    work = f"{len(list(source.glob('*.png')))} PNGs of {SIDE}² to {format.upper()}"
    ours = bench.race({"ours": bench.build(source)})["ours"]
    quality = f"{psnr(source, bench.out):.2f} dB"
    if not shutil.which("nvcompress"):
        note(work, f"{ours}, {quality}; install libnvtt-bin to compare")
        return
    bench.clean()
    theirs = measure(nvcompress(source, bench.out, format), bench.folder)
    compare(work, ours, "nvcompress", theirs, f"{quality} against {psnr(source, bench.out):.2f}")


def efforts(bench: Bench, source: Path) -> None:
    count = len(list(source.glob("*.png")))
    for effort in ("fast", "normal", "max"):
        bench.clean()
        timing = measure(bench.build(source, "--effort", effort), bench.folder)
        speed = f"{count * SIDE**2 / timing.seconds / 1e6:.1f} Mpix/s"
        quality = f"{psnr(source, bench.out):.2f} dB"
        note(f"{count} PNGs of {SIDE}² to BC7, `{effort}`", f"{timing}, {speed}, {quality}")


def largest(bench: Bench, tile: Image.Image) -> None:
    folder = bench.folder / "largest"
    folder.mkdir()
    Image.fromarray(np.tile(tile, (8, 8, 1))).save(folder / "map.jpg", quality=85)
    bench.clean()
    timing = measure(bench.build(folder, "--effort", "fast"), bench.folder)
    note("One JPEG of 16384² to BC7, `fast`", str(timing))


def run(bench: Bench) -> None:
    rng = np.random.default_rng(bench.seed)
    opaque = [paint(rng, alpha=False) for _ in range(2)]
    race(bench, fill(bench.folder / "opaque", opaque, 4), "bc1")
    translucent = [paint(rng, alpha=True) for _ in range(2)]
    race(bench, fill(bench.folder / "translucent", translucent, 4), "bc3")
    efforts(bench, fill(bench.folder / "default", opaque, 1))
    if not bench.quick:
        largest(bench, opaque[0])
