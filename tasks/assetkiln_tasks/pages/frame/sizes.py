"""What would make a frame's targets smaller. Each change is tried on the planner's own model."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from assetkiln.errors import KilnError
from assetkiln.frame.description import Frame, Target
from assetkiln.frame.details import FrameDetails
from assetkiln.frame.planner import choose_formats, find_demand
from assetkiln.frame.platform import Platform
from assetkiln.frame.usage import find_usage
from assetkiln.report.sections import Saving, Subject
from assetkiln_tasks.steps.frame import read_inputs

_MOST_TARGETS = 12  # that are tried, the largest first
_MOST_SAVINGS = 5

Change = tuple[dict[str, Any], str, str]  # the keys to set, a title, and what is given up


def savings(subject: Subject) -> list[Saving]:
    frame, platform = read_inputs(subject.context, subject.source_settings())
    planned = subject.record.details_as(FrameDetails).targets
    now, found = _memory(frame, platform), []

    def add(changed: Frame, change: Change, table: str) -> None:
        keys, title, cost = change
        lines = "\n".join(f"{key} = {_toml(value)}" for key, value in keys.items())
        place = f"Set in {subject.record.source.rpartition('/')[2]}, {table}"
        try:
            found.append(Saving(now - _memory(changed, platform), 0, title, cost, lines, place))
        except KilnError:
            return  # The frame cannot have it.

    change = _lower_resolution(frame)
    add(replace(frame, **change[0]), change, "at the top")
    for name in sorted(planned, key=lambda name: -planned[name].bytes)[:_MOST_TARGETS]:
        key = name if name.isascii() and name.isidentifier() else _toml(name)
        for change in _changes(name, frame.targets[name]):
            targets = frame.targets | {name: replace(frame.targets[name], **change[0])}
            add(replace(frame, targets=targets), change, f"under [target.{key}]")
    return sorted(found, key=lambda saving: -saving.size)[:_MOST_SAVINGS]


def _memory(frame: Frame, platform: Platform) -> int:
    usage = find_usage(frame)
    demand = find_demand(frame, choose_formats(frame, usage, platform), usage, platform)
    return sum(demand.allocated(name, frame.resolution).bytes for name in frame.targets)


def _toml(value: Any) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=0).decode()


def _lower_resolution(frame: Frame) -> Change:
    """The next step of the ladder, or else five sixths, as from 1080 lines to 900."""
    steps = [step for step in frame.ladder if step != frame.resolution]
    near = (-(-frame.resolution[0] * 5 // 6), -(-frame.resolution[1] * 5 // 6))
    width, height = max(steps, key=lambda step: step[0] * step[1], default=near)
    keys: dict[str, Any] = {"resolution": (width, height)}
    if (kept := [s for s in frame.ladder if s[0] <= width and s[1] <= height]) != frame.ladder:
        keys["ladder"] = kept
    return keys, f"Draw at {width} × {height}", "The picture is softer, and must be scaled up."


def _changes(name: str, target: Target) -> Iterator[Change]:
    if target.pin and (target.use or target.format):
        yield {"pin": False}, f"Let the planner choose the format of {name}", "Its format changes."
    if target.size and not target.present:
        size = tuple(max(side // 2, 1) for side in target.size)
        yield {"size": size}, f"Halve {name}", "It has half the detail each way."
    if target.samples > 1 and not target.fragments:
        cost = "Edges are rougher. Targets that are drawn with it need the same count."
        yield {"samples": target.samples // 2}, f"Halve the samples of {name}", cost
    if target.use == "depth":
        yield {"stencil": False}, f"Drop the stencil of {name}", "No pass can then test one."
    if target.alpha:
        yield {"alpha": False}, f"Drop the alpha of {name}", "What it holds must go elsewhere."
    if target.accumulate:
        cost = "Many blended layers may shift its hue."
        yield {"accumulate": False}, f"Give {name} no extra precision for blending", cost
