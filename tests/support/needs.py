"""What a test needs from the machine. Users get a skip with the reason; CI gets a failure."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]
SAMPLES = REPOSITORY / "sample_assets"
NODE_FOLDER = REPOSITORY / "tests" / "node"


def missing(reason):
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def program(name):
    return shutil.which(name) or missing(f"needs `{name}` on PATH")


def node(script, *arguments, data=None):
    """What one of the scripts in tests/node prints, given `data` as its input."""
    if not (NODE_FOLDER / "node_modules").is_dir():
        missing("needs `npm install --prefix tests/node`")
    command = [program("node"), NODE_FOLDER / script, *arguments]
    return subprocess.run(command, input=data, stdout=subprocess.PIPE, check=True).stdout


def corpus():
    """A folder of real models and textures. It is not ours to ship, so it is always optional."""
    folder = os.environ.get("ASSETKILN_CORPUS") or pytest.skip("set ASSETKILN_CORPUS to run")
    return Path(folder)
