"""One asset's page. Its record alone gives the findings, figures and files; its kind adds more."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec

from assetkiln.budgets import Budget, Overrun
from assetkiln.model import FILE_BYTES, Figure, Metric, Record, Steps
from assetkiln.report import blocks
from assetkiln.report.figures import change, headlines, metric_of, names_of
from assetkiln.report.markup import Html, document, element
from assetkiln.report.sections import Cell, Section, Table, Tone, bar, code, number
from assetkiln.units import show

LEVELS = {"error": "Failed", "budget": "Over budget", "warning": "Warning", "advice": "Advice"}
_LONGEST_DETAIL = 2000
_REMEDIES = {  # by budget
    "triangles": "Simplify the model",
    "vertices": "Simplify the model, have fewer hard edges and UV seams",
    "chunks": "Use fewer meshes and materials",
    "acmr": "Have fewer hard edges and UV seams, raise `mesh.effort`",
    "gpu_bytes": "Use fewer vertices or texels (see `texture.max_size`)",
    "texture_size": "Shrink the image, set `texture.max_size`",
    "psnr": "Raise `texture.effort`, choose a larger `texture.format`",
    "permutations": "List fewer values in `shader.permutations`",
    "instructions": "Shorten the shader",
    "frame_memory": "Use fewer or smaller targets",
}


def asset_page(
    record: Record,
    steps: Steps,
    sections: Sequence[Section],
    budgets: Sequence[Budget] = (),
    missing: Sequence[str] = (),
) -> bytes:
    """`missing` says what could not be shown, and why."""
    metrics = {n: metric_of(steps, record.kind, n) for n in names_of(steps, record.kind, [record])}
    folder, slash, name = record.source.rpartition("/")
    header = element(
        "header",
        element("nav", element("a", "← All assets", href="../index.html")),
        element("h1", element("span.faint", folder + slash), name),
        element("span.tag", record.kind),
    )
    first = headlines(steps, record.kind, [record])
    tiles = [tile(metric, record.metrics[key]) for key, metric in first.items()]
    own = [_figures(record, metrics, budgets), _outputs(record)] if record.status == "ok" else []
    found = [finding(level, message) for level, message in findings(record, budgets)]
    found += [finding("missing", message) for message in missing]
    return document(
        name,
        "../",
        header,
        element("ul.findings", found) if found else None,
        element("div.tiles", tiles),
        element("div.cards", map(blocks.section, [*sections, *own])),
    )


def findings(record: Record, budgets: Sequence[Budget]) -> list[tuple[str, str]]:
    """Each level and message, the worst first."""
    found: list[tuple[str, str]] = [(d.level, d.message) for d in record.diagnostics]
    found += [("budget", overrun_text(b)) for b in budgets if isinstance(b, Overrun)]
    return sorted(found, key=lambda pair: list(LEVELS).index(pair[0]))


def overrun_text(overrun: Overrun) -> str:
    what = str(overrun).removeprefix(overrun.subject + ": ")
    remedy = _REMEDIES.get(overrun.metric, "Rework the source")
    return f"{what}. {remedy}, or change that limit in assetkiln.toml."


def finding(level: str, message: str, subject: Html | None = None) -> Html:
    label = element(f"span.tag.{level}", LEVELS.get(level, "Not shown"))
    text = blocks.prose(message)
    return element(
        f"li.{level}",
        label,
        element("div", subject, " " if subject else None, element("span.message", text)),
    )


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


def _figures(record: Record, metrics: Mapping[str, Metric], budgets: Sequence[Budget]) -> Section:
    limits = {budget.metric: budget_bar(budget) for budget in budgets}
    rows = [
        [*figure_row(metric, record.metrics[name]), limits.get(name, "")]
        for name, metric in metrics.items()
    ]
    return Section("All figures", [Table(["", "Before", "After", "Change", "Budget"], rows)])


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
