"""Finds the bytes that a project ships more than once."""

from collections.abc import Iterable, Iterator, Mapping

from assetkiln.model import Record
from assetkiln.report.overview import Duplicate
from assetkiln.report.sections import Part

_SMALLEST = 256  # bytes; tiny outputs are often equal by chance


def equal_outputs(records: Iterable[Record]) -> list[Duplicate]:
    parts = (
        (record.source, Part(o.hash, o.bytes, f"a .{o.path.rpartition('.')[2]} file", o.path))
        for record in records
        for o in record.outputs
    )
    return list(_repeated(parts))


def equal_parts(parts: Mapping[str, Iterable[Part]]) -> list[Duplicate]:
    """What assets hold inside files that otherwise differ."""
    return list(_repeated((source, part) for source, own in parts.items() for part in own))


def saved_by_sharing(parts: Iterable[Iterable[Part]]) -> int:
    """`parts` has those of each asset."""
    copies = [pair for own in parts for pair in {(part.digest, part.size) for part in own}]
    return sum(size for _, size in copies) - sum(size for _, size in set(copies))


def _repeated(parts: Iterable[tuple[str, Part]]) -> Iterator[Duplicate]:
    """Each place that a part is `within` counts once. What the same assets share is added up."""
    places: dict[str, dict[str, tuple[str, Part]]] = {}
    for source, part in parts:
        if part.size >= _SMALLEST:
            places.setdefault(part.digest, {}).setdefault(part.within, (source, part))
    shared: dict[tuple[str, ...], list[Part]] = {}
    for copies in places.values():
        if len(sources := dict(copies.values())) > 1:
            shared.setdefault(tuple(sorted(sources)), []).append(next(iter(sources.values())))
    for group, own in shared.items():
        what = ", ".join(dict.fromkeys(part.what for part in own))
        yield Duplicate(what, sum(part.size for part in own), list(group))
