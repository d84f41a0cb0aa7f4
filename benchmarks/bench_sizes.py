"""Gzipped sizes of real characters and scenes, images aside, beside npm's gltfpack.

`ASSETKILN_MODELS` names a folder with GLBs in `animated/` and `scenes/`, at any depth. Errors are
measured by the tests' own sampler, on files that npm's meshopt decoder has unpacked.
"""

import copy
import json
import os
import statistics
import subprocess
import zlib
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from assetkiln_tasks.in_memory import cook_file
from assetkiln_tasks.steps.mesh.profiles import PROFILES
from benchmarks.harness import Bench, note, version_of
from tests.support import playing
from tests.support.gltf import PIXEL, Builder, Glb

NODE = Path(__file__).parents[1] / "tests" / "node"
GLTFPACK = str(NODE / "node_modules" / ".bin" / "gltfpack")
WEB = PROFILES["web"] | {"image_format": "source"}
MERGED = WEB | {"merge": True, "positions": "packed"}
CLIPS, MOMENTS, VERTICES = 40, 60, 1500  # the most that are sampled, of a model and of a clip
LOOSEST = 0.01  # of the size. Where the peer strays further, matching it would only flatter us.


def run(bench: Bench) -> None:
    if not (folder := os.environ.get("ASSETKILN_MODELS")):
        return note("Real models", "set ASSETKILN_MODELS to run")
    note("The peer", version_of(GLTFPACK, "-v"))
    for kind, compare in (("animated", _character), ("scenes", _scene)):
        ratios = [compare(bench, path) for path in sorted(Path(folder).rglob(f"{kind}/*.glb"))]
        for name in ratios[0] if ratios else ():
            own = [each[name] for each in ratios]
            mean, median = statistics.geometric_mean(own), statistics.median(own)
            spread = f"the median is {median:.2f}, and the range {min(own):.2f} to {max(own):.2f}"
            note(f"**{name}**", f"{mean:.2f}x on average; {spread}")
    return None


def _character(bench: Bench, path: Path) -> dict[str, float]:
    source, theirs = Glb(path.read_bytes()), _packed(bench, path, "-cc -vpf -kn -km -ke")
    ours, size = _cooked(path, WEB), playing.size_of(source)
    strays = [_stray(source, _unpacked(bench, glb)) / size for glb in (ours, theirs)]
    _row(
        f"{path.name} under web",
        _zipped(ours),
        _zipped(theirs),
        "strays {:.3%} and {:.3%}".format(*strays),
    )

    error = min(_clip_error(source, _unpacked(bench, theirs)), LOOSEST * float(size))
    matched = _cooked(path, WEB | {"animation_tolerance": error})
    clips = [_zipped(glb) - _zipped(glb, clips=False) for glb in (matched, theirs)]
    keys = [len(zlib.compress(_binary(glb, _clip_views(glb.json)))) for glb in (matched, theirs)]
    _row(
        "its clips, with their JSON",
        *clips,
        f"within {error / size:.3%}; the keys alone {keys[0] / keys[1]:.2f}x",
    )
    return {
        "Characters": _zipped(ours) / _zipped(theirs),
        "Clips with their JSON": clips[0] / clips[1],
        "Keys alone": keys[0] / keys[1],
    }


def _scene(bench: Bench, path: Path) -> dict[str, float]:
    source, theirs = Glb(path.read_bytes()), _packed(bench, path, "-cc -mi")
    fine = _cooked(path, MERGED)
    strays = [_distance(source, _unpacked(bench, glb)) for glb in (fine, theirs)]
    matched = _cooked(path, MERGED | {"position_tolerance": max(strays[1], 0.001)})
    ratio = _zipped(matched) / _zipped(theirs)
    draws = [_draws(glb) for glb in (fine, theirs)]
    findings = (
        "strays {:.2f} and {:.2f} mm".format(*np.multiply(strays, 1000)),
        f"at the peer's error {ratio:.2f}x",
        "{} and {} draws".format(*draws),
    )
    _row(path.name, _zipped(fine), _zipped(theirs), "; ".join(findings))
    return {
        "Scenes within 1 mm": _zipped(fine) / _zipped(theirs),
        "Scenes at the peer's error": ratio,
        "Draws": draws[0] / draws[1],
    }


def _row(work: str, ours: int, theirs: int, finding: str) -> None:
    print(
        f"| {work} | {ours:,} B | {theirs:,} B | {ours / theirs:.2f}x its size | {finding} |",
        flush=True,
    )


def _cooked(path: Path, settings: dict) -> Glb:
    return Glb(cook_file(path, **settings).read(path.name))


def _packed(bench: Bench, path: Path, flags: str) -> Glb:
    out = bench.folder / "peer.glb"
    subprocess.run(
        [GLTFPACK, *flags.split(), "-i", path, "-o", out], check=True, capture_output=True
    )
    return Glb(out.read_bytes())


def _unpacked(bench: Bench, glb: Glb) -> Glb:
    paths = bench.folder / "packed.glb", bench.folder / "unpacked.glb"
    model = Builder()  # without the images, which may be files that are not beside it
    model.json = glb.json | {"images": [{"uri": PIXEL} for _ in glb.json.get("images", ())]}
    model.binary = bytes(glb.binary)
    model.save(paths[0])
    subprocess.run(["node", NODE / "decompress.mjs", *paths], check=True, capture_output=True)
    return Glb(paths[1].read_bytes())


