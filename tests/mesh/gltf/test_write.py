"""Nothing is lost on the way out, and the position decode is right wherever it goes."""

from functools import partial

import numpy as np
import pytest

from support.gltf import PIXEL, Builder
from support.gltf_cook import SMALL, TRIANGLE, Result, grid, ids, validator_errors

TURN = [0, 0.6, 0, 0.8]


@pytest.fixture
def cooked(cooked):
    return partial(cooked, **SMALL)


def patch(model, size=1.0, first_id=0, **more):
    points, triangles = grid(12, 12, size)
    return model.primitive(points + np.float32(size), triangles, _ID=ids(144, first_id), **more)


def character(model):
    """Two meshes on one skin of eight influences. One morphs, and is also placed unskinned."""
    random = np.random.default_rng(0)
    joints = [model.node(root=False, translation=[0, n / 8, 0]) for n in range(8)]
    model.node(children=joints)
    binds = np.tile(np.eye(4), (8, 1, 1))
    binds[:, 3, 1] = -np.arange(8) / 8
    skin = model.add("skins", joints=joints, inverseBindMatrices=model.accessor(binds))
    for joint in joints[::2]:
        model.animate(joint, "rotation", [(0, 0, 0, 1), TURN])
    weights = random.dirichlet(np.ones(8), 144).astype(np.float32)
    sets = {f"WEIGHTS_{n}": weights[:, 4 * n :][:, :4] for n in (0, 1)}
    sets |= {f"JOINTS_{n}": np.tile(np.arange(4, dtype="u1") + 4 * n, (144, 1)) for n in (0, 1)}
    moves = random.uniform(-0.1, 0.1, (2, 144, 3))
    targets = [{"POSITION": each, "NORMAL": each} for each in moves]
    body = patch(model, targets=targets, NORMAL=[(0, 1, 0)] * 144, **sets)
    model.animate(model.place(body, skin=skin), "weights", [0, 0, 1, 0.5])
    model.place(patch(model, 0.6, 144, **sets), skin=skin)
    model.animate(model.node(mesh=0, translation=[50, 0, 0]), "weights", [0, 0, 0.3, 1])


def family(model):
    child = model.place(patch(model, 0.3, 144), root=False, translation=[0, 2, 0])
    parent = model.place(patch(model), children=[child], rotation=TURN, scale=[2, 1, 0.5])
    model.animate(parent, "translation", [(0, 0, 0), (3, 4, 5)])


def crowd(model):
    model.use("EXT_mesh_gpu_instancing")
    arrays = {
        "TRANSLATION": [(0, 0, 0), (90, 0, 0)],
        "ROTATION": [TURN] * 2,
        "SCALE": [(1, 2, 3), (9, 9, 9)],
    }
    for first_id, names in ((0, arrays), (144, ["TRANSLATION"])):
        attributes = {name: model.accessor(arrays[name]) for name in names}
        extensions = {"EXT_mesh_gpu_instancing": {"attributes": attributes}}
        model.place(patch(model, 1, first_id), extensions=extensions, rotation=TURN)


def cloud(model):
    points = grid(12, 12)[0]
    model.place(model.primitive(np.concatenate([points, points]), _ID=ids(288), mode=0))


def wireframe(model):
    points, triangles = grid(12, 12)
    model.place(model.primitive(points, triangles[:, :2], _ID=ids(144), mode=1))


def annotated(model):
    """Every place that a pipeline keeps its own data."""
    model.use("ACME_notes", "KHR_lights_punctual", "KHR_materials_variants")
    table = model.accessor([1.5, 2.5, 3.5], name="table")
    notes = {"accessor": table, "blob": model.view(b"hello")}
    model.json["extensions"] = {
        "ACME_notes": notes,
        "KHR_lights_punctual": {"lights": [{"type": "point"}]},
        "KHR_materials_variants": {"variants": [{"name": "wet"}]},
    }
    model.json["asset"] |= {"copyright": "© us", "extras": [1]}
    material = model.textured_material(name="clay", extensions={"ACME_notes": {"gloss": 3}})
    variants = {"KHR_materials_variants": {"mappings": [{"material": material, "variants": [0]}]}}
    uvs = np.zeros((144, 2))
    primitive = patch(
        model, TEXCOORD_0=uvs, material=material, extras={"a": 1}, extensions=variants
    )
    model.place(primitive, name="Door", extras={"locked": True}, translation=[1, 2, 3])
    model.node(name="socket ✓", extensions={"KHR_lights_punctual": {"light": 0}})
    model.node(camera=model.add("cameras", type="perspective", perspective={"yfov": 1, "znear": 1}))


def flattened(model):
    model.place(model.primitive([(1, 2, 3)] * 3, NORMAL=[(0, 1, 0)] * 3))


def sparse_morph(model):
    moves = np.zeros((144, 3))
    moves[7] = 0.25
    model.place(
        patch(model, targets=[{"POSITION": moves, "NORMAL": moves}], NORMAL=[(0, 1, 0)] * 144)
    )


MODELS = [character, family, crowd, cloud, wireframe, annotated, sparse_morph]


@pytest.mark.parametrize("build", MODELS)
@pytest.mark.parametrize("cap", [65535, 50])
def test_quantized_models_pose_as_their_sources_do(model, cooked, build, cap):
    build(model)
    result = cooked(model, max_vertices=cap)
    assert result.format_of("POSITION")[0] == "uint16x3"
    assert (result.after("chunks") > len(result.json["meshes"])) == (cap == 50)
    result.assert_same_surface()


