"""What an output folder remembers between builds.

All of it can be lost or damaged at the cost of a rebuild, and nothing worse.
"""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from assetkiln import manifest
from assetkiln.engine import files
from assetkiln.engine.files import SavedStamps, digest_of
from assetkiln.model import Bytes, Diagnostic, Effort, Record

FOLDER = ".assetkiln"
NO_SOURCES = "no-sources"  # a file in it, which tells other builds to pass the output folder over
UNKNOWN = "unknown"  # the recipe of an entry that only the manifest remembers
T = TypeVar("T")


class Entry(Struct, array_like=True, gc=False):
    """A `Record`, packed so that a build with nothing to do decodes only what it checks."""

    kind: str
    failed: bool
    recipe: str
    inputs: dict[str, str]
    answers: dict[str, str]
    outputs: dict[str, str]
    facts: dict[str, list[Any]]
    alerts: list[Diagnostic]  # warnings and errors, which every build repeats
    line: memoryview  # its line in the manifest

    @classmethod
    def pack(cls, record: Record) -> "Entry":
        return cls(
            record.kind,
            record.status == "failed",
            record.recipe,
            record.inputs,
            record.answers,
            {output.path: output.hash for output in record.outputs},
            record.facts,
            [diagnostic for diagnostic in record.diagnostics if diagnostic.level != "advice"],
            memoryview(manifest.encode_line(record)),
        )

    def unpack(self) -> Record:
        record = manifest.decode_line(self.line)
        record.recipe, record.facts = self.recipe, self.facts
        record.inputs, record.answers = self.inputs, self.answers
        return record


class Origin(Struct, frozen=True):
    """How the folder was last built, so that `verify` and `report` can see the same sources."""

    source: str = ""
    profile: str | None = None
    effort: Effort | None = None
    allow: tuple[str, ...] = ()
    from_out: str = ""  # the source, relative to the output folder


class State(Struct):
    origin: Origin = Origin()
    entries: dict[str, Entry] = {}
    lone_files: dict[str, str] = {}  # the folder of each file that was built alone
    surveys: dict[str, Entry] = {}  # of sources that were cooked only for their facts
    settings: dict[str, dict[str, Any]] = {}  # by recipe, to say which setting changed
    leftovers: dict[str, str] = {}  # files of ours that no entry vouches for
    manifest: str = ""  # its digest when it was written


class Hints(Struct):
    """File times that save hashing. They change more often than the state, so stand apart."""

    root: str = ""
    sources: SavedStamps = msgspec.field(default_factory=SavedStamps)
    outputs: SavedStamps = msgspec.field(default_factory=SavedStamps)


def load(path: str, to: type[T]) -> T | None:
    try:
        return unseal(files.load(path), to)
    except OSError:
        return None


def seal(value: object) -> list[bytes]:
    """Encode a value behind a checksum: one flipped bit must not become a wrong manifest."""
    body = msgspec.msgpack.encode(value)
    return [digest_of(body).encode(), body]


def unseal(data: Bytes, to: type[T]) -> T | None:
    body = memoryview(data)[32:]
    try:
        intact = digest_of(body).encode() == data[:32]
        return msgspec.msgpack.decode(body, type=to) if intact else None
    except (msgspec.MsgspecError, ValueError, RecursionError):
        return None


def write_whole(path: str, parts: Sequence[Bytes], temporary: str | None = None) -> None:
    """Readers see the old file or the new one, never a part."""
    temporary = temporary or path + ".new"
    with open(temporary, "wb") as file:
        file.writelines(parts)
    replace(temporary, path)


def replace(old: str, new: str) -> None:
    """Rename over a file, outwaiting the virus scanners that briefly hold one on Windows."""
    for pause in (0.01, 0.05, 0.2, 0.5):
        try:
            return os.replace(old, new)
        except PermissionError:
            _make_writable(new)
            time.sleep(pause)
    return os.replace(old, new)


def remove(path: str) -> None:
    try:
        os.remove(path)
    except PermissionError:
        _make_writable(path)
        os.remove(path)


def _make_writable(path: str) -> None:
    """Only Windows keeps a read-only file, as Perforce leaves them, from being replaced."""
    if os.name == "nt":
        with suppress(OSError):
            os.chmod(path, 0o666)
