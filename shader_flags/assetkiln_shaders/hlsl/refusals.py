"""HLSL that Slang would compile wrongly, and that no edit mends.

A token is replaced by an undefined name, so the refusal counts only in code that is compiled, and
comes with its line. Slang's error about that name is then replaced by the reason.
"""

import re
from collections.abc import Iterator
from enum import StrEnum

from assetkiln_shaders.hlsl.outline import Outline

PREFIX = "__refused_"
_INTEGER_MATRIX = re.compile(r"(?:u?int\w*?|bool)[2-4]x[2-4]")
_PLAIN_TYPE = re.compile(r"(?:float|half|u?int|bool|double|dword|\w+\d_t)(?:[1-4](?:x[1-4])?)?")


class Refusal(StrEnum):
    REPEATED_TARGET = "Slang would make this float an integer too soon. Write it as `a = a * b`."
    UNSEEN_STRUCT = (
        "Slang would set only the first member of this struct. Declare the struct outside any "
        "function, under a name of its own, or assign each member."
    )
    OUT_OF_ORDER = (
        "two `out` or `inout` arguments of this call share a variable, and Slang would write them "
        "back in another order than Direct3D. Pass a copy as one, and assign it afterwards."
    )
    INTEGER_MATRIX = (
        "Slang would read this matrix of integers by rows, and it is packed by columns. Declare "
        "it `row_major`, or as an array of vectors."
    )
    RAW_MATRIX = (
        "Slang would ignore how this type's matrix is packed. Load or store its vectors instead."
    )
    SIZE = "Slang would give this another size than Direct3D. Write the number of bytes."
    OVERLOAD = (
        "Slang may choose another overload for this call than Direct3D. Cast each argument to the "
        "type of its parameter. If the function has an intrinsic's name, give it its own."
    )
    BRACE_LIST = (
        "Slang would not spread this list's vectors as Direct3D does. Give one value for each "
        "member, of that member's type."
    )
    SINGLE_TURN = "Slang misplaces `continue` in `do ... while (false)`. Write `break`."
    SWIZZLE = "Slang misplaces a write through two swizzles. Write them as one."
    WIDE_LITERAL = "Slang would compute this in 64 bits. Add the suffix `u` to the number."

    @property
    def token(self) -> str:
        return PREFIX + self.name


def explain(text: str) -> str:
    """The reason behind one of Slang's errors, if it is a refusal."""
    match = re.search(rf"{PREFIX}([A-Z_]*[A-Z])", text)
    return Refusal[match[1]].value if match else text


def refuse_layouts(outline: Outline, edited: list[str], packing: str) -> None:
    """Once matrices have their packing in `edited`. `packing` is that of the rest."""
    tokens = outline.tokens
    by_columns = set(_integer_matrices(outline, edited, packing))
    for item in outline.items if by_columns else ():
        for at in item.span if item.function else ():
            if tokens[at] in by_columns:
                edited[at] = Refusal.INTEGER_MATRIX.token
    for at, token in enumerate(tokens[:-3]):
        if token == "sizeof" and at + 1 in outline.partners:
            words = _spelled_out(outline, tokens[at + 2 : outline.partners[at + 1]])
            if _PLAIN_TYPE.fullmatch(tokens[at + 2]) and len(words) == 1:
                edited[at + 2] = edited[at + 2].replace("bool", "int")
            elif tokens[at + 2] not in outline.structs or any(
                re.match(r"bool|min1|double|\w+64_t", word) for word in words
            ):
                edited[at] = Refusal.SIZE.token
            edited[at] = edited[at].replace("sizeof", "(uint)sizeof")
        elif token in ("Load", "Store") and tokens[at + 1] == "<":
            words = _spelled_out(outline, [tokens[at + 2]])
            has_matrix = any(re.search(r"[2-4]x[2-4]$|^matrix$", word) for word in words)
            if has_matrix and (packing == "row_major" or "row_major" in words):
                edited[at + 2] = Refusal.RAW_MATRIX.token


def _integer_matrices(outline: Outline, edited: list[str], packing: str) -> Iterator[str]:
    """The names of those that may be in buffers, packed by columns."""
    tokens, aliases = outline.tokens, set[str]()
    for span, function in outline.items:
        is_private = function or {"static", "groupshared"} & {*outline.words(span[:2])}
        for at in () if is_private else span[:-2]:
            is_spelled_out = tokens[at] == "matrix" and tokens[at + 2] in ("int", "uint", "bool")
            if is_spelled_out or tokens[at] in aliases or _INTEGER_MATRIX.fullmatch(tokens[at]):
                own = edited[at] if "_major" in edited[at] else packing
                after = tokens[at + (8 if is_spelled_out else 1) : span.stop]
                name = next((word for word in after if word != ">"), "")  # as in Buffer<T> name
                if "column" in own and tokens[at - 1] != "row_major" and name.isidentifier():
                    if tokens[at - 1] == "typedef":
                        aliases.add(name)
                    else:
                        yield name


def _spelled_out(outline: Outline, words: list[str]) -> list[str]:
    """With the words of every struct that they name."""
    found = list(dict.fromkeys(words))
    for word in found:  # which grows
        if (body := outline.structs.get(word)) is not None:
            found += set(outline.tokens[body - 1 : outline.partners[body]]).difference(found)
    return found
