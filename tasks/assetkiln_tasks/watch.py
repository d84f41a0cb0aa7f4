"""Rebuilds on save, with the workers, the state and the digests kept warm.

A save starts a hasty build, which looks again only at the files that were reported, and keeps quiet
about failures and deletions: the file may be half written, or in the middle of a rename. Once the
folder has been still for a moment, an ordinary build follows and has the last word.
"""

import os
import threading
from collections.abc import Iterable, Iterator

from watchfiles import Change, watch

from assetkiln.config import find_config
from assetkiln.engine.files import Stamp, stamp_of
from assetkiln.errors import KilnError
from assetkiln.paths import is_within
from assetkiln_tasks.build import build_once
from assetkiln_tasks.cooking import warm_up
from assetkiln_tasks.result import Listener, Result
from assetkiln_tasks.session import Session

_STILL_MS = 400


def watch_builds(
    session: Session, listener: Listener, stop: threading.Event | None = None
) -> Iterator[Result | KilnError]:
    """Build now and after every change, and yield how each round ended, until `stop` is set."""
    session.configure()  # A configuration that is bad from the start is bad usage.
    warm_up(session)
    unsettled, hasty = True, Result()
    outside: dict[str, Stamp | None] = {}
    for changes in watch(
        session.root,
        watch_filter=None,
        recursive=session.is_tree,
        step=2,
        debounce=50,
        rust_timeout=_STILL_MS,
        yield_on_timeout=True,
        stop_event=stop,
        ignore_permission_denied=True,
    ):
        if changed := _sources(session, changes):
            unsettled = True
            session.folder.sources.forget(changed)
            result = _try(session, listener, hasty=True)
            if isinstance(result, Result):
                result.absorb(hasty)
                hasty = result
        elif not changes and (unsettled or any(stamp_of(p) != was for p, was in outside.items())):
            unsettled = False
            before = {path: stamp_of(path) for path in outside}
            result = _try(session, listener, hasty=False)
            outside = {path: before.get(path) or stamp_of(path) for path in _unwatched(session)}
            if isinstance(result, Result):
                result.absorb(hasty)
                hasty = Result()
            yield result


def _try(session: Session, listener: Listener, *, hasty: bool) -> Result | KilnError:
    try:
        return build_once(session, listener, hasty=hasty)
    except KilnError as error:
        return error


def _sources(session: Session, changes: Iterable[tuple[Change, str]]) -> list[str]:
    """The changed paths, less our own writes and those of version control."""
    paths = []
    for _, place in changes:
        path = os.path.relpath(place, session.root).replace(os.sep, "/")
        ours = is_within(place, session.out) and not is_within(session.root, session.out)
        if not ours and "/." not in "/" + path:
            paths.append(path)
    return paths


def _unwatched(session: Session) -> set[str]:
    """The files that matter but raise no event. They are few, so they are polled."""
    state = session.folder.state
    entries = [*state.entries.values(), *state.surveys.values()]
    paths = {path for entry in entries for path in entry.inputs}
    if session.is_tree:
        paths = {path for path in paths if path[0] in "./" or "/." in path or path[1:2] == ":"}
    config = find_config(session.root)
    return {os.path.join(session.root, path) for path in paths} | ({config} if config else set())
