"""OUT/report: which of its files are ours to replace or remove, and what each page was made from.

A file is ours if it has one of our names and carries the signature. That holds with no record at
all, as in a downloaded artifact.
"""

import os
from collections.abc import Collection
from contextlib import suppress
from importlib.resources import files

from msgspec import Struct, structs

from assetkiln.engine.publish import OutputFolder
from assetkiln.engine.state import FOLDER, load, seal, write_whole
from assetkiln.errors import UsageError
from assetkiln.paths import is_within
from assetkiln.report import names
from assetkiln.report.findings import Excerpt
from assetkiln.report.markup import SIGNATURE
from assetkiln.report.names import icon_name, page_name, parcel_name
from assetkiln.report.sections import Part, Saving

_COMMENT = f"/* {SIGNATURE} */\n".encode()


class Made(Struct, array_like=True, frozen=True):
    """What a page was made from."""

    key: str  # the digest of its record, inputs and code
    budgets: str | None  # the digest of what the configuration adds, or None if it was not there
    had_source: bool
    had_outputs: bool
    has_icon: bool = False
    parcels: tuple[str, ...] = ()  # those in files of their own
    # What the index needs of it.
    saving: Saving | None = None
    excerpt: Excerpt | None = None
    parts: tuple[Part, ...] = ()


def write_parcel(out: str, id: str, text: bytes) -> None:
    """Workers write these themselves, as they may be very large. The name says what is inside."""
    place = os.path.join(out, "report", parcel_name(id))
    parts = [_COMMENT, b'parcelArrives("%s", "' % id.encode(), text, b'");\n']
    if not (os.path.isfile(place) and os.path.getsize(place) == sum(map(len, parts))):
        write_whole(place, parts, os.path.join(out, FOLDER, f"report.{os.getpid()}.new"))


class ReportFolder:
    def __init__(self, output: OutputFolder, sources: str):
        self._path = os.path.join(output.path, "report")
        self._ledger = os.path.join(output.private, "report")
        self.made = load(self._ledger, dict[str, Made]) or {}
        self._saved = dict(self.made)
        pages = os.path.join(self._path, names.FOLDER)
        if sources and is_within(sources, self._path) and is_within(pages, sources):
            raise UsageError("the report would land among the sources. Build with another -o.")
        self._read_own("index.html")  # to refuse before any work is done
        os.makedirs(pages, exist_ok=True)
        self._found = {
            f"{names.FOLDER}/{name}" for name in filter(names.PATTERN.fullmatch, os.listdir(pages))
        }

    def has(self, source: str, wanted: Made) -> bool:
        """Whether the page is there, and at least as full as one made now would be."""
        made = self.made.get(source)
        return (
            made is not None
            and made.key == wanted.key
            and wanted.budgets in (None, made.budgets)
            and made.had_source >= wanted.had_source
            and made.had_outputs >= wanted.had_outputs
            and self._found.issuperset(self._files_of(source))
        )

    def put(self, source: str, page: bytes, icon: bytes | None, made: Made) -> None:
        if self._saved:  # If we are killed now, the old ledger must not vouch for a new page.
            self._saved = {}
            with suppress(FileNotFoundError):
                os.remove(self._ledger)
        self.made.pop(source, None)
        self._write(page_name(source), page)
        if icon:
            self._write(icon_name(source), icon)
        self.made[source] = structs.replace(made, has_icon=bool(icon))

    def finish(self, index: bytes, status: bytes, sources: Collection[str]) -> None:
        """Write the index, and remove what it no longer leads to."""
        for file in files("assetkiln.report").joinpath("static").iterdir():
            self._write(file.name, _COMMENT + file.read_text("utf-8").encode())
        self._write("index.html", index)
        self._write("status.js", status)
        self.made = {source: self.made[source] for source in sources}
        for name in self._found.difference(*map(self._files_of, sources)):
            with suppress(UsageError, OSError):
                self._read_own(name)
                os.remove(os.path.join(self._path, name))

    def remember(self) -> None:
        if self.made != self._saved:
            write_whole(self._ledger, seal(self.made))

    def _files_of(self, source: str) -> list[str]:
        made = self.made[source]
        icons = [icon_name(source)] * made.has_icon
        return [page_name(source), *icons, *map(parcel_name, made.parcels)]

    def _write(self, name: str, content: bytes) -> None:
        if self._read_own(name) != content:
            write_whole(os.path.join(self._path, name), [content], self._ledger + ".new")

    def _read_own(self, name: str) -> bytes:
        """A file's content, or nothing if it is not there. Refuses one that we did not write."""
        place = os.path.join(self._path, name)
        try:
            with open(place, "rb") as file:
                content = file.read()
        except FileNotFoundError:
            return b""
        if SIGNATURE.encode() not in content:
            raise UsageError(
                f"{place} is in the way, and assetkiln did not write it. Move it away."
            )
        return content
