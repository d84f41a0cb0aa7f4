"""The words and numbers of a text model, found for a whole block of lines at once.

OBJ, PLY and STL files reach gigabytes and have ragged lines, which rules out both a Python object
per number and the CSV readers. Blocks fit the CPU cache and are read on threads.
"""

import codecs
import mmap
import re
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TypeVar

import numpy as np
from numpy.typing import NDArray

from assetkiln.errors import AssetError
from assetkiln.kernels import text as kernel
from assetkiln.parallel import parallel_map

T = TypeVar("T")
B = TypeVar("B", bound="Text")
Offsets = NDArray[np.intp]

BLOCK = 1 << 20
_RUN = 32  # blocks whose results one thread joins
_PADDING = 24  # a read may start a few bytes past the last word
# A line break that no backslash carries over to the next line.
_BREAK = re.compile(rb"(?<![\\\r])\r\n?|(?<![\\\r])\n")
NO_NUMBER = "is not a finite number such as 1.5 or -2e-3"
# Older Microsoft runtimes print NaN as "1.#QNAN", which must not pass for 1 and a comment.
_COMMENT_OR_CONTINUATION = re.compile(rb"#(?<!\d\.#)[^\r\n]*|\\\r?\n")
_WORD = re.compile(rb"[^\0- ]{0,40}")


