"""Cooks one file in the caller's process, with no output folder, state or configuration file."""

import os
from collections.abc import Sequence
from typing import Any

from assetkiln.engine.context import AssetContext, RestOfBuild
from assetkiln.engine.scan import kind_finder
from assetkiln.engine.steps import installed_steps
from assetkiln.errors import UsageError
from assetkiln.model import Bytes, Cooked
from assetkiln.tables import convert


def cook_file(path: str | os.PathLike[str], **settings: Any) -> Cooked:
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

    context = AssetContext(root, name, kind, RestOfBuild(), keep)
    typed = convert(settings, steps[kind].settings, kind, lambda wanted, path: wanted(path))
    steps[kind].cook(context, typed)
    return Cooked(context.record, outputs.__getitem__)
