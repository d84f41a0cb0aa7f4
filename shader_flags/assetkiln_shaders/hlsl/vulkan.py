"""Respellings that only SPIR-V needs: what a Direct3D view supplies, a module must declare."""

import re

from assetkiln_shaders.hlsl.outline import Item, Outline
from assetkiln_shaders.locations import BINDINGS, COUNTER_SHIFT

_ATOMIC_FORMATS = {"uint": "r32ui", "int": "r32i"}
_COUNTING = {"IncrementCounter": "__increment", "DecrementCounter": "__decrement"}
_COUNTER = (
    "[[vk::binding({binding}, {space})]] RWStructuredBuffer<int> {name}_counter; "
    "uint __increment_{name}() {{ int n; InterlockedAdd({name}_counter[0], 1, n); return n; }} "
    "uint __decrement_{name}() {{ int n; InterlockedAdd({name}_counter[0], -1, n); return n - 1; }}"
)
_BINDING = re.compile(
    r"vk ?:: ?binding ?\( ?(\d+)u?(?: ?, ?(\d+)u?)? ?\) ?\] ?\]"
    r"[^;{]*?(\w+) ?(?:\[ [^][]*\] ?)*(?::(?!:)|[;{])"  # on to the name that is declared
)


def respell_for_vulkan(outline: Outline, edited: list[str]) -> None:
    tokens = outline.tokens
    atomic = {tokens[at + 2] for at, word in enumerate(tokens[:-2]) if word[:11] == "Interlocked"}
    calls = [at for at, word in enumerate(tokens) if word in _COUNTING and tokens[at - 1] == "."]
    for item in outline.items if atomic or calls else ():
        if item.function is None:
            text = " ".join(edited[item.span.start : item.span.stop])
            _give_format(edited, item, text, atomic)
            _give_counter(outline, edited, item, text, calls)


def explicit_bindings(outline: Outline, tokens: list[str]) -> dict[str, tuple[int, int]]:
    """Each `[[vk::binding]]`, by name. Slang overrides them once registers are shifted."""
    texts = (" ".join(tokens[span.start : span.stop]) for span, name in outline.items if not name)
    return {
        match[3]: (int(match[1]), int(match[2] or 0))
        for text in texts
        for match in _BINDING.finditer(text)
    }


def _give_format(edited: list[str], item: Item, text: str, atomic: set[str]) -> None:
    """Atomics need an image's format, which in Direct3D can only be one 32-bit integer."""
    match = re.search(r"\bRW(?:Texture\w+|Buffer) < (u?int) > (\w+)", text)
    if match and match[2] in atomic and "format" not in text[: match.start()]:
        attribute = f'[[vk::image_format("{_ATOMIC_FORMATS[match[1]]}")]] '
        edited[item.span.start] = attribute + edited[item.span.start]


def _give_counter(
    outline: Outline, edited: list[str], item: Item, text: str, calls: list[int]
) -> None:
    """Slang has no `IncrementCounter` for SPIR-V, so the counter becomes a buffer of its own."""
    match = re.search(r"RWStructuredBuffer .* (\w+) : register \( u(\d+)(?: , space(\d+))?", text)
    if match is None:
        return
    name, binding = match[1], BINDINGS["u"] + COUNTER_SHIFT + int(match[2])
    if own := [at for at in calls if outline.tokens[at - 2] == name]:
        edited[item.span.stop - 1] += _COUNTER.format(
            name=name, binding=binding, space=match[3] or 0
        )
    for at in own:
        edited[at - 2 : at + 1] = f"{_COUNTING[outline.tokens[at]]}_{name}", "", ""


def pass_instance_id(outline: Outline, edited: list[str], vertex_entries: list[Item]) -> None:
    """`SV_InstanceID` is a system value only on its way into the vertex stage."""
    inputs = [
        member.semantic
        for entry in vertex_entries
        for parameter in outline.parameters(entry)
        if "out" not in outline.words(parameter.prefix)
        for struct in [outline.struct_of(parameter)]
        for member in (outline.members(struct) if struct else [parameter])
    ]
    for at, token in enumerate(outline.tokens):
        if token[:1] in "Ss" and token.upper() == "SV_INSTANCEID" and at not in inputs:
            edited[at] = "INSTANCEID"
