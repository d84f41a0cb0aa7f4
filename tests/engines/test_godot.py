"""The `godot` profile in a real Godot. Debian has only Godot 3."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support import needs
from support.studio import eventually

MODELS = {"banner.glb": "", "kiln.gltf": ".glb", "pots.glb": "", "wheel.glb": ""}


def test_godot_imports_the_same_meshes_and_materials(art, built, tmp_path):
    project = tmp_path / "project"
    shutil.copytree(art, project / "art")
    shutil.copytree(built("godot"), project / "out")
    shutil.copy(Path(__file__).with_name("godot_scenes.gd"), project)
    (project / "project.godot").write_text("config_version=4\n")
    paths = [f"art/{name}" for name in MODELS] + [f"out/{n}{s}" for n, s in MODELS.items()]
    command = [needs.program("godot3-server"), "--path", project]
    environment = os.environ | {"HOME": str(tmp_path), "MODELS": json.dumps(paths)}

    # With no window, the editor imports everything but then never quits.
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*command, "--editor"], env=environment, **quiet) as editor:
        try:
            eventually(lambda: len([*project.glob(".import/*.gl*.md5")]) == 10, seconds=120)
        finally:
            editor.kill()
    done = subprocess.run([*command, "-s", "godot_scenes.gd"], env=environment, capture_output=True)
    scenes = json.loads(done.stdout.partition(b"SCENES")[2].splitlines()[0])

    for name in ("banner.glb", "kiln.gltf", "wheel.glb"):
        was, now = scenes[f"art/{name}"], scenes[f"out/{name}{MODELS[name]}"]
        assert was and was.keys() == now.keys()
        for mesh in was:
            assert now[mesh]["materials"] == was[mesh]["materials"]
            assert now[mesh]["bounds"] == pytest.approx(was[mesh]["bounds"], abs=1e-4)
    # Godot ignores GPU instances, and shows one pot of each kind unless they are nodes.
    assert len(scenes["art/pots.glb"]) == 3 and len(scenes["out/pots.glb"]) > 20
