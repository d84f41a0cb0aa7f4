"""Figures across assets, and how a change in one reads. Pages and diffs agree through this file."""

from collections.abc import Iterable

from assetkiln.model import FILE_BYTES, Figure, Metric, Record, Steps
from assetkiln.report.sections import Cell

MEMORY = Metric("GPU memory", "bytes", headline=True)
MEMORY_PARTS = ("gpu_bytes", "frame_memory")


def metric_of(steps: Steps, kind: str, name: str) -> Metric:
    """A manifest may hold kinds whose plugins are not installed here."""
    if kind in steps:
        return steps[kind].metric(name)
    return FILE_BYTES if name == "bytes" else Metric(name)


def names_of(steps: Steps, kind: str, records: Iterable[Record]) -> list[str]:
    """The figures that these records have, in the order that their step declares them."""
    found = {name for record in records for name in record.metrics}
    declared = [*(steps[kind].metrics if kind in steps else ()), "bytes", *sorted(found)]
    return [name for name in dict.fromkeys(declared) if name in found]


def headlines(steps: Steps, kind: str, records: Iterable[Record]) -> dict[str, Metric]:
    """The figures to show first."""
    metrics = {name: metric_of(steps, kind, name) for name in names_of(steps, kind, records)}
    return {name: m for name, m in metrics.items() if m.headline or name in MEMORY_PARTS}


def by_kind(records: Iterable[Record]) -> dict[str, list[Record]]:
    kinds: dict[str, list[Record]] = {}
    for record in records:
        kinds.setdefault(record.kind, []).append(record)
    return dict(sorted(kinds.items()))


def memory(record: Record) -> Figure | None:
    """All that an asset keeps on the GPU."""
    return MEMORY.combine([record.metrics.get(name) for name in MEMORY_PARTS])


def change(metric: Metric, before: float | None, after: float | None) -> Cell:
    """Such as "−38%", toned by whether that is for the better."""
    if not before or after is None or before == after:
        return Cell("", "number")
    ratio = (after - before) / abs(before)
    if ratio >= 9:
        text = f"×{ratio + 1:,.0f}"
    elif abs(ratio) < 0.0005:
        return Cell("≈", "number", "faint")
    else:
        digits = int(abs(ratio) < 0.0995 or -1 < ratio < -0.99)
        text = f"{ratio:+.{digits}%}".replace("-", "−")
    better = (ratio > 0) == metric.more_is_better
    return Cell(text, "number", "good" if better else "warning")
