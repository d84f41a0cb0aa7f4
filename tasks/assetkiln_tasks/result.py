"""What a build tells its caller, while it runs and when it is done."""

from functools import cached_property

from assetkiln.budgets import Overrun
from assetkiln.engine.plan import Job
from assetkiln.engine.state import Entry
from assetkiln.errors import printable
from assetkiln.model import Diagnostic, Record


class Listener:
    """Override what you want to hear of."""

    def planned(self, jobs: int) -> None:
        """So many more assets are stale."""

    def finished(self, job: Job, record: Record, cached: bool) -> None:
        pass

    def waiting(self, holder: str) -> None:
        """Another build has the output folder."""


class Result:
    def __init__(self) -> None:
        self.built: list[str] = []
        self.cached: list[str] = []
        self.failed: list[str] = []  # includes failures that were not tried again
        self.removed: list[str] = []
        self.unchanged = 0
        self.profiles: list[str] = []  # those in force
        self.passed_over: dict[str, int] = {}  # files that no asset read, counted by suffix
        self.skipped_folders: list[str] = []  # those that hold no art, such as node_modules
        self.reasons: dict[str, str] = {}  # why each source was stale
        self.warnings: list[str] = []  # about the build, rather than one asset
        self.over_budget: list[Overrun] = []
        self.entries: dict[str, Entry] = {}

    @cached_property
    def records(self) -> dict[str, Record]:
        """The record of every asset that the build was for, cooked now or earlier."""
        return {source: self.entries[source].unpack() for source in sorted(self.entries)}

    @property
    def alerts(self) -> list[tuple[str, Diagnostic]]:
        """Each asset's warnings and errors."""
        sources = sorted(source for source, entry in self.entries.items() if entry.alerts)
        return [(source, alert) for source in sources for alert in self.entries[source].alerts]

    @property
    def exit_code(self) -> int:
        return 1 if self.failed else 3 if self.over_budget else 0

    def warn(self, message: str) -> None:
        message = printable(message)  # A path need not be valid text.
        if message not in self.warnings:
            self.warnings.append(message)

    def absorb(self, earlier: "Result") -> None:
        """Count what an earlier pass cooked as part of this build."""
        standing = self.entries.keys() - {*self.failed, *self.built, *self.cached}
        built, cached = standing & {*earlier.built}, standing & {*earlier.cached} - {*earlier.built}
        self.built, self.cached = sorted({*self.built, *built}), sorted({*self.cached, *cached})
        self.unchanged -= len(built) + len(cached)
        self.reasons = earlier.reasons | self.reasons
        self.warnings = list(dict.fromkeys(earlier.warnings + self.warnings))

    def __repr__(self) -> str:
        return (
            f"<Result: {len(self.built)} built, {len(self.cached)} cached, "
            f"{len(self.failed)} failed, {self.unchanged} unchanged>"
        )
