"""Finding typing mistakes without a compiler, so that none hides in code that no compiler is given.

Brackets are checked for certain. Statements are only held against the shapes that they usually
have: one that fits none is in doubt, and its function goes to the compiler for the verdict.
"""

import re
from collections.abc import Callable
from functools import lru_cache

from assetkiln_shaders.hlsl.outline import CLOSERS, OPENERS, Item, Outline
from assetkiln_shaders.text.tokens import PRAGMA, CompileError, Place, split

_CLOSING = {"(": ")", "[": "]", "{": "}"}
# A statement is read as one letter for each token. A bracket stands for all that it holds.
_LETTERS = {
    "m": "const static inline uniform extern precise groupshared unsigned typedef export row_major "
    "column_major nointerpolation noperspective centroid linear unorm snorm",
    "i": "if for while switch",
    "e": "else do",
    "r": "return case break continue discard",
    "o": "|| && | ^ & == != <= >= << >> * / % ? += -= *= /= %= &= |= ^= <<= >>=",
    "+": "+ -",
    "!": "! ~",
    "p": "++ --",
    ".": ". ::",
}
_LETTER = {word: letter for letter, words in _LETTERS.items() for word in words.split()}
_OPERAND = r"[+!pc]*(?:m*w|[n(c])(?:[(c\[p]|\.w)*+"  # where c is a bracket that may be a cast
_EXPRESSION = rf"{_OPERAND}(?:[o+<>=,:](?:{_OPERAND}|\{{))*+"
_TYPE = r"m*w(?:\.w)*(?:<[mwn,]+>)?m*"
_STATEMENT = re.compile(
    rf"\[*(?:[;{{e]|i[(c]|(?:r{_OPERAND}|w):|{_TYPE}w[(c](?::w)?\{{"
    rf"|(?:r|{_TYPE}(?=w))?(?:{_EXPRESSION})?;)"
)


def check_brackets(tokens: list[str], place: Callable[[int], Place]) -> None:
    open_at: list[int] = []
    for at, token in enumerate(tokens):
        if token in OPENERS:
            open_at.append(at)
        elif token in CLOSERS:
            opener = tokens[open_at[-1]] if open_at else "{"
            if open_at and _CLOSING[opener] == token:
                open_at.pop()
            elif opener == "{":
                raise CompileError(f"{place(at)}: syntax error: this '{token}' closes nothing.")
            else:
                break
    if open_at:
        at = open_at[-1]
        raise CompileError(
            f"{place(at)}: syntax error: this '{tokens[at]}' lacks its '{_CLOSING[tokens[at]]}'."
        )


def check_structs(outline: Outline, place: Callable[[int], Place]) -> None:
    """Slang takes a struct without its semicolon, and the outline would lose what follows."""
    for body in outline.structs.values():
        closer = outline.partners[body]
        after = " ".join(outline.tokens[closer + 1 : closer + 4])
        if not re.match(r";|(static |const )?\w+ [;,[=:]", after):
            raise CompileError(f"{place(closer)}: syntax error: expected ';' after this struct.")


def check_include(outline: Outline, place: Callable[[int], Place]) -> None:
    """A file that nothing compiles must at least look like declarations.

    It may use its includer's macros, which by custom are in capitals and need no semicolon.
    """
    for span, _ in outline.items:
        level = [outline.tokens[at] for at in outline.level(span.start, span.stop)]
        first, last = level[0], level[-2 if level[-1] == "(" and level[1:] else -1]
        starts = first.isidentifier() or first[0] in "[;" + PRAGMA
        if not (starts and (last[0] in "{;" + PRAGMA or (last.isidentifier() and last.isupper()))):
            raise CompileError(
                f"{place(span.start)}: syntax error: this is not HLSL. Mend or exclude the file."
            )


def doubtful(outline: Outline) -> list[Item]:
    """A template is never in doubt: Slang could not judge it, and DXC is given it in any case."""
    texts = (pair for pair in outline.texts.items() if not pair[1].startswith("template "))
    return [item for item, text in texts if _is_doubtful(text, item.function is not None)]


@lru_cache(maxsize=8192)
def _is_doubtful(text: str, is_function: bool) -> bool:
    outline = Outline([token for token in split(text) if not token.startswith(PRAGMA)])
    tokens = outline.tokens
    blocks = [_letters(outline, 0, len(tokens))] * is_function
    for at, stop in outline.partners.items():
        if tokens[at] == "{" and tokens[at - 1] not in ("=", ","):
            letters = _letters(outline, at + 1, stop)
            blocks += [letters] * (tokens[at - 1] != "{" or "," not in letters or ";" in letters)
        elif tokens[at] == "(" and tokens[at - 1] == "for":
            letters = _letters(outline, at + 1, stop)
            blocks.append(letters + ";" if letters.count(";") == 2 else "?")
    return any(_STATEMENT.sub("", letters) for letters in blocks)


def _letters(outline: Outline, start: int, stop: int) -> str:
    def letter(at: int) -> str:
        token = outline.tokens[at]
        if token == "(":
            inside = outline.tokens[at + 1 : outline.partners.get(at, at)]
            return "c" if re.fullmatch(r"[\w ]+( <.* >)?( \[ \w+ \])*", " ".join(inside)) else "("
        if token.isidentifier():
            return _LETTER.get(token, "w")
        return _LETTER.get(token, token if len(token) == 1 and not token.isdigit() else "n")

    return "".join(map(letter, outline.level(start, stop)))
