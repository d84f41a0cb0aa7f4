"""COLLADA beside what people chain today: native assimp to convert, then gltfpack to optimize."""

import trimesh

from benchmarks import shapes
from benchmarks.harness import Bench, compare

_PEER = "assimp export rock.dae out/raw.glb -fglb2 && gltfpack -i out/raw.glb -o out/packed.glb"


def run(bench: Bench) -> None:
    for triangles in (10_000, 500_000):
        rock, path = shapes.rock(triangles, bench.seed), bench.folder / "rock.dae"
        trimesh.Trimesh(rock.positions, rock.triangles, vertex_normals=rock.normals).export(path)
        times = bench.race({"ours": bench.build(path), "peer": ["sh", "-c", _PEER]})
        work = f"COLLADA, {triangles:,} triangles"
        compare(work, times["ours"], "assimp, then gltfpack", times["peer"])
