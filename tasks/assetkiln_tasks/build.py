"""`build()`, which the command and `watch` also use.

A build with nothing to do loads neither Luigi nor NumPy, and starts no process.
"""

import os
from collections.abc import Iterable
from typing import Any

from assetkiln_tasks.luigi_setup import import_luigi
from assetkiln_tasks.result import Listener, Result
from assetkiln_tasks.session import Options, Path, Session, as_paths, join_profiles
from assetkiln_tasks.stages import Build


def build(
    source: Path,
    out: Path = "cooked",
    *,
    profile: Iterable[str] | str | None = None,
    kinds: Iterable[str] | str = (),
    only: Iterable[str] | str = (),
    allow: Iterable[Path] | Path = (),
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
        profile=join_profiles(profile),
        kinds=(kinds,) if isinstance(kinds, str) else tuple(kinds),
        only=(only,) if isinstance(only, str) else tuple(only),
        allow=as_paths(allow),
        cache=None if cache is None else os.fspath(cache),
        **options,
    )
    with Session(chosen) as session:
        return build_once(session, listener or Listener())


def build_once(session: Session, listener: Listener, *, provisional: bool = False) -> Result:
    with Build(session, listener, provisional=provisional).locked() as this:
        if this.start_workers():
            import_luigi()
            from assetkiln_tasks.plugin import run_tasks

            run_tasks(this)
        else:
            this.write_manifest()
            this.conclude()
    return this.result
