"""A number cast to a struct or an array. `(Light)1` fills it in Direct3D, and one member in Slang.

Only the compiler knows an operand's type, so the operand goes through overloads: one for each type
of number, which fills, and one that leaves anything else to the cast.
"""

import re
from functools import cached_property

from assetkiln_shaders.hlsl import expressions
from assetkiln_shaders.hlsl.outline import Outline
from assetkiln_shaders.hlsl.refusals import Refusal

_UNSEEN = Refusal.UNSEEN_STRUCT.token
_USUAL = ("float", "int", "uint", "bool")
_RARE = ("double", "float16_t", "int16_t", "uint16_t", "int64_t", "uint64_t")
_SINGLES = {"1": "[0]", "1x1": "[0][0]"}  # a `float1` is a number too
_ZERO = re.compile(r"(0x)?[0.]+[fuFU]?")
_STARTS_OPERAND = re.compile(r"[\w(!~]|\.\d|(\+\+?|--?)$")
_TYPE = re.compile(r"(unsigned )?(\w+ :: )*\w+( < [\w ,]+ >)?( \[)*")  # a `[` stands for its group
_MATRIX = re.compile(r"\b([a-z]+)[1-4]x[1-4]$|\bmatrix(?:$| < (\w+))")


def fill_casts(outline: Outline, edited: list[str]) -> None:
    tokens, filler = outline.tokens, _Filler(outline, edited)
    ends = {"]", *outline.structs, *filler.typedefs}
    for opener, closer in outline.partners.items():
        if tokens[closer] == ")" and tokens[closer - 1] in ends:
            filler.fill(opener, closer)


class _Filler:
    def __init__(self, outline: Outline, edited: list[str]):
        self._outline, self._edited = outline, edited
        self._helpers: dict[tuple[int, str], str] = {}  # by declaration and type

    @cached_property
    def typedefs(self) -> dict[str, range]:
        """The type that each name stands for. The name follows it, and then an array's lengths."""
        tokens, found = self._outline.tokens, dict[str, range]()
        for at in [at for at, token in enumerate(tokens) if token == "typedef"]:
            for name in self._outline.level(at + 2, len(tokens) - 1):
                if tokens[name] == ";":
                    break
                if tokens[name].isidentifier() and tokens[name + 1] in ("[", ";"):
                    found[tokens[name]] = range(at + 1, name)
        return found

    def fill(self, opener: int, closer: int) -> None:
        """If these brackets are such a cast, pass its operand through the overloads."""
        outline, edited = self._outline, self._edited
        kind = self._cast_type(opener, closer)
        if not kind:
            return
        operand = expressions.aggregate_operand(outline, closer)
        if _ZERO.fullmatch("".join(outline.words(operand))):
            return
        body = self._assign("to", kind, self._lengths(kind.stop), opener)
        if body.startswith("to ="):  # a typedef of a number, a vector or a matrix
            return
        helper = _UNSEEN if _UNSEEN in body else self._define(opener, closer, body)
        edited[closer] += f" {helper}("
        edited[operand.stop - 1] += ")"

    def _define(self, opener: int, closer: int, body: str) -> str:
        """Put the overloads ahead of the declaration that holds the cast. Returns their name."""
        edited, start = self._edited, expressions.declaration_start(self._outline, opener)
        result = " ".join(edited[opener + 1 : closer])
        if (start, result) not in self._helpers:
            helper = self._helpers[start, result] = f"__fill{closer}"
            if set(self._outline.tokens[start : start + 2]) == {"static", "const"}:
                for at in (start, start + 1):  # To Slang, a call is no constant.
                    edited[at] = edited[at].removesuffix("const")
            edited[start] = _overloads(helper, result, body) + edited[start]
        return self._helpers[start, result]

    def _cast_type(self, opener: int, closer: int) -> range | None:
        """The type in a cast, without an array's lengths."""
        outline, tokens = self._outline, self._outline.tokens
        is_call = expressions.follows_type(tokens, opener)
        if is_call or not _STARTS_OPERAND.match("".join(tokens[closer + 1 : closer + 2])):
            return None
        inside = list(outline.level(opener + 1, closer))
        if not _TYPE.fullmatch(" ".join(tokens[at] for at in inside)):
            return None
        last = max(at for at in inside if tokens[at] != "[")
        is_named = tokens[last] in outline.structs or tokens[last] in self.typedefs
        is_numeric = tokens[last] in (">", "matrix") or expressions.shape_of(self._edited[last])
        return range(opener + 1, last + 1) if is_named or is_numeric else None  # not `(a[2]) - 1`

    def _lengths(self, at: int) -> list[str]:
        """Those in the brackets that start at a token."""
        partners, lengths = self._outline.partners, []
        while self._outline.tokens[at] == "[" and at in partners:
            lengths.append(" ".join(self._edited[at + 1 : partners[at]]))
            at = partners[at] + 1
        return lengths

    def _assign(self, target: str, kind: range, lengths: list[str], cast: int) -> str:
        """Statements that fill a target from `number`."""
        outline, last = self._outline, kind.stop - 1
        word = outline.tokens[last]
        if lengths:
            index = f"__index{len(target)}"
            each = self._assign(f"{target}[{index}]", kind, lengths[1:], cast)
            return f"for (int {index} = 0; {index} < ({lengths[0]}); {index}++) {{ {each} }}"
        if word == "}" or word in outline.structs:
            if not self._is_visible(word, last if target != "to" else None, cast):
                return _UNSEEN
            return " ".join(
                self._assign(
                    f"{target}.{outline.tokens[member.name]}",
                    member.prefix,
                    self._lengths(member.name + 1),
                    cast,
                )
                for member in outline.members(word)
                if "static" not in outline.words(member.prefix)
            )
        if (meaning := self.typedefs.get(word)) and meaning.stop < last:
            return self._assign(target, meaning, self._lengths(meaning.stop + 1), cast)
        if matrix := _MATRIX.search(" ".join(self._edited[kind.start : kind.stop])):
            return f"{target} = {matrix[1] or matrix[2] or 'float'}(number);"  # It takes no other.
        return f"{target} = number;"

    def _is_visible(self, struct: str, member: int | None, cast: int) -> bool:
        """Whether a function ahead of the cast's can name it, and it is the only one so named."""
        outline = self._outline
        body = outline.structs.get(struct)
        if body is None or (member is not None and outline.partners[body] > member):
            return False  # It has no name, or holds itself.
        start = expressions.declaration_start(outline, cast)
        is_local = body > start and expressions.enclosing(outline, body) > start
        return not is_local and self._definitions.count(struct) < 2

    @cached_property
    def _definitions(self) -> list[str]:
        return re.findall(r"\bstruct (\w+) [{:]", " ".join(self._outline.tokens))


def _overloads(helper: str, result: str, body: str) -> str:
    filling = (
        f"{result} {helper}({number} number) {{ {result} to; {body} return to; }} "
        for number in (*_USUAL, *_RARE)
    )
    unpacking = (
        f"{result} {helper}({number}{size} single) {{ return {helper}(single{index}); }} "
        for number in _USUAL
        for size, index in _SINGLES.items()
    )
    enum = f"{result} {helper}<__T : __EnumType>(__T e) {{ return {helper}(bit_cast<int>(e)); }} "
    other = f"__T {helper}<__T>(__T other) {{ return other; }} "
    return "".join([*filling, *unpacking, enum, other])
