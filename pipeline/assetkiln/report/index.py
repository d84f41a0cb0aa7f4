"""The report's first page: problems, totals, where the memory goes, and every asset.

The table's rows are data, and report.js draws only those near the screen, so that its speed does
not depend on their number. Their text is made here, so figures read as they do on every page.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import quote

from assetkiln.budgets import Budget, Overrun
from assetkiln.model import FILE_BYTES, Figure, Metric, Record, Steps
from assetkiln.report import blocks, overview, page
from assetkiln.report.figures import MEMORY, MEMORY_PARTS, by_kind, change, headlines
from assetkiln.report.findings import LEVELS
from assetkiln.report.markup import Html, data_script, document, element, join
from assetkiln.report.names import page_name
from assetkiln.report.overview import Listing, Project
from assetkiln.report.sections import Section, Table, code, number
from assetkiln.units import count, show

_MOST_BARS = 8
_MOST_SEARCHED = 600  # letters of an asset's findings


def index_page(assets: Sequence[Listing], steps: Steps, project: Project) -> bytes:
    kinds = by_kind(asset.record for asset in assets)
    colors = {kind: f"c{at % 8}" for at, kind in enumerate(sorted({*steps, *kinds}))}
    sums = [
        (MEMORY, MEMORY.combine([asset.memory for asset in assets])),
        (FILE_BYTES, _file_bytes([asset.record for asset in assets])),
    ]
    tiles = (page.tile(metric, figure) for metric, figure in sums if figure)
    summary = [
        overview.problems(assets, project),
        element("div.tiles", tiles, _memory_by_kind(assets, colors)),
        overview.best_savings(assets, project),
        element("div.kinds", (_kind(kind, kinds[kind], steps, colors[kind]) for kind in kinds)),
        element(
            "div.cards",
            _memory(assets, colors),
            _budgets(project.totals),
            overview.duplicates(project.duplicates),
        ),
    ]
    return document(
        "Asset report",
        "",
        _header(assets, project.totals),
        _controls(kinds),
        element("div", summary, id="overview"),
        _table(assets, kinds, steps, colors),
        scripts=["report"],
    )


def _file_bytes(records: Sequence[Record]) -> Figure | None:
    """An output that several assets share counts once."""
    total = FILE_BYTES.combine([record.metrics.get("bytes") for record in records])
    outputs = [output for record in records for output in record.outputs]
    repeated = sum(o.bytes for o in outputs) - sum(o.bytes for o in set(outputs))
    return total and Figure(before=total.before, after=total.after - repeated)


def _header(assets: Sequence[Listing], totals: Sequence[Budget]) -> Html:
    levels = Counter(level for asset in assets for level in {f.level for f in asset.findings})
    tags = [
        element(f"a.tag.{level}", f"{levels[level]:,} {text}", href=f"#status={level}")
        for level, text in overview.FILTERS.items()
        if levels[level]
    ]
    if broken := sum(isinstance(budget, Overrun) for budget in totals):
        tags.append(element("span.tag.budget", f"{count(broken, 'total')} over budget"))
    return element(
        "header",
        element("nav", element("b.brand", "assetkiln")),
        element("h1", "Asset report"),
        element("a.tag", count(len(assets), "asset"), href="#list=all"),
        tags or element("span.tag.good", "No problems", id="all-well"),
    )


def _controls(kinds: Iterable[str]) -> Html:
    hint = "Search names and findings (press /)"
    return element(
        "search.controls",
        element("input", id="search", type="search", placeholder=hint, aria_label="search"),
        _choice("kind", {"": "All kinds"} | {kind: kind for kind in kinds}),
        _choice("status", {"": "Any status", **LEVELS, "clean": "No findings"}),
        element("button.tag", id="folder", hidden=""),
        element("button.plain", "Overview", id="clear", hidden=""),
        element("span.faint", id="count", role="status"),
    )


def _kind(kind: str, records: Sequence[Record], steps: Steps, color: str) -> Html:
    rows, assets = [], [record.metrics for record in records]
    for name, metric in headlines(steps, kind, records).items():
        if figure := metric.combine([asset.get(name) for asset in assets], assets):
            label, *cells = page.figure_row(metric, figure)
            rows.append([label if metric.total == "sum" else f"{label}, {metric.total}", *cells])
    link = element("a", count(len(records), "asset"), href=f"#kind={quote(kind)}")
    return element(
        "section.card",
        element("h2", element(f"i.dot.{color}"), element("span.kind", kind), link),
        blocks.block(Table(["", "Before", "After", "Change"], rows) if rows else "None was built."),
    )


def _sizes(assets: Sequence[Listing]) -> Counter[str]:
    sizes: Counter[str] = Counter()
    for asset in assets:
        sizes[asset.record.kind] += int(asset.memory.after) if asset.memory else 0
    return +sizes


def _memory_by_kind(assets: Sequence[Listing], colors: Mapping[str, str]) -> Html | None:
    sizes = _sizes(assets)
    legend = (
        element("span", element(f"i.dot.{colors[kind]}"), kind, element("b", show(size, "bytes")))
        for kind, size in sizes.most_common()
    )
    shares = [(colors[kind], size / sizes.total()) for kind, size in sizes.most_common()]
    parts = element("span.faint", "GPU memory by kind"), blocks.track(*shares)
    return element("div.tile.split", parts, element("span.legend", legend)) if sizes else None


def _memory(assets: Sequence[Listing], colors: Mapping[str, str]) -> Iterator[Html]:
    sized = [asset for asset in assets if asset.memory and asset.memory.after]
    if not sized:
        return
    largest = sorted(sized, key=lambda asset: -asset.memory.after if asset.memory else 0)
    links = [
        (a.record.source, page_name(a.record.source), _sizes([a])) for a in largest[:_MOST_BARS]
    ]
    yield blocks.card("Where the memory goes: assets", _bars(links, colors))

    folders: dict[str, list[Listing]] = {}
    for asset in sized:
        folders.setdefault(asset.record.source.rpartition("/")[0], []).append(asset)
    if len(folders) > 1:
        links = [
            (folder + "/", f"#folder={quote(folder + '/')}", _sizes(members))
            for folder, members in folders.items()
        ]
        links.sort(key=lambda link: -link[2].total())
        yield blocks.card("Where the memory goes: folders", _bars(links[:_MOST_BARS], colors))


def _bars(links: Sequence[tuple[str, str, Counter[str]]], colors: Mapping[str, str]) -> Html:
    longest = max(sizes.total() for _, _, sizes in links) or 1
    rows = (
        [
            element(
                "a" if address[0] == "#" else "a.page",
                element("bdi", label),
                href=address,
                title=label,
            ),
            blocks.track(*((colors[kind], size / longest) for kind, size in sizes.items())),
            element("span.number", show(sizes.total(), "bytes")),
        ]
        for label, address, sizes in links
    )
    return element("div.bars", rows)


def _budgets(totals: Sequence[Budget]) -> Html | None:
    rows = [
        [code(b.subject), code(b.metric), number(b.value, b.unit), page.budget_bar(b)]
        for b in totals
    ]
    table = Table(["Sources", "Figure", "Total", "Budget"], rows)
    return blocks.section(Section("Budgets", [table], wide=True)) if rows else None


def _table(
    assets: Sequence[Listing],
    kinds: Mapping[str, Sequence[Record]],
    steps: Steps,
    colors: Mapping[str, str],
) -> Html:
    columns = {kind: headlines(steps, kind, records) for kind, records in kinds.items()}
    for metrics in columns.values():  # Every kind has a column for these already.
        for name in ("bytes", *MEMORY_PARTS):
            metrics.pop(name, None)
    data = {
        "kinds": [
            {"name": kind, "color": colors[kind], "columns": [m.label for m in metrics.values()]}
            for kind, metrics in columns.items()
        ],
        "levels": LEVELS,
        "rows": [_row(asset, columns[asset.record.kind]) for asset in assets],
    }
    return join(
        element(
            "section.card.wide",
            element("div.across", element("table", element("thead"), element("tbody"))),
            element("button.plain", "Show more", id="more", hidden=""),
            element("noscript", "The table of assets needs JavaScript."),
            id="assets",
        ),
        data_script(data, "data"),
    )


def _choice(name: str, options: Mapping[str, str]) -> Html:
    items = (element("option", text, value=value) for value, text in options.items())
    return element("select", items, id=name, aria_label=name)


def _row(asset: Listing, columns: Mapping[str, Metric]) -> dict[str, Any]:
    record, memory = asset.record, asset.memory

    def shown(figure: Figure | None, unit: str) -> tuple[float, str] | None:
        return (figure.after, show(figure.after, unit)) if figure else None

    gain = None
    if memory and memory.before:
        cell = change(MEMORY, memory.before, memory.after)
        gain = round(memory.after / memory.before, 4), cell.text, cell.tone
    return {
        "source": record.source,
        "kind": record.kind,
        "page": page_name(record.source),
        "icon": asset.icon,
        "levels": list(dict.fromkeys(found.level for found in asset.findings)),
        "excess": max((found.excess for found in asset.findings), default=0),
        "findings": "\n".join(found.message for found in asset.findings)[:_MOST_SEARCHED],
        "figures": [
            shown(memory, "bytes"),
            gain,
            shown(record.metrics.get("bytes"), "bytes"),
            shown(Figure(after=asset.saving.size) if asset.saving else None, "bytes"),
            *(shown(record.metrics.get(name), metric.unit) for name, metric in columns.items()),
        ],
    }