def _zipped(glb: Glb, clips: bool = True) -> int:
    """The JSON as it was written, less the clips' share of it if they are left out."""
    document, size = glb.json, int.from_bytes(glb.data[12:16], "little")
    views = set(range(len(document["bufferViews"])))
    views -= {image.get("bufferView") for image in document.get("images", ())}
    text = glb.data[20 : 20 + size]
    if not clips:
        theirs = _clip_views(document)
        document, views = json.loads(text, parse_float=_as_written), views - theirs
        document.pop("animations", None)
        document["accessors"] = [
            a for a in document["accessors"] if a.get("bufferView") not in theirs
        ]
        document["bufferViews"] = [
            v for n, v in enumerate(document["bufferViews"]) if n not in theirs
        ]
        text = (
            json.dumps(document, separators=(",", ":"))
            .replace('"\\u0000', "")
            .replace('\\u0000"', "")
            .encode()
        )
    return len(zlib.compress(text)) + len(zlib.compress(_binary(glb, views)))


def _as_written(number: str) -> str:
    return f"\0{number}\0"


def _clip_views(document: dict) -> set[int]:
    samplers = [s for clip in document.get("animations", ()) for s in clip["samplers"]]
    return {
        document["accessors"][s[end]]["bufferView"] for s in samplers for end in ("input", "output")
    }


def _binary(glb: Glb, views: set[int]) -> bytes:
    listed = (glb.json["bufferViews"][index] for index in sorted(views))
    places = (view.get("extensions", {}).get("EXT_meshopt_compression", view) for view in listed)
    return b"".join(
        glb.binary[place.get("byteOffset", 0) :][: place["byteLength"]] for place in places
    )


def _moments(source: Glb) -> list[tuple[int, np.ndarray]]:
    """Clips, each with some of its keys' times and the times halfway between."""
    count, found = len(source.json["animations"]), []
    for clip in range(0, count, 1 + count // CLIPS):
        keys = playing.key_times(source, clip)
        times = np.union1d(keys, (keys[1:] + keys[:-1]) / 2)
        found.append((clip, times[:: len(times) // MOMENTS | 1]))
    return found


def _stray(source: Glb, output: Glb) -> float:
    """Each vertex is held to the best of the source's vertices that are nearest to it at rest."""
    was, now = (playing.Pose(glb).vertices()[0] for glb in (source, output))
    rows = np.arange(len(now))[:: len(now) // VERTICES + 1]
    tree = KDTree(was)  # Parts that are hidden at rest can put hundreds of vertices in one spot.
    spot = playing.size_of(source) / 1000
    crowd = tree.query_ball_point(now[rows], spot, return_length=True).max()
    near, worst = tree.query(now[rows], k=min(32 + crowd, len(was)))[1], 0.0
    for clip, times in _moments(source):
        was = playing.Pose(source, clip, times).vertices()
        now = playing.Pose(output, _same_clip(source, clip, output), times).vertices()
        apart = np.zeros(near.shape)
        for before, after in zip(was, now, strict=True):
            apart = np.maximum(apart, np.linalg.norm(before[near] - after[rows, None], axis=2))
        worst = max(worst, apart.min(axis=1).max())
    return worst


def _distance(source: Glb, output: Glb) -> float:
    """The furthest that a vertex of the output is from any of the source's, at rest."""
    was, now = (playing.Pose(glb).vertices()[0] for glb in (source, output))
    return float(KDTree(np.unique(was, axis=0)).query(now)[0].max())


def _same_clip(source: Glb, clip: int, output: Glb) -> int | None:
    """gltfpack drops a clip that holds the rest pose."""
    if len(source.json["animations"]) == len(output.json["animations"]):
        return clip
    names = [each.get("name") for each in output.json["animations"]]
    name = source.json["animations"][clip].get("name")
    return names.index(name) if name in names else None


def _clip_error(source: Glb, peer: Glb) -> float:
    """Of the peer's clips alone: they are played on the source's own nodes and vertices."""
    numbers = {node.get("name"): index for index, node in enumerate(source.json["nodes"])}
    names = {index: node.get("name") for index, node in enumerate(peer.json["nodes"])}
    for node in peer.json["nodes"]:  # it moves a mesh, and so its weights, to a nameless child
        names |= {child: node.get("name") for child in node.get("children", ()) if not names[child]}
    skins = zip(peer.json.get("skins", ()), source.json.get("skins", ()), strict=False)
    joints = {a: b for new, old in skins for a, b in zip(new["joints"], old["joints"], strict=True)}
    played = copy.copy(peer)
    played.json = peer.json | {
        "nodes": source.json["nodes"],
        "animations": copy.deepcopy(peer.json["animations"]),
    }
    for channel in (channel for clip in played.json["animations"] for channel in clip["channels"]):
        node = channel["target"]["node"]
        channel["target"]["node"] = joints[node] if node in joints else numbers[names[node]]
    worst = 0.0
    for clip, times in _moments(source):
        was = playing.Pose(source, clip, times).vertices()
        now = playing.Pose(played, _same_clip(source, clip, peer), times).vertices(source)
        worst = max(worst, float(np.linalg.norm(was - now, axis=2).max()))
    return worst


def _draws(glb: Glb) -> int:
    return sum(
        len(glb.json["meshes"][n["mesh"]]["primitives"]) for n in glb.json["nodes"] if "mesh" in n
    )
