"""`mesh.merge` draws the same triangles, the same way round, in fewer draws."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from assetkiln.errors import AssetError
from assetkiln.mesh.merging import bake, pieces
from support import cooking
from support.gltf import Builder
from support.gltf_cook import Result, grid, ids, matrix_of, pose, validator_errors

INSTANCING = "EXT_mesh_gpu_instancing"


def patch(model, seed, side=3, **more):
    """A primitive like no other. Its normals are those of its first triangle."""
    points, triangles = grid(side, side, seed=seed)
    normal = np.cross(*(points[triangles[0, 1:]] - points[triangles[0, 0]]))
    normals = np.tile(normal / np.linalg.norm(normal), (len(points), 1))
    return model.primitive(
        points, triangles, NORMAL=normals, _ID=ids(len(points), 1000 * seed), **more
    )


def names(result):
    return {node["name"] for node in result.json["nodes"] if "name" in node}


def draws(result):
    return result.after("scene_draws")


def facing(glb):
    """For each primitive drawn, whether its first triangle's front is where its normals point."""
    found = []
    for node in glb.json["nodes"]:
        for primitive in glb.json["meshes"][node["mesh"]]["primitives"] if "mesh" in node else ():
            corners = glb.indices(primitive)
            a, b, c = glb.values(primitive["attributes"]["POSITION"])[corners].transpose(1, 0, 2)
            normals = glb.values(primitive["attributes"]["NORMAL"])[corners[:, 0]]
            is_first = (
                np.sort(glb.values(primitive["attributes"]["_ID"])[corners, 0] % 1000) == (0, 1, 3)
            ).all(1)
            sides = np.cross(b - a, c - a)[is_first]
            found += list((sides * normals[is_first]).sum(1) / np.linalg.norm(sides, axis=1))
    return np.array(found)


@given(
    seed=st.integers(0, 2**32),
    instancing=st.booleans(),
    positions=st.sampled_from(["exact", "packed"]),
)
def test_any_scene_draws_what_it_did(tmp_path_factory, seed, instancing, positions):
    rng, model = np.random.default_rng(seed), Builder()
    materials = [
        model.add("materials", name=n, alphaMode=m)
        for n, m in zip("abc", ["OPAQUE", "OPAQUE", "BLEND"], strict=True)
    ]
    for mesh in range(4):
        own = [
            patch(
                model,
                2 * mesh + n,
                rng.choice([3, 3, 6]) if n else 3,
                material=int(rng.choice(materials)),
            )
            for n in range(2)
        ]
        model.add("meshes", primitives=own)
    for index in range(rng.integers(2, 16)):
        turn = rng.normal(size=4)
        node = {
            "name": f"node{index}",
            "translation": rng.normal(0, 3, 3).tolist(),
            "rotation": (turn / np.linalg.norm(turn)).tolist(),
            "scale": rng.choice([1, 1, 1, 1, -1, 2], 3).tolist(),
        }
        node |= {"mesh": int(rng.integers(4))} if index == 0 or rng.random() < 0.8 else {}
        node |= {"extras": {"health": 3}} if rng.random() < 0.1 else {}
        is_root = index == 0 or rng.random() < 0.5
        model.node(root=is_root, **node)
        if not is_root:
            model.json["nodes"][rng.integers(index)].setdefault("children", []).append(index)
        if rng.random() < 0.1:
            model.animate(index, "translation", rng.normal(0, 3, (2, 3)))
    path = model.save(tmp_path_factory.getbasetemp() / "scene.glb")
    result = Result(path, merge=True, instancing=instancing, positions=positions)
    result.verify()

    result.assert_same_surface(0.00101 if positions == "packed" else 1e-4)
    assert (facing(result) > 0.99).all()
    assert draws(result) <= result.record.metrics["scene_draws"].before
    assert instancing or INSTANCING not in result.json.get("extensionsUsed", ())
    moved = {
        c["target"]["node"] for clip in model.json.get("animations", ()) for c in clip["channels"]
    }
    assert names(result) >= {
        n["name"] for i, n in enumerate(model.json["nodes"]) if "extras" in n or i in moved
    }


