"""`assetkiln verify` on models, beside the build that it checks. No other tool does this job."""

from benchmarks import shapes
from benchmarks.bench_meshes import model
from benchmarks.harness import Bench, measure, note


def run(bench: Bench) -> None:
    seed, million = bench.seed, shapes.rock(1_000_000, bench.seed)
    _verify(bench, "100k triangles", model(shapes.rock(100_000, seed)))
    _verify(bench, "1M triangles", model(million))
    _verify(bench, "1M triangles, unindexed", model(shapes.soup(million), indexed=False))
    if not bench.quick:
        _verify(bench, "5M triangles", model(shapes.rock(5_000_000, seed)))
    tiny = [shapes.rock(24, seed + number, 0.5) for number in range(5000)]
    _verify(bench, "5,000 meshes of 24 triangles", model(*tiny))


def _verify(bench: Bench, work: str, builder) -> None:
    program, _, *arguments = build = bench.build(builder.save(bench.folder / "model.glb"))
    bench.clean()
    built = measure(build, bench.folder)
    verified = bench.race({"ours": [program, "verify", *arguments]}, before=lambda: None)["ours"]
    note(f"Verify {work}", f"{verified} (its build: {built})")
