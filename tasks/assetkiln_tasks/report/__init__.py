"""`assetkiln report`: decides which pages are stale, has workers make them, and writes the index.

The manifest is all that it needs. Outputs and sources add pictures where they are still what the
build saw, and a page never loses a picture because one of them has since gone.
"""

import importlib
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from typing import Any

from msgspec import Struct, structs

from assetkiln import manifest
from assetkiln.budgets import Budget, Overrun
from assetkiln.engine.files import digest_of, digest_of_value
from assetkiln.engine.plan import Recipe
from assetkiln.engine.pool import Lost, WorkerPool
from assetkiln.engine.publish import OutputFolder
from assetkiln.engine.steps import installed_steps, version_of
from assetkiln.errors import UsageError
from assetkiln.model import Record, Settings
from assetkiln.report import status
from assetkiln.report.figures import by_kind, memory
from assetkiln.report.findings import findings, named_assets
from assetkiln.report.index import index_page
from assetkiln.report.names import icon_name
from assetkiln.report.overview import Listing, Project
from assetkiln.report.page import Related
from assetkiln.report.savings import SMALLEST
from assetkiln.report.sections import Saving, Sharing
from assetkiln.units import count
from assetkiln_tasks.report.author import Author, PageJob
from assetkiln_tasks.report.duplicates import equal_outputs, equal_parts, saved_by_sharing
from assetkiln_tasks.report.folder import Made, ReportFolder
from assetkiln_tasks.report.sources import Sources
from assetkiln_tasks.session import open_pool

_CODE = ("assetkiln.report", "assetkiln.units", "assetkiln_tasks.pages", "assetkiln_tasks.report")
_MOST_RELATED = 50


class Report(Struct):
    index: str  # the file to open
    written: list[str]  # the sources whose pages were made
    unchanged: int
    warnings: list[str]


def write_report(
    out: str | os.PathLike[str],
    pool: WorkerPool | None = None,
    *,
    on_wait: Callable[[str], None] = lambda holder: None,
    on_page: Callable[[int, int], None] = lambda done, of: None,
) -> Report:
    """Bring OUT/report up to date with OUT/manifest.json. `pool` has workers to reuse."""
    path = os.path.abspath(out)
    if not os.path.isfile(os.path.join(path, manifest.FILE_NAME)):
        raise UsageError(f"{out} holds no {manifest.FILE_NAME}. Name the output folder of a build.")
    output = OutputFolder(path, "")
    with ExitStack() as stack:
        stack.enter_context(output.locked(on_wait))
        build = _Build(output)
        folder = ReportFolder(output, build.sources.root)
        jobs = [job for job in build.jobs() if not folder.has(job.source, job.made)]
        stack.callback(folder.remember)  # even after Ctrl-C, so that finished pages are kept
        pool = pool or stack.enter_context(closing(open_pool(None)))
        warnings = _make_pages(build, jobs, folder, pool, on_page)
        warnings += build.missing(folder.made)
        folder.finish(build.index(folder.made), build.status, build.records)

    index = os.path.join(out, "report", "index.html")
    written = sorted(job.source for job in jobs)
    return Report(index, written, len(build.records) - len(jobs), warnings)


