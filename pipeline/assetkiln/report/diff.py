"""What changed between two builds, and whether it grew too much. The structs are the JSON form.

An asset that failed in either build counts in neither's totals: its missing figures would pass for
a saving, and hide the growth of others.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import Literal

from msgspec import Struct

from assetkiln.model import FILE_BYTES, Figure, Metric, Record, Steps
from assetkiln.report.figures import MEMORY, by_kind, memory, metric_of, names_of

Status = Literal["failed", "added", "changed", "fixed", "removed"]
ALL = "all"  # in place of a kind, for the whole build
SIZES = {"bytes": FILE_BYTES, "gpu_memory": MEMORY}


class Move(Struct, frozen=True):
    """One figure in both builds. None where a build does not have it."""

    subject: str  # a source, a kind, or ALL
    metric: str
    old: float | None
    new: float | None
    kind: str


class Change(Struct, frozen=True):
    source: str
    kind: str
    status: Status
    figures: list[Move]  # those that differ
    error: str | None = None


class Diff(Struct):
    totals: list[Move]
    changes: list[Change]  # failures first, then by how much the size moved
    unchanged: int
    over_limit: list[Move] = []


def compare(old: Sequence[Record], new: Sequence[Record], steps: Steps) -> Diff:
    was, now = ({record.source: record for record in records} for records in (old, new))
    pairs = [(was.get(source), now.get(source)) for source in sorted(was.keys() | now.keys())]
    changes = [change for pair in pairs if (change := _change(*pair, steps))]
    changes.sort(key=lambda change: (change.status != "failed", -_weight(change)))

    failed = {record.source for record in (*old, *new) if record.status == "failed"}
    old, new = ([record for record in side if record.source not in failed] for side in (old, new))
    totals = list(_moves(ALL, ALL, SIZES, old, new, steps))
    before, after = by_kind(old), by_kind(new)
    for kind in sorted(before.keys() | after.keys()):
        both = before.get(kind, []), after.get(kind, [])
        totals += _moves(kind, kind, names_of(steps, kind, both[0] + both[1]), *both, steps)
    return Diff(totals, changes, len(pairs) - len(changes))


def metric_for(move: Move, steps: Steps) -> Metric:
    return SIZES.get(move.metric) or metric_of(steps, move.kind, move.metric)


def grown(
    moves: Sequence[Move], names: Collection[str], percent: float, steps: Steps
) -> list[Move]:
    """The named figures that got worse by more than `percent`. From nothing, any rise is more."""
    found = []
    for move in moves:
        if move.metric in names and move.new is not None:
            old, metric = move.old or 0, metric_for(move, steps)
            worse = old - move.new if metric.more_is_better else move.new - old
            if worse * 100 > abs(old) * percent:
                found.append(move)
    return found


def _change(old: Record | None, new: Record | None, steps: Steps) -> Change | None:
    record = new or old
    assert record
    if new and new.status == "failed":  # even if it did before, or a summary would look clean
        error = next((d.message for d in new.diagnostics if d.level == "error"), "")
        return Change(new.source, new.kind, "failed", [], error)
    if old and new and _essence(old) == _essence(new):
        return None
    status: Status = "changed" if old and new else "added" if new else "removed"
    if old and new and old.status == "failed":
        status = "fixed"
    sides = [old] if old else [], [new] if new else []
    names = dict.fromkeys([*SIZES, *names_of(steps, record.kind, sides[0] + sides[1])])
    moves = _moves(record.source, record.kind, names, *sides, steps)
    return Change(record.source, record.kind, status, [m for m in moves if m.old != m.new])


def _essence(record: Record) -> object:
    return record.status, record.outputs, {name: f.after for name, f in record.metrics.items()}


def _moves(
    subject: str,
    kind: str,
    names: Collection[str],
    old: Sequence[Record],
    new: Sequence[Record],
    steps: Steps,
) -> Iterator[Move]:
    def figure(record: Record, name: str) -> Figure | None:
        return memory(record) if name == "gpu_memory" else record.metrics.get(name)

    for name in names:
        metric = SIZES.get(name) or metric_of(steps, kind, name)
        was, now = (
            metric.combine([figure(r, name) for r in side], [r.metrics for r in side])
            for side in (old, new)
        )
        if was or now:
            yield Move(subject, name, was.after if was else None, now.after if now else None, kind)


def _weight(change: Change) -> float:
    sizes = (move for move in change.figures if move.metric in SIZES)
    return max((abs((move.new or 0) - (move.old or 0)) for move in sizes), default=0)
