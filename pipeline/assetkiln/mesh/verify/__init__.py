"""Proves that a decoded output is its source, within the tolerances. `compare` is the way in.

It shares the readers with the build, and nothing that packs, splits, orders or writes.
"""
