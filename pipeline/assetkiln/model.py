"""The vocabulary that steps, the engine and reports share.

A build with nothing to do imports this file, so it loads nothing heavier than msgspec.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import mul
from typing import Any, Generic, Literal, Protocol, TypeVar

from msgspec import Struct, convert

Effort = Literal["fast", "normal", "max"]
Level = Literal["advice", "warning", "error"]
Bytes = bytes | bytearray | memoryview
D = TypeVar("D", bound=Struct)


class SourcePath(str):
    """A setting that names a file or folder.

    Users write it relative to assetkiln.toml. A step receives it relative to the source folder,
    ready for `Context.read`.
    """


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    """The base of a step's settings, which are its table in assetkiln.toml.

    Give each field a default and a `msgspec.Meta(description=...)`: `assetkiln init` and the JSON
    Schema are made from them. A field named `effort` follows `--effort`. A `ValueError` from
    `__post_init__` is reported as bad configuration.
    """


class Diagnostic(Struct, frozen=True):
    level: Level
    message: str


class Output(Struct, frozen=True):
    path: str
    bytes: int
    hash: str


class Figure(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """One measured value, and what it was in the source where that means something."""

    before: int | float | None = None
    after: int | float


class Metric(Struct, frozen=True):
    """How to show and total a figure that a step measures. Its name is also its budget's."""

    label: str
    unit: str = ""
    total: Literal["sum", "max", "min", "mean"] = "sum"
    per: str = ""  # the figure that weighs each asset in a mean
    headline: bool = False  # shown in the closing table and the report's index
    more_is_better: bool = False  # so that its budget is a floor

    def breaks(self, value: float, limit: float) -> bool:
        return value < limit if self.more_is_better else value > limit

    def combine(
        self, figures: Sequence[Figure | None], assets: Sequence[Mapping[str, Figure]] = ()
    ) -> Figure | None:
        """The total of some assets' figures. One with no "before" counts as unchanged.

        A mean that has `per` takes its weights from `assets`, the same assets' other figures.
        """
        known = [figure for figure in figures if figure]
        if len(known) <= 1:
            return known[0] if known else None
        weights = [1.0] * len(known)
        if self.per:
            pairs = zip(figures, assets, strict=True)
            weights = [a[self.per].after if self.per in a else 0 for figure, a in pairs if figure]

        def fold(values: list[float]) -> float:
            if self.total == "mean":
                return sum(map(mul, values, weights)) / (sum(weights) or 1)
            if self.total == "sum":
                return sum(values)
            return max(values) if self.total == "max" else min(values)

        after = fold([figure.after for figure in known])
        if all(figure.before is None for figure in known):
            return Figure(after=after)
        before = fold([f.after if f.before is None else f.before for f in known])
        return Figure(before=before, after=after)


FILE_BYTES = Metric("File size", "bytes", headline=True)  # `bytes`, which every asset has


class Record(Struct):
    """All that is known of one cooked asset: the state entry, cache entry and report row."""

    source: str
    kind: str
    status: Literal["ok", "failed"] = "ok"
    outputs: list[Output] = []
    metrics: dict[str, Figure] = {}
    diagnostics: list[Diagnostic] = []
    details: dict[str, Any] = {}  # what a loader needs; these keys join the manifest's entry
    facts: dict[str, list[Any]] = {}  # what it told other assets, by topic
    recipe: str = ""  # the digest of code, library versions and settings
    inputs: dict[str, str] = {}  # the digest of each file read, empty if it was missing
    answers: dict[str, str] = {}  # the digest of each answer that the build gave it

    def details_as(self, struct: type[D]) -> D:
        """`details`, as the struct that its kind names in `Step.details`."""
        return convert(self.details, struct)


