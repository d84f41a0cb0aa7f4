"""Direct3D's HLSL, in the spellings that Slang takes and with the meaning that Direct3D gives.

An edit replaces a token with any text, or with none, so every token keeps its position and an
error still leads back to the user's file.
"""

import re
from collections.abc import Container
from functools import cache
from itertools import takewhile

from assetkiln_shaders.hlsl.copies import copy_arguments
from assetkiln_shaders.hlsl.expressions import (
    after_cast,
    declaration_start,
    enclosing,
    follows_type,
)
from assetkiln_shaders.hlsl.fill import fill_casts
from assetkiln_shaders.hlsl.intrinsics import may_be_intrinsic
from assetkiln_shaders.hlsl.outline import TECHNIQUES, Item, Outline, Variable
from assetkiln_shaders.hlsl.refusals import Refusal
from assetkiln_shaders.text.tokens import PRAGMA

OWN = "__own"  # after the name of a function that may be one of Slang's too

# Unless 16-bit types are switched on, `half` takes 32 bits in Direct3D, in buffers too.
_SCALARS = {
    "half": "float",
    "min16float": "float",
    "min10float": "float",
    "min16int": "int",
    "min12int": "int",
    "min16uint": "uint",
    "dword": "uint",
    "DWORD": "uint",
}
_TYPE = re.compile(rf"({'|'.join(_SCALARS)})([1-4](?:x[1-4])?)?")
_HALF_LITERAL = re.compile(r"[\d.]+(?:[eE][-+]?\d+)?[hH]")
_ATTRIBUTES = re.compile(
    r"numthreads|earlydepthstencil|shader|unroll|loop|branch|flatten|maxvertexcount|instance"
    r"|outputtopology|outputcontrolpoints|domain|partitioning|patchconstantfunc"
)
_INTERPOLATIONS = ("linear", "nointerpolation", "noperspective", "centroid", "sample")
_SAMPLERS = frozenset({"SamplerState", "SamplerComparisonState", "sampler"})
_EFFECT_STATE = frozenset({"BlendState", "DepthStencilState", "RasterizerState"})


def respell(outline: Outline, *, is_2021: bool = True, has_16bit_types: bool = False) -> list[str]:
    """The edits that hold for every entry point."""
    tokens = outline.tokens
    edited = [_respell_word(token, has_16bit_types) for token in tokens]
    for at, token in enumerate(tokens[:-2]):
        if edit := _IN_CONTEXT.get(token):
            edit(outline, edited, at)
        elif token == "for" and not is_2021:
            _loop(outline, edited, at)
    for item in outline.items:
        _drop_effect_syntax(outline, edited, item)
        _free_type_name(outline, edited, item)
    for struct in outline.structs:
        _inherit_varyings(outline, edited, struct)
    fill_casts(outline, edited)
    copy_arguments(outline, edited)
    return edited


@cache
def _respell_word(word: str, has_16bit_types: bool) -> str:
    if match := _TYPE.fullmatch(word):
        wide = _SCALARS[match[1]]
        is_narrow = has_16bit_types and match[1].lower() != "dword"
        return (f"{wide}16_t" if is_narrow else wide) + (match[2] or "")
    if _HALF_LITERAL.fullmatch(word) and not has_16bit_types:
        return word[:-1] + "f"
    return "" if word.startswith(PRAGMA) else word


def _sampler(outline: Outline, edited: list[str], at: int) -> None:
    if outline.tokens[at + 1].isidentifier():
        edited[at] = "SamplerState"


def _unsigned(outline: Outline, edited: list[str], at: int) -> None:
    if re.fullmatch(r"int[1-4x]*", outline.tokens[at + 1]):
        edited[at : at + 2] = "", "u" + outline.tokens[at + 1]
    else:
        edited[at] = "uint"


def _register(outline: Outline, edited: list[str], at: int) -> None:
    if outline.tokens[at + 1] == "(":
        for inside in range(at + 2, outline.partners.get(at + 1, at)):
            edited[inside] = edited[inside].lower()


def _attribute(outline: Outline, edited: list[str], at: int) -> None:
    """Direct3D ignores their case, and Slang ignores those that it does not know."""
    name, before = outline.tokens[at + 1].lower(), outline.tokens[at - 1] if at else ";"
    if _ATTRIBUTES.fullmatch(name) and before in (";", "{", "}", "]", ")", "else"):
        edited[at + 1] = name


def _buffer(outline: Outline, edited: list[str], at: int) -> None:
    if outline.tokens[at + 1].isidentifier():
        edited[at] += "<float4>"


