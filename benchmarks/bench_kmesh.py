"""The .kmesh, SDKMESH, compression and LODs beside native gltfpack: sizes as well as times."""

import json
import zlib
from pathlib import Path

from benchmarks import shapes
from benchmarks.bench_meshes import model
from benchmarks.harness import Bench, Command, compare

KMESH = 'formats = ["kmesh"]'
# gltfpack's defaults are coarser than our tolerances. These are the bits that meet them here.
SAME_TOLERANCE = ("-vp", "14", "-vt", "13")


def run(bench: Bench) -> None:
    source = _model(bench.folder / "rock", shapes.rock(1_000_000, bench.seed))
    _race(bench, "1M triangles, .kmesh", source, KMESH)
    _race(bench, "1M triangles, SDKMESH", source, 'formats = ["sdkmesh"]')
    _race(bench, "1M triangles, compressed GLB", source, "compress = true", "-c")
    _race(bench, "The same, at one tolerance", source, "compress = true", "-c", *SAME_TOLERANCE)
    _race(bench, "1M triangles, compressed .kmesh", source, f"{KMESH}\ncompress = true", "-c")
    # gltfpack writes only the simplified mesh. We write the full one too.
    _race(bench, "1M triangles, GLB with a LOD", source, "lods = [0.25]", "-si", "0.25")
    _race(bench, "1M triangles, .kmesh with meshlets", source, f"{KMESH}\nmeshlets = true")

    tiny = (shapes.rock(24, bench.seed + number, 0.5) for number in range(5000))
    _race(
        bench,
        "5,000 meshes of 24 triangles, .kmesh",
        _model(bench.folder / "tiny", *tiny),
        KMESH,
        "-kn",
    )
    if not bench.quick:
        source = _model(bench.folder / "huge", shapes.rock(5_000_000, bench.seed))
        _race(bench, "5M triangles, .kmesh", source, KMESH)


def _model(folder: Path, *meshes: shapes.Shape) -> Path:
    folder.mkdir()
    return model(*meshes).save(folder / "model.glb")


def _race(bench: Bench, work: str, source: Path, settings: str, *flags: str) -> None:
    source.with_name("assetkiln.toml").write_text(f"[mesh]\n{settings}\n")
    theirs = bench.folder / "theirs.glb"
    peer: Command = ["gltfpack", *flags, "-i", source, "-o", theirs]
    timings = bench.race({"peer": peer, "ours": bench.build(source.parent)})

    (asset,) = json.loads((bench.out / "manifest.json").read_bytes())["assets"]
    (ours,) = (o["path"] for o in asset["outputs"] if not o["path"].endswith(".dds"))
    files = (bench.out / ours).read_bytes(), theirs.read_bytes()
    quality = _sizes(*map(len, files))
    if "-c" in flags:
        quality += "; deflated, " + _sizes(*(len(zlib.compress(data)) for data in files))
    compare(work, timings["ours"], " ".join(["gltfpack", *flags]), timings["peer"], quality)


def _sizes(ours: int, theirs: int) -> str:
    return f"{ours / 1e6:.2f} MB against {theirs / 1e6:.2f} ({theirs / ours:.2f}x)"
