"""The part of a build that changes things. The Luigi tasks call `stale`, `cook` and `finish`."""

import importlib
import os
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from typing import Any

from msgspec import structs

from assetkiln.engine.cook import Kitchen, Outcome, explain, failure
from assetkiln.engine.crew import Lost
from assetkiln.engine.plan import Job, Plan, plain
from assetkiln.engine.state import Entry
from assetkiln.errors import AssetError
from assetkiln.model import Record
from assetkiln.paths import is_within
from assetkiln_tasks.luigi_setup import import_luigi
from assetkiln_tasks.result import Listener, Result
from assetkiln_tasks.session import Session


class Cooking:
    def __init__(
        self, session: Session, plan: Plan, result: Result, listener: Listener, hasty: bool
    ):
        self.session = session
        self.plan = plan
        self.result = result
        self.finished = False
        self._folder = session.folder
        self._listener = listener
        self._hasty = hasty
        self._stale: dict[str, list[Job]] = {}
        cache = session.options.cache
        if cache and "://" not in cache:
            cache = os.path.abspath(cache)
        read_only = session.options.cache_read_only
        self._kitchen = Kitchen(session.root, self._folder.staging, cache or None, read_only)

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
            if not self.finished:  # Interrupted, or there was nothing to cook.
                self.finish()

    def _start_workers(self, first: list[Job]) -> None:
        step = self.session.steps[first[0].recipe.kind]
        modules = () if self._kitchen.cache else step.preload
        self.session.crew.hire(len(first), partial(_import_all, modules))
        self._queue(step.name, first)

    def stale(self, kind: str) -> list[Job]:
        """A kind's stale jobs. Call it only once the kinds before it are cooked."""
        if kind not in self._stale:
            self._queue(kind, self.plan.stale(kind))
        return self._stale[kind]

    def _queue(self, kind: str, jobs: list[Job]) -> None:
        # The largest go first, so that no core is left alone with one at the end.
        self._stale[kind] = sorted(jobs, key=lambda job: (-self.size(job.source), job.source))
        self._listener.planned(sum(not job.facts_only for job in jobs))

    def size(self, source: str) -> int:
        found = self._folder.sources.locate(source)
        return found[1][1] if found else 0

    def cook(self, jobs: Sequence[Job]) -> None:
        """Cook and publish those of the jobs that are not done yet."""
        todo = [job for job in jobs if job.source not in self.result.reasons]
        crew, limits = self.session.crew, self.plan.config.build
        with closing(crew.run(self._kitchen, todo, self.plan.answer, limits)) as results:
            for job, outcome in results:
                if isinstance(outcome, Lost):
                    outcome = Outcome(failure(job, outcome.message))
                self._accept(job, outcome)

    def _accept(self, job: Job, outcome: Outcome) -> None:
        self._folder.sources.learn(outcome.stamps)
        self._folder.sources.seen |= outcome.record.inputs  # The worker looked more recently.
        if trouble := outcome.cache_trouble:
            self.result.warn(f"{trouble}, so assets were cooked here.")
            if trouble.unreachable:
                self._kitchen.cache = None
        if job.facts_only:
            self._survey(job, outcome.record)
        elif outcome.record.status == "ok" or not self._hasty:
            record = self._publish(job, outcome)
            self.result.reasons[job.source] = job.reason
            (self.result.cached if outcome.cached else self.result.built).append(job.source)
            self._listener.finished(job, record, outcome.cached)

    def _survey(self, job: Job, record: Record) -> None:
        self._folder.state.surveys[job.source] = Entry.pack(record)
        if record.status == "failed":
            problem = record.diagnostics[0].message
            self.result.warn(f"other assets may depend on {job.source}, which fails: {problem}")

    def _publish(self, job: Job, outcome: Outcome) -> Record:
        record = outcome.record
        try:
            for output in record.outputs:
                self._claim(output.path, job)
            self._folder.publish(job.source, Entry.pack(record), outcome.staged)
        except (AssetError, OSError) as error:
            record = self._fail(job, explain(error))
        return record

    def _claim(self, path: str, job: Job) -> None:
        """Make sure that an output's place is this job's to take."""
        root, out = self.session.root, self.session.out
        place = os.path.join(out, path)
        if self.session.is_tree and is_within(place, root) and not is_within(out, root):
            raise AssetError(f"its output would lie among the sources, at {place}. Change -o.")
        rival = self._folder.owner(path)
        if rival is None or rival == job.source:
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
        consulted = set[str]().union(*self.plan.consulted.values())
        state.surveys = {s: entry for s, entry in state.surveys.items() if s in consulted}
        known = state.settings | {r.digest: plain(r.settings) for r in self.plan.recipes.values()}
        in_use = {entry.recipe for entry in state.entries.values()}
        state.settings = {recipe: known[recipe] for recipe in in_use & known.keys()}
        self._folder.finish(self._summary())

    def _summary(self) -> dict[str, Any]:
        entries, summary = self._folder.state.entries, {}
        for kind, step in self.session.steps.items():
            if step.summarize:
                sources = sorted(s for s, e in entries.items() if e.kind == kind and not e.failed)
                if sources:
                    summary[kind] = step.summarize([entries[s].unpack() for s in sources])
        return summary


def warm_up(session: Session) -> None:
    """Load now all that any later build could need."""
    modules = [module for step in session.steps.values() for module in step.preload]
    session.crew.hire(session.crew.size, partial(_import_all, modules))
    import_luigi()
    _import_all(["assetkiln_tasks.graph"])


def _import_all(modules: Sequence[str]) -> None:
    for module in modules:
        importlib.import_module(module)
