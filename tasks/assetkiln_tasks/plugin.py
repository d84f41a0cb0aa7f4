"""The Luigi tasks of a build. The command runs these, and so can a studio's own graph.

    CookKind for each kind  ->  WriteManifest  ->  CookTree or CookAsset

They are complete when the outputs match the sources' content, not when a file merely exists. A task
is a whole kind, and hands its assets to the worker pool: Luigi's scheduling is quadratic in its
tasks, and a process for each costs up to 185 ms and dies without saying which asset killed it.
"""

import os
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import luigi

from assetkiln import manifest
from assetkiln.engine.steps import installed_steps
from assetkiln.errors import KilnError
from assetkiln.model import Record
from assetkiln.patterns import literal
from assetkiln_tasks.luigi_setup import run_privately
from assetkiln_tasks.session import Options, Session, as_paths, check_kinds, join_profiles
from assetkiln_tasks.stages import Build

# Luigi's own command has a --scheduler-url, which a parameter of that name would clash with.
_OPTIONS = [name for name in Options.__struct_fields__ if name != "scheduler_url"]
# The command's build. Its tasks share one scan, one lock and one pool, where others open their own.
_shared: ContextVar[Build | None] = ContextVar("build", default=None)


class BuildFailed(KilnError):
    """An asset failed or a budget is exceeded. The message has a line for each."""


class _ProfileParameter(luigi.OptionalStrParameter):
    def normalize(self, names: Any) -> str | None:
        return join_profiles(names or None)


class _PathsParameter(luigi.ListParameter):
    def normalize(self, paths: Any) -> tuple[str, ...]:
        return as_paths(paths)


class _BuildTask(luigi.Task):
    """The options of `assetkiln build`, as parameters."""

    task_namespace = "assetkiln"

    source = luigi.PathParameter(description="The source folder.")
    out = luigi.PathParameter(default=Path("cooked"), description="The output folder.")
    profile = _ProfileParameter(default=None, description="One name, or several with commas.")
    effort = luigi.OptionalChoiceParameter(default=None, choices=["fast", "normal", "max"])
    kinds = luigi.ListParameter(default=(), description="Cook only these asset kinds.")
    cache = luigi.OptionalStrParameter(default=None, significant=False)
    jobs = luigi.OptionalIntParameter(default=None, significant=False)
    only = luigi.ListParameter(default=(), positional=False, description="Patterns of sources.")
    allow = _PathsParameter(default=(), positional=False, description="Folders beyond the project.")
    take_over = luigi.BoolParameter(positional=False)
    cache_read_only = luigi.BoolParameter(significant=False, positional=False)

    def __init__(self, *arguments: Any, **parameters: Any):
        super().__init__(*arguments, **parameters)  # type: ignore[no-untyped-call]

    def _options(self) -> dict[str, Any]:
        given = {name: getattr(self, name) for name in _OPTIONS}
        return given | {"source": os.fspath(self.source), "out": os.fspath(self.out)}

    def _cooked_first(self, kinds: Iterable[str]) -> list["CookKind"]:
        wanted = [kind for kind in kinds if kind in installed_steps()]
        return [CookKind(kind=kind, keep_going=True, **self._options()) for kind in wanted]

    def _look(self, kind: str | None = None) -> Build:
        if build := _shared.get():
            return build
        build = Build(Session(Options(**self._options())), retry=False)
        return build.look() if kind is None or build.has_any(kind) else build

    @contextmanager
    def _locked(self, *, retry: bool) -> Iterator[Build]:
        if build := _shared.get():
            yield build
            return
        with (
            Session(Options(**self._options())) as session,
            Build(session, retry=retry).locked() as build,
        ):
            yield build

    def _is_done(self) -> bool:
        raise NotImplementedError

    def complete(self) -> bool:
        try:
            return self._is_done()
        except KilnError:
            return False  # An earlier task may yet make the source. If not, `run` says so.

    def on_failure(self, exception: BaseException) -> str:
        if _shared.get() and not isinstance(exception, BuildFailed):
            raise exception  # It ends the command's build, where Luigi would carry on.
        if isinstance(exception, KilnError):
            return str(exception)
        return "".join(traceback.format_exception(exception))

    def records(self) -> dict[str, Record]:
        """The manifest's assets, by source."""
        return {record.source: record for record in manifest.read_manifest(self.out).records}


