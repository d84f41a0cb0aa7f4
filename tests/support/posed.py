"""Asks glTF-Transform whether outputs draw what their sources do."""

import json
import subprocess

from support import needs


def posed_differences(outputs):
    """`outputs` maps each source's path to its output's. Returns the sources that differ."""
    paths = [path for pair in outputs.items() for path in pair]
    command = [needs.node(), needs.NODE_FOLDER / "compare.mjs", *paths]
    found = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert len(found) == len(outputs)
    return {source: difference for source, difference in found.items() if difference}
