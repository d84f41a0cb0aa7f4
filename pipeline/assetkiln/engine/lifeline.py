"""Ends a worker, and any compiler that it started, when its build is killed or it has crashed."""

import multiprocessing
import os
import signal
import sys
import threading
from contextlib import suppress
from multiprocessing.process import BaseProcess

_ACCESS_VIOLATION = 0xC0000005 - 2**32


def tie(worker: BaseProcess) -> None:
    """For a build to call once it has started a worker."""
    if sys.platform == "win32":
        from assetkiln.engine.windows import end_with_this_process

        end_with_this_process(worker.sentinel)


def leave_if_faulted(error: Exception) -> None:
    """A worker whose native code crashed cannot be trusted. Only on Windows is it still alive."""
    if sys.platform == "win32" and multiprocessing.parent_process():
        from assetkiln.engine.windows import is_native_fault

        if is_native_fault(error):
            os._exit(_ACCESS_VIOLATION)


def leave_with_parent() -> None:
    """For a worker to call as it starts."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    if sys.platform == "linux":
        import fcntl

        # The thread below cannot run while native code holds the interpreter's lock. So have the
        # kernel kill our process group when the parent's end of this pipe closes.
        os.setpgid(0, 0)
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)  # The group may still write to the terminal.
        fcntl.fcntl(parent.sentinel, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(parent.sentinel, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(parent.sentinel, fcntl.F_SETFL, os.O_ASYNC)
    threading.Thread(target=_wait_and_leave, args=(parent,), daemon=True).start()


def _wait_and_leave(parent: BaseProcess) -> None:
    parent.join()
    kill_children(os.getpid())
    os._exit(1)


def kill_children(pid: int) -> None:
    """A step may be waiting on a compiler, which would outlive it."""
    import psutil

    with suppress(psutil.Error):
        for child in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error):
                child.kill()
