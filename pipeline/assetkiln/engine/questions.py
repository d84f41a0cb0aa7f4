"""What a step asks while it cooks. Its record keeps a digest of each answer, as a dependency."""

from collections.abc import Callable, Mapping

from assetkiln.engine.files import Files

# Each sort of question that a step can ask, and the reason to give when its answer changes.
QUESTIONS = {
    "exists": "{} appeared or went",
    "outside": "{} moved into or out of the source folder",
    "program": "the program {} changed",
    "allowed": "{} became allowed, or ceased to be",
    "asset": "{} joined or left the build",
    "setting": "another asset's setting changed ({})",
    "settings": "its {} settings or code changed",
    "facts": "what other assets say changed ({})",
}


def changed_answer(
    answers: Mapping[str, str], files: Files, ask: Callable[[str], str | None]
) -> str:
    """The reason to rebuild that the first changed answer gives, if any has changed."""
    for question, digest in answers.items():
        found = files.probe(question)
        if found is None:
            found = ask(question)
        if found is not None and found != digest:
            sort, _, subject = question.partition(":")
            return QUESTIONS[sort].format(subject)
    return ""