class _Build:
    """What is known of the build that an output folder holds."""

    def __init__(self, output: OutputFolder):
        self.output, self.steps = output, installed_steps()
        lines, self.summary = manifest.read_lines(output.path)
        outlines = manifest.decode_outlines(lines, output.path)
        self.records = {record.source: record for record in outlines}
        self.lines = {record.source: line for record, line in zip(outlines, lines, strict=True)}
        self.sources = Sources(output, self.records)
        self.budgets: dict[str | None, list[Budget]] = {}  # by source; None has the totals
        budgets = self.sources.budgets()
        for budget in budgets:
            self.budgets.setdefault(None if budget.total else budget.subject, []).append(budget)
        overruns = (budget for budget in budgets if isinstance(budget, Overrun))
        self.status = status.first_line(output.outputs.digest(manifest.FILE_NAME), overruns)
        self.duplicates = equal_outputs(outlines)
        self.related = self._related()

    def _related(self) -> dict[str, Related]:
        records = self.records
        uses = {s: [p for p in self.sources.inputs(s) if p != s and p in records] for s in records}
        users: dict[str, list[str]] = {}
        twins: dict[str, list[str]] = {}
        for source, paths in uses.items():
            for path in paths:
                users.setdefault(path, []).append(source)
        for each in self.duplicates:
            for source in each.sources:
                twins.setdefault(source, []).extend(each.sources[:_MOST_RELATED])
        return {
            source: Related(
                named_assets(record, records),
                sorted(uses[source]),
                users.get(source, [])[:_MOST_RELATED],
                sorted({*twins.get(source, ())} - {source})[:_MOST_RELATED],
            )
            for source, record in records.items()
        }

    def jobs(self) -> Iterator[PageJob]:
        kinds = {record.kind for record in self.records.values()}
        versions = {kind: self._version(kind) for kind in kinds}
        shares = {kind: self._shares(kind) for kind in kinds}
        for source, record in self.records.items():
            line, kind = bytes(self.lines[source]), record.kind
            share, budgets = shares[kind].get(source), self.budgets.get(source, [])
            inputs, recipe = self.sources.inputs(source), self.sources.recipe(source, line)
            related, paste = self.related[source], self.sources.paste_for(source)
            borrowed = [output for used in related.uses for output in self.records[used].outputs]
            context = digest_of_value([versions[kind], share, inputs, related, borrowed])
            key = digest_of(line, context.encode())
            limits = None if self.sources.problem else digest_of_value([budgets, paste])
            intact = all(self.output.outputs.digest(o.path) == o.hash for o in record.outputs)
            yield PageJob(
                source,
                recipe or Recipe(kind, Settings(), ""),
                line=line,
                inputs=list(inputs),
                borrowed=borrowed,
                share=share,
                budgets=budgets,
                related=related,
                paste=paste,
                made=Made(key, limits, had_source=recipe is not None, had_outputs=intact),
            )

    def _version(self, kind: str) -> str:
        """A digest of the code that makes a kind's pages."""
        if step := self.steps.get(kind):
            code = (*step.code, *_CODE, *filter(None, [step.page]))
            return version_of(structs.replace(step, code=code), self.output.outputs)
        return ""

    def _shares(self, kind: str) -> Mapping[str, Any]:
        step, summary = self.steps.get(kind), self.summary.get(kind)
        if not (step and step.page and summary):
            return {}
        share = getattr(importlib.import_module(step.page), "share", None)
        return share(summary) if share else {}

    def missing(self, made: Mapping[str, Made]) -> list[str]:
        """What the report lacks, and why."""
        pages = [made[source] for source in self.records]
        gaps = {
            "outputs": sum(not page.had_outputs for page in pages),
            "source": sum(not page.had_source for page in pages),
        }
        return [self.sources.problem] * bool(self.sources.problem) + [
            f"Pictures or figures are missing from {count(number, 'page')}, as the {what} had gone "
            "or changed since the build. Build again with `--report`."
            for what, number in gaps.items()
            if number
        ]

    def _sharing(self, made: Mapping[str, Made]) -> Iterator[Saving]:
        for kind, records in by_kind(self.records.values()).items():
            size = saved_by_sharing(made[record.source].parts for record in records)
            if size >= SMALLEST and kind in self.steps and (page := self.steps[kind].page):
                sharing: Sharing = importlib.import_module(page).SHARING
                if lines := self.sources.paste.lines(sharing.changes):
                    yield Saving(0, size, sharing.title, sharing.cost, lines, is_estimate=True)

    def index(self, made: Mapping[str, Made]) -> bytes:
        assets = [
            Listing(
                record,
                icon_name(source) if made[source].has_icon else None,
                memory(record),
                findings(record, self.budgets.get(source, ())),
                list(self.related[source].causes),
                made[source].saving,
                made[source].excerpt,
            )
            for source, record in self.records.items()
        ]
        totals = self.budgets.get(None, [])
        broken = (total for total in totals if isinstance(total, Overrun))
        inside = equal_parts({s: made[s].parts for s in self.records})
        project = Project(
            totals,
            {(total.subject, total.metric): self.sources.largest_in(total) for total in broken},
            sorted([*self.duplicates, *inside], key=lambda each: -each.waste),
            list(self._sharing(made)),
            self.missing(made),
        )
        return index_page(assets, self.steps, project)


def _make_pages(
    build: _Build,
    jobs: Sequence[PageJob],
    folder: ReportFolder,
    pool: WorkerPool,
    on_page: Callable[[int, int], None],
) -> list[str]:
    """Returns what went wrong. A page that cannot be made whole says so, and stops no other."""
    author, sources, warnings = Author(build.sources.root, build.output.path), build.sources, []
    largest_first = sorted(jobs, key=lambda job: -_size(build.records[job.source]))
    with closing(pool.run(author, largest_first, sources.answer, sources.limits)) as results:
        for done, (job, result) in enumerate(results, 1):
            assert isinstance(job, PageJob)
            page = author.bare(job, result.message) if isinstance(result, Lost) else result
            folder.put(job.source, page.html, page.icon, page.made)
            warnings += [f"{job.source}: {fault}" for fault in page.faults]
            on_page(done, len(jobs))
    return sorted(warnings)


def _size(record: Record) -> int:
    return sum(output.bytes for output in record.outputs)
