"""Threads for the pieces of one asset. NumPy and ctypes release the GIL, so they run at once."""

import os
import threading
from collections.abc import Callable, Iterable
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

    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(threads, initializer=set_threads, initargs=(1,)) as pool:
        return list(pool.map(function, work))
