"""Finds the bytes that a project ships more than once."""

from collections.abc import Iterable, Iterator, Mapping

from assetkiln.model import Record
from assetkiln.report.overview import Duplicate
from assetkiln.report.sections import Part

_SMALLEST = 256  # bytes; tiny outputs are often equal by chance


def equal_outputs(records: Iterable[Record]) -> list[Duplicate]:
    parts = (
        (
            record.source,
            Part(output.hash, output.bytes, f"a .{output.path.rpartition('.')[2]} file"),
        )
        for record in records
        for output in record.outputs
    )
    return list(_repeated(parts))


def equal_parts(parts: Mapping[str, Iterable[Part]], whole: Iterable[Duplicate]) -> list[Duplicate]:
    """What assets hold inside their files. A copy of a whole asset is told of only once."""
    told = {tuple(each.sources) for each in whole}
    found = _repeated((source, part) for source, own in parts.items() for part in own)
    return [each for each in found if tuple(each.sources) not in told]


def _repeated(parts: Iterable[tuple[str, Part]]) -> Iterator[Duplicate]:
    """What the same assets share is added up."""
    holders: dict[Part, dict[str, None]] = {}
    for source, part in parts:
        if part.size >= _SMALLEST:
            holders.setdefault(part, {})[source] = None
    shared: dict[tuple[str, ...], list[Part]] = {}
    for part, sources in holders.items():
        if len(sources) > 1:
            shared.setdefault(tuple(sorted(sources)), []).append(part)
    for group, own in shared.items():
        what = ", ".join(dict.fromkeys(part.what for part in own))
        yield Duplicate(what, sum(part.size for part in own), list(group))
