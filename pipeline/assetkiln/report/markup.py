"""HTML built from elements. A plain `str` is always escaped, so a name can never become markup."""

from collections.abc import Iterable
from functools import cache
from html import escape

import msgspec

# In every file of a report. A file without it is someone else's, and is left alone.
SIGNATURE = "written-by-assetkiln-report"

_VOID = {"img", "input", "link", "meta"}


class Html(str):
    """Text that is markup already."""


Child = str | None | Iterable["Child"]


def join(*children: Child) -> Html:
    return Html("".join(map(_markup, children)))


def _markup(child: Child) -> str:
    if type(child) is Html:
        return child
    if isinstance(child, str):
        return escape(child, False)
    return "" if child is None else "".join(map(_markup, child))


def element(selector: str, *children: Child, **attributes: str | None) -> Html:
    """`element("td.number", ...)` has the class "number". `data_x=` is the attribute data-x."""
    start, end = _tags(selector)
    for key, value in attributes.items():
        start += "" if value is None else f' {key.replace("_", "-")}="{escape(value)}"'
    return Html(f"{start}>{''.join(map(_markup, children))}{end}")


@cache
def _tags(selector: str) -> tuple[str, str]:
    name, *classes = filter(None, selector.split("."))
    start = f'<{name} class="{escape(" ".join(classes))}"' if classes else f"<{name}"
    return start, "" if name in _VOID else f"</{name}>"


def data_script(value: object, id: str | None = None) -> Html:
    text = msgspec.json.encode(value).decode().replace("<", "\\u003c")
    return element("script", Html(text), id=id, type="application/json")


def document(title: str, home: str, *body: Child, scripts: Iterable[str] = ()) -> bytes:
    """A whole page. `home` leads from it to the report's folder, where the `scripts` are."""
    head = element(
        "head",
        element("meta", charset="utf-8"),
        element("meta", name="generator", content=SIGNATURE),
        element("meta", name="viewport", content="width=device-width, initial-scale=1"),
        element("title", title),
        element("link", rel="icon", href="data:,"),
        element("link", rel="stylesheet", href=home + "report.css"),
    )
    code = (element("script", src=f"{home}{name}.js") for name in ("page", "status", *scripts))
    page = element("html", head, element("body", element("main", body), code), lang="en")
    return f"<!doctype html>\n{page}\n".encode()
