"""Decides which assets are stale, and why. It changes nothing.

A kind can be planned once the kinds that it comes after are cooked, since their facts count.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
from msgspec import Struct, structs

from assetkiln.config import BuildSettings, Config
from assetkiln.engine.copying import COPY
from assetkiln.engine.files import digest_of_value, lies_in
from assetkiln.engine.publish import OutputFolder
from assetkiln.engine.questions import changed_answer
from assetkiln.engine.scan import kind_finder
from assetkiln.engine.state import UNKNOWN, Entry
from assetkiln.engine.steps import running_version
from assetkiln.model import Settings
from assetkiln.paths import fold

# The recipe and limits under which each source has crashed or hung in this session.
Crashes = Mapping[str, tuple[str, BuildSettings]]
UNFINISHED = "its last attempt did not finish"


class Recipe(Struct, frozen=True):
    kind: str
    settings: Settings
    digest: str  # of the step's version, a dot, and of the settings


class Job(Struct):
    source: str
    recipe: Recipe
    reason: str = ""
    facts_only: bool = False


class Plan:
    def __init__(
        self,
        config: Config,
        folder: OutputFolder,
        sources: Mapping[str, str],
        selected: Mapping[str, str],
        *,
        crashes: Crashes | None = None,
        neighbours: Mapping[str, str] | None = None,  # of a lone file: sources that only tell facts
    ):
        self.config = config
        self.sources = sources  # every source's kind, by path
        self.selected = selected  # the ones that this build is for
        self.rules = config.match(sources)
        self.recipes: dict[tuple[str, tuple[int, ...]], Recipe] = {}
        self._folder = folder
        self._neighbours = neighbours or {}
        self._allowed: dict[str, str] = {}
        self._crashes = crashes or {}
        self._versions: dict[str, str] = {}
        self._facts: dict[str, dict[str, list[Any]]] = {}
        self._spellings: dict[str, str] = {}

        self.members: dict[str, list[str]] = {kind: [] for kind in config.steps}
        for source in sorted(selected):
            self.members[selected[source]].append(source)
        self.consulted: dict[str, set[str]] = {kind: set() for kind in config.steps}
        for kind in config.steps:
            for source, other in self._consulted_by(kind):
                if source not in selected:
                    self.consulted[other].add(source)
        self._needed = {k: paths - self._neighbours.keys() for k, paths in self.consulted.items()}

    def _consulted_by(self, kind: str) -> Iterator[tuple[str, str]]:
        step, members = self.config.steps[kind], self.members[kind]
        if not step.after or not members:
            return
        if step.consults is None:
            pairs = (*self.sources.items(), *self._neighbours.items())
            yield from (pair for pair in pairs if pair[1] in step.after)
            return
        kind_of = kind_finder(self.config.steps)
        for rules in self._rule_sets(kind):
            for path in step.consults(self._recipe(kind, rules).settings):
                source = self._spelling(path) or str(path)
                other = kind_of(source) or self.sources.get(source, "")
                if other in step.after and self._folder.sources.locate(source):
                    yield source, other

    def _rule_sets(self, kind: str) -> set[tuple[int, ...]]:
        return set(map(self.rules.__getitem__, self.members[kind]))

    def recipe(self, kind: str, source: str) -> Recipe:
        return self._recipe(kind, self._rules_for(source))

    def _rules_for(self, path: str) -> tuple[int, ...]:
        rules = self.rules.get(path)  # A single file may consult sources beside it.
        return self.config.rules_for(path) if rules is None else rules

    def _recipe(self, kind: str, rules: tuple[int, ...]) -> Recipe:
        recipe = self.recipes.get((kind, rules))
        if recipe is None:
            if kind not in self._versions:
                self._versions[kind] = running_version(
                    self.config.steps[kind], self._folder.sources
                )
            settings = self.config.settings(kind, rules)
            digest = f"{self._versions[kind][:16]}.{digest_of_value(settings)[:16]}"
            recipe = self.recipes[kind, rules] = Recipe(kind, settings, digest)
        return recipe

    def size(self, source: str) -> int:
        found = self._folder.sources.locate(source)
        return found[1][1] if found else 0

    def stale(self, kind: str) -> list[Job]:
        state, jobs = self._folder.state, []
        self.consult_peers(kind)
        self._facts.pop(kind, None)
        sources, outputs = self._folder.sources.seen.items(), self._folder.outputs.seen.items()
        recipes = {rules: self._recipe(kind, rules) for rules in self._rule_sets(kind)}
        for source in self.members[kind]:
            recipe, entry = recipes[self.rules[source]], state.entries.get(source)
            # In a large tree nearly every asset is current, and this says so in half the time.
            if (
                entry
                and entry.recipe == recipe.digest
                and entry.inputs.items() <= sources
                and entry.outputs.items() <= outputs
                and not (entry.answers and self._changed_answer(source, entry))
            ):
                continue
            if reason := self._why_stale(source, recipe, entry):
                jobs.append(Job(source, recipe, reason))
        return jobs + self.surveys(kind)

    def consult_peers(self, kind: str) -> bool:
        """In a partial build, add the rest of a kind once one of its assets has asked for facts.

        Gives whether that added any. Most models never ask, so one can be built without the rest.
        """
        if not self.config.steps[kind].confers or len(self.selected) == len(self.sources):
            return False
        peers = {source for source, other in self.sources.items() if other == kind}
        peers -= self.selected.keys() | self.consulted[kind]
        if peers and any(_has_asked(entry) for _, entry, _ in self._latest(kind)):
            self.consulted[kind] |= peers
            return True
        return False

    def _latest(self, kind: str) -> Iterator[tuple[str, Entry, bool]]:
        """The last result of each source of a kind in this build, and whether it is a survey's."""
        state = self._folder.state
        for source in self.members[kind]:
            if entry := state.entries.get(source):
                yield source, entry, False
        for source in sorted(self.consulted[kind]):
            if entry := self._last_word(source, kind):
                yield source, entry, True

    def surveys(self, kind: str) -> list[Job]:
        """The sources outside the selection that must be read for their facts."""
        state, jobs = self._folder.state, []
        for source in self.consulted[kind]:
            recipe = self.recipe(kind, source)
            if self._informant(source, recipe) is None:
                reason = self._why_stale(source, recipe, state.surveys.get(source))
                jobs.append(Job(source, recipe, reason, facts_only=True))
        return jobs

    def unsettled(self, kind: str) -> list[Job]:
        """The assets that asked for facts before others of their kind had told them."""
        self._facts.pop(kind, None)
        return [
            Job(source, self.recipe(kind, source), reason, facts_only)
            for source, entry, facts_only in self._latest(kind)
            if (reason := self._changed_answer(source, entry))
        ]

    def _why_stale(self, source: str, recipe: Recipe, entry: Entry | None) -> str:
        if entry is None:
            return "it is new"
        if entry.recipe != recipe.digest and entry.recipe:
            return self._recipe_change(entry.recipe, recipe)
        sources, outputs = self._folder.sources, self._folder.outputs
        if path := sources.first_unlike(entry.inputs):
            was, now = entry.inputs[path], sources.digest(path)
            return f"{path} {'changed' if was and now else 'is gone' if was else 'appeared'}"
        if entry.answers and (reason := self._changed_answer(source, entry)):
            return reason
        if path := outputs.first_unlike(entry.outputs):
            return f"its output {path} is {'damaged' if outputs.digest(path) else 'missing'}"
        return "" if entry.recipe else self._why_retry(source, recipe)

    def _why_retry(self, source: str, recipe: Recipe) -> str:
        """A session does not repeat a crash or a hang, or every save in `watch` would wait."""
        if source not in self._crashes:
            return UNFINISHED
        same = self._crashes[source] == (recipe.digest, self.config.build)
        return "" if same else "its settings changed"

    def _changed_answer(self, source: str, entry: Entry) -> str:
        def digest(question: str) -> str | None:
            return self.answer(source, entry.kind, question)[1]

        return changed_answer(entry.answers, self._folder.sources, digest)

    def _recipe_change(self, old: str, recipe: Recipe) -> str:
        if old == UNKNOWN:
            return "the record of its last build is lost"
        if old.partition(".")[0] != recipe.digest.partition(".")[0]:
            return f"the {recipe.kind} step's code or libraries changed"
        before, now = self._folder.state.settings.get(old, {}), plain(recipe.settings)
        names = [f"{recipe.kind}.{name}" for name in now if before.get(name) != now[name]]
        return f"its settings changed: {', '.join(names)}"

    def failed_informants(self) -> Iterator[tuple[str, str]]:
        """The sources outside the selection whose facts are lacking, each with its error."""
        state = self._folder.state
        for kind, sources in self._needed.items():
            known = (*state.entries.items(), *state.surveys.items()) if sources else ()
            failed = {source for source, entry in known if entry.failed}
            for source in sorted(sources & failed):
                entry = self._informant(source, self.recipe(kind, source))
                entry = entry or state.surveys.get(source)
                if entry and entry.failed and not entry.facts:
                    yield source, entry.alerts[0].message

    def _informant(self, source: str, recipe: Recipe) -> Entry | None:
        """An entry whose facts are current, for a source outside the selection."""
        state = self._folder.state
        for entry in (state.surveys.get(source), state.entries.get(source)):
            if entry and not self._why_stale(source, recipe, entry):
                return entry
        return None

    def _last_word(self, source: str, kind: str) -> Entry | None:
        """An unselected source's entry that fits its files, whatever it was told; or the newest."""
        state, recipe = self._folder.state, self.recipe(kind, source)
        known = [e for e in (state.surveys.get(source), state.entries.get(source)) if e]
        for entry in known:
            heard = {q: a for q, a in entry.answers.items() if not q.startswith("facts:")}
            if not self._why_stale(source, recipe, structs.replace(entry, answers=heard)):
                return entry
        return known[0] if known else None

    def answer(self, source: str, kind: str, question: str) -> tuple[Any, str | None]:
        """What the build says to a step's question, and that answer's digest."""
        sort, _, subject = question.partition(":")
        if sort == "settings":
            other, _, path = subject.partition(":")
            if other not in self.config.steps:
                return None, None
            rules = {at for each in filter(None, (source, path)) for at in self._rules_for(each)}
            recipe = self._recipe(other, tuple(sorted(rules)))
            return recipe.settings, recipe.digest
        if sort == "setting":
            name, _, path = subject.partition(":")
            asset = self._spelling(path)
            value = asset and plain(self.recipe(self.sources[asset], asset).settings).get(name)
            return value, digest_of_value(value)
        if sort == "asset":
            spelling = self._spelling(subject)
            if spelling and self.sources[spelling] == COPY.name:
                spelling = None
            return spelling, spelling or ""
        if sort == "allowed":
            verdict = self._verdict_on(subject)
            return verdict == "yes", verdict
        facts = self._facts_for(kind).get(subject, [])
        return facts, digest_of_value(facts) if facts else ""

    def _verdict_on(self, path: str) -> str:
        if path not in self._allowed:
            found = self._folder.sources.locate(path)
            is_allowed = found and lies_in(found[0], self.config.allowed)
            self._allowed[path] = "yes" if is_allowed else "no" if found else ""
        return self._allowed[path]

    def _spelling(self, path: str) -> str | None:
        if path in self.sources:
            return str(path)
        if not self._spellings:
            self._spellings = {fold(source): source for source in sorted(self.sources)}
        return self._spellings.get(fold(path))

    def _facts_for(self, kind: str) -> dict[str, list[Any]]:
        if kind not in self._facts:
            topics: dict[str, dict[bytes, Any]] = {}
            for entry in self._tellers(kind):
                for topic, facts in entry.facts.items():
                    distinct = topics.setdefault(topic, {})
                    distinct.update((msgspec.json.encode(fact), fact) for fact in facts)
            self._facts[kind] = {t: [d[key] for key in sorted(d)] for t, d in topics.items()}
        return self._facts[kind]

    def _tellers(self, kind: str) -> Iterator[Entry]:
        state = self._folder.state
        if self.config.steps[kind].confers:
            peers = {source for source, other in self.sources.items() if other == kind}
            for source in peers | self.consulted[kind]:
                own = state.entries.get(source) if source in self.selected else None
                if entry := own or self._last_word(source, kind):
                    yield entry
        for other in self.config.steps[kind].after:
            for source in self.members.get(other, ()):
                # `verify` may select what partial builds have only surveyed.
                if entry := state.entries.get(source) or state.surveys.get(source):
                    yield entry
            for source in self.consulted.get(other, ()):
                # `verify` surveys nothing, so it goes by what the build was told, however stale.
                if entry := self._last_word(source, other):
                    yield entry


def _has_asked(entry: Entry) -> bool:
    return any(question.startswith("facts:") for question in entry.answers)


def plain(settings: Settings) -> dict[str, Any]:
    """Settings as JSON values."""
    table: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(settings, enc_hook=str))
    return table