def test_near_meshes_share_a_draw_and_what_a_game_needs_survives(model, cooked, tmp_path):
    materials = [model.add("materials", name=name) for name in ("stone", "stone.001", "glow")]
    for n in range(6):
        model.place(
            patch(model, n, material=materials[n % 2]), name=f"wall{n}", translation=[n, 0, 0]
        )
    model.place(patch(model, 6, material=2), name="lamp")
    model.place(patch(model, 7, material=0), name="Door [front]")
    model.place(patch(model, 8, material=0), name="chest", extras={"gold": 5})
    model.animate(
        model.place(patch(model, 9, material=0), name="lift"), "scale", [(1, 1, 1), (2, 2, 2)]
    )
    model.node(name="spawn", translation=[1, 2, 3])
    result = cooked(model, merge=True, merge_keep=["door [*", "glow"])
    assert names(result) == {"lamp", "Door [front]", "chest", "lift", "spawn"}
    assert draws(result) == 5
    result.assert_same_surface(1e-6)
    (tmp_path / "out.glb").write_bytes(result.data)
    assert not validator_errors([tmp_path / "out.glb"])
    assert draws(cooked(model)) == 10


@pytest.mark.parametrize("ground", [False, True])
def test_what_is_far_apart_can_still_be_culled(model, cooked, ground):
    for n in range(8):
        model.place(patch(model, n), translation=[n + 900 * (n % 2), 0, 0])
    if ground:
        model.place(patch(model, 9, material=model.add("materials")), scale=[1500] * 3)
    assert draws(cooked(model, merge=True)) == 2 + ground


def test_merge_size_and_the_vertex_cap_divide_a_street_into_blocks(model, cooked):
    for n in np.random.default_rng(0).permutation(40).tolist():
        model.place(patch(model, n), translation=[2 * n, 0, 0])
    assert draws(cooked(model, merge=True)) == 1
    for settings in ({"merge_size": 20}, {"max_vertices": 90}):
        result = cooked(model, merge=True, **settings)
        assert draws(result) == 4
        assert all(np.ptp(drawn["POSITION"][..., 0]) < 20 for drawn in pose(result))


def test_repeats_become_instances_and_mirrored_ones_get_a_mirrored_node(model, cooked, tmp_path):
    for n in range(20):  # each has its own copy of the mesh, as some exporters write them
        model.place(patch(model, 0), translation=[n, 0, 0], scale=[1, 1, -1 if n < 5 else 1])
    result = cooked(model, merge=True)
    assert (draws(result), result.after("vertices")) == (2, 9)
    assert INSTANCING in result.json["extensionsRequired"]
    found = {}
    for node in result.json["nodes"]:
        attributes = node["extensions"][INSTANCING]["attributes"]
        assert "SCALE" not in attributes
        found[round(np.linalg.det(matrix_of(node)))] = len(result.values(attributes["TRANSLATION"]))
    assert found == {-1: 5, 1: 15}
    result.assert_same_surface(1e-5)
    (tmp_path / "out.glb").write_bytes(result.data)
    assert not validator_errors([tmp_path / "out.glb"])


def test_a_few_copies_are_baked_where_that_saves_a_draw_and_many_are_not(model, cooked):
    model.place(patch(model, 0, side=40))
    for seed, copies in ((1, 3), (2, 30)):
        for n in range(copies):
            model.place(patch(model, seed, side=5), translation=[n / 10, seed, 0])
    result = cooked(model, merge=True)
    assert (draws(result), result.after("vertices")) == (2, 1600 + 3 * 25 + 25)
    result.verify()


def test_copies_are_not_baked_beside_a_mesh_that_has_no_room_for_them(model, cooked):
    model.place(patch(model, 0, side=40))
    for n in range(3):
        model.place(patch(model, 1, side=5), translation=[n / 10, 1, 0])
    result = cooked(model, merge=True, max_vertices=1610)
    assert (draws(result), result.after("vertices")) == (2, 1600 + 25)


def test_instances_of_a_huge_mesh_keep_their_exact_places(model, cooked):
    model.place(model.primitive(*grid(14, 14, 3000)))
    for n in range(3):
        model.node(mesh=0, translation=[0.1 + n * 0.37, 0.3, 0.7])
    result = cooked(model, merge=True)
    assert draws(result) == 1
    result.verify()


@pytest.mark.filterwarnings("error")
def test_a_custom_attribute_may_hold_nan(model, cooked):
    for seed in range(2):
        model.place(patch(model, seed, _HEAT=np.full((9, 1), np.nan)))
    result = cooked(model, merge=True, compress=True)
    assert draws(result) == 1
    result.verify()


def test_vertices_that_will_be_welded_do_not_count_against_the_cap(model, cooked):
    for n in range(4):
        points, triangles = grid(5, 5, seed=n)
        model.place(model.primitive(points[triangles.ravel()]), translation=[n, n, 0])
    result = cooked(model, merge=True, max_vertices=100)
    assert draws(result) == 1
    result.verify()


