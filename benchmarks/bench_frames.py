"""Planning a frame, beside importing NumPy, and its modelled time beside simpler placements."""

import json
import random
import sys
from collections.abc import Callable

from assetkiln.frame.description import read_frame
from assetkiln.frame.planner import choose_formats, find_demand
from assetkiln.frame.platform import load_platform
from assetkiln.frame.solver import fill, first_come
from assetkiln.frame.traffic import Problem, Region, modelled_ms
from assetkiln.frame.usage import find_usage
from benchmarks.harness import Bench, note

USES = ["color", "hdr-color", "hdr-color", "normal", "velocity", "mask", "depth", "shadow-map"]


def random_frame(seed: int, targets: int) -> str:
    """Passes that mostly read what was written lately, with a few long-lived targets."""
    rng = random.Random(seed)
    tables, passes = ["resolution = [1920, 1080]"], []
    uses: list[str] = []
    while len(uses) < targets:
        known = len(uses)
        ages = [int(rng.expovariate(1 / rng.choice([4, 4, 30]))) for _ in range(rng.randint(1, 4))]
        reads = sorted({known - 1 - age for age in ages if age < known})
        writes = list(range(known, min(known + rng.choice([1, 1, 1, 2, 3]), targets)))
        for index in writes:
            uses.append(rng.choice(USES))
            tables.append(
                f'[target.t{index}]\nuse = "{uses[-1]}"\nscale = {rng.choice([1, 1, 0.5, 0.25])}\n'
                f"history = {json.dumps(rng.random() < 0.04)}"
            )
        writes += reads[-1:] * (rng.random() < 0.25)
        compute = rng.random() < 0.3 and not any(uses[i] in USES[-2:] for i in writes)
        passes.append(
            f'[[pass]]\nname = "p{len(passes)}"\ncompute = {json.dumps(compute)}\n'
            f"reads = {[f't{i}' for i in reads]}\nwrites = {[f't{i}' for i in writes]}\n"
            f"overdraw = {1 if compute else rng.choice([1, 1, 1.5, 2.5, 4])}"
        )
    return "\n\n".join(tables + passes) + "\n"


def problem_of(text: str) -> Problem:
    frame, platform = read_frame(text.encode()), load_platform()
    usage = find_usage(frame)
    demand = find_demand(frame, choose_formats(frame, usage, platform), usage, platform)
    return demand.problem(frame.resolution)


def heat(region: Region) -> float:
    return sum(map(sum, region.traffic.values()))


def lifetime(region: Region) -> int:
    return region.span[1] - region.span[0] + 1


def greedy_ms(problem: Problem) -> float:
    """Fill ESRAM by traffic per page, or by that per pass of lifetime, whichever does better."""

    def by(worth: Callable[[Region], float]) -> float:
        order = sorted(range(len(problem.regions)), key=lambda i: -worth(problem.regions[i]))
        return modelled_ms(problem, fill(problem, order))

    return min(by(heat), by(lambda region: heat(region) / lifetime(region)))


def balanced_greedy_ms(problem: Problem) -> float:
    """Hottest first, each region takes the eighths of its room that most cut the modelled time."""
    regions = problem.regions
    free = [problem.platform.esram_pages] * len(problem.other_bytes)
    held = [0] * len(regions)
    for i in sorted(range(len(regions)), key=lambda i: -heat(regions[i]) / lifetime(regions[i])):
        live = slice(regions[i].span[0], regions[i].span[1] + 1)
        room = min(regions[i].most, *free[live])
        tries = ([*held[:i], room * eighths // 8, *held[i + 1 :]] for eighths in range(9))
        held = min(tries, key=lambda counts: modelled_ms(problem, counts))
        free[live] = [pages - held[i] for pages in free[live]]
    return modelled_ms(problem, held)


def run(bench: Bench) -> None:
    for targets in (25, 150) if bench.quick else (25, 150, 1000):
        text = random_frame(bench.seed, targets)
        source = bench.folder / f"random{targets}.frame.toml"
        source.write_text(text)
        commands = {"numpy": [sys.executable, "-c", "import numpy"], "ours": bench.build(source)}
        times = bench.race(commands)
        plan = json.loads((bench.out / f"{source.name}.json").read_bytes())
        ratio = times["ours"].seconds / times["numpy"].seconds
        note(f"Plan {targets} targets", f"{times['ours']}; {ratio:.1f}x importing NumPy")

        if targets > 150:
            continue
        problem = problem_of(text)
        runs = [len(target["runs"]) for target in plan["targets"].values() if target["runs"]]
        note(
            f"Modelled time, {targets} targets",
            f"{plan['after']['modelled_ms']:.2f} ms, {plan['gap']:.3%} from the bound, in "
            f"{sum(runs) / len(runs):.2f} runs a target; greedy {greedy_ms(problem):.2f} ms; "
            f"greedy on both buses {balanced_greedy_ms(problem):.2f} ms; "
            f"first-come {modelled_ms(problem, first_come(problem)):.2f} ms",
        )
