"""What runs in a worker process. The parent alone knows the plan, and is asked over a pipe."""

import gc
import os
import signal
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from typing import Any

from assetkiln.engine import lifeline
from assetkiln.engine.context import RestOfBuild
from assetkiln.parallel import set_threads

STOPS = {signal.SIGINT, signal.SIGTERM}
_SMALL = 32 << 20  # a reservation that is not worth asking about
_MANY_OBJECTS = 200_000  # left over from earlier jobs, and perhaps in cycles


class _Parent(RestOfBuild):
    """A worker's end of the pipe, for one job."""

    def __init__(self, pipe: Connection):
        self._pipe = pipe
        self._lock = threading.Lock()
        self._answers: dict[str, tuple[Any, str | None]] = {}

    def _ask(self, question: str) -> tuple[Any, str | None]:
        with self._lock:
            if question not in self._answers:
                self._pipe.send(("ask", question))
                self._answers[question] = self._pipe.recv()
            return self._answers[question]

    def answer(self, question: str) -> Any:
        return self._ask(question)[0]

    def digest(self, question: str) -> str | None:
        return self._ask(question)[1]

    def reserve(self, size: int) -> None:
        if size > _SMALL:
            with self._lock:
                self._pipe.send(("reserve", size))
                self._pipe.recv()

    def doing(self, activity: str) -> None:
        with self._lock:
            self._pipe.send(("doing", activity))

    def has_read(self, path: str, digest: str) -> None:
        with self._lock:
            self._pipe.send(("read", {path: digest}))


def serve(pipe: Connection, preload: Sequence[str]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides what Ctrl-C means.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOPS)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    with suppress(OSError):  # Inside a program with windows, there may be neither.
        os.dup2(2, 1)  # What a library prints must not spoil --json.
    lifeline.leave_with_parent()
    # Once glibc has freed a block this large, it keeps smaller ones for reuse. Otherwise it hands
    # each array back to the system, and every page of the next one faults.
    bytes(30 << 20)
    gc.disable()  # A model is many small objects, which it would go through again and again.
    to_import = list(reversed(preload))
    with suppress(EOFError, ConnectionError):
        while True:
            while to_import and not pipe.poll():  # A job that is waiting may not need them.
                with suppress(Exception):  # One that does meets the same error, and reports it.
                    import_module(to_import.pop())
            work, job, threads = pipe.recv()
            set_threads(threads)
            pipe.send(("done", work(job, _Parent(pipe))))
            if gc.get_count()[0] > _MANY_OBJECTS:
                gc.collect()
