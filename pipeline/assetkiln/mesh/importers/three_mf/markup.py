"""The XML of a 3MF model.

An XML tree takes a kilobyte for each triangle. So the long lists are cut out and read as arrays,
and only the outline that is left becomes a tree. Namespace prefixes are dropped.
"""

import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

import numpy as np

from assetkiln.errors import AssetError
from assetkiln.mesh.importers.words import BLOCK, Words, joined, keyword
from assetkiln.mesh.scene import Array
from assetkiln.parallel import parallel_map

MOST_OUTLINE = 64 << 20  # bytes; a hundred thousand objects take a quarter of that

_LISTS = rb"vertices|triangles|colorgroup|texture2dgroup|multiproperties|beams|slicestack"
_ATTRIBUTES = rb"""(?:\s(?:[^<>"']|"[^"<]*+"|'[^'<]*+')*+)?"""
_LIST_OR_COMMENT = re.compile(
    rb"<!--|<!\[CDATA\[|<((?:\w+:)?(?:%s))%s(?<!/)>" % (_LISTS, _ATTRIBUTES)
)
_CLOSINGS = {b"<!--": b"-->", b"<![CDATA[": b"]]>"}
_COMMENT = re.compile(rb"<!--.*?(?:-->|\Z)", re.S)
# Makes `<vertex x="1" y="2"/>` the line `vertex x= 1 y= 2`.
_AS_LINES = bytes.maketrans(b"<\"'/>\t\r\n#\\", b"\n       __")


def damaged(what: str) -> AssetError:
    return AssetError(f"The 3MF file is damaged: {what}. Export or copy it again.")


class Markup:
    def __init__(self, text: bytes) -> None:
        self._lists: list[memoryview] = []
        outline = self._cut_lists(text)
        if sum(map(len, outline)) > MOST_OUTLINE:
            raise AssetError(
                f"Besides its meshes, the 3MF file has over {MOST_OUTLINE >> 20} MiB of XML. "
                "Export it in several parts."
            )
        self.root = _parse(b"".join(outline))

    def _cut_lists(self, text: bytes) -> list[memoryview | bytes]:
        """The pieces of the text, with a number in place of each list's content."""
        pieces: list[memoryview | bytes] = []
        kept = at = 0
        while found := _LIST_OR_COMMENT.search(text, at):
            at = text.find(b"</" + found[1] if found[1] else _CLOSINGS[found[0]], found.end())
            if at < 0:
                raise damaged("its XML is cut short")
            if found[1]:
                pieces += memoryview(text)[kept : found.end()], b"%d" % len(self._lists)
                self._lists.append(memoryview(text)[found.end() : at])
                kept = at
        return [*pieces, memoryview(text)[kept:]]

    def content(self, holder: Element | None) -> memoryview:
        """The text of a list, without comments."""
        if holder is None or not holder.text:
            return memoryview(b"")
        if not holder.text.isdecimal() or int(holder.text) >= len(self._lists):
            raise damaged(f"<{holder.tag}> cannot be read")
        text = self._lists[int(holder.text)]
        return memoryview(_COMMENT.sub(b"", text)) if re.search(b"<!", text) else text

    def columns(
        self, holder: Element | None, required: Sequence[str], optional: Sequence[str] = ()
    ) -> tuple[Array, dict[str, Array]]:
        """The numeric attributes of a list's elements.

        The required ones come as rows. Each optional one that occurs has -1 where it is absent.
        """
        text = self.content(holder)
        cuts = [0]
        while found := re.compile(b"<").search(text, cuts[-1] + BLOCK):
            cuts.append(found.start())
        blocks = parallel_map(
            lambda span: _read_block(text[span[0] : span[1]], required, optional),
            zip(cuts, [*cuts[1:], len(text)], strict=True),
        )
        return joined([rows for rows, _ in blocks]), {
            name: np.concatenate([more.get(name, np.full(len(rows), -1)) for rows, more in blocks])
            for name in optional
            if any(name in more for _, more in blocks)
        }


def _read_block(
    text: memoryview, required: Sequence[str], optional: Sequence[str]
) -> tuple[Array, dict[str, Array]]:
    lines = bytes(text).translate(_AS_LINES)
    if b" =" in lines:
        lines = re.sub(rb"(?<! ) ++=", b"=", lines)
    words = Words(memoryview(lines), 0, len(lines))
    firsts = words.firsts[words.counts > 1]  # a closing tag has no attributes
    names = words.keywords(words.starts[:-8])  # the last are the line breaks that pad a block

    def values(name: str) -> tuple[Array, Array]:
        """The elements that have an attribute, and its values."""
        places = np.flatnonzero(names == keyword(name + "="))
        found = words.floats(words.starts.take(places + 1))
        if not np.isfinite(found).all():
            raise damaged(f"a value of '{name}' is not a number")
        return places, found

    rows = np.empty((len(firsts), len(required)))
    for column, name in enumerate(required):
        places, found = values(name)
        if len(places) != len(firsts) or (places < firsts).any():
            raise damaged(f"an element lacks its '{name}'")
        rows[:, column] = found
    more = {}
    for name in optional:
        places, found = values(name)
        if len(places) and len(firsts):
            more[name] = np.full(len(firsts), -1, np.int64)
            more[name][np.searchsorted(firsts, places) - 1] = found.clip(0, 2**31)
    return rows, more


def _parse(text: bytes) -> Element:
    def local(name: str) -> str:
        return name.rpartition(":")[2]

    def start(tag: str, attributes: dict[str, str]) -> None:
        # An extension's attribute must not replace one of the same name that has no prefix.
        tree.start(local(tag), {local(name): v for name, v in attributes.items()} | attributes)

    def refuse_entities(*_: object) -> None:
        raise damaged("its XML has a DOCTYPE, which 3MF forbids")

    tree, parser = TreeBuilder(), expat.ParserCreate("utf-8")
    parser.StartElementHandler = start
    parser.EndElementHandler = lambda tag: tree.end(local(tag))
    parser.CharacterDataHandler = tree.data
    parser.StartDoctypeDeclHandler = refuse_entities
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        raise damaged(f"its XML is not valid ({expat.ErrorString(error.code)})") from None
    return tree.close()
