"""The `web` profile beside glTF-Transform and gltfpack: download, GPU bytes and image quality.

It takes the textured GLBs in the folder that ASSETKILN_TEXTURED names, or else in the corpus.
Every figure is read from the written files. Sizes do not vary, so each tool runs once.
"""

import gzip
import io
import math
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.harness import Bench, measure, note, version_of
from tests.support.gltf import TYPES, WIDTHS, Glb

PEERS = {
    "gltf-transform optimize": 'gltf-transform optimize "$0" "$1"',
    "gltf-transform optimize --texture-compress webp": (
        'gltf-transform optimize "$0" "$1" --texture-compress webp'
    ),
    "gltfpack -cc": 'gltfpack -cc -i "$0" -o "$1"',
}
LOSSLESS = 99.0


@dataclass(frozen=True)
class Weight:
    download: int  # gzipped
    images: int  # of that
    gpu: int
    psnr: float


def run(bench: Bench) -> None:
    folder = os.environ.get("ASSETKILN_TEXTURED") or os.environ.get("ASSETKILN_CORPUS")
    if not (folder and shutil.which("gltf-transform") and shutil.which("gltfpack")):
        return note("Downloads", "needs ASSETKILN_TEXTURED, gltf-transform and gltfpack")
    art = bench.folder / "art"
    art.mkdir()
    for path in sorted(Path(folder).rglob("*.glb")):
        if _is_plain_and_textured(Glb(path.read_bytes())):
            shutil.copy(path, art)
    models = sorted(art.iterdir())
    versions = [version_of("gltf-transform", "--version"), version_of("gltfpack", "-v")]
    note(f"{len(models)} models", "peers: glTF-Transform " + ", ".join(versions))

    _row("Sources", [_weigh(model, model) for model in models])
    _row("`web`", *_ours(bench, art, models, ""))
    for name, command in PEERS.items():
        bench.clean()
        runs = [measure(["sh", "-c", command, m, bench.out / m.name], bench.folder) for m in models]
        theirs = [_weigh(model, bench.out / model.name) for model in models]
        _row(f"`{name}`", theirs, sum(each.cpu_seconds for each in runs))
        if bench.quick:
            continue
        ours, seconds = _matched(bench, art, models, theirs)
        wins = 0
        for model, a, b in zip(models, ours, theirs, strict=True):
            wins += (is_win := a.download < b.download and a.psnr >= b.psnr)
            if not is_win:
                sizes = f"{a.download:,} bytes at {a.psnr} dB, beside {b.download:,} at {b.psnr}"
                note(f"No better: {model.name}", sizes)
        _row(f"`web` at that PSNR for each model (smaller in {wins})", ours, seconds)
    _props(bench, models[0])
    return None


def _props(bench: Bench, model: Path) -> None:
    """Twenty models with the same images should cost little more than one."""
    for count in (1, 20):
        (art := bench.folder / f"props{count}").mkdir()
        for number in range(count):
            shutil.copy(model, art / f"{number}.glb")
        (art / "assetkiln.toml").write_text('mesh.images = "shared"')
        bench.clean()
        timing = measure(bench.build(art, "--profile", "web"), bench.folder)
        size = sum(path.stat().st_size for path in bench.out.glob("shared/*"))
        note(
            f"{count} of {model.name}, `web`, shared images", f"{timing}; {size:,} bytes of images"
        )


def _matched(
    bench: Bench, art: Path, models: list[Path], theirs: list[Weight]
) -> tuple[list[Weight], float]:
    """`min_psnr` is a floor for each image, so a model measures more. A second try is closer."""

    def under(floors: list[float]) -> tuple[list[Weight], float]:
        pairs = zip(models, floors, strict=True)
        rules = (f'[[rule]]\nmatch = "{m.name}"\ntexture.min_psnr = {f}\n' for m, f in pairs)
        return _ours(bench, art, models, "".join(rules))

    wanted = np.array([weight.psnr for weight in theirs])
    first, seconds = under(wanted.tolist())
    spare = np.array([weight.psnr for weight in first]) - wanted
    if not spare.any():
        return first, seconds
    # One with alpha can measure less here, since `min_psnr` counts its exact alpha too.
    second, _ = under((wanted - np.where(spare < 0, 2 * spare - 0.5, spare.clip(0, 6))).tolist())
    best = [
        min(tries, key=lambda each: (each.psnr < floor, each.download))
        for *tries, floor in zip(first, second, wanted, strict=True)
    ]
    return best, seconds


def _ours(bench: Bench, art: Path, models: list[Path], rules: str) -> tuple[list[Weight], float]:
    (art / "assetkiln.toml").write_text(rules)
    bench.clean()
    timing = measure(bench.build(art, "--profile", "web"), bench.folder)
    return [_weigh(model, bench.out / model.name) for model in models], timing.cpu_seconds


def _row(work: str, weights: list[Weight], cpu_seconds: float = 0) -> None:
    download, images, gpu = (
        sum(getattr(weight, name) for weight in weights) / 2**20
        for name in ("download", "images", "gpu")
    )
    psnrs = [weight.psnr for weight in weights]
    finding = (
        f"{download:.2f} MiB gzipped, {images:.2f} of it images; {gpu:.1f} MiB on the GPU; "
        f"{np.median(psnrs):.1f} dB median, {min(psnrs):.1f} worst; {cpu_seconds:.1f} CPU-s"
    )
    note(work, finding)


def _is_plain_and_textured(glb: Glb) -> bool:
    """With PNG or JPEG inside it, and not compressed already."""
    images = glb.json.get("images", ())
    is_embedded = images and all("bufferView" in image for image in images)
    return bool(is_embedded and not glb.json.get("extensionsRequired"))


def _weigh(source: Path, output: Path) -> Weight:
    glb = Glb(output.read_bytes())
    files = {bytes(glb.view(image["bufferView"])) for image in glb.json.get("images", ())}
    pictures = [Image.open(io.BytesIO(file)).convert("RGB") for file in files]
    texels = sum(picture.width * picture.height for picture in pictures)
    return Weight(
        len(gzip.compress(glb.data)),
        sum(map(len, files)),
        _geometry_bytes(glb) + texels * 16 // 3,
        _psnr(Glb(source.read_bytes()), pictures),
    )


def _geometry_bytes(glb: Glb) -> int:
    used = {
        index
        for primitive in glb.primitives
        for each in (primitive["attributes"], *primitive.get("targets", ()), primitive)
        for key, index in each.items()
        if key.isupper() or key == "indices"
    }
    total = 0
    for accessor in (glb.json["accessors"][index] for index in used):
        size = np.dtype(TYPES[accessor["componentType"]]).itemsize * WIDTHS[accessor["type"]]
        total += accessor["count"] * (size if accessor["type"] == "SCALAR" else size + -size % 4)
    return total


def _psnr(source: Glb, pictures: list[Image.Image]) -> float:
    """Over the RGB of all its images, each against its nearest in the output.

    A peer renumbers images, and replaces a flat one with a factor, which counts as exact.
    """
    squares = texels = 0.0
    for image in source.json["images"]:
        was = Image.open(io.BytesIO(source.view(image["bufferView"]))).convert("RGB")
        values = np.asarray(was, np.float32)
        errors = [np.mean((values - each.resize(was.size)) ** 2) for each in pictures]
        error = min(errors, default=np.inf)
        squares += (error if error < 255**2 / 100 else 0) * was.width * was.height
        texels += was.width * was.height
    return round(min(10 * math.log10(255**2 * texels / max(squares, 1e-9)), LOSSLESS), 2)
