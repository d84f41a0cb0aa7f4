"""The part of a build that changes things. It hands out jobs, and publishes their results."""

import os
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from typing import Any

from msgspec import structs

from assetkiln import manifest
from assetkiln.engine.context import as_json
from assetkiln.engine.cook import JobRunner, Outcome, failure, remedy
from assetkiln.engine.plan import Job, Plan, plain
from assetkiln.engine.pool import Lost
from assetkiln.engine.state import Entry
from assetkiln.engine.steps import running_version
from assetkiln.engine.urls import locate_cache, without_secrets
from assetkiln.errors import AssetError, printable
from assetkiln.model import Output, Record
from assetkiln.paths import fold, is_within
from assetkiln_tasks.result import Listener, Result
from assetkiln_tasks.session import Session


class Cooking:
    def __init__(
        self, session: Session, plan: Plan, result: Result, listener: Listener, provisional: bool
    ):
        self.session = session
        self.plan = plan
        self.result = result
        self._folder = session.folder
        self._listener = listener
        self._provisional = provisional
        cache, read_only = session.options.cache, session.options.cache_read_only
        location = locate_cache(cache) if cache else None
        self._runner = JobRunner(session.root, self._folder.staging, location, read_only)
        self._root, self._out = os.path.realpath(session.root), os.path.realpath(session.out)
        self._scheduler_url = session.options.scheduler_url  # None, once it has let us down

    def start_workers(self, kind: str, count: int) -> None:
        modules = () if self._runner.cache else self.session.steps[kind].preload
        self.session.pool.start(count, modules)

    def cook_kind(self, kind: str, jobs: list[Job]) -> None:
        self._announce(jobs)
        if self._scheduler_url:
            jobs = self._share(kind, jobs, self._scheduler_url)
        self._cook_all(jobs)
        if self.session.steps[kind].confers:
            if self.plan.consult_peers(kind):
                self._cook_all(self.plan.surveys(kind))
            self._cook_again(self.plan.unsettled(kind))

    def _announce(self, jobs: list[Job]) -> None:
        self._listener.planned(sum(not job.facts_only for job in jobs))

    def _share(self, kind: str, jobs: list[Job], url: str) -> list[Job]:
        """Cook the part that luigid grants. Gives the rest, which by now should be in the cache."""
        from assetkiln_tasks.farm import Farm, shards_of

        left = {job.source: job for job in jobs}
        with closing(Farm(url, kind, shards_of(self.plan, kind, jobs))) as farm:
            with closing(self._cook([], farm.claim)) as results:
                for record in results:
                    del left[record.source]
                    farm.report(record)
            farm.wait_for_others()
        if farm.abandoned:
            self._scheduler_url = None
            message = f"no luigid answers at {url}, so this machine worked alone."
            self.result.warn(without_secrets(message, url))
        return list(left.values())

    def _cook_again(self, jobs: list[Job]) -> None:
        """These asked for facts of their own kind before the others had told them."""
        again = {job.source for job in jobs}
        self.result.cached = [s for s in self.result.cached if s not in again]
        self.result.built = [s for s in self.result.built if s not in again]
        first = {s: self.result.reasons.pop(s) for s in again & self.result.reasons.keys()}
        self._announce(jobs)
        self._cook_all(jobs)
        self.result.reasons |= first

    def _cook_all(self, jobs: list[Job]) -> None:
        # The largest go first, so that no core is left alone with one at the end.
        in_order = sorted(jobs, key=lambda job: (-self.plan.size(job.source), job.source))
        for _ in self._cook(in_order):
            pass

    def _cook(
        self, jobs: Sequence[Job], more: Callable[[], Sequence[Job]] = tuple
    ) -> Generator[Record, None, None]:
        """Cook and publish jobs, and yield each one's record. See `WorkerPool.run` for `more`."""
        pool, limits = self.session.pool, self.plan.config.build
        with closing(pool.run(self._runner, jobs, self.plan.answer, limits, more)) as results:
            for job, outcome in results:
                if isinstance(outcome, Lost):
                    outcome = self._lost(job, outcome)
                self._accept(job, outcome)
                yield outcome.record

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
            state = self._folder.state
            last = state.surveys.get(job.source) or state.entries.get(job.source)
            if last and not record.recipe:  # See `_keep_last`.
                record.facts = last.facts
            state.surveys[job.source] = Entry.pack(record)
        else:
            self._folder.state.surveys.pop(job.source, None)
            record = self._publish(job, outcome)
            self.result.reasons[job.source] = job.reason
            (self.result.cached if outcome.cached else self.result.built).append(job.source)
            self._listener.finished(job, record, outcome.cached)

    def _publish(self, job: Job, outcome: Outcome) -> Record:
        record, last = outcome.record, self._folder.state.entries.get(job.source)
        if not record.recipe:
            return self._keep_last(record, last, [])
        try:
            for output in record.outputs:
                self._claim(output.path, job)
            self._folder.publish(job.source, Entry.pack(record), outcome.staged)
        except AssetError as error:
            record = self._fail(job, str(error))
        except OSError as error:
            if isinstance(error, PermissionError) and error.filename2:
                self.session.held.add(error.filename2)
            message = f"its output cannot be written: {error.strerror}. {remedy(error)}"
            record = self._keep_last(failure(job, message), last, record.outputs)
        return record

    def _keep_last(self, failed: Record, last: Entry | None, placed: list[Output]) -> Record:
        """The machine may be at fault, so the asset keeps its files, and others what it told them.

        `placed` are new outputs, which may have replaced some of the old before the failure.
        """
        if last:
            good = last.unpack()
            files = (*good.outputs, *placed)
            intact = {o.path: o for o in files if self._folder.is_intact(o.path, o.hash)}
            failed.outputs, failed.facts = [intact[path] for path in sorted(intact)], good.facts
            failed.details = good.details if intact else {}
        self._folder.keep(failed.source, Entry.pack(failed))
        return failed

    def _claim(self, path: str, job: Job) -> None:
        """Make sure that an output's place is this job's to take."""
        root, out = self._root, self._out
        place = os.path.join(out, path)
        if self.session.is_tree and is_within(place, root) and not is_within(out, root):
            raise AssetError(f"its output would lie among the sources, at {path}. Change -o.")
        if fold(path) in (manifest.FILE_NAME, "report/index.html"):
            raise AssetError(f"its output would take the place of our own {path}. Exclude it.")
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
        state = self._folder.state
        if not self.session.is_tree:
            homes = state.lone_files | dict.fromkeys(self.plan.sources, self.session.root)
            state.lone_files = {s: printable(homes[s]) for s in state.entries if s in homes}
        else:
            state.lone_files = {}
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
    """Start every worker now, with all that any later build could need loaded."""
    for step in session.steps.values():
        running_version(step, session.folder.sources)
    modules = [module for step in session.steps.values() for module in step.preload]
    session.pool.start(session.pool.size, modules)
