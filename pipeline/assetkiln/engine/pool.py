"""Worker processes that take one asset at a time, so that a crash or a hang has a name.

They outlive a job, and in `watch` a build, so imports and compilers are paid for once.
"""

import multiprocessing
import os
import signal
import sys
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar

from msgspec import Struct

from assetkiln.config import BuildSettings
from assetkiln.engine import lifeline, memory
from assetkiln.engine.context import RestOfBuild
from assetkiln.engine.plan import Job
from assetkiln.engine.worker import STOPS, serve
from assetkiln.units import show

T = TypeVar("T")
Work = Callable[[Job, RestOfBuild], T]
Answerer = Callable[[str, str, str], tuple[Any, str | None]]

START_METHOD = "ASSETKILN_START_METHOD"
_GLANCE = 0.1  # seconds between looks at the time and memory that a job has taken
_GRACE = 0.5  # seconds before the first, so that most builds never load psutil


class Lost(Struct):
    """The result of a job whose worker died, hung or took too much memory."""

    message: str
    inputs: dict[str, str] = {}  # the digests of what it had read, besides its source
    was_cut_off: bool = False  # A file that it had mapped was saved in place.


class WorkerPool:
    def __init__(self, size: int):
        self.size = size
        self._idle: list[_Worker] = []
        self._busy: dict[Connection, _Worker] = {}

    def start(self, count: int, preload: Sequence[str] = ()) -> None:
        """Start workers early: they can import NumPy while the parent imports Luigi."""
        while len(self._idle) < min(count, self.size):
            self._idle.append(_Worker(preload))

    def run(
        self,
        work: Work[T],
        jobs: Sequence[Job],
        answer: Answerer,
        limits: BuildSettings,
        more: Callable[[], Sequence[Job]] = tuple,
    ) -> Generator[tuple[Job, T | Lost], None, None]:
        """Call `work` on each job in a worker, in order, and yield results as they come.

        `more` is asked for further jobs whenever a worker would be idle.
        """
        queue = deque(jobs or more())
        done: list[tuple[Job, Any]] = []
        retried: set[str] = set()
        try:
            while queue or self._busy or done:
                # Workers get their next jobs before the caller deals with their last.
                while len(self._busy) < self.size and (queue := queue or deque(more())):
                    self._assign(work, queue.popleft(), len(queue), limits.timeout)
                yield from done
                done = self._collect(answer, limits) if self._busy else []
                for job, result in [pair for pair in done if isinstance(pair[1], Lost)]:
                    if result.was_cut_off and job.source not in retried:
                        retried.add(job.source)
                        done.remove((job, result))
                        queue.appendleft(job)
        finally:
            while self._busy:
                self._busy.popitem()[1].kill()

    def _assign(self, work: Work[Any], job: Job, waiting: int, timeout: float) -> None:
        # While there are assets for every core, more threads would only take turns.
        threads = min(self.size, max(2, self.size // (waiting + 1)))
        while True:
            worker = self._idle.pop(0) if self._idle else _Worker()
            with suppress(OSError):  # It died while idle, through no fault of this job.
                worker.pipe.send((work, job, threads))
                break
            worker.kill()
        worker.start(job, timeout)
        self._busy[worker.pipe] = worker

    def _collect(self, answer: Answerer, limits: BuildSettings) -> list[tuple[Job, Any]]:
        ready = wait(list(self._busy), _GLANCE)
        done = []
        for pipe, worker in list(self._busy.items()):
            if pipe in ready:
                finished, result = self._hear(worker, answer)
            else:
                result = worker.over_limits(limits)
                finished = result is not None
            if finished:
                del self._busy[pipe]
                done.append((worker.job, result))
        self._grant_memory(limits)
        return done

    def _hear(self, worker: "_Worker", answer: Answerer) -> tuple[bool, Any]:
        try:
            verb, subject = worker.pipe.recv()
            if verb == "ask":
                worker.pipe.send(answer(worker.job.source, worker.job.recipe.kind, subject))
        except (EOFError, ConnectionError):
            return True, worker.crashed()
        if verb == "done":
            self._idle.append(worker)
        elif verb == "doing":
            worker.activity = f" while {subject}"
        elif verb == "read":
            worker.inputs |= subject
        elif verb == "reserve":
            worker.wanted, worker.deadline = subject, float("inf")
        return verb == "done", subject

    def _grant_memory(self, limits: BuildSettings) -> None:
        workers = self._busy.values()
        for worker in workers:
            if not worker.wanted:
                continue
            # An asset that is too big for the limit still runs, alone.
            crowded = any(other.held and not other.wanted for other in workers)
            if crowded and sum(w.held for w in workers) + worker.wanted > memory.for_all(limits):
                continue
            worker.held, worker.wanted = worker.held + worker.wanted, 0
            worker.deadline = time.monotonic() + limits.timeout
            with suppress(OSError):
                worker.pipe.send(None)

    def close(self) -> None:
        """Stop every worker. None holds anything that needs saving."""
        workers = [*self._idle, *self._busy.values()]
        self._idle, self._busy = [], {}
        for worker in workers:
            worker.process.kill()
        for worker in workers:
            worker.process.join()
            worker.pipe.close()


class _Worker:
    """The parent's end of one worker."""

    job: Job

    def __init__(self, preload: Sequence[str] = ()):
        context: Any = multiprocessing.get_context(os.environ.get(START_METHOD))
        self._is_fork = context.get_start_method() == "fork"
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=serve, args=(theirs, preload), daemon=True)
        with _stops_held(context.get_start_method()):
            self.process.start()
        lifeline.tie(self.process)
        theirs.close()

    def start(self, job: Job, timeout: float) -> None:
        self.job, self.activity = job, ""
        self.inputs: dict[str, str] = {}
        self.held = self.wanted = 0
        self.deadline = time.monotonic() + timeout
        self._gauge = memory.Gauge(self.process.pid, self._is_fork)
        self._next_glance = time.monotonic() + _GRACE

    def crashed(self) -> Lost:
        self.process.join(1)
        code = self.process.exitcode
        self.kill()
        names = {-number: number.name for number in signal.Signals if number}
        # Windows reports a fault as a status such as 0xc0000005.
        cause = names.get(code, f"exit code {hex(code) if code and code > 255 else code}")
        advice = "Export the file again, and report it if that does not help."
        if cause == "SIGKILL":
            advice = "It may have run out of memory: lower `build.memory` or -j."
        message = f"the worker crashed ({cause}){self.activity}. {advice}"
        return Lost(message, self.inputs, was_cut_off=cause == "SIGBUS")

    def over_limits(self, limits: BuildSettings) -> Lost | None:
        """Stop the job if it has taken too much time or memory."""
        now = time.monotonic()
        if now < self._next_glance:
            return None
        self._next_glance = now + _GLANCE
        if now > self.deadline:
            after, cure = f"after {limits.timeout:g} s", "`build.timeout` if it needs that long"
        elif self._gauge.read() > (ceiling := memory.for_one(limits)):
            after = f"on passing {show(ceiling, 'bytes')} of memory"
            cure = "`build.asset_memory` if it needs that much"
        else:
            return None
        self.kill()
        return Lost(f"it was stopped {after}{self.activity}. Raise {cure}.", self.inputs)

    def kill(self) -> None:
        if self.process.exitcode is None:  # Otherwise its number may be another process's by now.
            lifeline.kill_children(self.process.pid)
        self.process.kill()
        self.process.join()
        self.pipe.close()


@contextmanager
def _stops_held(start_method: str) -> Iterator[None]:
    """A new process inherits this, so no signal to stop reaches it before it is set up."""
    if sys.platform == "win32":
        from ctypes import windll

        windll.kernel32.SetConsoleCtrlHandler(None, True)
        try:
            yield
        finally:
            windll.kernel32.SetConsoleCtrlHandler(None, False)
    else:
        if start_method != "fork":
            from multiprocessing import resource_tracker

            resource_tracker.ensure_running()  # Starting it later would unblock the signal.
        before = signal.pthread_sigmask(signal.SIG_BLOCK, STOPS)
        try:
            yield
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)
