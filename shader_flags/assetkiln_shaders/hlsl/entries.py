"""Finding entry points where no rule names them.

A function's attributes say most about its stage, then its semantics, and names least.
"""

import posixpath
import re
from collections.abc import Callable
from typing import get_args

from msgspec import Struct

from assetkiln.errors import suggest
from assetkiln_shaders.hlsl import stages
from assetkiln_shaders.hlsl.outline import TECHNIQUES, Item, Outline
from assetkiln_shaders.settings import Stage
from assetkiln_shaders.text.tokens import CompileError

_MARKS: dict[str, Stage] = {stage: stage for stage in get_args(Stage)} | stages.BY_WORD
# As in `compile vs_4_0 Sky()`.
_COMPILED = re.compile(rf"\b({'|'.join(stages.BY_PREFIX)})_\d_\w+ (?:, )?(\w+) \( \)")
# Of an entry point, in text that cannot be outlined.
MENTION = re.compile(
    r"\[\s*(shader|numthreads)\s*\(|\b(.s_?)?main(_?.s)?\s*\(|\)\s*:\s*SV_|\btechnique", re.I
)


class Discovery(Struct):
    entries: dict[str, Stage]
    unsure: list[str] = []  # functions that must be entry points, but of no stage that is known
    included: list[str] = []  # entry points of includes, in a file that has its own


def discover(outline: Outline, path: str, is_own: Callable[[Item], bool]) -> Discovery:
    """`is_own` tells whether the file itself, and not an include, offers a function."""
    named = marked(outline) or _by_file_name(outline, path) or _in_techniques(outline)
    found, uncalled = Discovery(dict(named)), set(outline.uncalled())
    with_main = {stages.of_name(name) for name in outline.functions if "main" in name.lower()}
    for name, (first, *_) in outline.functions.items():
        item, usual = outline.functions[name][-1], name == "main" or stages.of_name(name)
        if name in named or not (usual or first in uncalled):
            continue
        by_attribute = stages.of_attributes(outline, item)
        is_certain = by_attribute or stages.own_semantic(outline, item)
        if not (is_certain or _looks_like_a_stage(outline, item)):
            continue
        stage = by_attribute
        if not stage and stages.takes_only_varyings(outline, item):
            stage = stages.of_results(outline, item) or stages.of_name(name)
        # One that is called is a helper if its stage has a `main`, as `VSCommon` is to `VSMain`.
        is_helper = first not in uncalled and not is_certain and (named or stage in with_main)
        if is_helper or (not is_own(item) and (named or not (usual or is_certain))):
            found.included += [name] * bool(usual or is_certain)
        elif stage:
            found.entries[name] = stage
        elif is_certain or usual:
            found.unsure.append(name)
    if not found.entries:
        exported = (i for i in outline.items if i.function and "export" in outline.words(i.span))
        found.entries = dict.fromkeys(map(outline.name, exported), "library")
    return found


def marked(outline: Outline) -> dict[str, Stage]:
    """The functions that have `[shader("...")]`. It reads tokens alone, so it suits Slang's too."""
    tokens, found = outline.tokens, {}
    for at in (at for at, token in enumerate(tokens[:-3]) if token.lower() == "shader"):
        if tokens[at - 1] == "[" and tokens[at + 1] == "(" and tokens[at + 2][0] == '"':
            word = tokens[at + 2].strip('"').lower()
            if word not in _MARKS:
                hint = suggest(word, get_args(Stage))
                raise CompileError(f'[shader("{word}")] names no stage. {hint}')
            openers = (i for i in outline.level(at - 1, len(tokens)) if tokens[i] == "(")
            found[tokens[next(openers, at) - 1]] = _MARKS[word]
    return found


def _by_file_name(outline: Outline, path: str) -> dict[str, Stage]:
    """The one function that a file such as `SkyPS.hlsl` is named for."""
    if (stage := stages.of_file(path)) is None:
        return {}
    prefix, stem = stages.PREFIXES[stage], posixpath.basename(path).split(".")[0].lower()
    spelled = {
        name.lower().replace("_", ""): items[-1] for name, items in outline.functions.items()
    }
    usual = ("main", prefix + "main", "main" + prefix, prefix)
    items = [spelled[name] for name in usual if name in spelled][:1]
    if not items:
        items = [item for item in outline.uncalled() if _looks_like_a_stage(outline, item)]
        items = [item for item in items if item == spelled.get(stem.replace("_", ""))] or items
    if len(items) != 1:
        return {}
    own = stages.of_attributes(outline, items[0]) or stages.of_results(outline, items[0])
    return {outline.name(items[0]): own or stage}


def _in_techniques(outline: Outline) -> dict[str, Stage]:
    passes = (text for text in outline.texts.values() if text.partition(" ")[0] in TECHNIQUES)
    return {
        name: stages.BY_PREFIX[prefix]
        for prefix, name in _COMPILED.findall(" ".join(passes))
        if name in outline.functions
    }


def _looks_like_a_stage(outline: Outline, function: Item) -> bool:
    """As opposed to a helper that happens to take or return a stage's struct."""
    if stages.of_attributes(outline, function) or stages.own_semantic(outline, function):
        return True
    reads, writes = (stages.semantics(outline, function, outputs=each) for each in (False, True))
    name = outline.name(function)
    returns_nothing = outline.tokens[(function.function or 0) - 1] == "void"
    if name == "main" or stages.of_name(name):
        return bool(writes or (reads and returns_nothing))
    return bool(reads and writes) and stages.takes_only_varyings(outline, function)
