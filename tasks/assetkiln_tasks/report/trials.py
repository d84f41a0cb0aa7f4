"""Finds what a setting would save by cooking the asset with it, and writing nothing.

A formula would have to repeat every decision of every step, and would promise what does not arrive.
"""

from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import Struct, structs

from assetkiln.engine.context import AssetContext, RestOfBuild
from assetkiln.engine.plan import Recipe
from assetkiln.engine.steps import installed_steps
from assetkiln.errors import KilnError
from assetkiln.model import Record, Settings
from assetkiln.report.figures import memory
from assetkiln.report.sections import Trial

Changes = Mapping[str, Any]  # as in {"texture.max_size": 1024}


class Paste(Struct, frozen=True):
    """How to write a rule for one asset that no other rule overrides."""

    head: str = "[[rule]]"
    pattern: str = ""
    fixed: tuple[str, ...] = ()  # settings that a ready-made profile chose for its engine

    def lines(self, changes: Changes) -> str:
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
        self._baselines: dict[str, Record] = {}

    def __call__(self, changes: Changes, without: str = "") -> Trial | None:
        """None if the asset cannot have those settings."""
        if not changes.keys().isdisjoint(self._paste.fixed):
            return None
        try:
            before, after = self._record, self._cook(changes, without)
            if f"settings:{without}" in after.answers:  # so some of the work was left out
                before = self._baselines.get(without) or self._cook({}, without)
                self._baselines[without] = before
        except (KilnError, ValueError):
            return None
        gpu, file = (old - new for old, new in zip(_sizes(before), _sizes(after), strict=True))
        return Trial(after, gpu, file, self._paste.lines(changes))

    def _cook(self, changes: Changes, without: str) -> Record:
        kind, project = self._recipe.kind, _Changed(self._project, changes, without)
        context = AssetContext(self._root, self._record.source, kind, project)
        installed_steps()[kind].cook(context, _changed(self._recipe.settings, kind, changes))
        return context.record


class _Changed(RestOfBuild):
    """The rest of the build, with other kinds' settings changed too."""

    def __init__(self, project: RestOfBuild, changes: Changes, without: str):
        self._project, self._changes, self._without = project, changes, without

    def answer(self, question: str) -> Any:
        topic, _, kind = question.partition(":")
        answer = self._project.answer(question)
        if topic != "settings" or answer is None:
            return answer
        return None if kind == self._without else _changed(answer, kind, self._changes)

    def reserve(self, size: int) -> None:
        self._project.reserve(size)


def _changed(settings: Settings, kind: str, changes: Changes) -> Settings:
    parts = (key.partition(".") for key in changes)
    own = {name: changes[f"{table}.{name}"] for table, _, name in parts if table == kind}
    return structs.replace(settings, **own)


def _sizes(record: Record) -> tuple[int, int]:
    gpu = memory(record)
    return int(gpu.after if gpu else 0), sum(output.bytes for output in record.outputs)
