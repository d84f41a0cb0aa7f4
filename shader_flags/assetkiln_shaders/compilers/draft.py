"""Tokens as Slang will see them: respelled, one on each line, so a message's line is a token."""

import re
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from assetkiln_shaders.compilers.base import Order
from assetkiln_shaders.compilers.libslang import Message
from assetkiln_shaders.hlsl import questions, refusals, typed
from assetkiln_shaders.hlsl.conversions import Conversions
from assetkiln_shaders.hlsl.copies import REFERENCE
from assetkiln_shaders.hlsl.merge import PART
from assetkiln_shaders.hlsl.outline import Item, Outline
from assetkiln_shaders.hlsl.packing import pack_matrices
from assetkiln_shaders.hlsl.respell import OWN, free_position_input, respell, set_helpers_apart
from assetkiln_shaders.hlsl.swizzles import join_swizzles
from assetkiln_shaders.hlsl.vulkan import explicit_bindings, pass_instance_id, respell_for_vulkan
from assetkiln_shaders.settings import Stage
from assetkiln_shaders.text.tokens import Place

# Warnings that point at a mistake. The rest are about HLSL that Direct3D finds ordinary.
_MISTAKES = frozenset({20101, 30058, 38052, 41010, 41015, 41016, 41030})
UNDEFINED_NAME, _VECTOR_CONDITION = 30015, 30056
_OURS = re.compile(rf"{OWN}|__loop\d+|__version\d+_\d+|{PART}\d+\.")


class Draft:
    def __init__(
        self,
        outline: Outline,
        entries: Sequence[str],
        stage: Stage,
        locate: Callable[[int], Place],
        *,
        order: Order,
        is_2021: bool,
    ):
        self.entries, self.stage, self.locate = list(dict.fromkeys(entries)), stage, locate
        self.items: Sequence[Item] = outline.items  # those that Slang is given
        self.messages: list[Message] = []  # of the last attempt
        self._tokens = tokens = respell(
            outline, is_2021=is_2021, has_16bit_types=order.has_16bit_types
        )
        self._outline, self.is_2021 = outline, is_2021
        names = self.entries if stage == "vertex" else []
        vertex_entries = [item for name in names for item in outline.functions.get(name, ())]
        if order.target == "spirv":
            respell_for_vulkan(outline, tokens)
            pass_instance_id(outline, tokens, vertex_entries)
        self.packing = pack_matrices(outline, tokens, order.settings.matrices)
        for function in vertex_entries:
            free_position_input(outline, tokens, function)
        self.bindings = explicit_bindings(outline, tokens)
        self._conversions = Conversions(outline, tokens)
        self._questions = [
            *join_swizzles(outline, tokens),
            *typed.wide_literals(outline, tokens),
            *typed.overloads(outline, tokens),
        ]
        self._flattened: set[int] = set()
        self._conversions.brace_lists.update(typed.unsized_lists(outline))
        refusals.refuse_layouts(outline, tokens, self.packing)
        set_helpers_apart(outline, tokens, self.entries)

    def __len__(self) -> int:
        return len(self._tokens)

    def text(self, *, asking: bool = False) -> str:
        tokens = questions.ask(self.open_questions(), self._tokens) if asking else self._tokens
        lines = [""] * len(tokens)
        for span, _ in self.items:
            lines[span.start : span.stop] = tokens[span.start : span.stop]
        return questions.PRELUDE * asking + "\n".join(lines)

    def open_questions(self) -> list[questions.Question]:
        """Those that are still open about the items that Slang is given."""
        for opener in sorted(self._conversions.brace_lists - self._flattened):
            self._questions.append(typed.brace_list(self._outline, self._tokens, opener))
            self._flattened.add(opener)
        return [q for q in self._questions if any(q.at in item.span for item in self.items)]

    def hear_answers(self) -> None:
        self._questions = questions.hear(
            self.open_questions(), (each.text for each in self.messages)
        )

    def refuse_unanswered(self) -> bool:
        for question in (unanswered := self.open_questions()):
            self._tokens[question.at] = question.refusal.token
            self._questions.remove(question)
        return bool(unanswered)

    def is_older_hlsl(self) -> bool:
        """Whether the last attempt met what only HLSL 2018 accepts."""
        loops = set(re.findall(r"\bfor \( \w+ (\w+)", " ".join(self._outline.tokens)))
        undefined = (
            each.text.split("'")[1] for each in self.messages if each.code == UNDEFINED_NAME
        )
        codes = (each.code for each in self.messages)
        return _VECTOR_CONDITION in codes or not loops.isdisjoint(undefined)

    def with_lines(self) -> str:
        """The text under the user's own file names and line numbers, for a debugger."""
        pieces, current = [], None
        for at in (at for item in self.items for at in item.span):
            place = self.locate(at)
            if place[:2] != current:
                current = place[:2]
                pieces.append(f'\n#line {place.line} "{place.shown}"\n')
            pieces.append(self._tokens[at])
        return " ".join(pieces)

    def errors(self) -> list[Message]:
        return [message for message in self.messages if "error" in message.severity]

    def repair(self) -> bool:
        """Write out the conversions that Slang refused or got wrong. False if there were none."""
        changed = self._conversions.repair(self.messages)
        return changed or bool(self._conversions.brace_lists - self._flattened)

    def warnings(self) -> list[str]:
        mistakes = (item for item in self.messages if item.code in _MISTAKES)
        return [self.describe(item) for item in mistakes if REFERENCE not in item.text]

    def advice(self) -> list[str]:
        return [
            f"{self.locate(at)}: a vector or matrix is truncated implicitly. Write the swizzle "
            "that you mean; it also compiles sooner."
            for at in self._conversions.implicit
        ]

    def describe(self, message: Message) -> str:
        text = refusals.explain(_OURS.sub("", message.text))
        if not message.path.startswith("shader") or not message.line:
            return text
        return f"{self.locate(message.line - 1)}: {text}"


def join(drafts: Sequence[Draft], *, asking: bool = False) -> tuple[str, dict[str, Stage]]:
    """One text and its entry points. Several drafts each get a namespace, on no line of its own."""
    if len(drafts) == 1:
        return drafts[0].text(asking=asking), dict.fromkeys(drafts[0].entries, drafts[0].stage)
    spaces = [(f"{PART}{number}", draft) for number, draft in enumerate(drafts)]
    text = "\n".join(
        f"namespace {space} {{ {draft.text(asking=asking)} }}" for space, draft in spaces
    )
    return text, {f"{space}::{name}": d.stage for space, d in spaces for name in d.entries}


def hand_out(messages: list[Message], drafts: Sequence[Draft]) -> None:
    """Give each draft the messages about its share of the text that `join` made."""
    start = 0
    for draft in drafts:
        stop = start + len(draft)
        own = (item for item in messages if len(drafts) == 1 or start < item.line <= stop)
        draft.messages = [replace(item, line=item.line - start) for item in own]
        start = stop
