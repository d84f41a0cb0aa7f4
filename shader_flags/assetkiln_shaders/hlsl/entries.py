"""Finding entry points where no rule names them."""

import posixpath
import re
from typing import cast, get_args

from assetkiln_shaders.hlsl.outline import TECHNIQUES, Item, Outline, Variable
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
_SHORT = {prefix: stage for stage, prefix in PREFIXES.items()}
_LONG: dict[str, Stage] = {
    **{stage: stage for stage in PREFIXES},
    "fragment": "pixel",
    "vert": "vertex",
    "frag": "pixel",
    "comp": "compute",
    "geom": "geometry",
}
_ANY_SHORT, _ANY_LONG = "|".join(_SHORT), "|".join(_LONG)
_FILE_NAMES = (
    rf"(?i)(?:^|[-_. ])({_ANY_SHORT}|vert|frag|comp|geom|vertex|pixel|compute)$",  # blur.cs
    rf"({_ANY_SHORT.upper()})(?:_?\d+)?$",  # BlurCS, and BlurCS_16; but not "physics"
    rf"(?i)({_ANY_LONG})_?shader$",  # PixelShader
    rf"(?i)^({_ANY_SHORT})_",  # cs_blur
    r"[a-z\d](VS|PS|CS|GS|HS|DS)_",  # objectPS_prepass
)
_UPPER = _ANY_SHORT.upper()
_FUNCTION_NAME = re.compile(
    rf"({_UPPER})(?:main|[A-Z_\d]\w*)?|\w*[a-z_\d]({_UPPER})"  # VS, PSMain and ShadowVS
    rf"|({_ANY_SHORT})(?:main|Main|_\w+)?|\w+_({_ANY_SHORT})"  # vs_main and main_vs
)
_COMPILED = re.compile(rf"\b({_ANY_SHORT})_\d_\w+ (?:, )?(\w+) \( \)")  # compile vs_4_0 Sky()
# Of an entry point, in text that does not preprocess.
MENTION = re.compile(
    r"\[\s*(shader|numthreads)\s*\(|\b(.s_?)?main(_?.s)?\s*\(|\)\s*:\s*SV_|\btechnique", re.I
)


def stage_in_name(path: str) -> Stage | None:
    stem = posixpath.splitext(posixpath.basename(path))[0]
    for pattern in _FILE_NAMES:
        if match := re.search(pattern, stem):
            return (_SHORT | _LONG)[match[1].lower()]
    return None


def declared_stages(outline: Outline) -> dict[str, str]:
    """What `[shader("...")]` says of each function, including stages that are not supported."""
    return {
        name: _LONG.get(stage := arguments[0].strip('"').lower(), stage)
        for name, items in outline.functions.items()
        for item in items
        if (arguments := outline.attributes(item).get("shader"))
    }


def discover(outline: Outline, path: str) -> dict[str, Stage]:
    """From the first of these that gives any: attributes, the file's name, effects, usual names."""
    declared = declared_stages(outline).items()
    found = {name: cast(Stage, stage) for name, stage in declared if stage in get_args(Stage)}
    return found or _by_file_name(outline, path) or _in_techniques(outline) or _by_name(outline)


def _by_file_name(outline: Outline, path: str) -> dict[str, Stage]:
    stage = stage_in_name(path)
    if stage not in ("mesh", "amplification") and _has_threads(outline, "main"):
        return {"main": "compute"}
    if stage is None:
        return {}
    prefix, stem = PREFIXES[stage], posixpath.basename(path).split(".")[0].lower()
    spelled = {name.lower().replace("_", ""): name for name in outline.functions}
    for usual in ("main", prefix + "main", "main" + prefix, prefix, stem.replace("_", "")):
        if usual in spelled:
            return {spelled[usual]: stage}
    if stage == "compute":
        return {name: stage for name in outline.functions if _has_threads(outline, name)}
    likely = [item for item in outline.uncalled() if _has_semantics(outline, item)]
    return {outline.tokens[likely[0].function or 0]: stage} if len(likely) == 1 else {}


def _in_techniques(outline: Outline) -> dict[str, Stage]:
    passes = (text for text in outline.texts.values() if text.partition(" ")[0] in TECHNIQUES)
    return {
        name: _SHORT[prefix]
        for prefix, name in _COMPILED.findall(" ".join(passes))
        if name in outline.functions
    }


def _by_name(outline: Outline) -> dict[str, Stage]:
    found: dict[str, Stage] = {}
    for item in outline.uncalled():
        name = outline.tokens[item.function or 0]
        match = _FUNCTION_NAME.fullmatch(name)
        stage = _SHORT[next(filter(None, match.groups())).lower()] if match else None
        if _has_threads(outline, name):
            found[name] = stage if stage in ("mesh", "amplification") else "compute"
        elif _has_semantics(outline, item) and _takes_only_varyings(outline, item):
            stage = _stage_of_main(outline, item) if name == "main" else stage
            if stage:
                found[name] = stage
    return found


def _stage_of_main(outline: Outline, function: Item) -> Stage | None:
    if "maxvertexcount" in outline.attributes(function):
        return "geometry"
    written = " ".join(_results(outline, function)).upper()
    if re.search(r"SV_(TARGET|DEPTH)", written):
        return "pixel"
    return "vertex" if "SV_POSITION" in written and not outline.attributes(function) else None


def unclaimed(outline: Outline) -> list[str]:
    """The functions that can be nothing but entry points, by their semantics."""
    return [
        name
        for name, (*_, item) in outline.functions.items()
        if _own_semantic(outline, item) or (name == "main" and _has_semantics(outline, item))
    ]


def _own_semantic(outline: Outline, function: Item) -> str | None:
    after = outline.partners.get((function.function or 0) + 1, 0) + 1
    return outline.tokens[after + 1] if outline.tokens[after] == ":" else None


def _results(outline: Outline, function: Item) -> list[str]:
    """The semantics of what a function returns, and of its `out` parameters."""
    fields = [f for f in outline.parameters(function) if "out" in outline.words(f.prefix)]
    returned = outline.words(range(function.span.start, function.function or 0))
    structs = [*(outline.structs.keys() & returned), *filter(None, map(outline.struct_of, fields))]
    fields += [member for struct in structs for member in outline.members(struct)]
    semantics = [outline.tokens[field.semantic] for field in fields if field.semantic]
    return [*semantics, *filter(None, [_own_semantic(outline, function)])]


def _has_semantics(outline: Outline, function: Item) -> bool:
    parameters = outline.parameters(function)
    return bool(_results(outline, function)) or any(_is_varying(outline, f) for f in parameters)


def _takes_only_varyings(outline: Outline, function: Item) -> bool:
    parameters = (f for f in outline.parameters(function) if outline.tokens[f.name] != "void")
    return all(_is_varying(outline, field) for field in parameters)


def _is_varying(outline: Outline, field: Variable) -> bool:
    struct = outline.struct_of(field)
    return any(each.semantic for each in (field, *(outline.members(struct) if struct else ())))


def _has_threads(outline: Outline, name: str) -> bool:
    return any("numthreads" in outline.attributes(item) for item in outline.functions.get(name, ()))
