"""`out` and `inout` arguments, which Direct3D copies in and out and Slang passes by reference.

The two differ only where a function can reach its argument by another name. A function that may,
by the look of a call to it, works on copies. A needless copy changes no result, so doubt means one.
"""

import re
from collections.abc import Iterator
from functools import cache, cached_property
from itertools import combinations
from typing import NamedTuple

from assetkiln_shaders.hlsl import expressions
from assetkiln_shaders.hlsl.outline import Item, Outline, Variable
from assetkiln_shaders.hlsl.refusals import Refusal

REFERENCE = "__reference"  # after a parameter's name, once its copy has taken that

_WRITTEN = frozenset({"out", "inout"})
_NO_VALUE = re.compile(r"(Point|Line|Triangle)Stream|RayQuery")
_SWIZZLE = re.compile(r"[xyzw]{1,4}|[rgba]{1,4}|(_m?\d\d)+")


class _Function(NamedTuple):
    name: int
    body: int
    parameters: list[Variable]


def copy_arguments(outline: Outline, edited: list[str]) -> None:
    tokens, functions = outline.tokens, dict[str, list[_Function]]()
    if _WRITTEN.isdisjoint(tokens):
        return
    for function in _writers(outline):
        functions.setdefault(tokens[function.name], []).append(function)
    aliases, copying = _Aliases(outline), dict[int, _Function]()
    for at in [at for at, token in enumerate(tokens[:-1]) if token in functions]:
        if tokens[at + 1] == "(" and not expressions.follows_type(tokens, at):
            for function in functions[tokens[at]]:
                if aliases.in_call(at, function):
                    copying[function.name] = function
                    if _is_out_of_order(outline, at, function):
                        edited[at] = Refusal.OUT_OF_ORDER.token
    for function in copying.values():
        _work_on_copies(outline, edited, function)


def _writers(outline: Outline) -> Iterator[_Function]:
    """The functions and methods that have such a parameter."""
    tokens = outline.tokens
    marks = (at for at, token in enumerate(tokens) if token in _WRITTEN)
    for opener in sorted({expressions.enclosing(outline, at) for at in marks}):
        body = outline.partners.get(opener, len(tokens)) + 1
        body += 2 * (tokens[body : body + 1] == [":"])  # a semantic
        if body in outline.partners and tokens[opener] + tokens[body] == "({":
            parameters = outline.parameters(Item(range(opener, body), opener - 1))
            yield _Function(opener - 1, body, parameters)


def _is_written(outline: Outline, parameter: Variable) -> bool:
    words = outline.words(parameter.prefix)
    return not _WRITTEN.isdisjoint(words) and not any(map(_NO_VALUE.fullmatch, words))


def _is_out_of_order(outline: Outline, at: int, function: _Function) -> bool:
    """Slang writes a swizzled or converted argument back itself, after those to its right."""
    spans = expressions.arguments(outline, at + 1)
    written = [
        (outline.words(span), outline.tokens[parameter.prefix.stop - 1])
        for span, parameter in zip(spans, function.parameters, strict=False)
        if _is_written(outline, parameter)
    ]
    return len(spans) == len(function.parameters) and any(
        kind != later_kind
        if words == later
        else words[: len(later)] == later and words[-2] == "." and _SWIZZLE.fullmatch(words[-1])
        for (words, kind), (later, later_kind) in combinations(written, 2)
        if later
    )


def _work_on_copies(outline: Outline, edited: list[str], function: _Function) -> None:
    """They are written back from left to right, as DXC does, after the result is computed."""
    written = [each.name for each in function.parameters if _is_written(outline, each)]
    names = [edited[at] for at in written]
    copy_in = "".join(f" var {name} = {name}{REFERENCE};" for name in names)
    # Slang drops a plain assignment of what it read from the same place, though that has changed.
    store, start = f"__store{function.name}", expressions.declaration_start(outline, function.name)
    copy_out = "".join(f" {store}({name}{REFERENCE}, {name});" for name in names)
    edited[start] = f"void {store}<__T>(out __T to, __T from) {{ to = from; }} {edited[start]}"
    edited[function.body] += f"{copy_in} defer {{{copy_out} }}"
    for at in written:
        edited[at] += REFERENCE


class _Aliases:
    def __init__(self, outline: Outline):
        self._outline = outline
        self._seen_by = cache(self._words_reached)

    def in_call(self, at: int, function: _Function) -> bool:
        """Whether the call at a token may give a function two ways to one variable."""
        outline, tokens = self._outline, self._outline.tokens
        written, buffers = [], []
        spans = expressions.arguments(outline, at + 1)
        for span, parameter in zip(spans, function.parameters, strict=False):
            if _is_written(outline, parameter):
                written.append(self._path(span))
            elif any(word.startswith("RW") for word in outline.words(parameter.prefix)):
                buffers.append(self._path(span))
        if any(a[: len(b)] == b[: len(a)] for a, b in combinations(written + buffers, 2)):
            return True
        roots = {root for path in written for root in path[:1]}
        if tokens[at - 1] == ".":
            if roots & set(tokens[expressions.whole(outline, at).start : at]):
                return True
        elif self._is_method(function):  # called by another, whose members it shares
            return True
        shared = roots & self._globals
        return bool(shared) and not shared.isdisjoint(self._seen_by(tokens[at]))

    def _path(self, argument: range) -> list[str]:
        """Its variable and members, up to an index or a swizzle."""
        words = [word for word in self._outline.words(argument) if word not in ("(", ")")]
        while words[1:2] == ["::"]:
            del words[:2]
        path = words[:1]
        for dot, member in zip(words[1::2], words[2::2], strict=False):
            if dot != "." or _SWIZZLE.fullmatch(member):
                break
            path.append(member)
        return path

    def _is_method(self, function: _Function) -> bool:
        outline = self._outline
        outer = expressions.enclosing(outline, function.name)
        is_inside = outer >= 0 and outline.tokens[outer - 2] != "namespace"
        return is_inside or outline.tokens[function.name - 1] == "::"

    @cached_property
    def _globals(self) -> set[str]:
        """The names of the variables that outlive a call, among other words."""
        tokens, words = self._outline.tokens, set[str]()
        for span in (item.span for item in self._outline.items if item.function is None):
            if "static" in tokens[span.start + 1 : span.stop] or tokens[span.start] == "namespace":
                words.update(self._outline.words(span))
            else:
                words.update(tokens[at] for at in self._outline.level(span.start, span.stop))
        return words

    def _words_reached(self, name: str) -> set[str]:
        """The words of a function, of all that it calls, and of every method and namespace."""
        outline, words = self._outline, set[str]()
        for item in outline.needed_by({name}):
            if item.function is not None or ") {" in outline.texts[item]:
                words.update(outline.words(item.span))
        return words
