"""Through the whole mesh step, and against independent readers."""

import subprocess

import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose

from assetkiln_tasks.steps.mesh import STEP
from mesh.importers.fbx import posing
from mesh.importers.fbx.samples import puppet
from mesh.importers.fbx.writing import File
from support import needs
from support.cooking import cook, verify
from support.gltf_cook import validator_errors


def build_and_check(sources, folder):
    outputs = []
    for source in sources:
        cooked = cook(STEP, source)
        verify(STEP, source, cooked)
        outputs.append(folder / f"{source.name}.glb")
        outputs[-1].write_bytes(cooked.read(outputs[-1].name))
    assert not validator_errors(outputs)
    return [output.read_bytes() for output in outputs]


def test_both_encodings_give_one_valid_glb(tmp_path):
    sources = puppet().save(tmp_path / "a.fbx"), puppet().save(tmp_path / "B.FBX", binary=False)
    binary, text = build_and_check(sources, tmp_path)
    assert binary == text


def test_a_file_with_only_a_skeleton_and_a_take_builds(tmp_path):
    file = File()
    file.animate(file.take("idle", 0, 1), file.node("hip"), "Lcl Translation", Y={0: 0, 1: 1})
    (glb,) = build_and_check([file.save(tmp_path / "idle.fbx")], tmp_path)
    assert b'"idle"' in glb


def test_every_corpus_file_builds_verifies_and_validates(tmp_path):
    assert build_and_check(sorted(needs.corpus().rglob("*.fbx")), tmp_path)


@pytest.mark.parametrize("seed", range(3))
def test_pivots_offsets_and_rotation_orders_agree_with_assimp(tmp_path, seed):
    rng, file, parent = np.random.default_rng(seed), File(), 0
    for depth in range(3):
        props = {"RotationActive": 1, "RotationOrder": int(rng.integers(6))}
        for name in ("Lcl Rotation", "PreRotation", "PostRotation"):
            props[name] = tuple(rng.uniform(-180, 180, 3))
        for name in ("Lcl Translation", "Lcl Scaling", "RotationOffset", "ScalingOffset"):
            props[name] = tuple(rng.uniform(0.5, 2, 3))
        props["RotationPivot"], other = map(tuple, rng.uniform(-1, 1, (2, 3)))
        props["ScalingPivot"] = other if depth == 1 else props["RotationPivot"]
        shape = rng.random((3, 3)), [(0, 1, 2)]
        parent, _ = file.model(f"part{depth}", *shape, parent=parent, **props)
    source, theirs = file.save(tmp_path / "model.fbx"), tmp_path / "theirs.stl"
    command = [needs.program("assimp"), "export", source, theirs]
    subprocess.run(command, check=True, capture_output=True)

    expected = trimesh.load_mesh(theirs, process=False).triangles
    found = posing.corners(posing.read(source)[0])
    assert_allclose(*(np.sort(x.reshape(-1, 3), axis=0) for x in (found, expected)), atol=1e-4)
