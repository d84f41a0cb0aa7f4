"""Threads for the pieces of one asset. NumPy and ctypes release the GIL, so they run at once."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from contextvars import copy_context
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_local = threading.local()


def core_count() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def set_threads(count: int) -> None:
    """Limit the `parallel_map` calls of this thread."""
    _local.threads = count


def thread_count() -> int:
    return getattr(_local, "threads", 0) or core_count()


def parallel_map(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """`map` on threads, in order. A nested call stays on the thread that makes it."""
    work = list(items)
    threads = min(thread_count(), len(work))
    if threads <= 1:
        return [function(item) for item in work]

    # concurrent.futures takes longer to import than a middling mesh takes to pack.
    results: dict[int, R] = {}
    errors: dict[int, BaseException] = {}
    waiting = deque(enumerate(work))

    def serve() -> None:
        set_threads(1)
        with suppress(IndexError):
            while not errors:
                index, item = waiting.popleft()
                try:
                    results[index] = function(item)
                except BaseException as error:
                    errors[index] = error

    # A copy of the context carries NumPy's error state.
    helpers = [
        threading.Thread(target=copy_context().run, args=(serve,)) for _ in range(threads - 1)
    ]
    limit = getattr(_local, "threads", 0)
    try:
        for helper in helpers:
            helper.start()
        serve()
    finally:
        set_threads(limit)
        waiting.clear()
        for helper in filter(threading.Thread.is_alive, helpers):
            helper.join()
    if errors:
        raise errors[min(errors)]  # the first in order, however the threads ran
    return [results[index] for index in range(len(work))]
