"""Finds the source line that an error names, as compilers and our own readers name one."""

import re
from collections.abc import Iterable

from assetkiln.model import Context
from assetkiln.report.findings import Excerpt

_LARGEST_FILE = 16 << 20
_LONGEST_LINE = 240
_AROUND = 2


def excerpt_for(message: str, context: Context, inputs: Iterable[str]) -> Excerpt | None:
    """Only a file that the asset was built from is ever quoted."""
    names = "|".join(map(re.escape, sorted({context.source, *inputs}, key=len, reverse=True)))
    found = re.search(rf"(?<![\w.-])({names})'?(?:[:(]|,? line )(\d+)", message)
    found = found or re.search(r"()\b[Ll]ine (\d+)", message)
    if not found or not context.exists(path := found[1] or context.source):
        return None
    data, culprit = context.read(path), int(found[2])
    if len(data) > _LARGEST_FILE:
        return None
    lines = re.split(r"\r\n?|\n", str(data, "utf-8-sig", "replace"))
    numbers = range(max(culprit - _AROUND, 1), min(culprit + _AROUND, len(lines)) + 1)
    quoted = {number: lines[number - 1][:_LONGEST_LINE] for number in numbers}
    return Excerpt(path, quoted, culprit) if culprit in quoted else None
