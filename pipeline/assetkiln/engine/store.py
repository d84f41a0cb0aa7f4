"""The shared cache: records and the content of outputs, in a folder or an object store.

    blobs/ab/<digest>            an output's content
    records/cd/<key>/<variant>   a record; the key covers the source's path, content and recipe

Which other files a source needs is known only after cooking it, so a key can hold several records,
and the reader takes one whose dependencies match its own tree. Objects are written whole, the
record last, and nothing that is read is trusted.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from typing import Literal, Protocol

from assetkiln.engine.files import digest_of, digest_of_value
from assetkiln.engine.questions import QUESTIONS
from assetkiln.engine.state import seal, unseal
from assetkiln.engine.urls import without_secrets
from assetkiln.errors import KilnError
from assetkiln.model import Bytes, Output, Record
from assetkiln.paths import is_portable, is_shared

_LAYOUT = "v1"


Fault = Literal["unreachable", "unwritable", "damaged"]


class CacheError(KilnError):
    def __init__(self, message: str, fault: Fault):
        super().__init__(message, fault)
        self.fault = fault

    def __str__(self) -> str:
        return str(self.args[0])


class Shelf(Protocol):
    """Somewhere to keep bytes by name. What is absent raises `FileNotFoundError`."""

    def get(self, name: str) -> bytes: ...
    def put(self, name: str, content: Bytes) -> None: ...
    def has(self, name: str) -> bool: ...
    def names(self, folder: str) -> list[str]: ...
    def remove(self, name: str) -> None: ...

    def inventory(self, folder: str) -> Iterator[tuple[str, int, float]]:
        """The name, size and time of last use of everything below a folder."""


class Store:
    def __init__(self, shelf: Shelf, location: str):
        self._shelf = shelf
        self._location = location

    def _reaching(self, fault: Fault = "unreachable") -> AbstractContextManager[None]:
        return _reaching(self._location, fault)

    def _damaged(self) -> CacheError:
        return _trouble(self._location, "holds damaged entries, which were not used", "damaged")

    def records(self, source: str, recipe: str, content: str) -> Iterator[Record]:
        """The records of this source. Damage is raised last, in case a sound one serves."""
        folder, damaged = _record_folder(source, recipe, content), False
        with self._reaching(), suppress(FileNotFoundError):
            for name in sorted(self._shelf.names(folder)):
                if not _is_digest(name):
                    continue
                record = unseal(self._shelf.get(f"{folder}/{name}"), Record)
                if record and _is_sound(record, source, recipe, content):
                    yield record
                else:
                    damaged = True
        if damaged:
            raise self._damaged()

    def blob(self, output: Output) -> bytes | None:
        """An output's content, or None if it was pruned."""
        with self._reaching(), suppress(FileNotFoundError):
            content = self._shelf.get(_blob_name(output.hash))
            if len(content) != output.bytes or digest_of(content) != output.hash:
                raise self._damaged()
            return content
        return None

    def put(self, record: Record, read: Callable[[str], Bytes], *, mend: bool = False) -> None:
        folder = _record_folder(record.source, record.recipe, record.inputs[record.source])
        variant = digest_of_value([sorted(record.inputs.items()), sorted(record.answers.items())])
        with self._reaching("unwritable"):
            for output in record.outputs:
                if mend or not self._shelf.has(_blob_name(output.hash)):
                    self._shelf.put(_blob_name(output.hash), read(output.path))
            self._shelf.put(f"{folder}/{variant}", b"".join(seal(record)))

    def prune(self, limit: float) -> tuple[int, int]:
        """Drop the least recently used assets until the rest fit. Gives bytes before and after."""
        with self._reaching():
            blobs = self._inventory("blobs")
            records = self._inventory("records")
            kept: set[str] = set()
            total = 0
            for name in sorted(records, key=lambda name: -records[name][1]):
                needs = self._blobs_of(name) - kept
                if not needs <= blobs.keys():
                    continue
                size = records[name][0] + sum(blobs[blob][0] for blob in needs)
                if total + size > limit:
                    break
                total += size
                kept |= {name, *needs}
            everything = records | blobs
            for name in everything:
                if name not in kept:
                    with suppress(FileNotFoundError):
                        self._shelf.remove(name)
        return sum(size for size, _ in everything.values()), total

    def _inventory(self, sort: str) -> dict[str, tuple[int, float]]:
        # Only names of our own making: the cache may share its folder.
        items = self._shelf.inventory(f"{_LAYOUT}/{sort}")
        return {n: (size, used) for n, size, used in items if _is_digest(n.split("/")[-1][:32])}

    def _blobs_of(self, name: str) -> set[str]:
        with suppress(FileNotFoundError):
            if record := unseal(self._shelf.get(name), Record):
                return {_blob_name(output.hash) for output in record.outputs}
        return {"none that exists"}


@contextmanager
def _reaching(location: str, fault: Fault) -> Iterator[None]:
    try:
        yield
    except CacheError:
        raise
    except ImportError as error:
        raise _trouble(location, f"needs `pip install s3fs` ({error})", fault) from None
    except Exception as error:  # Each transport has errors of its own.
        # An object's name would make each worker's warning a different one.
        cause = getattr(error, "strerror", None) or error
        use = "written to" if fault == "unwritable" else "used"
        raise _trouble(location, f"cannot be {use} ({cause})", fault) from None


def _trouble(location: str, problem: str, fault: Fault) -> CacheError:
    return CacheError(without_secrets(f"the cache {location} {problem}.", location), fault)


def _record_folder(source: str, recipe: str, content: str) -> str:
    key = digest_of_value([source, recipe, content])
    return f"{_LAYOUT}/records/{key[:2]}/{key}"


def _blob_name(digest: str) -> str:
    return f"{_LAYOUT}/blobs/{digest[:2]}/{digest}"


def _is_digest(text: str) -> bool:
    return len(text) == 32 and not text.strip("0123456789abcdef")


def _may_write(source: str, output: Output) -> bool:
    if is_shared(output.path, output.hash):
        return is_portable(output.path)
    return output.path.startswith(source) and is_portable(output.path[len(source) :])


def _is_sound(record: Record, source: str, recipe: str, content: str) -> bool:
    """Whether a record is for this job, and names only outputs that the job could have written."""
    paths = [output.path for output in record.outputs]
    return (
        (record.source, record.recipe, record.status) == (source, recipe, "ok")
        and record.inputs.get(source) == content
        and len(set(paths)) == len(paths)
        and all(_may_write(source, output) for output in record.outputs)
        and all(_is_digest(output.hash) for output in record.outputs)
        and all(question.partition(":")[0] in QUESTIONS for question in record.answers)
        and not record.details.keys() & Record.__struct_fields__
    )


@cache
def open_store(location: str, read_only: bool = False) -> Store:
    from assetkiln.engine.shelves import BucketShelf, FolderShelf

    if "://" not in location:
        return Store(FolderShelf(location, read_only), location)
    with _reaching(location, "unreachable"):
        return Store(BucketShelf(location, read_only), location)
