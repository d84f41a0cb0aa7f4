"""Matrix packing as Direct3D reads it. Slang ignores the pragma, and the keywords on an array."""

import re
from itertools import takewhile

from assetkiln_shaders.hlsl.outline import Item, Outline
from assetkiln_shaders.text.tokens import PRAGMA

_PACK = PRAGMA + "pack_matrix("
_KEYWORDS = frozenset({"row_major", "column_major"})
_QUALIFIERS = frozenset({"const", "uniform", "static", "extern", "precise"})
_MATRIX = re.compile(r"matrix|[a-z]+\d*[1-4]x[1-4]")


def pack_matrices(outline: Outline, edited: list[str], initial: str) -> str:
    """Give each matrix its packing. Returns that of the rest, to compile with."""
    tokens = outline.tokens
    pragmas = [token[len(_PACK) : -1].lower() for token in tokens if token.startswith(_PACK)]
    final, current = [initial, *pragmas][-1], initial
    for item in outline.items if pragmas or not _KEYWORDS.isdisjoint(tokens) else ():
        for at in item.span:
            token = tokens[at]
            if token.startswith(_PACK):
                current = token[len(_PACK) : -1].lower()
            elif token in _KEYWORDS and item.function is None:
                kind = next((i for i in item.span if i > at and tokens[i] not in _QUALIFIERS), at)
                edited[at] = ""
                _pack(outline, edited, item, kind, token)
            elif current != final and item.function is None and _MATRIX.fullmatch(token):
                before = tokens[max(at - 2, 0) : at]
                is_declaration = not {"(", "=", ",", "<"} & set(before[-1:])
                if is_declaration and _KEYWORDS.isdisjoint(before):
                    _pack(outline, edited, item, at, current)
    return final


def _pack(outline: Outline, edited: list[str], item: Item, kind: int, packing: str) -> None:
    """The type at `kind`. An array's goes through a typedef, where Slang heeds the keyword."""
    rest = outline.words(range(kind, item.span.stop))
    stop = kind + (rest.index(">") + 1 if rest[1:2] == ["<"] and ">" in rest else 1)
    declarators = takewhile(lambda word: word not in (";", "=", ")"), rest)
    if "[" not in declarators:
        edited[kind] = f"{packing} {edited[kind]}"
        return
    name = f"__packed{kind}"
    typedef = f"typedef {packing} {' '.join(edited[kind:stop])} {name}; "
    edited[kind:stop] = [name, *[""] * (stop - kind - 1)]
    edited[item.span.start] = typedef + edited[item.span.start]
