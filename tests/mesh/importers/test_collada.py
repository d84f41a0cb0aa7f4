import contextlib
import re

import numpy as np
import PIL.Image
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from assetkiln.errors import AssetError
from assetkiln_tasks.steps.mesh import STEP
from support import cooking
from support.gltf_cook import Result, pose, validator_errors

INPUTS = """<input semantic="VERTEX" source="#v" offset="0"/>"""
# A square of side 4 with a notch at 4, and a hole at 5, 6 and 7.
POINTS = "0 0 0  4 0 0  4 4 0  0 4 0  2 1 0  1 1 0  2 1 0  1 2 0"
TRIANGLE = f'<triangles count="1" material="m">{INPUTS}<p>0 1 3</p></triangles>'
PLACED = """<instance_geometry url="#g"><bind_material><technique_common>
<instance_material symbol="m" target="#paint">
<bind_vertex_input semantic="DETAIL" input_semantic="TEXCOORD" input_set="5"/></instance_material>
</technique_common></bind_material></instance_geometry>"""


def source(name, text, width):
    count = len(text.split())
    return f"""<source id="{name}"><float_array count="{count}">{text}</float_array>
    <technique_common><accessor count="{count // width}" stride="{width}"/></technique_common>
    </source>"""


def dae(faces=TRIANGLE, nodes=None, asset="", effect="<lambert/>", more="", points=POINTS):
    nodes = nodes or f'<node name="thing">{PLACED}</node>'
    return f"""<?xml version="1.0"?>
<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
<asset>{asset}</asset>{more}
<library_images><image id="i"><init_from>file:///C:/art/my%20wood.png</init_from></image></library_images>
<library_effects><effect id="e"><profile_COMMON>
<newparam sid="surface"><surface><init_from>i</init_from></surface></newparam>
<newparam sid="sampler"><sampler2D><source>surface</source></sampler2D></newparam>
<technique>{effect}</technique></profile_COMMON></effect></library_effects>
<library_materials><material id="paint"><instance_effect url="#e"/></material></library_materials>
<library_geometries><geometry id="g" name="plate"><mesh>{source("p", points, 3)}
{source("n", "0 0 1", 3)}{source("uv", "0 0 1 0.25", 2)}{source("c", "0.5 0.5 0.5", 3)}
<vertices id="v"><input semantic="POSITION" source="#p"/></vertices>{faces}</mesh></geometry>
</library_geometries>
<library_visual_scenes><visual_scene id="s">{nodes}</visual_scene></library_visual_scenes>
<scene><instance_visual_scene url="#s"/></scene></COLLADA>"""


@pytest.fixture
def cooked(tmp_path):
    def cook(text):
        (path := tmp_path / "a.dae").write_text(text)
        cooking.verify(STEP, path, cooking.cook(STEP, path))
        return Result(path)

    return cook


def corners(result):
    return np.vstack([each["POSITION"] for each in pose(result)])


def test_what_trimesh_writes_is_built_by_the_command(tmp_path):
    ball = trimesh.creation.icosphere(2).apply_translation((1, 2, 3))
    cooking.write(tmp_path / "art", {"Ball.DAE": ball.export(file_type="dae")})
    cooking.build(tmp_path / "art", tmp_path / "out")
    assert cooking.run("verify", tmp_path / "art", "-o", tmp_path / "out").returncode == 0
    found = trimesh.load(tmp_path / "out/Ball.DAE.glb").to_mesh()
    assert (len(found.faces), found.volume) == (320, pytest.approx(ball.volume, rel=1e-5))
    assert_allclose(found.bounds, ball.bounds, atol=1e-5)


