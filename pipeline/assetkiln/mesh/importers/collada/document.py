"""The XML of a COLLADA file: its elements by id, and their numbers. Namespaces are dropped."""

import re
from itertools import pairwise
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from assetkiln.errors import AssetError
from assetkiln.kernels import text as kernel
from assetkiln.mesh.importers.words import joined
from assetkiln.mesh.scene import Array
from assetkiln.parallel import parallel_map

EXPORT = "Export it as glTF or FBX."
_BLOCK = 1 << 17  # characters
_BLANK = re.compile(r"\s")


def damaged(what: str) -> AssetError:
    return AssetError(f"The COLLADA file is damaged: {what}. {EXPORT}")


class Document:
    def __init__(self, data: memoryview) -> None:
        try:
            self.root = ElementTree.fromstring(data)
        except (ElementTree.ParseError, LookupError, ValueError) as error:
            raise damaged(f"it is cut short, or is not XML in UTF-8 ({error})") from None
        # Exporters give one id to elements of different kinds, so the kind is part of the key.
        self._named: dict[tuple[str, str], Element] = {}
        for element in self.root.iter():
            element.tag = element.tag.rpartition("}")[2]
            if "id" in element.attrib:
                self._named.setdefault((element.tag, element.attrib["id"]), element)
        if self.root.tag != "COLLADA":
            raise damaged("it has no <COLLADA> element")

    def get(self, tag: str, link: str | None) -> Element | None:
        name = (link or "").strip().removeprefix("#")
        return self._named.get((tag, name), self._named.get((tag, unquote(name))))

    def follow(self, tag: str, link: str | None) -> Element:
        if (found := self.get(tag, link)) is not None:
            return found
        if link and "#" in link[1:]:
            raise AssetError(f"It takes a <{tag}> from another file, which is not read. {EXPORT}")
        raise damaged(f"it refers to the <{tag}> {(link or '')[:60]!r}, which it does not hold")


def numbers(element: Element | None) -> Array:
    """NaN stands for a word that is no number. Some exporters write a comma for the point."""
    written = "" if element is None else element.text or ""
    cuts = [0]  # a list may be one line of a gigabyte, and a block fits the CPU's cache
    while blank := _BLANK.search(written, cuts[-1] + _BLOCK):
        cuts.append(blank.end())

    def read(span: tuple[int, int]) -> Array:
        block = written[slice(*span)].replace(",", ".")
        text = np.frombuffer(f"\n{block}\n".encode(), np.uint8)
        starts = kernel.find_words(text)[0]
        return kernel.floats(text, starts[text.take(starts) > ord(" ")])

    spans = list(pairwise([*cuts, len(written)]))
    return joined(parallel_map(read, spans)) if len(spans) > 1 else read(spans[0])


def whole(element: Element, attribute: str, default: int) -> int:
    text = element.get(attribute, str(default)).strip()
    if not (text.isascii() and text.isdecimal() and len(text) < 10):
        raise damaged(f"the {attribute} of a <{element.tag}> is not a whole number")
    return int(text)


def name_of(element: Element) -> str:
    return element.get("name") or element.get("id", "")
