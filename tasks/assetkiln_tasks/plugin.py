"""Luigi tasks for a studio's own graph.

    luigi --module assetkiln_tasks.plugin assetkiln.CookTree --source art --local-scheduler

They are complete when the outputs match the sources' content, not when a file merely exists.
"""

import os
from pathlib import Path
from typing import Any

import luigi

from assetkiln import manifest
from assetkiln.errors import KilnError
from assetkiln.model import Record
from assetkiln.paths import fold, join
from assetkiln.patterns import literal
from assetkiln_tasks.build import build_once, is_current
from assetkiln_tasks.result import Listener
from assetkiln_tasks.session import Options, Session


class CookTree(luigi.Task):
    """Cooks a folder, or one file alone. It fails if an asset fails or a budget is exceeded."""

    task_namespace = "assetkiln"

    source = luigi.PathParameter(description="The source folder.")
    out = luigi.PathParameter(default=Path("cooked"), description="The output folder.")
    profile = luigi.OptionalStrParameter(default=None)
    effort = luigi.OptionalChoiceParameter(default=None, choices=["fast", "normal", "max"])
    kinds = luigi.ListParameter(default=(), description="Cook only these asset kinds.")
    cache = luigi.OptionalStrParameter(default=None, significant=False)
    jobs = luigi.OptionalIntParameter(default=None, significant=False)

    def _only(self) -> tuple[str, ...]:
        return ()

    def _session(self) -> Session:
        given: dict[str, Any] = {
            n: getattr(self, n) for n in ("profile", "effort", "cache", "jobs")
        }
        source, out = os.fspath(self.source), os.fspath(self.out)
        return Session(
            Options(source=source, out=out, kinds=tuple(self.kinds), only=self._only(), **given)
        )

    def output(self) -> luigi.LocalTarget:
        return luigi.LocalTarget(os.path.join(self.out, manifest.FILE_NAME))

    def complete(self) -> bool:
        try:
            return is_current(self._session())
        except KilnError:
            return False  # An earlier task may yet make the source. If not, `run` says so.

    def run(self) -> None:
        with self._session() as session:
            result = build_once(session, Listener())
        errors = [f"{source}: {a.message}" for source, a in result.alerts if a.level == "error"]
        if problems := [*errors, *map(str, result.over_budget)]:
            raise KilnError("\n".join(problems))

    def records(self) -> dict[str, Record]:
        """The manifest's assets, by source."""
        return {record.source: record for record in manifest.read_manifest(self.out).records}


class CookAsset(CookTree):
    """Cooks one asset of a folder, exactly as a build of the whole folder would."""

    asset = luigi.Parameter(description="The asset's path in the source folder.")

    def _only(self) -> tuple[str, ...]:
        return (literal(str(self.asset)),)

    def record(self) -> Record:
        """The asset's entry in the manifest. Its `outputs` name the files, relative to `out`."""
        wanted = fold(join("", str(self.asset)))
        return next(record for source, record in self.records().items() if fold(source) == wanted)
