"""Conversions that Direct3D makes and Slang refuses, such as `float3 a = b4` and `(float2)b4`.

Only the compiler knows the types, so its errors say where to write each conversion out. A wrong
guess would compile and draw wrongly: an error that fits no case here is left as an error.
"""

import re
from collections.abc import Sequence

from assetkiln_shaders.compilers.libslang import Message
from assetkiln_shaders.hlsl import expressions
from assetkiln_shaders.hlsl.expressions import Shape, shape_of
from assetkiln_shaders.hlsl.outline import Outline
from assetkiln_shaders.hlsl.refusals import Refusal

_TYPE = r"(?:vector|matrix)<[^<>]+>|\w+"
_MISMATCH = re.compile(rf"expected an expression of type '({_TYPE})', got '({_TYPE})'")
_OVERLOAD = re.compile(r"(?:no overload for|ambiguous call to) '(.+?)' .*of type \((.*)\)")
_BAD_CAST = re.compile(r"expected a function, got 'typeof\((.+)\)'")
_MISFIT = re.compile(r"expected an expression of type|initializer|arguments to call")
_IMMUTABLE = (30011, 30047, 30050)  # the codes of errors
_NARROWED = re.compile(r"implicit conversion from '(vector<|matrix<)?(float|double).* to '.*int")
_UPDATES = ("+=", "-=", "*=", "/=", "%=")
_SAME_SHAPED = re.compile(
    r"atan2|clamp|distance|dot|faceforward|fmod|ldexp|lerp|mad|max|min|pow|reflect|refract"
    r"|select|smoothstep|step"
)