@pytest.mark.parametrize(
    ("tag", "count", "body", "area"),
    [
        ("polylist", 2, "<vcount>5 3</vcount><p>0 1 2 4 3 0 1 3</p>", 10 + 8),
        ("polygons", 2, "<p>0 1 3</p><ph><p>0 1 2 3</p><h>5 6 7</h></ph>", 8 + 15.5),
        ("polygons", 1, "<ph><p>3 2 1 0</p><h>5 6 7</h></ph>", -15.5),
        ("tristrips", 2, "<p>0 1 3 2</p><p>0 1 3</p>", 16 + 8),
        ("trifans", 1, "<p>0 1 2 3</p>", 16),
    ],
)
def test_every_kind_of_face_covers_its_area_once(read, tag, count, body, area):
    areas = read("a.dae", dae(f'<{tag} count="{count}">{INPUTS}{body}</{tag}>')).areas()[:, 2]
    assert (areas.sum(), np.abs(areas).sum()) == (area, abs(area))


def test_lines_are_kept(read):
    lines = f'<lines count="1">{INPUTS}<p>0 1</p></lines>'
    model = read("a.dae", dae(lines + f"<linestrips>{INPUTS}<p>0 1 2</p><p>3 0</p></linestrips>"))
    assert [primitive.indices.shape for primitive in model.primitives] == [(1, 2), (3, 2)]


def test_names_hierarchy_instances_units_and_axes_are_kept(cooked):
    library = f'<library_nodes><node id="leg"><translate>0 0 10</translate>{PLACED}</node>'
    nodes = """<node name="table"><rotate>0 0 1 90</rotate><instance_node url="#leg"/></node>
    <node name="stool"><scale>2 2 2</scale><instance_node url="#leg"/></node>"""
    asset = '<unit meter="0,01"/><up_axis>Z_UP</up_axis>'
    result = cooked(dae(nodes=nodes, asset=asset, more=library + "</library_nodes>"))
    assert [node["name"] for node in result.json["nodes"]] == ["table", "leg", "stool", "leg"]
    assert len(result.json["meshes"]) == 1
    found = [np.unique(each.round(6), axis=0) * 100 for each in corners(result)]
    assert_allclose(found[0], [(-4, 10, 0), (0, 10, -4), (0, 10, 0)], atol=1e-4)
    assert_allclose(found[1], [(0, 20, -8), (0, 20, 0), (8, 20, 0)], atol=1e-4)


def test_a_shear_that_mirrors_goes_into_the_vertices(cooked, tmp_path):
    inner = f"<node><translate>0 1 0</translate>{PLACED}</node>"
    matrix = "<matrix>-1 1 0 0  0 1 0 0  0 0 1 5  0 0 0 1</matrix>"
    result = cooked(dae(nodes=f"<node>{matrix}{inner}</node>"))
    [[a, b, c]] = corners(result)
    assert {(*a,), (*b,), (*c,)} == {(1, 1, 5), (-3, 1, 5), (5, 5, 5)}
    assert np.cross(b - a, c - a)[2] > 0
    (tmp_path / "out.glb").write_bytes(result.data)
    assert not validator_errors([tmp_path / "out.glb"])


def test_a_far_model_stays_within_a_millimetre(cooked):
    site = np.array(POINTS.split(), float).reshape(-1, 3) + np.array((431250.123, 9, 5411870.789))
    found = corners(cooked(dae(points=" ".join(map(str, site.ravel())))))
    assert_allclose(found.min(axis=(0, 1)), site[0], rtol=0, atol=1e-4)


TEXTURED = f"""<triangles count="1" material="m">{INPUTS}
<input semantic="NORMAL" source="#n" offset="1"/>
<input semantic="TEXCOORD" source="#uv" offset="2" set="5"/>
<input semantic="COLOR" source="#c" offset="1"/>
<input semantic="TEXCOORD" source="#uv" offset="1" set="2"/><p>0 0 1 1 0 1 3 0 1</p></triangles>"""
WOOD = """<phong><diffuse><texture texture="sampler" texcoord="DETAIL"/></diffuse>
<specular><color>1 1 1 1</color></specular><shininess><float>30</float></shininess></phong>
<extra><technique><double_sided>1</double_sided></technique></extra>"""


