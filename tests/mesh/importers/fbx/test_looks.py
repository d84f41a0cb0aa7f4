"""An FBX looks as it did in the program that wrote it."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from assetkiln.errors import AssetError
from assetkiln.mesh.kmesh.read import Kmesh
from assetkiln_tasks.steps.mesh import STEP
from mesh.importers.fbx import posing
from mesh.importers.fbx.posing import animated_nodes, corners, named
from mesh.importers.fbx.writing import HOLD, JUMP, LINEAR, QUAD, Z_UP, File, layer, picture
from support import cooking
from support.gltf_cook import Result, pose

ART = Path(__file__).parents[2] / "art"
SITE = np.array([431_250.123, 212.35, 5_411_870.789])
UVS = layer("UV", [(0, 0), (1, 0), (1, 1), (0, 1)])


def test_a_surveyed_site_stays_within_a_millimetre_in_both_formats():
    path = ART / "fbx-far/site.fbx"
    numbers = path.read_text().partition("a: ")[2].partition("}")[0]
    points = np.unique(np.array(numbers.split(","), float).reshape(-1, 3), axis=0)
    [drawn] = pose(Result(path))
    file = Kmesh(cooking.cook(STEP, path, formats=["kmesh"]).read("site.fbx.kmesh"))
    [primitive], [world] = file.scene().primitives(), file.tables["nodes"]["world"].astype(float)
    packed = primitive.attributes["POSITION"].floats() @ world[:, :3].T + world[:, 3]
    for found in (drawn["POSITION"].reshape(-1, 3), packed):
        assert np.linalg.norm(points[:, None] - found, axis=2).min(axis=1).max() < 1e-4


@pytest.mark.parametrize("kind", ["alone", "parent", "animated", "skinned", "instanced"])
def test_a_far_mesh_in_centimetres_is_where_it_was_however_it_is_placed(read, kind):
    file = File(centimetres=1, axes=Z_UP)
    node, mesh = file.model("site", (SITE + QUAD) * 100)
    if kind == "parent":
        file.node("pole", node)
    elif kind == "animated":
        file.animate(file.take("flood", 0, 1), node, "Lcl Translation", X={0: 0, 1: 100})
    elif kind == "skinned":
        bone = file.node("bone", kind="LimbNode", Lcl_Translation=tuple(SITE * 100))
        file.skin(mesh, (bone, SITE * 100, dict.fromkeys(range(4), 1)))
    elif kind == "instanced":
        file.link(mesh, file.node("twin", kind="Mesh"))
    scene, _ = read(file)
    found = np.unique(corners(scene, 0 if kind == "animated" else None).reshape(-1, 3), axis=0)
    expected = np.unique((SITE + QUAD)[:, [0, 2, 1]] * (1, 1, -1), axis=0)
    assert_allclose(found, expected, rtol=0, atol=1e-4)
    assert ("mesh" in named(scene, "site")) == (kind not in ("parent", "animated"))


@pytest.mark.parametrize("is_grouped", [False, True])
def test_a_mesh_that_its_node_places_far_away_holds_in_both_formats(tmp_path, is_grouped):
    file, place = File(), {"Lcl_Translation": tuple(SITE)}
    file.model(**{"parent": file.node("site", **place)} if is_grouped else place)
    path = file.save(tmp_path / "a.fbx")
    [drawn] = pose(Result(path))
    kmesh = Kmesh(cooking.cook(STEP, path, formats=["kmesh"]).read("a.fbx.kmesh"))
    [primitive], world = kmesh.scene().primitives(), kmesh.tables["nodes"]["world"][-1]
    packed = primitive.attributes["POSITION"].floats() + world[:, 3].astype(float)
    for found in (drawn["POSITION"].reshape(-1, 3), packed):
        assert_allclose(found.min(axis=0), SITE, rtol=0, atol=1e-4)


def attributes(scene):
    return {name: each.floats() for name, each in scene.meshes[0][0].attributes.items()}


def test_colours_painted_in_blender_are_made_linear():
    path = ART / "fbx-colour-space/a.fbx"
    assert_allclose(attributes(posing.read(path)[0])["COLOR_0"][0, 0], 0.216, atol=1e-3)
    with pytest.raises(AssetError, match="COLOR_0"):
        cooking.verify(STEP, path, cooking.cook(STEP, path, source_colors="linear"))


@pytest.mark.parametrize(("program", "red"), [("ZBrush", 0.214), ("Maya", 0.5), ("Houdini", 0.5)])
def test_the_program_says_how_the_first_colour_set_is_coded(read, program, red):
    file = File(program=program)
    file.model(layers=[layer("Color", [0.5] * 4, "AllSame", index=index) for index in (0, 1)])
    found = attributes(read(file)[0])
    assert_allclose(found["COLOR_0"][0], (red, red, red, 0.5), atol=1e-3)
    assert (found["COLOR_1"] == 0.5).all()


def test_a_black_mask_does_not_darken_a_texture_unless_that_is_asked_for():
    path = ART / "fbx-mask-colours/a.fbx"
    found = attributes(posing.read(path)[0])
    assert "COLOR_0" not in found
    assert found["_COLOR0"].tolist() == [[0, 0, 0, 1]] * 4
    assert "COLOR_0" in attributes(posing.read(path, tint_textures=True)[0])
    with pytest.raises(AssetError, match="COLOR_0"):
        cooking.verify(STEP, path, cooking.cook(STEP, path, tint_textures=True))


def test_masks_keep_their_numbers_and_an_untextured_instance_keeps_its_paint(read):
    file, wind = File(creator="Blender (stable FBX IO)"), np.arange(16).reshape(4, 4) / 17.5
    masks = [layer("Color", wind, index=index) for index in (0, 1)]
    tree, mesh = file.model(layers=[UVS, *masks])
    file.texture(file.material(tree), "DiffuseColor", "bark.png", picture("brown"))
    file.link(mesh, bare := file.node("bare", kind="Mesh"))
    file.material(bare)
    scene, _ = read(file)
    found = attributes(scene)
    for name in ("_COLOR0", "_COLOR1"):
        assert_allclose(np.sort(found[name], axis=0), wind, rtol=1e-7)
    assert not any(name.startswith("COLOR") for name in found)
    assert {"COLOR_0", "COLOR_1"} <= scene.meshes[1][0].attributes.keys()


def test_a_track_that_only_steps_is_a_step_sampler():
    scene, _ = posing.read(ART / "fbx-stepped-keys/a.fbx")
    [sampler] = scene.document["animations"][0]["samplers"]
    assert sampler["interpolation"] == "STEP"
    times = scene.accessors[sampler["input"]].values[:, 0]
    assert_allclose(times, [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6], atol=1e-7)
    assert scene.accessors[sampler["output"]].values[:, 0].tolist() == [1, 0, 1, 0, 1, 0, 1]


@settings(max_examples=40)
@given(
    st.lists(st.sampled_from([HOLD, JUMP, LINEAR]), min_size=2, max_size=8), st.integers(-9, 900)
)
def test_no_time_has_a_value_between_steps(tmp_path_factory, flags, start):
    file, count = File(), len(flags)
    keys = {start + n / 30: n * n for n in range(count)}
    take, (node, mesh) = file.take("blink", start, start + 1), file.model()
    file.animate(take, node, "Lcl Translation", flags, X=keys)
    channel = file.blend(mesh, "shut", {100: {0: (0, 1, 0)}})
    file.animate(take, channel, "DeformPercent", flags, DeformPercent=keys)
    scene, _ = posing.read(file.save(tmp_path_factory.getbasetemp() / "steps.fbx"))
    for n, flag in enumerate(flags[:-1]):
        for share in (0, 1e-4, 0.5, 1 - 1e-4):
            went = {HOLD: 0, JUMP: share > 0, LINEAR: share}[flag]
            [posed] = animated_nodes(scene, (n + share) / 30)
            found = posed["translation"][0], posed["weights"][0] * 100
            assert_allclose(found, n * n + went * (2 * n + 1), atol=1e-3)


def test_a_stepped_turn_and_a_stepped_blend_shape_are_step_samplers(read):
    file = File()
    take, (node, mesh) = file.take("tick", 0, 3), file.model()
    file.animate(take, node, "Lcl Rotation", HOLD, Z={0: 0, 1: 30, 2: 200})
    channel = file.blend(mesh, "shut", {50: {0: (0, 1, 0)}, 100: {0: (1, 1, 0)}})
    file.animate(take, channel, "DeformPercent", HOLD, DeformPercent={0: 0, 1: 100, 2: 0})
    scene, _ = read(file)
    samplers = scene.document["animations"][0]["samplers"]
    assert [sampler["interpolation"] for sampler in samplers] == ["STEP"] * 2
    assert animated_nodes(scene, 1)[0]["weights"].tolist() == [0, 1]


def test_a_lod_group_shows_only_its_finest_level(read):
    file = File()
    group = file.node("rock", kind="LodGroup")
    file.add("NodeAttribute", "", "LodGroup", group)
    for level in range(3):
        file.model(f"rock_LOD{level}", parent=group, Visibility=float(level == 2))
    scene, warnings = read(file)
    assert named(scene, "rock")["children"] == [1]
    assert named(scene, "rock_LOD0")["extensions"] == {"MSFT_lod": {"ids": [2, 3]}}
    assert not warnings


FBX_6 = """; FBX 6.1.0 project file
FBXHeaderExtension: {{
 FBXVersion: 6100
}}
Objects: {{
{models}
 Model: "Model::bone", "LimbNode" {{
 }}
 Deformer: "Deformer::skin", "Skin" {{
 }}
 Deformer: "SubDeformer::cluster", "Cluster" {{
  Indexes: 0,1,2
  Weights: 1,1,1
  Transform: 1,0,0,0,0,1,0,0,0,0,1,0,0,0,0,1
  TransformLink: 1,0,0,0,0,1,0,0,0,0,1,0,0,0,0,1
 }}
}}
Connections: {{
 Connect: "OO", "Model::first", "Model::Scene"
 Connect: "OO", "Model::second", "Model::Scene"
 Connect: "OO", "Model::bone", "Model::Scene"
 Connect: "OO", "Deformer::skin", "Model::first"
 Connect: "OO", "SubDeformer::cluster", "Deformer::skin"
 Connect: "OO", "Model::bone", "SubDeformer::cluster"
}}
"""
MODEL_6 = """ Model: "Model::{}", "Mesh" {{
  Vertices: 0,0,0,{},0,0,0,1,0
  PolygonVertexIndex: 0,1,-3
  NodeAttributeName: "Geometry::flag"
 }}
"""


def test_every_instance_in_fbx_6_is_skinned_or_the_file_is_refused(tmp_path):
    def read(width):
        models = MODEL_6.format("first", 1) + MODEL_6.format("second", width)
        (tmp_path / "old.fbx").write_text(FBX_6.format(models=models))
        return posing.read(tmp_path / "old.fbx")[0]

    scene = read(1)
    assert all("skin" in named(scene, name) for name in ("first", "second"))
    with pytest.raises(AssetError, match="FBX 7"):
        read(2)
