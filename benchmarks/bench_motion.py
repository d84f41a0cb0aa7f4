"""The scene passes beside native gltfpack: many clips, one very long clip, and a town to merge."""

from pathlib import Path

import numpy as np

from benchmarks.harness import Bench, compare, version_of
from tests.support.gltf import Builder
from tests.support.rigs import add_clip, motion, skeleton


def character(path: Path, seed: int, joints: int, clips: int, frames: int) -> Path:
    """As Blender bakes one: every joint has all three tracks, and most hold still."""
    rng, times = np.random.default_rng(seed), np.arange(frames, dtype=np.float32) / 30
    model = skeleton(rng, joints, branching=12)
    for clip in range(clips):
        tracks = [motion(rng, model, joint, "rotation", times, size=0.5) for joint in range(joints)]
        for joint in range(joints):
            tracks.append(motion(rng, model, joint, "translation", times, size=joint == 0))
            tracks.append(motion(rng, model, joint, "scale", times, size=0))
        add_clip(model, tracks, name=f"clip{clip}")
    return model.save(path)


def town(path: Path, seed: int, props: int) -> Path:
    """Half of the props are unique, and the rest are copies of a hundred."""
    rng, model = np.random.default_rng(seed), Builder()
    materials = [model.add("materials", emissiveFactor=[n / 20, 0, 0]) for n in range(20)]
    triangles = np.arange(40)[:, None] + np.arange(3)
    for mesh in range(props // 2):
        normals = rng.normal(size=(42, 3))
        normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        primitive = model.primitive(
            normals * 2, triangles, NORMAL=normals, material=materials[mesh % 20]
        )
        model.add("meshes", primitives=[primitive])
    for prop in range(props):
        place = (rng.uniform(0, 200, 3) * (1, 0, 1)).tolist()
        model.node(mesh=prop if prop < props // 2 else prop % 100, translation=place)
    return model.save(path)


def run(bench: Bench) -> None:
    lossy, frames = (
        'compress = true\nanimation_tolerance = "0.05%"',
        10**4 if bench.quick else 10**5,
    )
    merged = 'compress = true\nmerge = true\npositions = "packed"'
    jobs = [
        ("60 joints, 80 clips, without loss", character, (60, 80, 40), "", "-noq -af 0"),
        ("60 joints, 80 clips, within 0.05%", character, (60, 80, 40), lossy, "-cc"),
        (f"100 joints, {frames // 4:,} frames", character, (100, 1, frames // 4), lossy, "-cc"),
        (f"100 joints, {frames:,} frames", character, (100, 1, frames), lossy, "-cc"),
        ("10,000 props, merged", town, (10_000,), merged, "-cc -mi"),
    ]
    for work, make, shape, settings, flags in jobs:
        source, theirs = (
            make(bench.folder / "model.glb", bench.seed, *shape),
            bench.out / "peer.glb",
        )
        (bench.folder / "assetkiln.toml").write_text(f"[mesh]\n{settings}\n")
        peer = ["gltfpack", *flags.split(), "-i", source, "-o", theirs]
        timings = bench.race({"peer": peer, "ours": bench.build(source)})
        size = f"{source.stat().st_size:,} B become {(bench.out / source.name).stat().st_size:,}"
        compare(
            work, timings["ours"], f"{version_of('gltfpack', '-v')} {flags}", timings["peer"], size
        )
