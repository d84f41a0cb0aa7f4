"""What a build prints. Progress and problems go to standard error, results to standard output."""

import sys
import time
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from msgspec import Raw

from assetkiln import manifest
from assetkiln.engine.plan import Job
from assetkiln.model import Figure, Metric, Record, Steps
from assetkiln.units import show
from assetkiln_tasks.result import Listener, Result

_BAR = 24
_CONTROL = dict.fromkeys([*range(9), *range(11, 32), *range(127, 160)], "?")


def tame(text: str) -> str:
    """Names and messages from files must not steer the terminal."""
    return text.translate(_CONTROL)


def say(text: str) -> None:
    print(tame(text).replace("\n", "\n    "), file=sys.stderr)


def print_json(value: Any) -> None:
    print(msgspec.json.encode(value).decode())


class Console(Listener):
    """A progress bar on a terminal, and a line for each asset anywhere else."""

    def __init__(self, *, explain: bool, lines: bool = False):
        self._explain = explain
        self._bar = sys.stderr.isatty() and not lines and not explain
        self._counting = not lines
        self._total = self._done = self._width = 0
        self._drawn = 0.0

    def planned(self, jobs: int) -> None:
        self._total += jobs
        if self._bar and jobs:
            self._draw("")

    def finished(self, job: Job, record: Record, cached: bool) -> None:
        self._done += 1
        if not self._bar:
            verb = "failed" if record.status == "failed" else "cached" if cached else "built"
            place = f"[{self._done}/{self._total}] " if self._counting else ""
            say(f"{place}{verb} {job.source}" + (f": {job.reason}" if self._explain else ""))
        elif time.monotonic() - self._drawn > 0.05:
            self._draw(job.source)

    def waiting(self, holder: str) -> None:
        say(f"Waiting for {holder}, which is building in the same output folder.")

    def _draw(self, source: str) -> None:
        filled = _BAR * self._done // self._total
        name = source if len(source) <= 36 else "…" + source[-35:]
        line = f"{'█' * filled}{'░' * (_BAR - filled)} {self._done}/{self._total} {name}"
        print("\r" + tame(line).ljust(self._width), end="", file=sys.stderr, flush=True)
        self._width, self._drawn = len(line), time.monotonic()

    def clear(self) -> None:
        if self._width:
            print("\r" + " " * self._width + "\r", end="", file=sys.stderr, flush=True)
            self._width = 0


def problems(result: Result) -> Iterator[tuple[str, str]]:
    """Each problem's source, if it has one, and its text. Errors come last, where the eye lands."""
    alerts = result.alerts
    for warning in result.warnings:
        yield "", f"warning: {warning}"
    for level in ("warning", "error"):
        for source, alert in alerts:
            if alert.level == level:
                yield source, f"{level}: {source}: {alert.message}"
    for overrun in result.over_budget:
        yield overrun.subject, f"over budget: {overrun}"


def print_problems(result: Result) -> None:
    for _, text in problems(result):
        say(text)


def passed_over(result: Result) -> Iterator[str]:
    if result.passed_over:
        counts = [f"{n:,} {suffix or 'with no suffix'}" for suffix, n in result.passed_over.items()]
        yield tame(f"Passed over: {_first_few(counts)}. `copy` ships files as they are.")
    if result.skipped_folders:
        yield tame(f"Folders that are not art: {_first_few(result.skipped_folders)}.")


def _first_few(items: list[str], most: int = 8) -> str:
    return ", ".join(items[:most]) + f", and {len(items) - most:,} more" * (len(items) > most)


def as_json(result: Result) -> dict[str, Any]:
    names = ("built", "cached", "failed", "unchanged", "removed", "reasons", "warnings")
    return {name: getattr(result, name) for name in names} | {
        "diagnostics": [
            {"source": source, "level": alert.level, "message": alert.message}
            for source, alert in result.alerts
        ],
        "over_budget": result.over_budget,
        "passed_over": result.passed_over,
        "skipped_folders": result.skipped_folders,
    }


def tally(result: Result) -> str:
    counts = {
        "built": len(result.built),
        "from the cache": len(result.cached),
        "unchanged": result.unchanged,
        "removed": len(result.removed),
        "failed": len(result.failed),
    }
    return ", ".join(f"{n:,} {what}" for what, n in counts.items() if n) or "Nothing built"


def gains(result: Result, steps: Steps) -> Iterator[str]:
    """The table of what this build's assets measured before and after."""
    by_kind: dict[str, list[Raw]] = {}
    for source in result.built + result.cached:
        entry = result.entries[source]
        by_kind.setdefault(entry.kind, []).append(Raw(entry.line))
    rows, remarks = [], []
    for kind, lines in sorted(by_kind.items()):
        step, records = steps[kind], manifest.decode_outlines(lines, manifest.FILE_NAME)
        title, assets = f"{kind} ({len(lines):,})", [record.metrics for record in records]
        for name, metric in step.metrics.items():
            if total := metric.headline and metric.combine([a.get(name) for a in assets], assets):
                rows.append([title, metric.label, *_gain(metric, total)])
                title = ""
        # A shader's text or a PNG is no "before" of its output. A shared file counts once.
        if written := {each.path: each.bytes for record in records for each in record.outputs}:
            rows.append([title, "Files written", "", show(sum(written.values()), "bytes"), ""])
        if step.closing_line:
            remarks.append(step.closing_line(list(map(manifest.decode_line, lines))))
    if rows:
        yield from table([["", "", "before", "after", "change"], *rows], left=2)
    yield from map(tame, filter(None, remarks))


def _gain(metric: Metric, total: Figure) -> list[str]:
    before, after = total.before, total.after
    if before is None:
        return ["", show(after, metric.unit), ""]
    change = f"{after / before - 1:+,.0%}" if before and abs(after / before - 1) >= 0.005 else ""
    return [show(before, metric.unit), show(after, metric.unit), change]


def table(rows: Sequence[Sequence[str]], left: int = 1) -> Iterator[str]:
    """Aligned lines. The first `left` columns are text, and the rest figures."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = zip(row, widths, strict=True)
        aligned = (c.ljust(w) if at < left else c.rjust(w) for at, (c, w) in enumerate(cells))
        yield tame("  ".join(aligned).rstrip())