def test_blended_primitives_stay_on_their_nodes(model, cooked):
    glass = model.add("materials", alphaMode="BLEND")
    for n in range(3):
        model.place(
            patch(model, n),
            patch(model, n + 3, material=glass),
            name=f"pane{n}",
            translation=[0, n, 0],
        )
    result = cooked(model, merge=True)
    assert (draws(result), names(result)) == (4, {"pane0", "pane1", "pane2"})


def test_a_far_scene_keeps_its_precision(model, cooked):
    for n in range(3):
        model.place(patch(model, n), translation=[512345.678 + n, 0, 5432109.876])
    result = cooked(model, merge=True)
    assert draws(result) == 1
    result.assert_same_surface(1e-4)


def test_skins_pointers_and_scenes_follow_the_new_numbers(model, cooked):
    for n in range(4):
        model.place(patch(model, n))
    model.add("scenes", nodes=[model.json["scenes"][0]["nodes"].pop() for _ in range(2)])
    joint = model.node(name="joint")
    weights = {"JOINTS_0": np.zeros((9, 4), "u1"), "WEIGHTS_0": np.eye(4)[[0] * 9]}
    model.place(patch(model, 5, **weights), skin=model.add("skins", joints=[joint]))
    model.animate(joint, "scale", [(1, 1, 1), (2, 2, 2)])
    pointer = {"KHR_animation_pointer": {"pointer": f"/nodes/{joint}/scale"}}
    model.json["animations"][0]["channels"][0]["target"] = {
        "path": "pointer",
        "extensions": pointer,
    }
    model.use("KHR_animation_pointer")
    result = cooked(model, merge=True, formats=["glb", "kmesh"])
    result.verify()
    assert (draws(result), result.json["nodes"][0]["name"], result.json["skins"][0]["joints"]) == (
        3,
        "joint",
        [0],
    )
    assert b'"/nodes/0/scale"' in result.data


def test_no_node_is_renumbered_where_an_unknown_extension_may_name_one(model, cooked):
    for n in range(4):
        model.place(patch(model, n), name=f"wall{n}")
    model.use("X_portal")
    model.json["extensions"] = {"X_portal": {"node": 2}}
    result = cooked(model, merge=True)
    result.verify()
    assert [node.get("name") for node in result.json["nodes"] if "mesh" in node] == ["wall2", None]
    assert result.json["nodes"][2]["name"] == "wall2"


@pytest.mark.parametrize(
    ("owner", "name", "fault", "message"),
    [
        (bake, "determinants", lambda matrices: np.ones(len(matrices)), "wound the other way"),
        (bake, "quaternions_of", lambda matrices: np.eye(4)[[3] * len(matrices)], "has moved"),
        (pieces.Pieces, "_kept_nodes", lambda self: set(), "'chest' is gone"),
        (pieces.Pieces, "_may_move", lambda self, primitive: True, "is blended"),
        (pieces, "look_of", lambda document, material: b"", "another material"),
    ],
)
def test_verify_catches_a_merge_that_oversteps(
    model, cooked, monkeypatch, owner, name, fault, message
):
    from assetkiln.mesh.merging import check  # noqa: F401  # so that it keeps the true `look_of`

    plain, glass, mask = (model.add("materials", alphaMode=m) for m in ("OPAQUE", "BLEND", "MASK"))
    for n, material in enumerate([plain, plain, glass, glass, mask]):
        model.place(patch(model, n, material=material), scale=[1, 1, (-1) ** n])
    model.place(patch(model, 5, material=plain), name="chest", extras={"gold": 5})
    for turn in ([0, 0, 0, 1], [0, 1, 0, 0]):
        model.place(patch(model, 6, side=8), rotation=turn)
    cooked(model, merge=True).verify()
    monkeypatch.setattr(owner, name, fault)
    with pytest.raises(AssetError, match=f"merges meshes went too far: .*{message}"):
        cooked(model, merge=True).verify()


def test_the_command_holds_a_scene_to_a_budget_of_draws(model, tmp_path):
    art = tmp_path / "art"
    art.mkdir()
    for n in range(5):
        model.place(patch(model, n))
    model.save(art / "yard.glb")
    (art / "assetkiln.toml").write_text("[budget]\nscene_draws = 2\n")
    cooking.build(art, tmp_path / "out", code=3)
    (art / "assetkiln.toml").write_text(
        "[budget]\nscene_draws = 2\n[mesh]\nmerge = true\nbundle = true"
    )
    cooking.build(art, tmp_path / "out")
    assert cooking.run("verify", art, "-o", tmp_path / "out").returncode == 0