def without_bom(data: memoryview) -> memoryview:
    """Text as single bytes. Windows editors and PowerShell add a mark, or save as UTF-16."""
    head = bytes(data[:3])
    if head[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        return memoryview(str(data, "utf-16", "replace").encode())
    return data[3:] if head == codecs.BOM_UTF8 else data


def decode(text: bytes | memoryview) -> str:
    """These formats name no encoding. Names that are not UTF-8 at least stay distinct."""
    return str(text, "utf-8", "backslashreplace")


def split_statement(line: str) -> tuple[str, str]:
    word, rest, *_ = *line.split(None, 1), "", ""
    return word.lower(), rest.strip()


def map_blocks(
    function: Callable[[B], T],
    kind: type[B],
    data: memoryview,
    start: int = 0,
    separator: str = " ",
) -> list[T]:
    """Apply `function` to each block of lines, as that `kind`, from the offset `start`."""
    cuts = [start]
    while found := _BREAK.search(data, cuts[-1] + BLOCK):
        cuts.append(found.end())
    spans = zip(cuts, [*cuts[1:], len(data)], strict=True)
    # glibc keeps as much freed memory as the largest block that it has seen freed. Without this,
    # every block of lines would fault its temporaries in again, which takes as long as reading it.
    np.empty(30 << 20, np.uint8)

    def read(span: tuple[int, int]) -> T:
        block = kind(data, *span, separator)
        _let_go(data, *span)
        with np.errstate(all="ignore"):  # what overflows is infinite, and is refused or repaired
            return function(block)

    return parallel_map(read, spans)


def read_numbers(
    data: memoryview, start: int, separator: str = " "
) -> tuple[NDArray[np.float64], Offsets]:
    """The numbers of a text that has nothing else but comments, and how many each line has."""

    def read(words: Words) -> tuple[NDArray[np.float64], Offsets]:
        at = words.starts[words.text.take(words.starts) > ord(" ")]
        return words.measurements(at), words.counts

    values, counts = zip(*map_blocks(read, Words, data, start, separator), strict=True)
    return joined(values), joined(counts)


def joined(pieces: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """`np.concatenate` on threads. Most of its time goes to faulting in new pages."""
    ends = np.cumsum([len(piece) for piece in pieces]).tolist()
    whole = np.empty((ends[-1], *pieces[0].shape[1:]), pieces[0].dtype)

    def copy(first: int) -> None:
        some = slice(first, first + _RUN)
        start, end = ends[first] - len(pieces[first]), ends[some][-1]
        np.concatenate(pieces[some], out=whole[start:end])

    parallel_map(copy, range(0, len(pieces), _RUN))
    return whole


def as_integers(values: NDArray[Any]) -> NDArray[np.int32]:
    """Indices that were read as doubles, or as whatever type a header declared."""
    whole = values.astype(np.int32, copy=False)
    if values.dtype != whole.dtype and (whole != values).any():
        raise AssetError("An index is not a whole number of 31 bits. Export the model again.")
    return whole


def _let_go(data: memoryview, start: int, end: int) -> None:
    """Stop a mapped file's pages from counting as our memory. They can still be read."""
    file = data.obj if data.readonly else None
    if isinstance(file, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED") and start < end:
        file.madvise(mmap.MADV_DONTNEED, start - start % mmap.PAGESIZE, end - start)


class Text:
    """A block of lines. Words are known by their offsets in `text`."""

    def __init__(self, data: memoryview, start: int, end: int, separator: str = " ") -> None:
        self._before = data[:start]
        self.raw = b"".join((b"\n", data[start:end], b"\n" * _PADDING))
        # The same, with spaces in place of comments, continuations and separators.
        self.text = np.frombuffer(self.raw, np.uint8)
        if b"#" in self.raw or b"\\" in self.raw or separator != " ":
            self.text = np.frombuffer(bytearray(self.raw.replace(separator.encode(), b" ")), "u1")
            for found in _COMMENT_OR_CONTINUATION.finditer(self.raw):
                self.text[found.start() : found.end()] = ord(" ")

    def floats(self, at: Offsets) -> NDArray[np.float64]:
        """The value of each word, in the shape of `at`. NaN stands for what is no number."""
        return kernel.floats(self.text, at.ravel()).reshape(at.shape)

    def finite_floats(self, at: Offsets) -> NDArray[np.float64]:
        value = self.floats(at)
        self.refuse(~np.isfinite(value), at, NO_NUMBER)
        return value

    def measurements(self, at: Offsets) -> NDArray[np.float64]:
        """Numbers, with NaN for the "nan", "inf" or "1.#QNAN" of a scanner that saw nothing."""
        value = self.floats(at)
        odd = at[np.isnan(value)]
        odd += np.isin(self.text.take(odd), tuple(b"+-"))
        letter = self.text.take(odd) | 0x20
        spelled = (letter == ord("n")) | (letter == ord("i")) | (self.text[odd + 2] == ord("#"))
        self.refuse(~spelled, at[np.isnan(value)], NO_NUMBER)
        return value

    def refuse(self, wrong: NDArray[np.bool_], at: Offsets, problem: str) -> None:
        """Fail on the first word that is `wrong`, and name its line."""
        if wrong.any():
            self.fail(int(at.flat[wrong.argmax()]), problem)

    def fail(self, offset: int, problem: str) -> NoReturn:
        before = bytes(self._before) + self.raw[1:offset]
        line = 1 + (before.count(b"\n") or before.count(b"\r"))
        word = _WORD.findall(self.raw, offset, offset + 40)[0].decode(errors="replace")
        raise AssetError(f"Line {line}: {word!r} {problem}. Correct it, or export the model again.")


class Words(Text):
    """A block of lines whose words have been found."""

    starts: Offsets  # of all words, and of the line breaks between them
    firsts: Offsets  # for each line that has words, the place of its first in `starts`
    counts: Offsets  # and how many it has

    def __init__(self, data: memoryview, start: int, end: int, separator: str = " ") -> None:
        super().__init__(data, start, end, separator)
        self.starts, self.firsts, self.counts = kernel.find_words(self.text)

    def keywords(self, at: Offsets | None = None) -> NDArray[np.uint64]:
        """These words, or else the first of each line, to compare with `keyword`."""
        return kernel.keywords(self.text, self.starts.take(self.firsts) if at is None else at)

    def statements(self, lines: Offsets) -> list[tuple[str, str]]:
        """The first word of each of these lines in lower case, and the rest as it is written."""
        firsts = self.firsts[lines]
        starts, ends = self.starts[firsts], self.starts[firsts + self.counts[lines]]
        spans = zip(starts.tolist(), ends.tolist(), strict=True)
        return [split_statement(decode(self.raw[start:end])) for start, end in spans]

    def column(self, lines: Offsets, place: int) -> Offsets:
        """The word at one place in each of these lines, which must all be that long."""
        return self.starts.take(self.firsts.take(lines) + place)

    def table(self, lines: Offsets, first: int, width: int, expected: str) -> Offsets:
        """`width` words from each of these lines, row by row, starting at the place `first`."""
        short = self.counts.take(lines) < first + width
        self.refuse(short, self.column(lines, 0), f"should be followed by {expected}")
        return np.stack([self.column(lines, first + place) for place in range(width)], axis=1)


def keyword(word: str) -> np.uint64:
    """What `Words.keywords` gives for a word in any letter case. Eight letters count."""
    return np.uint64(int.from_bytes(bytes(c | 0x20 for c in word.encode()[:8]), "little"))
