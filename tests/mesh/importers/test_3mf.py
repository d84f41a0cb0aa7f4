import contextlib
import io
import zipfile

import numpy as np
import PIL.Image
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from assetkiln.errors import AssetError
from assetkiln.mesh.importers.three_mf import markup, package
from assetkiln_tasks.steps.mesh import STEP
from benchmarks.shapes import rock
from support.cooking import cook
from support.formats import write_3mf

VERTICES = '<vertex x="0" y="0" z="0"/><vertex x="1" y="0" z="0"/><vertex x="0" y="0" z="2"/>'
CORNERS = [[0, 0, 0], [1, 0, 0], [0, 2, 0]]
PAINTS = """
<basematerials id="2"><base name="clay" displaycolor="#BCBCBC"/>
  <base name="glaze" displaycolor="#FF000033"/></basematerials>
<m:colorgroup id="3"><m:color color="#FF0000"/><m:color color="#00ff00FF"/></m:colorgroup>
<m:texture2d id="4" path="/3D/Old%20Bark.PNG" tilestyleu="clamp" tilestylev="clamp"/>
<m:texture2dgroup id="5" texid="4"><m:tex2coord u="0" v="0"/><m:tex2coord u="1" v=".25"/>
</m:texture2dgroup>
<m:multiproperties id="6" pids="2 3"><m:multi pindices="0 1"/></m:multiproperties>
"""


def thing(*triangles, vertices=VERTICES, attributes="", more=""):
    """Object 1, with the same triangle once for each string of properties."""
    listed = "".join(f'<triangle v1="0" v2="1" v3="2" {each}/>' for each in triangles or [""])
    mesh = f"<mesh><vertices>{vertices}</vertices><triangles>{listed}</triangles>{more}</mesh>"
    return f'<object id="1" {attributes}>{mesh}</object>'


def model(resources, build='<item objectid="1"/>'):
    return f'<model unit="meter"><resources>{resources}</resources><build>{build}</build></model>'


def packed(root, files=()):
    file, picture = io.BytesIO(), io.BytesIO()
    PIL.Image.new("RGB", (4, 4)).save(picture, "PNG")
    link = '<Relationship Target="/3D/root.model" Type="http://example.com/3dmodel"/>'
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("_rels/.rels", f"<Relationships>{link}</Relationships>")
        archive.writestr("3D/root.model", root)
        archive.writestr("3D/old bark.png", picture.getvalue())
        for name, text in dict(files).items():
            archive.writestr(name, text)
    return file.getvalue()


PAINTED = model(
    PAINTS
    + thing(
        "",
        'p1="1"',
        'pid="3" p1="0" p2="1"',
        'pid="5" p1="0" p2="1" p3="1"',
        attributes='pid="2" pindex="0"',
    )
)


def test_instances_share_a_mesh_and_stand_upright_in_metres(read, tmp_path):
    points = np.array([[0, 0, 0], [1000, 0, 0], [0, 0, 2000]])
    moved, turned = "1 0 0 0 1 0 0 0 1 0 500 0", "0 1 0 -1 0 0 0 0 1 0 0 0"
    sheared_mirror = "-1 0 0 0 1 0 1 0 1 0 0 0"
    placings = (moved, turned, sheared_mirror)
    write_3mf(tmp_path / "a.3mf", points, np.array([[0, 1, 2]]), placings, "millimeter")
    model = read("a.3mf")
    placed = []
    for node in model.json["nodes"]:
        matrix = np.reshape(node.get("matrix", np.eye(4)), (4, 4))
        corners = model.corners(primitive=node["mesh"])[0] @ matrix[:3, :3] + matrix[3, :3]
        placed.append(corners.round(6).tolist())
    assert len(model.primitives) == 2
    assert sorted(placed) == [
        [[0, 0, -0.5], [1, 0, -0.5], [0, 2, -0.5]],
        [[0, 0, 0], [0, 0, -1], [0, 2, 0]],
        [[0, 0, 0], [2, 2, 0], [-1, 0, 0]],
    ]


def test_a_mesh_is_the_same_however_its_text_is_cut_into_blocks(read, tmp_path, monkeypatch):
    monkeypatch.setattr(markup, "BLOCK", 300)
    shape = rock(200, seed=1)
    write_3mf(tmp_path / "a.3mf", shape.positions, shape.triangles)
    upright = shape.positions[:, (0, 2, 1)] * (1, 1, -1)
    np.testing.assert_allclose(read("a.3mf").corners(), upright[shape.triangles], atol=2e-6)


