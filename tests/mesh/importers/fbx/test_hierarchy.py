import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from assetkiln.errors import AssetError
from mesh.importers.fbx.posing import corners, named, world_matrices
from mesh.importers.fbx.writing import Y_UP, Z_UP, File, User, layer


def bounds(scene):
    points = corners(scene).reshape(-1, 3)
    return np.array([points.min(axis=0), points.max(axis=0)])


def test_children_follow_their_parents(read):
    file = File()
    arm = file.node("arm", Lcl_Translation=(0, 5, 0), Lcl_Rotation=(0, 0, 90))
    file.model("hand", parent=arm, Lcl_Translation=(2, 0, 0))
    scene, warnings = read(file)
    assert [node["name"] for node in scene.document["nodes"]] == ["arm", "hand"]
    assert_allclose(bounds(scene), [(-1, 7, 0), (0, 8, 0)], atol=1e-6)
    assert not warnings


def test_inches_with_z_up_become_metres_with_y_up_and_no_scale(read):
    file = File(centimetres=2.54, axes=Z_UP)
    file.model(Lcl_Translation=(0, 0, 10))
    scene, _ = read(file)
    assert_allclose(bounds(scene), np.array([(0, 10, -1), (1, 10, 0)]) * 0.0254, atol=1e-7)
    assert_allclose(named(scene, "quad").get("scale", 1), 1)


def test_blenders_scale_of_a_hundred_cancels(read):
    file = File(centimetres=1, creator="Blender (stable FBX IO) - 4.2.0 - 5.12.4")
    file.model(Lcl_Scaling=(100, 100, 100))
    scene, _ = read(file)
    assert_allclose(named(scene, "quad").get("scale", 1), 1)
    assert_allclose(bounds(scene), [(0, 0, 0), (1, 1, 0)], atol=1e-6)


def test_a_left_handed_file_keeps_its_fronts(read):
    file = File(axes={**Y_UP, "FrontAxisSign": -1})
    file.model(layers=[layer("Normal", [(0, 0, 1)] * 4)])
    scene, _ = read(file)
    a, b, c = corners(scene)[0]
    assert_allclose(np.cross(b - a, c - a), (0, 0, -1), atol=1e-6)
    assert np.linalg.det(world_matrices(scene, scene.document["nodes"])[0]) > 0


def test_a_door_has_its_origin_at_its_hinge(read):
    file = File()
    hinge = (1, 0, 0)
    file.model("door", RotationPivot=hinge, ScalingPivot=hinge, Lcl_Rotation=(0, 0, 180))
    scene, _ = read(file)
    assert_allclose(named(scene, "door")["translation"], hinge)
    assert_allclose(bounds(scene), [(1, -1, 0), (2, 0, 0)], atol=1e-6)


def test_a_geometric_transform_moves_the_mesh_but_not_the_children(read):
    file = File()
    node, _ = file.model(GeometricTranslation=(0, 0, 7))
    file.node("socket", node)
    scene, _ = read(file)
    assert_allclose(bounds(scene)[:, 2], 7)
    nodes = scene.document["nodes"]
    assert_allclose(world_matrices(scene, nodes)[nodes.index(named(scene, "socket"))], np.eye(4))


def test_a_mirroring_geometric_transform_keeps_fronts_materials_and_blend_shapes(read):
    file = File()
    node, mesh = file.model(GeometricScaling=(-1, 1, 1))
    file.material(node)
    file.blend(mesh, "wide", {100: {1: (2, 0, 0)}}, percent=100.0)
    scene, _ = read(file)
    assert_allclose(bounds(scene), [(-3, 0, 0), (0, 1, 0)])
    assert (scene.document["meshes"][0]["name"], scene.meshes[0][0].properties) == (
        "quad",
        {"material": 0},
    )
    # glTF reverses the winding under a mirroring node, so the quad still faces +Z.
    assert np.linalg.det(world_matrices(scene, scene.document["nodes"])[1]) < 0
    assert np.cross(*np.diff(corners(scene)[0], axis=0))[2] < 0


