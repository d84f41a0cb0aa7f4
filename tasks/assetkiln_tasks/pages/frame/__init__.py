"""A frame's page: the ESRAM timeline, and each format with its reason."""

import msgspec

from assetkiln.frame.details import FrameDetails
from assetkiln.frame.picture import draw
from assetkiln.frame.plan import FramePlan
from assetkiln.report.sections import (
    Cell,
    Drawing,
    Section,
    Subject,
    Table,
    bar,
    code,
    number,
)
from assetkiln_tasks.pages.frame.sizes import savings

__all__ = ["SECTIONS", "savings"]


def timeline(subject: Subject) -> Section:
    # Drawn again, since a file that is read back might hold any markup.
    drawing = Drawing(draw(subject.once(_plan)))
    note = "Point at a block for its pages and passes."
    return Section("ESRAM timeline", [drawing], note, True, explains=("esram_share", "memory_time"))


def formats(subject: Subject) -> Section:
    rows: list[list[Cell | str]] = []
    details = subject.record.details_as(FrameDetails)
    for name, target in details.targets.items():
        was, share = target.was, target.esram_page_count / (target.pages or 1)
        changed = was not in (None, target.format)
        rows.append(
            [
                name,
                code(was if was and changed else "", "faint"),
                code(target.format, "good" if changed else ""),
                number(target.bytes, "bytes"),
                bar(share, f"{share:.0%}") if share else "",
                target.reason.replace("`", "'"),
            ]
        )
    head = ["Target", "Was", "Format", "Size", "In ESRAM", "Why"]
    note = f"The generated header has all of this. {details.estimate}"
    return Section("Formats", [Table(head, rows)], note, wide=True)


def _plan(subject: Subject) -> FramePlan:
    return msgspec.json.decode(subject.read(subject.record.source + ".json"), type=FramePlan)


def rejected(subject: Subject) -> Section | None:
    rows: list[list[Cell | str]] = [
        [name, code(format), why]
        for name, target in subject.once(_plan).targets.items()
        for format, why in target.rejected.items()
    ]
    table = Table(["Target", "Format", "Why not"], rows)
    return Section("Formats that were ruled out", [table], wide=True) if rows else None


def ladder(subject: Subject) -> Section | None:
    rows: list[list[Cell | str]] = [
        [
            "{} × {}".format(*step.resolution),
            number(step.totals.bytes, "bytes"),
            number(step.totals.esram_share * 100, "%"),
            number(step.totals.modelled_ms, "ms"),
        ]
        for step in subject.once(_plan).ladder
    ]
    table = Table(["Resolution", "Target memory", "ESRAM share", "Memory time"], rows)
    return Section("Resolution ladder (estimates)", [table], wide=True) if len(rows) > 1 else None


SECTIONS = (timeline, formats, rejected, ladder)
