"""Proves that a .kmesh's clips, rest pose, cameras and lights are those of its scene."""

import numpy as np

from assetkiln.mesh.animation.tracks import read_clips
from assetkiln.mesh.kmesh import format as fmt
from assetkiln.mesh.kmesh.optics import cameras_of, lights_of
from assetkiln.mesh.kmesh.read import Kmesh
from assetkiln.mesh.kmesh.tracks import StoredTrack, duration_of, tracks_of, weight_count
from assetkiln.mesh.scene import Json, Scene
from assetkiln.mesh.verify.documents import Mismatch
from assetkiln.mesh.verify.poses import world_matrices


def compare_motion(source: Scene, file: Kmesh) -> None:
    animations, clips = read_clips(source), file.tables["clips"]
    if len(animations) != len(clips):
        raise Mismatch(f"it has {len(clips)} clips, not {len(animations)}")
    for index, (animation, clip) in enumerate(zip(animations, clips, strict=True)):
        expected, found = tracks_of(source, animation), file.tracks(clip)
        if not _same_name(file, clip["name"], animation.animation):
            raise Mismatch(f"the name of clip {index} differs")
        if clip["duration"] != np.float32(duration_of(animation)):
            raise Mismatch(f"the duration of clip {index} differs")
        if len(expected) != len(found) or not all(map(_same_track, expected, found)):
            raise Mismatch(f"the keys of clip {index} differ")
    if len(clips) or len(file.tables["rests"]):
        _compare_rest_pose(source, file)
    for table, rows in (("cameras", cameras_of), ("lights", lights_of)):
        _compare_records(file, table, list(rows(source.document)))


def _same_name(file: Kmesh, offset: int, item: Json) -> bool:
    name = item["name"] if isinstance(item.get("name"), str) else ""
    return file.string(offset) == name.replace("\0", "\ufffd")


def _same_track(expected: StoredTrack, found: StoredTrack) -> bool:
    """Floats come back exactly. Normalized integers become floats, to within a rounding."""
    was, now = expected.values.floats(), found.values.floats()
    return (
        (expected.node, expected.property) == (found.node, found.property)
        and expected.interpolation == found.interpolation
        and np.array_equal(expected.times, found.times)
        and bool(np.abs(was - now).max() <= 4e-5 * expected.values.normalized)
    )


def _compare_rest_pose(source: Scene, file: Kmesh) -> None:
    nodes, rests = file.tables["nodes"], file.tables["rests"]
    if len(rests) != len(nodes) or not np.array_equal(
        file.tables["order"], np.argsort(nodes["depth"], kind="stable")
    ):
        raise Mismatch("its rest pose does not list every node after its parent")
    parts = [{key: rest[key] for key in fmt.PROPERTIES[: fmt.WEIGHT]} for rest in rests]
    posed = world_matrices(Scene({"nodes": parts}))[0, :, :3]
    noise = 2e-5 * np.abs(nodes["local"]).max(axis=1, keepdims=True)
    is_off = (np.abs(posed - nodes["local"]) > noise).any(axis=(1, 2))
    for index, (node, rest) in enumerate(zip(source.document.get("nodes", ()), rests, strict=True)):
        count = weight_count(source, node)
        mesh = source.document["meshes"][node["mesh"]] if count else {}
        weights = [*(node.get("weights") or mesh.get("weights", ())), *[0] * count][:count]
        is_moved = "matrix" not in node if rest["flags"] & fmt.KEEPS_MATRIX else is_off[index]
        if is_moved or not np.array_equal(
            np.array(weights, np.float32), file.run(rest, "weight", "rest_weights")
        ):
            raise Mismatch(f"the rest pose of node {index} differs")


def _compare_records(file: Kmesh, table: str, rows: list[Json]) -> None:
    records = file.tables[table]
    if len(rows) != len(records) or not all(
        _same_name(file, record["name"], row)
        and all(
            np.array_equal(np.array(row[key], record[key].dtype), record[key]) for key in [*row][1:]
        )
        for row, record in zip(rows, records, strict=True)
    ):
        raise Mismatch(f"its {table} differ")
