"""A number cast to a struct. `(Light)1` fills every member in Direct3D, and one in Slang."""

import re

from assetkiln_shaders.hlsl.outline import Outline

_SCALARS = ("float", "int", "uint", "bool")
_ZERO = re.compile(r"(0x)?[0.]+[fuFU]?")


def fill_struct(outline: Outline, edited: list[str], at: int) -> None:
    """If the `)` at a token ends such a cast, pass the number to a function that does the same."""
    tokens, struct = outline.tokens, outline.tokens[at - 1]
    if struct not in outline.structs or tokens[at - 2] != "(":
        return
    value = at + 1 + (tokens[at + 1] in ("-", "+"))
    if kind := _scalar_type(tokens, edited, value):
        body = _assignments(outline, edited, struct, "to")
        helper = f"{struct} __fill{at}({kind} number) {{ {struct} to; {body} return to; }} "
        start = next(item.span.start for item in outline.items if at in item.span)
        edited[start] = helper + edited[start]
        edited[at + 1] = f"__fill{at}({edited[at + 1]}"
        edited[value] += ")"


def _scalar_type(tokens: list[str], edited: list[str], at: int) -> str | None:
    """That of a literal other than zero, or of a scalar variable."""
    word = edited[at]
    if word == "true":
        return "bool"
    if word.isidentifier():
        before = (i - 1 for i in range(at - 1, 0, -1) if tokens[i] == tokens[at])
        kinds = (edited[i] for i in before if tokens[i].isidentifier() and tokens[i] != "return")
        kind = next(kinds, None)
        return kind if kind in _SCALARS else None
    if not re.match(r"\.?\d", word) or _ZERO.fullmatch(word):
        return None
    return "int" if word.isdigit() else "uint" if re.search("[xXuU]", word) else "float"


def _assignments(outline: Outline, edited: list[str], struct: str, owner: str) -> str:
    statements = []
    for member in outline.members(struct):
        if "static" in outline.words(member.prefix):
            continue
        target, loops, at = f"{owner}.{outline.tokens[member.name]}", "", member.name + 1
        while outline.tokens[at] == "[" and at in outline.partners:
            length = " ".join(edited[at + 1 : outline.partners[at]])
            loops += f"for (int i{at} = 0; i{at} < ({length}); i{at}++) "
            target, at = f"{target}[i{at}]", outline.partners[at] + 1
        inner = outline.struct_of(member)
        if inner and outline.structs[inner] < outline.structs[struct]:
            statements.append(f"{loops}{{ {_assignments(outline, edited, inner, target)} }}")
        else:
            statements.append(f"{loops}{target} = number;")
    return " ".join(statements)
