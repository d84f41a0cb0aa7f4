"""Advice as it is shown: ranked by the bytes that it saves, with the lines to paste."""

from collections.abc import Iterable, Sequence

from assetkiln.report import blocks
from assetkiln.report.markup import Child, Html, element
from assetkiln.report.sections import Saving
from assetkiln.units import show

TITLE = "What would help most"
SMALLEST = 4096  # bytes


def least_shown(savings: Iterable[Saving]) -> float:
    """What is tiny, or a speck beside the largest, would only distract."""
    return max([SMALLEST, *(saving.size / 100 for saving in savings)])


def worthwhile(savings: Sequence[Saving]) -> list[Saving]:
    """The largest first."""
    least = least_shown(savings)
    return sorted((s for s in savings if s.size >= least), key=lambda s: -s.size)


def item(saving: Saving, subject: Child = None) -> Html:
    figures = [(saving.gpu, "GPU memory"), (saving.file, "file size")]
    (most, name), (other, other_name) = sorted(figures, key=lambda pair: -pair[0])
    aside = f"{'−' if other > 0 else '+'}{show(abs(other), 'bytes')} of {other_name}"
    return element(
        "li",
        element(
            "div.amount",
            element("strong", "about " * saving.is_estimate + "−" + show(most, "bytes")),
            element("span.faint", name),
            element("span.faint" if other > 0 else "span.warning", aside)
            if abs(other) > most / 100
            else None,
        ),
        element(
            "div", subject, element("h3", saving.title), element("p", blocks.prose(saving.cost))
        ),
        element(
            "div.lines", element("span.faint", saving.place), element("pre.paste", saving.lines)
        ),
        data_gpu=str(saving.gpu),
        data_file=str(saving.file),
    )
