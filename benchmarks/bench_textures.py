"""Folders of images to DDS with mips, beside NVIDIA Texture Tools' `nvcompress` on every core.

The peer and the BC7 efforts run once, as they are slow. PSNR is of the top mip against the source,
as Pillow decodes both tools' files. Real images, from the folder that ASSETKILN_IMAGES or else
ASSETKILN_CORPUS names, race against the release that `--earlier` gives.
"""

import os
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
    size = file.header.width, file.header.height
    return np.asarray(Image.frombytes("RGBA", size, file.texels(0, 0), "bcn", number))


def psnrs(source: Path, out: Path) -> np.ndarray:
    figures = []
    for path in sorted(source.glob("*-0.*")):
        image = Image.open(path)
        wanted = np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB"), "f4")
        got = top_mip((out / f"{path.name}.dds").read_bytes())[..., : wanted.shape[2]]
        figures.append(10 * np.log10(255**2 / max(np.mean((wanted - got) ** 2), 1e-5)))
    return np.array(figures)


def psnr(source: Path, out: Path) -> float:
    return float(psnrs(source, out).mean())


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


def real_images(bench: Bench) -> Path | None:
    """Those of 512 a side or more that whole blocks fit, and that no profile makes us convert."""
    if not (root := os.environ.get("ASSETKILN_IMAGES") or os.environ.get("ASSETKILN_CORPUS")):
        return None
    folder = bench.folder / "real"
    folder.mkdir()
    for path in sorted(Path(root).rglob("*")):
        if path.suffix.lower() in (".png", ".jpg", ".jpeg", ".tga", ".webp"):
            image = Image.open(path)
            fits = min(image.size) >= 512 and image.width % 4 == image.height % 4 == 0
            if fits and image.mode != "I;16" and not {"icc_profile", "gamma"} & image.info.keys():
                shutil.copy(path, folder / f"{path.stem}-0{path.suffix}")
    return folder


def beside_earlier(bench: Bench, source: Path, earlier: Path) -> None:
    texels = sum(np.prod(Image.open(path).size) for path in source.iterdir())
    work = f"{len(list(source.iterdir()))} real images of {texels / 1e6:.0f} Mpix"
    ours = bench.build(source)
    commands = {"ours": ours, "earlier": [earlier, *ours[1:]]}
    timings = bench.race(commands)
    compare(f"{work}, by default", timings["ours"], "earlier", timings["earlier"])

    configure(source, "bc7")
    with open(source / "assetkiln.toml", "a") as file:
        file.write('role = "color"\n')
    timings = bench.race(commands)
    theirs = psnrs(source, bench.out)
    bench.clean()
    measure(ours, bench.folder)
    gains = psnrs(source, bench.out) - theirs
    quality = f"{gains.mean():+.2f} dB on {theirs.mean():.2f}; at worst {gains.min():+.2f}"
    compare(f"{work} to BC7", timings["ours"], "earlier", timings["earlier"], quality)


def containers_and_astc(bench: Bench, source: Path) -> None:
    for format in ("bc7", "astc"):
        (source / "assetkiln.toml").write_text(f'[texture]\ncontainer="ktx2"\nformat="{format}"\n')
        timing = bench.race({"ours": bench.build(source)})["ours"]
        note(f"2 PNGs of {SIDE}² to {format.upper()} in KTX2, with zstd", str(timing))


def largest(bench: Bench, tile: Image.Image) -> None:
    folder = bench.folder / "largest"
    folder.mkdir()
    Image.fromarray(np.tile(tile, (8, 8, 1))).save(folder / "map.jpg", quality=85)
    bench.clean()
    timing = measure(bench.build(folder, "--effort", "fast"), bench.folder)
    note("One JPEG of 16384² to BC7, `fast`", str(timing))


def run(bench: Bench) -> None:
    if bench.earlier and (real := real_images(bench)):
        beside_earlier(bench, real, bench.earlier)
    rng = np.random.default_rng(bench.seed)
    opaque = [paint(rng, alpha=False) for _ in range(2)]
    race(bench, fill(bench.folder / "opaque", opaque, 4), "bc1")
    translucent = [paint(rng, alpha=True) for _ in range(2)]
    race(bench, fill(bench.folder / "translucent", translucent, 4), "bc3")
    efforts(bench, fill(bench.folder / "default", opaque, 1))
    containers_and_astc(bench, bench.folder / "default")
    if not bench.quick:
        largest(bench, opaque[0])
