"""Build, then rebuild whenever a file is saved. Ctrl-C stops it."""

from argparse import ArgumentParser, Namespace

from assetkiln.errors import KilnError
from assetkiln_tasks.cli import console
from assetkiln_tasks.cli.arguments import add_build_arguments, options_from
from assetkiln_tasks.cli.extras import write_extras
from assetkiln_tasks.session import Session
from assetkiln_tasks.watch import watch_builds


def add_arguments(parser: ArgumentParser) -> None:
    add_build_arguments(parser)


def run(arguments: Namespace) -> int:
    with Session(options_from(arguments)) as session:
        shown: set[str] = set()
        for result in watch_builds(session, console.Console(explain=arguments.explain, lines=True)):
            if isinstance(result, KilnError):
                console.say(f"error: {result}")
                continue
            problems = list(console.problems(result))
            # An artist who has just saved an asset wants to see what is still wrong with it.
            news = [t for about, t in problems if t not in shown or about in result.reasons]
            shown = {text for _, text in problems}
            for text in news:
                console.say(text)
            try:
                write_extras(arguments, session, result)
            except KilnError as error:
                console.say(f"error: {error}")
            if arguments.json:
                console.print_json(console.as_json(result))
            else:
                earlier = len(problems) - len(news)
                standing = f" Problems shown earlier that remain: {earlier:,}." if earlier else ""
                print(f"{console.tally(result)}.{standing} Watching {arguments.source}.")
    return 0
