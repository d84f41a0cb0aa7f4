"""Signals, and shortcuts through start-up and exit, which are most of a short build.

Only the command takes them: in a studio's own process, other code could be surprised.
"""

import gc
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

_process_is_ours = False
_abandoned: list[object] = []


def claim_process() -> None:
    global _process_is_ours
    _process_is_ours = True
    gc.set_threshold(200_000)  # The state is many small objects, and none is in a cycle.
    with without("typing_extensions"):
        import msgspec  # noqa: F401


@contextmanager
def stoppable() -> Iterator[None]:
    """Ctrl-C and SIGTERM unwind the block, which saves finished work, and then end the process."""
    received: list[int] = []

    def unwind(number: int, frame: object) -> NoReturn:
        received.append(number)
        _on_stop(signal.SIG_DFL)  # A second one ends us at once, which the next build survives.
        raise KeyboardInterrupt

    def swallowed(incident: Any) -> None:
        if received and incident.exc_type is KeyboardInterrupt:  # It was lost in a finalizer.
            os._exit(128 + received[0])
        sys.__unraisablehook__(incident)

    try:
        sys.unraisablehook = swallowed
        _on_stop(unwind)
        yield
        _on_stop(signal.SIG_DFL)
    except BaseException:
        if not received:  # An import that is interrupted can raise any error in its place.
            raise
        print("\nStopped. Finished work is kept.", file=sys.stderr)
        leave(128 + received[0])


def _on_stop(handler: Any) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) != signal.SIG_IGN:  # as after `&` in a script
            signal.signal(number, handler)


@contextmanager
def without(*modules: str) -> Iterator[None]:
    """Hide optional extras from a library while it loads. They triple Luigi's import time."""
    hidden = [name for name in modules if _process_is_ours and name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]


def abandon(*objects: object) -> None:
    """Leave large objects for the system to reclaim, rather than free them piece by piece."""
    if _process_is_ours:
        _abandoned.extend(objects)


def leave(code: int) -> NoReturn:
    _abandoned.append(_abandoned)  # Only the collector frees a cycle, and it is about to be frozen.
    gc.freeze()
    sys.exit(code)
