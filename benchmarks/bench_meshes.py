"""Meshes beside native gltfpack: one huge file, many middling ones, and the awkward shapes."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from assetkiln.mesh.arrays import native
from assetkiln.mesh.chunking.order import order_triangles
from assetkiln.mesh.settings import MeshSettings
from benchmarks import shapes
from benchmarks.harness import Bench, Command, compare, note, version_of
from benchmarks.orders import MODELS, samples_in
from tests.support.gltf import Builder, Glb


def run(bench: Bench) -> None:
    seed, million = bench.seed, shapes.rock(1_000_000, bench.seed)
    if not bench.quick:
        _one_file(bench, "5M triangles, a rock", model(shapes.rock(5_000_000, seed)))
        _one_file(bench, "5M triangles, a terrain", model(shapes.terrain(5_000_000, seed)))
        if scans := os.environ.get("ASSETKILN_SCANS"):
            _one_file(bench, "5M triangles, scans", model(shapes.scans(Path(scans), 5_000_000)))
            _needing_tangents(bench, shapes.scans(Path(scans), 5_000_000))
    _one_file(bench, "1M triangles", model(million))
    _one_file(bench, "1M triangles, shuffled", model(shapes.shuffled(million, seed)))
    _one_file(bench, "1M triangles, unindexed", model(shapes.soup(million), indexed=False))
    _one_file(bench, "500k triangles, skinned, 8 morph targets", _character(seed))
    for count, size in ((5000, 24), (2000, 500)):
        parts = [shapes.rock(size, seed + number, 0.5) for number in range(count)]
        _one_file(bench, f"{count:,} meshes of {size} triangles", model(*parts))
    _many_files(bench, 60 if bench.quick else 600)
    _one_small_file(bench)
    if corpus := os.environ.get("ASSETKILN_CORPUS"):
        models = sorted(p for p in Path(corpus).rglob("*") if p.suffix in (".glb", ".gltf"))
        _usual_order(Path(corpus))
        _best_order(bench, models)
        if shutil.which("gltf-transform"):  # npm's @gltf-transform/cli
            _real_files(bench, Path(corpus), models)


def _primitive(builder: Builder, shape: shapes.Shape, indexed: bool = True, **more) -> dict:
    indices = shape.triangles if indexed else None
    attributes = {"NORMAL": shape.normals, "TEXCOORD_0": shape.uvs}
    return builder.primitive(shape.positions, indices, material=0, **attributes, **more)


def model(*meshes: shapes.Shape, indexed: bool = True) -> Builder:
    builder = Builder()
    builder.textured_material()  # gltfpack drops UVs that no material uses
    for number, shape in enumerate(meshes):
        builder.place(_primitive(builder, shape, indexed), name=f"part {number}")
    return builder


def _character(seed: int, joints: int = 32) -> Builder:
    shape, builder = shapes.rock(500_000, seed, 2.0), Builder()
    builder.textured_material()
    along = shape.uvs[:, :1] * (joints - 4)
    weights = np.maximum(2 - np.abs(along % 1 + 1 - np.arange(4)), 0.01)
    bulges = [np.maximum(0.1 - np.abs(shape.uvs[:, 1:] - n / 8), 0) for n in range(8)]
    primitive = _primitive(
        builder,
        shape,
        JOINTS_0=(along + np.arange(4)).astype(np.uint16),
        WEIGHTS_0=weights / weights.sum(axis=1, keepdims=True),
        targets=[{"POSITION": shape.normals * bulge} for bulge in bulges],
    )
    bones = [builder.node(root=False) for _ in range(joints)]
    builder.node(children=bones)
    builder.place(primitive, skin=builder.add("skins", joints=bones))
    return builder


def _gltfpack(source: Path | str, out: Path | str) -> Command:
    return ["gltfpack", "-kn", "-i", source, "-o", out]  # -kn keeps named nodes, as we do


def _ours(bench: Bench, source: Path, effort: str = "normal") -> Command:
    return bench.build(source, "--effort", effort)


def _meshes_only(bench: Bench, source: Path, effort: str = "normal") -> Command:
    return [*_ours(bench, source, effort), "--kind", "mesh"]


def _cooked(bench: Bench, command: Command) -> tuple[Path, dict]:
    """Run a build of one model, and return its output and its metrics."""
    bench.clean()
    subprocess.run(command, capture_output=True, check=True)
    (asset,) = json.loads((bench.out / "manifest.json").read_bytes())["assets"]
    return bench.out / asset["outputs"][0]["path"], asset["metrics"]


def _one_file(bench: Bench, work: str, model: Builder) -> None:
    source, theirs = model.save(bench.folder / "model.glb"), bench.folder / "theirs.glb"
    timings = bench.race({"ours": bench.build(source), "peer": _gltfpack(source, theirs)})
    ours, metrics = _cooked(bench, bench.build(source))
    repeated = metrics["duplicated_vertices"]["after"] / metrics["vertices"]["after"]
    quality = (
        f"ACMR {acmr(ours):.3f} to {acmr(theirs):.3f}, {ours.stat().st_size / 1e6:.1f} MB to "
        f"{theirs.stat().st_size / 1e6:.1f}, {repeated:.1%} of vertices duplicated"
    )
    compare(work, timings["ours"], version_of("gltfpack", "-v"), timings["peer"], quality)


def _needing_tangents(bench: Bench, shape: shapes.Shape) -> None:
    """gltfpack makes none, so the peer is an earlier release."""
    builder = model(shape)
    builder.json["materials"][0] = {"normalTexture": {"index": 0}}
    if bench.earlier:
        ours = bench.build(builder.save(bench.folder / "model.glb"))
        timings = bench.race({"ours": ours, "earlier": [bench.earlier, *ours[1:]]})
        compare("5M triangles that need tangents", timings["ours"], "earlier", timings["earlier"])


def _many_files(bench: Bench, count: int) -> None:
    folder = bench.folder / "many"
    folder.mkdir()
    sizes = np.random.default_rng(bench.seed).integers(4_000, 80_000, count)
    for number, size in enumerate(sizes):
        model(shapes.rock(size, bench.seed + number, 2.0)).save(folder / f"{number}.glb")
    each = shlex.join(map(str, _gltfpack("many/{}", "out/{}")))
    peer = f"ls many | xargs -P{os.cpu_count()} -I{{}} {each}"
    timings = bench.race({"ours": bench.build(folder), "peer": ["sh", "-c", peer]})
    work = f"{count} files of 4k-80k triangles"
    compare(work, timings["ours"], "xargs gltfpack", timings["peer"])


def _usual_order(folder: Path) -> None:
    """ACMR at `normal` beside meshoptimizer's main optimizer, in each model of a GPU."""
    settings, ratios = MeshSettings(), []
    for sample in samples_in(folder):
        vertices = np.arange(sample.vertices, dtype=np.uint32)
        ratios.append(sample.ratios(order_triangles(sample.triangles, vertices, None, settings)))
    for gpu, each in zip(MODELS, np.transpose(ratios), strict=True):
        summary = f"{each.mean():.3f} of meshoptimizer's on average, {each.max():.3f} at worst"
        note(f"ACMR at normal, {len(each)} corpus models, {gpu} model", summary)


