"""Each test damages a right output in one way, and `verify` must say what is wrong."""

from functools import partial

import numpy as np
import pytest

from assetkiln.errors import AssetError
from support.gltf import Builder
from support.gltf_cook import SMALL, grid
from support.posed import posed_differences

INSTANCING = "EXT_mesh_gpu_instancing"


@pytest.fixture
def output_of(output_of):
    return partial(output_of, **SMALL)


def everything():
    """Primitives: 0 skinned and morphing, 1 blended, 2 instanced, 3 lines, 4 points."""
    model, rng = Builder(), np.random.default_rng(0)
    positions, triangles = grid(6, 6)
    count = len(positions)
    normals = rng.normal(size=(count, 3))
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    share = rng.uniform(0.1, 0.4, count)
    rich = model.primitive(
        positions,
        triangles,
        [{"POSITION": rng.normal(0, 0.05, (count, 3))}],
        NORMAL=normals,
        TANGENT=np.c_[normals[:, [1, 2, 0]], np.ones(count)],
        TEXCOORD_0=rng.random((count, 2)),
        COLOR_0=rng.random((count, 4)),
        JOINTS_0=np.tile(np.uint8([0, 1, 0, 0]), (count, 1)),
        WEIGHTS_0=np.c_[share, 1 - share, np.zeros((count, 2))],
        _ID=np.arange(count, dtype="f4"),
        material=model.textured_material(),
    )
    joints = [model.node(name="hip"), model.node(name="knee", translation=[0, 1, 0])]
    model.place(rich, skin=model.add("skins", joints=joints))
    model.json["meshes"][0]["weights"] = [1]
    model.animate(joints[1], "translation", [(0, 1, 0), (0, 2, 1)])

    blended = model.add("materials", alphaMode="BLEND")
    glass = model.place(
        model.primitive(positions + 3, triangles[::-1], material=blended), extras={"a": 1}
    )
    model.json["nodes"][glass]["scale"] = [2, 2, 2]
    model.use(INSTANCING)
    places = {"attributes": {"TRANSLATION": model.accessor(rng.normal(0, 5, (3, 3)))}}
    model.place(model.primitive(positions - 3, triangles[2:]), extensions={INSTANCING: places})
    model.place(
        model.primitive(positions + 5, mode=1), model.primitive(positions[::-1] + 5, mode=0)
    )
    return model


def add(array, place, amount):
    array[place] += amount


def assign(owner, key, value):
    owner[key] = value


def shorten(out, index, by):
    out.json["accessors"][index]["count"] -= by


def flip(out, primitive=0):
    triangles = out.triangles(primitive)
    triangles[7] = triangles[7, ::-1]


def swap_joints(out):
    joints = out.attribute("JOINTS_0")
    joints[9, :2] = joints[9, 1::-1]


def shift_weight(out):
    """Too little to matter at rest, or to break the limit on weights."""
    weights = out.attribute("WEIGHTS_0")
    weights[9, :2] = weights[9, :2] + np.array([150, -150])


def reorder_blended(out):
    triangles = out.triangles(1)
    triangles[[3, 4]] = triangles[[4, 3]]


def repeat_a_chunk(out):
    out.json["meshes"][2]["primitives"].append(out.primitives[2])


def instances(out):
    return out.json["nodes"][4]["extensions"][INSTANCING]["attributes"]


def target(out):
    return out.array(out.primitives[0]["targets"][0]["POSITION"])


def binds(out):
    return out.array(out.json["skins"][0]["inverseBindMatrices"])


def keyframes(out):
    return out.array(out.json["animations"][0]["samplers"][0]["output"])


