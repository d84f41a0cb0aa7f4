"""What the name of a file or a function, and a function's own text, say of its stage."""

import posixpath
import re

from assetkiln_shaders.hlsl.outline import Item, Outline, Variable
from assetkiln_shaders.settings import Stage

PREFIXES: dict[Stage, str] = {
    "vertex": "vs",
    "pixel": "ps",
    "compute": "cs",
    "geometry": "gs",
    "hull": "hs",
    "domain": "ds",
    "mesh": "ms",
    "amplification": "as",
}
BY_PREFIX = {prefix: stage for stage, prefix in PREFIXES.items()}
BY_WORD: dict[str, Stage] = {
    **{stage: stage for stage in PREFIXES},
    "fragment": "pixel",
    "vert": "vertex",
    "frag": "pixel",
    "comp": "compute",
    "geom": "geometry",
    "tesc": "hull",
    "tese": "domain",
    "task": "amplification",
}
_SHORT, _UPPER = "|".join(BY_PREFIX), "|".join(BY_PREFIX).upper()
_FILE_NAMES = (
    rf"(?i)(?:^|[-_. ])({_SHORT}|vert|frag|comp|geom|tesc|tese|vertex|pixel|compute)$",  # blur.cs
    rf"({_UPPER})(?:_?\d+)?$",  # BlurCS, and BlurCS_16; but not "physics"
    rf"(?i)({'|'.join(BY_WORD)})_?shader$",  # PixelShader
    rf"(?i)^({_SHORT})_",  # cs_blur
    r"[a-z\d](VS|PS|CS|GS|HS|DS)_",  # objectPS_prepass
)
_FUNCTION_NAME = re.compile(
    rf"({_UPPER})(?:main|[A-Z_\d]\w*)?|\w*[a-z_\d]({_UPPER})"  # VS, PSMain and ShadowVS
    rf"|({_SHORT})(?:main|Main|_\w+)?|\w+_({_SHORT})"  # vs_main and main_vs
)
_BY_ATTRIBUTE: dict[str, Stage] = {  # the first that a function has decides
    "patchconstantfunc": "hull",
    "domain": "domain",
    "outputtopology": "mesh",
    "numthreads": "compute",
    "maxvertexcount": "geometry",
    "earlydepthstencil": "pixel",
}


def of_file(path: str) -> Stage | None:
    name = posixpath.basename(path)
    stem = re.sub(r"(?i)\.(hlsl|fx|slang)$", "", name)
    for pattern in _FILE_NAMES:
        if match := re.search(pattern, stem):
            return (BY_PREFIX | BY_WORD)[match[1].lower()]
    return None


def of_name(function: str) -> Stage | None:
    match = _FUNCTION_NAME.fullmatch(function)
    return BY_PREFIX[next(filter(None, match.groups())).lower()] if match else None


def of_attributes(outline: Outline, function: Item) -> Stage | None:
    attributes = outline.attributes(function)
    stage = next((stage for name, stage in _BY_ATTRIBUTE.items() if name in attributes), None)
    if stage == "compute" and "DispatchMesh" in outline.tokens:
        called = outline.needed_by({outline.name(function)})
        if any("DispatchMesh" in outline.words(item.span) for item in called):
            return "amplification"
    return stage


def of_results(outline: Outline, function: Item) -> Stage | None:
    written = " ".join(semantics(outline, function, outputs=True)).upper()
    if re.search(r"SV_(TARGET|DEPTH|COVERAGE)", written):
        return "pixel"
    return "vertex" if "SV_POSITION" in written else None


def own_semantic(outline: Outline, function: Item) -> str | None:
    after = outline.partners.get((function.function or 0) + 1, 0) + 1
    return outline.tokens[after + 1] if outline.tokens[after] == ":" else None


def semantics(outline: Outline, function: Item, *, outputs: bool) -> dict[str, list[str]]:
    """Those of a function's inputs or outputs, each with the words before its variable's name."""
    found: dict[str, list[str]] = {}
    structs: list[str] = []

    def add(variable: Variable) -> None:
        if variable.semantic:
            found[outline.tokens[variable.semantic]] = outline.words(variable.prefix)
        if (struct := outline.struct_of(variable)) and struct not in structs:
            structs.append(struct)

    if outputs:
        returned = outline.words(range(function.span.start, function.function or 0))
        structs += outline.structs.keys() & returned
        found |= dict.fromkeys(filter(None, [own_semantic(outline, function)]), returned)
    for parameter in outline.parameters(function):
        words = set(outline.words(parameter.prefix))
        is_stream = any(word.endswith("Stream") for word in words)
        if {"out", "inout"} & words if outputs else "out" not in words and not is_stream:
            add(parameter)
    for struct in structs:  # which grows
        for member in outline.members(struct):
            add(member)
    return found


def takes_only_varyings(outline: Outline, function: Item) -> bool:
    def is_varying(variable: Variable, within: frozenset[str] = frozenset()) -> bool:
        struct = outline.struct_of(variable)
        if variable.semantic or not struct or struct in within:
            return bool(variable.semantic)
        return any(is_varying(member, within | {struct}) for member in outline.members(struct))

    parameters = outline.parameters(function)
    return all(is_varying(each) for each in parameters if outline.tokens[each.name] != "void")
