"""Figures as people write and read them."""

import re
from collections.abc import Sequence

_BYTES = {
    **{prefix: 1000**power for power, prefix in enumerate(("", "k", "m", "g", "t"))},
    **{prefix: 1024**power for power, prefix in enumerate(("ki", "mi", "gi", "ti"), 1)},
}
SIZE_PATTERN = r"^\s*(\d+(?:\.\d+)?)\s*(?:([kKmMgGtT][iI]?)?[bB])?\s*$"


def parse_size(size: float | str) -> float:
    """A number as it is, or bytes from text such as "64 MiB" or "1.5GB"."""
    if not isinstance(size, str):
        return size
    found = re.match(SIZE_PATTERN, size)
    if not found:
        raise ValueError(f"'{size}' is not a size. Write a number, or one such as \"64 MiB\".")
    return int(float(found[1]) * _BYTES[(found[2] or "").lower()])


def show(value: float, unit: str = "") -> str:
    if unit == "bytes":
        for name, size in (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
            if abs(value) >= size:
                return f"{value / size:,.1f} {name}"
        return f"{value:.0f} B"
    whole = value == int(value) or abs(value) >= 100
    number = f"{value:,.0f}" if whole else f"{value:.3g}"
    return number + unit if unit in ("", "%", "°") else f"{number} {unit}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def first_few(names: Sequence[str], most: int = 1, between: str = ", ") -> str:
    """Such as "a, b and 7 more"."""
    more = len(names) - most
    return between.join(names[:most]) + (f" and {more:,} more" if more > 0 else "")