class CookKind(_BuildTask):
    """Cooks the assets of one kind, after the kinds that it depends on. It fails if one fails."""

    kind = luigi.Parameter(positional=False, description="mesh, texture, shader, frame...")
    keep_going = luigi.BoolParameter(
        positional=False, description="Succeed though assets fail, so that later tasks still run."
    )

    def requires(self) -> list["CookKind"]:
        step = installed_steps().get(self.kind)
        return self._cooked_first(step.after if step else ())

    def output(self) -> list[luigi.LocalTarget]:
        """The files that its assets have now. Which they are is known only after cooking."""
        build = self._look(self.kind)
        entries = build.session.folder.state.entries
        cooked = [entries[s] for s in build.plan.members[self.kind] if s in entries]
        return [luigi.LocalTarget(self.out / path) for entry in cooked for path in entry.outputs]

    def _is_done(self) -> bool:
        check_kinds([self.kind])
        build = self._look(self.kind)
        return build.is_cooked(self.kind) and not self._errors(build)

    def run(self) -> None:
        check_kinds([self.kind])
        with self._locked(retry=not self.keep_going) as build:
            build.cook(self.kind)
        _fail_with(self._errors(build))

    def _errors(self, build: Build) -> list[str]:
        return [] if self.keep_going else _errors_of(build, build.plan.members[self.kind])


class WriteManifest(_BuildTask):
    """Drops the outputs of deleted sources, and lists every asset, failed ones too."""

    def requires(self) -> list[CookKind]:
        return self._cooked_first(self.kinds or installed_steps())

    def output(self) -> luigi.LocalTarget:
        return luigi.LocalTarget(self.out / manifest.FILE_NAME)

    def _is_done(self) -> bool:
        return self._look().is_published()

    def run(self) -> None:
        with self._locked(retry=False) as build:
            build.write_manifest()


class CookTree(_BuildTask):
    """Cooks a folder, or one file alone. It fails if an asset fails or a budget is exceeded."""

    def requires(self) -> WriteManifest:
        return WriteManifest(**self._options())

    def output(self) -> luigi.LocalTarget:
        return luigi.LocalTarget(self.out / manifest.FILE_NAME)

    def _is_done(self) -> bool:
        build = self._look()
        return build.is_published() and build.conclude().exit_code == 0

    def run(self) -> None:
        with self._locked(retry=True) as build:
            build.write_manifest()
            result = build.conclude()
        _fail_with([*_errors_of(build, result.failed), *map(str, result.over_budget)])


class CookAsset(CookTree):
    """Cooks one asset of a folder, exactly as a build of the whole folder would."""

    asset = luigi.Parameter(description="The asset's path in the source folder.")

    def _options(self) -> dict[str, Any]:
        return super()._options() | {"only": (literal(str(self.asset)),)}

    def record(self) -> Record:
        """The asset's entry in the manifest. Its `outputs` name the files, relative to `out`."""
        session, records = Session(Options(**self._options())), self.records()
        return records[min(session.select({source: r.kind for source, r in records.items()}))]


def run_tasks(build: Build) -> None:
    """Have Luigi carry out a build that is already locked. Its result holds any failed assets."""
    options = {name: getattr(build.session.options, name) for name in _OPTIONS}
    token = _shared.set(build)
    try:
        run_privately(lambda: CookTree(**options))
    finally:
        _shared.reset(token)


def _errors_of(build: Build, sources: Iterable[str]) -> list[str]:
    entries = build.session.folder.state.entries
    failed = [source for source in sources if source in entries and entries[source].failed]
    return [f"{source}: {entries[source].alerts[0].message}" for source in failed]


def _fail_with(problems: list[str]) -> None:
    if problems:
        raise BuildFailed("\n".join(problems))
