"""What an asset kind may put on its pages. It is data: only a `Drawing` is taken as markup.

`Step.page` names a module, which has:

- `SECTIONS`: functions from a `Subject` to a `Section` or None. Each runs in a worker, and one
  that raises leaves a note in its place and spoils no other.
- `share(summary)`, optionally: the part of `Step.summarize`'s result for each source's page.
- `savings(subject)`, optionally: each `Saving` that the asset could have. The page leads with them.
- `growth(subject)`, optionally: sentences that say why it is larger than its source.
- `parts(subject)`, optionally: each `Part` of its files that another asset might hold too.
  `SHARING` then says how to store each once.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Protocol, TypeVar

from msgspec import Struct

from assetkiln.model import Bytes, Context, Cooked, Record
from assetkiln.report.names import parcel_id
from assetkiln.units import show

T = TypeVar("T")
Changes = Mapping[str, Any]  # to settings, as in {"texture.max_size": 1024}
Tone = Literal["", "good", "warning", "error", "faint"]


class Saving(Struct, frozen=True, array_like=True):
    """A change that would make an asset smaller. A figure below zero is a growth."""

    gpu: int  # bytes of GPU memory
    file: int
    title: str
    cost: str  # what is given up for it
    lines: str  # to paste
    place: str = "Add to the end of assetkiln.toml"
    is_estimate: bool = False

    @property
    def size(self) -> int:
        return max(self.gpu, self.file)


class Trial(Struct):
    """How an asset came out under other settings, what that saved, and the rule that gives it."""

    record: Record
    gpu: int
    file: int
    lines: str

    def saving(self, title: str, cost: str) -> Saving:
        return Saving(self.gpu, self.file, title, cost, self.lines)


class TrySettings(Protocol):
    def __call__(self, changes: Changes, also: Changes = ...) -> Trial | None:
        """Cook it with other settings. None if it cannot have them, or they bring a new warning.

        `also` is changed both before and after, to skip work that `changes` does not touch. A
        kind's bare name, with None, leaves that kind out.
        """


class Part(Struct, frozen=True, array_like=True):
    digest: str
    size: int
    what: str  # as in "an image"
    within: str  # the hash of the output that holds it


class Sharing(Struct):
    """The settings under which each distinct `Part` is stored once."""

    changes: Changes
    title: str
    cost: str


class Subject:
    """The asset that a page is about."""

    def __init__(self, cooked: Cooked, context: Context, settings: Any = None, share: Any = None):
        self.record = cooked.record  # as the manifest has it
        self.read = cooked.read  # raises `AssetError` if that output is missing or has changed
        self.context = context
        self.share = share
        self.trial: TrySettings = lambda changes, also={}: None
        # The lines that make those changes for this asset; nothing if a profile rules them out.
        self.rule: Callable[[Changes], str] = lambda changes: ""
        self.parcels: dict[str, bytes] = {}
        self.lacks_source = False
        self._settings = settings
        self._made: dict[object, Any] = {}

    def source_settings(self) -> Any:
        """Ask before reading the source. None if it is gone or has changed; the page says so."""
        self.lacks_source = self._settings is None
        return self._settings

    def attach(self, parcel: bytes) -> dict[str, Any]:
        """Keep a `Parcel.text` for a `Viewer`, whose data then holds what this returns."""
        id = parcel_id(parcel)
        self.parcels[id] = parcel
        return {"name": id, "bytes": len(parcel)}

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
    link: str = ""  # the source of another asset, to whose page the text leads


class Table(Struct):
    head: Sequence[str]
    rows: Sequence[Sequence[Cell | str]]


class Picture(Struct):
    data: Bytes
    media_type: str
    caption: str = ""
    texels: bool = False  # to be enlarged without smoothing, over a checkerboard


class Viewer(Struct):
    """One of the viewers in static/, and the JSON that it starts from."""

    kind: Literal["model", "texture"]
    data: Any
    still: Picture | None = None  # shown until it has started


class Drawing(Struct):
    """SVG that goes into the page as it is, so that its tooltips work. Escape all text in it."""

    svg: str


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
Block = str | Facts | Table | Gallery | Strips | Viewer | Drawing


class Section(Struct):
    title: str
    blocks: Sequence[Block]
    note: str = ""  # how to read it
    wide: bool = False  # the page's whole width, not half
    icon: Any = None  # a Pillow image that stands for the asset in the index
    explains: Sequence[str] = ()  # figures; one that is over its budget links here


def number(value: float | None, unit: str = "", tone: Tone = "") -> Cell:
    return Cell("" if value is None else show(value, unit), "number", tone)


def code(text: str, tone: Tone = "") -> Cell:
    return Cell(text, "code", tone)


def link(source: str) -> Cell:
    return Cell(source, link=source)


def tag(text: str, tone: Tone = "") -> Cell:
    return Cell(text, "tag", tone)


def bar(filled: float, text: str, tone: Tone = "") -> Cell:
    return Cell(text, "text", tone, filled)
