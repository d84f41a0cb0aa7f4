"""What the index leads with: problems, savings and duplicates across the whole project."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct

from assetkiln.budgets import Budget, Overrun
from assetkiln.model import Figure, Record
from assetkiln.report import blocks, findings, savings
from assetkiln.report.findings import Excerpt, Finding
from assetkiln.report.markup import Html, element, join
from assetkiln.report.names import page_name
from assetkiln.report.sections import Saving
from assetkiln.units import count, show

FILTERS = {"error": "failed", "budget": "over budget", "warning": "with warnings"}
_MOST_PROBLEMS = 6  # of each level; the table has them all
_MOST_SAVINGS = 4
_MOST_DUPLICATES = 200
_MOST_NAMES = 12


class Listing(Struct):
    """An asset, and what the report holds about it."""

    record: Record
    icon: str | None = None
    memory: Figure | None = None
    findings: list[Finding] = []
    causes: list[str] = []  # other assets that its findings name
    saving: Saving | None = None  # its largest
    excerpt: Excerpt | None = None  # for its error


class Duplicate(Struct):
    """Equal bytes in several assets."""

    what: str
    size: int  # of one copy
    sources: list[str]

    @property
    def waste(self) -> int:
        return self.size * (len(self.sources) - 1)


class Project(Struct):
    """What is said of the assets together."""

    totals: Sequence[Budget] = ()  # the budgets for whole patterns
    largest: Mapping[tuple[str, str], Sequence[str]] = {}  # in a total, by its subject and metric
    duplicates: Sequence[Duplicate] = ()
    savings: Sequence[Saving] = ()
    missing: Sequence[str] = ()  # what could not be shown, and why


def link(source: str, place: str = "") -> Html:
    return element("a.page", source, href=page_name(source) + (place and f"#to={place}"))


def _links(sources: Sequence[str]) -> Html:
    more = len(sources) - _MOST_NAMES
    return element(
        "span.links", map(link, sources[:_MOST_NAMES]), f"and {more:,} more" * (more > 0)
    )


def problems(assets: Sequence[Listing], project: Project) -> Html | None:
    failed = {asset.record.source for asset in assets if asset.record.status == "failed"}
    items = []
    for level, text in FILTERS.items():
        having = [(a, own) for a in assets if (own := [f for f in a.findings if f.level == level])]
        # A failure that another one caused comes after it.
        having.sort(key=lambda p: (not failed.isdisjoint(p[0].causes), -p[1][0].excess, -len(p[1])))
        found = [(own[0].excess, _problem(asset, own)) for asset, own in having[:_MOST_PROBLEMS]]
        if level == "budget":
            found = sorted([*_totals(project), *found], key=lambda pair: -pair[0])
        items += [each for _, each in found]
        if len(having) > _MOST_PROBLEMS:
            rest = element("a", f"List all {len(having):,} {text} →", href=f"#status={level}")
            items.append(element("li.more", rest))
    items += [findings.item("missing", message) for message in project.missing]
    return element("ul.findings.brief", items) if items else None


def _problem(asset: Listing, own: Sequence[Finding]) -> Html:
    first, *rest = own
    subject = link(asset.record.source, first.metric and f"cause-{first.metric}")
    causes = [source for source in asset.causes if source in first.message]
    message = first.message + (f" (and {len(rest):,} more)" if rest else "")
    after = [_see("See", causes)]
    if first.level == "error" and (quoted := asset.excerpt):
        line = {quoted.culprit: quoted.lines[quoted.culprit]}
        after.insert(0, findings.excerpt(Excerpt(quoted.path, line, quoted.culprit)))
    return findings.item(first.level, message, subject, after)


def _totals(project: Project) -> Iterator[tuple[float, Html]]:
    for budget in project.totals:
        if isinstance(budget, Overrun):
            found = findings.overrun(budget)
            causes = _see("Most of it is", project.largest.get((budget.subject, budget.metric), ()))
            subject = element("b", budget.subject)
            yield found.excess, findings.item("budget", found.message, subject, causes)


def _see(words: str, sources: Sequence[str]) -> Html | None:
    return element("p.note", words, " ", _links(sources)) if sources else None


def best_savings(assets: Sequence[Listing], project: Project) -> Html | None:
    found = [(asset.saving, asset.record.source) for asset in assets if asset.saving]
    found += [(saving, "") for saving in project.savings]
    found.sort(key=lambda pair: (-pair[0].size, pair[1]))
    items = [
        savings.item(saving, source and link(source)) for saving, source in found[:_MOST_SAVINGS]
    ]
    rest = element("a", f"List all {len(found):,} →", href="#sort=Could+save&order=down&list=all")
    content = element("ol.savings", items), rest if len(found) > len(items) else None
    return blocks.card(savings.TITLE, *content) if items else None


def duplicates(found: Sequence[Duplicate]) -> Html | None:
    if not found:
        return None
    rows = (
        element(
            "tr",
            element("td.number", show(each.waste, "bytes")),
            element("td", f"{len(each.sources):,} copies of {each.what}"),
            element("td", _links(each.sources)),
        )
        for each in found[:_MOST_DUPLICATES]
    )
    head = element("tr", element("th.number", "Wasted"), element("th", "What"), element("th", "In"))
    table = element("table", element("thead", head), element("tbody", rows))
    waste = show(sum(each.waste for each in found), "bytes")
    note = f"{count(len(found), 'set')} of equal bytes, whose extra copies take {waste} of files. "
    note += "Keep one of each, and refer to that."
    return join(blocks.card("Duplicates", element("div.scroll.long", table), note=note, wide=True))
