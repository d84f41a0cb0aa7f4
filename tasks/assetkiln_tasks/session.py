"""One source tree and one output folder, opened for building, watching or checking."""

import os
from collections.abc import Callable, Iterable
from itertools import filterfalse
from typing import TYPE_CHECKING, Self, get_args

from msgspec import Struct, structs

from assetkiln import manifest
from assetkiln.config import BuildSettings, Config, load_config
from assetkiln.engine import ownership
from assetkiln.engine.plan import Plan
from assetkiln.engine.publish import OutputFolder
from assetkiln.engine.scan import Contents, kind_finder, scan
from assetkiln.engine.state import FOLDER, Origin
from assetkiln.engine.steps import installed_steps
from assetkiln.errors import UsageError, printable, suggest
from assetkiln.model import Effort
from assetkiln.paths import fold, is_within
from assetkiln.patterns import literal, matcher

if TYPE_CHECKING:
    from assetkiln.engine.pool import WorkerPool

Path = str | os.PathLike[str]


class Options(Struct, frozen=True, kw_only=True):
    """The options of `assetkiln build`, by the same names."""

    source: str
    out: str = "cooked"
    jobs: int | None = None
    profile: str | None = None  # one name, or several with commas
    effort: Effort | None = None
    kinds: tuple[str, ...] = ()
    only: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()
    take_over: bool = False
    cache: str | None = None
    cache_read_only: bool = False
    scheduler_url: str | None = None


def open_pool(jobs: int | None) -> "WorkerPool":
    from assetkiln.engine.pool import WorkerPool
    from assetkiln.parallel import core_count

    # Windows waits on at most 64 handles at once.
    return WorkerPool(min(jobs or core_count(), 60 if os.name == "nt" else 1024))


def join_profiles(names: Iterable[str] | str | None) -> str | None:
    return names if names is None or isinstance(names, str) else ",".join(names) or None


def as_paths(paths: Iterable[Path] | Path) -> tuple[str, ...]:
    several = [paths] if isinstance(paths, str | os.PathLike) else paths
    return tuple(os.fspath(path) for path in several)


def check_kinds(kinds: Iterable[str]) -> None:
    for kind in kinds:
        if kind not in (known := installed_steps()):
            raise UsageError(f"there is no asset kind '{kind}'. {suggest(kind, known)}")


