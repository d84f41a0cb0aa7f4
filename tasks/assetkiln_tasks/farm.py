"""Divides one kind's assets between machines, through luigid.

The scheduler only keeps machines from cooking the same shard at once. Results travel through the
shared cache, and afterwards each machine fetches or cooks whatever it still lacks. So a late or
dead machine, or a scheduler that is wrong or gone, can cost time but never an output.
"""

import json
import os
import socket
import threading
import time
from collections.abc import Sequence
from contextlib import closing
from typing import Any

from luigi.rpc import RemoteScheduler
from luigi.task import task_id_str
from msgspec import Struct

from assetkiln.engine.files import digest_of_value
from assetkiln.engine.plan import Job, Plan
from assetkiln.model import Record

_FAMILY = "assetkiln.CookKind"  # A shard is a part of that task.
_SILENCE = 5  # seconds without a ping, sent every second, after which a machine counts as dead


class Shard(Struct):
    name: str
    jobs: list[Job]
    size: int
    errors: list[str] = []


def shards_of(plan: Plan, kind: str, stale: list[Job]) -> list[Shard]:
    """This machine's stale jobs, in shards that every machine with this tree names alike."""
    sources = plan.members[kind]
    count = min(max(32, len(sources) // 32), 128, len(sources))
    job_of = {job.source: job for job in stale}
    shards = []
    for at in range(count):
        members = sources[at::count]
        if jobs := [job_of[source] for source in members if source in job_of]:
            identity = [(s, plan.size(s), plan.recipe(kind, s).digest) for s in members]
            name = f"{at + 1} of {count}, {digest_of_value(identity)}"
            shards.append(Shard(name, jobs, sum(plan.size(job.source) for job in jobs)))
    return shards


class Farm:
    """This machine, as a worker of luigid's.

    Luigi's own `Worker` runs one task at a time, so a shard of few assets would leave most cores
    idle. This one claims a shard whenever a core is free.
    """

    def __init__(self, url: str, kind: str, shards: list[Shard]):
        self.abandoned = False
        self._url = url
        self._host = socket.gethostname()
        self._name = f"assetkiln({self._host}, {os.getpid()}, {os.urandom(4).hex()})"
        self._shards: dict[str, Shard] = {}  # by task
        self._task_of: dict[str, str] = {}  # of each source that is claimed and not yet cooked
        self._closed = threading.Event()
        threading.Thread(target=self._ping, daemon=True).start()
        for shard in shards:
            params = {"kind": kind, "shard": shard.name}
            task = task_id_str(_FAMILY, params)
            self._shards[task] = shard
            self._call("add_task", task_id=task, family=_FAMILY, params=params, priority=shard.size)
        self._unclaimed = set(self._shards)

    def claim(self) -> Sequence[Job]:
        try:
            while (task := self._call("get_work", host=self._host)["task_id"]) is not None:
                if task in self._unclaimed:
                    self._unclaimed.remove(task)
                    self._task_of |= {job.source: task for job in self._shards[task].jobs}
                    return self._shards[task].jobs
                self._close_task(task)  # We cooked it, and a late machine has offered it again.
        except (KeyError, TypeError):
            self.abandoned = True
        return []

    def report(self, record: Record) -> None:
        task = self._task_of.pop(record.source)
        if record.status == "failed":
            self._shards[task].errors.append(f"{record.source}: {record.diagnostics[0].message}")
        if task not in self._task_of.values():
            self._close_task(task)

    def _close_task(self, task: str) -> None:
        errors = self._shards[task].errors
        status, why = "FAILED" if errors else "DONE", json.dumps("\n".join(errors))
        self._call("add_task", task_id=task, status=status, expl=why)

    def wait_for_others(self) -> None:
        while self._others_are_cooking():
            time.sleep(0.1)

    def _others_are_cooking(self) -> bool:
        try:
            workers = self._call("worker_list")
            now = max(worker["last_active"] or 0 for worker in workers)
            alive = [worker for worker in workers if now - (worker["last_active"] or 0) < _SILENCE]
            return any(self._unclaimed.intersection(worker["running"]) for worker in alive)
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
