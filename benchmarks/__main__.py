"""Runs every `bench_*.py` here, or the named ones, and prints Markdown tables."""

import argparse
import compileall
import importlib
import random
import tempfile
from pathlib import Path

from benchmarks.harness import Bench


def main() -> None:
    known = sorted(path.stem[6:] for path in Path(__file__).parent.glob("bench_*.py"))
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(known))
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--quick", action="store_true", help="leave out the largest inputs")
    parser.add_argument(
        "--earlier", type=Path, metavar="COMMAND", help="an earlier release's `assetkiln`"
    )
    options = parser.parse_args()

    earlier = options.earlier and options.earlier.absolute()

    # As installing a wheel does. Otherwise every timed command might compile our source again.
    for root in ("pipeline", "shader_flags", "tasks"):
        compileall.compile_dir(Path(__file__).parents[1] / root, quiet=1)

    for name in options.names or known:
        print(f"\n## {name} (seed {options.seed}, median of {options.runs})\n")
        print("| Work | assetkiln | Peer | Peer's time / ours | Quality |\n|---|---|---|---|---|")
        with tempfile.TemporaryDirectory() as folder:
            bench = Bench(Path(folder), options.seed, options.runs, options.quick, earlier)
            importlib.import_module(f"benchmarks.bench_{name}").run(bench)


main()
