"""TOML that people type, into typed structs, with errors that name the key."""

import re
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import msgspec

from assetkiln.errors import KilnError, suggest
from assetkiln.model import Bytes

T = TypeVar("T")


def parse_toml(data: Bytes) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(str(data, "utf-8-sig"))
    except UnicodeDecodeError:
        raise KilnError("the file is not UTF-8 text. Save it again as UTF-8.") from None
    except RecursionError:
        raise KilnError("the TOML is nested too deeply. Flatten it.") from None
    except ValueError as error:
        backslash = "Unescaped" in str(error) or "hex value" in str(error)
        hint = " Write paths with forward slashes, or in single quotes." if backslash else ""
        raise KilnError(f"not valid TOML: {error}.{hint}") from None


def convert(
    table: object, to: type[T], where: str = "", hook: Callable[[type, Any], Any] | None = None
) -> T:
    """Check `table` against a type. `where` is the table's own key, for messages."""
    try:
        return msgspec.convert(table, to, dec_hook=hook)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$")
        place = place.rstrip("`")
        key = (where + place).lstrip(".")
        problem = _reword(problem, list(_types_at(to, place)))
        raise KilnError(f"{key}: {problem}" if key else problem) from None


def _reword(problem: str, expected: list[Any]) -> str:
    if found := re.fullmatch(r"Object contains unknown field `(.*)`", problem, re.DOTALL):
        keys = {field.encode_name for kind in expected for field in getattr(kind, "fields", ())}
        return f"unknown key '{found[1]}'. {suggest(found[1], keys)}"
    if found := re.fullmatch(r"Invalid enum value '?(.*?)'?", problem, re.DOTALL):
        values = {str(value) for kind in expected for value in getattr(kind, "values", ())}
        return f"unknown value '{found[1]}'. {suggest(found[1], values)}"
    if found := re.fullmatch(r"Object missing required field `(.*)`", problem):
        return f"the key '{found[1]}' is missing. Add it."
    for theirs, ours in ((" | null", ""), ("`object", "`table"), ("Expected", "expected")):
        problem = problem.replace(theirs, ours)
    return problem if problem.endswith((".", "?")) else problem + "."


def _types_at(root: type, place: str) -> Iterator[Any]:
    """The types that may stand at a msgspec error path, such as `.rule[0].match`."""
    from msgspec import inspect

    def visit(kind: Any, steps: list[str]) -> Iterator[Any]:
        if isinstance(kind, inspect.Metadata):
            yield from visit(kind.type, steps)
        elif isinstance(kind, inspect.UnionType):
            for member in kind.types:
                yield from visit(member, steps)
        elif not steps:
            yield kind
        elif isinstance(kind, inspect.StructType):
            for field in kind.fields:
                if "." + field.encode_name == steps[0]:
                    yield from visit(field.type, steps[1:])
        elif inner := getattr(kind, "item_type", None) or getattr(kind, "value_type", None):
            yield from visit(inner, steps[1:])

    return visit(inspect.type_info(root), re.findall(r"\[.*?\]|\.[^.\[]+", place))
