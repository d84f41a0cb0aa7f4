"""The `Context` that steps get: it does what they ask and writes it all in a `Record`."""

import math
import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import msgspec

from assetkiln.engine.files import (
    Files,
    Stamp,
    Stamps,
    digest_of,
    digest_of_value,
    has_changed,
    is_settled,
    load,
)
from assetkiln.errors import AssetError, MachineError, printable
from assetkiln.model import Bytes, Context, Diagnostic, Figure, Level, Output, Record
from assetkiln.paths import fold, is_absolute, is_portable, join, shared_path, shown

D = TypeVar("D", bound=msgspec.Struct)
Sink = Callable[[str, Sequence[Bytes]], None]


class RestOfBuild:
    """The rest of the build, as a step sees it. This one is for a step that runs alone."""

    def answer(self, question: str) -> Any:
        """Questions read `allowed:PATH`, `asset:PATH`, `facts:TOPIC` and so on."""
        return {"allowed": True, "facts": []}.get(question.partition(":")[0])

    def digest(self, question: str) -> str | None:
        """The digest of the answer, or None if any earlier answer will do."""
        return None

    def reserve(self, size: int) -> None:
        pass

    def doing(self, activity: str) -> None:
        pass

    def has_read(self, path: str, digest: str) -> None:
        """Told of each file besides the source, so that even a crash has known inputs."""


