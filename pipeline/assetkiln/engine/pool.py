"""Worker processes that take one asset at a time, so that a crash or a hang has a name.

They outlive a job, and in `watch` a build, so imports and compilers are paid for once. The parent
alone knows the plan; a worker asks it over a pipe.
"""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar

from msgspec import Struct

from assetkiln.config import BuildSettings
from assetkiln.engine.context import RestOfBuild
from assetkiln.engine.plan import Job
from assetkiln.parallel import set_threads
from assetkiln.units import parse_size

T = TypeVar("T")
Work = Callable[[Job, RestOfBuild], T]
Answerer = Callable[[str, str, str], tuple[Any, str | None]]

START_METHOD = "ASSETKILN_START_METHOD"
_STOPS = {signal.SIGINT, signal.SIGTERM}
_SMALL = 32 << 20  # a reservation that is not worth asking about


class Lost(Struct):
    """The result of a job whose worker died or hung."""

    message: str
    inputs: dict[str, str] = {}  # the digests of what it had read, besides its source


class WorkerPool:
    def __init__(self, size: int):
        self.size = size
        self._idle: list[_Worker] = []
        self._busy: dict[Connection, _Worker] = {}

    def start(self, count: int, warm_up: Callable[[], object] | None = None) -> None:
        """Start workers early: they can import NumPy while the parent imports Luigi."""
        while len(self._idle) < min(count, self.size):
            self._idle.append(_Worker(warm_up))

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
        done: list[tuple[Job, T | Lost]] = []
        try:
            while queue or self._busy or done:
                # Workers get their next jobs before the caller deals with their last.
                while len(self._busy) < self.size and (queue := queue or deque(more())):
                    self._assign(work, queue.popleft(), len(queue), limits.timeout)
                yield from done
                done = self._collect(answer, limits) if self._busy else []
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
        soonest = min(worker.deadline for worker in self._busy.values())
        ready = wait(list(self._busy), min(max(soonest - time.monotonic(), 0), 60))
        done = []
        for pipe, worker in list(self._busy.items()):
            if pipe in ready:
                finished, result = self._hear(worker, answer)
            else:
                finished = time.monotonic() > worker.deadline
                result = worker.hung(limits.timeout) if finished else None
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
            if crowded and sum(w.held for w in workers) + worker.wanted > _memory(limits):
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


def _memory(limits: BuildSettings) -> float:
    if limits.memory is not None:
        return parse_size(limits.memory)
    import psutil

    total = psutil.virtual_memory().total
    with suppress(OSError, ValueError), open("/sys/fs/cgroup/memory.max") as container:
        total = min(total, int(container.read()))
    return total / 2


class _Worker:
    """The parent's end of one worker."""

    job: Job

    def __init__(self, warm_up: Callable[[], object] | None = None):
        context: Any = multiprocessing.get_context(os.environ.get(START_METHOD))
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(theirs, warm_up), daemon=True)
        with _stops_held(context.get_start_method()):
            self.process.start()
        theirs.close()

    def start(self, job: Job, timeout: float) -> None:
        self.job, self.activity = job, ""
        self.inputs: dict[str, str] = {}
        self.held = self.wanted = 0
        self.deadline = time.monotonic() + timeout

    def crashed(self) -> Lost:
        self.process.join(1)
        code = self.process.exitcode
        self.kill()
        names = {-number: number.name for number in signal.Signals}
        # Windows reports a fault as a status such as 0xc0000005.
        cause = names.get(code, f"exit code {hex(code) if code and code > 255 else code}")
        advice = "Export the file again, and report it if that does not help."
        if cause == "SIGKILL":
            advice = "It may have run out of memory: lower `build.memory` or -j."
        return Lost(f"the worker crashed ({cause}){self.activity}. {advice}", self.inputs)

    def hung(self, timeout: float) -> Lost:
        self.kill()
        return Lost(
            f"it was stopped after {timeout:g} s{self.activity}. "
            "Raise `build.timeout` if it needs that long.",
            self.inputs,
        )

    def kill(self) -> None:
        if self.process.exitcode is None:  # Otherwise its number may be another process's by now.
            _kill_children(self.process.pid)
        self.process.kill()
        self.process.join()
        self.pipe.close()


def _kill_children(pid: int) -> None:
    """A step may be waiting on a compiler, which would outlive it."""
    import psutil

    with suppress(psutil.Error):
        for child in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error):
                child.kill()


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
        before = signal.pthread_sigmask(signal.SIG_BLOCK, _STOPS)
        try:
            yield
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)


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


def _serve(pipe: Connection, warm_up: Callable[[], object] | None) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides what Ctrl-C means.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOPS)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    with suppress(OSError):  # Inside a program with windows, there may be neither.
        os.dup2(2, 1)  # What a library prints must not spoil --json.
    threading.Thread(target=_leave_with_parent, daemon=True).start()
    # Once glibc has freed a block this large, it keeps smaller ones for reuse. Otherwise it hands
    # each array back to the system, and every page of the next one faults.
    bytes(30 << 20)
    gc.set_threshold(200_000)  # A spawned worker inherits none, and a model is many small objects.
    if warm_up:
        with suppress(Exception):  # The first job meets the same error, and reports it.
            warm_up()
    with suppress(EOFError, ConnectionError):
        while True:
            work, job, threads = pipe.recv()
            set_threads(threads)
            pipe.send(("done", work(job, _Parent(pipe))))


def _leave_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    _kill_children(os.getpid())
    os._exit(1)
