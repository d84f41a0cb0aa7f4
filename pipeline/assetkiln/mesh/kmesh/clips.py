"""Fills the tables of clips. A track that several clips have is stored once, and so is a time."""

import numpy as np

from assetkiln.mesh.animation.tracks import read_clips
from assetkiln.mesh.arrays.batch import batches
from assetkiln.mesh.kmesh.keys import pack_keys
from assetkiln.mesh.kmesh.tables import Tables
from assetkiln.mesh.kmesh.tracks import StoredTrack, duration_of, tracks_of
from assetkiln.mesh.scene import Scene
from assetkiln.parallel import parallel_map


def add_clips(tables: Tables, scene: Scene) -> None:
    clips = read_clips(scene)
    distinct: dict[tuple[object, ...], StoredTrack] = {}
    lists = [
        [distinct.setdefault(_identity(track), track) for track in tracks_of(scene, clip)]
        for clip in clips
    ]
    numbers = _add_tracks(tables, list(distinct.values())) if distinct else {}
    for clip, tracks in zip(clips, lists, strict=True):
        channels = np.array([numbers[track] for track in tracks], np.uint32)
        tables.add(
            "clips",
            name=tables.string(clip.animation.get("name")),
            extras=tables.extras(clip.animation),
            first_channel=tables.extend("channels", channels),
            channel_count=len(tracks),
            duration=duration_of(clip),
        )


def _identity(track: StoredTrack) -> tuple[object, ...]:
    target = track.node, track.property, track.interpolation, track.values.normalized
    return *target, track.times.tobytes(), track.values.values.tobytes()


def _add_tracks(tables: Tables, tracks: list[StoredTrack]) -> dict[StoredTrack, int]:
    """Returns the number that each was given."""
    times = np.unique(np.concatenate([*{t.times.tobytes(): t.times for t in tracks}.values()]))
    tables.extend("times", times)
    work = batches(tracks, lambda track: None, lambda track: len(track.values))
    for records, words in parallel_map(lambda batch: pack_keys(batch, times), work):
        records["first_word"] += tables.extend("keys", words)
        tables.extend("tracks", records)
    return {track: number for number, track in enumerate(t for batch in work for t in batch)}
