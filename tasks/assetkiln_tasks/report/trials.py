"""Finds what a setting would save by cooking the asset with it, and writing nothing.

A formula would have to repeat every decision of every step, and would promise what does not arrive.
"""

from typing import Any

import msgspec
from msgspec import Struct, structs

from assetkiln.engine.context import AssetContext, RestOfBuild
from assetkiln.engine.plan import Recipe
from assetkiln.engine.steps import installed_steps
from assetkiln.errors import KilnError
from assetkiln.model import Record, Settings
from assetkiln.report.figures import memory
from assetkiln.report.sections import Changes, Trial

_NOTHING: Changes = {}


class Paste(Struct, frozen=True):
    """How to write a rule for one asset that no other rule overrides."""

    head: str = "[[rule]]"
    pattern: str = "**"
    fixed: tuple[str, ...] = ()  # settings that a ready-made profile chose for its engine

    def lines(self, changes: Changes) -> str:
        if not changes.keys().isdisjoint(self.fixed):
            return ""
        pairs = {"match": self.pattern, **changes}.items()
        return "\n".join(
            [self.head, *(f"{k} = {msgspec.json.encode(v).decode()}" for k, v in pairs)]
        )


class Trials:
    def __init__(
        self, root: str, record: Record, recipe: Recipe, project: RestOfBuild, paste: Paste
    ):
        self._root, self._record, self._recipe = root, record, recipe
        self._project, self._paste = project, paste
        self._baseline: tuple[Changes, Record] = {}, record

    def __call__(self, changes: Changes, also: Changes = _NOTHING) -> Trial | None:
        if not (lines := self._paste.lines(changes)):
            return None
        try:
            if also and also != self._baseline[0]:
                self._baseline = also, self._cook(also)
            before = self._baseline[1] if also else self._record
            after = self._cook({**also, **changes})
        except (KilnError, ValueError):
            return None
        if _warnings(after) > _warnings(before):
            return None
        gpu, file = (old - new for old, new in zip(_sizes(before), _sizes(after), strict=True))
        return Trial(after, gpu, file, lines)

    def _cook(self, changes: Changes) -> Record:
        kind, project = self._recipe.kind, _Changed(self._project, changes)
        context = AssetContext(self._root, self._record.source, kind, project)
        installed_steps()[kind].cook(context, _changed(self._recipe.settings, kind, changes))
        return context.record


class _Changed(RestOfBuild):
    """The rest of the build, with other kinds' settings changed too."""

    def __init__(self, project: RestOfBuild, changes: Changes):
        self._project, self._changes = project, changes

    def answer(self, question: str) -> Any:
        topic, kind = question.split(":")[:2]
        answer = self._project.answer(question)
        if topic != "settings" or answer is None:
            return answer
        return None if kind in self._changes else _changed(answer, kind, self._changes)

    def reserve(self, size: int) -> None:
        self._project.reserve(size)


def _changed(settings: Settings, kind: str, changes: Changes) -> Settings:
    start = kind + "."
    own = {key.removeprefix(start): changes[key] for key in changes if key.startswith(start)}
    return structs.replace(settings, **own)


def _warnings(record: Record) -> int:
    return len({each for each in record.diagnostics if each.level == "warning"})


def _sizes(record: Record) -> tuple[int, int]:
    gpu = memory(record)
    return int(gpu.after if gpu else 0), sum(output.bytes for output in record.outputs)
