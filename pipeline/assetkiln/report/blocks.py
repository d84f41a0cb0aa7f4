"""Sections as HTML. Pictures are embedded, so that a small asset's page is one file."""

from base64 import b64encode
from collections.abc import Iterator, Sequence

from assetkiln.report.markup import Html, data_script, element, join
from assetkiln.report.names import page_name
from assetkiln.report.sections import (
    Block,
    Cell,
    Drawing,
    Field,
    Gallery,
    Picture,
    Section,
    Strips,
    Table,
    Viewer,
)

MOST_ROWS = 500
_UNSCROLLED = 32


def section(item: Section) -> Html:
    content = map(block, item.blocks)
    return card(item.title, *content, note=item.note, wide=item.wide, explains=item.explains)


def card(
    title: str,
    *content: Html | None,
    note: str = "",
    wide: bool = False,
    explains: Sequence[str] = (),
) -> Html:
    return element(
        "section.card.wide" if wide else "section.card",
        element("h2", (element("a", id=f"cause-{name}") for name in explains), title),
        content,
        element("p.note", prose(note)) if note else None,
    )


def block(item: Block) -> Html:
    match item:
        case str():
            return element("p", prose(item))
        case Table():
            return _table(item)
        case Gallery():
            return element("div.gallery" + ".small" * item.small, map(_picture, item.pictures))
        case Strips():
            return _strips(item)
        case Drawing():
            return element("div.scroll.drawing", Html(item.svg), tabindex="0")
        case Viewer():
            stage = element("div.stage", _picture(item.still) if item.still else None)
            return element("div.viewer", stage, data_script(item.data), data_kind=item.kind)
    pairs = (element("div", element("dt", k), element("dd", cell(v))) for k, v in item.items())
    return element("dl.facts", pairs)


def prose(text: str) -> Html:
    """Messages put commands and settings between backticks."""
    parts = text.split("`") if text.count("`") % 2 == 0 else [text]
    return join(element("code", part) if at % 2 else part for at, part in enumerate(parts))


def cell(item: Cell | str) -> Html:
    if isinstance(item, str):
        return join(item)
    if item.link:
        return element("a.page", item.text, href="../" + page_name(item.link))
    if item.bar is not None:
        return element("span.gauge", track((item.tone, item.bar)), element("span", item.text))
    name = {"code": "code", "tag": "span.tag"}.get(item.style, "span")
    return element(f"{name}.{item.tone}", item.text) if item.text else Html()


def track(*parts: tuple[str, float]) -> Html:
    """A bar of one or more parts, each with its class and its share of the whole length."""
    return element(
        "span.track",
        (
            element(f"i.{name}", style=f"width:{min(share, 1):.2%}")
            for name, share in parts
            if share
        ),
    )


def _table(table: Table) -> Html:
    rows = table.rows[:MOST_ROWS]
    columns = [[row[at] for row in rows] for at in range(len(table.head))]
    aligns = {  # A column with nothing in it is left out.
        at: "number" if any(isinstance(c, Cell) and c.style == "number" for c in column) else ""
        for at, column in enumerate(columns)
        if any(c if isinstance(c, str) else c.text for c in column)
    }
    head = element("tr", (element(f"th.{align}", table.head[at]) for at, align in aligns.items()))
    body = (
        element("tr", (element(f"td.{align}", cell(row[at])) for at, align in aligns.items()))
        for row in rows
    )
    more = len(table.rows) - len(rows)
    return join(
        element(
            "div.scroll" + ".long" * (len(rows) > _UNSCROLLED),
            element("table", element("thead", head), element("tbody", body)),
        ),
        element("p.note", f"{more:,} more are in the manifest.") if more else None,
    )


def _picture(picture: Picture) -> Html:
    address = f"data:{picture.media_type};base64,{b64encode(picture.data).decode()}"
    return element(
        "figure.texels" if picture.texels else "figure",
        element("img", src=address, alt=picture.caption),
        element("figcaption", picture.caption) if picture.caption else None,
    )


def _strips(strips: Strips) -> Html:
    records = [row for rows in strips.groups.values() for row in rows.values()]
    longest = max([1, *(sum(field.size for field in row) for row in records)])
    names = dict.fromkeys(field.name for row in records for field in row)
    colors = {name: at % 8 for at, name in enumerate(names)}

    def fields(row: Sequence[Field]) -> Iterator[Html]:
        for field in row:
            yield element(
                f"span.c{colors[field.name]}",
                element("b", field.name),
                field.detail,
                title=f"{field.name}: {field.detail}, {field.size} bytes",
                style=f"width:{field.size / longest:.3%};--bytes:{field.size}",
            )

    parts = []
    for title, rows in strips.groups.items():
        parts += [element("h3", title)] if title else []
        for label, row in rows.items():
            size = element("b", f"{sum(field.size for field in row)} B")
            parts += [element("span", label, size), element("div.strip", fields(row))]
    return element("div.strips", parts)