class Conversions:
    def __init__(self, outline: Outline, edited: list[str]):
        self.implicit: list[int] = []  # the tokens at which something was silently truncated
        self.brace_lists: set[int] = set()  # where those open that Slang could not read
        self._outline, self._edited = outline, edited
        self._tried: set[tuple[int, str]] = set()

    def repair(self, messages: Sequence[Message]) -> bool:
        """Write out what these messages are about. False if that changed nothing."""
        before = self._edited.copy()
        for message in messages:
            if _NARROWED.match(message.text) and 0 < message.line <= len(before):
                self._update_in_floats(message.line - 1)
        errors = [message for message in messages if "error" in message.severity]
        for error, following in zip(errors, [*errors[1:], None], strict=False):
            at = error.line - 1
            if not 0 <= at < len(before) or (at, error.text) in self._tried:
                continue
            self._tried.add((at, error.text))
            opener = expressions.brace_list(self._outline, at)
            is_cast = following is not None and _BAD_CAST.search(following.text)
            if opener is not None and _MISFIT.search(error.text) and not is_cast:
                self.brace_lists.add(opener)
            elif "expected a generic when using" in error.text:
                self._compare(at)
            elif error.code in _IMMUTABLE:
                self._let_mutate(at)
            elif match := _MISMATCH.search(error.text):
                # A failed cast or constructor first complains of a type that is not its own.
                if following and (cast := _BAD_CAST.search(following.text)):
                    self._cast(following.line - 1, cast[1], match[2])
                else:
                    self._mismatch(at, match[1], match[2])
            elif match := _OVERLOAD.search(error.text):
                self._overload(at, match[1], re.findall(_TYPE, match[2]))
        return self._edited != before

    def _update_in_floats(self, at: int) -> None:
        """In `count *= 0.5`, Slang makes the half an integer first, and so multiplies by zero."""
        outline, edited = self._outline, self._edited
        operator = expressions.whole(outline, at).start - 1
        if edited[operator] in _UPDATES:
            target, value = expressions.operands(outline, operator)
            # A label, as in `case 1:`, is no part of the target.
            labels = (
                i for i in outline.level(target.start, operator) if outline.tokens[i] in (":", "do")
            )
            again = " ".join(edited[max(labels, default=target.start - 1) + 1 : target.stop])
            if re.search(r"\+\+|--|\b(?!u?int)\w+ \(", again):  # It must not happen twice.
                again = Refusal.REPEATED_TARGET.token
            self._wrap(value, f"{again} {edited[operator][0]} (", ")")
            edited[operator] = "="

    def _compare(self, at: int) -> None:
        """In `p.x < (a - 1) && p.y > (b + 1)`, Slang takes the angles for a generic's brackets."""
        tokens = self._outline.tokens
        angle = next((i for i in range(at - 1, at + 3) if tokens[i : i + 1] == ["<"]), None)
        if angle is not None:
            self._wrap(expressions.operands(self._outline, angle)[0], "(", ")")

    def _let_mutate(self, at: int) -> None:
        """Any method may change its struct in Direct3D. In Slang it must say that it does."""
        outline, body = self._outline, at
        while (outer := expressions.enclosing(outline, body)) not in outline.structs.values():
            if outer < 0:
                return
            body = outer
        start = body
        while outline.tokens[start - 1] not in ("{", "}", ";"):
            start -= 1
        if not self._edited[start].startswith(("[mutating]", "static")):
            self._edited[start] = "[mutating] " + self._edited[start]

    def _cast(self, at: int, wanted: str, given: str) -> None:
        tokens = self._outline.tokens
        closer = at + 2 if tokens[at] == "(" else at + 1
        if tokens[closer - 2 : closer + 1 : 2] == ["(", ")"]:
            operand = expressions.after_cast(self._outline, closer)
            self._truncate(operand, given, shape_of(wanted))

    def _mismatch(self, at: int, wanted: str, given: str) -> None:
        outline = self._outline
        span = expressions.whole(outline, at)
        opener = expressions.enclosing(outline, span.start)
        spans = expressions.arguments(outline, opener)
        if outline.tokens[opener - 1] == "mul" and len(spans) == 2 and span in spans:
            # It names the type of the other argument, which the nearest overload would need.
            self._multiply(at, spans, [given, wanted] if span == spans[0] else [wanted, given])
        elif {wanted, given} <= outline.structs.keys():
            self._copy_struct(span, wanted, given)
        elif self._truncate(span, given, shape_of(wanted)):
            self.implicit.append(at)

    def _overload(self, at: int, name: str, types: list[str]) -> None:
        outline = self._outline
        if outline.tokens[at] in expressions.RANKS:
            spans = expressions.operands(outline, at)
        elif (name == "mul" or _SAME_SHAPED.fullmatch(name)) and name not in outline.functions:
            spans = expressions.arguments(outline, at if outline.tokens[at] == "(" else at + 1)
        else:
            return
        if len(spans) != len(types):
            return
        shapes = list(map(shape_of, types))
        if name == "mul":
            self._multiply(at, spans, types)
        elif name in expressions.ASSIGNMENTS:
            self._truncate_all(at, spans[1:], types[1:], shapes[:1])
        else:
            smallest = min((shape for shape in shapes if shape != (1,)), default=())
            self._truncate_all(at, spans, types, [smallest] * len(spans))

    def _multiply(self, at: int, spans: list[range], types: list[str]) -> None:
        """`mul` needs its inner sizes equal, and takes the smaller."""
        left, right = map(shape_of, types)
        if left and right and (1,) not in (left, right):
            inner = min(left[-1], right[0])
            self._truncate_all(at, spans, types, [(*left[:-1], inner), (inner, *right[1:])])

    def _truncate_all(
        self, at: int, spans: list[range], types: list[str], shapes: list[Shape]
    ) -> None:
        if sum(map(self._truncate, spans, types, shapes)):
            self.implicit.append(at)

    def _truncate(self, span: range, given: str, wanted: Shape) -> bool:
        shape = shape_of(given)
        if len(shape) != len(wanted) or shape == wanted or any(map(int.__lt__, shape, wanted)):
            return False
        if len(wanted) == 1:
            self._wrap(span, "(", ")." + "xyzw"[: wanted[0]])
        else:
            self._wrap(span, f"(({given.split(',')[0]},{wanted[0]},{wanted[1]}>)(", "))")
        return True

    def _copy_struct(self, span: range, wanted: str, given: str) -> None:
        """One struct stands for another whose members, or first members, have the same types."""
        outline, edited = self._outline, self._edited
        members = [outline.members(wanted), outline.members(given)]
        types = [[edited[member.prefix.stop - 1] for member in struct] for struct in members]
        if types[0] == types[1][: len(types[0])]:
            names = ([edited[member.name] for member in struct] for struct in members)
            copies = "".join(f"to.{a} = from.{b}; " for a, b in zip(*names, strict=False))
            helper = f"__convert{span.start}"
            start = next(item.span.start for item in outline.items if span.start in item.span)
            definition = f"{wanted} {helper}({given} from) {{ {wanted} to; {copies}return to; }} "
            edited[start] = definition + edited[start]
            self._wrap(span, f"{helper}(", ")")

    def _wrap(self, span: range, before: str, after: str) -> None:
        self._edited[span.start] = before + self._edited[span.start]
        self._edited[span.stop - 1] += after
