"""Meshes beside native gltfpack: one huge file, many middling ones, and the awkward shapes."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np

from assetkiln.mesh import native
from benchmarks import shapes
from benchmarks.harness import Bench, Command, compare, note
from tests.support.gltf import Builder, Glb


def run(bench: Bench) -> None:
    seed, million = bench.seed, shapes.rock(1_000_000, bench.seed)
    if not bench.quick:
        _one_file(bench, "5M triangles", _model(shapes.rock(5_000_000, seed)), ("normal", "fast"))
    _one_file(bench, "1M triangles", _model(million))
    _one_file(bench, "1M triangles, shuffled", _model(shapes.shuffled(million, seed)))
    _one_file(bench, "1M triangles, unindexed", _model(shapes.soup(million), indexed=False))
    _one_file(bench, "500k triangles, skinned, 8 morph targets", _character(seed))
    tiny = [shapes.rock(24, seed + number, 0.5) for number in range(5000)]
    _one_file(bench, "5,000 meshes of 24 triangles", _model(*tiny))
    _many_files(bench, 60 if bench.quick else 600)
    _one_small_file(bench)
    if corpus := os.environ.get("ASSETKILN_CORPUS"):
        _best_order(bench, Path(corpus))


def _primitive(builder: Builder, shape: shapes.Shape, indexed: bool = True, **more) -> dict:
    indices = shape.triangles if indexed else None
    attributes = {"NORMAL": shape.normals, "TEXCOORD_0": shape.uvs}
    return builder.primitive(shape.positions, indices, material=0, **attributes, **more)


def _model(*meshes: shapes.Shape, indexed: bool = True) -> Builder:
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


def _one_file(bench: Bench, work: str, model: Builder, efforts=("normal",)) -> None:
    source, theirs = model.save(bench.folder / "model.glb"), bench.folder / "theirs.glb"
    commands = {"gltfpack": _gltfpack(source, theirs)}
    commands |= {effort: bench.build(source, "--effort", effort) for effort in efforts}
    results: dict[str, str] = {}

    def look_then_clean() -> None:  # only the last command's output outlives the race
        _keep_quality(bench, results, efforts)
        bench.clean()

    bench.clean()
    timings = bench.race(commands, look_then_clean)
    _keep_quality(bench, results, efforts)
    peer = f"peer's ACMR {acmr(theirs):.3f}, {theirs.stat().st_size / 1e6:.1f} MB"
    for effort in efforts:
        quality = f"{results[effort]}; {peer}"
        compare(f"{work}, {effort}", timings[effort], "gltfpack", timings["gltfpack"], quality)


def _keep_quality(bench: Bench, results: dict[str, str], efforts: tuple[str, ...]) -> None:
    """Describe the output, if it is the first one of its effort. They run in the order given."""
    output = bench.out / "model.glb"
    if output.exists() and len(results) < len(efforts):
        metrics = json.loads((bench.out / "manifest.json").read_bytes())["assets"][0]["metrics"]
        repeated = metrics["duplicated_vertices"]["after"] / metrics["vertices"]["after"]
        size = output.stat().st_size / 1e6
        quality = f"ACMR {acmr(output):.3f}, {size:.1f} MB, {repeated:.1%} duplicated"
        results[efforts[len(results)]] = quality


def _many_files(bench: Bench, count: int) -> None:
    folder = bench.folder / "many"
    folder.mkdir()
    sizes = np.random.default_rng(bench.seed).integers(4_000, 80_000, count)
    for number, size in enumerate(sizes):
        _model(shapes.rock(size, bench.seed + number, 2.0)).save(folder / f"{number}.glb")
    each = shlex.join(map(str, _gltfpack("many/{}", "out/{}")))
    peer = f"ls many | xargs -P{os.cpu_count()} -I{{}} {each}"
    commands = {effort: bench.build(folder, "--effort", effort) for effort in ("normal", "fast")}
    timings = bench.race({**commands, "peer": ["sh", "-c", peer]})
    for effort in commands:
        work = f"{count} files of 4k-80k triangles, {effort}"
        compare(work, timings[effort], "xargs gltfpack", timings["peer"])


def _one_small_file(bench: Bench) -> None:
    source = _model(shapes.rock(2000, bench.seed)).save(bench.folder / "small.glb")
    imports = [sys.executable, "-c", "import numpy, luigi"]
    timings = bench.race({"ours": bench.build(source), "imports": imports})
    compare("One small model", timings["ours"], "import numpy, luigi", timings["imports"])


def _best_order(bench: Bench, corpus: Path) -> None:
    """ACMR at `max` over the corpus's models that need no split and that gltfpack reads."""
    pairs = []
    for source in sorted(path for path in corpus.rglob("*") if path.suffix in (".glb", ".gltf")):
        bench.clean()
        commands = bench.build(source, "--effort", "max"), _gltfpack(source, bench.folder / "p.glb")
        if any(subprocess.run(command, capture_output=True).returncode for command in commands):
            continue
        (asset,) = json.loads((bench.out / "manifest.json").read_bytes())["assets"]
        chunks = asset["metrics"]["chunks"]
        if "acmr" in asset["metrics"] and chunks["after"] <= chunks["before"]:
            pairs.append(
                (acmr(bench.out / asset["outputs"][0]["path"]), acmr(bench.folder / "p.glb"))
            )
    ratios = np.array([ours / theirs for ours, theirs in pairs])
    summary = f"{ratios.mean():.3f} of gltfpack's on average, {ratios.max():.3f} at worst"
    note(f"ACMR at max, {len(pairs)} corpus models", summary)


def acmr(path: Path) -> float:
    """Of a GLB's distinct index lists, under the GCN model."""
    glb = Glb(path.read_bytes())
    distinct = {p["indices"]: p for p in glb.primitives if p.get("mode", 4) == 4}
    lists = [glb.indices(primitive).astype(np.uint32) for primitive in distinct.values()]
    runs = sum(native.transformed_vertices(each, int(each.max()) + 1) for each in lists)
    return runs / sum(map(len, lists))
