"""Which attributes a mesh keeps, gains and splits off for its shaders."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from assetkiln.errors import AssetError
from assetkiln.mesh.shading.semantics import feeders, slot_of
from support.gltf import PIXEL, Builder
from support.gltf_cook import validator_errors
from support.shading import FACES, NORMALS, QUAD, UVS, Model, hlsl

COLORS = np.c_[QUAD, np.ones(4)]
SKIN = {"JOINTS_0": np.zeros((4, 4), np.uint8), "WEIGHTS_0": np.tile([1.0, 0, 0, 0], (4, 1))}
ALL = {"NORMAL": NORMALS, "TEXCOORD_0": UVS, "TEXCOORD_1": UVS / 2, "COLOR_0": COLORS}
SKINNABLE = """
    [shader("vertex")] float4 VSMain(float4 p : POSITION, uint4 j : BLENDINDICES,
                                     float4 w : BLENDWEIGHT, float4 c : COLOR) : SV_Position {
    #if SKINNED
        p += j * w;
    #endif
    #if TINT
        p += c;
    #endif
        return p;
    }
"""
MATRIX = {"permutations": {"SKINNED": [0, 1], "TINT": [0, 1]}}


def quad(model, name="door", node=None, **more):
    model.place(model.primitive(QUAD, FACES, **more), **(node or {}))
    model.json["meshes"][-1]["name"] = name
    return model


def kept(result):
    return [set(primitive["attributes"]) for primitive in result.glb.primitives]


def test_attributes_that_the_shader_does_not_read_are_dropped_and_recorded(shop, model):
    lit = shop.shader("lit.hlsl", hlsl("NORMAL", unread=["COLOR"]))
    result = shop.cook(quad(model, **ALL), shader=lit)
    assert kept(result) == [{"POSITION", "NORMAL"}]
    assert result.details["shading"][0]["dropped"] == ["COLOR_0", "TEXCOORD_0", "TEXCOORD_1"]
    assert "mesh 'door'" in result.advice and "COLOR_0, TEXCOORD_0, TEXCOORD_1" in result.advice
    whole = shop.cook(model)
    assert kept(whole) == [{"POSITION", *ALL}]
    assert result.figure("gpu_bytes")[0] == whole.figure("gpu_bytes")[0]


def test_vertices_weld_across_a_dropped_seam(shop, model):
    corners = QUAD[FACES]
    model.place(model.primitive(corners, COLOR_0=np.linspace(0, 1, 18).reshape(6, 3)))
    flat = shop.shader("flat.hlsl", hlsl())
    assert shop.cook(model).figure("vertices") == (6, 6)
    assert shop.cook(model, shader=flat).figure("vertices") == (6, 4)


def test_any_permutation_keeps_an_attribute_and_defines_narrow_them(shop, model):
    lit = shop.shader("lit.hlsl", SKINNABLE, **MATRIX)
    result = shop.cook(quad(model, **ALL), shader=lit)
    assert kept(result) == [{"POSITION", "COLOR_0"}]
    assert "nothing feeds BLENDINDICES0, BLENDWEIGHT0" in result.advice
    assert kept(shop.cook(model, shader=lit, shader_defines={"TINT": 0})) == [{"POSITION"}]
    for defines, message in [
        ({"SKINNED": 1}, "has nothing for BLENDINDICES0"),
        ({"TINTT": 1}, "Did you mean 'TINT'"),
        ({"TINT": 7}, "no permutation of 'lit.hlsl:VSMain' has TINT=7"),
    ]:
        with pytest.raises(AssetError, match=message):
            shop.cook(model, shader=lit, shader_defines=defines)


def test_a_glb_keeps_what_makes_it_valid_and_a_kmesh_does_not(shop, model, tmp_path):
    model.use("KHR_materials_anisotropy")
    brushed = model.add("materials", extensions={"KHR_materials_anisotropy": {}})
    tangents = np.tile([1.0, 0, 0, 1], (4, 1))
    skin = model.add("skins", joints=[model.node()])
    quad(model, material=model.textured_material(PIXEL, {"texCoord": 1}), **ALL)
    quad(model, node={"skin": skin}, **ALL, **SKIN)
    quad(model, targets=[{"NORMAL": NORMALS / 9}, {"POSITION": QUAD, "COLOR_0": COLORS}], **ALL)
    quad(model, material=brushed, TANGENT=tangents, **ALL)
    quad(model, **ALL, **SKIN)
    options = {"formats": ["glb", "kmesh"], "lods": [0.5]}
    result = shop.cook(model, shader=shop.shader("flat.hlsl", hlsl()), **options)

    extra = [{"TEXCOORD_0", "TEXCOORD_1"}, {*SKIN}, {"NORMAL"}, {"NORMAL", "TANGENT"}, set()]
    assert [names - {"POSITION"} for names in kept(result)][:5] == extra
    assert [result.streams(part)[0] - {"POSITION"} for part in range(5)] == [
        set(), {*SKIN}, set(), set(), set()
    ]  # fmt: skip
    assert result.details["shading"][0]["kept_in_glb"] == ["TEXCOORD_0", "TEXCOORD_1"]
    assert "does not read all the joints" in result.advice
    (tmp_path / "out.glb").write_bytes(result.output())
    assert validator_errors([tmp_path / "out.glb"]) == {}


def test_a_second_uv_set_keeps_its_number(shop, model):
    lit = shop.shader("lit.hlsl", hlsl("TEXCOORD1"))
    result = shop.cook(quad(model, **ALL), shader=lit, formats=["glb", "kmesh"])
    assert kept(result) == [{"POSITION", "TEXCOORD_0", "TEXCOORD_1"}]
    assert result.streams() == [{"POSITION", "TEXCOORD_1"}]


def test_materials_have_shaders_of_their_own(shop, model):
    for name in ("Leaf [big]", "bark", "Stone"):
        quad(model, material=model.add("materials", name=name), **ALL)
    chosen = {
        "leaf [*": {"shader": shop.shader("leaf.hlsl", hlsl("COLOR"))},
        "stones": {"shader": "absent.hlsl"},
    }
    result = shop.cook(model, materials=chosen)
    assert kept(result) == [{"POSITION", "COLOR_0"}, {"POSITION", *ALL}, {"POSITION", *ALL}]
    assert "Did mesh.materials mean 'Stone'" in result.advice
    result = shop.cook(model, materials=chosen, shader=shop.shader("lit.hlsl", hlsl("NORMAL")))
    assert kept(result) == [{"POSITION", "COLOR_0"}, *[{"POSITION", "NORMAL"}] * 2]


def test_a_variant_keeps_what_its_own_shader_reads(shop, model):
    name = "KHR_materials_variants"
    model.use(name)
    model.json["extensions"] = {name: {"variants": [{"name": "wet"}]}}
    dry, wet = (model.add("materials", name=each) for each in ("dry", "wet"))
    mappings = {name: {"mappings": [{"material": wet, "variants": [0]}]}}
    quad(model, material=dry, extensions=mappings, **ALL)
    chosen = {"wet": {"shader": shop.shader("wet.hlsl", hlsl("COLOR"))}}
    result = shop.cook(model, shader=shop.shader("lit.hlsl", hlsl("NORMAL")), materials=chosen)
    assert kept(result) == [{"POSITION", "NORMAL", "COLOR_0"}]


def test_what_the_depth_shader_reads_has_its_own_stream(shop, model):
    lit = shop.shader("lit.hlsl", hlsl("TEXCOORD0", "COLOR"))
    depth = shop.shader("depth.hlsl", hlsl("TEXCOORD1"))
    options = {"depth_shader": depth, "formats": ["kmesh"]}
    result = shop.cook(quad(model, **ALL), shader=lit, **options)
    assert result.streams() == [{"POSITION", "TEXCOORD_1"}, {"TEXCOORD_0", "COLOR_0"}]
    assert set().union(*shop.cook(model, **options).streams()) == {"POSITION", *ALL}

    glb = shop.cook(model, shader=lit, depth_shader=depth).glb
    views = [
        glb.json["accessors"][i]["bufferView"] for i in glb.primitives[0]["attributes"].values()
    ]
    assert len(set(views)) == 4


def test_normals_and_tangents_are_generated_for_a_shader(shop, model):
    lit = shop.shader("lit.hlsl", hlsl("NORMAL", "TANGENT"))
    result = shop.cook(quad(model, TEXCOORD_0=UVS), shader=lit)
    glb, (row,) = result.glb, result.details["shading"]
    assert (row["generated"], row["dropped"]) == (["NORMAL", "TANGENT"], ["TEXCOORD_0"])
    found = {name: glb.values(i) for name, i in glb.primitives[0]["attributes"].items()}
    assert np.allclose(found["NORMAL"], (0, 0, 1)) and np.allclose(found["TANGENT"][:, 0], 1)


def test_generated_normals_follow_smoothing_groups(shop):
    roof = "v 0 0 0\nv 0 0 1\nv 1 1 0\nv -1 1 0\ns 1\nf 1 2 3\nf 2 1 4\n"
    (shop.folder / "roof.obj").write_text(roof)
    lit = shop.shader("lit.hlsl", hlsl("NORMAL"))
    result = Model(shop.folder / "roof.obj", shop.facts, {"shader": lit})
    assert result.figure("vertices")[1] == 4  # a crease would split two
    assert result.details["shading"][0]["generated"] == ["NORMAL"]


@pytest.mark.parametrize(
    ("semantic", "options", "remedy"),
    [
        ("COLOR0", {}, "It has POSITION. Export that attribute"),
        ("TANGENT0", {}, "generated from UVs, and it has none"),
        ("NORMAL0", {"normals": "never"}, '"never"'),
    ],
)
def test_an_input_that_cannot_be_made_names_mesh_shader_and_semantic(
    shop, model, semantic, options, remedy
):
    lit = shop.shader("lit.hlsl", hlsl(semantic))
    message = f"mesh 'door' has nothing for {semantic}, which the shader 'lit.hlsl:VSMain' reads"
    for setting in ("shader", "depth_shader"):
        with pytest.raises(AssetError, match=f"{message}.*{remedy}"):
            shop.cook(quad(Builder()), **{setting: lit}, **options)


def test_custom_attributes_and_the_engine_feed_inputs(shop, model):
    lit = shop.shader("lit.hlsl", hlsl("HEAT", "TEXCOORD7", "WORLD2", "INSTANCE0"))
    quad(model, _HEAT=QUAD, _WIND=QUAD / 2, _IDLE=QUAD / 3)
    result = shop.cook(model, shader=lit, semantics={"texcoord7": "_WIND", "WORLD*": "engine"})
    assert kept(result) == [{"POSITION", "_HEAT", "_WIND"}]
    assert result.details["shading"][0]["inputs"]["TEXCOORD7"] == "_WIND"


@settings(max_examples=30)
@given(
    st.sets(st.sampled_from(["TEXCOORD", "COLOR", "JOINTS", "WEIGHTS", "_A"])), st.integers(0, 11)
)
def test_each_set_feeds_the_semantic_of_its_own_number(kinds, number):
    spelled = {"JOINTS": "BLENDINDICES", "WEIGHTS": "BLENDWEIGHT", "_A": "_A_"}
    attributes = [f"{kind}_{n}" for kind in kinds for n in range(11)]
    wanted = {
        f"{spelled.get(k, k)}{number}": f"{k}_{number}" if number < 11 else None for k in kinds
    }
    assert feeders(wanted, attributes, {}) == wanted


def test_texture_variables_are_known_by_their_whole_names():
    names = ["g_txDiffuse", "_MainTex", "tex", "NormalMap", "ORMTexture", "base_color_map"]
    slots = [*["baseColor"] * 3, "normal", "metallicRoughness", "baseColor"]
    assert [slot_of(name, {}) for name in names] == [slot + "Texture" for slot in slots]
    others = ["shadowMap", "diffuseIrradiance", "sceneNormals", "t1", "normalMap"]
    assert {slot_of(name, {"normalMap": "engine"}) for name in others} == {"engine"}
