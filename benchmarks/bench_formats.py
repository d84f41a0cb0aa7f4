"""Each model format at 100k, 1M and 5M triangles, beside gltfpack where it reads the format.

In brackets are the time and memory for each million triangles over the previous size. If they grow
linearly, those stay level. Formats with no peer are run once. FBX has a benchmark of its own.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import PIL.Image

from benchmarks.harness import Bench, Timing, compare, note, version_of
from benchmarks.shapes import Shape, rock
from tests.support import formats

Writer = Callable[[Path, Shape], object]


def _textured(path: Path) -> str:
    """gltfpack drops UVs that no material uses."""
    PIL.Image.new("RGB", (4, 4)).save(path.with_name("stone.png"))
    path.with_name("stone.mtl").write_text("newmtl stone\nmap_Kd stone.png\n")
    return "mtllib stone.mtl\nusemtl stone\n"


def _scanned_obj(path: Path, shape: Shape) -> None:
    formats.write_obj(
        path, shape.positions, shape.triangles, shape.normals, shape.uvs, _textured(path)
    )


def _modelled_obj(path: Path, shape: Shape) -> None:
    """As modelling programs write it: UVs and normals are numbered apart, by first use."""
    order = np.argsort(np.unique(shape.triangles, return_index=True)[1])
    apart = np.argsort(order)[shape.triangles]
    with path.open("wb") as file:
        file.write(_textured(path).encode())
        formats.write_rows(file, "v %.6f %.6f %.6f\n", shape.positions)
        formats.write_rows(file, "vt %.6f %.6f\n", shape.uvs[order])
        formats.write_rows(file, "vn %.4f %.4f %.4f\n", shape.normals[order])
        corners = np.stack([shape.triangles, apart, apart], axis=2).reshape(-1, 9) + 1
        formats.write_rows(file, "f" + " %d/%d/%d" * 3 + "\n", corners)


def _plain(write: Callable[..., object], **options: object) -> Writer:
    return lambda path, shape: write(path, shape.positions, shape.triangles, **options)


def _with_normals(write: Callable[..., object], **options: object) -> Writer:
    return lambda path, s: write(path, s.positions, s.triangles, s.normals, **options)


def _xyz(path: Path, shape: Shape) -> None:
    with path.open("wb") as file:
        formats.write_rows(file, "%.6f %.6f %.6f\n", shape.positions[shape.triangles].mean(axis=1))


# The suffix, the writer, and whether gltfpack reads it.
CASES: dict[str, tuple[str, Writer, bool]] = {
    "OBJ, one index": (".obj", _scanned_obj, True),
    "OBJ, three indices": (".obj", _modelled_obj, True),
    "OBJ, normals generated (not by the peer)": (".obj", _plain(formats.write_obj), True),
    "PLY, binary": (".ply", _with_normals(formats.write_ply), False),
    "PLY, text": (".ply", _with_normals(formats.write_ply, encoding="ascii"), False),
    "STL, binary, normals generated": (".stl", _plain(formats.write_stl), False),
    "STL, text, normals generated": (".stl", _plain(formats.write_stl, text=True), False),
    "OFF, normals generated": (".off", _plain(formats.write_off), False),
    "XYZ, a point for each triangle": (".xyz", _xyz, False),
    "3MF, normals generated": (".3mf", _plain(formats.write_3mf), False),
    "GLB, Draco": (".glb", _with_normals(formats.write_draco), False),
    "GLB, meshopt": (".glb", _with_normals(formats.write_meshopt), False),
}


def run(bench: Bench) -> None:
    sizes = (100_000, 1_000_000) if bench.quick else (100_000, 1_000_000, 5_000_000)
    shapes = [rock(size, bench.seed) for size in sizes]
    for name in CASES:
        run_case(bench, name, shapes)


def run_case(bench: Bench, name: str, shapes: list[Shape]) -> None:
    suffix, write, has_peer = CASES[name]
    source = bench.folder / f"model{suffix}"
    last: tuple[float, Timing] | None = None
    for shape in shapes:
        write(source, shape)
        commands = {"ours": bench.build(source)}
        if has_peer:
            commands["peer"] = ["gltfpack", "-i", source, "-o", bench.out / "peer.glb"]
        timings = (bench if has_peer else replace(bench, runs=1)).race(commands)
        millions, ours = len(shape.triangles) / 1e6, timings["ours"]
        work = f"{name}, {millions:.1f}M triangles, {source.stat().st_size / 1e6:.0f} MB"
        growth = _growth(*last, millions, ours) if last else ""
        if has_peer:
            compare(work, ours, version_of("gltfpack", "-v"), timings["peer"], growth)
        else:
            note(work, f"{ours} {growth}")
        last = millions, ours
        source.unlink()


def _growth(millions_before: float, before: Timing, millions: float, after: Timing) -> str:
    more = millions - millions_before
    seconds, megabytes = after.seconds - before.seconds, after.megabytes - before.megabytes
    return f"(+{seconds / more:.2f} s, +{megabytes / more:.0f} MB a million)"
