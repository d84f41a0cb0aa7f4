"""Whole-process timings beside peers. Run `python -m benchmarks --help`."""
