"""Frames: render-target formats, and their place in ESRAM."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import msgspec

from assetkiln.errors import AssetError, KilnError
from assetkiln.frame.settings import FrameSettings
from assetkiln.model import Context, Cooked, Metric, Step
from assetkiln_tasks.steps import STOCK_ENGINES

if TYPE_CHECKING:
    from assetkiln.frame.description import Frame
    from assetkiln.frame.details import FrameDetails
    from assetkiln.frame.plan import FramePlan
    from assetkiln.frame.platform import Platform

SUFFIX = ".frame.toml"


def cook(context: Context, settings: FrameSettings) -> None:
    frame, plan = _plan(context, settings)
    for suffix, content in _render(context, frame, plan).items():
        context.emit(suffix, content)
    old, new = plan.before, plan.after
    context.measure("frame_memory", new.bytes, old.bytes)
    context.measure("esram_share", round(new.esram_share * 100, 2), round(old.esram_share * 100, 2))
    context.measure("memory_time", new.modelled_ms, old.modelled_ms)
    context.describe(_details(plan))
    for message in plan.warnings:
        context.warn(message)
    for message in plan.advice:
        context.advise(message)


def verify(context: Context, settings: FrameSettings, cooked: Cooked) -> None:
    from assetkiln.frame.check import check_plan

    frame, plan = _plan(context, settings)
    paths = {"." + output.path.rpartition(".")[2]: output.path for output in cooked.record.outputs}
    check_plan(_decode(cooked.read(paths[".json"])), frame)
    for suffix, content in _render(context, frame, plan).items():
        if cooked.read(paths[suffix]) != content:
            raise AssetError(f"{paths[suffix]} is not the plan of its source. Build it again.")


def inspect(context: Context, settings: FrameSettings) -> Mapping[str, Any]:
    is_source = context.source.lower().endswith(SUFFIX)
    plan = _plan(context, settings)[1] if is_source else _decode(context.read())
    totals = {"before": plan.before, "after": plan.after, "passes": len(plan.passes)}
    return {**msgspec.to_builtins(totals), **msgspec.to_builtins(_details(plan))}


def read_inputs(context: Context, settings: FrameSettings) -> tuple["Frame", "Platform"]:
    from assetkiln.frame.description import read_frame
    from assetkiln.frame.platform import load_platform

    changes = context.read(settings.platform_file) if settings.platform_file else b""
    try:
        platform = load_platform(settings.platform, changes)
    except KilnError as error:
        raise AssetError(f"in the platform file {settings.platform_file}: {error}") from error
    return read_frame(context.read()), platform


def _plan(context: Context, settings: FrameSettings) -> tuple["Frame", "FramePlan"]:
    from assetkiln.frame.planner import plan_frame

    frame, platform = read_inputs(context, settings)
    return frame, plan_frame(frame, platform, settings.effort)


def _render(context: Context, frame: "Frame", plan: "FramePlan") -> dict[str, bytes]:
    from assetkiln.frame.outputs import render

    return render(plan, frame.prefix or context.source.rpartition("/")[2][: -len(SUFFIX)])


def _decode(data: memoryview) -> "FramePlan":
    from assetkiln.frame.plan import FramePlan

    try:
        return msgspec.json.decode(data, type=FramePlan)
    except msgspec.DecodeError as error:
        raise AssetError(f"This is no frame plan ({error}). Build it again.") from error


def _details(plan: "FramePlan") -> "FrameDetails":
    from assetkiln.frame.details import FrameDetails, TargetDetails

    targets = {}
    for name, each in plan.targets.items():
        view = each.view_format if each.view_format not in ("", each.format) else None
        sizes = each.bytes, each.pages, len(each.esram_pages)
        targets[name] = TargetDetails(each.format, each.was, each.reason, *sizes, view)
    return FrameDetails(plan.platform, plan.estimate, plan.resolution, plan.gap, targets)


STEP = Step(
    name="frame",
    suffixes=(SUFFIX,),
    settings=FrameSettings,
    cook=cook,
    code=("assetkiln.frame", "assetkiln.tables"),
    libraries=("highspy",),
    metrics={
        "frame_memory": Metric("Target memory (estimate)", "bytes", headline=True),
        "esram_share": Metric(
            "ESRAM share of traffic (estimate)", "%", "mean", headline=True, more_is_better=True
        ),
        "memory_time": Metric("Memory time (estimate)", "ms", "max", headline=True),
    },
    profiles={"pc": {"platform": "pc"}, **dict.fromkeys(STOCK_ENGINES)},
    verify=verify,
    details="assetkiln.frame.details:FrameDetails",
    page="assetkiln_tasks.pages.frame",
    inspect=inspect,
    output_suffixes=(SUFFIX + ".json",),
)
