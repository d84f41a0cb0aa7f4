"""One build, in the stages that the Luigi tasks run: each kind, the manifest, and the verdict.

Asking whether a stage is done loads nothing heavy, so a build with nothing to do ends here. Running
a stage first does whatever earlier stages still lack: between two tasks of a studio's graph, the
output folder is unlocked and sources can change.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from posixpath import splitext
from typing import TYPE_CHECKING

from assetkiln.engine.plan import UNFINISHED, Job
from assetkiln.errors import printable
from assetkiln.paths import fold, is_absolute
from assetkiln_tasks.judgement import judge
from assetkiln_tasks.result import Listener, Result
from assetkiln_tasks.session import Session
from assetkiln_tasks.stale_report import mark_report

if TYPE_CHECKING:
    from assetkiln_tasks.cooking import Cooking


class Build:
    """Only a build that is `locked` may change the output folder.

    With `retry`, an asset whose last attempt crashed or hung counts as stale. A `provisional` build
    may meet files in mid-save, so it publishes only successes.
    """

    def __init__(
        self,
        session: Session,
        listener: Listener | None = None,
        *,
        retry: bool = True,
        provisional: bool = False,
    ):
        self.session = session
        self.result = Result()
        self.plan = session.plan(session.configure(), self.result.warn)
        self.result.profiles = self.plan.config.profiles
        self._listener = listener or Listener()
        self._retry = retry
        self._provisional = provisional
        self._is_locked = False
        self._stale: dict[str, list[Job]] = {}
        self._cooking: Cooking | None = None

    def look(self) -> "Build":
        """Read the output folder as it is now, without locking it."""
        self.session.folder.reload()
        if not self._provisional:
            self.session.folder.refresh()
            self.result.removed = self.session.deleted(self.plan)
        self.session.check_ownership(self.plan)
        return self

    @contextmanager
    def locked(self) -> Iterator["Build"]:
        """Hold the output folder. However the block ends, finished work is saved."""
        with self.session.folder.locked(self._listener.waiting) as waited:
            if waited:
                self.plan = self.session.plan(self.plan.config, self.result.warn)
            self._is_locked = True
            try:
                yield self.look()
            finally:
                self._save()
                mark_report(self.plan.config, self.session.folder)

    def is_cooked(self, kind: str) -> bool:
        """Whether each asset of this kind has a current result, which may be a failure."""
        if not self.has_any(kind):
            return True
        return all(map(self.is_cooked, self._before(kind))) and not self._jobs(kind)

    def has_any(self, kind: str) -> bool:
        return bool(self.plan.members[kind] or self.plan.consulted[kind])

    def is_published(self) -> bool:
        """Whether every kind is cooked, and the manifest says so."""
        listed = self.session.folder.has_manifest() and not self._cooking
        gone = self.result.removed and self.session.deleted(self.plan)
        return listed and not gone and all(map(self.is_cooked, self.session.steps))

    def _before(self, kind: str) -> list[str]:
        return [other for other in self.session.steps[kind].after if other in self.session.steps]

    def _jobs(self, kind: str) -> list[Job]:
        """What is stale depends on the facts of earlier kinds, so ask only once they are cooked."""
        if kind not in self._stale:
            jobs = self.plan.stale(kind)
            self._stale[kind] = [job for job in jobs if self._retry or job.reason != UNFINISHED]
        return self._stale[kind]

    def start_workers(self) -> bool:
        """Get workers ready for the first kind that has work. False if none has any."""
        for kind in self.session.steps:
            if jobs := self._jobs(kind):
                self._begin().start_workers(kind, len(jobs))
                return True
        return False

    def cook(self, kind: str) -> None:
        for other in self._before(kind):
            self.cook(other)
        if jobs := self._jobs(kind):
            self._begin().cook_kind(kind, jobs)
            self._stale[kind] = []

    def write_manifest(self) -> None:
        for kind in self.session.steps:
            self.cook(kind)
        folder = self.session.folder
        gone = self.result.removed and self.session.deleted(self.plan)
        if gone or not folder.is_tidy() or folder.state.origin != self.session.origin():
            self._begin()
        self._save()

    def _begin(self) -> "Cooking":
        if self._cooking is None:
            from assetkiln_tasks.cooking import Cooking

            session, result = self.session, self.result
            session.folder.begin()
            session.folder.state.origin = session.origin()
            self._cooking = Cooking(session, self.plan, result, self._listener, self._provisional)
            for source in result.removed:
                session.folder.withdraw(source)
        return self._cooking

    def _save(self) -> None:
        cooking, self._cooking = self._cooking, None
        if cooking:
            cooking.finish()

    def conclude(self) -> Result:
        """Fill in the result, with what every build says of the tree as a whole."""
        result, entries = self.result, self.session.folder.state.entries
        result.entries = {s: entries[s] for s in self.plan.selected if s in entries}
        result.failed = sorted(source for source, entry in result.entries.items() if entry.failed)
        result.built = sorted({*result.built} - {*result.failed})
        result.cached = sorted({*result.cached} - {*result.failed})
        result.unchanged = len(result.entries) - len(result.built + result.cached + result.failed)
        if not self._provisional:
            self._review()
        return result

    def _review(self) -> None:
        session, plan, result = self.session, self.plan, self.result
        judgement = judge(plan.config, session.folder, remember=self._is_locked)
        overruns = judgement.overruns
        result.over_budget = [o for o in overruns if o.total or o.subject in plan.selected]
        for name in judgement.unknown:
            result.warn(f"no asset measures '{name}', so its budget checks nothing. Correct it.")
        for source, problem in plan.failed_informants():
            result.warn(f"other assets may depend on {source}, which fails: {problem}")
        self._name_outside_folders()
        if len(plan.selected) == len(plan.sources):
            self._count_passed_over()
        if not plan.selected:
            result.warn(f"there is nothing to build in {session.options.source}.")
        elif session.is_tree and not plan.config.prefix:
            for patterns in plan.config.idle_rules(plan.rules.values()):
                result.warn(f"the rule for {patterns} matches no source. Correct or remove it.")

    def _name_outside_folders(self) -> None:
        """An asset's error goes into the manifest, so it cannot hold an absolute path."""
        for source in self.result.failed:
            for question, answer in self.result.entries[source].answers.items():
                sort, _, path = question.partition(":")
                if (sort, answer) == ("allowed", "no") and is_absolute(path):
                    folder = path.rpartition("/")[0]
                    self.result.warn(f"sources refer to {folder}, which `build.allow` lacks.")

    def _count_passed_over(self) -> None:
        """A file that some asset read, such as a material library, is not passed over."""
        contents, seen = self.session.contents, self.session.folder.sources.seen
        others = [path for path in contents.others if path not in seen]
        read = set(fold("\0".join(seen)).split("\0")) if others else set()
        suffixes = Counter(splitext(path)[1] for path in map(fold, others) if path not in read)
        ranked = sorted(suffixes.items(), key=lambda pair: (-pair[1], pair[0]))
        self.result.passed_over = {printable(suffix): count for suffix, count in ranked}
        self.result.skipped_folders = sorted(map(printable, contents.skipped))
