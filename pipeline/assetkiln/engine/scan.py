"""Finds the sources in a tree, and the kind of each."""

import os
from collections.abc import Callable
from functools import cache
from itertools import filterfalse

from assetkiln.config import Config
from assetkiln.engine.state import FOLDER, NO_SOURCES
from assetkiln.errors import UsageError
from assetkiln.model import Steps
from assetkiln.paths import fold
from assetkiln.patterns import matcher


def kind_finder(steps: Steps, *, outputs: bool = False) -> Callable[[str], str | None]:
    """A function from a file's name to its kind. The longest suffix wins."""
    kinds: dict[str, str] = {}
    # A plugin may take a suffix over from one of ours.
    for step in sorted(steps.values(), key=lambda s: not s.cook.__module__.startswith("assetkiln")):
        kinds |= dict.fromkeys(step.suffixes + (step.output_suffixes if outputs else ()), step.name)

    @cache
    def by_suffixes(suffixes: str) -> str | None:
        rest = suffixes.partition(".")[2]
        return kinds.get("." + suffixes.lower()) or (by_suffixes(rest) if rest else None)

    return lambda name: by_suffixes(name.partition(".")[2])


def scan(root: str, out: str, config: Config, warn: Callable[[str], None]) -> dict[str, str]:
    """Each source's kind, by path. Hidden files and any build's output folder are passed over."""
    kind_of = kind_finder(config.steps)
    excluded = matcher(config.exclude)
    sources: dict[str, str] = {}
    others: list[str] = []
    real_out = os.path.realpath(out)
    pending: list[tuple[str, tuple[str, ...]]] = [("", (os.path.realpath(root),))]
    while pending:
        prefix, lineage = pending.pop()
        if prefix and os.path.exists(os.path.join(lineage[-1], FOLDER, NO_SOURCES)):
            continue
        for entry in _list(lineage[-1], may_go=bool(prefix)):
            name = entry.name
            path = prefix + name
            if name[0] == ".":
                continue
            try:
                is_folder = entry.is_dir()
            except OSError:  # A link that leads nowhere that we may look, or to itself.
                is_folder = False
            if is_folder:
                # To Python, a junction on Windows is no link.
                linked = entry.is_symlink() or os.name == "nt"
                real = os.path.realpath(entry.path) if linked else entry.path
                if real not in (real_out, *lineage) and not excluded(fold(config.anchor(path))):
                    pending.append((path + "/", (*lineage, real)))
            elif (kind := kind_of(name)) and kind not in config.left_out:
                sources[path] = kind
            else:
                others.append(path)
    for path in config.excluded(list(sources)):
        del sources[path]
    for path in sorted(filterfalse(_is_text, filterfalse(str.isascii, sources))):
        warn(f"{path!a} was left out, because its name is not valid text. Rename it.")
        del sources[path]
    _warn_of_unread(others, sources, config, warn)
    return sources


def _warn_of_unread(
    others: list[str], sources: dict[str, str], config: Config, warn: Callable[[str], None]
) -> None:
    """Name the files that look like sources, unless one that we read was exported beside them."""
    unread = {
        suffix: (step.name, advice)
        for step in config.steps.values()
        for suffix, advice in step.unread.items()
    }
    suffixes = tuple(unread)
    if not (found := [path for path in others if path.lower().endswith(suffixes)]):
        return
    exported = {(fold(path).rpartition(".")[0], kind) for path, kind in sources.items()}
    by_suffix: dict[str, list[str]] = {}
    for path in sorted(set(found) - set(config.excluded(found))):
        stem, dot, suffix = fold(path).rpartition(".")
        if (stem, unread[dot + suffix][0]) not in exported and _is_text(path):
            by_suffix.setdefault(dot + suffix, []).append(path)
    for suffix, (first, *rest) in by_suffix.items():
        more = f" (and {len(rest):,} more)" if rest else ""
        advice = unread[suffix][1]
        warn(f"{first}{more} is not built: {suffix} files are not read. {advice}, or exclude it.")


def _list(folder: str, may_go: bool) -> list[os.DirEntry[str]]:
    """Carrying on past an error would take a folder's sources for deleted, and drop outputs."""
    try:
        return list(os.scandir(folder))
    except OSError as error:
        # Windows also says "not found" of a path that is too long.
        if isinstance(error, FileNotFoundError) and may_go:
            parent, name = os.path.split(folder)
            if all(entry.name != name for entry in _list(parent, may_go)):
                return []
        advice = "Mend or exclude it." if may_go else "Its outputs are kept."
        raise UsageError(f"{folder} cannot be listed: {error.strerror}. {advice}") from None


def _is_text(path: str) -> bool:
    return not any("\ud800" <= character <= "\udfff" for character in path)