def _one_small_file(bench: Bench) -> None:
    source = model(shapes.rock(2000, bench.seed)).save(bench.folder / "small.glb")
    imports = [sys.executable, "-c", "import numpy, luigi"]
    timings = bench.race({"ours": _ours(bench, source), "imports": imports})
    compare("One small model", timings["ours"], "import numpy, luigi", timings["imports"])


def _best_order(bench: Bench, models: list[Path]) -> None:
    """ACMR at `max`, over the models that need no split and that gltfpack reads."""
    ratios, floors, theirs = [], [], bench.folder / "theirs.glb"
    for source in models:
        ours, metrics = _cooked(bench, _meshes_only(bench, source, "max"))
        whole = "acmr" in metrics and metrics["chunks"]["after"] <= metrics["chunks"]["before"]
        if whole and not subprocess.run(_gltfpack(source, theirs), capture_output=True).returncode:
            ratios.append(acmr(ours) / acmr(theirs))
            floors.append(ratios[-1] / metrics["atvr"]["after"])
    summary = (
        f"{np.mean(ratios):.3f} of gltfpack's on average, {max(ratios):.3f} at worst; "
        f"{np.mean(floors):.3f} if no vertex were shaded twice"
    )
    note(f"ACMR at max, {len(ratios)} corpus models", summary)


def _real_files(bench: Bench, corpus: Path, models: list[Path]) -> None:
    """One run each, as the peer is slow. It is asked for the same work and no more."""
    listing = bench.folder / "models"
    listing.write_text("".join(f"{path}\0out/{n}.glb\0" for n, path in enumerate(models)))
    skipped = ("texture-compress", "simplify", "join", "flatten", "instance", "palette")
    options = " ".join(f"--{name} false" for name in skipped)
    each = f'gltf-transform optimize "$0" "$1" --compress quantize {options} || true'
    peer = ["xargs", "-0", "-a", listing, "-n2", f"-P{os.cpu_count()}", "sh", "-c", each]
    ours = [*_meshes_only(bench, corpus), "--only", "**/*.glb", "--only", "**/*.gltf"]
    timings = replace(bench, runs=1).race({"ours": ours, "peer": peer})
    work = f"{len(models)} corpus models, meshes only"
    compare(work, timings["ours"], "glTF-Transform", timings["peer"])


def acmr(path: Path) -> float:
    """Over all of a GLB's triangles, under the GCN model."""
    glb = Glb(path.read_bytes())
    lists = [glb.indices(p).astype(np.uint32) for p in glb.primitives if p.get("mode", 4) == 4]
    runs = sum(map(native.transformed_vertices, lists))
    return runs / sum(map(len, lists))
