"""The order of work on a scene's clips."""

import numpy as np
from msgspec.structs import replace

from assetkiln.mesh.animation.exact import spanning, without_idle_keys, without_idle_tracks
from assetkiln.mesh.animation.tracks import Clip, Track, read_clips, with_clips
from assetkiln.mesh.scene import Scene
from assetkiln.mesh.settings import MeshSettings
from assetkiln.parallel import parallel_map


@np.errstate(all="ignore")
def reduced(scene: Scene, settings: MeshSettings) -> Scene:
    sources = read_clips(scene)
    tracks = [track for clip in sources if clip.is_sound for track in clip.tracks]
    lean = dict(zip(tracks, without_idle_keys(tracks), strict=True))
    errors = {}
    if any(settings.animation_limit) and any(track.path for track in tracks):
        errors = _spend_tolerance(scene, sources, lean, settings)
    clips = [replace(clip, tracks=[lean.get(t, t) for t in clip.tracks]) for clip in sources]
    clips = [
        spanning(clip, source.span) if source.is_sound else source
        for clip, source in zip(without_idle_tracks(scene.document, clips), sources, strict=True)
    ]
    return replace(with_clips(scene, clips), animation_errors=errors)


def _spend_tolerance(
    scene: Scene, clips: list[Clip], lean: dict[Track, Track], settings: MeshSettings
) -> dict[int, float]:
    """Replaces the tracks in `lean`, and returns each clip's error."""
    from assetkiln.mesh.animation.lossy import Reducer

    reducer = Reducer(scene, [track for track in lean.values() if track.path], settings)

    def spend(clip: Clip) -> float:
        if not clip.is_sound:
            return 0
        # One that moves is fitted from all its keys, as it may then share its time line.
        tracks, error = reducer.reduce(
            [track if track.path and lean[track].keys > 1 else lean[track] for track in clip.tracks]
        )
        lean.update(zip(clip.tracks, tracks, strict=True))
        return error

    return dict(enumerate(parallel_map(spend, clips)))
