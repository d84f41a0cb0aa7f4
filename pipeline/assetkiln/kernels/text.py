"""The words and numbers of a text model. The text starts and ends with a line break."""

import cython
import numpy as np
from cython import Py_ssize_t, const_double, const_Py_ssize_t, const_uchar, double, uchar, uint

Integer = cython.struct(value=cython.longlong, end=Py_ssize_t, has_digits=cython.bint)
# Up to 1e22 they are exact, so a number of up to 15 digits is rounded only once.
_POWERS = np.array([float(f"1e{power}") for power in range(309)])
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
    powers: const_double[::1] = _POWERS
    nan: double = np.nan
    whole: cython.longlong
    exponent: Py_ssize_t
    digits: Py_ssize_t
    at: Py_ssize_t
    with cython.nogil:
        for word in range(starts.shape[0]):
            at = start = _past_sign(text, starts[word])
            whole = exponent = 0
            while _is_digit(text[at]):
                if whole < _FULL:
                    whole = 10 * whole + text[at] - ord("0")
                else:  # A double could not hold this digit.
                    exponent += 1
                at += 1
            digits = at - start
            if text[at] == ord("."):
                at += 1
                while _is_digit(text[at]):
                    if whole < _FULL:
                        whole = 10 * whole + text[at] - ord("0")
                        exponent -= 1
                    at += 1
                digits = at - start - 1
            if text[at] | 32 == ord("e"):
                written = _integer(text, at + 1)
                exponent, at = exponent + written.value, written.end
                digits *= written.has_digits
            power: double = powers[min(max(exponent, -exponent), 308)]
            value: double = whole / power if exponent < 0 else whole * power
            if exponent < -308:
                value /= powers[min(-exponent - 308, 308)]
            value *= 1 - 2 * (text[starts[word]] == ord("-"))
            values[word] = value if digits and text[at] <= ord(" ") else nan
    return result


def corners(text: const_uchar[::1], starts: const_Py_ssize_t[::1]) -> np.ndarray:
    """The three numbers of each of OBJ's `v`, `v/vt`, `v//vn` or `v/vt/vn`, as three rows.

    One that is left out is 0. So is the first, if the word is none of those.
    """
    result = np.zeros((3, len(starts)), np.int32)
    values: cython.int[:, ::1] = result
    with cython.nogil:
        for word in range(starts.shape[0]):
            at = starts[word] - 1
            for row in range(3):
                written = _integer(text, at + 1)
                values[row, word], at = written.value, written.end
                if text[at] != ord("/"):
                    break
            if text[at] > ord(" "):
                values[0, word] = 0
    return result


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
