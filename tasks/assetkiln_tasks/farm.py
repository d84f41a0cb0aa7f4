"""Divides one kind's assets between machines, through luigid.

The scheduler only keeps machines from cooking the same shard at once. Results travel through the
shared cache, and afterwards each machine fetches or cooks whatever it still lacks. So a late or
dead machine, or a scheduler that is wrong or gone, can cost time but never an output.
"""

import logging
import time
from collections.abc import Collection
from functools import partial
from typing import TYPE_CHECKING, Any

from luigi.rpc import RemoteScheduler, RPCError
from luigi.worker import Worker

from assetkiln.engine.files import digest_of_value
from assetkiln.engine.plan import Job

if TYPE_CHECKING:
    from assetkiln_tasks.cooking import Cooking
    from assetkiln_tasks.graph import Work

_SILENCE = 5  # seconds without a ping, sent every second, after which a machine counts as dead


def share_work(cooking: "Cooking", family: type["Work"], kind: str, url: str) -> None:
    """Cook the shards that luigid grants, then wait for those that others are cooking."""
    errors: list[Exception] = []
    tasks = [
        family.make(name, partial(cooking.cook, jobs), (), errors)
        for name, jobs in _shards(cooking, kind).items()
    ]
    # Without a handler, Python prints Luigi's account of each lost connection.
    quiet, log = logging.NullHandler(), logging.getLogger("luigi-interface")
    log.addHandler(quiet)
    try:
        scheduler = RemoteScheduler(url)
        with Worker(scheduler) as worker:
            for task in tasks:
                worker.add(task)
            worker.run()
            while not errors and _others_are_cooking(scheduler, {task.task_id for task in tasks}):
                time.sleep(0.1)
    except (RPCError, ValueError, KeyError):
        cooking.result.warn(f"the scheduler {url} does not answer, so assets were cooked here.")
    finally:
        log.removeHandler(quiet)
    if errors:
        raise errors[0]


def _shards(cooking: "Cooking", kind: str) -> dict[str, list[Job]]:
    """This machine's stale jobs, in shards that every machine with this tree names alike."""
    sources = sorted(cooking.plan.members[kind])
    count = min(max(8, len(sources) // 32), 128)
    stale = {job.source: job for job in cooking.stale(kind)}
    shards = {}
    for at in range(count):
        members = sources[at::count]
        if jobs := [stale[source] for source in members if source in stale]:
            identity = [(s, cooking.size(s), cooking.plan.recipe(kind, s).digest) for s in members]
            shards[f"{at + 1} of {count}, {digest_of_value(identity)}"] = jobs
    return shards


def _others_are_cooking(scheduler: Any, task_ids: Collection[str]) -> bool:
    workers = scheduler.worker_list()
    now = max((worker["last_active"] or 0 for worker in workers), default=0)
    return any(
        now - (worker["last_active"] or 0) < _SILENCE and worker["running"].keys() & task_ids
        for worker in workers
    )
