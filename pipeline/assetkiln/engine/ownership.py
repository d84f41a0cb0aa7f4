"""Which tree an output folder belongs to, so that a mistyped command cannot wipe or overwrite it.

A folder is either one tree's, or holds files that were each built alone.
"""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import filterfalse

from assetkiln.engine.publish import OutputFolder
from assetkiln.errors import UsageError
from assetkiln.paths import fold, is_within


def enclosing_tree(folder: OutputFolder, source: str) -> str | None:
    """The output folder's own tree, spelt as in `source`, if `source` is that or lies in it."""
    origin = folder.state.origin
    if source == origin.source:
        return source if os.path.isdir(source) else None
    # The second is where the tree is once a checkout has moved, with its output folder inside.
    places = (origin.source, origin.from_out and os.path.join(folder.path, origin.from_out))
    trees = [place for place in places if place and os.path.isdir(os.path.normpath(place))]
    while trees:
        if any(_is_same(source, os.path.normpath(tree)) for tree in trees):
            return source
        source, name = os.path.split(source)
        if not name:
            break
    return None


def path_from(out: str, source: str) -> str:
    try:
        return os.path.relpath(source, out).replace(os.sep, "/")
    except ValueError:  # They are on different drives.
        return ""


def check_tree(folder: OutputFolder, root: str, sources: Mapping[str, str]) -> None:
    """Refuse a build of this tree if it would take another's outputs, or its own for deleted."""
    entries = folder.state.entries
    gone = [s for s in filterfalse(sources.__contains__, entries) if entries[s].outputs]
    if enclosing_tree(folder, root) != root:
        if not _may_adopt(folder, root, sources):
            raise _taken(folder)
    elif gone and not sources and not any(map(folder.sources.locate, gone)):
        raise _unmounted(f"{root} has no sources", "every output")
    elif link := _broken_link(root, gone):
        raise _unmounted(f"the link {link} leads nowhere", "the outputs of what lay behind it")


def check_allowed(folder: OutputFolder, root: str, allowed: list[str]) -> None:
    """Refuse to cook assets again without the files that they took from a share that is away."""
    project, *others = map(os.path.normpath, allowed)
    for share in others:
        if is_within(share, project) or not _is_away(share):
            continue
        entries = folder.state.entries.values()
        read = {path for entry in entries for path, digest in entry.inputs.items() if digest}
        places = (os.path.normpath(os.path.join(root, path, "..")) for path in read)
        if any(is_within(place, share) for place in places):
            raise _unmounted(f"{share} is missing or empty", "what assets took from it")


def _is_away(folder: str) -> bool:
    try:
        return not os.listdir(folder)
    except OSError:
        return not os.path.isfile(folder)


def check_file(folder: OutputFolder, file: str) -> None:
    """Refuse to build a file alone among a tree's outputs, or over those of a namesake."""
    state = folder.state
    here, name = os.path.split(file)
    cooked = _cooked(folder)
    if not (state.lone_files or os.path.isfile(state.origin.source)):
        if cooked - {name} or (cooked and os.path.isdir(state.origin.source)):
            raise _taken(folder)
    elif name in cooked:
        other = os.path.join(state.lone_files.get(name, here), name)
        if os.path.exists(other) and not _is_same(other, file):
            raise _taken(folder, other)


def _may_adopt(folder: OutputFolder, root: str, sources: Mapping[str, str]) -> bool:
    state, cooked = folder.state, _cooked(folder)
    if state.lone_files and all(is_within(place, root) for place in state.lone_files.values()):
        return True
    kept = cooked & sources.keys()
    if not os.path.exists(state.origin.source):  # It may have moved here, and changed a little.
        return 2 * len(kept) >= len(cooked)
    # Both are there, so this must be a true copy.
    digests = {source: state.entries[source].inputs.get(source, "") for source in kept}
    return kept == cooked and not folder.sources.first_unlike(digests)


def _cooked(folder: OutputFolder) -> set[str]:
    return {source for source, entry in folder.state.entries.items() if entry.outputs}


def _broken_link(root: str, sources: Iterable[str]) -> str | None:
    folders = {s[:at] for s in sources for at, character in enumerate(s) if character == "/"}
    places = (os.path.join(root, folder) for folder in sorted(folders))
    return next((p for p in places if os.path.lexists(p) and not os.path.exists(p)), None)


def _is_same(one: str, other: str) -> bool:
    """Names alone differ in case on macOS, and some network drives give all files one number."""
    with suppress(OSError):
        names_agree = fold(os.path.realpath(one)) == fold(os.path.realpath(other))
        return names_agree and os.path.samefile(one, other)
    return False


def _taken(folder: OutputFolder, owner: str = "") -> UsageError:
    return UsageError(
        f"{folder.path} holds the outputs of {owner or folder.state.origin.source or 'other art'}. "
        "Choose another folder with -o, or add --take-over to replace them."
    )


def _unmounted(fact: str, loss: str) -> UsageError:
    return UsageError(
        f"{fact}, as when a drive is not mounted, so nothing was changed. "
        f"To remove {loss} on purpose, add --take-over."
    )
