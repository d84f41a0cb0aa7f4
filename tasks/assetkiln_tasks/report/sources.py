"""The sources and configuration behind an output folder, as far as they are still there.

A source counts only while its files and settings are those that were built. Otherwise a page would
compare a result with something that it was not made from.
"""

from collections.abc import Mapping
from typing import Any

from msgspec import json, structs

from assetkiln.budgets import Budget, weigh_budgets
from assetkiln.config import BuildSettings, Config
from assetkiln.engine.context import RestOfBuild
from assetkiln.engine.plan import Plan, Recipe
from assetkiln.engine.publish import OutputFolder
from assetkiln.errors import UsageError
from assetkiln.model import Record
from assetkiln.patterns import literal
from assetkiln_tasks.report.trials import Paste
from assetkiln_tasks.session import Options, Session

_GONE = "The sources are not here, so budgets are not shown. Build with `--report` where they are."
_BROKEN = "assetkiln.toml has an error, so budgets are not shown. Run `assetkiln build` to see it."


class Sources:
    def __init__(self, output: OutputFolder, records: Mapping[str, Record]):
        self.root = self.problem = ""
        self.limits = BuildSettings()
        self._entries, self._records = output.state.entries, records
        self._plan: Plan | None = None
        self.paste = Paste()  # for every asset
        origin = output.state.origin
        options = Options(
            source=origin.source,
            out=output.path,
            profile=origin.profile,
            effort=origin.effort,
            allow=origin.allow,
        )
        try:
            if not origin.source:
                raise UsageError("the folder has no state")
            self._open(Session(options), output)
        except UsageError:  # Its message has absolute paths, which no page may hold.
            self.problem = _BROKEN if self.root else _GONE

    def _open(self, session: Session, output: OutputFolder) -> None:
        self.root, self._files = session.root, session.folder.sources
        session.folder.state = output.state
        config = session.configure()
        kinds = {s: r.kind for s, r in self._records.items() if r.kind in config.steps}
        surveyed = {source: entry.kind for source, entry in output.state.surveys.items()}
        plan = Plan(config, session.folder, kinds, kinds, neighbours=surveyed)
        self._recipes = {source: plan.recipe(kind, source) for source, kind in kinds.items()}
        self._plan, self.limits = plan, config.build
        self.paste = _paste(config)

    def budgets(self) -> list[Budget]:
        if self._plan is None:
            return []
        return weigh_budgets(
            self._plan.config, self._plan.sources, lambda source: self._records[source].metrics
        )

    def largest_in(self, total: Budget) -> list[str]:
        """The few assets that count most toward a total."""
        assert self._plan
        rules = enumerate(self._plan.config.rules)
        own = {
            at for at, rule in rules if (", ".join(rule.patterns) or "all assets") == total.subject
        }
        sizes = {
            source: figure.after
            for source, matched in self._plan.rules.items()
            if own.intersection(matched)
            and (figure := self._records[source].metrics.get(total.metric))
        }
        return sorted(sizes, key=sizes.__getitem__, reverse=total.value > total.limit)[:3]

    def paste_for(self, source: str) -> Paste:
        anchor = self._plan.config.anchor(source) if self._plan else source
        return structs.replace(self.paste, pattern=literal(anchor))

    def inputs(self, source: str) -> Mapping[str, str]:
        """The digest of each file that an asset was built from."""
        entry = self._entries.get(source)
        return entry.inputs if entry else {}

    def recipe(self, source: str, line: bytes) -> Recipe | None:
        """How the asset with this line in the manifest was built, if its source still counts."""
        entry, recipe = self._entries.get(source), self._plan and self._recipes.get(source)
        if not (entry and recipe) or entry.line != line:
            return None
        same_settings = entry.recipe.partition(".")[2] == recipe.digest.partition(".")[2]
        return recipe if same_settings and not self._files.first_unlike(entry.inputs) else None

    def answer(self, source: str, kind: str, question: str) -> tuple[Any, str | None]:
        if self._plan is None:
            return RestOfBuild().answer(question), None
        return self._plan.answer(source, kind, question)


def _paste(config: Config) -> Paste:
    """A profile's rules come after all others, so a rule for such a build belongs to the last."""
    head, fixed = "[[rule]]", []
    for name in config.profiles:
        key = name if name.isascii() and name.isidentifier() else json.encode(name).decode()
        head = f"[[profile.{key}.rule]]"
        for kind, step in config.steps.items():
            fixed += [f"{kind}.{setting}" for setting in step.profiles.get(name) or ()]
    return Paste(head, fixed=tuple(fixed))
