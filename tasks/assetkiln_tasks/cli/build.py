"""Cook the sources that changed, and write the manifest."""

import time
from argparse import ArgumentParser, Namespace

from assetkiln_tasks.build import build_once
from assetkiln_tasks.cli import console
from assetkiln_tasks.cli.arguments import add_build_arguments, options_from
from assetkiln_tasks.process import abandon
from assetkiln_tasks.session import Session


def add_arguments(parser: ArgumentParser) -> None:
    add_build_arguments(parser)


def run(arguments: Namespace) -> int:
    start = time.perf_counter()
    progress = console.Console(explain=arguments.explain)
    with Session(options_from(arguments)) as session:
        try:
            result = build_once(session, progress)
        finally:
            progress.clear()
        if arguments.json:
            console.print_problems(result)
            console.print_json(console.as_json(result))
        else:
            for line in (*console.gains(result, session.steps), *console.passed_over(result)):
                print(line)
            console.print_problems(result)
            print(f"{console.tally(result)} in {time.perf_counter() - start:.2f} s.")
        if arguments.report or arguments.junit:
            from assetkiln_tasks.cli.extras import write_extras

            write_extras(arguments, session, result)
    abandon(session, result)
    return result.exit_code
