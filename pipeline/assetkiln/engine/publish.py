"""The output folder. Only the parent process changes it, and only by whole files.

A file is ours if the state, the manifest or the journal says that we wrote it. A path enters the
journal before it is written, so a build that is killed leaves no file unaccounted for.
"""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from assetkiln import manifest
from assetkiln.engine import lock
from assetkiln.engine.files import Files, Stamp, digest_of, stamp_of
from assetkiln.engine.state import (
    FOLDER,
    NO_SOURCES,
    UNKNOWN,
    Entry,
    Hints,
    State,
    load,
    remove,
    replace,
    seal,
    write_whole,
)
from assetkiln.errors import AssetError, KilnError, UsageError
from assetkiln.paths import fold, is_portable, is_shared, native

_ANY = "*"  # in the journal: ours, whatever it holds


class OutputFolder:
    def __init__(self, out: str, root: str):
        self.path = out
        self.private = os.path.join(out, FOLDER)
        self.staging = os.path.join(self.private, "staging")  # exists while a build changes things
        self.state = State()
        hints = load(os.path.join(self.private, "hints"), Hints) or Hints()
        self.sources = Files(root, hints.sources if hints.root == root else None)
        self.outputs = Files(out, hints.outputs, case_blind=False)
        self._state_file = os.path.join(self.private, "state")
        self._journal = os.path.join(self.staging, "journal")
        self._loaded: Stamp | None = None
        self._owned: dict[str, str] = {}  # the digest that we wrote, by path
        self._owners: dict[str, str] = {}  # the source, by folded path

    @contextmanager
    def locked(self, on_wait: Callable[[str], None]) -> Iterator[bool]:
        """Hold the folder. Yields whether that took a wait, in which sources may have changed."""
        try:
            os.makedirs(self.private, exist_ok=True)
            with lock.hold(self.private, on_wait) as waited:
                self.reload()
                yield waited
                self._save_hints()
        except BrokenPipeError:
            raise  # It is about our own messages.
        except OSError as error:
            place = error.filename2 or error.filename or self.path
            raise KilnError(f"cannot write {place}: {error.strerror or error}.") from None

    def reload(self) -> None:
        stamp = stamp_of(self._state_file)
        if stamp != self._loaded or not stamp:
            self.state = load(self._state_file, State) or self._from_manifest()
            self._loaded = stamp
            self.outputs.forget()

    def _from_manifest(self) -> State:
        """Without it, a partial build would take every other output for a stray."""
        state = State()
        with suppress(UsageError):
            for record in manifest.read_manifest(self.path).records:
                record.recipe = UNKNOWN
                record.outputs = [output for output in record.outputs if _is_inside(output.path)]
                state.entries[record.source] = Entry.pack(record)
        return state

    def refresh(self) -> None:
        self.sources.refresh()
        self.outputs.refresh()

    def has_manifest(self) -> bool:
        """Whether the manifest is there, as it was written."""
        digest = self.state.manifest
        return bool(digest) and self.outputs.digest(manifest.FILE_NAME) == digest

    def is_tidy(self) -> bool:
        """Whether the last build finished, and left nothing to clear away."""
        for path, held in self.state.leftovers.items():
            if (found := self.outputs.digest(path)) and held in (found, _ANY):
                return False
        return self.has_manifest() and not os.path.exists(self.staging)

    def begin(self) -> None:
        """Get ready to change the folder, and work out which of its files are ours."""
        self._owned = self._inherited()
        self._owners = {}
        for source, entry in self.state.entries.items():
            self._owned |= entry.outputs
            self._owners |= dict.fromkeys(map(fold, _unshared(entry)), source)
        self._owned |= self.state.leftovers
        with suppress(FileNotFoundError), open(self._journal, "rb") as file:
            *whole_lines, _ = file.read().decode(errors="replace").split("\0")
            self._owned |= dict.fromkeys(filter(_is_inside, whole_lines), _ANY)
        os.makedirs(self.staging, exist_ok=True)
        if not self._loaded and all(name[0] == "." for name in os.listdir(self.path)):
            open(os.path.join(self.private, NO_SOURCES), "ab").close()

    def _inherited(self) -> dict[str, str]:
        """What the manifest lists, if the state does not vouch for it."""
        digest = self.outputs.digest(manifest.FILE_NAME)
        if digest in ("", self.state.manifest):
            return {}
        try:
            records = manifest.read_manifest(self.path).records
        except UsageError as error:
            if self._loaded or os.path.exists(self.staging):
                return {}  # We have built here, so it is ours, and damaged.
            raise UsageError(f"{error} Move it away, or choose another output folder.") from None
        outputs = (output for record in records for output in record.outputs)
        return {output.path: output.hash for output in outputs if _is_inside(output.path)}

    def owner(self, path: str) -> str | None:
        return self._owners.get(fold(path))

    def publish(self, source: str, entry: Entry, staged: Mapping[str, str]) -> None:
        """Move an asset's files into place, and drop those that it no longer has."""
        for path, digest in entry.outputs.items():
            self._check(path, digest, entry)
        with open(self._journal, "ab") as journal:
            journal.write("".join(path + "\0" for path in entry.outputs).encode())
        self.withdraw(source, keep=entry.outputs)
        for path, digest in entry.outputs.items():
            self._owned[path] = _ANY
            if self.outputs.digest(path) == digest:
                os.remove(staged[path])  # Its old time tells other tools that nothing changed.
            else:
                self._place(staged[path], path, digest)
            self._owned[path] = digest
        self._owners |= dict.fromkeys(map(fold, _unshared(entry)), source)
        self.state.entries[source] = entry

    def keep(self, source: str, entry: Entry) -> None:
        """Give a source an entry whose outputs are in place already."""
        self.withdraw(source, keep=entry.outputs)
        self._owners |= dict.fromkeys(map(fold, _unshared(entry)), source)
        self.state.entries[source] = entry

    def is_intact(self, path: str, digest: str) -> bool:
        return path in self._owned and self.outputs.digest(path) == digest

    def _check(self, path: str, digest: str, entry: Entry) -> None:
        place = native(os.path.join(self.path, path))
        self.outputs.forget([path])
        if path in self._owned or not os.path.lexists(place):
            return
        if self.outputs.digest(path) != digest or digest in entry.inputs.values():
            raise AssetError(
                f"'{path}' is in the output folder, and assetkiln did not write it. "
                "Move it away, or choose another output folder."
            )

    def _place(self, staged: str, path: str, digest: str) -> None:
        place = native(os.path.join(self.path, path))
        # A moment in the past, so that a write right after ours cannot have the same time.
        moment = os.stat(staged).st_mtime_ns - 20_000_000
        os.utime(staged, ns=(moment, moment))
        try:
            replace(staged, place)
        except FileNotFoundError:
            os.makedirs(os.path.dirname(place), exist_ok=True)
            replace(staged, place)
        self.outputs.seen[path] = digest
        stamp = stamp_of(place)
        if stamp and stamp[0] % 10_000_000:  # Coarser clocks cannot tell that moment from now.
            self.outputs.learn({path: (hash(stamp), digest)})

    def withdraw(self, source: str, keep: Mapping[str, str] | None = None) -> None:
        """Forget a source, and remove its outputs."""
        entry = self.state.entries.pop(source, None)
        for path in _unshared(entry) if entry else ():
            self._owners.pop(fold(path), None)
            if not keep or path not in keep:
                self._remove(path)

    def _remove(self, path: str) -> None:
        place = native(os.path.join(self.path, path))
        self.outputs.forget([path])
        found = self.outputs.digest(path)
        if found and self._owned[path] not in (found, _ANY):
            return  # Someone has put their own work there.
        try:
            with suppress(FileNotFoundError, NotADirectoryError):
                remove(place)
        except OSError:
            return  # It is open in a game, perhaps. A later build tries again.
        del self._owned[path]
        self.outputs.unlearn(path)
        with suppress(OSError):
            while path := os.path.dirname(path):
                folder = native(os.path.join(self.path, path))
                if getattr(os.lstat(folder), "st_reparse_tag", 0):
                    break  # Windows would remove a link to a folder, however full that is.
                os.rmdir(folder)

    def finish(self, summary: Mapping[str, Any]) -> None:
        """Clear away strays, then write the manifest and the state."""
        entries = self.state.entries = dict(sorted(self.state.entries.items()))
        current = {path for entry in entries.values() for path in entry.outputs}
        for path in self._owned.keys() - current:
            if self.owner(path) and _same_file(self.path, path, entries[self._owners[fold(path)]]):
                del self._owned[path]
            else:
                self._remove(path)
        owned = self._owned.items()
        self.state.leftovers = {p: held for p, held in owned if held == _ANY or p not in current}

        parts = manifest.encode((entry.line for entry in entries.values()), summary)
        digest = digest_of(*parts)
        self.outputs.forget([manifest.FILE_NAME])
        if self.outputs.digest(manifest.FILE_NAME) != digest:
            staged = os.path.join(self.staging, manifest.FILE_NAME)
            with open(staged, "wb") as file:
                file.writelines(parts)
            self._place(staged, manifest.FILE_NAME, digest)
        self.state.manifest = digest

        self._loaded = (0, 0, 0, 0)  # If saving fails, the next build starts from the disk.
        write_whole(self._state_file, seal(self.state))
        self._loaded = stamp_of(self._state_file)
        with suppress(OSError):
            for name in os.listdir(self.staging):
                os.remove(os.path.join(self.staging, name))
            os.rmdir(self.staging)

    def _save_hints(self) -> None:
        if self.sources.learned or self.outputs.learned:
            hints = Hints(self.sources.root, self.sources.to_save(), self.outputs.to_save())
            with suppress(OSError, UnicodeError):
                write_whole(os.path.join(self.private, "hints"), seal(hints))


def _unshared(entry: Entry) -> list[str]:
    """A shared output has no one owner. `finish` removes it once no entry lists it."""
    return [path for path, digest in entry.outputs.items() if not is_shared(path, digest)]


def _is_inside(path: str) -> bool:
    return is_portable("/" + path.replace(":", "_")) and path[1:2] != ":"


def _same_file(folder: str, path: str, entry: Entry) -> bool:
    """Whether `path` is only another spelling of one of these outputs, as it is on Windows."""
    spellings = [other for other in entry.outputs if fold(other) == fold(path)]
    with suppress(OSError):
        return os.path.samefile(os.path.join(folder, path), os.path.join(folder, spellings[0]))
    return False
