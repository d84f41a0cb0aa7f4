"""Tokens as Slang will see them: respelled, one on each line, so a message's line is a token."""

import re
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from assetkiln_shaders.compilers.base import Order
from assetkiln_shaders.compilers.libslang import Message
from assetkiln_shaders.hlsl.conversions import REPEATED_TARGET, Conversions
from assetkiln_shaders.hlsl.copies import OUT_OF_ORDER, REFERENCE
from assetkiln_shaders.hlsl.fill import UNSEEN_STRUCT
from assetkiln_shaders.hlsl.merge import PART
from assetkiln_shaders.hlsl.outline import Item, Outline
from assetkiln_shaders.hlsl.packing import pack_matrices
from assetkiln_shaders.hlsl.respell import (
    free_position_input,
    respell,
)
from assetkiln_shaders.hlsl.vulkan import explicit_bindings, pass_instance_id, respell_for_vulkan
from assetkiln_shaders.settings import Stage
from assetkiln_shaders.text.tokens import Place

# Warnings that point at a mistake. The rest are about HLSL that Direct3D finds ordinary.
_MISTAKES = frozenset({20101, 30058, 38052, 41010, 41015, 41016, 41030})
_OURS = re.compile(rf"__loop\d+|__version\d+_\d+|{PART}\d+\.")
# What cannot be respelled is given an undefined name, and Slang's error is replaced with this.
_REFUSALS = {
    REPEATED_TARGET: "Slang would make this float an integer too soon. Write it as `a = a * b`.",
    UNSEEN_STRUCT: "Slang would set only the first member of this struct. Declare the struct "
    "outside any function, under a name of its own, or assign each member.",
    OUT_OF_ORDER: "two `out` or `inout` arguments of this call share a variable, and Slang would "
    "write them back in another order than Direct3D. Pass a copy as one, and assign it afterwards.",
}


class Draft:
    def __init__(
        self,
        outline: Outline,
        entries: Sequence[str],
        stage: Stage,
        locate: Callable[[int], Place],
        *,
        order: Order,
    ):
        self.entries, self.stage, self.locate = list(dict.fromkeys(entries)), stage, locate
        self.items: Sequence[Item] = outline.items  # those that Slang is given
        self.messages: list[Message] = []  # of the last attempt
        self._tokens = tokens = respell(outline)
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

    def __len__(self) -> int:
        return len(self._tokens)

    def text(self) -> str:
        lines = [""] * len(self._tokens)
        for span, _ in self.items:
            lines[span.start : span.stop] = self._tokens[span.start : span.stop]
        return "\n".join(lines)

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
        return self._conversions.repair(self.messages)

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
        text = _OURS.sub("", message.text)
        text = next((reason for name, reason in _REFUSALS.items() if name in text), text)
        if message.path != "shader" or not message.line:
            return text
        return f"{self.locate(message.line - 1)}: {text}"


def join(drafts: Sequence[Draft]) -> tuple[str, dict[str, Stage]]:
    """One text and its entry points. Several drafts each get a namespace, on no line of its own."""
    if len(drafts) == 1:
        return drafts[0].text(), dict.fromkeys(drafts[0].entries, drafts[0].stage)
    spaces = [(f"{PART}{number}", draft) for number, draft in enumerate(drafts)]
    text = "\n".join(f"namespace {space} {{ {draft.text()} }}" for space, draft in spaces)
    return text, {f"{space}::{name}": d.stage for space, d in spaces for name in d.entries}


def hand_out(messages: list[Message], drafts: Sequence[Draft]) -> None:
    """Give each draft the messages about its share of the text that `join` made."""
    start = 0
    for draft in drafts:
        stop = start + len(draft)
        own = (item for item in messages if len(drafts) == 1 or start < item.line <= stop)
        draft.messages = [replace(item, line=item.line - start) for item in own]
        start = stop
