import numpy as np
import pytest
from numpy.testing import assert_allclose

from mesh.importers.fbx.posing import corners, named
from mesh.importers.fbx.writing import QUAD, File, doubles, ints


def quad(scene, time=None, take=0):
    """Where the four points of the file's one quad are."""
    points = np.empty((4, 3))
    points[scene.meshes[0][0].indices] = corners(scene, time, take)
    return points


def test_a_bone_carries_its_points_in_centimetres(read):
    file = File(centimetres=1)
    hip = file.node("hip", kind="LimbNode")
    knee = file.node("knee", hip, "LimbNode", Lcl_Translation=(1, 0, 0))
    _, mesh = file.model()
    file.skin(mesh, (hip, (0, 0, 0), {0: 1, 3: 3}), (knee, (1, 0, 0), {1: 1, 2: 0.5, 3: 1}))
    file.animate(file.take("kick", 0, 1), knee, "Lcl Rotation", Z={0: 0, 1: 90})
    scene, warnings = read(file)
    assert_allclose(quad(scene) * 100, QUAD, atol=1e-5)
    bent = [(0, 0, 0), (1, 0, 0), (0, 0, 0), (0, 0.5, 0)]
    assert_allclose(quad(scene, 1) * 100, bent, atol=1e-5)
    assert not warnings


def test_points_without_weights_stay_with_their_mesh(read):
    file = File()
    bone = file.node("bone", kind="LimbNode", Lcl_Translation=(0, 0, 5))
    _, mesh = file.model(Lcl_Translation=(0, 0, -1))
    file.skin(mesh, (bone, (0, 0, 0), {0: 1, 1: 1}))
    scene, _ = read(file)
    assert_allclose(quad(scene)[:, 2], (5, 5, -1, -1))
    (root,) = scene.document["scenes"][0]["nodes"]  # glTF wants joints to have a common root
    assert scene.document["nodes"][root]["children"] == scene.document["skins"][0]["joints"]


def rigged(file, parent=0, **placement):
    """A quad, bound at the origin, on a bone that turns about its corner."""
    hip = file.node("hip", parent, "LimbNode")
    knee = file.node("knee", hip, "LimbNode", Lcl_Translation=(1, 0, 0))
    node, mesh = file.model(parent=parent, **placement)
    file.skin(mesh, (knee, (1, 0, 0), dict.fromkeys(range(4), 1)))
    take = file.take("kick", 0, 1)
    file.animate(take, knee, "Lcl Rotation", Z={0: 0, 1: 90})
    return node, mesh, take


KICKED = np.array([(1, -1, 0), (1, 0, 0), (0, 0, 0), (0, -1, 0)])


@pytest.mark.parametrize(("program", "lift"), [("Maya", 3), ("3ds Max", 0)])
def test_a_mesh_moved_after_binding_is_where_its_program_shows_it(read, program, lift):
    file = File(program=program)
    rigged(file, Lcl_Translation=(0, 0, 3))
    scene, warnings = read(file)
    assert_allclose(quad(scene, 1), KICKED + np.array((0, 0, lift)), atol=1e-6)
    assert any("moved or instanced" in warning for warning in warnings) == bool(lift)


def test_a_mesh_that_was_bound_under_a_shear_is_left_to_its_bones(read):
    """Undoing that bind would take a sheared node, which glTF forbids."""
    file = File(program="Maya")
    rigged(file, Lcl_Translation=(0, 0, 3))
    cluster = next(each[-1] for each in file.objects if each[3] == "Cluster")
    to_bone = next(record[1] for record in cluster if record[0] == "Transform")
    to_bone[4] = 0.5  # x grows with y
    scene, _ = read(file)
    assert not any("matrix" in node for node in scene.document["nodes"])
    assert_allclose(quad(scene)[:, 2], 0, atol=1e-6)


def test_mayas_skinned_instances_go_their_own_ways(read):
    file = File(program="Maya")
    _, mesh, take = rigged(file)
    file.link(mesh, twin := file.node("twin", kind="Mesh"))
    file.animate(take, twin, "Lcl Translation", Z={0: 0, 1: 5})
    still, risen = corners(read(file)[0], 1).reshape(2, -1, 3)
    assert_allclose(risen - still, [(0, 0, 5)] * 6, atol=1e-6)


