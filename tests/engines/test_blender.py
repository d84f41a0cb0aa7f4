"""Blender's own importer, which shows a skeleton in its rest pose as no game does."""

import json
import subprocess
from pathlib import Path

import pytest

from support import cooking, needs


def test_the_samples_import_with_their_rest_pose(art, built):
    out = built("")
    pairs = {
        art / name: out / each["uploads"][0]["path"]
        for name, each in cooking.manifest(out).items()
        if "uploads" in each
    }
    script = Path(__file__).with_name("blender_poses.py")
    command = [needs.program("blender"), "-b", "--factory-startup", "--python-exit-code", "1"]
    done = subprocess.run(
        [*command, "-P", script, "--", *pairs, *pairs.values()], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    poses = json.loads(done.stdout.partition("POSES")[2].splitlines()[0])

    assert any(name.startswith("bone") for name in poses[str(art / "banner.glb")])
    for source, output in pairs.items():
        was = poses[str(source)]
        assert was and poses[str(output)] == {k: pytest.approx(v, abs=1e-4) for k, v in was.items()}
