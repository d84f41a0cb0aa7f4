"""Finds the sources in a tree, and the kind of each."""

import os
from collections import Counter
from collections.abc import Callable
from functools import cache
from itertools import filterfalse

from msgspec import Struct

from assetkiln import manifest
from assetkiln.config import FILE_NAME, Config
from assetkiln.engine import clutter
from assetkiln.engine.copying import COPY
from assetkiln.engine.state import FOLDER, NO_SOURCES
from assetkiln.errors import UsageError
from assetkiln.model import Steps
from assetkiln.paths import fold, native, resolved
from assetkiln.patterns import matcher

_MOST_ROUTES = 100  # to one folder, through links that themselves lie behind links


class Contents(Struct):
    """What a tree holds, apart from what is hidden or excluded."""

    sources: dict[str, str] = {}  # each one's kind, by path
    others: list[str] = []  # files of no kind
    skipped: list[str] = []  # folders that hold no art
    warnings: list[str] = []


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


def scan(root: str, out: str, config: Config, *, deep: bool = True) -> Contents:
    found = _walk(root, out, config, deep)
    sources, others = found.sources, dict.fromkeys(filterfalse(_is_litter, found.others))
    for path in config.matching(config.exclude, [*sources, *others]):
        sources.pop(path, None)
        others.pop(path, None)
    for path in [path for path in others if path.lower().endswith(FILE_NAME)]:
        if path.rpartition("/")[2].lower() == FILE_NAME:
            del others[path]
            if "/" in path:
                found.warnings.append(
                    f"{path} is not read: a build has one configuration. Move its settings into "
                    "[[rule]]s of the project's, or build that folder by itself."
                )
    for path, kind in config.claims([*sources, *others]).items():
        if kind not in config.left_out:
            sources[path] = kind
            others.pop(path, None)
    # A pattern of nothing but stars would leave nothing to cook.
    named = [pattern for pattern in config.copy if pattern.strip("*./\\")]
    for path in config.matching(named, [*sources]) + config.matching(config.copy, [*others]):
        sources[path] = COPY.name
        others.pop(path, None)
    for path in sorted(filterfalse(_is_text, filterfalse(str.isascii, sources))):
        found.warnings.append(f"{path!a} was left out: its name is not valid text. Rename it.")
        del sources[path]
    found.others = [*others]
    _warn_of_unread(found, config)
    return found


def _walk(root: str, out: str, config: Config, deep: bool) -> Contents:
    kind_of, excluded = kind_finder(config.steps), matcher(config.exclude)
    found, left_out = Contents(), config.left_out
    real_out = os.path.realpath(out)
    routes: Counter[str] = Counter()
    outputs: set[str] = set()  # of builds that share a folder with sources
    pending: list[tuple[str, tuple[str, ...], bool]] = [("", (os.path.realpath(root),), False)]
    while pending:
        prefix, lineage, behind_link = pending.pop()
        entries = {entry.name: entry for entry in _list(lineage[-1], may_go=bool(prefix))}
        only_outputs = _holds_only_outputs(lineage[-1], entries)
        if prefix and (only_outputs or clutter.is_marked(entries)):
            found.skipped.append(prefix[:-1])
            continue
        if FOLDER in entries and not only_outputs:
            outputs |= {prefix + path for path in _written_in(lineage[-1])}
        folders = []
        for name, entry in entries.items():
            path = prefix + name
            if name[0] == "." or path in outputs:
                continue
            try:
                is_folder = entry.is_dir()
            except OSError:  # A link that leads nowhere that we may look, or to itself.
                is_folder = False
            if is_folder:
                folders.append(entry)
            elif (kind := kind_of(name)) and kind not in left_out and name[:2] != "~$":
                found.sources[path] = kind
            else:
                found.others.append(path)

        of_tools = clutter.folders_of_tools(entries) if folders else ()
        for entry in folders if deep else ():
            path = prefix + entry.name
            # To Python, a junction on Windows is no link.
            may_be_link = entry.is_symlink() or os.name == "nt"
            place = os.path.join(lineage[-1], entry.name)
            real = resolved(place) if may_be_link else place
            if real in (real_out, *lineage) or excluded(fold(config.anchor(path))):
                continue
            if entry.name.lower() in of_tools:
                found.skipped.append(path)
                continue
            is_link = real != place
            routes[real] += is_link and behind_link
            if routes[real] > _MOST_ROUTES:
                raise UsageError(
                    f"links between folders lead to {real} in over {_MOST_ROUTES} ways, so its "
                    "sources would be built as often. Remove or exclude the links."
                )
            pending.append((path + "/", (*lineage, real), is_link or behind_link))
    return found


def _is_litter(path: str) -> object:
    return clutter.is_litter(path.rpartition("/")[2])


def _holds_only_outputs(folder: str, names: dict[str, os.DirEntry[str]]) -> bool:
    return FOLDER in names and os.path.exists(os.path.join(folder, FOLDER, NO_SOURCES))


def _written_in(out: str) -> set[str]:
    try:
        records = manifest.decode_outlines(manifest.read_lines(out)[0], out)
    except UsageError:
        return set()
    written = {manifest.FILE_NAME, *(o.path for record in records for o in record.outputs)}
    has_report = os.path.exists(os.path.join(out, "report", "index.html"))
    return written | {"report"} if has_report else written


def _warn_of_unread(tree: Contents, config: Config) -> None:
    """Name the files that look like sources, unless one that we read was exported beside them."""
    unread = {
        suffix: (step.name, advice)
        for step in config.steps.values()
        for suffix, advice in step.unread.items()
    }
    suffixes = tuple(unread)
    if not (found := [path for path in tree.others if path.lower().endswith(suffixes)]):
        return
    exported = {(fold(path).rpartition(".")[0], kind) for path, kind in tree.sources.items()}
    by_suffix: dict[str, list[str]] = {}
    for path in sorted(found):
        stem, dot, suffix = fold(path).rpartition(".")
        if (stem, unread[dot + suffix][0]) not in exported and _is_text(path):
            by_suffix.setdefault(dot + suffix, []).append(path)
    for suffix, (first, *rest) in by_suffix.items():
        more = f" (and {len(rest):,} more)" if rest else ""
        problem = f"{first}{more} is not built: {suffix} files are not read."
        tree.warnings.append(f"{problem} {unread[suffix][1]}, or exclude it.")


def _list(folder: str, may_go: bool) -> list[os.DirEntry[str]]:
    """Carrying on past an error would take a folder's sources for deleted, and drop outputs."""
    try:
        return list(os.scandir(native(folder)))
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
