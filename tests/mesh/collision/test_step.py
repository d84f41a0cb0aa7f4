import subprocess
import sys

import numpy as np
import pytest
import trimesh

from assetkiln.errors import AssetError
from assetkiln.model import Cooked
from assetkiln_tasks.steps.mesh import STEP
from support import cooking
from support.gltf import Glb
from support.gltf_cook import grid, pose, validator_errors

CUBE, RING = trimesh.creation.box(), trimesh.creation.torus(1, 0.2, 16, 8)
INSTANCING = "EXT_mesh_gpu_instancing"


def add(model, mesh=CUBE, attributes=(), **node):
    return model.place(
        model.primitive(np.array(mesh.vertices), mesh.faces, **dict(attributes)), **node
    )


@pytest.fixture
def collided(model, tmp_path):
    """The verified model, its collision file, and the bodies in its entry."""

    def cook(**settings):
        path = model.save(tmp_path / "a.glb")
        cooked = cooking.cook(STEP, path, **settings)
        cooking.verify(STEP, path, cooked, **settings)
        entry = cooked.record.details["collision"]
        return Glb(cooked.read("a.glb")), Glb(cooked.read(entry["path"])), entry["bodies"]

    return cook


def test_the_command_writes_lists_and_verifies_them(tmp_path):
    files = {"ring.stl": RING.export(file_type="stl"), "assetkiln.toml": 'mesh.collision = "hulls"'}
    cooking.write(tmp_path / "art", files)
    cooking.build(tmp_path / "art", tmp_path / "out")
    assert cooking.run("verify", tmp_path / "art", "-o", tmp_path / "out").returncode == 0
    entry = cooking.manifest(tmp_path / "out")["ring.stl"]
    assert entry["collision"]["path"] in [output["path"] for output in entry["outputs"]]
    [body] = entry["collision"]["bodies"]
    shapes = trimesh.load(tmp_path / "out/ring.stl.collision.glb").geometry.values()
    assert len(shapes) == entry["metrics"]["collision_shapes"]["after"] > 4
    assert body["mesh_volume"] == pytest.approx(RING.volume, rel=1e-4)
    added = sum(shape.volume for shape in shapes) - RING.volume
    assert body["added_volume"] == pytest.approx(added, rel=1e-3)


def test_trimesh_is_not_imported_unless_shapes_are_asked_for():
    code = "import sys, assetkiln_tasks.steps.mesh.recipe; sys.exit('trimesh' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_shapes_lie_where_the_model_is_drawn(model, collided, tmp_path):
    model.node(children=[add(model, root=False, scale=[1, 2, -3])], rotation=[0, 0.6, 0, 0.8])
    model.use(INSTANCING)
    places = {"attributes": {"TRANSLATION": model.accessor([(5, 0, 0), (9, 0, 0)])}}
    add(model, extensions={INSTANCING: places})
    skin = model.add("skins", joints=[model.node(translation=[0, 7, 0], scale=[2, 2, 2])])
    weights = {"JOINTS_0": np.zeros((8, 4), "u1"), "WEIGHTS_0": [(1, 0, 0, 0)] * 8}
    add(model, attributes=weights, skin=skin)
    drawn, shapes, _ = collided(collision="box")
    corners = [np.vstack([each["POSITION"] for each in pose(glb)]) for glb in (drawn, shapes)]
    assert np.array_equal(*(np.unique(each.reshape(-1, 3).round(5), axis=0) for each in corners))
    (tmp_path / "shapes.glb").write_bytes(shapes.data)
    assert not validator_errors([tmp_path / "shapes.glb"])


def test_an_artists_shapes_are_used_as_given_and_not_drawn(model, collided, cooked, tmp_path):
    names = ["Rock", "UCX_Rock_01", "UBX_rock_02.001", "Stairs-col", "Wall-colonly", "USP_Pistol"]
    for name in names:
        add(model, CUBE if name.startswith("UBX") else RING, name=name)
    drawn, shapes, bodies = collided(collision="hull", collision_vertices=8)
    assert [n["name"] for n in drawn.json["nodes"] if "mesh" in n] == [names[i] for i in (0, 3, 5)]
    assert [n["name"] for n in shapes.json["nodes"] if "mesh" in n] == names[1:]
    assert [(b["given"], b["shapes"][0]["kind"], b["shapes"][0]["vertices"]) for b in bodies] == [
        (True, "hull", 128),
        (True, "box", 8),
        (True, "mesh", 128),
        (True, "mesh", 128),
        (False, "hull", 8),
    ]
    (tmp_path / "drawn.glb").write_bytes(drawn.data)
    assert not validator_errors([tmp_path / "drawn.glb"])
    assert all("mesh" in node for node in cooked(model).json["nodes"])


@pytest.mark.parametrize("kind", ["box", "hull", "hulls"])
def test_a_floor_points_and_lines_get_shapes_too(model, collided, kind):
    points, triangles = grid(5, 5, 40)
    model.place(model.primitive(points * (1, 0, 1), triangles))
    model.place(model.primitive(points, mode=0), model.primitive(points[:2], mode=1))
    _, shapes, _ = collided(collision=kind)
    assert np.ptp(pose(shapes)[0]["POSITION"][..., 1]) == pytest.approx(0.001)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"mesh": trimesh.creation.torus(0.99, 0.2, 16, 8)}, "leaves a point outside"),
        ({"mesh": RING, "translation": [0, 1, 0]}, "wrong place"),
        ({"mesh": RING, "name": "Ring-col"}, "too many"),
    ],
)
def test_verify_refuses_the_shapes_of_another_model(model, tmp_path, other, message):
    add(wrong := type(model)(), **other)
    shapes = cooking.cook(STEP, wrong.save(tmp_path / "a.glb"), collision="hull")
    add(model, RING)
    cooked = cooking.cook(STEP, path := model.save(tmp_path / "a.glb"), collision="hull")
    mixed = Cooked(cooked.record, lambda name: (cooked if name == "a.glb" else shapes).read(name))
    with pytest.raises(AssetError, match=message):
        cooking.verify(STEP, path, mixed, collision="hull")
