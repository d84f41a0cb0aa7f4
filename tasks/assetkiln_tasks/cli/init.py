"""Write an assetkiln.toml that lists every setting, commented out at its default."""

import os
import textwrap
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import inspect

from assetkiln.config import FILE_NAME, BuildSettings, budget_names
from assetkiln.engine.steps import installed_steps
from assetkiln.errors import UsageError
from assetkiln.model import Settings

_HEAD = """\
## Settings for assetkiln. Each is shown at its default: remove its "# " to change it.

## Sources to leave out. Patterns are as in .gitignore, and start in this file's folder.
# exclude = ["wip/", "*.old.*"]

## Files to copy into the output folder as they are.
# copy = ["*.wav", "fonts/"]
"""

_TAIL = """
## Rules give some sources other settings or budgets. Later rules win.
# [[rule]]
# match = "characters/**"
# mesh.effort = "max"
# budget.triangles = 80000
# budget.total.gpu_bytes = "64 MiB"

## A profile is laid over everything else by `assetkiln build --profile handheld`.
## One that has the name of a ready-made profile, such as web, adds to it.
# [profile.handheld]
# texture.max_size = 1024
"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", default=".", help="where to write it (default: here)")


def run(arguments: Namespace) -> int:
    path = os.path.normpath(os.path.join(arguments.folder, FILE_NAME))
    text = "\n".join(_template())
    try:
        with open(path, "x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise UsageError(f"{path} exists already. Move it away to get a new one.") from None
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}.") from None
    print(f"Wrote {path}.")
    return 0


def _template() -> Iterator[str]:
    steps = installed_steps()
    yield _HEAD
    yield from _table("build", BuildSettings)
    for name in sorted(name for name, step in steps.items() if step.suffixes):
        yield from _table(name, steps[name].settings)
    yield from _comment(
        f"Limits for each asset, on any of: {', '.join(sorted(budget_names(steps)))}."
    )
    yield "[budget]"
    yield _TAIL


def _table(name: str, settings: type[Settings]) -> Iterator[str]:
    yield f"[{name}]"
    described = inspect.type_info(settings)
    assert isinstance(described, inspect.StructType)
    defaults = msgspec.to_builtins(settings(), enc_hook=str)
    for field in described.fields:
        key, default = field.encode_name, defaults.get(field.encode_name)
        text = " ".join(_explanation(field.type))
        if default is None:
            yield from _comment(f"{key} (not set): {text}")
        else:
            yield from _comment(text)
            yield f"# {key} = {_toml(default)}"
    yield ""


def _explanation(kind: inspect.Type) -> Iterator[str]:
    if isinstance(kind, inspect.Metadata):
        yield (kind.extra_json_schema or {}).get("description", "")
        yield from _explanation(kind.type)
    elif isinstance(kind, inspect.UnionType):
        for member in kind.types:
            yield from _explanation(member)
    elif isinstance(kind, inspect.CollectionType):
        yield from _explanation(kind.item_type)
    elif isinstance(kind, inspect.LiteralType):
        yield f"Values: {', '.join(map(_toml, kind.values))}."


def _comment(text: str) -> list[str]:
    return textwrap.wrap(text, 100, initial_indent="## ", subsequent_indent="## ")


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        pairs = (f"{_toml(key)} = {_toml(item)}" for key, item in value.items() if item is not None)
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_toml, value))}]"
    return msgspec.json.encode(value).decode()
