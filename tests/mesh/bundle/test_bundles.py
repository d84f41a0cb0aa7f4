"""Bundles of small scenes whose best draw list is plain to see."""

import numpy as np
import pytest

from assetkiln.errors import AssetError
from assetkiln.mesh.bundle import items
from assetkiln.mesh.kmesh.read import Kmesh
from assetkiln.model import Cooked
from assetkiln.report.sections import Subject
from assetkiln_tasks.pages.mesh import bundle as page
from support import kmesh
from support.bundles import VISIBILITY, calls
from support.gltf_cook import grid
from support.shading import FACES, NORMALS, QUAD, UVS, hlsl

SKIN = {"JOINTS_0": np.zeros((4, 4), np.uint8), "WEIGHTS_0": np.tile([1.0, 0, 0, 0], (4, 1))}
MOVES, MAY_FLIP, MAY_HIDE, HIDDEN, SKINNED, MORPHS = 1, 2, 4, 8, 16, 32


def mesh(model, **more):
    return model.add("meshes", primitives=[model.primitive(QUAD, FACES, **more)])


def commands(result, op):
    lists = result.bundle["lists"]
    return [rest for each in lists for name, *rest in each["commands"] if name == op]


def flags(result):
    instances = result.bundle["instances"]
    return dict(zip(instances["node"], instances["flags"], strict=True))


def test_repeats_are_instanced_and_chunks_are_one_multi_draw(shop, model):
    large = model.add("meshes", primitives=[model.primitive(*grid(8, 8))])
    small = mesh(model)
    twin = model.add("meshes", **model.json["meshes"][small])
    for index in range(30):
        model.node(mesh=[large, small, twin][index % 3], translation=(index, 0, 0))
    result = shop.cook(model, bundle=True, max_vertices=30)
    chunks = result.details["meshes"][large]["primitives"][0]["chunks"]
    assert chunks > 1 and commands(result, "draw") == [[0, chunks + 1]]
    assert [draw[1] for draw in result.bundle["draws"]] == [10] * chunks + [20]
    assert result.figure("draws") == (30, 1)
    assert result.figure("binds") == (6 + 30, 6)


def test_materials_in_turn_share_a_winding(shop, model):
    for material in range(4):
        shared = mesh(model, material=model.add("materials", name=str(material)))
        for side in (1, -1):
            model.node(mesh=shared, scale=(side, 1, 1))
    result = shop.cook(model, bundle=True)
    assert commands(result, "raster") == [[0], [1], [0], [1], [0]]
    assert result.figure("context_rolls") == (7, 4)


def test_rolls_are_given_with_and_without_preserve_inputs(shop, model):
    named = {
        "a": {"shader": shop.shader("a.hlsl", hlsl(pixel="return v.shade;"))},
        "b": {"shader": shop.shader("b.hlsl", hlsl())},
        "c": {"shader": shop.shader("c.hlsl", hlsl(), flags=["preserve-inputs"])},
    }
    meshes = [mesh(model, material=model.add("materials", name=name)) for name in "bac"]
    for index in meshes * 2:
        model.node(mesh=index)
    result = shop.cook(model, bundle=True, materials=named)
    assert result.figure("context_rolls") == (3, 1)
    assert result.figure("context_rolls_preserved") == (0, 0)
    assert result.figure("context_rolls_unpreserved") == (4, 1)

    section = page.bundle(Subject(Cooked(result.record, None), None, None, None))
    assert [cell.text for cell in section.blocks[0].rows[-1][1:]] == ["4", "1"]


def test_textures_are_bound_in_batches_and_each_once(shop, model):
    textures = [{"index": index} for index in shop.textures(model, 11)]
    layers = {f"layer{at}Texture": each for at, each in enumerate(textures)}
    orm = {"metallicRoughnessTexture": textures[0]}
    many = model.add("materials", extensions={"KHR_materials_layers": layers})
    packed = model.add("materials", pbrMetallicRoughness=orm, occlusionTexture=textures[0])
    for material in (many, packed):
        model.node(mesh=mesh(model, material=material, TEXCOORD_0=UVS))
    result = shop.cook(model, bundle=True)
    assert sorted(len(binds) for (binds,) in commands(result, "textures")) == [1, 3, 8]
    assert result.bundle["programs"][1]["textures"] == dict.fromkeys([*orm, "occlusionTexture"], 2)

    text = "Texture2D ormMap, aoMap; " + hlsl(pixel="return ormMap.Load(0) + aoMap.Load(0);")
    result = shop.cook(model, bundle=True, shader=shop.shader("a.hlsl", text))
    assert "must be bound twice" in result.advice and "binds no layer0Texture" in result.advice