def test_a_texture_is_found_beside_the_model_and_reads_its_own_uv_set(read, tmp_path):
    PIL.Image.new("RGB", (2, 2)).save(tmp_path / "my wood.png")
    model = read("a.dae", dae(TEXTURED, effect=WOOD).replace("\n", "\r\n").encode("utf-16"))
    [material] = model.json["materials"]
    assert material["doubleSided"]
    assert material["pbrMetallicRoughness"]["roughnessFactor"] == 0.5
    assert material["pbrMetallicRoughness"]["baseColorTexture"] == {"index": 0, "texCoord": 1}
    assert model.corners("TEXCOORD_1")[0, 0].tolist() == [1, 0.75]
    assert "_COLOR0" in model.primitives[0].attributes


@pytest.mark.parametrize(
    ("mode", "color", "factor", "alpha"),
    [
        ("A_ONE", "0 0 0 0.5", 0.5, 0.25),
        ("RGB_ZERO", "0.25 0.25 0.25 1", 1, 0.75),
        ("RGB_ZERO", "1 1 1 1", 0, 1),
        ("A_ONE", "1 1 1 1", 0, 1),
    ],
)
def test_transparency_is_read_in_each_mode(read, mode, color, factor, alpha):
    effect = f"""<blinn><transparent opaque="{mode}"><color>{color}</color></transparent>
    <transparency><float>{factor}</float></transparency></blinn>"""
    [material] = read("a.dae", dae(effect=effect)).json["materials"]
    assert material["pbrMetallicRoughness"]["baseColorFactor"][3] == pytest.approx(alpha)


REFUSED = {
    "animation": dae(
        more="<library_animations><animation><channel/></animation></library_animations>"
    ),
    "a skin": dae(
        more="<library_controllers><controller><skin/></controller></library_controllers>"
    ),
    "indices that it declares": dae(TRIANGLE.replace('count="1"', 'count="2"')),
    "fewer numbers": dae().replace("2 1 0  1 2 0", ""),
    "not among the file's 8": dae(TRIANGLE.replace("0 1 3", "0 1 8")),
    "does not hold": dae().replace('url="#g"', 'url="#gone"'),
    "another file": dae().replace('url="#g"', 'url="b.dae#g"'),
    "not a mesh": dae().replace("mesh>", "spline>"),
    "contain themselves": dae(nodes='<node id="n"><instance_node url="#n"/></node>'),
    "cut short": dae()[:-40],
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_would_come_out_with_less_fails_and_says_what_to_export(read, cause):
    with pytest.raises(AssetError, match=f"{cause}.*[Ee]xport"):
        read("a.dae", REFUSED[cause])


WHOLE = re.split(
    r'(?<=[>" ])([^<>" =]+)(?=[<" ])',
    dae(
        TEXTURED + f'<polygons count="1">{INPUTS}<ph><p>0 1 2 3</p><h>5 6 7</h></ph></polygons>'
        f"<polylist>{INPUTS}<vcount>4</vcount><p>0 1 2 3</p></polylist>",
        f"<node><lookat>1 2 3 0 0 0 0 1 0</lookat><scale>1 2 3</scale>{PLACED}</node>",
        '<unit meter="2"/>',
        WOOD,
    ),
)
WORDS = ["", "0", "-1", "7", "1e99", "nan", "-1.#IND", "99999999999999999999", "#v", "#n", "x"]


@settings(max_examples=150)
@given(
    st.dictionaries(st.sampled_from(range(1, len(WHOLE), 2)), st.sampled_from(WORDS), max_size=3)
)
def test_any_damage_gives_a_result_or_a_clear_error(tmp_path_factory, edits):
    path = tmp_path_factory.getbasetemp() / "damaged.dae"
    path.write_text("".join(edits.get(at, word) for at, word in enumerate(WHOLE)))
    with contextlib.suppress(AssetError):
        cooking.cook(STEP, path)


def test_long_lists_are_read_whole(read):
    ball = trimesh.creation.icosphere(5)
    found = read("a.dae", ball.export(file_type="dae")).corners()
    assert_allclose(found, ball.triangles, atol=1e-6)
