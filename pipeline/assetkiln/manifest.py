"""manifest.json: what was built, for loaders, reports and diffs.

It holds nothing that differs between machines. Each asset has one line, so a text diff is useful
and an unchanged asset's line is reused without encoding it again.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import msgspec
from msgspec import Raw, Struct

from assetkiln.errors import UsageError
from assetkiln.model import Bytes, Figure, Record

FILE_NAME = "manifest.json"
FORMAT = 1
PUBLIC = ("source", "kind", "status", "outputs", "metrics", "diagnostics")


class Manifest(Struct):
    records: list[Record]
    summary: dict[str, Any]  # findings across assets, by kind


class _Stored(Struct):
    format: int
    assets: list[Raw]
    summary: dict[str, Any] = {}


class _Measured(Struct):
    metrics: dict[str, Figure]


def encode_line(record: Record) -> bytes:
    return msgspec.json.encode({name: getattr(record, name) for name in PUBLIC} | record.details)


def decode_line(line: Bytes | Raw) -> Record:
    details = msgspec.json.decode(line, type=dict[str, Any])
    public = {name: details.pop(name) for name in PUBLIC if name in details}
    record = msgspec.convert(public, Record)
    record.details = details
    return record


def decode_metrics(line: Bytes | Raw) -> dict[str, Figure]:
    return msgspec.json.decode(line, type=_Measured).metrics


def encode(lines: Iterable[Bytes], summary: Mapping[str, Any]) -> list[bytes]:
    """The file's parts. `lines` come sorted by source."""
    head = b'{"format":%d,"summary":%s,"assets":[\n' % (FORMAT, msgspec.json.encode(summary))
    return [head, b",\n".join(lines), b"\n]}\n"]


def read_lines(path: str | os.PathLike[str]) -> tuple[list[Raw], dict[str, Any]]:
    """The undecoded assets and the summary of a manifest, or of an output folder's."""
    file = os.path.join(path, FILE_NAME) if os.path.isdir(path) else path
    try:
        with open(file, encoding="utf-8-sig") as stream:
            stored = msgspec.json.decode(stream.read(), type=_Stored)
    except OSError as error:
        raise UsageError(f"{file}: {error.strerror}. Run `assetkiln build` first.") from None
    except (msgspec.MsgspecError, ValueError, RecursionError) as error:
        raise UsageError(f"{file} is not an assetkiln manifest: {error}.") from None
    if stored.format != FORMAT:
        raise UsageError(f"{file} has format {stored.format}. Upgrade assetkiln to read it.")
    return stored.assets, stored.summary


def decode_outlines(lines: Iterable[Raw], path: str | os.PathLike[str]) -> list[Record]:
    """Records without their details, which are most of a manifest and slow to decode."""
    with _blaming(path):
        return list(map(msgspec.json.Decoder(Record).decode, lines))


def read_manifest(path: str | os.PathLike[str]) -> Manifest:
    lines, summary = read_lines(path)
    with _blaming(path):
        return Manifest([decode_line(line) for line in lines], summary)


@contextmanager
def _blaming(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except msgspec.MsgspecError as error:
        raise UsageError(f"{path}: the manifest is damaged ({error}). Build again.") from None
