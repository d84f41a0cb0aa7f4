"""Decodes what a build wrote, and compares it with the sources."""

import os
from contextlib import closing

from msgspec import Struct

from assetkiln.engine.context import AssetContext, RestOfBuild
from assetkiln.engine.cook import explain
from assetkiln.engine.files import digest_of, load
from assetkiln.engine.plan import Job
from assetkiln.engine.pool import Lost
from assetkiln.engine.steps import installed_steps
from assetkiln.errors import AssetError
from assetkiln.manifest import read_manifest
from assetkiln.model import Cooked, Record
from assetkiln_tasks.session import Session


class Verdict(Struct):
    verified: list[str] = []
    hashed_only: list[str] = []  # intact, but of a kind that has no way to compare
    failed: dict[str, str] = {}


class _Check(Job):
    record: Record | None = None


def verify(session: Session) -> Verdict:
    """The session must have the build's profile and effort: see `Session.reopen`."""
    records = {record.source: record for record in read_manifest(session.out).records}
    plan = session.plan(session.configure(), lambda warning: None)
    verdict, jobs = Verdict(), []
    for source, kind in plan.selected.items():
        record = records.get(source)
        if record is None:
            verdict.failed[source] = "it is not in the manifest. Build again."
        elif record.status == "failed":
            verdict.failed[source] = f"it failed to build: {record.diagnostics[0].message}"
        else:
            jobs.append(_Check(source, plan.recipe(kind, source), record=record))

    orphans = records.keys() - plan.sources.keys() if session.is_tree else ()
    for source in session.select({source: records[source].kind for source in orphans}):
        verdict.failed[source] = "it is in the manifest, but is no longer a source. Build again."

    jobs.sort(key=lambda job: -sum(output.bytes for output in records[job.source].outputs))
    work = _Inspector(session.root, session.out)
    with closing(session.pool.run(work, jobs, plan.answer, plan.config.build)) as results:
        for job, problem in results:
            if problem:
                verdict.failed[job.source] = (
                    problem.message if isinstance(problem, Lost) else problem
                )
            elif session.steps[job.recipe.kind].verify:
                verdict.verified.append(job.source)
            else:
                verdict.hashed_only.append(job.source)
    failed = dict(sorted(verdict.failed.items()))
    return Verdict(sorted(verdict.verified), sorted(verdict.hashed_only), failed)


class _Inspector(Struct):
    root: str
    out: str

    def __call__(self, job: Job, project: RestOfBuild) -> str:
        """What is wrong with an asset, or nothing."""
        assert isinstance(job, _Check) and job.record
        step = installed_steps()[job.recipe.kind]
        try:
            cooked = open_cooked(self.out, job.record)
            if step.verify:
                context = AssetContext(self.root, job.source, step.name, project)
                step.verify(context, job.recipe.settings, cooked)
        except Exception as error:
            return explain(error)
        return ""


def open_cooked(out: str, record: Record) -> Cooked:
    """An asset's outputs, once each is found to be the file that the manifest lists."""
    contents = {}
    for output in record.outputs:
        try:
            contents[output.path] = load(os.path.join(out, output.path))
        except OSError:
            raise AssetError(f"its output {output.path} is missing. Build again.") from None
        if digest_of(contents[output.path]) != output.hash:
            raise AssetError(f"its output {output.path} changed after the build. Build again.")
    return Cooked(record, contents.__getitem__)
