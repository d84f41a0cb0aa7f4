"""Compare two builds: what came, went, failed or changed size."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace

from assetkiln import manifest
from assetkiln.config import budget_names
from assetkiln.engine.steps import installed_steps
from assetkiln.errors import UsageError, suggest
from assetkiln.report import diff_text
from assetkiln.report.diff import ALL, SIZES, Diff, compare, grown
from assetkiln_tasks.cli import console


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("old", metavar="OLD", help="a manifest or an output folder")
    add("new", metavar="NEW")
    limit = {"type": percentage, "metavar": "PERCENT"}
    add("--max-growth", **limit, help="exit with 3 if a total grows by more")  # type: ignore[arg-type]
    add("--max-asset-growth", **limit, help="exit with 3 if one asset does")  # type: ignore[arg-type]
    add(
        "--metric",
        dest="metrics",
        action="append",
        metavar="NAME",
        help=f"the figure to limit; repeatable (default: {' and '.join(SIZES)})",
    )
    form = parser.add_mutually_exclusive_group().add_argument
    form("--markdown", action="store_true", help="for a pull request or a job summary")
    form("--json", action="store_true", help="print one JSON object")


def percentage(text: str) -> float:
    value = float(text.removesuffix("%"))
    if not value >= 0:
        raise ArgumentTypeError("a percentage is 0 or more")
    return value


def run(arguments: Namespace) -> int:
    steps = installed_steps()
    old, new = (
        manifest.decode_outlines(manifest.read_lines(path)[0], path)
        for path in (arguments.old, arguments.new)
    )
    names = arguments.metrics or SIZES
    known = {*SIZES, *budget_names(steps), *(name for r in old + new for name in r.metrics)}
    for name in names:
        if name not in known:
            raise UsageError(f"there is no figure '{name}'. {suggest(name, known)}")

    diff = compare(old, new, steps)
    if arguments.max_growth is not None:
        totals = [move for move in diff.totals if move.kind == ALL or move.metric not in SIZES]
        diff.over_limit += grown(totals, names, arguments.max_growth, steps)
    if arguments.max_asset_growth is not None:
        moves = [move for each in diff.changes if each.status == "changed" for move in each.figures]
        diff.over_limit += grown(moves, names, arguments.max_asset_growth, steps)

    if arguments.json:
        console.print_json(diff)
    elif arguments.markdown:
        print("\n".join(diff_text.markdown(diff, steps)))
    else:
        _print_tables(diff)
    return 3 if diff.over_limit else 0


def _print_tables(diff: Diff) -> None:
    """The worst comes last, where the eye lands."""
    for part in reversed(diff_text.parts(diff, installed_steps())):
        rows = [[cell.replace("\n", " ") for cell in row] for row in (part.head, *part.rows)]
        print(part.title, *(f"  {line}" for line in console.table(rows, part.texts)), "", sep="\n")
    print(diff_text.headline(diff))
