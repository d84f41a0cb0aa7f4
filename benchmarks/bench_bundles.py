"""Draw bundles: what they save on real scenes, and how baking grows with the number of nodes."""

import json
import os
import shutil
import time
from pathlib import Path

import numpy as np

from assetkiln.engine.context import AssetContext, RestOfBuild
from assetkiln.mesh.bundle.bake import bake
from assetkiln.mesh.kmesh.repack import repack
from assetkiln.mesh.kmesh.write import kmesh_tables
from assetkiln.mesh.load import load
from assetkiln.mesh.optimize import optimize
from assetkiln.mesh.settings import MeshSettings
from assetkiln.mesh.shading.techniques import Techniques
from benchmarks.harness import Bench, compare, measure, note
from tests.support.gltf import Builder

MANY = 15  # the draws that make a scene worth a row
CONFIG = '[mesh]\nformats = ["kmesh"]\nbundle = true\n[profile.plain]\nmesh.bundle = false\n'


def run(bench: Bench) -> None:
    if corpus := os.environ.get("ASSETKILN_CORPUS"):
        _real_scenes(bench, Path(corpus))
    else:
        note("Bundles of real scenes", "set ASSETKILN_CORPUS to measure")
    for count in (1000, 10_000) if bench.quick else (1000, 10_000, 100_000):
        _town(bench, count)


def _savings(asset: dict) -> str:
    figures = ((name, asset["metrics"][name]) for name in ("draws", "binds", "context_rolls"))
    return ", ".join(f"{n.replace('_', ' ')} {f['before']:,} to {f['after']:,}" for n, f in figures)


def _assets(bench: Bench) -> list[dict]:
    return json.loads((bench.out / "manifest.json").read_bytes())["assets"]


def _real_scenes(bench: Bench, corpus: Path) -> None:
    for path in sorted(corpus.rglob("*.gl*")):
        if path.suffix in (".gltf", ".glb") and _draw_count(path) >= MANY:
            copy = shutil.copytree(path.parent, bench.folder / "real")
            (copy / "assetkiln.toml").write_text(CONFIG)
            bench.clean()
            measure(bench.build(copy / path.name, "--effort", "fast"), bench.folder)
            note(f"Bundle of {path.name}", _savings(_assets(bench)[0]))
            shutil.rmtree(copy)


def _draw_count(path: Path) -> int:
    data = path.read_bytes()
    if data[:4] == b"glTF":
        data = data[20 : 20 + int.from_bytes(data[12:16], "little")]
    document = json.loads(data)
    nodes = [node for node in document.get("nodes", ()) if "mesh" in node]
    return sum(len(document["meshes"][node["mesh"]]["primitives"]) for node in nodes)


def _town(bench: Bench, count: int) -> None:
    folder = bench.folder / f"town{count}"
    folder.mkdir()
    (folder / "assetkiln.toml").write_text(CONFIG)
    source = _scene(np.random.default_rng(bench.seed), count).save(folder / "town.glb")
    seconds = _bake_seconds(source, bench.runs)
    work = f"Bundle of {count:,} nodes"
    note(f"{work}, baking alone", f"{seconds:.3f} s, {seconds / count * 1e6:.1f} µs a node")
    commands = {
        "gltfpack": ["gltfpack", "-mi", "-i", source, "-o", bench.out / "town.glb"],
        "plain": bench.build(source, "--profile", "plain"),
        "ours": bench.build(source),
    }
    times = bench.race(commands)
    compare(work, times["ours"], "gltfpack -mi", times["gltfpack"], _savings(_assets(bench)[0]))
    note(f"{work}, the same build with no bundle", str(times["plain"]))


def _scene(rng: np.random.Generator, count: int) -> Builder:
    """300 meshes of 1 to 3 parts and 60 materials, in a tree. Some nodes are mirrored or move."""
    model = Builder()
    for mode in rng.choice(["OPAQUE", "MASK", "BLEND"], 60, p=[0.8, 0.15, 0.05]):
        color = {"baseColorFactor": rng.random(4).tolist()}
        model.add("materials", alphaMode=str(mode), pbrMetallicRoughness=color)
    for parts in rng.integers(1, 4, 300):
        materials = rng.integers(60, size=parts).tolist()
        soups = [model.primitive(rng.random((36, 3)), material=each) for each in materials]
        model.add("meshes", primitives=soups)
    for index, mesh in enumerate(rng.integers(300, size=count).tolist()):
        place = {"translation": rng.uniform(-9, 9, 3).tolist()}
        place |= {"scale": [-1, 1, 1]} if rng.random() < 0.02 else {}
        model.node(index < 100, mesh=mesh, **place)
        if index >= 100:
            parent = model.json["nodes"][rng.integers(index // 4)]
            parent.setdefault("children", []).append(index)
    for node in range(5):
        model.animate(node, "translation", rng.random((2, 3)))
    return model


def _bake_seconds(source: Path, runs: int) -> float:
    context, settings = (
        AssetContext(str(source.parent), source.name, "mesh", RestOfBuild()),
        MeshSettings(),
    )
    scene = load(context, settings)
    files = [{}] * len(scene.document["materials"])
    tables = kmesh_tables(optimize(scene, settings, repack), {}, files, settings).joined()
    times = []
    for _ in range(runs):
        start = time.process_time()
        bake(scene, tables, Techniques(context, scene.document, settings).of_material, settings)
        times.append(time.process_time() - start)
    return float(np.median(times))