def test_each_part_gets_the_permutation_that_suits_it(shop, model):
    text = """
        Texture2D paint;
        [shader("vertex")] float4 VS(float4 p : POSITION, uint4 j : BLENDINDICES,
                                     float4 w : BLENDWEIGHT) : SV_Position {
            return SKINNED ? p + j * w : p;
        }
        [shader("pixel")] float4 PS(float4 p : SV_Position) : SV_Target {
            if (CUT) clip(p.x);
            return PAINT ? paint.Load(0) : FOG;
        }
    """
    matrix = {name: [0, 1] for name in ("SKINNED", "CUT", "PAINT", "FOG")}
    lit = shop.shader("lit.hlsl", text, permutations=matrix, defaults={"FOG": 1})
    painted = model.add("materials", emissiveTexture={"index": shop.textures(model, 1)[0]})
    model.node(mesh=mesh(model))
    model.node(mesh=mesh(model, material=model.add("materials", alphaMode="MASK")))
    model.node(mesh=mesh(model, material=painted, TEXCOORD_0=UVS))
    model.node(mesh=mesh(model, **SKIN), skin=model.add("skins", joints=[0]))
    bundle = shop.cook(
        model, bundle=True, shader=lit, texture_slots={"paint": "emissiveTexture"}
    ).bundle
    chosen = {}
    for state, _, draws in calls(bundle):
        defines = bundle["programs"][state["program"]]["defines"]
        node = bundle["instances"]["node"][bundle["draws"][draws[0]][4]]
        chosen[node] = {name for name, value in defines.items() if value}
    assert chosen == {0: {"FOG"}, 1: {"FOG", "CUT"}, 2: {"FOG", "PAINT"}, 3: {"FOG", "SKINNED"}}


def test_skins_and_morphs_have_blocks_in_the_ring(shop, model):
    joints = [model.node(scale=(-1, 1, 1)) for _ in range(6)]
    skin = model.add("skins", joints=joints)
    for _ in range(2):
        model.node(mesh=mesh(model, **SKIN), skin=skin, translation=(5, 0, 0))
    morphing = mesh(model, targets=[{"POSITION": NORMALS}])
    faces = [model.node(mesh=morphing, weights=[weight]) for weight in (0, 1)]
    model.animate(faces[0], "translation", [(0, 0, 0), (1, 1, 1)])
    result = shop.cook(model, bundle=True, bundle_constants=512)
    bundle = result.bundle
    blocks = [
        (b["kind"], b["index"], b["node"], b["offset"], b["size"]) for b in bundle["constants"]
    ]
    assert blocks == [
        ("view", None, None, 0, 512),
        ("material", None, None, 512, 512),
        ("pose", skin, None, 1024, 512),
        ("pose", None, faces[0], 1536, 256),
        ("pose", None, faces[1], 1792, 256),
    ]
    assert (bundle["moving_offset"], bundle["frame_bytes"], bundle["ring_bytes"]) == (
        2048,
        2304,
        65536,
    )
    assert {(s["pose"], s["raster"]) for s, _, _ in calls(bundle)} == {(2, 1), (3, 0), (4, 0)}
    assert bundle["instances"]["world"][0] == np.eye(3, 4).ravel().tolist()
    assert bundle["memory"]["geometry_bytes"] >= result.kmesh.tables["header"]["gpu_size"]


def test_only_a_scale_that_can_change_sign_leaves_the_bundle(shop, model):
    shared, one, flat = mesh(model), (1, 1, 1), (0, 0, 0)
    grows, shrinks, overshoots = (model.node(mesh=shared, scale=s) for s in (flat, flat, one))
    model.animate(grows, "scale", [flat, one])
    model.animate(shrinks, "scale", [(-1, 1, 1), flat])
    model.animate(overshoots, "scale", [flat, one, (-20, 0, 0), flat, one, flat])
    model.json["animations"][-1]["samplers"][0]["interpolation"] = "CUBICSPLINE"
    result = shop.cook(model, bundle=True, formats=["kmesh"])
    assert flags(result) == {grows: MOVES, shrinks: MOVES, overshoots: MOVES | MAY_FLIP}
    assert commands(result, "raster") == [[0], [1]] and len(result.bundle["loose"]) == 1


