"""Decode every output and compare it with its source, under the settings of the last build."""

from argparse import ArgumentParser, Namespace

from assetkiln_tasks.cli import console
from assetkiln_tasks.cli.arguments import add_tree_arguments, options_from
from assetkiln_tasks.session import Session
from assetkiln_tasks.verify import verify


def add_arguments(parser: ArgumentParser) -> None:
    add_tree_arguments(parser)


def run(arguments: Namespace) -> int:
    with Session.reopen(options_from(arguments)) as session:
        verdict = verify(session)
    for source, problem in verdict.failed.items():
        console.say(f"error: {source}: {problem}")
    if arguments.json:
        console.print_json(verdict)
    else:
        hashed = f", {len(verdict.hashed_only):,} checked by hash alone" * bool(verdict.hashed_only)
        print(f"{len(verdict.verified):,} verified{hashed}, {len(verdict.failed):,} failed.")
    return 1 if verdict.failed else 0
