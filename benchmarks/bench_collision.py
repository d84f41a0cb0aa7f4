"""What collision shapes add to a build, beside trimesh's own, which have no cap and may cut in."""

import json
import sys

import numpy as np
import trimesh

from benchmarks import shapes
from benchmarks.harness import Bench, compare, note

_PEER = "import sys, trimesh; trimesh.load_mesh(sys.argv[1]).{}"
_CALLS = {
    "box": "bounding_box_oriented",
    "hull": "convex_hull",
    "hulls": "convex_decomposition(maxConvexHulls=16)",
}


def run(bench: Bench) -> None:
    (source := bench.folder / "art").mkdir()
    for triangles in (2_000, 200_000):
        rock = shapes.rock(triangles, bench.seed, 2.0)
        bent = rock.positions + np.outer(np.cos(4 * rock.positions[:, 0]), (0, 1, 0))
        trimesh.Trimesh(bent, rock.triangles, process=False).export(path := source / "rock.ply")
        work = f"{triangles:,} triangles"
        (source / "assetkiln.toml").write_text("")
        note(f"{work}, no collision", str(bench.race({"ours": bench.build(source)})["ours"]))
        for kind, call in _CALLS.items():
            (source / "assetkiln.toml").write_text(f'mesh.collision = "{kind}"')
            peer = [sys.executable, "-c", _PEER.format(call), path]
            times = bench.race({"peer": peer, "ours": bench.build(source)})
            [asset] = json.loads((bench.out / "manifest.json").read_bytes())["assets"]
            added = asset["metrics"]["collision_added_volume"]["after"]
            compare(f"{work}, {kind}", times["ours"], "trimesh", times["peer"], f"{added}% empty")