class Session:
    """A file or folder within the tree that the output folder belongs to selects that part."""

    def __init__(self, options: Options):
        self.options = options
        self.steps = installed_steps()
        self.source = os.path.abspath(options.source)
        self.out = os.path.abspath(options.out)
        self.is_tree = os.path.isdir(self.source)
        self.root = self.source if self.is_tree else os.path.dirname(self.source)
        self._check()
        self.folder = OutputFolder(self.out, self.root)
        self.folder.reload()
        self.scope = ""  # the part of the tree that was named, as a path in it
        self.contents = Contents()  # as last scanned
        tree = None if options.take_over else ownership.enclosing_tree(self.folder, self.source)
        if tree and tree != self.source:
            self.scope = os.path.relpath(self.source, tree).replace(os.sep, "/")
            self.source = self.root = tree
            self.is_tree, self.folder = True, OutputFolder(self.out, tree)
            self.folder.reload()
        self.crashes: dict[str, tuple[str, BuildSettings]] = {}  # see `plan.Crashes`
        self.held: set[str] = set()  # outputs that another program kept from being replaced
        self._config: Config | None = None
        self._pool: WorkerPool | None = None

    @classmethod
    def reopen(cls, options: Options) -> Self:
        """Open a finished build, with its own options wherever these give none."""
        session = cls(options)
        origin = session.folder.state.origin
        profile, effort = options.profile or origin.profile, options.effort or origin.effort
        allow = options.allow or origin.allow
        session.options = structs.replace(options, profile=profile, effort=effort, allow=allow)
        return session

    def _check(self) -> None:
        options = self.options
        if not (options.source and options.out):  # An unset variable must not mean this folder.
            raise UsageError("the source or output folder is an empty name. Write . for this one.")
        if not os.path.exists(self.source):
            raise UsageError(f"{options.source} does not exist. Name a folder or file of sources.")
        if os.path.exists(self.out) and not os.path.isdir(self.out):
            raise UsageError(f"{options.out} is a file. Name a folder for the output.")
        if self.is_tree and os.path.isdir(self.out) and os.path.samefile(self.root, self.out):
            raise UsageError("the output folder cannot be the source folder. Choose one with -o.")
        if options.jobs is not None and options.jobs < 1:
            raise UsageError("the number of jobs must be at least 1.")
        if options.scheduler_url and (not options.cache or options.cache_read_only):
            raise UsageError("machines share their work through the cache. Add a writable --cache.")
        if options.effort not in (None, *get_args(Effort)):
            hint = suggest(str(options.effort), get_args(Effort))
            raise UsageError(f"there is no effort '{options.effort}'. {hint}")
        check_kinds(options.kinds)

    @property
    def pool(self) -> "WorkerPool":
        if self._pool is None:
            self._pool = open_pool(self.options.jobs)
        return self._pool

    def configure(self) -> Config:
        options = self.options
        allow = map(os.path.abspath, (self.source, *options.allow))  # SRC may itself be a link.
        return load_config(self.root, self.steps, options.profile, options.effort, allow)

    def plan(self, config: Config, warn: Callable[[str], None]) -> Plan:
        self._config = config
        if self.is_tree:
            self.contents = scan(self.root, self.out, config)
            sources, neighbours = self.contents.sources, {}
            for warning in self.contents.warnings:
                warn(warning)
        else:
            sources = self._one_file(config)
            neighbours = self._beside(sources, config)
        if self.is_tree and (hidden := self._hidden_by_out(config)):
            warn(f"{min(hidden)} is in the output folder, so it is not built. Move it, or use -o.")
        selected = self.select(sources)
        if self.options.only and not selected:
            patterns = ", ".join(self.options.only)
            raise UsageError(f"no source matches {patterns}. Patterns start in the source folder.")
        if self.scope and not selected:
            raise UsageError(
                f"{self.options.out} belongs to {self.root}, which has no source to build at "
                f"{self.scope}. To build that by itself, choose another folder with -o."
            )
        return Plan(
            config, self.folder, sources, selected, crashes=self.crashes, neighbours=neighbours
        )

    def _beside(self, file: dict[str, str], config: Config) -> dict[str, str]:
        """The sources in a lone file's folder, if it may need their facts, as an image does."""
        [step] = map(self.steps.__getitem__, file.values())
        if not step.after or step.consults:
            return {}
        return scan(self.root, self.out, config, deep=False).sources

    def _hidden_by_out(self, config: Config) -> dict[str, str]:
        """The sources in a folder of the tree that is about to become the output folder."""
        signs = (os.path.join(self.out, name) for name in (FOLDER, manifest.FILE_NAME))
        if any(map(os.path.exists, signs)) or not os.path.isdir(self.out):
            return {}
        inside = is_within(os.path.realpath(self.out), os.path.realpath(self.root))
        return scan(self.out, self.out, config).sources if inside else {}

    def _one_file(self, config: Config) -> dict[str, str]:
        name = os.path.basename(self.source)
        if kind := config.claims([name]).get(name) or kind_finder(self.steps)(name):
            return {name: kind}
        suffixes = " ".join(sorted(s for step in self.steps.values() for s in step.suffixes))
        raise UsageError(f"{self.options.source} is no kind of source. Sources end in: {suffixes}")

    def select(self, sources: dict[str, str]) -> dict[str, str]:
        """The part of these sources that the options ask for."""
        if kinds := self.options.kinds:
            sources = {source: kind for source, kind in sources.items() if kind in kinds}
        if self.scope:
            matches = matcher([literal(self.scope)])
            sources = {source: kind for source, kind in sources.items() if matches(fold(source))}
        if self.options.only:
            matches = matcher(self.options.only)
            sources = {s: kind for s, kind in sources.items() if matches(fold(self.as_named(s)))}
        return sources

    def is_claimed(self, path: str) -> bool:
        """Whether a rule or `copy` makes this file a source, as of the last plan."""
        config = self._config
        return bool(config and (config.claims([path]) or config.matching(config.copy, [path])))

    def as_named(self, source: str) -> str:
        """A source's path from what was named as SRC, or its name if it was named itself."""
        steps = source.split("/")
        return "/".join(steps[self.scope.count("/") + 1 :] or steps[-1:]) if self.scope else source

    def check_ownership(self, plan: Plan) -> None:
        if self.options.take_over:
            return
        ownership.check_allowed(self.folder, self.root, plan.config.allowed)
        if self.is_tree:
            ownership.check_tree(self.folder, self.root, plan.sources)
        else:
            ownership.check_file(self.folder, self.source)

    def origin(self) -> Origin:
        source, options = printable(self.source), self.options
        allow = tuple(printable(os.path.abspath(folder)) for folder in options.allow)
        from_out = printable(ownership.path_from(self.out, self.source))
        return Origin(source, options.profile, options.effort, allow, from_out)

    def deleted(self, plan: Plan) -> list[str]:
        """The sources that were built before and are gone. One file says nothing of others."""
        entries = self.folder.state.entries
        is_whole = self.is_tree or self.options.take_over
        gone = filterfalse(plan.sources.__contains__, entries) if is_whole else ()
        return sorted(self.select({source: entries[source].kind for source in gone}))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.close()
