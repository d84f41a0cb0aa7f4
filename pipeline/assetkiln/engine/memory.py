"""How much memory assets may use, and how much a worker does. Only slow assets load psutil."""

import time
from contextlib import suppress
from functools import cache
from typing import Any

from assetkiln.config import BuildSettings
from assetkiln.units import parse_size

_MOST_BY_DEFAULT = 16 << 30


def for_all(limits: BuildSettings) -> float:
    """What large assets share, by their steps' estimates."""
    return _of_machine() / 2 if limits.memory is None else parse_size(limits.memory)


def for_one(limits: BuildSettings) -> float:
    """The ceiling for one asset, as measured."""
    if limits.asset_memory is None:
        return min(_of_machine() * 3 / 4, _MOST_BY_DEFAULT)
    return parse_size(limits.asset_memory)


@cache
def _of_machine() -> int:
    import psutil

    total = psutil.virtual_memory().total
    with suppress(OSError, ValueError), open("/sys/fs/cgroup/memory.max") as container:
        total = min(total, int(container.read()))
    return total


class Gauge:
    """Measures a worker together with the programs that it has started."""

    def __init__(self, pid: int, is_fork: bool):
        self._pid = pid
        self._is_fork = is_fork  # It then starts with all our memory, which is not its asset's.
        self._children: list[Any] = []
        self._listed = time.monotonic()

    def read(self) -> int:
        import psutil

        used = 0
        with suppress(psutil.Error):
            worker = psutil.Process(self._pid)
            if time.monotonic() - self._listed > 1:  # It means a look at every process there is.
                self._children, self._listed = worker.children(recursive=True), time.monotonic()
            for process in (worker, *self._children):
                with suppress(psutil.Error):
                    used += _used_by(process)
        return used - (_used_by(psutil.Process()) if self._is_fork else 0)


def _used_by(process: Any) -> int:
    memory = process.memory_info()
    return int(memory.rss - getattr(memory, "shared", 0))  # Mapped files cost nothing.
