"""What a worker does with a job: take it from the shared cache, or run its step."""

import errno
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import count

from msgspec import Struct, field

from assetkiln.engine.context import AssetContext, RestOfBuild
from assetkiln.engine.copying import COPY
from assetkiln.engine.files import Files, Stamps, load
from assetkiln.engine.lifeline import leave_if_faulted
from assetkiln.engine.plan import Job
from assetkiln.engine.questions import changed_answer
from assetkiln.engine.steps import installed_steps
from assetkiln.engine.store import CacheError, Store, open_store
from assetkiln.errors import KilnError, MachineError, printable
from assetkiln.model import Bytes, Diagnostic, Record
from assetkiln.paths import reserved_name

_ATTEMPTS = 3  # at an asset whose files change while it cooks
_serial = count()


class Outcome(Struct):
    record: Record
    staged: dict[str, str] = {}  # where each output waits to be published
    stamps: Stamps = {}
    cached: bool = False
    cache_trouble: CacheError | None = None


class JobRunner(Struct):
    """The part of a build that workers need. Calling it does one job."""

    root: str
    staging: str
    cache: str | None = None
    cache_read_only: bool = False
    # A killed build leaves files in `staging`, which other code may have made.
    build: str = field(default_factory=lambda: os.urandom(8).hex())

    def __call__(self, job: Job, project: RestOfBuild) -> Outcome:
        if self.cache is None or job.facts_only or job.recipe.kind == COPY.name:
            return self._cook(job, project)
        trouble = None
        try:
            store = open_store(self.cache, self.cache_read_only)
            if outcome := self._fetch(store, job, project):
                return outcome
        except CacheError as error:
            trouble = error
        outcome = self._cook(job, project)
        wanted = outcome.record.status == "ok" and not self.cache_read_only
        if wanted and (trouble is None or trouble.fault == "damaged"):
            try:
                store.put(
                    outcome.record, lambda path: load(outcome.staged[path]), mend=bool(trouble)
                )
            except CacheError as error:
                trouble = error
        outcome.cache_trouble = trouble
        return outcome

    def _fetch(self, store: Store, job: Job, project: RestOfBuild) -> Outcome | None:
        files = Files(self.root)
        for record in store.records(job.source, job.recipe.digest, files.digest(job.source)):
            if files.first_unlike(record.inputs):
                continue
            if changed_answer(record.answers, files, project.digest):
                continue
            staged: dict[str, str] = {}
            for output in record.outputs:
                content = store.blob(output)
                if content is None:
                    break
                try:
                    staged[output.path] = self._stage([content])
                except OSError:
                    return None  # Cooking meets the same full disk, and reports it.
            else:
                return Outcome(record, staged, files.learned, cached=True)
        return None

    def give_up_on(self, trouble: CacheError) -> None:
        """Spare later jobs the wait. A cache that refuses writes is still worth reading."""
        if trouble.fault == "unreachable":
            self.cache = None
        elif trouble.fault == "unwritable":
            self.cache_read_only = True

    def _cook(self, job: Job, project: RestOfBuild) -> Outcome:
        for _ in range(_ATTEMPTS):
            outcome, disturbed = self._attempt(job, project)
            if not disturbed:
                return outcome
            time.sleep(0.05)
        return Outcome(failure(job, "it kept changing while it was read. Build again."))

    def _attempt(self, job: Job, project: RestOfBuild) -> tuple[Outcome, bool]:
        staged: dict[str, str] = {}

        def stage(path: str, parts: Sequence[Bytes]) -> None:
            staged[path] = self._stage(parts)

        kind, sink = job.recipe.kind, None if job.facts_only else stage
        context = AssetContext(
            self.root,
            job.source,
            kind,
            project,
            sink,
            facts_only=job.facts_only,
            common=os.path.join(self.staging, self.build),
        )
        record = context.record
        try:
            if name := reserved_name(job.source):
                context.warn(
                    f"Windows reserves the name '{name}', so most programs there cannot "
                    "open this file or its outputs. Rename it."
                )
            context.run(installed_steps()[kind].cook, job.recipe.settings)
            record.recipe = job.recipe.digest
            record.outputs = [] if job.facts_only else sorted(record.outputs, key=lambda o: o.path)
            context.measure("bytes", sum(o.bytes for o in record.outputs), context.bytes_read)
            # Threads speak in any order.
            record.diagnostics = sorted({*record.diagnostics}, key=lambda d: (d.level, d.message))
        except Exception as error:
            record = failure(job, explain(error))
            if isinstance(error, KilnError) and not isinstance(error, MachineError):
                # The same inputs would fail the same way.
                record.recipe, record.facts = job.recipe.digest, context.record.facts
            if not isinstance(error, OSError | MemoryError):  # Those are the machine's doing.
                record.inputs, record.answers = context.record.inputs, context.record.answers
            while staged:
                with suppress(OSError):
                    os.remove(staged.popitem()[1])
        return Outcome(record, staged, context.settled), context.was_disturbed()

    def _stage(self, parts: Sequence[Bytes]) -> str:
        path = os.path.join(self.staging, f"{os.getpid()}-{next(_serial)}")
        try:
            with open(path, "wb") as file:
                file.writelines(parts)
        except OSError:
            with suppress(OSError):
                os.remove(path)
            raise
        return path


def failure(job: Job, message: str) -> Record:
    """A failed asset's record. It has no recipe, so the next build tries again."""
    error = Diagnostic("error", printable(message))
    return Record(job.source, job.recipe.kind, "failed", diagnostics=[error])


def explain(error: Exception) -> str:
    """What a user reads in place of a traceback."""
    leave_if_faulted(error)
    if os.environ.get("ASSETKILN_TRACEBACK"):
        import traceback

        traceback.print_exception(error)
    if isinstance(error, KilnError):
        return str(error)
    if isinstance(error, MemoryError):
        return "it ran out of memory. Lower `build.memory` or -j, or make the asset smaller."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}. {remedy(error)}"
    return (
        f"unexpected {type(error).__name__}: {error}. The file may be damaged; if other programs "
        "open it, report this with the output of a build under ASSETKILN_TRACEBACK=1."
    )


def remedy(error: OSError) -> str:
    if isinstance(error, PermissionError):
        return "Close the program that holds it, or make it writable, and build again."
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return "Free some space, and build again."
    if error.errno in (errno.ENAMETOOLONG, errno.ENOENT):  # Windows gives the second for both.
        return "Shorten the path if it is very long, and build again."
    return "Check the output folder and its drive, and build again."
