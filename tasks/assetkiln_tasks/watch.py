"""Rebuilds on save, with the workers, the state and the digests kept warm.

A save starts a provisional build, which looks again only at the files that were reported, and keeps
quiet about failures and deletions: the file may be half written, or in the middle of a rename. Once
the folder has been still for a moment, an ordinary build follows and has the last word.

Events only make it quick. No system reports everything (links, shares, files outside the folder, an
overflowing queue), so an idle watch also checks the whole tree now and then.
"""

import gc
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress

from msgspec.structs import replace
from watchfiles import Change, watch

from assetkiln.config import FILE_NAME, find_config
from assetkiln.engine.files import stamp_of
from assetkiln.engine.scan import kind_finder
from assetkiln.errors import KilnError
from assetkiln.paths import is_within
from assetkiln_tasks.build import build_once
from assetkiln_tasks.cooking import warm_up
from assetkiln_tasks.luigi_setup import import_luigi
from assetkiln_tasks.result import Listener, Result
from assetkiln_tasks.session import Session
from assetkiln_tasks.stages import Build

_STILL = 0.4  # seconds
_TICK = 0.05
_IDLE_SHARE = 1 / 30  # of one core, for checking the whole tree
_LEAST_REST = 1  # seconds between those checks


def watch_builds(
    session: Session, listener: Listener, stop: threading.Event | None = None
) -> Iterator[Result | KilnError]:
    """Build now and after every change, and yield how each round ended, until `stop` is set."""
    session.configure()  # A configuration that is bad from the start is bad usage.
    warm_up(session)
    import_luigi()
    rounds = _Rounds(session, listener)
    for changed in _changes(session, stop or threading.Event()):
        if changed:
            rounds.hurry(changed)
        elif ending := rounds.rest():
            yield ending
            gc.collect()  # The command all but turns it off, and Luigi's objects are in cycles.


class _Rounds:
    def __init__(self, session: Session, listener: Listener):
        self._session = session
        self._listener = listener
        self._provisional: Result | None = (
            Result()
        )  # what this round has cooked; None between rounds
        self._due = 0.0
        self._error = ""  # how the last round ended
        self._config: object = None  # the file that it used

    def hurry(self, changed: list[str]) -> None:
        session = self._session
        session.folder.sources.forget(changed)
        for path in changed:  # Saving again is how an artist asks for another try.
            session.crashes.pop(path, None)
        self._provisional = self._provisional or Result()
        with suppress(KilnError):
            result = build_once(session, self._listener, provisional=True)
            result.absorb(self._provisional)
            self._provisional = result
        self._due = time.monotonic() + _STILL

    def rest(self) -> Result | KilnError | None:
        """Do what is due while nothing happens. Gives the end of a round, if it came to one."""
        start = time.monotonic()
        if start < self._due:
            return None
        if self._provisional or self._error:
            ending = self._settle()
            # A build's time says little of a check's, but one that fails is itself the check.
            effort = time.monotonic() - start if self._error else 0
        elif self._has_drifted():
            self.hurry([])
            return None
        else:
            ending, effort = None, time.monotonic() - start
        self._due = time.monotonic() + max(_LEAST_REST, effort / _IDLE_SHARE)
        return ending

    def _settle(self) -> Result | KilnError | None:
        provisional, self._provisional = self._provisional, None
        self._config = self._config_now()
        try:
            result = build_once(self._session, self._listener)
        except KilnError as error:
            is_news, self._error = provisional or str(error) != self._error, str(error)
            return error if is_news else None
        self._error = ""
        # Taking the folder over is for the start. Later, an empty SRC is an accident again.
        self._session.options = replace(self._session.options, take_over=False)
        result.absorb(provisional or Result())
        return result

    def _has_drifted(self) -> bool:
        session = self._session
        if self._config_now() != self._config or self._was_let_go():
            return True
        try:
            return not Build(session, retry=False).look().is_published()
        except KilnError:
            return True

    def _was_let_go(self) -> bool:
        """Whether a game has closed an output that it kept from being replaced."""
        free: set[str] = set()
        if sys.platform == "win32":
            from assetkiln.engine.windows import is_held

            free = {place for place in self._session.held if not is_held(place)}
        self._session.held -= free
        return bool(free)

    def _config_now(self) -> object:
        file = find_config(self._session.root)
        return file and (file, stamp_of(file))


def _changes(session: Session, stop: threading.Event) -> Iterator[list[str]]:
    """The paths that changed and may matter, or an empty list every moment that none does."""
    root, out = os.path.realpath(session.root), os.path.realpath(session.out)
    kind_of = kind_finder(session.steps)

    def matters(change: Change, place: str, path: str) -> bool:
        """Not our own writes, version control's, or a log that this very command fills."""
        if "/." in "/" + path or (is_within(place, out) and not is_within(root, out)):
            return False
        if path in session.folder.sources.seen or path.lower() == FILE_NAME:
            return True
        is_new_folder = change == Change.added and os.path.isdir(place)
        is_source = kind_of(os.path.basename(place)) or session.is_claimed(path)
        return session.is_tree and bool(is_source or is_new_folder)

    for events in _events(root, session.is_tree, stop):
        paths = ((c, p, p.removeprefix(root).replace(os.sep, "/").lstrip("/")) for c, p in events)
        yield [path for change, place, path in paths if matters(change, place, path)]


def _events(root: str, recursive: bool, stop: threading.Event) -> Iterator[set[tuple[Change, str]]]:
    while not stop.is_set():
        # The system may be out of watches, the folder gone, or a name in it not text.
        with suppress(OSError, RuntimeError, UnicodeError):
            yield from watch(
                root,
                watch_filter=None,
                recursive=recursive,
                step=2,
                debounce=50,
                rust_timeout=int(_TICK * 1000),
                yield_on_timeout=True,
                stop_event=stop,
                ignore_permission_denied=True,
            )
        resume = time.monotonic() + 10
        while time.monotonic() < resume and not stop.wait(_TICK):
            yield set()
