"""The words and numbers of a text model. The text starts and ends with a line break."""

import cython
import numpy as np
from cython import Py_ssize_t, const_Py_ssize_t, const_uchar, double, uchar, uint
from cython.cimports.libc.math import NAN, isfinite

_SHORT = cython.declare(cython.int, 1)
_NO_NUMBER = cython.declare(cython.int, 2)
_NO_CORNER = cython.declare(cython.int, 3)

Number = cython.struct(value=double, end=Py_ssize_t)
Integer = cython.struct(value=cython.longlong, end=Py_ssize_t, has_digits=cython.bint)
# Up to 1e22 they are exact, so a number of up to 15 digits is rounded only once.
_POWERS = cython.declare(double[309], [float(f"1e{power}") for power in range(309)])
# For each character: bit 0 is whether it starts something after a letter, and bit 1 after a blank.
_MARKS = np.array([3 if c in (10, 13) else 2 * (c > 32) for c in range(256)], np.uint8)
_FULL = cython.declare(cython.longlong, 100_000_000_000_000_000)  # 64 bits take one more digit
_HUGE = cython.declare(cython.longlong, 1 << 30)  # an index past any table, which fits 32 bits


def find_words(text: const_uchar[::1]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where words and line breaks start, and the first word and count of each line with words."""
    offsets = np.empty(len(text) + 1, np.intp)
    lines = np.empty((2, len(text) // 2 + 1), np.intp)
    starts: Py_ssize_t[::1] = offsets
    firsts: Py_ssize_t[::1] = lines[0]
    counts: Py_ssize_t[::1] = lines[1]
    marks: const_uchar[::1] = _MARKS
    after: uchar = 1
    count: Py_ssize_t = 0
    line: Py_ssize_t = 0
    first: Py_ssize_t = 0
    with cython.nogil:
        for at in range(text.shape[0]):
            starts[count] = at
            count += marks[text[at]] >> after & 1
            after = text[at] <= ord(" ")
        for word in range(count):
            if text[starts[word]] <= ord(" "):
                firsts[line], counts[line] = first, word - first
                line += word > first
                first = word + 1
    return offsets[:count], lines[0, :line], lines[1, :line]


def keywords(text: const_uchar[::1], starts: const_Py_ssize_t[::1]) -> np.ndarray:
    """The first eight letters of each word, in lower case, as one number."""
    result = np.zeros(len(starts), np.uint64)
    found: cython.ulonglong[::1] = result
    letter: cython.ulonglong
    with cython.nogil:
        for word in range(starts.shape[0]):
            for place in range(8):
                letter = text[starts[word] + place]
                if letter <= ord(" "):
                    break
                found[word] |= (letter | 32) << 8 * place
    return result


def floats(text: const_uchar[::1], starts: const_Py_ssize_t[::1]) -> np.ndarray:
    """The value of each word. NaN stands for what is no number."""
    result = np.empty(len(starts))
    values: double[::1] = result
    with cython.nogil:
        for word in range(starts.shape[0]):
            values[word] = _number(text, starts[word]).value
    return result


class ObjLines:
    """The lines of an OBJ, in one pass, up to the first that is wrong."""

    vertices: list[np.ndarray]  # the numbers of `v`, `vt` and `vn` lines
    extras: np.ndarray  # for each position, where five more words on its line start, or 0
    elements: np.ndarray  # the letter (f, l or p) of each, and how many corners it has
    indices: np.ndarray  # three rows: each corner's position, UV and normal, from 0, or -1
    relative: np.ndarray  # which of those count from the start of this text
    statements: np.ndarray  # where each other line starts and ends, and the elements before it
    fault: tuple[str, int] | None  # "short", "number" or "corner", and where

    def __init__(self, text: const_uchar[::1], lines: Py_ssize_t) -> None:
        numbers: double[:, :, ::1] = np.empty((3, lines, 3))
        extras: cython.int[:, ::1] = np.zeros((lines, 5), np.int32)
        elements: cython.int[:, ::1] = np.empty((lines, 2), np.int32)
        indices: cython.int[:, ::1] = np.empty((3, len(text) // 2), np.int32)
        relative: uchar[:, ::1] = np.empty((3, len(text) // 2), np.uint8)
        statements: Py_ssize_t[:, ::1] = np.empty((lines, 3), np.intp)
        counts: Py_ssize_t[::1] = np.zeros(3, np.intp)
        element: Py_ssize_t = 0
        corner: Py_ssize_t = 0
        statement: Py_ssize_t = 0
        at: Py_ssize_t = 0
        blame: Py_ssize_t = 0
        fault: cython.int = 0
        letter: uchar
        kind: cython.int
        with cython.nogil:
            while at < text.shape[0] and not fault:
                if text[at] <= ord(" "):
                    at += 1
                    continue
                start, letter, end = at, text[at] | 32, _word_end(text, at)
                at = _next_word(text, end)
                kind = _vertex_kind(text, start, end)
                if kind >= 0:
                    row = counts[kind]
                    counts[kind] += 1
                    for column in range(3):
                        number = _number(text, at) if text[at] > ord(" ") else Number(0, at)
                        if number.end == at and (kind != 1 or column == 0):
                            fault, blame = _SHORT, start
                        elif kind == 0 and not (fault or isfinite(number.value)):
                            fault, blame = _NO_NUMBER, at
                        numbers[kind, row, column], at = number.value, _next_word(text, number.end)
                    for column in range(5 if kind == 0 and text[at] > ord(" ") else 0):
                        extras[row, column] = at if text[at] > ord(" ") else 0
                        at = _next_word(text, _word_end(text, at))
                elif end == start + 1 and letter in b"flp":
                    first = corner
                    while text[at] > ord(" ") and not fault:
                        blame = at
                        for which in range(3):
                            index = Integer(0, at, False)
                            if which == 0 or text[at] == ord("/"):
                                index = _integer(text, at + (which > 0))
                            relative[which, corner] = index.value < 0
                            base = counts[which] if index.value < 0 else -1
                            indices[which, corner], at = base + index.value, index.end
                            if which == 0 and index.value == 0:
                                fault = _NO_CORNER
                        if text[at] > ord(" "):
                            fault = _NO_CORNER
                        corner, at = corner + 1, _next_word(text, at)
                    elements[element, 0], elements[element, 1] = letter, corner - first
                    element += 1
                else:
                    at = _line_end(text, at)
                    statements[statement, 0], statements[statement, 1] = start, at
                    statements[statement, 2] = element
                    statement += 1
                at = _line_end(text, at)

        self.vertices = [np.asarray(numbers)[kind, : counts[kind]] for kind in range(3)]
        self.extras = np.asarray(extras)[: counts[0]]
        self.elements = np.asarray(elements)[:element]
        self.indices = np.asarray(indices)[:, :corner]
        self.relative = np.asarray(relative)[:, :corner].view(bool)
        self.statements = np.asarray(statements)[:statement]
        self.fault = (("short", "number", "corner")[fault - 1], blame) if fault else None


@cython.cfunc
@cython.nogil
@cython.inline
def _vertex_kind(text: const_uchar[::1], start: Py_ssize_t, end: Py_ssize_t) -> cython.int:
    """0 for `v`, 1 for `vt`, 2 for `vn`, and -1 for any other word."""
    if text[start] | 32 != ord("v") or end > start + 2:
        return -1
    second = text[start + 1] | 32
    return 0 if end == start + 1 else 1 if second == ord("t") else 2 if second == ord("n") else -1


@cython.cfunc
@cython.nogil
@cython.inline
def _number(text: const_uchar[::1], start: Py_ssize_t) -> Number:
    first: Py_ssize_t = _past_sign(text, start)
    at: Py_ssize_t = first
    whole: cython.longlong = 0
    exponent: Py_ssize_t = 0
    while _is_digit(text[at]):
        if whole < _FULL:
            whole = 10 * whole + text[at] - ord("0")
        else:
            exponent += 1
        at += 1
    digits: Py_ssize_t = at - first
    if text[at] == ord("."):
        at += 1
        while _is_digit(text[at]):
            if whole < _FULL:
                whole = 10 * whole + text[at] - ord("0")
                exponent -= 1
            at += 1
        digits = at - first - 1
    if text[at] | 32 == ord("e"):
        written = _integer(text, at + 1)
        exponent, at = exponent + written.value, written.end
        digits *= written.has_digits
    if not digits or text[at] > ord(" "):
        return Number(NAN, _word_end(text, at))
    power: double = _POWERS[min(max(exponent, -exponent), 308)]
    value: double = whole / power if exponent < 0 else whole * power
    if exponent < -308:
        value /= _POWERS[min(-exponent - 308, 308)]
    return Number(value * (1 - 2 * (text[start] == ord("-"))), at)


@cython.cfunc
@cython.nogil
@cython.inline
def _word_end(text: const_uchar[::1], at: Py_ssize_t) -> Py_ssize_t:
    while text[at] > ord(" "):
        at += 1
    return at


@cython.cfunc
@cython.nogil
@cython.inline
def _next_word(text: const_uchar[::1], at: Py_ssize_t) -> Py_ssize_t:
    """Or the line's end, if it has no more."""
    while text[at] <= ord(" ") and text[at] not in b"\r\n":
        at += 1
    return at


@cython.cfunc
@cython.nogil
@cython.inline
def _line_end(text: const_uchar[::1], at: Py_ssize_t) -> Py_ssize_t:
    while text[at] not in b"\r\n":
        at += 1
    return at


@cython.cfunc
@cython.nogil
@cython.inline
def _integer(text: const_uchar[::1], start: Py_ssize_t) -> Integer:
    first = at = _past_sign(text, start)
    value: cython.longlong = 0
    while _is_digit(text[at]):
        value = min(10 * value + text[at] - ord("0"), _HUGE)
        at += 1
    return Integer(-value if text[start] == ord("-") else value, at, at > first)


@cython.cfunc
@cython.nogil
@cython.inline
def _past_sign(text: const_uchar[::1], at: Py_ssize_t) -> Py_ssize_t:
    return at + ((text[at] == ord("-")) | (text[at] == ord("+")))


@cython.cfunc
@cython.nogil
@cython.inline
def _is_digit(character: uint) -> cython.bint:
    return ord("0") <= character <= ord("9")
