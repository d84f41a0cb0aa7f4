"""The errors that users see as a message rather than a traceback."""

from collections.abc import Iterable


class KilnError(Exception):
    """A problem that the user can fix. The message gives the cause and what to do."""


class AssetError(KilnError):
    """One asset cannot be cooked. The build adds its path, and carries on with the rest."""


class MachineError(AssetError):
    """This machine is at fault, not the asset. Its last outputs stay, and it is tried again."""


class UsageError(KilnError):
    """The command or the configuration is wrong, so nothing can be built."""


def suggest(word: str, known: Iterable[str]) -> str:
    """The sentence that follows "unknown X": the nearest known word, or else all of them."""
    from difflib import get_close_matches

    choices = sorted(known)
    spellings = {choice.lower(): choice for choice in choices}
    if nearest := get_close_matches(word.lower(), spellings, n=1):
        return f"Did you mean '{spellings[nearest[0]]}'?"
    return f"Choose from: {', '.join(choices)}." if choices else "There are none to choose from."


def printable(text: str) -> str:
    """Without the lone surrogates that stand for undecodable bytes, which JSON cannot hold."""
    return text.encode(errors="replace").decode()


def require(condition: object, fault: str) -> None:
    """An invariant. A build that breaks one fails the asset rather than publish it."""
    if not condition:
        raise AssetError(
            f"the output failed its own check ({fault}), so it was not written. "
            "This is a fault in assetkiln; please report it with the file."
        )