class AssetContext:
    """See `model.Context` for what each method means."""

    def __init__(
        self,
        root: str,
        source: str,
        kind: str,
        project: RestOfBuild,
        sink: Sink | None = None,
        *,
        facts_only: bool = False,
        common: str | None = None,  # how the paths of `once`'s files start
    ):
        self.source = source
        self.facts_only = facts_only
        self.record = Record(source, kind)
        self._read_at: dict[str, Stamp] = {}
        self.settled: Stamps = {}
        self.reserve = project.reserve
        self.doing = project.doing
        self._files = Files(root)
        self._project = project
        self._sink = sink
        self._common = common
        self._contents: dict[str, memoryview] = {}
        self._refusal: AssetError | None = None
        self._emitted: set[str] = set()
        self._lock = threading.RLock()

    def read(self, path: str | None = None) -> memoryview:
        path = self.source if path is None else _tidy(path)
        with self._lock:
            if path not in self._contents:
                self._contents[path] = self._load(path)
            return self._contents[path]

    def _load(self, path: str) -> memoryview:
        found = self._files.locate(path)
        if found and not self._may_read(path, found[0]):
            raise self._refuse(_outside(path))
        self.record.inputs[path] = ""
        if found is None:
            advice = "Restore it, or correct the reference to it."
            # The source was there when the tree was scanned, so its drive may have gone away.
            blame = MachineError if path == self.source else AssetError
            raise blame(f"'{shown(path)}' is missing. {advice}")
        place, stamp = found
        self.reserve(stamp[1])  # A step can estimate its needs only once it has read the file.
        settled = is_settled(stamp)
        try:
            content = load(place, may_map=settled)  # One that was just saved may be saved again.
        except OSError as error:
            advice = "Close the program that holds it, or make it readable."
            problem = f"'{shown(path)}' cannot be read: {error.strerror}. {advice}"
            raise self._refuse(MachineError(problem)) from None
        digest = self.record.inputs[path] = digest_of(content)
        self._read_at[place] = stamp
        if path != self.source:
            self._project.has_read(path, digest)
        if settled:
            self.settled[path] = hash(stamp), digest
        if bytes(content[:32]) == b"version https://git-lfs.github.c":
            problem = f"'{shown(path)}' is only a Git LFS pointer. Run `git lfs pull`."
            raise self._refuse(AssetError(problem))
        return content

    def _refuse(self, error: AssetError) -> AssetError:
        self._refusal = self._refusal or error
        return error

    def run(self, cook: Callable[[Context, Any], None], settings: Any) -> None:
        """Run a step. It may carry on without a missing file, but not without a refused one."""
        try:
            self.read()
            cook(self, settings)
        finally:
            if self._refusal:
                raise self._refusal

    def may_read(self, path: str) -> bool:
        found = self._files.locate(path := _tidy(path))
        return found is not None and self._may_read(path, found[0])

    def _may_read(self, path: str, place: str) -> bool:
        return self._files.holds(place) or bool(self._inquire("allowed:" + path))

    @property
    def bytes_read(self) -> int:
        return sum(len(content) for content in self._contents.values())

    def was_disturbed(self) -> bool:
        """Whether a file changed after it was read, so that the result may match no version."""
        return any(has_changed(place, stamp) for place, stamp in self._read_at.items())

    def exists(self, path: str) -> bool:
        return self._probe("exists:" + _tidy(path))

    def is_outside(self, path: str) -> bool:
        return self._probe("outside:" + _tidy(path))

    def program(self, name: str) -> str | None:
        name = name.replace("\\", "/")
        return self._files.program(name) if self._probe("program:" + name) else None

    def _probe(self, question: str) -> bool:
        with self._lock:
            if question not in self.record.answers:
                self.record.answers[question] = self._files.probe(question) or ""
            return bool(self.record.answers[question])

    def asset(self, path: str) -> str | None:
        spelling: str | None = self._inquire("asset:" + _tidy(path))
        return spelling

    def settings_of(self, kind: str, path: str | None = None) -> Any:
        return self._inquire(f"settings:{kind}:{_tidy(path)}" if path else f"settings:{kind}")

    def setting_of(self, path: str, name: str) -> Any:
        return self._inquire(f"setting:{name}:{_tidy(path)}")

    def ask(self, topic: str) -> list[Any]:
        return list(self._inquire("facts:" + topic))

    def _inquire(self, question: str) -> Any:
        self.record.answers[question] = self._project.digest(question) or ""
        return self._project.answer(question)

    def tell(self, topic: str, fact: Any) -> None:
        self.record.facts.setdefault(topic, []).append(as_json(fact))

    def emit(self, suffix: str, *parts: Bytes) -> str:
        views = _views(parts)
        path = self.source + _portable(suffix)
        if not self._write(Output(path, sum(map(len, views)), digest_of(*views)), views):
            raise AssetError(f"two outputs are named '{path}', ignoring case. Rename one.")
        return path

    def emit_shared(self, suffix: str, *parts: Bytes) -> str:
        digest = digest_of(*(views := _views(parts)))
        path = shared_path(digest, _portable(suffix))
        self._write(Output(path, sum(map(len, views)), digest), views)
        return path

    def _write(self, output: Output, views: list[memoryview]) -> bool:
        """False if there is an output of that name already."""
        with self._lock:
            if fold(output.path) in self._emitted:
                return False
            self._emitted.add(fold(output.path))
            self.record.outputs.append(output)
        if self._sink:
            self._sink(output.path, views)
        return True

    def once(self, key: Any, struct: type[D], make: Callable[[], D]) -> D:
        if self._common is None:
            return make()
        from assetkiln.engine.once import once

        return once(self._common + digest_of_value([struct.__name__, as_json(key)]), struct, make)

    def measure(self, name: str, after: float, before: float | None = None) -> None:
        self.record.metrics[name] = Figure(
            before=None if before is None else _as_number(before), after=_as_number(after)
        )

    def describe(self, struct: msgspec.Struct | None = None, /, **details: Any) -> None:
        details = as_json(struct or {}) | as_json(details)
        if taken := details.keys() & Record.__struct_fields__:
            raise ValueError(f"the manifest already has the key '{min(taken)}'")
        self.record.details.update(details)

    def warn(self, message: str) -> None:
        self._say("warning", message)

    def advise(self, message: str) -> None:
        self._say("advice", message)

    def _say(self, level: Level, message: str) -> None:
        self.record.diagnostics.append(Diagnostic(level, printable(message)))


def _outside(path: str) -> AssetError:
    name = f"'{shown(path)}', named by an absolute path," if is_absolute(path) else f"'{path}'"
    link = "" if is_absolute(path) or path.startswith("../") else " behind a link,"
    return AssetError(
        f"{name} is{link} outside the project, so it may not reach an output. Move it into the "
        "project, or name its folder in `build.allow` or with --allow."
    )


def _views(parts: Sequence[Bytes]) -> list[memoryview]:
    return [view.cast("B") for part in parts if (view := memoryview(part)).nbytes]


def _portable(suffix: str) -> str:
    if not is_portable(suffix):
        raise AssetError(f"an output cannot end in '{suffix}' on every system. Rename it.")
    return suffix


def _tidy(path: str) -> str:
    return join("", path)


def as_json(value: Any) -> Any:
    """Plain JSON values, so that a fresh record equals one that was stored and loaded."""
    text = msgspec.json.encode(value, enc_hook=lambda odd: getattr(odd, "tolist", odd.__str__)())
    return msgspec.json.decode(text)


def _as_number(value: float) -> float:
    number: float = as_json(value)
    if number is None or not math.isfinite(number):
        raise ValueError("a figure must be finite")
    return number if isinstance(number, int) else float(f"{number:.6g}")
