"""The top level of a preprocessed shader: its functions, structs and other declarations.

This is no parser. It only matches brackets, and whatever it does not recognise is left for the
compiler to judge.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from assetkiln_shaders.hlsl.declarations import Declaration, classify
from assetkiln_shaders.text.tokens import PRAGMA

OPENERS, CLOSERS = frozenset("([{"), frozenset(")]}")
TECHNIQUES = frozenset({"technique", "technique10", "technique11"})
_SELF_ENDING = TECHNIQUES | {"cbuffer", "tbuffer", "namespace"}  # these need no semicolon


class Item(NamedTuple):
    """A top-level declaration."""

    span: range
    function: int | None  # where its name is, if it is a function


class Variable(NamedTuple):
    """A parameter, or a member of a struct."""

    span: range
    prefix: range  # its attributes, modifiers and type
    name: int
    semantic: int | None


class Outline:
    def __init__(self, tokens: list[str]):
        self.tokens = tokens
        self.partners = _match_brackets(tokens)
        self.items = list(self._items())
        self.functions: dict[str, list[Item]] = {}
        for item in self.items:
            if item.function is not None:
                self.functions.setdefault(tokens[item.function], []).append(item)

    def words(self, span: range) -> list[str]:
        return self.tokens[span.start : span.stop]

    def level(self, start: int, stop: int) -> Iterator[int]:
        """The positions in a range that are not inside brackets. A group counts as its opener."""
        while start < stop:
            yield start
            start = max(start, self.partners.get(start, start)) + 1

    def name(self, function: Item) -> str:
        return self.tokens[function.function or 0]

    def _items(self) -> Iterator[Item]:
        tokens, start = self.tokens, 0
        level: list[int] = []  # of the item so far
        for at in self.level(0, len(tokens)):
            token, opener = tokens[at], None
            if token == "{" and at in self.partners:
                opener = self._parameters_before(level)
                is_end = opener is not None or any(tokens[i] in _SELF_ENDING for i in level)
            else:
                is_end = token == ";" or token.startswith(PRAGMA)
            level.append(at)
            if is_end:
                stop = self.partners.get(at, at) + 1
                # An operator, a method or a specialization is not called by its name alone.
                before = tokens[max(start, opener - 2) : opener] if opener else []
                is_named = before[1:] and before[1].isidentifier() and before[0] not in ("::", ":")
                is_named = is_named and "operator" not in before
                yield Item(range(start, stop), opener - 1 if opener and is_named else None)
                start, level = stop, []
        if start < len(tokens):
            yield Item(range(start, len(tokens)), None)

    def _parameters_before(self, level: list[int]) -> int | None:
        """Where the parameters open, if these tokens end as the head of a function does."""
        match [self.tokens[at] for at in level[-3:]]:
            case [*_, "("]:
                return level[-1]
            case ["(", ":", _]:
                return level[-3]
        return None

    @cached_property
    def _mentions(self) -> dict[Item, set[str]]:
        """The functions that each item names, in quotes too, as `[patchconstantfunc]` does."""
        spellings = {spelling: name for name in self.functions for spelling in (name, f'"{name}"')}
        return {
            item: {spellings[word] for word in spellings.keys() & self.words(item.span)}
            for item in self.items
        }

    @cached_property
    def _always_reached(self) -> set[str]:
        return set().union(*(self._mentions[item] for item in self.items if item.function is None))

    def reached_from(self, names: set[str]) -> set[str]:
        """These functions, those that declarations name, and all that any of them call."""
        pending, reached = names | self._always_reached, set()
        while pending:
            reached.add(name := pending.pop())
            for item in self.functions.get(name, ()):
                pending |= self._mentions[item] - reached
        return reached

    def uncalled(self) -> list[Item]:
        """The functions that nothing else names."""
        named = (self._mentions[item] - {self.tokens[item.function or 0]} for item in self.items)
        called = set[str]().union(*named)
        return [items[0] for name, items in self.functions.items() if name not in called]

    def keeping(self, names: set[str]) -> list[Item]:
        """The declarations, and these functions."""
        return [i for i in self.items if i.function is None or self.tokens[i.function] in names]

    def needed_by(self, names: set[str]) -> list[Item]:
        return self.keeping(self.reached_from(names))

    @cached_property
    def texts(self) -> dict[Item, str]:
        return {item: " ".join(self.words(item.span)) for item in self.items}

    @cached_property
    def _declarations(self) -> dict[Item, Declaration]:
        return {
            item: classify(text, " ".join(self.tokens[at] for at in outermost))
            for item, text in self.texts.items()
            if item.function is None
            for outermost in [self.level(item.span.start, item.span.stop)]
        }

    @cached_property
    def is_independent(self) -> bool:
        """Whether it means the same beside other texts, and without the resources it ignores."""
        return all(declaration.is_independent for declaration in self._declarations.values())

    def essence(self, entry: str) -> str:
        """The text that decides an entry point's code."""
        items = self.needed_by({entry})
        optional = {
            item: declaration.names
            for item, declaration in self._declarations.items()
            if declaration.names and (self.is_independent or not declaration.is_resource)
        }
        used: set[str] = set()
        added = [item for item in items if item not in optional]
        while added:
            used.update(*(self.words(item.span) for item in added))
            added = [item for item, names in optional.items() if not names.isdisjoint(used)]
            for item in added:
                del optional[item]
        kept = (self.texts[item] for item in items if item not in optional)
        return " ".join(text for text in kept if text != ";")

    def attributes(self, function: Item) -> set[str]:
        """The names of a function's attributes, in lower case."""
        assert function.function is not None
        return {
            self.tokens[at + 1].lower()
            for opener in self.level(function.span.start, function.function)
            if self.tokens[opener] == "[" and opener in self.partners
            for at in (opener, *self.level(opener + 1, self.partners[opener]))
            if at == opener or self.tokens[at] == ","
        }

    def parameters(self, function: Item) -> list[Variable]:
        assert function.function is not None
        return self._fields(function.function + 1, ",")

    @cached_property
    def structs(self) -> dict[str, int]:
        """Where the body of each struct opens, by name and by typedef."""
        tokens, found = self.tokens, dict[str, int]()
        for at in (at for at, token in enumerate(tokens) if token in ("struct", "typedef")):
            rest = list(
                takewhile(lambda i: tokens[i] not in ";()=", self.level(at + 1, len(tokens)))
            )
            body = next((i for i in rest if tokens[i] == "{" and i in self.partners), None)
            if tokens[at] == "struct" and body:
                found[tokens[at + 1]] = body
            elif len(rest) > 1 and (body := body or found.get(tokens[rest[-2]])):
                found[tokens[rest[-1]]] = body
        return found

    def base_of(self, struct: str) -> str | None:
        body = self.structs[struct]
        base = self.tokens[body - 1]
        return (
            base if self.tokens[body - 2] == ":" and self.structs.get(base, body) < body else None
        )

    def members(self, struct: str) -> list[Variable]:
        base = self.base_of(struct)
        return (self.members(base) if base else []) + self._fields(self.structs[struct], ";")

    def struct_of(self, field: Variable) -> str | None:
        return next((word for word in self.words(field.prefix) if word in self.structs), None)

    def _fields(self, opener: int, separator: str) -> list[Variable]:
        tokens, fields = self.tokens, []
        start, closer = opener + 1, self.partners.get(opener, opener)
        prefix, name, semantic, angles = None, None, None, 0
        for at in (*self.level(start, closer), closer):
            token = tokens[at]
            angles += (token == "<") - (token == ">")
            if token == "{" and separator == ";":  # a method
                start, prefix, name, semantic = self.partners.get(at, at) + 1, None, None, None
            elif at == closer or (token in ",;" and not angles):
                if name is not None:
                    prefix = prefix or range(start, name)  # `float a, b;` shares one
                    fields.append(Variable(range(start, at), prefix, name, semantic))
                start, name, semantic = at + 1, None, None
                prefix = None if token == separator else prefix
            elif tokens[at - 1] == ":":
                semantic = semantic or at
            elif token.isidentifier() and semantic is None:
                name = at
        return fields


def _match_brackets(tokens: list[str]) -> dict[int, int]:
    partners, open_at = {}, []
    for at, token in enumerate(tokens):
        if token in OPENERS:
            open_at.append(at)
        elif token in CLOSERS and open_at:
            partners[at] = opener = open_at.pop()
            partners[opener] = at
    return partners
