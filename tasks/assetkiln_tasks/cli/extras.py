"""What `--junit` and `--report` add to a build."""

import os
from argparse import Namespace

from assetkiln.errors import KilnError
from assetkiln_tasks.result import Result
from assetkiln_tasks.session import Session


def write_extras(arguments: Namespace, session: Session, result: Result) -> None:
    if arguments.junit:
        _write_junit(arguments.junit, result)
    if arguments.report:
        from assetkiln_tasks.cli.report import write_and_tell

        write_and_tell(arguments.out, session.pool, quiet=arguments.json)


def _write_junit(path: str, result: Result) -> None:
    from assetkiln.report.junit import junit

    try:
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        with open(path, "wb") as file:
            file.write(junit(result.records.values(), result.over_budget))
    except OSError as error:
        raise KilnError(f"cannot write {path}: {error.strerror}.") from None
