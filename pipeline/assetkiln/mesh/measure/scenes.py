"""Figures of a scene that are not its vertices': its draws, and its clips."""

from assetkiln.mesh.details import ClipEntry
from assetkiln.mesh.scene import Json, Scene


def draws(document: Json, per_mesh: list[int]) -> int:
    """The draw calls of a loader that shows every node. GPU instances share one."""
    return sum([per_mesh[node["mesh"]] for node in document.get("nodes", ()) if "mesh" in node])


def animation_bytes(scene: Scene, clips: list[Json]) -> int:
    """Of those clips' times and values, once loaded. What they share counts once."""
    samplers = [sampler for clip in clips for sampler in clip["samplers"]]
    used = {sampler[end] for sampler in samplers for end in ("input", "output")}
    return sum([scene.accessors[index].values.nbytes for index in used])


def clip_entries(source: Scene, scene: Scene) -> list[ClipEntry]:
    clips = zip(source.document["animations"], scene.document["animations"], strict=True)
    return [
        ClipEntry(
            name=clip.get("name", ""),
            duration=_duration(scene, clip),
            tracks=len(clip["channels"]),
            keys=_keys(scene, clip),
            source_keys=_keys(source, original),
            bytes=animation_bytes(scene, [clip]),
            error=float(f"{scene.animation_errors.get(index, 0):.4g}"),
        )
        for index, (original, clip) in enumerate(clips)
    ]


def _duration(scene: Scene, clip: Json) -> float:
    lines = {sampler["input"] for sampler in clip["samplers"]}
    return round(max((float(scene.accessors[n].floats().max()) for n in lines), default=0.0), 6)


def _keys(scene: Scene, clip: Json) -> int:
    samplers = (clip["samplers"][channel["sampler"]] for channel in clip["channels"])
    return sum([len(scene.accessors[sampler["input"]].values) for sampler in samplers])
