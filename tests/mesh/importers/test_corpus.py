import json

import numpy as np
import pytest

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
    found = needs.node("validate.mjs", *outputs)
    assert json.loads(found) == {str(path): [] for path in outputs}


def test_real_models_have_the_surface_that_trimesh_finds(read):
    import trimesh

    # trimesh fills in concave faces, and reads neither UTF-16 nor binary PLY with mixed polygons.
    beyond = (
        "concave_polygon.obj",
        "polygonfaces.obj",
        "box_UTF16BE.obj",
        "platonic_shelf_big_endian.ply",
    )
    paths = [p for p in needs.corpus().rglob("*") if p.suffix.lower() in (".obj", ".ply", ".stl")]
    compared = 0
    for path in paths:
        model = read(path)
        faces = [i for i, primitive in enumerate(model.primitives) if primitive.corners == 3]
        if path.name in beyond or not faces:
            continue
        theirs = trimesh.load_mesh(path, process=False, skip_materials=True)
        areas = np.concatenate([model.areas(i) for i in faces])
        points = np.concatenate([model.corners(primitive=i) for i in faces]).reshape(-1, 3)
        assert len(areas) == len(theirs.faces), path
        assert np.linalg.norm(areas, axis=1).sum() == pytest.approx(theirs.area, rel=2e-3), path
        np.testing.assert_allclose([points.min(0), points.max(0)], theirs.bounds, 1e-6, 1e-6)
        compared += 1
    assert compared