def _static(outline: Outline, edited: list[str], at: int) -> None:
    """It starts as zero. Slang's -zero-initialize would also clear every local array."""
    tokens = outline.tokens
    level = list(takewhile(lambda i: tokens[i] != ";", outline.level(at, len(tokens) - 1)))
    words = [tokens[i] for i in level]
    head = " ".join(takewhile(lambda word: word != "=", words))
    if re.search(r"[(]|groupshared|Texture|Buffer|[sS]ampler|Ray", head):
        return
    if words[1:2] != ["const"] and enclosing(outline, at) not in outline.structs.values():
        has_value, angles = False, 0
        for here in (*level, outline.partners.get(level[-1], level[-1]) + 1):
            has_value |= tokens[here] == "="
            angles += 0 if has_value else (tokens[here] == "<") - (tokens[here] == ">")
            if tokens[here] in ",;" and not angles:
                edited[here - 1] += " = {}" * (not has_value)
                has_value = False


def _declarator(outline: Outline, edited: list[str], at: int) -> None:
    """To Slang, a line that ends with a struct's brace ends its declaration."""
    before = outline.tokens[max(outline.partners.get(at, 0) - 4, 0) : outline.partners.get(at, 0)]
    if "struct" in before and ")" not in before and outline.tokens[at + 1].isidentifier():
        edited[at : at + 2] = "", f"}} {edited[at + 1]}"


def _single_turn(outline: Outline, edited: list[str], at: int) -> None:
    closer = outline.partners.get(at + 1, at)
    if outline.tokens[closer + 3 : closer + 5] in (["false", ")"], ["0", ")"]):
        for here in range(at, closer):
            if outline.tokens[here] == "continue":
                edited[here] = Refusal.SINGLE_TURN.token


def _negation(outline: Outline, edited: list[str], at: int) -> None:
    """`~` gives an integer and `!` a `bool` in Direct3D. In Slang they keep the operand's type."""
    operand = after_cast(outline, at)
    is_cut_short = outline.tokens[operand.stop - 1 : operand.stop + 1] == ["Load", "<"]
    if operand and not is_cut_short and not outline.tokens[at + 1][0].isdigit():
        edited[at] = "~(0 |" if outline.tokens[at] == "~" else "(false =="
        edited[operand.stop - 1] += ")"


def _distance_vector(outline: Outline, edited: list[str], at: int) -> None:
    """Slang's own `dst` crashes it."""
    if outline.tokens[at + 1] == "(" and "dst" not in outline.functions:
        start, edited[at] = declaration_start(outline, at), f"__dst{at}"
        body = "{ return float4(1, a.y * b.y, a.z, b.w); }"
        edited[start] = f"float4 __dst{at}(float4 a, float4 b) {body} {edited[start]}"


def _loop(outline: Outline, edited: list[str], at: int) -> None:
    """Before HLSL 2021, a loop's variable lives on to the end of the block.

    Slang finds two of one name ambiguous, so each is renamed for as long as it is the latest.
    """
    tokens = outline.tokens
    block = enclosing(outline, at)
    header = list(outline.level(at + 2, outline.partners.get(at + 1, at)))
    start = list(takewhile(lambda here: tokens[here] != ";", header))
    if block not in outline.partners or len(start) < 2:
        return
    if not (tokens[at + 2].isidentifier() and tokens[at + 3].isidentifier()):
        return
    declared = (i for i in start[1:] if tokens[i - 1] == "," or follows_type(tokens, i))
    names = [tokens[i] for i in declared if tokens[i + 1] in ("=", ",", ";")]
    for name in names:
        suffix = f"__loop{tokens[block:at].count('for')}"
        for here in range(at + 3, outline.partners[block]):
            if tokens[here] == name and tokens[here - 1] != ".":
                is_later = here > start[-1] and follows_type(tokens, here)
                if is_later and enclosing(outline, here) == block:
                    break
                edited[here] = name + suffix


def _interpolation(outline: Outline, edited: list[str], at: int) -> None:
    """Slang takes one modifier. Linking decorates the variable with all that were written."""
    first, second, third = outline.tokens[at : at + 3]
    if second in _INTERPOLATIONS and third.isidentifier():
        edited[at + (first != "linear")] = ""


_IN_CONTEXT = {
    **dict.fromkeys(_INTERPOLATIONS, _interpolation),
    "~": _negation,
    "!": _negation,
    "static": _static,
    "}": _declarator,
    "do": _single_turn,
    "dst": _distance_vector,
    "Buffer": _buffer,
    "RWBuffer": _buffer,
    "sampler": _sampler,
    "unsigned": _unsigned,
    "register": _register,
    "packoffset": _register,
    "[": _attribute,
}


