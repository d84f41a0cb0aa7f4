"""Every workaround for Luigi's start-up and configuration. Loads nothing until it is called."""

import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager, nullcontext
from typing import TYPE_CHECKING

from assetkiln_tasks.process import without

if TYPE_CHECKING:
    from luigi import Task

_FILES = ("client.cfg", "luigi.cfg")

# As arguments, because a studio's `luigi --worker-timeout 60` outranks any configuration.
_IN_THIS_PROCESS = {
    "check_complete_on_run": False,
    "check_unfulfilled_deps": False,
    "force_multiprocessing": False,
    "keep_alive": False,
    "no_install_shutdown_handler": True,
    "send_failure_email": False,
    "timeout": 0,
}


def import_luigi() -> None:
    if "luigi" in sys.modules:
        return
    with (
        without("jsonschema", "requests", "requests_unixsocket", "tornado"),
        # The import parses any client.cfg in the working folder, and dies if it is another tool's.
        chdir(os.path.dirname(__file__)) if any(map(os.path.exists, _FILES)) else nullcontext(),
        warnings.catch_warnings(action="ignore"),
    ):
        from luigi.configuration import LuigiConfigParser
    LuigiConfigParser._instance = None  # Whoever uses Luigi next reads their own configuration.


def run_privately(make_task: Callable[[], "Task"]) -> None:
    """Run a task and all that it requires in this process, with a scheduler of its own."""
    import logging
    from queue import SimpleQueue

    from luigi.scheduler import Scheduler
    from luigi.worker import Worker

    log = logging.getLogger("luigi-interface")  # It would print a traceback for a failed task.
    was_disabled, log.disabled = log.disabled, not os.environ.get("ASSETKILN_TRACEBACK")
    try:
        with _own_configuration():
            worker = Worker(Scheduler(), **_IN_THIS_PROCESS)
            # Its own queue has a thread, which a Ctrl-C at the wrong moment leaves waiting for
            # ever, so that the process cannot end.
            worker._task_result_queue = SimpleQueue()  # type: ignore[assignment]
            if not worker.add(make_task()):
                raise RuntimeError("Luigi could not schedule the build. Set ASSETKILN_TRACEBACK=1.")
            worker.run()
    finally:
        log.disabled = was_disabled


@contextmanager
def _own_configuration() -> Iterator[None]:
    """Keep a studio's luigi.cfg away from our tasks and our scheduler."""
    from luigi.configuration import LuigiConfigParser, LuigiTomlParser

    ours = LuigiConfigParser()
    ours.read_dict({"core": {"rpc-retry-wait": "1", "rpc-log-retries": "false"}})
    theirs = LuigiConfigParser._instance, LuigiTomlParser._instance
    LuigiConfigParser._instance = LuigiTomlParser._instance = ours  # type: ignore[assignment]
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            yield
    finally:
        LuigiConfigParser._instance, LuigiTomlParser._instance = theirs