def test_a_child_that_ignores_its_parents_scale_keeps_its_size(read):
    file = File()
    parent = file.node("parent", Lcl_Scaling=(2, 3, 4))
    file.model(parent=parent, InheritType=2, Lcl_Translation=(1, 0, 0))
    assert_allclose(bounds(read(file)[0]), [(2, 0, 0), (3, 1, 0)], atol=1e-6)


def test_instances_share_a_mesh_unless_their_materials_differ(read):
    file = File()
    first, mesh = file.model("a")
    red = file.material(first, "red")
    twin, odd = file.node("b", kind="Mesh"), file.node("c", kind="Mesh")
    for number, owner in ((mesh, twin), (mesh, odd), (red, twin)):
        file.link(number, owner)
    file.material(odd, "blue")
    scene, _ = read(file)
    assert [node["mesh"] for node in scene.document["nodes"]] == [0, 0, 1]
    assert [mesh[0].properties["material"] for mesh in scene.meshes] == [0, 1]
    assert scene.meshes[0][0].attributes["POSITION"] is scene.meshes[1][0].attributes["POSITION"]


def test_an_artists_properties_and_hidden_objects_are_kept(read):
    file = File()
    extras = {"solid": User("Bool", 1), "mass": User("Number", 2.5), "tag": User("KString", "é")}
    file.node("socket", Visibility=0.0, wind=User("Vector", (1, 2, 3)), **extras)
    scene, _ = read(file)
    socket = named(scene, "socket")
    assert socket["extras"] == {"solid": True, "mass": 2.5, "tag": "é", "wind": [1, 2, 3]}
    assert socket["extensions"] == {"KHR_node_visibility": {"visible": False}}
    assert scene.document["extensionsUsed"] == ["KHR_node_visibility"]


def test_cameras_and_lights_aim_where_they_did(read):
    file = File(centimetres=1)
    lens = {"ApertureMode": 2, "FieldOfView": 40.0, "NearPlane": 10.0, "FarPlane": 5000.0}
    file.add("NodeAttribute", "", "Camera", file.node("eye", kind="Camera"), props=lens)
    spot = {"LightType": 2, "Intensity": 300.0, "InnerAngle": 20.0, "OuterAngle": 60.0}
    file.add("NodeAttribute", "", "Light", file.node("lamp", kind="Light"), props=spot)
    scene, _ = read(file)

    worlds = world_matrices(scene, scene.document["nodes"])
    assert_allclose(-worlds[0][:3, 2], (1, 0, 0), atol=1e-6)  # an FBX camera looks along +X
    assert_allclose(-worlds[1][:3, 2], (0, -1, 0), atol=1e-6)  # and a light along -Y
    camera = scene.document["cameras"][named(scene, "eye")["camera"]]["perspective"]
    assert_allclose([camera[k] for k in ("yfov", "znear", "zfar")], [math.radians(40), 0.1, 50])
    (light,) = scene.document["extensions"]["KHR_lights_punctual"]["lights"]
    assert light["intensity"] == 3
    assert_allclose(np.degrees([*light["spot"].values()]), [10, 30])


@pytest.mark.parametrize(
    ("kind", "subclass", "props", "words"),
    [
        ("NodeAttribute", "Light", {"LightType": 3}, "area light 'thing'"),
        ("NodeAttribute", "Camera", {"NearPlane": 5.0, "FarPlane": 1.0}, "Camera 'thing'"),
    ],
)
def test_what_gltf_cannot_hold_is_named(read, kind, subclass, props, words):
    file = File()
    file.add(kind, "", subclass, file.node("thing"), props=props)
    (warning,) = read(file)[1]
    assert words in warning


def test_nesting_past_the_limit_is_refused(read):
    file, parent = File(), 0
    for depth in range(1002):
        parent = file.node(f"link{depth}", parent)
    with pytest.raises(AssetError, match="nested more than 1000"):
        read(file)