def test_hidden_nodes_and_other_scenes_are_not_drawn(shop, model):
    model.use(VISIBILITY, "KHR_animation_pointer")
    shared, hidden = mesh(model), {VISIBILITY: {"visible": False}}
    shown = model.node(mesh=shared)
    model.node(extensions=hidden, children=[model.node(False, mesh=shared)])
    model.add("scenes", nodes=[model.node(False, mesh=shared)])
    blinks = model.node(mesh=shared, extensions=hidden)
    model.animate(blinks, "pointer", np.array([0, 1], np.uint8))
    pointer = {"pointer": f"/nodes/{blinks}/extensions/{VISIBILITY}/visible"}
    target = {"path": "pointer", "extensions": {"KHR_animation_pointer": pointer}}
    model.json["animations"][0]["channels"][0]["target"] = target
    result = shop.cook(model, bundle=True)
    assert flags(result) == {shown: 0, blinks: MAY_HIDE | HIDDEN}
    assert len(result.bundle["loose"]) == 1


def test_many_draws_split_evenly(shop, model):
    materials = [model.add("materials", name=str(number)) for number in range(40)]
    for number in range(200):  # the first half change material, and so cost more
        model.node(mesh=mesh(model, material=materials[min(number // 2, 39)]))
        model.json["meshes"][-1]["primitives"][0] |= model.primitive(QUAD * (1 + number), FACES)
    costs = shop.cook(model, bundle=True, bundle_lists=4).details["bundle"]["list_costs"]
    assert len(costs) == 4 and max(costs) - min(costs) <= 2


@pytest.mark.parametrize("has_mesh", [False, True])
def test_a_scene_with_nothing_to_draw_has_an_empty_bundle(shop, model, has_mesh):
    model.accessor(QUAD)
    if has_mesh:
        model.place(model.primitive(QUAD * 0, FACES))
    result = shop.cook(model, bundle=True, bundle_lists=2)
    assert result.bundle["lists"] == [] and result.figure("draws") == (0, 0)


def test_a_scene_past_the_limit_is_refused(shop, model, monkeypatch):
    monkeypatch.setattr(items, "MOST_ITEMS", 1)
    model.node(mesh=mesh(model), children=[model.node(False, mesh=0)])
    with pytest.raises(AssetError, match="shows 2 chunks"):
        shop.cook(model, bundle=True)


@pytest.mark.parametrize(
    ("table", "field", "row", "value", "fault"),
    [
        ("bundle_draws", "instance_count", 0, 1, "each chunk of each node once"),
        ("placements", "world", 0, 7, "wrong place"),
        ("placements", "decode", 0, 9, "its own state"),
        ("commands", "value", 5, 1, "inside out"),
        ("commands", "op", 3, 2, "damaged"),
        ("commands", "value", 0, 1, "blends or culls"),
        ("binds", "image", 0, 1, "binds the wrong"),
        ("bundles", "ring_bytes", 0, 0, "JSON is not"),
    ],
)
def test_verify_finds_a_bundle_that_is_wrong(shop, model, table, field, row, value, fault):
    for index in shop.textures(model, 2):
        material = model.add("materials", emissiveTexture={"index": index})
        shared = mesh(model, material=material, TEXCOORD_0=UVS)
        model.node(mesh=shared, children=[model.node(False, mesh=shared)])
    result = shop.cook(model, bundle=True)
    data = bytearray(result.output(".kmesh"))
    Kmesh(memoryview(data)).tables[table][field][row] = value
    with pytest.raises(AssetError, match=fault):
        result.verify(kmesh=kmesh.sealed(data))


def test_flags_say_whether_the_pose_that_is_set_is_meant_for_an_instance(shop, model):
    skin, body = model.add("skins", joints=[model.node()]), mesh(model, **SKIN)
    posed, statue = model.node(mesh=body, skin=skin), model.node(mesh=body)
    face = model.node(mesh=mesh(model, targets=[{"POSITION": NORMALS}]))
    plain = model.node(mesh=mesh(model))
    result = shop.cook(model, bundle=True)
    assert flags(result) == {posed: SKINNED, statue: 0, face: MORPHS, plain: 0}


def test_a_texture_keeps_its_sampler(shop, model):
    (smooth,) = shop.textures(model, 1)
    sampler = model.add("samplers", magFilter=9728, minFilter=9985, wrapT=33071)
    for texture in (smooth, model.add("textures", source=0, sampler=sampler)):
        material = model.add("materials", emissiveTexture={"index": texture})
        model.node(mesh=mesh(model, material=material, TEXCOORD_0=UVS))
    result = shop.cook(model, bundle=True)
    fields = ["address_u", "address_v", "filter"]
    assert result.kmesh.tables["textures"][fields].tolist() == [(1, 1, 0), (1, 3, 1 | 4)]
    assert [image["filter"] for image in result.bundle["images"]] == [0, 1 | 4]
