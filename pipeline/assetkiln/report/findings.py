"""What is wrong with an asset, the worst first, and the way to each cause."""

import re
from collections.abc import Collection, Sequence

from msgspec import Struct

from assetkiln.budgets import Budget, Overrun
from assetkiln.model import Record
from assetkiln.report import blocks
from assetkiln.report.markup import Child, Html, element

LEVELS = {"error": "Failed", "budget": "Over budget", "warning": "Warning", "advice": "Advice"}
_RANKS = {level: rank for rank, level in enumerate(LEVELS)}
_REMEDIES = {  # by budget
    "triangles": "Simplify the model",
    "vertices": "Simplify the model, have fewer hard edges and UV seams",
    "chunks": "Use fewer meshes and materials, set `mesh.merge`",
    "acmr": "Have fewer hard edges and UV seams, raise `mesh.effort`",
    "gpu_bytes": "Use fewer vertices or texels",
    "texture_bytes": "Use fewer or smaller images, set `texture.max_size`",
    "texture_size": "Shrink the image, set `texture.max_size`",
    "psnr": "Choose a `texture.format` that loses less",
    "animation_bytes": "Export fewer clips, raise `mesh.animation_tolerance`",
    "permutations": "List fewer values in `shader.permutations`",
    "instructions": "Shorten the shader",
    "frame_memory": "Use fewer or smaller targets",
}
# A path is in quotes, or has no spaces.
_PATH = re.compile(r"'([^'\n]+\.\w+)(?::\w+)?'|([^\s'\"():,]+\.\w+)")


class Finding(Struct):
    level: str
    message: str
    metric: str = ""  # of a budget
    excess: float = 0  # how many times its limit a figure is, or the other way round for a floor


class Excerpt(Struct):
    """The lines around the one that a message names."""

    path: str
    lines: dict[int, str]
    culprit: int


def findings(record: Record, budgets: Sequence[Budget]) -> list[Finding]:
    found = [Finding(d.level, d.message) for d in record.diagnostics]
    found += [overrun(budget) for budget in budgets if isinstance(budget, Overrun)]
    return sorted(found, key=severity)


def severity(finding: Finding) -> tuple[int, float]:
    return _RANKS[finding.level], -finding.excess


def overrun(budget: Overrun) -> Finding:
    what = str(budget).removeprefix(budget.subject + ": ")
    remedy = _REMEDIES.get(budget.metric, "Rework the source")
    least, most = sorted((abs(budget.value), abs(budget.limit)))
    message = f"{what}. {remedy}, or change that limit in assetkiln.toml."
    return Finding("budget", message, budget.metric, most / (least or 1e-9))


def named_assets(record: Record, sources: Collection[str]) -> list[str]:
    """The other assets that its failure or its warnings speak of."""
    messages = (d.message for d in record.diagnostics if d.level != "advice")
    paths = {quoted or bare for message in messages for quoted, bare in _PATH.findall(message)}
    return sorted(path for path in paths if path in sources and path != record.source)


def item(level: str, message: str, subject: Child = None, after: Child = None) -> Html:
    text = element("span.message", blocks.prose(message))
    return element(
        f"li.{level}",
        element(f"span.tag.{level}", LEVELS.get(level, "Not shown")),
        element("div", element("div.said", [subject, " "] if subject else None, text), after),
    )


def excerpt(quoted: Excerpt) -> Html:
    lines = (
        element("mark" if number == quoted.culprit else "span", element("i", str(number)), text)
        for number, text in quoted.lines.items()
    )
    return element("figure.excerpt", element("figcaption", quoted.path), element("pre", lines))
