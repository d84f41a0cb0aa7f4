import numpy as np
import pytest
import trimesh

from assetkiln.errors import AssetError
from assetkiln.mesh.from_trimesh import split_mesh
from assetkiln.mesh.settings import MeshSettings


@pytest.mark.parametrize("quantize", [True, False])
def test_chunks_hold_the_same_faces_and_attributes(quantize):
    sphere = trimesh.creation.icosphere(3)
    vertices = np.vstack([[9, 9, 9], sphere.vertices])  # one that no face uses
    colors = np.random.default_rng(1).integers(0, 256, (len(vertices), 4), np.uint8)
    mesh = trimesh.Trimesh(vertices, sphere.faces + 1, vertex_colors=colors, process=False)

    chunks = split_mesh(mesh, MeshSettings(max_vertices=200, quantize=quantize))

    def in_any_order(faces):
        return sorted(tuple(np.roll(face, -face.argmin())) for face in faces)

    faces = np.concatenate([chunk.source_vertices[chunk.indices] for chunk in chunks])
    assert in_any_order(faces) == in_any_order(mesh.faces)
    for chunk in chunks:
        assert len(chunk.source_vertices) <= 200
        assert np.abs(chunk.positions - vertices[chunk.source_vertices]).max() < 1e-3
        assert (chunk.attributes["COLOR_0"] == colors[chunk.source_vertices]).all()


def test_a_face_out_of_range_is_refused():
    with pytest.raises(AssetError, match="does not have"):
        split_mesh(trimesh.Trimesh(np.eye(3), [[0, 1, 7]], process=False))
