"""Checks figures against the limits in assetkiln.toml.

Budgets are no part of any recipe, so changing one rebuilds nothing, and every build checks them.
"""

from collections.abc import Callable, Mapping

from msgspec import Struct

from assetkiln.config import Config
from assetkiln.model import Figure, Metric
from assetkiln.units import show


class Budget(Struct, frozen=True):
    """A figure beside its limit."""

    subject: str  # a source's path, or the patterns of a total
    total: bool
    metric: str
    value: float
    limit: float
    unit: str


class Overrun(Budget, frozen=True):
    def __str__(self) -> str:
        value, limit = show(self.value, self.unit), show(self.limit, self.unit)
        if value == limit:
            value, limit = f"{self.value:,.12g}", f"{self.limit:,.12g}"
        key = f"budget.total.{self.metric}" if self.total else f"budget.{self.metric}"
        side = "over" if self.value > self.limit else "under"
        return f"{self.subject}: {self.metric} is {value}, {side} the limit of {limit} ({key})"


Figures = Callable[[str], Mapping[str, Figure]]


def has_budgets(config: Config) -> bool:
    return any(rule.budgets or rule.totals for rule in config.rules)


def weigh_budgets(config: Config, kinds: Mapping[str, str], figures_of: Figures) -> list[Budget]:
    """Every budget that applies. One that is exceeded is an `Overrun`.

    `kinds` gives the kind of each built source.
    """
    if not has_budgets(config):
        return []
    budgets = []
    # A later rule for the same patterns replaces a total, as it does any other key.
    totals = {(*rule.patterns, name): rule for rule in config.rules for name in rule.totals}
    shares: dict[tuple[str, ...], tuple[Metric, list[Mapping[str, Figure]]]] = {}
    matched = config.match(kinds)
    demands = {rules: _demands(config, rules) for rules in set(matched.values())}
    for source, kind in sorted(kinds.items()):
        limits, counted = demands[matched[source]]
        if not (limits or counted) or kind not in config.steps:
            continue
        step, figures = config.steps[kind], figures_of(source)
        for name, limit in limits.items():
            if figure := figures.get(name):
                budgets.append(_weigh(source, False, name, step.metric(name), figure.after, limit))
        for key in counted:
            if key[-1] in figures:
                shares.setdefault(key, (step.metric(key[-1]), []))[1].append(figures)

    for key, (metric, assets) in sorted(shares.items()):
        *patterns, name = key
        total = metric.combine([asset[name] for asset in assets], assets)
        assert total
        value, limit = total.after, totals[key].totals[name]
        subject = ", ".join(patterns) or "all assets"
        budgets.append(_weigh(subject, True, name, metric, value, limit))
    return budgets


def _demands(
    config: Config, positions: tuple[int, ...]
) -> tuple[dict[str, float], set[tuple[str, ...]]]:
    """The limits on a source under these rules, and the totals that count it."""
    rules = [config.rules[at] for at in positions]
    limits = {name: limit for rule in rules for name, limit in rule.budgets.items()}
    return limits, {(*rule.patterns, name) for rule in rules for name in rule.totals}


def _weigh(
    subject: str, total: bool, name: str, metric: Metric, value: float, limit: float
) -> Budget:
    verdict = Overrun if metric.breaks(value, limit) else Budget
    return verdict(subject, total, name, value, limit, metric.unit)
