"""Tunes the table of scores that orders triangles, on the models in some folders.

    python -m tools.tune_order FOLDER... --steps 20000

It climbs from today's table, one random change at a time, and writes the result in its place. The
cost is the ACMR beside meshoptimizer's in three models of a GPU, with a penalty on the worst cases.
Use scans, CAD, game art and terrain alike, and judge the result on other models.
"""

from argparse import ArgumentParser
from pathlib import Path

import numpy as np

from assetkiln.kernels.fan_order import order_fans
from assetkiln.mesh.chunking import order
from benchmarks.orders import Sample, samples_in

_WEIGHTS = (0.9, 1.7, 0.4)  # of the models, which brings them all about as near to meshoptimizer


def cost(ranks: np.ndarray, samples: list[Sample]) -> float:
    scores = order.as_scores(ranks)
    ratios = np.array(
        [s.ratios(order_fans(s.triangles.ravel(), s.ends, s.vertices, scores)) for s in samples]
    )
    return float(((ratios + 3 * np.maximum(ratios - 1.015, 0)) * _WEIGHTS).mean())


def changed(ranks: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """With a random box of the table raised or lowered. Large boxes keep the table smooth."""
    box = []
    for size in ranks.shape:
        start = int(size * random.random() ** 1.5)
        box.append(slice(start, start + random.choice([1, 1, 2, 4, size])))
    values = ranks.astype(float)
    values[tuple(box)] += random.normal(0, random.choice([15, 50, 150]))
    return values.argsort(axis=None, kind="stable").argsort().reshape(ranks.shape)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--steps", type=int, default=20_000)
    arguments = parser.parse_args()
    samples = [sample for folder in arguments.folders for sample in samples_in(folder, 8000)]
    random, ranks = np.random.default_rng(0), order.read_ranks()
    least = cost(ranks, samples)
    for step in range(arguments.steps):
        trial = changed(ranks, random)
        if (found := cost(trial, samples)) <= least:
            ranks, least = trial, found
        if step % 500 == 499:
            print(f"{step + 1}: {least:.4f}", flush=True)
            np.savetxt(order.RANKS, ranks.reshape(-1, ranks.shape[-1]), "%4d")


if __name__ == "__main__":
    main()
