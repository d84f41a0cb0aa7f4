"""Checks figures against the limits in assetkiln.toml.

Budgets are no part of any recipe, so changing one rebuilds nothing, and every build checks them.
"""

from collections.abc import Callable, Mapping

from msgspec import Struct

from assetkiln.config import Config
from assetkiln.model import Figure, Metric
from assetkiln.units import show


class Overrun(Struct, frozen=True):
    subject: str  # a source's path, or the patterns of a total
    total: bool
    metric: str
    value: float
    limit: float
    unit: str

    def __str__(self) -> str:
        value, limit = show(self.value, self.unit), show(self.limit, self.unit)
        if value == limit:
            value, limit = f"{self.value:,.12g}", f"{self.limit:,.12g}"
        key = f"budget.total.{self.metric}" if self.total else f"budget.{self.metric}"
        side = "over" if self.value > self.limit else "under"
        return f"{self.subject}: {self.metric} is {value}, {side} the limit of {limit} ({key})"


def check_budgets(
    config: Config, kinds: Mapping[str, str], figures_of: Callable[[str], Mapping[str, Figure]]
) -> list[Overrun]:
    """The budgets that are exceeded. `kinds` gives the kind of each built source."""
    if not any(rule.budgets or rule.totals for rule in config.rules):
        return []
    overruns = []
    # A later rule for the same patterns replaces a total, as it does any other key.
    totals = {(*rule.patterns, name): rule for rule in config.rules for name in rule.totals}
    shares: dict[tuple[str, ...], tuple[Metric, list[float]]] = {}
    for source, kind in sorted(kinds.items()):
        rules = [config.rules[at] for at in config.rules_for(source)]
        limits = {name: limit for rule in rules for name, limit in rule.budgets.items()}
        counted = {(*rule.patterns, name) for rule in rules for name in rule.totals}
        if not (limits or counted) or kind not in config.steps:
            continue
        step, figures = config.steps[kind], figures_of(source)
        for name, limit in limits.items():
            metric = step.metric(name)
            if name in figures and metric.breaks(value := figures[name].after, limit):
                overruns.append(Overrun(source, False, name, value, limit, metric.unit))
        for key in counted:
            if figure := figures.get(key[-1]):
                shares.setdefault(key, (step.metric(key[-1]), []))[1].append(figure.after)

    for key, (metric, values) in sorted(shares.items()):
        *patterns, name = key
        value, limit = metric.combine(values), totals[key].totals[name]
        if metric.breaks(value, limit):
            subject = ", ".join(patterns) or "all assets"
            overruns.append(Overrun(subject, True, name, value, limit, metric.unit))
    return overruns
