"""The tables of a .kmesh while it is being written."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
import numpy as np

from assetkiln.errors import AssetError
from assetkiln.mesh.kmesh.format import TABLES
from assetkiln.mesh.scene import Array, Json


@contextmanager
def narrowing() -> Iterator[None]:
    """JSON's numbers have no limits, and a record's fields do."""
    try:
        with np.errstate(over="raise"):
            yield
    except (FloatingPointError, OverflowError):
        raise AssetError(
            "a transform, a weight or a material has a number that does not fit its 32 bits "
            "in a .kmesh. Correct it, and export the model again."
        ) from None


class Tables:
    """Each table is filled either a record at a time, with `add`, or by arrays, with `extend`."""

    def __init__(self) -> None:
        self._records: dict[str, list[tuple[Any, ...]]] = defaultdict(list)
        self._arrays: dict[str, list[Array]] = defaultdict(list)
        self.counts: dict[str, int] = defaultdict(int)
        self._strings = {"": 0}
        self._text = bytearray(1)

    def count(self, table: str) -> int:
        return self.counts[table]

    def add(self, table: str, **fields: Any) -> int:
        """Append a record, and return its index."""
        self._records[table].append(tuple(map(fields.pop, TABLES[table].dtype.names or ())))
        self.counts[table] += 1
        return self.counts[table] - 1

    def extend(self, table: str, array: Array) -> int:
        """Append an array's bytes without copying them, and return the index of the first."""
        first = self.counts[table]
        self._arrays[table].append(np.ascontiguousarray(array))
        self.counts[table] += array.nbytes // TABLES[table].dtype.itemsize
        return first

    def string(self, text: object) -> int:
        """Its offset. Anything but a string is the empty one, and C cannot hold a NUL."""
        if not isinstance(text, str):
            return 0
        if text not in self._strings:
            self._strings[text] = len(self._text)
            self._text += text.replace("\0", "\ufffd").encode(errors="replace") + b"\0"
        return self._strings[text]

    def extras(self, item: Json) -> int:
        return self.string(msgspec.json.encode(item["extras"]).decode()) if "extras" in item else 0

    @narrowing()
    def sections(self) -> dict[str, list[Array]]:
        records = {n: [np.array(rows, TABLES[n].dtype)] for n, rows in self._records.items()}
        return {"strings": [np.frombuffer(bytes(self._text), np.uint8)], **records, **self._arrays}

    def joined(self) -> dict[str, Array]:
        """The strings and the tables of records so far, as a reader would see them."""
        sections = self.sections()
        return {"strings": sections["strings"][0]} | {
            name: np.frombuffer(b"".join(a.tobytes() for a in sections.get(name, ())), table.dtype)
            for name, table in TABLES.items()
            if table.dtype.names
        }


def text_at(strings: bytes, offset: int) -> str:
    return strings[offset : strings.index(0, offset)].decode(errors="replace")
