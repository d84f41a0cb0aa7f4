"""What is in a file now, as a digest.

Content is the truth. A file's times and size only save hashing it again, and only once they are
old enough that a further write could not leave them the same.
"""

import mmap
import os
import stat
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import accumulate, filterfalse
from typing import Any

import msgspec
from blake3 import blake3

from assetkiln.model import Bytes
from assetkiln.paths import fold, is_absolute, is_within, native, resolved

if sys.platform == "win32":
    from assetkiln.engine.windows import status_of
else:
    status_of = os.stat

Stamp = tuple[int, int, int, int]  # time modified, size, time changed, and the file's number
Stamps = dict[str, tuple[int, str]]  # the hash of a stamp, and the digest that went with it

SETTLED_NS = 2_000_000_000  # FAT and some network shares keep times to two seconds
# Below this, reading beats mapping. Windows would refuse an artist's save over a mapped file.
MAP_FROM = sys.maxsize if sys.platform == "win32" else 1 << 20
_WORTH_THREADS = 16 << 20
_PIECE = 4 << 20


def _hasher(size: int) -> blake3:
    if size <= _WORTH_THREADS:
        return blake3()
    from assetkiln.parallel import thread_count

    return blake3(max_threads=thread_count())


def digest_of(*parts: Bytes) -> str:
    hasher = _hasher(sum(map(len, parts)))
    for part in parts:
        hasher.update(part)
    return hasher.hexdigest(16)


def digest_of_value(value: Any) -> str:
    return digest_of(msgspec.json.encode(value, enc_hook=str))


def stamp_of(path: str) -> Stamp | None:
    """None unless a regular file is there: reading a pipe or a device may never end."""
    try:
        status = status_of(path)
    except (OSError, ValueError):
        return None
    if not stat.S_ISREG(status.st_mode):
        return None
    return status.st_mtime_ns, status.st_size, status.st_ctime_ns, status.st_ino


def has_changed(path: str, stamp: Stamp) -> bool:
    """File numbers are left out: some network drives make up a new one each time."""
    now = stamp_of(path)
    return now is None or now[:3] != stamp[:3]


def digest_of_file(path: str, size: int) -> str:
    """In pieces, and never mapped: a save in place would end this process with SIGBUS."""
    hasher = _hasher(size)
    with open(native(path), "rb", buffering=0) as file:
        piece = memoryview(bytearray(min(size + 1, _PIECE)))
        while count := file.readinto(piece):
            hasher.update(piece[:count])
    return hasher.hexdigest(16)


def load(path: str, *, may_map: bool = True) -> memoryview:
    with open(native(path), "rb", buffering=0) as file:
        if not may_map or os.fstat(file.fileno()).st_size < MAP_FROM:
            return memoryview(file.readall())
        return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


class SavedStamps(msgspec.Struct):
    """In two columns, which load in half the time of a pair for each file."""

    digests: dict[str, str] = {}
    hashes: list[int] = []


_program_stamps: Stamps = {}  # A compiler is large, so a process hashes it once, not once an asset.


