"""What a worker does for one page: gather its kind's sections, and turn them into HTML."""

import importlib
import io
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from msgspec import Struct, structs

from assetkiln import manifest
from assetkiln.budgets import Budget
from assetkiln.engine.context import AssetContext, RestOfBuild
from assetkiln.engine.cook import explain
from assetkiln.engine.plan import Job
from assetkiln.engine.steps import installed_steps
from assetkiln.errors import AssetError, printable
from assetkiln.model import Cooked, Output, Record
from assetkiln.report.findings import Excerpt
from assetkiln.report.markup import SIGNATURE
from assetkiln.report.page import Content, Related, asset_page, detail_sections
from assetkiln.report.savings import worthwhile
from assetkiln.report.sections import Subject
from assetkiln_tasks.report.excerpts import excerpt_for
from assetkiln_tasks.report.folder import Made, write_parcel
from assetkiln_tasks.report.trials import Paste, Trials
from assetkiln_tasks.verify import open_cooked

T = TypeVar("T")

_ICON_SIDE = 80
_INLINE_BYTES = 128 << 10  # of parcels in one page
_NO_SOURCE = (
    "The source is not here, or has changed since the build, so nothing is measured against it. "
    "Build again with `--report`."
)


class PageJob(Job, kw_only=True):
    line: bytes  # in the manifest
    inputs: list[str]
    borrowed: list[Output]  # the outputs of the assets that it uses
    share: Any
    budgets: list[Budget]
    related: Related
    paste: Paste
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
        context = AssetContext(self.root, job.source, job.recipe.kind, project)
        if record.status == "failed":
            return self.bare(job, excerpts=_excerpts(job, record, context))
        if not (step and step.page):
            return self.bare(job)

        settings = job.recipe.settings if job.made.had_source else None
        subject = Subject(
            Cooked(record, self._reader(record, job.borrowed)), context, settings, job.share
        )
        subject.trial = Trials(self.root, record, job.recipe, project, job.paste)
        subject.rule = job.paste.lines
        maker = _Maker(step.page, subject)
        content = Content(budgets=job.budgets, related=job.related)
        content.sections = [each for make in maker.module.SECTIONS if (each := maker.run(make))]
        content.growth = maker.listed("growth")
        content.parcels, filed = self._store(subject.parcels)
        parts = tuple(maker.listed("parts"))
        if settings is not None and hasattr(maker.module, "savings"):
            content.savings = worthwhile(maker.listed("savings"))
        faults = list(dict.fromkeys(maker.faults))
        content.missing = faults + [_NO_SOURCE] * subject.lacks_source

        html = asset_page(record, installed_steps(), content)
        icon = next((_icon(s.icon) for s in content.sections if s.icon is not None), None)
        made = structs.replace(
            job.made,
            had_source=settings is not None,
            parcels=filed,
            saving=content.savings[0] if content.savings else None,
            parts=parts,
        )
        faults = faults if made.had_outputs else []  # or else the index tells of them all at once
        # What went wrong may not next time, and a file that changed under us may show anything.
        settled = not faults and not context.was_disturbed()
        return Page(html, icon, made if settled else structs.replace(made, key=""), faults)

    def bare(
        self, job: PageJob, crash: str = "", excerpts: dict[str, Excerpt] | None = None
    ) -> Page:
        """The page that the record alone gives. It runs none of a kind's code."""
        record = manifest.decode_line(job.line)
        faults = [f"Its pictures could not be made: {crash}"] if crash else []
        sections = [*detail_sections(record.details)]
        content = Content(
            sections, job.budgets, job.related, excerpts=excerpts or {}, missing=faults
        )
        made = Made("" if crash else job.made.key, job.made.budgets, True, True)
        made = structs.replace(made, excerpt=next(iter(content.excerpts.values()), None))
        return Page(asset_page(record, installed_steps(), content), None, made, faults)

    def _store(self, parcels: dict[str, bytes]) -> tuple[dict[str, bytes], tuple[str, ...]]:
        """The parcels that go in the page, and the names of those that were written beside it."""
        inline, filed, room = {}, [], _INLINE_BYTES
        for id in sorted(parcels, key=lambda id: len(parcels[id])):
            if (room := room - len(text := parcels.pop(id))) >= 0:
                inline[id] = text
            else:
                write_parcel(self.out, id, text)
                filed.append(id)
        return inline, tuple(filed)

    def _reader(self, record: Record, borrowed: list[Output]) -> Callable[[str], memoryview]:
        def read(path: str) -> memoryview:
            if not (wanted := [o for o in (*record.outputs, *borrowed) if o.path == path]):
                raise AssetError(f"the manifest does not list {path}. Build again.")
            return open_cooked(self.out, structs.replace(record, outputs=wanted)).read(path)

        return read


class _Maker:
    """Runs the functions of a kind's page. One that fails leaves a note, and spoils no other."""

    def __init__(self, module: str, subject: Subject):
        self.module, self._subject = importlib.import_module(module), subject
        self.faults: list[str] = []

    def run(self, make: Callable[[Subject], T]) -> T | None:
        try:
            return make(self._subject)
        except Exception as error:
            self.faults.append(printable(f"Part of the page is missing: {explain(error)}"))
            return None

    def listed(self, name: str) -> list[Any]:
        make: Callable[[Subject], Iterable[Any]] = getattr(self.module, name, lambda _: ())
        return self.run(lambda subject: list(make(subject))) or []


def _excerpts(job: PageJob, record: Record, context: AssetContext) -> dict[str, Excerpt]:
    errors = [d.message for d in record.diagnostics if d.level == "error" and job.made.had_source]
    return {text: found for text in errors if (found := excerpt_for(text, context, job.inputs))}


def _icon(image: Any) -> bytes:
    image.thumbnail((_ICON_SIDE, _ICON_SIDE))
    file = io.BytesIO()
    image.save(file, "WEBP", quality=80, method=0, xmp=SIGNATURE.encode())
    return file.getvalue()
