"""The arguments that several commands share."""

import os
from argparse import ArgumentParser, Namespace

from assetkiln_tasks.session import Options, join_profiles


def add_tree_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("source", metavar="SRC", help="a folder of sources, or one file")
    add("-o", "--out", default="cooked", help="the output folder (default: cooked)")
    add("-j", "--jobs", type=int, metavar="N", help="worker processes (default: one per core)")
    add(
        "--profile",
        metavar="NAME",
        action="append",
        help="a ready-made profile, such as web, godot or d3d11, or one of yours; repeatable",
    )
    add("--effort", choices=["fast", "normal", "max"], help="trade build time for quality")
    add("--kind", dest="kinds", action="append", default=[], help="only this kind; repeatable")
    add("--only", metavar="PATTERN", action="append", default=[], help="only these; repeatable")
    add(
        "--allow",
        metavar="DIR",
        action="append",
        default=[],
        help="a folder outside the project that sources may refer to; repeatable",
    )
    add("--json", action="store_true", help="print the result as one JSON object")


def add_build_arguments(parser: ArgumentParser) -> None:
    add_tree_arguments(parser)
    add = parser.add_argument
    add(
        "--cache",
        metavar="DIR|URL",
        default=os.environ.get("ASSETKILN_CACHE"),
        help="a shared cache: a folder or s3://bucket/prefix (default: $ASSETKILN_CACHE)",
    )
    add("--cache-read-only", action="store_true", help="take from the cache, but never add to it")
    add("--scheduler-url", metavar="URL", help="share the work through this luigid")
    add("--take-over", action="store_true", help="make OUT this SRC's, whatever it held before")
    add("--explain", action="store_true", help="say why each asset is rebuilt")
    add("--report", action="store_true", help="also write OUT/report, as `assetkiln report` does")
    add("--junit", metavar="FILE", help="write failures and exceeded budgets as JUnit XML")


def options_from(arguments: Namespace) -> Options:
    given = {
        key: value for key, value in vars(arguments).items() if key in Options.__struct_fields__
    }
    given["kinds"] = tuple(kind for kinds in arguments.kinds for kind in kinds.split(","))
    given["profile"] = join_profiles(arguments.profile)
    given["only"], given["allow"] = tuple(arguments.only), tuple(arguments.allow)
    return Options(**given)
