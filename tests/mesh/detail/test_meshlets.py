import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from assetkiln.mesh.detail.meshlets import make_meshlets
from assetkiln.mesh.settings import MeshSettings
from support import kmesh


@given(st.integers(3, 255), st.integers(1, 128), st.integers(0, 99), st.booleans())
@settings(max_examples=40, derandomize=True, deadline=None)
def test_meshlets_hold_every_triangle_once_within_their_limits(vertices, quads, seed, in_order):
    random = np.random.default_rng(seed)
    points = random.normal(size=(300, 3)).astype(np.float32)
    triangles = random.integers(0, random.integers(3, 300), (400, 3), np.uint32)
    limits = MeshSettings(meshlet_vertices=vertices, meshlet_triangles=4 * quads)
    meshlets = make_meshlets(triangles, points, limits, keep_order=in_order)
    assert meshlets.vertex_counts.max() <= vertices
    assert meshlets.triangle_counts.max() <= 4 * quads

    starts = (meshlets.vertex_counts.cumsum() - meshlets.vertex_counts).astype(int)
    found = meshlets.vertices[meshlets.triangles + starts.repeat(meshlets.triangle_counts)[:, None]]
    arranged = list if in_order else sorted
    assert arranged(found.tolist()) == arranged(triangles.tolist())
    spheres = meshlets.spheres.repeat(meshlets.triangle_counts, axis=0)
    assert (np.linalg.norm(points[found.T] - spheres[:, :3], axis=2) <= spheres[:, 3]).all()


@pytest.mark.parametrize("kind", ["rigid", "double-sided", "morphing"])
def test_cones_cull_only_what_is_rigid_and_one_sided(tmp_path, model, kind):
    points, triangles, _ = kmesh.ball(40)
    material = model.add("materials", doubleSided=kind == "double-sided")
    targets = [{"POSITION": points}] * (kind == "morphing")
    model.place(model.primitive(points, triangles, targets, material=material))
    result = kmesh.Built(model, tmp_path, meshlets=True, lods=[0.5])
    result.verify()
    meshlets = result.tables["meshlets"]
    assert (meshlets["cone_cutoff"] < 1).any() == (kind == "rigid")
    assert (meshlets["radius"].min() > 1) == (kind == "morphing")
    assert result.record.metrics["meshlets"].after == len(meshlets)
    assert result.tables["meshlet_sets"]["meshlet_count"].all()
