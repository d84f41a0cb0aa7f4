"""The Luigi tasks of a build: a few shards of each asset kind, then the manifest.

Luigi's scheduling is quadratic in its tasks, hence shards. Its tasks run in this process and hand
their assets to the pool, because a process per task costs up to 185 ms under spawn, and dies
without saying which asset killed it. Success is read from our records, never from Luigi.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING

import luigi
from luigi.scheduler import Scheduler
from luigi.worker import Worker

from assetkiln_tasks.luigi_setup import IN_THIS_PROCESS, own_configuration

if TYPE_CHECKING:
    from assetkiln_tasks.cooking import Cooking

MOST_SHARDS = 8
SHARD_ASSETS = 512  # the fewest that are worth another shard


class Work(luigi.Task):
    """A task that calls a function once."""

    task_namespace = "assetkiln"
    shard = luigi.Parameter(default="")

    _work: Callable[[], None]
    _before: Sequence["Work"]
    _errors: list[Exception]
    _done = False

    @classmethod
    def make(
        cls, shard: str, work: Callable[[], None], before: Sequence["Work"], errors: list[Exception]
    ) -> "Work":
        # Calling the class would return, and keep for ever, an earlier build's equal task.
        task: Work = type.__call__(cls, shard=shard)
        task._work, task._before, task._errors = work, before, errors
        return task

    def requires(self) -> Sequence["Work"]:
        return self._before

    def complete(self) -> bool:
        return self._done

    def run(self) -> None:
        try:
            if not self._errors:
                self._work()
        except Exception as error:  # Luigi would log a traceback, and carry on.
            self._errors.append(error)
        self._done = True


class WriteManifest(Work):
    pass


@cache
def family(kind: str) -> type[Work]:
    """The task family of an asset kind, such as `assetkiln.CookMesh`."""
    return type(f"Cook{kind.title().replace('_', '')}", (Work,), {"__module__": __name__})


def run_graph(cooking: "Cooking", kinds: Sequence[str]) -> None:
    errors: list[Exception] = []
    before: list[Work] = []
    with own_configuration():
        for kind in kinds:
            assets = len(cooking.plan.members[kind]) + len(cooking.plan.consulted[kind])
            count = min(MOST_SHARDS, -(-assets // SHARD_ASSETS))
            if cooking.scheduler_url:
                count = min(count, 1)  # luigid deals out shards of its own.
            # Kinds come in the order of their facts, and have the pool to themselves in turn.
            before = before + [
                family(kind).make(
                    f"{at + 1} of {count}", partial(_cook, cooking, kind, at, count), before, errors
                )
                for at in range(count)
            ]
        worker = Worker(Scheduler(), **IN_THIS_PROCESS)
        worker.add(WriteManifest.make("", partial(_finish, cooking), before, errors))
        worker.run()
    if errors:
        raise errors[0]
    if not cooking.finished:
        raise RuntimeError("Luigi stopped before it had run every task")


def _finish(cooking: "Cooking") -> None:
    cooking.settle()
    cooking.finish()


def _cook(cooking: "Cooking", kind: str, at: int, count: int) -> None:
    jobs = cooking.stale(kind)
    if jobs and cooking.scheduler_url:
        from assetkiln_tasks.farm import share_work

        share_work(
            cooking, kind, f"{Work.task_namespace}.{family(kind).__name__}", cooking.scheduler_url
        )
    cooking.cook_shard(kind, jobs[len(jobs) * at // count : len(jobs) * (at + 1) // count])
