"""Asking Slang for the types of expressions, where Direct3D's meaning depends on them.

Each expression is passed to a function by a conversion that Slang warns of, naming its type.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from assetkiln_shaders.hlsl.refusals import Refusal

PRELUDE = (
    "struct __Asked<let N : int> { __implicit_conversion(600) __init<T>(T value) {} }; "
    "int __ask<let N : int>(__Asked<N> value) { return 0; } "
)
_ANSWER = re.compile(r"from '(.+)' to '[\w.]*__Asked<(\d+)>'")


class Question(NamedTuple):
    spans: Sequence[range]
    act: Callable[[list[str]], None]  # given their types, as in "float3"
    at: int  # where to refuse, if there is no answer
    refusal: Refusal


def ask(questions: Sequence[Question], edited: list[str]) -> list[str]:
    """The tokens of a text that is good only for its warnings."""
    asking = edited.copy()
    spans = [span for question in questions for span in question.spans]
    for number, span in sorted(enumerate(spans), key=lambda pair: len(pair[1])):
        copy = " ".join(edited[span.start : span.stop])
        asking[span.start] = f"(__ask<{number}>({copy}), {asking[span.start]}"
        asking[span.stop - 1] += ")"
    return asking


def hear(questions: Sequence[Question], messages: Iterable[str]) -> list[Question]:
    """Act on the answers. Returns the questions that got none."""
    answers = {int(m[2]): _spell(m[1]) for m in map(_ANSWER.search, messages) if m}
    unanswered, start = [], 0
    for question in questions:
        numbers = range(start, start := start + len(question.spans))
        if all(number in answers for number in numbers):
            question.act([answers[number] for number in numbers])
        else:
            unanswered.append(question)
    return unanswered


def _spell(kind: str) -> str:
    match = re.fullmatch(r"(?:vector|matrix)<(\w+),\s*(\d)(?:,\s*(\d))?.*>", kind)
    return match[1] + "x".join(filter(None, match.groups()[1:])) if match else kind
