"""What became of a model's skins, morph targets and clips, in each output."""

from assetkiln.mesh.scene import Scene
from assetkiln.report.sections import Block, Cell, Section, Subject, Table, number
from assetkiln.units import count
from assetkiln_tasks.pages.mesh.scenes import details_of, source_scene, written

Row = list[Cell | str]


def skins_and_clips(subject: Subject) -> Section | None:
    source = subject.once(source_scene)
    sides = {"Source": source} if source else {}
    sides |= {each.name: each.scene for each in subject.once(written)}
    facts = {name: _facts(scene) for name, scene in sides.items()}
    first = next(iter(facts.values()))
    rows: list[Row] = [
        [label, *(own[label] or Cell("left out", tone="warning") for own in facts.values())]
        for label in first
        if first[label]
    ]
    if not rows:
        return None
    blocks: list[Block] = [Table(["", *sides], rows)]
    note = ""
    if first["Clips"]:
        blocks.append(_clips(subject, sides))
        note = "Keys that change nothing are always removed. `mesh.animation_tolerance` lets "
        note += "posed vertices stray by a stated amount, for fewer keys and bits."
    explains = "animation_bytes", "animation_keys", "animation_error"
    return Section("Skins and clips", blocks, note, wide=True, explains=explains)


def _facts(scene: Scene) -> dict[str, str]:
    skins, clips = scene.document.get("skins", ()), scene.document.get("animations", ())
    joints = len({joint for skin in skins for joint in skin["joints"]})
    targets = max((len(primitive.targets) for primitive in scene.primitives()), default=0)
    return {
        "Skins": f"{count(len(skins), 'skin')}, {count(joints, 'joint')}" * bool(skins),
        "Morph targets": f"up to {targets:,} in a mesh" * bool(targets),
        "Clips": count(len(clips), "clip") * bool(clips),
    }


def _clips(subject: Subject, sides: dict[str, Scene]) -> Table:
    first = next(iter(sides.values()))
    entry = subject.once(details_of).animation
    measured = dict(enumerate(entry.clips if entry else ()))
    rows: list[Row] = []
    for at, clip in enumerate(first.document["animations"]):
        times = (first.accessors[sampler["input"]].floats() for sampler in clip["samplers"])
        seconds = max((float(each.max()) for each in times), default=0)
        own = measured.get(at)
        rows.append(
            [
                clip.get("name") or f"Clip {at}",
                number(seconds, "s"),
                *(number(_keys(scene, at)) for scene in sides.values()),
                number(own.bytes if own else None, "bytes"),
                number(own.error * 1000 if own else None, "mm"),
            ]
        )
    keys = [f"Keys: {name}" for name in sides]
    return Table(["Clip", "Length", *keys, "Stored", "Strays at most"], rows)


def _keys(scene: Scene, index: int) -> int | None:
    for clip in scene.document.get("animations", ())[index : index + 1]:
        samplers = (clip["samplers"][channel["sampler"]] for channel in clip["channels"])
        return sum(len(scene.accessors[sampler["input"]]) for sampler in samplers)
    return None