def test_any_spelling_of_the_xml_gives_the_same_mesh(read):
    vertices = """<vertex z='0' y='0' x='0'></vertex><!-- <vertex x="9" y="9" z="9"/> -->
        <vertex\r\n x = " 1e0 " note="" y="+0" tint="#f00 or so" z=".0" />
        <vertex x="0" y="0" z="2.000000e+000"/>"""
    text = "\ufeff<!-- <vertices> -->" + model(thing(vertices=vertices))
    assert read("a.3mf", packed(text)).corners().tolist() == [CORNERS]


def test_components_nest_across_files_and_take_the_nearest_name(read):
    moved = 'transform="1 0 0 0 1 0 0 0 1 3 0 0"'
    inner = f'<component objectid="1" p:path="/3D/part.model" {moved}/>'
    root = model(
        f'<object id="1" name="gear"><components>{inner}</components></object>',
        '<item objectid="1" transform="2 0 0 0 2 0 0 0 2 0 0 0"/>',
    )
    loaded = read("a.3mf", packed(root, {"3D/part.model": model(thing(), "")}))
    [node] = loaded.json["nodes"]
    assert (node["name"], node["matrix"][0], node["matrix"][12:]) == ("gear", 2, [6, 0, 0, 1])
    assert loaded.corners().tolist() == [CORNERS]


def test_materials_colours_and_textures_are_kept(read):
    loaded = read("a.3mf", packed(PAINTED))
    clay, glaze, bark = loaded.json["materials"]
    assert [each.properties.get("material") for each in loaded.primitives] == [None, 0, 1, 2]
    assert loaded.corners("COLOR_0").tolist() == [[[1, 0, 0], [0, 1, 0], [1, 0, 0]]]
    assert clay["pbrMetallicRoughness"]["baseColorFactor"][0] == pytest.approx(0.503, abs=1e-3)
    assert (glaze["name"], glaze["alphaMode"]) == ("glaze", "BLEND")
    assert "baseColorTexture" in bark["pbrMetallicRoughness"]
    assert loaded.corners("TEXCOORD_0", 3).tolist() == [[[0, 1], [1, 0.75], [1, 0.75]]]
    assert list(loaded.primitives[1].attributes) == ["POSITION", "NORMAL"]
    assert not loaded.warnings


@pytest.mark.parametrize(
    ("resources", "warning"),
    [
        (PAINTS + thing('pid="6" p1="0"'), "multiproperties"),
        (thing(more="<b:beamlattice/>"), "beamlattice"),
        (thing('paint_color="0C"'), "painted in a slicer"),
    ],
)
def test_what_is_left_out_is_named(read, resources, warning):
    assert warning in read("a.3mf", packed(model(resources))).warnings


def test_an_object_that_is_not_for_building_is_left_out(read):
    helper = thing(attributes='type="other" name="blocker"').replace('id="1"', 'id="2"')
    loaded = read(
        "a.3mf", packed(model(thing() + helper, '<item objectid="1"/><item objectid="2"/>'))
    )
    assert len(loaded.json["nodes"]) == 1
    assert "'blocker'" in loaded.warnings


def test_sheared_copies_count_towards_the_unpacked_size(read, monkeypatch):
    text = model(thing(), '<item objectid="1" transform="1 0 0 1 1 0 0 0 1 0 0 0"/>' * 20)
    monkeypatch.setattr(package, "MOST_UNPACKED", len(text) + 1000)
    with pytest.raises(AssetError, match="unpacks to over"):
        read("a.3mf", packed(text))


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (
            model('<object id="1"><components><component objectid="1"/></components></object>'),
            "nest",
        ),
        (model('<object id="1"><mesh><b:beamlattice/></mesh></object>'), "beamlattice"),
        (model(thing(vertices=VERTICES.replace(' y="0"', "", 1))), "lacks its 'y'"),
        (model(thing(vertices=VERTICES.replace("2", "2,5"))), "'z' is not a number"),
        (model(PAINTS + thing('pid="3" p1="2"')), "its group lacks"),
        ('<!DOCTYPE model [<!ENTITY a "b">]>' + model(thing()), "DOCTYPE"),
    ],
)
def test_a_broken_model_fails_with_the_cause(read, text, problem):
    with pytest.raises(AssetError, match=problem):
        read("a.3mf", packed(text))


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=200)
@given(st.randoms(use_true_random=True))
def test_damaged_xml_builds_or_fails_with_a_message(tmp_path_factory, random):
    text = PAINTED.replace("<item ", '<item transform="1 0 0 0 1 0 0 0 1 0 0 0" ')
    start = random.randrange(len(text))
    noise = random.choice(["", "9", "-", "0", "e99", "e999", "<", '"', " ", "<a/>", "\xb2"])
    path = tmp_path_factory.getbasetemp() / "damaged.3mf"
    path.write_bytes(packed(text[:start] + noise + text[start + random.choice([0, 1, 30]) :]))
    with contextlib.suppress(AssetError):
        assert cook(STEP, path).record.outputs
