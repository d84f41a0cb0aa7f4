"""Cooks one file in the caller's process, with no output folder, state or configuration file."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

from assetkiln.config import find_config
from assetkiln.engine.context import AssetContext, RestOfBuild
from assetkiln.engine.files import Files, lies_in
from assetkiln.engine.scan import kind_finder
from assetkiln.engine.steps import installed_steps
from assetkiln.errors import UsageError
from assetkiln.model import Bytes, Cooked
from assetkiln.tables import convert
from assetkiln_tasks.session import Path, as_paths


class _Alone(RestOfBuild):
    def __init__(self, root: str, allowed: list[str]):
        self._files, self._allowed = Files(root), allowed

    def answer(self, question: str) -> Any:
        sort, _, path = question.partition(":")
        if sort != "allowed":
            return super().answer(question)
        found = self._files.locate(path)
        return found is not None and lies_in(found[0], self._allowed)


def cook_file(path: Path, *, allow: Iterable[Path] | Path = (), **settings: Any) -> Cooked:
    """`settings` are the keys of the file's kind in assetkiln.toml, with paths beside the file.

    A bad file raises `AssetError`. Nothing shields the caller from a crash in a native library.
    """
    steps = installed_steps()
    root, name = os.path.split(os.path.abspath(path))
    kind = kind_finder(steps)(name)
    if kind is None:
        raise UsageError(f"{path} is no kind of source that assetkiln knows.")
    outputs: dict[str, memoryview] = {}

    def keep(output: str, parts: Sequence[Bytes]) -> None:
        outputs[output] = memoryview(b"".join(parts))

    config = find_config(root)
    allowed = [os.path.dirname(config) if config else root, *as_paths(allow), os.fspath(path)]

    def note_path(wanted: type, written: str) -> Any:
        allowed.append(os.path.join(root, written))
        return wanted(written)

    typed = convert(settings, steps[kind].settings, kind, note_path)
    context = AssetContext(root, name, kind, _Alone(root, allowed), keep)
    context.run(steps[kind].cook, typed)
    return Cooked(context.record, outputs.__getitem__)