def test_the_khronos_validator_finds_no_error(tmp_path, cooked):
    for build in [*MODELS, flattened]:
        model = Builder()
        build(model)
        for number, settings in enumerate([{}, {"max_vertices": 50}, {"quantize": False}]):
            (tmp_path / f"{build.__name__}{number}.glb").write_bytes(cooked(model, **settings).data)
    assert validator_errors(sorted(tmp_path.glob("*[0-9].glb"))) == {}


def test_every_chunk_of_a_character_keeps_its_skin_and_targets(model, cooked):
    character(model)
    result = cooked(model, max_vertices=50)
    for primitive in result.json["meshes"][0]["primitives"]:
        assert {"JOINTS_0", "JOINTS_1", "WEIGHTS_0", "WEIGHTS_1"} <= primitive["attributes"].keys()
        assert [set(target) for target in primitive["targets"]] == [{"POSITION", "NORMAL"}] * 2
    assert len(result.json["skins"]) == 1


def test_names_extras_and_extensions_are_all_still_there(model, cooked):
    annotated(model)
    result = cooked(model, max_vertices=50)
    before, after = result.source.json, result.json
    for key in ("extensions", "materials", "cameras", "scenes", "textures"):
        assert after[key] == before[key]
    assert after["asset"].items() >= before["asset"].items()
    assert after["nodes"][1:3] == before["nodes"][1:]
    assert after["nodes"][0] == {
        "name": "Door",
        "extras": {"locked": True},
        "translation": [1, 2, 3],
        "children": [3],
    }
    for key in ("material", "extras", "extensions"):
        assert all(p[key] == result.source.primitives[0][key] for p in result.primitives)
    notes = after["extensions"]["ACME_notes"]
    assert result.values(notes["accessor"]).ravel().tolist() == [1.5, 2.5, 3.5]
    assert result.view(notes["blob"]) == b"hello"
    assert after["images"][0]["mimeType"] == "image/png"
    assert len(result.view(after["images"][0]["bufferView"])) == (len(PIXEL) - 22) * 3 // 4 - 2


def test_an_extension_that_lists_vertices_keeps_their_numbers(model, cooked):
    model.use("CESIUM_primitive_outline")
    outline = {"CESIUM_primitive_outline": {"indices": model.accessor(np.array([5, 17], "u2"))}}
    model.place(patch(model, extensions=outline))
    result = cooked(model)
    (primitive,) = result.primitives
    listed = result.stored(primitive["extensions"]["CESIUM_primitive_outline"]["indices"]).ravel()
    assert result.values(primitive["attributes"]["_ID"])[listed].ravel().tolist() == [5, 17]


def test_meshes_whose_own_units_matter_keep_float_positions(model, cooked):
    model.use("OMI_physics_shape", "KHR_materials_volume")
    glass = model.add("materials", extensions={"KHR_materials_volume": {"thicknessFactor": 0.1}})
    model.place(patch(model, material=glass))
    model.place(patch(model))
    model.json["extensions"] = {"OMI_physics_shape": {"shapes": [{"trimesh": {"mesh": 1}}]}}
    model.add("meshes", primitives=[patch(model)])  # on no node
    result = cooked(model)
    assert result.format_of("POSITION") == ["float32x3"]
    assert result.json["nodes"] == result.source.json["nodes"]


def test_an_animation_pointer_follows_the_morph_weights(model, cooked):
    model.use("KHR_animation_pointer")
    model.animate(model.place(patch(model, targets=[{"POSITION": np.ones((144, 3))}])), "", [0, 1])
    pointer = {"KHR_animation_pointer": {"pointer": "/nodes/0/weights"}}
    model.json["animations"][0]["channels"][0]["target"] = {
        "path": "pointer",
        "extensions": pointer,
    }
    after = cooked(model).json
    target = after["animations"][0]["channels"][0]["target"]
    assert target["extensions"]["KHR_animation_pointer"]["pointer"] == "/nodes/1/weights"
    assert after["nodes"][1]["mesh"] == 0


def test_shared_geometry_is_stored_once(model, cooked):
    shared = patch(model)
    for _ in range(5):
        model.place({**shared, "material": model.add("materials")})
    result = cooked(model)
    assert [primitive["material"] for primitive in result.primitives] == [0, 1, 2, 3, 4]
    assert len({primitive["indices"] for primitive in result.primitives}) == 1
    assert result.after("vertices") == 144


def test_primitives_that_share_a_vertex_buffer_take_only_their_part(model, cooked):
    points, triangles = grid(12, 12)
    shared = {"positions": model.accessor(points), "_ID": model.accessor(ids(144))}
    for part in np.array_split(triangles, 4):
        model.place(model.primitive(indices=part, **shared))
    result = cooked(model)
    assert result.after("vertices") < 200
    result.assert_same_surface()


def test_cooking_an_output_again_moves_nothing(model, cooked, tmp_path):
    character(model)
    (tmp_path / "again.glb").write_bytes(cooked(model).data)
    Result(tmp_path / "again.glb").assert_same_surface(1e-6)


def test_a_file_with_no_geometry_keeps_the_rest(model, cooked):
    model.animate(model.node(name="hip"), "translation", TRIANGLE[:2])
    result = cooked(model)
    assert result.json["nodes"] == [{"name": "hip"}]
    assert result.values(result.json["animations"][0]["samplers"][0]["output"])[1, 0] == 1


def test_a_model_that_needs_a_later_minor_version_still_says_so(model, cooked):
    model.place(model.primitive(TRIANGLE))
    model.json["asset"] = {"version": "2.1", "minVersion": "2.1"}
    assert cooked(model).json["asset"].items() >= model.json["asset"].items()
