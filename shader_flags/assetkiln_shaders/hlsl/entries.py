"""Finding entry points where no rule names them."""

import posixpath
import re
from typing import cast, get_args

from assetkiln_shaders.hlsl.outline import Item, Outline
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
)
MENTION = re.compile(r"\[\s*(shader|numthreads)\s*\(|\bmain\s*\(", re.I)  # of an entry point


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
    """The functions with a `[shader]` attribute, or else the one that the file's name implies."""
    declared = declared_stages(outline).items()
    found = {name: cast(Stage, stage) for name, stage in declared if stage in get_args(Stage)}
    if found:
        return found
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


def _has_semantics(outline: Outline, function: Item) -> bool:
    fields = outline.parameters(function)
    structs = outline.structs.keys() & outline.words(
        range(function.span.start, function.function or 0)
    )
    fields += [member for struct in structs for member in outline.members(struct)]
    after = outline.partners.get((function.function or 0) + 1, 0) + 1
    return outline.tokens[after] == ":" or any(field.semantic for field in fields)


def _has_threads(outline: Outline, name: str) -> bool:
    return any("numthreads" in outline.attributes(item) for item in outline.functions.get(name, ()))
