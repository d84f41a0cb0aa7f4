"""One build at a time in an output folder.

The system drops the lock when its holder dies, so none is ever stale. A locking library would
double the time of a build with nothing to do, just by being imported.
"""

import errno
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import FileIO

_held: set[FileIO] = set()

if sys.platform == "win32":
    import msvcrt

    def _set(file: int, locked: bool) -> None:
        msvcrt.locking(file, msvcrt.LK_NBLCK if locked else msvcrt.LK_UNLCK, 1)

    _HOST = os.environ.get("COMPUTERNAME", "")
else:
    import fcntl

    def _set(file: int, locked: bool) -> None:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB if locked else fcntl.LOCK_UN)

    def _disown() -> None:
        """A forked worker shares the lock, and one that hung would keep it after we are killed."""
        while _held:
            _held.pop().close()

    os.register_at_fork(after_in_child=_disown)
    _HOST = os.uname().nodename


@contextmanager
def hold(folder: str, on_wait: Callable[[str], None]) -> Iterator[bool]:
    """Lock `folder`. If it is taken, tell `on_wait` who has it, wait, and yield True."""
    # The holder's name is in a file of its own, because Windows bars reading a locked one.
    holder = os.path.join(folder, "holder")
    with FileIO(os.path.join(folder, "lock"), "a") as lock:
        lock.seek(0)
        if taken := not _try(lock.fileno()):
            with open(holder, "a+", encoding="utf-8", errors="replace") as file:
                file.seek(0)
                on_wait(file.read() or "another build")
            while not _try(lock.fileno()):
                time.sleep(0.05)
        try:
            _held.add(lock)
            with open(holder, "wb") as note:
                note.write(f"process {os.getpid()} on {_HOST}".encode())
            yield taken
        finally:
            _held.discard(lock)
            _set(lock.fileno(), False)


@contextmanager
def exclusive(path: str) -> Iterator[None]:
    """Wait until no other thread or process has locked the file at `path`, and lock it."""
    with FileIO(path, "a") as lock:
        while not _try(lock.fileno()):
            time.sleep(0.005)
        try:
            yield
        finally:
            _set(lock.fileno(), False)


def _try(file: int) -> bool:
    try:
        _set(file, True)
    except OSError as error:
        if error.errno not in (errno.EAGAIN, errno.EACCES):
            raise
        return False
    return True
