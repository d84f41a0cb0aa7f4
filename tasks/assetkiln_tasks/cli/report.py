"""Write OUT/report/index.html and a page for each asset that changed."""

import sys
import time
from argparse import ArgumentParser, Namespace
from contextlib import closing

from assetkiln.engine.pool import WorkerPool
from assetkiln.errors import UsageError
from assetkiln.units import count
from assetkiln_tasks.cli import console
from assetkiln_tasks.report import Report, write_report
from assetkiln_tasks.session import open_pool


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "out", metavar="OUT", nargs="?", default="cooked", help="an output folder (default: cooked)"
    )
    add("-j", "--jobs", type=int, metavar="N", help="worker processes (default: one per core)")
    add("--json", action="store_true", help="print the result as one JSON object")


def run(arguments: Namespace) -> int:
    if arguments.jobs is not None and arguments.jobs < 1:
        raise UsageError("the number of jobs must be at least 1.")
    with closing(open_pool(arguments.jobs)) as pool:
        report = write_and_tell(arguments.out, pool, quiet=arguments.json)
    if arguments.json:
        console.print_json(report)
    return 0


def write_and_tell(out: str, pool: WorkerPool, *, quiet: bool) -> Report:
    """Write the report, with progress and warnings on standard error."""
    start = time.perf_counter()
    waiting = console.Console(explain=False).waiting
    report = write_report(out, pool, on_wait=waiting, on_page=_show_progress)
    for warning in report.warnings:
        console.say(f"warning: {warning}")
    if not quiet:
        pages = f"{count(len(report.written), 'page')} written, {report.unchanged:,} unchanged"
        print(console.tame(f"{report.index}: {pages} in {time.perf_counter() - start:.2f} s."))
    return report


def _show_progress(done: int, of: int) -> None:
    if sys.stderr.isatty():
        line = f"Page {done:,} of {of:,}"
        print(line if done < of else " " * len(line), end="\r", file=sys.stderr, flush=True)
