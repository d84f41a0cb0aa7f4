import numpy as np
import pytest

from assetkiln.mesh.arrays.batch import Batch
from assetkiln.mesh.generate.complete import complete, with_tangents
from assetkiln.mesh.scene import Accessor, Primitive, Scene
from assetkiln.mesh.settings import MeshSettings

# Two triangles whose UVs are mirrored about the edge 1-2.
#     2
#   / | \
#  0--1--3
POSITIONS = np.float32([[-1, 0, 0], [0, 0, 0], [0, 1, 0], [1, 0, 0]])
VALUES = {
    "POSITION": POSITIONS,
    "NORMAL": np.float32([[0, 0, 1]] * 4),
    "TANGENT": np.float32([[0, 1, 0, 1]] * 4),
    "TEXCOORD_0": np.abs(POSITIONS[:, :2]),
    "TEXCOORD_1": POSITIONS[:, 1::-1],
}
BUMPY = {"normalTexture": {"index": 0}}


def wings(*names, **more):
    attributes = {name: Accessor(VALUES[name]) for name in ("POSITION", *names)}
    indices = np.uint32([[0, 1, 2], [1, 3, 2]])
    return Primitive(attributes, indices, properties={"material": 0}, **more)


def completed(primitive, material, is_gltf=True, **settings):
    scene = Scene({"materials": [material]}, [[primitive]])
    complete(scene, MeshSettings(**settings), is_gltf=is_gltf)
    return primitive.attributes


@pytest.mark.parametrize(
    ("has", "material", "options", "gains"),
    [
        ([], {}, {}, []),
        ([], {}, {"is_gltf": False}, ["NORMAL"]),
        ([], {}, {"is_gltf": False, "normals": "never"}, []),
        ([], {}, {"normals": "always"}, ["NORMAL"]),
        (["NORMAL"], BUMPY, {}, []),
        (["TEXCOORD_0"], BUMPY, {}, ["NORMAL", "TANGENT"]),
        (["NORMAL", "TEXCOORD_0"], {}, {}, []),
        (["NORMAL", "TEXCOORD_0"], {}, {"tangents": "always"}, ["TANGENT"]),
        (["NORMAL", "TEXCOORD_0"], BUMPY, {}, ["TANGENT"]),
        (["NORMAL", "TEXCOORD_0"], BUMPY, {"tangents": "never"}, []),
    ],
)
def test_only_what_is_missing_and_wanted_is_generated(has, material, options, gains):
    assert list(completed(wings(*has), material, **options)) == ["POSITION", *has, *gains]


def test_an_artist_s_tangents_are_kept():
    attributes = completed(wings("NORMAL", "TANGENT", "TEXCOORD_0"), BUMPY, tangents="always")
    assert attributes["TANGENT"].values is VALUES["TANGENT"]


def test_tangents_follow_the_uv_set_of_the_normal_map():
    material = {"normalTexture": {"index": 0, "texCoord": 1}}
    attributes = completed(wings("NORMAL", "TEXCOORD_0", "TEXCOORD_1"), material)
    assert (attributes["TANGENT"].values[:, :3] == (0, 1, 0)).all()


def test_a_mirror_seam_splits_vertices_and_their_morph_targets_alike():
    before = wings("NORMAL", "TEXCOORD_0", targets=[{"POSITION": Accessor(POSITIONS * 2)}])
    (after,) = with_tangents(Batch([before]))
    assert (before.vertex_count, after.vertex_count) == (4, 6)
    assert (after.attributes["POSITION"].values[after.indices] == POSITIONS[before.indices]).all()
    assert (after.targets[0]["POSITION"].values == after.attributes["POSITION"].values * 2).all()
    left, right = after.attributes["TANGENT"].values[after.indices]
    assert (left == (-1, 0, 0, 1)).all()
    assert (right == (1, 0, 0, -1)).all()
