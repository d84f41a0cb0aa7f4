"""Shrink a shared cache, dropping the assets that were used longest ago. Safe beside builds."""

import os
from argparse import ArgumentParser, Namespace

from assetkiln.engine.store import open_store
from assetkiln.engine.urls import locate_cache
from assetkiln.errors import UsageError
from assetkiln.units import parse_size, show


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("cache", metavar="DIR|URL")
    parser.add_argument("--max-size", required=True, metavar="SIZE", help='such as "20 GiB"')


def run(arguments: Namespace) -> int:
    try:
        limit = parse_size(arguments.max_size)
    except ValueError as error:
        raise UsageError(str(error)) from None
    location = locate_cache(arguments.cache)
    if "://" not in location and not os.path.isdir(location):
        raise UsageError(f"{arguments.cache} is not a folder.")
    before, after = open_store(location, read_only=True).prune(limit)
    print(f"The cache went from {show(before, 'bytes')} to {show(after, 'bytes')}.")
    return 0
