"""Asks glTF-Transform whether outputs draw what their sources do."""

import json

from support import needs


def posed_differences(outputs):
    """`outputs` maps each source's path to its output's. Returns the sources that differ."""
    paths = [path for pair in outputs.items() for path in pair]
    found = json.loads(needs.node("compare.mjs", *paths))
    assert len(found) == len(outputs)
    return {source: difference for source, difference in found.items() if difference}
