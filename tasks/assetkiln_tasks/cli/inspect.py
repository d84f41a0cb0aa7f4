"""Print the figures of one source or output. Nothing is written."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import Struct

from assetkiln.config import load_config
from assetkiln.engine.context import AssetContext, RestOfBuild, as_json
from assetkiln.engine.cook import explain
from assetkiln.engine.plan import Job, Recipe
from assetkiln.engine.pool import Lost, WorkerPool
from assetkiln.engine.scan import kind_finder
from assetkiln.engine.steps import installed_steps
from assetkiln.errors import AssetError, UsageError
from assetkiln.parallel import core_count
from assetkiln_tasks.cli import console


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(arguments: Namespace) -> int:
    steps = installed_steps()
    root, name = os.path.split(os.path.abspath(arguments.file))
    if not os.path.isfile(arguments.file):
        raise UsageError(f"{arguments.file} is not a file.")
    kind = kind_finder(steps, outputs=True)(name)
    if kind is None:
        raise UsageError(f"{arguments.file} is no kind of source or output that assetkiln knows.")
    config = load_config(root, steps)
    job = Job(name, Recipe(kind, config.settings(kind, config.rules_for(name)), ""))

    pool = WorkerPool(core_count())  # A damaged file may crash a native reader.
    try:
        [(_, figures)] = pool.run(_Reader(root), [job], _alone, config.build)
    finally:
        pool.close()
    if isinstance(figures, Lost):
        raise AssetError(f"{arguments.file}: {figures.message}")
    if arguments.json:
        console.print_json(figures)
    else:
        print("\n".join(_outline(figures, "")))
    return 0


def _alone(source: str, kind: str, question: str) -> tuple[Any, None]:
    return RestOfBuild().answer(question), None


class _Reader(Struct):
    root: str

    def __call__(self, job: Job, project: RestOfBuild) -> dict[str, Any] | Lost:
        step = installed_steps()[job.recipe.kind]
        context = AssetContext(self.root, job.source, step.name, project)
        try:
            figures = {"kind": step.name, "bytes": len(context.read())}
            if step.inspect:
                figures |= step.inspect(context, job.recipe.settings)
            else:
                step.cook(context, job.recipe.settings)
                figures |= context.record.metrics
        except Exception as error:
            return Lost(explain(error))
        if warnings := [d.message for d in context.record.diagnostics if d.level == "warning"]:
            figures["warnings"] = list(dict.fromkeys(warnings))
        return dict(as_json(figures))


def _outline(table: Mapping[str, Any], indent: str) -> Iterator[str]:
    width = max(map(len, table), default=0)
    for key, value in table.items():
        if isinstance(value, list) and any(isinstance(item, dict) for item in value):
            value = {str(at): item for at, item in enumerate(value)}
        if isinstance(value, dict) and (len(_inline(value)) > 72):
            yield indent + key
            yield from _outline(value, indent + "  ")
        else:
            yield console.tame(f"{indent}{key:{width}}  {_inline(value)}")


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_nested(item)}" for key, item in value.items()) or "none"
    if isinstance(value, list):
        return ", ".join(map(_nested, value)) or "none"
    if isinstance(value, bool) or value is None:
        return {True: "yes", False: "no", None: "none"}[value]
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:g}" if isinstance(value, float) else str(value)


def _nested(value: Any) -> str:
    return f"({_inline(value)})" if isinstance(value, dict | list) else _inline(value)
