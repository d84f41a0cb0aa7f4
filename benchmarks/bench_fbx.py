"""FBX beside what people chain today: native assimp to convert, then gltfpack to optimize."""

import shlex
from pathlib import Path

import numpy as np

from benchmarks import shapes
from benchmarks.harness import Bench, compare, note
from tests.mesh.importers.fbx.writing import File, layer, picture


def run(bench: Bench) -> None:
    _race(bench, "FBX, 100k triangles", _rock(100_000, bench.seed))
    _race(bench, "FBX, 100k triangles, ASCII", _rock(100_000, bench.seed), binary=False)
    _race(bench, "FBX, 100k triangles, 64 bones, 2,000 frames", _character(bench.seed))
    _race(bench, "FBX, 1M triangles", _rock(1_000_000, bench.seed))
    if not bench.quick:  # the peer needs too long and too much memory here
        source = _rock(5_000_000, bench.seed).save(bench.folder / "model.fbx")
        note("FBX, 5M triangles", str(bench.race({"ours": bench.build(source)})["ours"]))


def _race(bench: Bench, work: str, file: File, binary: bool = True) -> None:
    source: Path = file.save(bench.folder / "model.fbx", binary)
    convert = f"assimp export {shlex.quote(str(source))} out/raw.glb -fglb2 -tri"
    pack = "gltfpack -kn -i out/raw.glb -o out/packed.glb"
    peer = ["sh", "-c", f"{convert} && {pack}"]
    timings = bench.race({"ours": bench.build(source), "peer": peer})
    compare(work, timings["ours"], "assimp, then gltfpack", timings["peer"])


def _add_rock(file: File, shape: shapes.Shape) -> int:
    """As Maya saves a mesh: a normal for every corner, and indexed UVs."""
    corners = shape.triangles.astype(np.int32)
    layers = [layer("Normal", shape.normals[corners]), layer("UV", shape.uvs, rows=corners)]
    node, mesh = file.model("rock", shape.positions, corners, layers=layers)
    # gltfpack drops UVs that no material uses.
    file.texture(file.material(node), "DiffuseColor", "stone.png", picture("grey"))
    return mesh


def _rock(triangles: int, seed: int) -> File:
    file = File()
    _add_rock(file, shapes.rock(triangles, seed))
    return file


def _character(seed: int, bones: int = 64, frames: int = 2000) -> File:
    """Motion capture: a key on every frame of every bone."""
    file, shape, random = File(), shapes.rock(100_000, seed, 2.0), np.random.default_rng(seed)
    mesh, take = _add_rock(file, shape), file.take("dance", 0, frames / 30)
    root, times, clusters = file.node("root", kind="LimbNode"), np.arange(frames) / 30, []
    for number in range(bones):
        bone = file.node(f"bone{number}", root, "LimbNode")
        weights = 2 - np.abs(shape.uvs[:, 0] * bones - number)
        held = np.flatnonzero(weights > 0)
        clusters.append((bone, (0, 0, 0), dict(zip(held, weights[held], strict=True))))
        angles = random.normal(size=(3, frames)).cumsum(axis=1)
        curves = [dict(zip(times, axis, strict=True)) for axis in angles]
        file.animate(take, bone, "Lcl Rotation", **dict(zip("XYZ", curves, strict=True)))
    file.skin(mesh, *clusters)
    return file
