"""What a worker does for one page: gather its kind's sections, and turn them into HTML."""

import importlib
import io
from collections.abc import Callable
from typing import Any

from msgspec import Struct, structs

from assetkiln import manifest
from assetkiln.budgets import Budget
from assetkiln.engine.context import AssetContext, RestOfBuild
from assetkiln.engine.cook import explain
from assetkiln.engine.plan import Job
from assetkiln.engine.steps import installed_steps
from assetkiln.errors import printable
from assetkiln.model import Cooked, Record
from assetkiln.report.markup import SIGNATURE
from assetkiln.report.page import asset_page, detail_sections
from assetkiln.report.sections import Section, Subject
from assetkiln_tasks.report.folder import Made
from assetkiln_tasks.verify import open_cooked

_ICON_SIDE = 80
_NO_SOURCE = (
    "The source is not here, or has changed since the build, so nothing is measured against it. "
    "Build again with `--report`."
)


class PageJob(Job, kw_only=True):
    line: bytes  # in the manifest
    share: Any
    budgets: list[Budget]
    made: Made


class Page(Struct):
    html: bytes
    icon: bytes | None
    made: Made
    faults: list[str]


class Author(Struct):
    root: str
    out: str

    def __call__(self, job: Job, project: RestOfBuild) -> Page:
        assert isinstance(job, PageJob)
        try:
            return self._full(job, project)
        except Exception as error:
            return self.bare(job, printable(explain(error)))

    def _full(self, job: PageJob, project: RestOfBuild) -> Page:
        record, step = manifest.decode_line(job.line), installed_steps().get(job.recipe.kind)
        if record.status == "failed" or not (step and step.page):
            return self.bare(job)

        context = AssetContext(self.root, job.source, step.name, project)
        settings = job.recipe.settings if job.made.had_source else None
        subject = Subject(Cooked(record, self._reader(record)), context, settings, job.share)
        sections, faults = _gather(step.page, subject)
        missing = faults + [_NO_SOURCE] * subject.lacks_source
        html = asset_page(record, installed_steps(), sections, job.budgets, missing)
        icon = next((_icon(s.icon) for s in sections if s.icon is not None), None)
        made = structs.replace(job.made, had_source=not subject.lacks_source)
        faults = faults if made.had_outputs else []  # or else the index tells of them all at once
        # What went wrong may not next time, and a file that changed under us may show anything.
        settled = not faults and not context.was_disturbed()
        return Page(html, icon, made if settled else structs.replace(made, key=""), faults)

    def bare(self, job: PageJob, crash: str = "") -> Page:
        """The page that the record alone gives. It runs none of a kind's code."""
        record = manifest.decode_line(job.line)
        faults = [f"Its pictures could not be made: {crash}"] if crash else []
        sections = [*detail_sections(record.details)]
        html = asset_page(record, installed_steps(), sections, job.budgets, faults)
        made = Made("" if crash else job.made.key, job.made.budgets, True, True)
        return Page(html, None, made, faults)

    def _reader(self, record: Record) -> Callable[[str], memoryview]:
        def read(path: str) -> memoryview:
            wanted = [output for output in record.outputs if output.path == path]
            return open_cooked(self.out, structs.replace(record, outputs=wanted)).read(path)

        return read


def _gather(module: str, subject: Subject) -> tuple[list[Section], list[str]]:
    """The sections that could be made, and why the others could not."""
    sections, faults = [], []
    for make in importlib.import_module(module).SECTIONS:
        try:
            sections.append(make(subject))
        except Exception as error:
            faults.append(printable(f"Part of the page is missing: {explain(error)}"))
    return list(filter(None, sections)), list(dict.fromkeys(faults))


def _icon(image: Any) -> bytes:
    image.thumbnail((_ICON_SIDE, _ICON_SIDE))
    file = io.BytesIO()
    image.save(file, "WEBP", quality=80, method=0, xmp=SIGNATURE.encode())
    return file.getvalue()
