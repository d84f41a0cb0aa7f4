"""Paths as the build spells them: relative to the source folder, with forward slashes."""

import os
import posixpath
import sys
import unicodedata

_DEVICES = {
    "con",
    "prn",
    "aux",
    "nul",
    *(f"{kind}{n}" for kind in ("com", "lpt") for n in "123456789"),
}
_LONGEST_PLAIN = 240  # Windows allows 259 characters for a file, and 247 for a folder


def join(referrer: str, reference: str) -> str:
    """The path of a file that the file `referrer` names. Backslashes count as slashes."""
    reference = reference.replace("\\", "/")
    if not is_absolute(reference):
        reference = posixpath.join(posixpath.dirname(referrer), reference)
    return posixpath.normpath(reference)


def is_absolute(path: str) -> bool:
    """Whether a path is absolute on any system, so that all systems read a source alike."""
    return path.startswith("/") or path[1:3] == ":/"


def shown(path: str) -> str:
    """A path for a message, which goes into the manifest. An artist's own folders must not."""
    steps = path.replace("\\", "/").split("/")
    return steps[-1] if steps[0] in ("", "..", "~") or steps[0].endswith(":") else path


def is_within(place: str, folder: str) -> bool:
    """Whether one absolute path of this system is, or lies below, another."""
    place, folder = (os.path.join(os.path.normcase(path), "") for path in (place, folder))
    return place.startswith(folder)


def fold(path: str) -> str:
    """One spelling for all the paths that Windows or macOS takes to be the same file."""
    return unicodedata.normalize("NFC", path).lower()


def is_portable(suffix: str) -> bool:
    """Whether a path can gain `suffix` on every system, and stay in its folder or below it."""
    folders = suffix.split("/")[1:]
    return (
        suffix.isprintable()
        and not any(character in '\\:*?"<>|' for character in suffix)
        and not any(folder.strip(". ") == "" for folder in folders)
    )


def reserved_name(path: str) -> str | None:
    """A step of the path that Windows takes for a device, as "aux.png", or cuts short, as "a."."""
    for step in path.replace("\\", "/").split("/"):
        if step.partition(".")[0].rstrip().lower() in _DEVICES or (
            step.strip(".") and step[-1] in ". "
        ):
            return step
    return None


def native(place: str) -> str:
    """An absolute path as the system needs it. Windows takes a long or reserved one verbatim."""
    if sys.platform != "win32" or (len(place) <= _LONGEST_PLAIN and not reserved_name(place)):
        return place
    place = os.path.normpath(place)
    if place[1:3] == ":\\":
        return "\\\\?\\" + place
    is_share = place.startswith("\\\\") and place[2] not in "?."
    return "\\\\?\\UNC" + place[1:] if is_share else place


def resolved(place: str) -> str:
    """An absolute path with every link followed, and spelt plainly whatever its length."""
    verbatim = native(place)
    try:
        real = os.path.realpath(verbatim)
    except OSError:  # Some of Windows' file systems cannot say, and nor can Wine of a long path.
        folder, name = os.path.split(place)
        if not name or bool(getattr(os.lstat(verbatim), "st_reparse_tag", False)):
            raise
        return os.path.join(resolved(folder), name)
    return real.replace("\\\\?\\UNC", "\\").removeprefix("\\\\?\\")


def shared_path(digest: str, suffix: str) -> str:
    """Where an output lies that is named for its content, so that several assets can own it."""
    return f"shared/{digest}{suffix}"


def is_shared(path: str, digest: str) -> bool:
    return path.startswith(shared_path(digest, ".")) and path.count("/") == 1
