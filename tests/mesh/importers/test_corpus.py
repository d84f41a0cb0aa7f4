import json
import subprocess

from assetkiln_tasks.steps.mesh import STEP
from support import needs
from support.cooking import cook


def is_imported(path):
    if path.suffix in (".glb", ".gltf"):
        return any(name in path.read_bytes() for name in (b"_draco_mesh_", b"_meshopt_compression"))
    return path.suffix.lower() in (".obj", ".ply", ".stl")


def test_real_models_build_and_pass_the_khronos_validator(tmp_path):
    corpus, outputs = needs.corpus(), []
    for number, path in enumerate(filter(is_imported, sorted(corpus.rglob("*")))):
        cooked = cook(STEP, path, root=corpus)
        outputs.append(tmp_path / f"{number} {path.name}.glb")
        outputs[-1].write_bytes(cooked.read(cooked.record.outputs[0].path))
    assert outputs
    found = subprocess.check_output([needs.node(), needs.NODE_FOLDER / "validate.mjs", *outputs])
    assert json.loads(found) == {str(path): [] for path in outputs}