# The damage, and what the message says. These change what is drawn.
VISIBLE = {
    "moved vertex": (lambda o: add(o.attribute("POSITION"), (9, 1), 40), "position that is off"),
    "flipped triangle": (flip, "triangle at .* is flipped"),
    "missing triangle": (lambda o: shorten(o, o.primitives[0]["indices"], 3), "is missing"),
    "triangle twice": (lambda o: assign(o.triangles(), 7, o.triangles()[8]), "triangle at"),
    "extra triangles": (repeat_a_chunk, "not in the source"),
    "swapped joint": (swap_joints, "joint or weight"),
    "shifted weight": (shift_weight, "posed position"),
    "moved UV": (lambda o: add(o.attribute("TEXCOORD_0"), (9, 0), 9), "TEXCOORD_0"),
    "morph target": (lambda o: add(target(o), (9, 0), 40), "morph target"),
    "material": (lambda o: assign(o.primitives[0], "material", 1), '"material":1'),
    "missing line": (lambda o: shorten(o, o.primitives[3]["indices"], 2), "line at .* missing"),
    "missing point": (
        lambda o: shorten(o, o.primitives[4]["attributes"]["POSITION"], 1),
        "point at .* missing",
    ),
    "missing primitive": (lambda o: o.json["meshes"][3]["primitives"].pop(), "is missing"),
    "inverse bind matrix": (lambda o: add(binds(o), (1, 12), 0.01), "inverse bind matrices"),
    "all inverse bind matrices": (
        lambda o: add(binds(o), (..., 12), 0.01),
        "inverse bind matrices",
    ),
    "moved instance": (lambda o: add(o.array(instances(o)["TRANSLATION"]), 1, 0.01), "instances"),
    "instances lost": (lambda o: o.json["nodes"][4].pop("extensions"), "/nodes/4/extensions"),
    "decode": (lambda o: add(o.json["nodes"][6]["translation"], 0, 0.002), "position"),
    "node": (lambda o: assign(o.json["nodes"][3], "scale", [2, 2, 3]), "/nodes/3/scale/2 was 2"),
    "keyframe": (lambda o: add(keyframes(o), 1, 0.1), "accessor"),
}
OTHER = {
    "turned normal": (lambda o: assign(o.attribute("NORMAL"), 9, (0, 127, 0)), "NORMAL"),
    "tangent sign": (lambda o: assign(o.attribute("TANGENT"), (9, 3), -127), "TANGENT sign"),
    "colour": (lambda o: assign(o.attribute("COLOR_0"), 9, 0), "COLOR_0"),
    "custom attribute": (lambda o: add(o.attribute("_ID"), 9, 1), "_ID"),
    "attribute lost": (lambda o: o.primitives[0]["attributes"].pop("COLOR_0"), "source has"),
    "blended order": (reorder_blended, "out of order"),
    "index": (lambda o: assign(o.triangles(), 0, 999), "out of range"),
    "extras": (lambda o: o.json["nodes"][3].pop("extras"), "/nodes/3/extras .* absent"),
    "extra node": (lambda o: o.json["nodes"].append({}), "/nodes/6"),
    "image": (lambda o: assign(o.view(o.json["images"][0]["bufferView"]), 40, 7), "image 0"),
}


def test_the_undamaged_output_passes(output_of):
    output_of(everything()).verify()


@pytest.mark.parametrize("name", VISIBLE | OTHER)
def test_damage_is_found_and_named(output_of, name):
    damage, message = (VISIBLE | OTHER)[name]
    output = output_of(everything())
    damage(output)
    with pytest.raises(AssetError, match=message):
        output.verify()


def test_the_independent_comparison_finds_all_visible_damage_too(output_of, tmp_path):
    pairs = {}
    for name, (damage, _) in {**VISIBLE, "none": (id, "")}.items():
        output, source = output_of(everything()), everything().save(tmp_path / f"{name}.glb")
        damage(output)
        pairs[source] = tmp_path / f"{name}.out.glb"
        pairs[source].write_bytes(output.content())
    found = posed_differences(pairs)
    assert found.keys() == {str(tmp_path / f"{name}.glb") for name in VISIBLE}
    assert not any("unreadable" in difference for difference in found.values())


def test_a_small_mesh_is_held_to_its_own_size(model, output_of):
    model.place(model.primitive(*grid(6, 6, size=0.01)))
    output = output_of(model)
    add(output.attribute("POSITION"), (9, 1), 20)  # 0.02 mm
    with pytest.raises(AssetError, match="position"):
        output.verify()


def test_the_tolerance_is_in_world_space_at_the_largest_animated_scale(model, output_of):
    node = model.place(model.primitive(*grid(6, 6)))
    model.animate(node, "scale", [(1, 1, 1), (500, 500, 500)])
    output = output_of(model, position_tolerance=0.5)
    output.verify()
    output.settings = SMALL
    with pytest.raises(AssetError, match="position"):
        output.verify()


def test_without_quantization_nothing_may_move(model, output_of):
    model.place(model.primitive(*grid(6, 6)))
    output = output_of(model, quantize=False)
    add(output.attribute("POSITION"), (9, 1), 1e-6)
    with pytest.raises(AssetError, match="position"):
        output.verify()


def test_a_chunk_over_the_cap_is_refused(model, output_of):
    model.place(model.primitive(*grid(6, 6)))
    output = output_of(model)
    output.settings = SMALL | {"max_vertices": 30}
    with pytest.raises(AssetError, match="max_vertices"):
        output.verify()


def test_a_large_mesh_turned_inside_out_is_refused(model, output_of):
    model.place(model.primitive(*grid(120, 120)))
    output = output_of(model)
    output.triangles()[:] = output.triangles()[:, ::-1]
    with pytest.raises(AssetError, match="flipped"):
        output.verify()


@pytest.mark.parametrize("apart", [False, True], ids=["two materials", "two meshes"])
def test_a_crack_is_found_though_each_side_is_within_tolerance(model, output_of, apart):
    points, triangles = grid(6, 6)
    halves = [model.primitive(points, triangles[side::2]) for side in (0, 1)]
    halves[1]["material"] = model.add("materials")
    for primitives in [halves[:1], halves[1:]] if apart else [halves]:
        model.place(*primitives)
    output = output_of(model, position_grid=1e-4)
    output.verify()
    add(output.attribute("POSITION"), (9, 1), 1)
    with pytest.raises(AssetError, match="crack"):
        output.verify()
