"""One build: scan, plan, let Luigi cook what is stale, publish, and check the budgets.

A build with nothing to do loads neither Luigi nor NumPy, and starts no process.
"""

import os
from collections.abc import Iterable
from typing import Any

from assetkiln.engine.plan import Job, Plan
from assetkiln.engine.state import Origin
from assetkiln.errors import printable
from assetkiln_tasks.judgement import judge
from assetkiln_tasks.result import Listener, Result
from assetkiln_tasks.session import Options, Session

Path = str | os.PathLike[str]


def build(
    source: Path,
    out: Path = "cooked",
    *,
    kinds: Iterable[str] | str = (),
    only: Iterable[str] | str = (),
    cache: Path | None = None,
    listener: Listener | None = None,
    **options: Any,
) -> Result:
    """Do what `assetkiln build` does. See `Options` for the other keywords.

    A failed asset is in the result; only bad usage and an unwritable folder raise `KilnError`.
    """
    chosen = Options(
        source=os.fspath(source),
        out=os.fspath(out),
        kinds=(kinds,) if isinstance(kinds, str) else tuple(kinds),
        only=(only,) if isinstance(only, str) else tuple(only),
        cache=None if cache is None else os.fspath(cache),
        **options,
    )
    with Session(chosen) as session:
        return build_once(session, listener or Listener())


def build_once(session: Session, listener: Listener, *, provisional: bool = False) -> Result:
    """A `provisional` build may meet files in mid-save, so it publishes only successes."""
    result, folder = Result(), session.folder
    config = session.configure()
    plan = session.plan(config, result.warn)
    with folder.locked(listener.waiting) as waited:
        if not provisional:
            folder.refresh()
        if waited:
            plan = session.plan(config, result.warn)
        result.removed = [] if provisional else session.deleted(plan)
        first = first_stale(plan)
        origin = Origin(printable(session.source), session.options.profile, session.options.effort)
        if first or result.removed or not folder.is_tidy() or origin != folder.state.origin:
            from assetkiln_tasks.cooking import Cooking

            folder.state.origin = origin
            Cooking(session, plan, result, listener, provisional).run(first)
        _conclude(session, plan, result)
        if not provisional:
            _review(session, plan, result, remember=True)
    return result


def is_current(session: Session) -> bool:
    """Whether a build would change nothing and succeed. It writes nothing, and takes no lock."""
    result = Result()
    plan = session.plan(session.configure(), result.warn)
    if has_changes(session, plan):
        return False
    _conclude(session, plan, result)
    _review(session, plan, result, remember=False)
    return result.exit_code == 0


def has_changes(session: Session, plan: Plan) -> bool:
    """Whether sources or outputs differ from what the last build left."""
    folder = session.folder
    folder.reload()
    folder.refresh()
    return not folder.has_manifest() or bool(session.deleted(plan)) or plan.has_changes()


def first_stale(plan: Plan) -> list[Job]:
    """The stale jobs of the first kind that has any. Later kinds depend on how those turn out."""
    return next(filter(None, map(plan.stale, plan.config.steps)), [])


def _conclude(session: Session, plan: Plan, result: Result) -> None:
    entries = session.folder.state.entries
    result.entries = {source: entries[source] for source in plan.selected if source in entries}
    result.failed = sorted(source for source, entry in result.entries.items() if entry.failed)
    result.built = sorted({*result.built} - {*result.failed})
    result.cached = sorted({*result.cached} - {*result.failed})
    result.unchanged = len(result.entries) - len(result.built + result.cached + result.failed)


def _review(session: Session, plan: Plan, result: Result, *, remember: bool) -> None:
    """What is said of the tree as a whole, by every build."""
    judgement = judge(plan.config, session.folder, remember=remember)
    result.over_budget = [o for o in judgement.overruns if o.total or o.subject in plan.selected]
    for name in judgement.unknown:
        result.warn(f"no asset measures '{name}', so its budget checks nothing. Correct it.")
    for source, problem in plan.failed_informants():
        result.warn(f"other assets may depend on {source}, which fails: {problem}")
    if not plan.selected:
        result.warn(f"there is nothing to build in {session.options.source}.")
    elif session.is_tree and not plan.config.prefix:
        for patterns in plan.config.idle_rules(plan.rules.values()):
            result.warn(f"the rule for {patterns} matches no source. Correct or remove it.")
