"""The part of a build that changes things. The Luigi tasks call `cook_shard` and `finish`."""

import importlib
import os
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import partial
from typing import Any

from msgspec import structs

from assetkiln.engine.context import as_json
from assetkiln.engine.cook import JobRunner, Outcome, failure, remedy
from assetkiln.engine.plan import Job, Plan, plain
from assetkiln.engine.pool import Lost
from assetkiln.engine.state import Entry
from assetkiln.engine.steps import running_version
from assetkiln.engine.urls import locate_cache
from assetkiln.errors import AssetError
from assetkiln.model import Record
from assetkiln.paths import fold, is_within
from assetkiln_tasks.luigi_setup import import_luigi
from assetkiln_tasks.result import Listener, Result
from assetkiln_tasks.session import Session


class Cooking:
    def __init__(
        self, session: Session, plan: Plan, result: Result, listener: Listener, provisional: bool
    ):
        self.session = session
        self.plan = plan
        self.result = result
        self.finished = False
        self._folder = session.folder
        self._listener = listener
        self._provisional = provisional
        self._stale: dict[str, list[Job]] = {}
        self._done: set[str] = set()
        self._settled: set[str] = set()  # kinds
        self._under_way: dict[str, Generator[Job, None, None]] = {}
        cache, read_only = session.options.cache, session.options.cache_read_only
        location = locate_cache(cache) if cache else None
        self._runner = JobRunner(session.root, self._folder.staging, location, read_only)
        self._root, self._out = os.path.realpath(session.root), os.path.realpath(session.out)
        self.scheduler_url = session.options.scheduler_url  # None, once it has let us down

    def run(self, first: list[Job]) -> None:
        """`first` holds the stale jobs of the first kind that has any."""
        self._folder.begin()
        try:
            if first:
                self._start_workers(first)
            for source in self.result.removed:
                self._folder.withdraw(source)
            if first:
                import_luigi()
                from assetkiln_tasks.graph import run_graph

                kinds = list(self.session.steps)
                run_graph(self, kinds[kinds.index(first[0].recipe.kind) :])
        finally:
            for results in self._under_way.values():
                results.close()
            if not self.finished:  # Interrupted, or there was nothing to cook.
                self.finish()

    def _start_workers(self, first: list[Job]) -> None:
        step = self.session.steps[first[0].recipe.kind]
        modules = () if self._runner.cache else step.preload
        self.session.pool.start(len(first), partial(_import_all, modules))
        self._queue(step.name, first)

    def stale(self, kind: str) -> list[Job]:
        """A kind's stale jobs. Call it only once the kinds before it are cooked."""
        if kind not in self._stale:
            self.settle()
            self._queue(kind, self.plan.stale(kind))
        return self._stale[kind]

    def _queue(self, kind: str, jobs: list[Job]) -> None:
        # The largest go first, so that no core is left alone with one at the end.
        self._stale[kind] = sorted(jobs, key=lambda job: (-self.size(job.source), job.source))
        self._listener.planned(sum(not job.facts_only for job in jobs))

    def size(self, source: str) -> int:
        found = self._folder.sources.locate(source)
        return found[1][1] if found else 0

    def cook_shard(self, kind: str, shard: Sequence[Job]) -> None:
        """Return once these jobs are published.

        Free workers go on to the kind's other jobs, so one slow asset leaves no core idle.
        """
        if kind not in self._under_way:
            todo = [job for job in self.stale(kind) if job.source not in self._done]
            self._under_way[kind] = self.cook(todo)
        for job in shard:
            while job.source not in self._done:
                next(self._under_way[kind])

    def cook(
        self, jobs: Sequence[Job], more: Callable[[], Sequence[Job]] = tuple
    ) -> Generator[Job, None, None]:
        """Cook and publish jobs, and yield each when done. See `WorkerPool.run` for `more`."""
        pool, limits = self.session.pool, self.plan.config.build
        with closing(pool.run(self._runner, jobs, self.plan.answer, limits, more)) as results:
            for job, outcome in results:
                if isinstance(outcome, Lost):
                    outcome = self._lost(job, outcome)
                self._accept(job, outcome)
                self._done.add(job.source)
                yield job

    def settle(self) -> None:
        """Cook again what asked its own kind too early, in the kinds that have been cooked."""
        for kind in [kind for kind in self._stale if kind not in self._settled]:
            self._settled.add(kind)
            cooked = self._stale[kind]
            if cooked and self.session.steps[kind].confers and (jobs := self.plan.unsettled(kind)):
                again = {job.source for job in jobs}
                self.result.cached = [s for s in self.result.cached if s not in again]
                self.result.built = [s for s in self.result.built if s not in again]
                first = {s: self.result.reasons.pop(s) for s in again & self.result.reasons.keys()}
                self._listener.planned(sum(not job.facts_only for job in jobs))
                for _ in self.cook(jobs):
                    pass
                self.result.reasons |= first

    def _lost(self, job: Job, lost: Lost) -> Outcome:
        record = failure(job, lost.message)
        record.inputs = {job.source: self._folder.sources.digest(job.source)} | lost.inputs
        return Outcome(record)

    def _accept(self, job: Job, outcome: Outcome) -> None:
        record = outcome.record
        self._folder.sources.learn(outcome.stamps)
        self._folder.sources.seen |= record.inputs  # The worker looked more recently.
        if trouble := outcome.cache_trouble:
            self.result.warn(str(trouble))
            self._runner.give_up_on(trouble)
        if self._provisional and record.status == "failed":
            return
        self.session.crashes.pop(job.source, None)
        if record.inputs and not record.recipe:
            self.session.crashes[job.source] = job.recipe.digest, self.plan.config.build
        if job.facts_only:
            self._folder.state.surveys[job.source] = Entry.pack(record)
        else:
            self._folder.state.surveys.pop(job.source, None)
            record = self._publish(job, outcome)
            self.result.reasons[job.source] = job.reason
            (self.result.cached if outcome.cached else self.result.built).append(job.source)
            self._listener.finished(job, record, outcome.cached)

    def _publish(self, job: Job, outcome: Outcome) -> Record:
        record = outcome.record
        try:
            for output in record.outputs:
                self._claim(output.path, job)
            self._folder.publish(job.source, Entry.pack(record), outcome.staged)
        except AssetError as error:
            record = self._fail(job, str(error))
        except OSError as error:
            message = f"its output cannot be written: {error.strerror}. {remedy(error)}"
            record = self._fail(job, message)
        return record

    def _claim(self, path: str, job: Job) -> None:
        """Make sure that an output's place is this job's to take."""
        root, out = self._root, self._out
        place = os.path.join(out, path)
        if self.session.is_tree and is_within(place, root) and not is_within(out, root):
            raise AssetError(f"its output would lie among the sources, at {path}. Change -o.")
        rival = self._folder.owner(path)
        if rival is None or rival == job.source:
            return
        may_be_renamed = self.session.is_tree or fold(rival) == fold(job.source)
        if may_be_renamed and rival not in self.plan.sources:
            self._folder.withdraw(rival)
            return
        # The first in order wins, so the result does not depend on which was cooked first.
        winner, loser = sorted((job.source, rival))
        message = f"it and {winner} have outputs of one name, ignoring letter case. Rename one."
        if loser == job.source:
            raise AssetError(message)
        kind = self._folder.state.entries[rival].kind
        self._fail(Job(rival, structs.replace(job.recipe, kind=kind)), message)

    def _fail(self, job: Job, message: str) -> Record:
        record = failure(job, message)
        self._folder.withdraw(job.source)
        self._folder.state.entries[job.source] = Entry.pack(record)
        return record

    def finish(self) -> None:
        self.finished = True
        state = self._folder.state
        if self.session.is_tree:
            # They outlast this build: another part of the tree may have been cooked from them.
            alive = set(self.plan.sources).union(*self.plan.consulted.values())
            state.surveys = {s: e for s, e in state.surveys.items() if s in alive}
        known = state.settings | {r.digest: plain(r.settings) for r in self.plan.recipes.values()}
        in_use = {entry.recipe for entry in state.entries.values()}
        state.settings = {recipe: known[recipe] for recipe in in_use & known.keys()}
        self._folder.finish(self._summary())

    def _summary(self) -> dict[str, Any]:
        entries, summary = self._folder.state.entries, {}
        for kind, step in self.session.steps.items():
            if step.summarize:
                wanted = [s for s, e in entries.items() if e.kind == kind]
                if topic := step.summary_topic:
                    wanted = [told for s in wanted for told in entries[s].facts.get(topic, ())]
                sources = sorted({s for s in wanted if s in entries and not entries[s].failed})
                try:
                    if records := [entries[source].unpack() for source in sources]:
                        summary[kind] = as_json(step.summarize(records))
                except Exception as error:  # It must not cost the manifest, and all the work.
                    self.result.warn(f"the manifest has no summary of {kind} assets: {error!r}")
        return summary


def warm_up(session: Session) -> None:
    """Load now all that any later build could need."""
    for step in session.steps.values():
        running_version(step, session.folder.sources)
    modules = [module for step in session.steps.values() for module in step.preload]
    session.pool.start(session.pool.size, partial(_import_all, modules))
    import_luigi()
    _import_all(["assetkiln_tasks.graph"])


def _import_all(modules: Sequence[str]) -> None:
    for module in modules:
        importlib.import_module(module)
