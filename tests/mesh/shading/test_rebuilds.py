"""Through real builds: which shader edits reach a mesh."""

import subprocess
import sys

import pytest

from assetkiln_tasks.build import build
from support import cooking
from support.gltf import Glb
from support.shading import FACES, NORMALS, QUAD, UVS, hlsl
from support.studio import Studio

CONFIG = """
[[rule]]
match = "models/door.glb"
mesh.shader = 'Shaders\\Lit.hlsl'

[[rule]]
match = "models/gate.glb"
mesh.shader = "shaders/lit.hlsl"
mesh.bundle = true
"""
LIT, DOOR, GATE = "shaders/lit.hlsl", "models/door.glb", "models/gate.glb"


@pytest.fixture
def yard(tmp_path, model):
    studio = Studio(tmp_path).configure(CONFIG).write({LIT: hlsl("NORMAL"), "models/x.txt": ""})
    model.place(model.primitive(QUAD, FACES, NORMAL=NORMALS, TEXCOORD_0=UVS))
    for name in (DOOR, GATE, "models/rock.glb"):
        model.save(studio.art / name)
    return studio


def attributes(path):
    return set(Glb(path.read_bytes()).primitives[0]["attributes"])


def test_a_shader_edit_rebuilds_a_mesh_only_when_the_inputs_read_change(yard):
    def after(text):
        return set(yard.write({LIT: text}).build().built) - {LIT}

    assert not yard.build().failed
    assert after(hlsl("NORMAL", pixel="return 0.5;")) == set()
    assert after(hlsl("NORMAL", unread=["COLOR"])) == set()
    # A bundle is sorted by pixel inputs, so it alone depends on those.
    assert after(hlsl("NORMAL", pixel="return v.shade;")) == {GATE}
    assert after(hlsl("TEXCOORD0")) == {DOOR, GATE}
    assert attributes(yard.out / DOOR) == {"POSITION", "TEXCOORD_0"}
    assert yard.outputs() == yard.clean_outputs()


def test_stages_in_two_files_rebuild_a_mesh_only_for_their_inputs(yard):
    def after(body):
        entry = '[shader("pixel")] float4 main(float4 a : TEXCOORD0, float4 b : COLOR) : SV_Target'
        return yard.write({"b.hlsl": f"Texture2D t; {entry} {{ {body} }}"}).build()

    yard.configure(f'[mesh]\nshader = "{LIT}"\npixel_shader = "b.hlsl"')
    assert not after("return a;").failed
    assert after("clip(a.x); return t.Load(a.xyz);").built == ["b.hlsl"]
    assert DOOR in after("return b;").failed


def test_a_broken_or_missing_shader_fails_its_meshes_until_it_is_back(yard):
    yard.build()
    assert set(yard.write({LIT: hlsl(pixel="oops")}).build().failed) == {LIT, DOOR, GATE}
    assert f"its shader '{LIT}' did not compile" in yard.error(DOOR)
    (yard.art / LIT).unlink()
    assert set(yard.build().failed) == {DOOR, GATE}
    assert f"its shader '{LIT}' is missing" in yard.error(GATE)
    assert set(yard.write({LIT: hlsl("NORMAL")}).build().built) == {LIT, DOOR, GATE}


@pytest.mark.parametrize("part", ["models", DOOR])
def test_a_partial_build_compiles_only_the_shaders_that_it_names(yard, part):
    yard.write({"shaders/broken.hlsl": hlsl(pixel="oops")})
    done = cooking.run("build", yard.art / part, "-o", yard.out, "--explain")
    assert done.returncode == 0 and "broken" not in done.stdout + done.stderr
    assert attributes(yard.out / "door.glb") == {"POSITION", "NORMAL"}
    assert cooking.run("verify", yard.art / part, "-o", yard.out).returncode == 0
    yard.write({LIT: hlsl()})
    assert "door.glb" in build(yard.art / part, yard.out).built


def test_a_plain_model_imports_nothing_for_shaders(yard):
    code = (
        "import sys; from support import cooking; from assetkiln_tasks.steps.mesh import STEP\n"
        "cooking.cook(STEP, sys.argv[1]); print(*sys.modules)"
    )
    command = [sys.executable, "-c", code, yard.art / DOOR]
    folder = cooking.__file__.rpartition("support")[0]
    modules = subprocess.check_output(command, cwd=folder, text=True).split()
    assert "assetkiln.mesh.optimize" in modules
    assert not [name for name in modules if "shad" in name or "bundle" in name]
