"""Times `assetkiln watch` from a save to the output's arrival."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.harness import Bench, Timing


def watch_latency(bench: Bench, source: Path, save: Callable[[], object], output: Path) -> Timing:
    """`save` must change the output. The first round is not counted: it warms a worker."""
    command = [str(word) for word in bench.build(source, "--json")]
    command[1] = "watch"
    quiet = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, **quiet) as watcher:
        try:
            times = []
            for _ in range(bench.runs + 3):
                watcher.stdout.readline()
                before = _identity(output)
                save()
                start = time.perf_counter()
                while _identity(output) == before:
                    if time.perf_counter() - start > 60:
                        raise SystemExit(f"watch never rebuilt {output}")
                    time.sleep(0.0005)
                times.append(time.perf_counter() - start)
            status = Path(f"/proc/{watcher.pid}/status").read_text()
        finally:
            watcher.terminate()
    return Timing(statistics.median(times[1:]), int(status.split("VmHWM:")[1].split()[0]) / 1024)


def _identity(path: Path) -> int | None:
    try:
        return os.stat(path).st_mtime_ns
    except FileNotFoundError:
        return None
