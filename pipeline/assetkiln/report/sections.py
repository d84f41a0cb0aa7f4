"""What an asset kind may put on its pages. It is all data: no text here is ever taken as markup.

`Step.page` names a module, which has:

- `SECTIONS`: functions from a `Subject` to a `Section` or None. Each runs in a worker, and one
  that raises leaves a note in its place and spoils no other.
- `share(summary)`, optionally: the part of `Step.summarize`'s result for each source's page.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypeVar

from msgspec import Struct

from assetkiln.model import Bytes, Context, Cooked
from assetkiln.units import show

T = TypeVar("T")
Tone = Literal["", "good", "warning", "error", "faint"]


class Subject:
    """The asset that a page is about."""

    def __init__(self, cooked: Cooked, context: Context, settings: Any = None, share: Any = None):
        self.record = cooked.record  # as the manifest has it
        self.read = cooked.read  # raises `AssetError` if that output is missing or has changed
        self.context = context
        self.share = share
        self.lacks_source = False
        self._settings = settings
        self._made: dict[object, Any] = {}

    def source_settings(self) -> Any:
        """Ask before reading the source. None if it is gone or has changed; the page says so."""
        self.lacks_source = self._settings is None
        return self._settings

    def once(self, make: "Callable[[Subject], T]") -> T:
        """`make(self)`, kept for the page's other sections."""
        if make not in self._made:
            self._made[make] = make(self)
        kept: T = self._made[make]
        return kept


class Cell(Struct, frozen=True):
    text: str
    style: Literal["text", "number", "code", "tag"] = "text"
    tone: Tone = ""
    bar: float | None = None  # how much of a bar to fill beside the text, from 0 to 1


class Table(Struct):
    head: Sequence[str]
    rows: Sequence[Sequence[Cell | str]]


class Picture(Struct):
    data: Bytes
    media_type: str
    caption: str = ""
    texels: bool = False  # to be enlarged without smoothing, over a checkerboard


class Gallery(Struct):
    pictures: Sequence[Picture]
    small: bool = False  # or else they share the whole width


class Field(Struct, frozen=True):
    """A run of bytes. Fields of one name have one colour."""

    name: str
    detail: str
    size: int


class Strips(Struct):
    """Records drawn byte by byte to one scale, by their group's title and their label."""

    groups: Mapping[str, Mapping[str, Sequence[Field]]]


Facts = Mapping[str, Cell | str]
Block = str | Facts | Table | Gallery | Strips


class Section(Struct):
    title: str
    blocks: Sequence[Block]
    note: str = ""  # how to read it
    wide: bool = False  # the page's whole width, not half
    icon: Any = None  # a Pillow image that stands for the asset in the index


def number(value: float | None, unit: str = "", tone: Tone = "") -> Cell:
    return Cell("" if value is None else show(value, unit), "number", tone)


def code(text: str, tone: Tone = "") -> Cell:
    return Cell(text, "code", tone)


def tag(text: str, tone: Tone = "") -> Cell:
    return Cell(text, "tag", tone)


def bar(filled: float, text: str, tone: Tone = "") -> Cell:
    return Cell(text, "text", tone, filled)
