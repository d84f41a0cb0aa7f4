"""Times whole processes, in turns, so that a noisy machine hurts all of them alike."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Timing:
    seconds: float  # the median of the runs
    megabytes: float  # the peak resident memory of the largest process
    cpu_seconds: float = 0  # of all its processes

    def __str__(self) -> str:
        return f"{self.seconds:.3f} s, {self.cpu_seconds:.2f} CPU-s, {self.megabytes:.0f} MB"


@dataclass(frozen=True)
class Bench:
    """What each benchmark module's `run(bench)` receives."""

    folder: Path  # empty, and deleted afterwards
    seed: int
    runs: int
    quick: bool  # leave out the largest inputs
    earlier: Path | None = None  # the `assetkiln` command of an earlier release, to race against

    def race(
        self, commands: Mapping[str, Command], before: Callable[[], object] | None = None
    ) -> dict[str, Timing]:
        """Time each command. `before` runs ahead of every run; by default it empties `out`."""
        runs: dict[str, list[Timing]] = {name: [] for name in commands}
        for _ in range(self.runs):
            for name, command in commands.items():
                (before or self.clean)()
                runs[name].append(measure(command, self.folder))
        return {
            name: Timing(
                statistics.median(t.seconds for t in ts),
                max(t.megabytes for t in ts),
                statistics.median(t.cpu_seconds for t in ts),
            )
            for name, ts in runs.items()
        }

    @property
    def out(self) -> Path:
        return self.folder / "out"

    def clean(self) -> None:
        shutil.rmtree(self.out, ignore_errors=True)
        self.out.mkdir()

    def build(self, source: Path, *options: str) -> Command:
        """Our command, as installed."""
        program = Path(sys.executable).with_name("assetkiln")
        return [program, "build", source, "-o", self.out, *options]


def measure(command: Command, folder: Path) -> Timing:
    # GNU time starts the command, because a child of this process would inherit its peak memory.
    with tempfile.NamedTemporaryFile("r") as peak:
        os.sync()
        start = time.perf_counter()
        done = subprocess.run(
            ["time", "-f%M %U %S", "-o", peak.name, *command],
            cwd=folder,
            capture_output=True,
            text=True,
        )
        seconds = time.perf_counter() - start
        if done.returncode:
            raise SystemExit(f"{command} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        kilobytes, user, system = map(float, peak.read().split())
        return Timing(seconds, kilobytes / 1024, user + system)


def version_of(*command: str) -> str:
    """The first line that a peer prints about itself."""
    done = subprocess.run(command, capture_output=True, text=True)
    return (done.stdout or done.stderr).strip().splitlines()[0]


def compare(work: str, ours: Timing, peer: str, theirs: Timing, quality: str = "") -> None:
    """Print one row of results. A ratio over 1 is in our favour."""
    ratio = theirs.seconds / ours.seconds
    print(f"| {work} | {ours} | {peer}: {theirs} | {ratio:.2f}x | {quality} |", flush=True)


def note(work: str, finding: str) -> None:
    """Print a row that has no peer."""
    print(f"| {work} | {finding} | | | |", flush=True)