def test_a_group_that_moves_a_mesh_and_its_bones_moves_it_once(read):
    file = File(program="Maya")
    rigged(file, file.node("group", Lcl_Translation=(0, 0, 2)))
    scene, warnings = read(file)
    assert_allclose(quad(scene, 1), KICKED + np.array((0, 0, 2)), atol=1e-6)
    assert not warnings


def test_a_bone_that_is_bound_twice_gives_two_joints(read):
    file = File()
    bone = file.node("bone", kind="LimbNode")
    file.skin(file.model()[1], (bone, (0, 0, 0), {0: 1, 1: 1}), (bone, (0, 0, 2), {2: 1, 3: 1}))
    scene, _ = read(file)
    assert len(set(scene.document["skins"][0]["joints"])) == 2
    assert_allclose(quad(scene)[:, 2], (0, 0, -2, -2))


def test_a_point_that_a_bone_lists_twice_has_one_weight(read):
    file = File()
    file.skin(file.model()[1], (file.node("bone"), (0, 0, 0), dict.fromkeys(range(4), 1)))
    cluster = file.objects[-1][-1]
    cluster[1:3] = ("Indexes", ints([0, 1, 2, 3, 0])), ("Weights", doubles([1] * 5))
    weights = read(file)[0].meshes[0][0].attributes["WEIGHTS_0"].values
    assert weights.tolist() == [[1, 0, 0, 0]] * 4


@pytest.mark.parametrize(("bones", "height", "warned"), [(6, 2.5, False), (17, 7.5, True)])
def test_influences_are_kept_up_to_sixteen(read, bones, height, warned):
    file = File()
    nodes = [file.node(f"b{i}", Lcl_Translation=(0, 0, i)) for i in range(bones)]
    weights = [dict.fromkeys(range(4), 1 if i < 16 else 0.5) for i in range(bones)]
    file.skin(file.model()[1], *((n, (0, 0, 0), w) for n, w in zip(nodes, weights, strict=True)))
    scene, warnings = read(file)
    assert_allclose(quad(scene)[:, 2], height, atol=1e-5)
    assert any("heaviest 16" in warning for warning in warnings) == warned


def test_a_blend_shape_passes_through_its_in_between(read):
    file = File()
    _, mesh = file.model()
    smile = file.blend(mesh, "smile", {25: {0: (0, 0, 4)}, 100: {0: (0, 0, 1)}})
    file.blend(mesh, "blink", {100: {2: (0, 0, 2)}}, percent=50.0)
    file.animate(file.take("talk", 0, 1), smile, "DeformPercent", DeformPercent={0: 0, 1: 100})
    scene, _ = read(file)
    assert scene.document["meshes"][0]["extras"]["targetNames"] == ["smile@25", "smile", "blink"]
    for time, height in ((None, 0), (0.125, 2), (0.25, 4), (0.5, 3), (1, 1)):
        assert_allclose(quad(scene, time)[:, 2], (height, 0, 1, 0), atol=1e-5)


def test_a_long_spin_makes_all_its_turns(read):
    file = File()
    node, _ = file.model()
    file.animate(file.take("spin", 0, 20), node, "Lcl Rotation", Z={0: 0, 20: 7200})
    scene, _ = read(file)
    for time in (0.1, 7.3, 19.9):
        angle = 2 * np.pi * time
        assert_allclose(quad(scene, time)[1], (np.cos(angle), np.sin(angle), 0), atol=1e-4)


def test_each_take_starts_at_zero_and_plays_its_own_range(read):
    file = File()
    node, _ = file.model()
    file.animate(file.take("early", -1, 1), node, "Lcl Translation", X={-1: 0, 1: 2})
    file.animate(file.take("middle", 2, 3), node, "Lcl Translation", X={0: 0, 10: 10})
    scene, (warning,) = read(file)
    assert [quad(scene, time, 0)[0, 0] for time in (0, 2)] == [0, 2]
    assert [quad(scene, time, 1)[0, 0] for time in (0, 1, 5)] == [2, 3, 3]
    assert len(named(scene, "middle", "animations")["channels"]) == 1
    assert "'middle' has motion outside its range of 2 to 3 s" in warning


def test_animated_properties_that_gltf_lacks_are_named(read):
    file = File()
    node, _ = file.model()
    file.animate(file.take("blink", 0, 1), node, "Visibility", Visibility={0: 1, 1: 0})
    scene, (warning,) = read(file)
    assert "'blink' animates Visibility" in warning
    assert "animations" not in scene.document