def _drop_effect_syntax(outline: Outline, edited: list[str], item: Item) -> None:
    """Techniques and state blocks are for the Effects library, and no part of any stage."""
    tokens, span = outline.tokens, item.span
    first = tokens[span.start]
    if first in TECHNIQUES | _EFFECT_STATE | _SAMPLERS and item.function is None:
        body = next((at for at in span if tokens[at] == "{"), None)
        if body in outline.partners:
            start = body if first in _SAMPLERS else span.start
            for at in range(start, outline.partners[body] + 1):
                edited[at] = ""


def _free_type_name(outline: Outline, edited: list[str], item: Item) -> None:
    """In `ConstantBuffer<Scene> Scene`, Slang will not let the variable hide the type."""
    tokens = outline.tokens
    match outline.words(item.span[:5]):
        case [_, "<", struct, ">", name] if struct == name:
            for at in range(1, item.span.start + 3):
                if tokens[at] == name and tokens[at - 1] != ".":
                    edited[at] += "_Type"


def _inherit_varyings(outline: Outline, edited: list[str], struct: str) -> None:
    """Slang crashes on an input that has a base, so the base's members are written into it."""
    body, base = outline.structs[struct], outline.base_of(struct)
    if base and edited[body - 1] and any(member.semantic for member in outline.members(struct)):
        opener = outline.structs[base]
        edited[body - 2 : body + 1] = "", "", " ".join(edited[opener : outline.partners[opener]])


def set_helpers_apart(outline: Outline, edited: list[str], entries: Container[str]) -> None:
    """Slang prefers its own `fract` to the user's, and crashes on a helper's `[numthreads]`."""
    tokens = outline.tokens
    helpers = [name for name in outline.functions if name not in entries]
    clashing = {name for name in helpers if name[0].islower() and not may_be_intrinsic(name)}
    for at, token in enumerate(tokens[:-1]):
        if token in clashing and tokens[at + 1] == "(":
            edited[at] = re.sub(rf"\b{token}$", token + OWN, edited[at])
    for item in (item for name in helpers for item in outline.functions[name]):
        for at in outline.level(item.span.start, item.function or 0):
            if tokens[at] == "[" and tokens[at + 1].lower() in ("numthreads", "shader"):
                stop = outline.partners[at] + 1
                edited[at:stop] = [edited[at].removesuffix("["), *[""] * (stop - at - 1)]


def free_position_input(outline: Outline, edited: list[str], entry: Item) -> None:
    """A vertex input may be named `SV_Position`, which to Slang is only ever the system value.

    The parameter or its struct may be an output as well, so the input arrives in a twin, as
    `POSITION`, and is copied over.
    """
    tokens = outline.tokens
    for parameter in outline.parameters(entry):
        words, struct = outline.words(parameter.prefix), outline.struct_of(parameter)
        members = outline.members(struct) if struct else [parameter]
        is_input = "out" not in words or "in" in words
        if not (is_input and any(_is_position(outline, member) for member in members)):
            continue
        name = tokens[parameter.name]
        kind = edited[parameter.prefix.stop - 1]
        if struct:
            twin_type = f"{tokens[entry.function or 0]}_{name}"
            twin = f"{twin_type} {name}_input"
            fields = [f".{tokens[member.name]}" for member in members]
            declaration = f"struct {twin_type} {{ {_twin_members(outline, edited, members)} }}; "
            edited[entry.span.start] = declaration + edited[entry.span.start]
        else:
            twin, fields = f"{kind} {name}_input : POSITION", [""]
        start = " ".join(f"{name}{field} = {name}_input{field};" for field in fields)
        if {"out", "inout"} & set(words):
            edited[parameter.prefix.start : parameter.name] = [""] * len(words)
            edited[parameter.name] = f"{twin}, out {kind} {name}"
        else:
            edited[parameter.span.start : parameter.span.stop] = [""] * len(parameter.span)
            edited[parameter.name] = twin
            start = f"{kind} {name}; {start}"
        edited[outline.partners[entry.span.stop - 1]] += f" {start}"


def _is_position(outline: Outline, field: Variable) -> bool:
    semantic = "" if field.semantic is None else outline.tokens[field.semantic].upper()
    return semantic in ("SV_POSITION", "SV_POSITION0")


def _twin_members(outline: Outline, edited: list[str], members: list[Variable]) -> str:
    return " ".join(
        "POSITION" if at == member.semantic and _is_position(outline, member) else edited[at]
        for member in members
        for at in range(member.span.start, member.span.stop + 1)
    )
