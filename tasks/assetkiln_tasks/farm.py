"""Divides one kind's assets between machines, through luigid.

The scheduler only keeps machines from cooking the same shard at once. Results travel through the
shared cache, and afterwards each machine fetches or cooks whatever it still lacks. So a late or
dead machine, or a scheduler that is wrong or gone, can cost time but never an output.
"""

import os
import socket
import threading
import time
from collections.abc import Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Any

from luigi.rpc import RemoteScheduler
from luigi.task import task_id_str

from assetkiln.engine.files import digest_of_value
from assetkiln.engine.plan import Job
from assetkiln.engine.urls import without_secrets

if TYPE_CHECKING:
    from assetkiln_tasks.cooking import Cooking

_SILENCE = 5  # seconds without a ping, sent every second, after which a machine counts as dead


def share_work(cooking: "Cooking", kind: str, family: str, url: str) -> None:
    """Cook the shards that luigid grants, then wait for those that others are cooking."""
    with closing(_Member(url)) as member:
        for name, jobs in _shards(cooking, kind).items():
            member.offer(family, name, jobs, sum(cooking.size(job.source) for job in jobs))
        with closing(cooking.cook([], member.claim)) as done:
            for job in done:
                member.report(job)
        while member.others_are_cooking():
            time.sleep(0.1)
    if member.abandoned:
        cooking.scheduler_url = None
        message = f"no luigid answers at {url}, so this machine worked alone."
        cooking.result.warn(without_secrets(message, url))


def _shards(cooking: "Cooking", kind: str) -> dict[str, list[Job]]:
    """This machine's stale jobs, in shards that every machine with this tree names alike."""
    sources = cooking.plan.members[kind]
    count = min(max(32, len(sources) // 32), 128, len(sources))
    stale = {job.source: job for job in cooking.stale(kind)}
    shards = {}
    for at in range(count):
        members = sources[at::count]
        if jobs := [stale[source] for source in members if source in stale]:
            identity = [(s, cooking.size(s), cooking.plan.recipe(kind, s).digest) for s in members]
            shards[f"{at + 1} of {count}, {digest_of_value(identity)}"] = jobs
    return shards


class _Member:
    """This machine, as a worker of luigid's.

    Luigi's own `Worker` runs one task at a time, so a shard of few assets would leave most cores
    idle. This one claims a shard whenever a core is free.
    """

    def __init__(self, url: str):
        self.abandoned = False
        self._url = url
        self._host = socket.gethostname()
        self._name = f"assetkiln({self._host}, {os.getpid()}, {os.urandom(4).hex()})"
        self._unclaimed: dict[str, list[Job]] = {}
        self._task_of: dict[str, str] = {}  # of each source that is claimed and not yet cooked
        self._closed = threading.Event()
        threading.Thread(target=self._ping, daemon=True).start()

    def offer(self, family: str, shard: str, jobs: list[Job], size: int) -> None:
        params = {"shard": shard}
        task = task_id_str(family, params)
        self._unclaimed[task] = jobs
        self._call("add_task", task_id=task, family=family, params=params, priority=size)

    def claim(self) -> Sequence[Job]:
        try:
            task = self._call("get_work", host=self._host)["task_id"]
            jobs = [] if task is None else self._unclaimed.pop(task)
        except (KeyError, TypeError):
            self.abandoned = True
            return []
        self._task_of |= {job.source: task for job in jobs}
        return jobs

    def report(self, job: Job) -> None:
        task = self._task_of.pop(job.source)
        if task not in self._task_of.values():
            self._call("add_task", task_id=task, status="DONE")

    def others_are_cooking(self) -> bool:
        try:
            workers = self._call("worker_list")
            now = max(worker["last_active"] or 0 for worker in workers)
            alive = [worker for worker in workers if now - (worker["last_active"] or 0) < _SILENCE]
            return any(self._unclaimed.keys() & worker["running"] for worker in alive)
        except (KeyError, TypeError, ValueError):
            self.abandoned = True
            return False

    def close(self) -> None:
        self._closed.set()

    def _ping(self) -> None:
        while not self._closed.wait(1):
            self._call("ping")

    def _call(self, method: str, **arguments: Any) -> Any:
        """luigid's answer. After one failure, always None."""
        if not self.abandoned:
            try:
                with closing(RemoteScheduler(self._url)) as scheduler:
                    return getattr(scheduler, method)(worker=self._name, **arguments)
            except Exception:  # Whatever answers at a wrong address may say anything.
                self.abandoned = True
        return None