class Context(Protocol):
    """A step's only door to the world. Whatever comes through it is tracked as a dependency.

    Paths have forward slashes and are relative to the source folder (see `paths.join`). They are
    matched without regard to letter case, as on Windows. Any thread may call any method.
    """

    @property
    def source(self) -> str:
        """The asset's path."""

    @property
    def facts_only(self) -> bool:
        """True when only `tell` matters, because the asset is outside this build's selection."""

    def read(self, path: str | None = None) -> memoryview:
        """A file's content, read-only; the source's by default. `AssetError` if it is missing.

        A file that is there but is refused, as one outside the project is, fails the asset even if
        the step catches the error.
        """

    def may_read(self, path: str) -> bool:
        """Whether a file is there, and in the project or in a folder that `build.allow` names."""

    def exists(self, path: str) -> bool:
        """Whether `read` would find a file. The asset rebuilds when the answer changes."""

    def is_outside(self, path: str) -> bool:
        """Whether `path` leaves the source folder, by `..`, by being absolute or by a link."""

    def program(self, name: str) -> str | None:
        """Where an executable or a DLL is, given its path or its name on PATH.

        The path may start with `$VARIABLE/` or `package:NAME/`. A new version rebuilds.
        """

    def asset(self, path: str) -> str | None:
        """The manifest's spelling of `path` if this build cooks it as an asset of its own."""

    def settings_of(self, kind: str, path: str | None = None) -> Any:
        """Another kind's settings under this asset's rules, and under those for `path` too."""

    def setting_of(self, path: str, name: str) -> Any:
        """One setting of the asset at `path`, as a JSON value; None if it has no such setting."""

    def tell(self, topic: str, fact: Any) -> None:
        """Offer a JSON value to the kinds that name this one in `Step.after`."""

    def ask(self, topic: str) -> list[Any]:
        """The distinct facts told on a topic. The asset rebuilds only when they change."""

    def emit(self, suffix: str, *parts: Bytes) -> str:
        """Write `parts` to the source's path plus `suffix`, and return that path in the output."""

    def emit_shared(self, suffix: str, *parts: Bytes) -> str:
        """Write a file that is named for its content. Assets that write the same one share it."""

    def once(self, key: Any, struct: type[D], make: Callable[[], D]) -> D:
        """`make()`, run once in a build for all the assets that give this JSON value as `key`.

        The key must hold all that the result depends on, and `make` must not use this context.
        """

    def measure(self, name: str, after: float, before: float | None = None) -> None:
        """Record a figure."""

    def describe(self, struct: Struct | None = None, /, **details: Any) -> None:
        """Add a struct's fields, or JSON values, to the asset's entry in the manifest."""

    def warn(self, message: str) -> None:
        """Say that something was repaired or left out. Repeated on every build."""

    def advise(self, message: str) -> None:
        """Say what would make the asset better. Shown in the manifest and the report."""

    def reserve(self, size: int) -> None:
        """Wait until about `size` bytes of memory can be spared for this asset."""

    def doing(self, activity: str) -> None:
        """Name the native work that follows ("compiling with Slang"), in case it crashes."""


class Cooked(Struct):
    """A finished asset, as `verify` and the report see it."""

    record: Record
    read: Callable[[str], memoryview]  # the content of an output, given its path


S = TypeVar("S", bound=Settings)


class Step(Struct, Generic[S], frozen=True, kw_only=True):
    """An asset kind, found through the `assetkiln.steps` entry-point group."""

    name: str
    suffixes: tuple[str, ...]  # of its sources, in lower case; the longest match wins
    settings: type[S]
    cook: Callable[[Context, S], None]
    # Suffixes that users may expect it to cook, with what to do instead. A build warns of them.
    unread: Mapping[str, str] = {}

    # What rebuilds its assets, besides the module that defines `cook`.
    version: int = 1
    code: tuple[str, ...] = ()  # modules and packages, by the content of their files
    libraries: tuple[str, ...] = ()  # distributions, by their versions

    after: tuple[str, ...] = ()  # the kinds whose facts it asks for
    # The sources that tell those facts, if the settings name them. Otherwise it is all of them.
    consults: Callable[[S], Iterable[str]] | None = None
    # Whether its assets may also ask for the facts of their own kind. Facts on such a topic must
    # not depend on any answer. An asset that asked before another had told is cooked again.
    confers: bool = False

    preload: tuple[str, ...] = ()  # modules that workers import while the build gets ready
    metrics: Mapping[str, Metric] = {}
    # Ready-made settings for `--profile`. None leaves this kind out of the build, unless another
    # profile in force has settings for it.
    profiles: Mapping[str, Mapping[str, Any] | None] = {}

    # Raises `AssetError` unless the written outputs match the source.
    verify: Callable[[Context, S, Cooked], None] | None = None
    # The figures of `context.source`, which is a source or ends in one of `output_suffixes`.
    inspect: Callable[[Context, S], Mapping[str, Any]] | None = None
    output_suffixes: tuple[str, ...] = ()
    # Findings across all assets of this kind, for the manifest's `summary`.
    summarize: Callable[[Sequence[Record]], Struct | Mapping[str, Any]] | None = None
    summary: str | None = None  # the struct that `summarize` returns, as "module:Class"
    # If set, `summarize` gets only the sources, of any kind, that were told on this topic.
    summary_topic: str = ""
    # A line for the closing table about the assets that a build cooked, or nothing.
    closing_line: Callable[[Sequence[Record]], str] | None = None
    # The struct that its assets `describe`, as "module:Class", for the manifest's schema.
    details: str | None = None
    # The module that adds to its pages in the report: see `assetkiln.report.sections`.
    page: str | None = None

    def metric(self, name: str) -> Metric:
        """How to show one of its figures, declared or not."""
        return self.metrics.get(name) or (FILE_BYTES if name == "bytes" else Metric(name))


Steps = Mapping[str, Step[Any]]  # by name
