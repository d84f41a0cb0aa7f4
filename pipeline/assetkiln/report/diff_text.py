"""A diff in words and tables, for a terminal or as Markdown."""

import re
from collections import Counter
from collections.abc import Iterator

from msgspec import Struct

from assetkiln.model import Steps
from assetkiln.report.diff import ALL, SIZES, Change, Diff, Move, metric_for
from assetkiln.report.figures import change
from assetkiln.units import show

Rows = list[list[str]]

_MOST_ROWS = 40  # of a Markdown table; with _LONGEST_CELL, it fits a pull request's comment
_LONGEST_CELL = 200


class Part(Struct):
    title: str
    head: list[str]
    rows: Rows
    texts: int  # how many columns hold text, before those that hold figures


def headline(diff: Diff) -> str:
    counts = Counter(change.status for change in diff.changes)
    words = [f"{number:,} {status}" for status, number in sorted(counts.items())]
    return f"{', '.join(words) or 'No asset changed'}, {diff.unchanged:,} unchanged."


def parts(diff: Diff, steps: Steps) -> list[Part]:
    figures = ["Figure", "Old", "New", "Change"]
    failed = [[each.source, each.error or ""] for each in diff.changes if each.status == "failed"]
    over = [_row(move, steps) for move in diff.over_limit]
    totals = [_row(move, steps) for move in diff.totals if move.old != move.new]
    assets = [row for each in diff.changes for row in _asset_rows(each, steps)]
    every = [
        Part("Failed", ["Asset", "Error"], failed, 2),
        Part("Grew over the limit", ["Of", *figures], over, 2),
        Part("Totals", ["Kind", *figures], totals, 2),
        Part("Assets", ["Asset", "Status", *figures], assets, 3),
    ]
    return [part for part in every if part.rows]


def _row(move: Move, steps: Steps) -> list[str]:
    metric = metric_for(move, steps)
    old, new = ("" if value is None else show(value, metric.unit) for value in (move.old, move.new))
    if old == new:
        old, new = f"{move.old:,.9g}", f"{move.new:,.9g}"
    subject = "all assets" if move.kind == ALL else move.subject
    return [subject, metric.label, old, new, change(metric, move.old, move.new).text]


def _asset_rows(each: Change, steps: Steps) -> Iterator[list[str]]:
    """An asset that came or went gets one row. One that changed gets one for each figure."""
    if each.status == "failed":
        return
    sizes = {(move.old, move.new) for move in each.figures if move.metric in SIZES}
    moves = [m for m in each.figures if m.metric in SIZES or (m.old, m.new) not in sizes]
    lead = [each.source, each.status]
    if not moves:
        yield [*lead, "content only" if each.status == "changed" else "", "", "", ""]
    for move in moves if each.status == "changed" else moves[:1]:
        yield [*lead, *_row(move, steps)[1:]]
        lead = ["", ""]


def markdown(diff: Diff, steps: Steps) -> Iterator[str]:
    yield from ("### Asset changes", "", headline(diff))
    for part in parts(diff, steps):
        yield from ("", f"#### {part.title}", "")
        rule = ["---" if at < part.texts else "--:" for at in range(len(part.head))]
        rows = ([_literal(cell) for cell in row] for row in part.rows[:_MOST_ROWS])
        yield from (f"| {' | '.join(row)} |" for row in (part.head, rule, *rows))
        if (more := len(part.rows) - _MOST_ROWS) > 0:
            yield from ("", f"{more:,} more rows are in `assetkiln diff --json`.")


def _literal(text: str) -> str:
    """Anything but plain words and figures goes in a code span.

    Backslashes would not do: GitHub still makes links, mentions and emoji of what they escape.
    """
    if re.fullmatch(r"(?:[A-Za-z0-9 ,()%°×+−≈]|\.(?=\d))*", text):
        return text
    text = "".join(letter if letter.isprintable() else " " for letter in text[:_LONGEST_CELL])
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " * ("`" in text)
    return fence + padding + text.replace("|", "\\|") + padding + fence