class Files:
    """The files under one folder, each looked at once until `forget`."""

    def __init__(self, root: str, saved: SavedStamps | None = None, *, case_blind: bool = True):
        self.root = root
        saved = saved or SavedStamps()
        self._digests = saved.digests  # of the files whose stamps can be trusted
        self._hashes = dict(zip(saved.digests, saved.hashes, strict=True))
        self.learned: Stamps = {}  # since they were last saved
        self.seen: dict[str, str] = {}
        self._prefix = os.path.join(root, "")
        self._case_blind = case_blind
        self._listings: dict[str, dict[str, str]] = {}

    def digest(self, path: str) -> str:
        """The digest of a file's content, or "" if it is missing or cannot be read."""
        digest = self.seen.get(path)
        if digest is None:
            digest = self.seen[path] = self._look(path)
        return digest

    def first_unlike(self, digests: Mapping[str, str]) -> str | None:
        """The first of these files that does not have the digest given for it."""
        return next((path for path in digests if self.digest(path) != digests[path]), None)

    def refresh(self) -> None:
        """Look afresh at every file. In a large tree this loop is most of a build."""
        self.forget()
        seen, gone = self.seen, []
        seen |= self._digests
        with _anchored(self._prefix) as (folder, prefix):
            for path, hashed in self._hashes.items():
                try:
                    now = status_of(prefix + path, dir_fd=folder)
                except OSError:
                    gone.append(path)
                    continue
                if hash((now.st_mtime_ns, now.st_size, now.st_ctime_ns, now.st_ino)) != hashed:
                    del seen[path]
        self.forget(gone)
        for path in filterfalse(self.locate, gone):
            self.unlearn(path)

    def _look(self, path: str) -> str:
        found = self.locate(path)
        if found is None:
            return ""
        place, stamp = found
        if self._hashes.get(path) == hash(stamp):
            return self._digests[path]
        settled = is_settled(stamp)
        try:
            digest = digest_of_file(place, stamp[1])
        except OSError:
            return ""
        if settled:
            self.learn({path: (hash(stamp), digest)})
        return digest

    def learn(self, stamps: Stamps) -> None:
        self.learned |= stamps
        for path, (hashed, digest) in stamps.items():
            self._hashes[path], self._digests[path] = hashed, digest

    def unlearn(self, path: str) -> None:
        self._hashes.pop(path, None)
        self._digests.pop(path, None)

    def to_save(self) -> SavedStamps:
        """Tables that are stored and walked in one order keep the next build in the CPU's cache."""
        self.learned, paths = {}, sorted(self._digests)
        return SavedStamps({p: self._digests[p] for p in paths}, [self._hashes[p] for p in paths])

    def forget(self, paths: list[str] | None = None) -> None:
        """Look at these files afresh next time; at all of them by default."""
        self._listings.clear()
        if paths is None:
            self.seen.clear()
        for path in paths or ():
            self.seen.pop(path, None)

    def locate(self, path: str) -> tuple[str, Stamp] | None:
        """Where a file is on disk. Exporters on Windows get letter case wrong unpunished."""
        place = path if is_absolute(path) else self._prefix + path
        stamp = stamp_of(place)
        if stamp is None and self._case_blind:
            place = self._respell(place)
            stamp = stamp_of(place)
        return None if stamp is None else (place, stamp)

    def _respell(self, place: str) -> str:
        names: list[str] = []
        while not os.path.exists(native(place)) and os.path.dirname(place) != place:
            place, name = os.path.split(place)
            names.append(name)
        for name in reversed(names):
            place = os.path.join(place, self._listing(place).get(fold(name), name))
        return place

    def _listing(self, folder: str) -> dict[str, str]:
        if folder not in self._listings:
            try:
                names = sorted(os.listdir(native(folder)))
            except (OSError, ValueError):
                names = []
            self._listings[folder] = {fold(name): name for name in names}
        return self._listings[folder]

    def is_outside(self, path: str) -> bool:
        found = self.locate(path)
        if found is None:
            return path.startswith("../") or is_absolute(path)
        return not self.holds(found[0])

    def holds(self, place: str) -> bool:
        """Whether a file is in this folder, once every link is followed."""
        below = place.removeprefix(self._prefix)
        steps = below.replace(os.sep, "/").split("/")
        # Following every step from the top of the disk takes longer than reading a small file.
        is_plain = below != place and ".." not in steps and os.name != "nt"
        places = accumulate(steps, os.path.join, initial=self.root)
        return (is_plain and not any(map(os.path.islink, places))) or lies_in(place, [self.root])

    def program(self, name: str) -> str | None:
        from assetkiln.engine.programs import find_program

        return find_program(name, self.root)

    def probe(self, question: str) -> str | None:
        """The digest of the answer to a question about files; None for any other question."""
        sort, _, subject = question.partition(":")
        if sort == "exists":
            return "yes" if self.locate(subject) else ""
        if sort == "outside":
            return "yes" if self.is_outside(subject) else ""
        if sort == "program":
            return self._program_digest(subject)
        return None

    def _program_digest(self, name: str) -> str:
        from assetkiln.engine.programs import files_behind

        if (program := self.program(name)) is None:
            return ""
        paths = files_behind(name, program)
        unknown = (_program_stamps.keys() & paths) - self._hashes.keys()
        self.learn({path: _program_stamps[path] for path in unknown})
        digests = [*map(self.digest, paths)]
        _program_stamps.update({p: self.learned[p] for p in paths if p in self.learned})
        return digest_of_value(digests)


def lies_in(place: str, folders: Iterable[str]) -> bool:
    """Whether a file is in one of these folders, once every link is followed."""
    real = resolved(place)
    return any(is_within(real, os.path.realpath(folder)) for folder in folders)


@contextmanager
def _anchored(prefix: str) -> Iterator[tuple[int | None, str]]:
    """A handle and a prefix for paths in a folder. A handle saves walking down to it each time."""
    try:
        handle = os.open(prefix, os.O_RDONLY)
    except OSError:  # always, on Windows
        handle = None
    try:
        yield handle, prefix if handle is None else ""
    finally:
        if handle is not None:
            os.close(handle)


def is_settled(stamp: Stamp) -> bool:
    modified, _, changed, _ = stamp
    now = time.time_ns()
    # A time far ahead (a wrong clock, an unpacked archive) is as unlike the next write's.
    return abs(now - modified) > SETTLED_NS and abs(now - changed) > SETTLED_NS
