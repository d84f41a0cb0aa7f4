"""The budgets' verdict on an output folder.

Weighing decodes every asset's figures, which would double the time of a build with nothing to do.
So the verdict is kept, under a digest of all that it depends on.
"""

import os
from contextlib import suppress

from msgspec import Struct

from assetkiln import manifest
from assetkiln.budgets import Overrun, has_budgets, weigh_budgets
from assetkiln.config import Config, budget_names
from assetkiln.engine.files import digest_of_value
from assetkiln.engine.publish import OutputFolder
from assetkiln.engine.state import load, seal, write_whole


class Judgement(Struct):
    key: str = ""
    overruns: list[Overrun] = []
    unknown: list[str] = []  # budgets on figures that no step declares and no asset has


def judge(config: Config, folder: OutputFolder, *, remember: bool) -> Judgement:
    """Only the holder of the folder's lock may `remember`."""
    if not has_budgets(config):
        return Judgement()
    limits = [(rule.patterns, rule.budgets, rule.totals) for rule in config.rules]
    metrics = {kind: dict(step.metrics) for kind, step in config.steps.items()}
    key = digest_of_value([folder.state.manifest, config.prefix, limits, metrics])
    file = os.path.join(folder.private, "budgets")
    judgement = load(file, Judgement)
    if judgement is None or judgement.key != key:
        judgement = _weigh(config, folder, key)
        if remember:
            with suppress(OSError):
                write_whole(file, seal(judgement))
    return judgement


def _weigh(config: Config, folder: OutputFolder, key: str) -> Judgement:
    entries = folder.state.entries
    kinds = {source: entry.kind for source, entry in entries.items()}
    budgets = weigh_budgets(config, kinds, lambda s: manifest.decode_metrics(entries[s].line))
    named = {name for rule in config.rules for name in (*rule.budgets, *rule.totals)}
    unknown = named - budget_names(config.steps) - {budget.metric for budget in budgets}
    return Judgement(key, [b for b in budgets if isinstance(b, Overrun)], sorted(unknown))
