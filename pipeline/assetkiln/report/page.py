"""One asset's page. Its record alone gives the findings, figures and files; its kind adds more."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec
from msgspec import Struct

from assetkiln.budgets import Budget, Overrun
from assetkiln.model import FILE_BYTES, Figure, Metric, Record, Steps
from assetkiln.report import blocks, findings, savings
from assetkiln.report.figures import change, headlines, metric_of, names_of
from assetkiln.report.findings import Excerpt, Finding
from assetkiln.report.markup import Html, document, element
from assetkiln.report.sections import (
    Cell,
    Saving,
    Section,
    Table,
    Tone,
    Viewer,
    bar,
    code,
    link,
    number,
)
from assetkiln.units import show

_LONGEST_DETAIL = 2000
_MOST_UNFOLDED = 3
_SIZES = ("gpu_bytes", "frame_memory", "bytes")
_SCRIPTS = {
    "texture": ("parcels", "viewer", "texels", "texture"),
    "model": ("parcels", "viewer", "texels", "pose", "distance", "shading", "painter", "model"),
}


class Related(Struct, frozen=True):
    """The other assets that a page leads to."""

    causes: Sequence[str] = ()  # those that its findings name
    uses: Sequence[str] = ()
    users: Sequence[str] = ()
    twins: Sequence[str] = ()  # those with an equal output


class Content(Struct):
    """What a page has besides its record."""

    sections: list[Section] = []
    budgets: Sequence[Budget] = ()
    related: Related = Related()
    savings: list[Saving] | None = None  # None if nobody looked
    growth: list[str] = []
    excerpts: dict[str, Excerpt] = {}  # by message
    parcels: Mapping[str, bytes] = {}  # those that are small enough to be in the page
    missing: list[str] = []  # what could not be shown, and why


def asset_page(record: Record, steps: Steps, content: Content) -> bytes:
    metrics = {n: metric_of(steps, record.kind, n) for n in names_of(steps, record.kind, [record])}
    folder, slash, name = record.source.rpartition("/")
    header = element(
        "header",
        element("nav", element("a", "← All assets", href="../index.html", id="home")),
        element("h1", element("span.faint", folder + slash), name),
        element("span.tag", record.kind),
    )
    first = headlines(steps, record.kind, [record])
    tiles = [tile(metric, record.metrics[key]) for key, metric in first.items()]
    found = findings.findings(record, content.budgets)
    problems = [_finding(each, content) for each in found if each.level != "advice"]
    problems += [findings.item("missing", message) for message in content.missing]
    advice = [_finding(each, content) for each in found if each.level == "advice"]

    sections = [*content.sections[:1], *_growth(content), *content.sections[1:], *_related(content)]
    if record.status == "ok":
        explained = {name for each in sections for name in each.explains}
        explained.update(_SIZES if content.savings else ())
        sections += [_figures(record, metrics, content.budgets, explained), _outputs(record)]
    viewers = (b.kind for each in sections for b in each.blocks if isinstance(b, Viewer))
    return document(
        name,
        "../",
        header,
        element("ul.findings", problems) if problems else None,
        _help(content.savings, advice),
        element("div.tiles", tiles),
        element("div.cards", map(blocks.section, sections)),
        (
            element("script", Html(text.decode()), id=id, type="text/plain")
            for id, text in content.parcels.items()
        ),
        scripts=dict.fromkeys(script for kind in viewers for script in _SCRIPTS[kind]),
    )


def _finding(found: Finding, content: Content) -> Html:
    causes = [blocks.cell(link(each)) for each in content.related.causes if each in found.message]
    if found.metric:
        causes = [element("a.cause", "the cause ↓", href=f"#cause-{found.metric}")]
    quoted = content.excerpts.get(found.message)
    after = [
        findings.excerpt(quoted) if quoted else None,
        element("p.note", "See ", element("span.links", causes)) if causes else None,
    ]
    return findings.item(found.level, found.message, after=after)


def _help(found: Sequence[Saving] | None, advice: Sequence[Html]) -> Html | None:
    if found is None and not advice:
        return None
    items = [*map(savings.item, found or ())]
    shown = min(len(items), _MOST_UNFOLDED), max(_MOST_UNFOLDED - len(items), 0)

    def lists(saved: Sequence[Html], said: Sequence[Html]) -> Iterator[Html]:
        pairs = ("ol.savings", saved), ("ul.findings", said)
        return (element(selector, each) for selector, each in pairs if each)

    # The viewer should not be pushed off the screen.
    rest = items[shown[0] :], advice[shown[1] :]
    more = sum(map(len, rest))
    return blocks.card(
        savings.TITLE,
        *lists(items[: shown[0]], advice[: shown[1]]),
        element("details", element("summary", f"{more:,} more"), lists(*rest)) if more else None,
        note="" if found or advice else "No setting would save more than a few KiB.",
        explains=_SIZES if found else (),
    )


def _growth(content: Content) -> Iterator[Section]:
    if content.growth:
        yield Section("Why it grew", content.growth, wide=True)


def _related(content: Content) -> Iterator[Section]:
    related = content.related
    groups = {"Uses": related.uses, "Is used by": related.users, "Duplicates": related.twins}
    rows: list[list[Cell | str]] = [
        ["" if at else label, link(source)]
        for label, sources in groups.items()
        for at, source in enumerate(sources)
    ]
    note = "A duplicate has an output with the same bytes. Keep one." if related.twins else ""
    if rows:
        yield Section("Other assets", [Table(["", "Asset"], rows)], note, wide=True)


def tile(metric: Metric, figure: Figure) -> Html:
    before = figure.before
    was = "" if before is None else f"was {show(before, metric.unit)}"
    return element(
        "div.tile",
        element("span.faint", metric.label),
        element("strong", show(figure.after, metric.unit)),
        element(
            "span",
            blocks.cell(_gain(metric, figure)),
            element("span.faint", "unchanged" if before == figure.after else was),
        ),
    )


def figure_row(metric: Metric, figure: Figure) -> list[Cell | str]:
    before, after = number(figure.before, metric.unit, "faint"), number(figure.after, metric.unit)
    return [metric.label, before, after, _gain(metric, figure)]


def _gain(metric: Metric, figure: Figure) -> Cell:
    cell = change(metric, figure.before, figure.after)
    # A DDS is larger than its PNG, and a module than its text, through nobody's fault.
    expected = metric is FILE_BYTES and cell.tone == "warning"
    return msgspec.structs.replace(cell, tone="faint") if expected else cell


def budget_bar(budget: Budget) -> Cell:
    filled = budget.value / budget.limit if budget.limit else float(budget.value > 0)
    tone: Tone = "error" if isinstance(budget, Overrun) else "good"
    return bar(filled, show(budget.limit, budget.unit), tone)


def _figures(
    record: Record, metrics: Mapping[str, Metric], budgets: Sequence[Budget], explained: set[str]
) -> Section:
    limits = {budget.metric: budget_bar(budget) for budget in budgets}
    rows = [
        [*figure_row(metric, record.metrics[name]), limits.get(name, "")]
        for name, metric in metrics.items()
    ]
    table = Table(["", "Before", "After", "Change", "Budget"], rows)
    return Section("All figures", [table], explains=sorted(limits.keys() - explained))


def _outputs(record: Record) -> Section:
    folder = record.source[: record.source.rfind("/") + 1]
    rows = [[code(o.path.removeprefix(folder)), number(o.bytes, "bytes")] for o in record.outputs]
    return Section("Files", [Table(["Output", "Size"], rows) if rows else "It has no outputs."])


def detail_sections(details: Mapping[str, Any]) -> Iterator[Section]:
    """The manifest's entry as it is, for a kind that has no page of its own."""
    tables = {
        key: value
        for key, value in details.items()
        if value and isinstance(value, list) and all(isinstance(row, dict) for row in value)
    }
    if rest := {key: _plain(value) for key, value in details.items() if key not in tables}:
        yield Section("Details", [rest], wide=True)
    for key, rows in tables.items():
        head = list(dict.fromkeys(name for row in rows for name in row))[:12]
        yield Section(key, [Table(head, [[_plain(row.get(n, "")) for n in head] for row in rows])])


def _plain(value: Any) -> Cell | str:
    if type(value) in (int, float):
        return number(value)
    text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
    text = text if len(text) <= _LONGEST_DETAIL else text[:_LONGEST_DETAIL] + "…"
    return text if isinstance(value, str) else code(text)
