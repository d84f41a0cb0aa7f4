"""LOD chains, read from the GLB with none of our own code."""

from collections import Counter

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from assetkiln.errors import AssetError
from assetkiln.mesh.detail import lods
from assetkiln.mesh.settings import MeshSettings
from support import kmesh
from support.gltf import Builder, Glb
from support.gltf_cook import Result, grid, validator_errors


def corners(glb, mesh, name="POSITION"):
    """(triangles, 3, components), as stored."""
    primitives = glb.json["meshes"][mesh]["primitives"]
    return np.concatenate([glb.values(p["attributes"][name])[glb.indices(p)] for p in primitives])


def open_edges(glb, mesh):
    points = [list(map(tuple, triangle)) for triangle in corners(glb, mesh).tolist()]
    edges = Counter((t[i - 1], t[i]) for t in points for i in range(3))
    return {edge for edge, count in edges.items() if count > edges[edge[::-1]]}


def ball_model(side=40, **node):
    model = Builder()
    points, triangles, attributes = kmesh.ball(side)
    model.place(model.primitive(points, triangles, **attributes), **node)
    return model


def flat(side):
    points, triangles = grid(side, side)
    return points * (1, 0, 1), triangles


def test_each_level_reaches_its_ratio_over_the_same_vertices(cooked):
    result = cooked(ball_model(), lods=[0.5, 0.25], max_vertices=500)
    full, *levels = result.json["meshes"]
    counts = [len(corners(result, mesh)) for mesh in range(3)]
    assert np.allclose(np.divide(counts, counts[0]), [1, 0.5, 0.25], atol=0.005)
    for level in levels:
        assert [p["attributes"] for p in level["primitives"]] == [
            p["attributes"] for p in full["primitives"]
        ]
    (described,) = result.record.details["lods"]
    assert described["triangles"] == counts
    assert np.allclose(described["errors"][1:], [m["extras"]["lod"]["error"] for m in levels], 1e-3)


def sag(glb, mesh):
    """How far the middle of a triangle of the unit ball is from its surface, at worst."""
    node = next(node for node in glb.json["nodes"] if node.get("mesh") == mesh)
    middles = corners(glb, mesh).mean(axis=1) * node["scale"] + node["translation"]
    return 1 - np.linalg.norm(middles, axis=1).min()


def test_the_recorded_error_is_near_the_real_one(cooked):
    result = cooked(ball_model(80), lods=[0.4, 0.1], positions="packed")
    for mesh, error in list(enumerate(result.record.details["lods"][0]["errors"]))[1:]:
        assert 0.5 < error / sag(result, mesh) < 4


def test_errors_are_in_world_metres(cooked):
    near, far = (cooked(ball_model(scale=[s] * 3), lod_errors=[0.02, 0.1]) for s in (1, 4))
    for result, scale in ((near, 1), (far, 4)):
        _, first, second = result.record.details["lods"][0]["errors"]
        assert first * scale <= 0.02 < second * scale <= 0.1
    assert len(corners(near, 2)) < len(corners(far, 2)) < len(corners(far, 0))


def test_an_error_limit_stops_a_ratio(cooked):
    result = cooked(ball_model(), lods=[0.05], lod_errors=[0.01])
    assert len(corners(result, 1)) > 0.2 * len(corners(result, 0))


@given(st.integers(30, 400), st.integers(1, 5), st.sampled_from([300, 10**6]), st.floats(0.05, 0.7))
@settings(max_examples=15, derandomize=True, deadline=None)
def test_no_crack_opens_between_chunks_or_materials(tmp_path_factory, cap, materials, batch, ratio):
    model = Builder()
    points, triangles, attributes = kmesh.ball(24)
    patches = (points[triangles[:, 0]] @ (3, 2, 1)).astype(int) % materials
    parts = [triangles[patches == patch] for patch in np.unique(patches)]
    model.place(
        *(model.primitive(points, p, material=model.add("materials"), **attributes) for p in parts)
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lods, "_BATCH", batch)
        result = Result(
            model.save(tmp_path_factory.mktemp("m") / "m.glb"), lods=[ratio], max_vertices=cap
        )
    assert len(corners(result, 1)) < len(corners(result, 0))
    assert open_edges(result, 1) == open_edges(result, 0)


def test_free_borders_simplify_further_and_advice_says_so(tmp_path, model):
    model.place(model.primitive(*flat(40)))
    locked, free = (
        kmesh.Built(model, tmp_path, lods=[0.01], lod_borders=b) for b in ("locked", "free")
    )
    assert (
        free.tables["levels"]["triangle_count"][1]
        <= 31
        < locked.tables["levels"]["triangle_count"][1]
    )
    assert "lod_borders" in locked.said("advice")
    assert not free.said("advice")
    free.verify()


@pytest.mark.parametrize("name", ["COLOR_0", "TEXCOORD_0", "NORMAL", "WEIGHTS_0", "morph"])
def test_triangles_stay_where_an_attribute_changes(cooked, model, name):
    """On a plane, shape gives the simplifier no reason to prefer any triangle."""
    points, triangles = flat(50)
    step = np.clip((points[:, :1] - 0.5) * 20, -1, 1) * (1 + np.sin(40 * points[:, 2:])) / 4 + 0.5
    zero = 0 * step
    more = {
        "COLOR_0": {name: step.repeat(3, axis=1)},
        "TEXCOORD_0": {name: np.hstack([step, zero])},
        "NORMAL": {name: np.hstack([np.sin(step), np.cos(step), zero])},
        "WEIGHTS_0": {
            name: np.hstack([step, 1 - step, zero, zero]),
            "JOINTS_0": np.tile(np.uint8([0, 1, 0, 0]), (len(step), 1)),
        },
        "morph": {"targets": [{"POSITION": np.hstack([zero, step / 10, zero])}]},
    }[name]
    model.place(model.primitive(points, triangles, _STEP=step, **more))
    aware = cooked(model, lods=[0.15], quantize=False)
    bare = Builder()
    bare.place(bare.primitive(points, triangles, _STEP=step))
    blind = cooked(bare, lods=[0.15], quantize=False)

    def miss(glb):
        """Between the value that a triangle interpolates at its middle, and the true one."""
        at, values = corners(glb, 1), corners(glb, 1, "_STEP")[:, :, 0].mean(axis=1)
        x, _, z = at.mean(axis=1).T
        truth = np.clip((x - 0.5) * 20, -1, 1) * (1 + np.sin(40 * z)) / 4 + 0.5
        areas = np.linalg.norm(np.cross(at[:, 1] - at[:, 0], at[:, 2] - at[:, 0]), axis=1)
        return np.average(np.abs(values - truth), weights=areas)

    assert miss(aware) < miss(blind) / 2


def test_a_faceted_mesh_simplifies_and_its_normals_still_fit(cooked, model):
    points, triangles, _ = kmesh.ball(30)
    a, b, c = points[triangles.T]
    faces = np.cross(b - a, c - a)
    faces /= np.linalg.norm(faces, axis=1, keepdims=True)
    model.place(model.primitive(points[triangles.ravel()], NORMAL=faces.repeat(3, axis=0)))
    result = cooked(model, lods=[0.3])
    a, b, c = corners(result, 1).transpose(1, 0, 2)
    assert len(a) <= 0.31 * len(triangles)
    faces = np.cross(b - a, c - a)
    faces /= np.linalg.norm(faces, axis=1, keepdims=True)
    assert np.median((corners(result, 1, "NORMAL") * faces[:, None]).sum(axis=2)) > 0.99
    assert open_edges(result, 1) == open_edges(result, 0)


def drawn(glb):
    """What a viewer that ignores extensions reaches from the scene."""
    waiting = list(glb.json["scenes"][0]["nodes"])
    for node in (glb.json["nodes"][index] for index in waiting):
        waiting += node.get("children", [])
        if "mesh" in node:
            yield node["mesh"], corners(glb, node["mesh"]).tolist() if node["mesh"] != 1 else None


@pytest.mark.parametrize("quantize", [True, False])
def test_a_plain_viewer_draws_the_same_and_the_file_is_valid(tmp_path, quantize):
    model = kmesh.full_model()
    model.animate(3, "weights", np.float32([0, 0, 1, 1]))
    points, triangles, _ = kmesh.ball(12)
    lid = model.node(root=False, name="lid")
    model.place(model.primitive(points, triangles), name="jar", children=[lid])
    model.animate(
        model.place(model.primitive(points, triangles)), "translation", [(0, 0, 0), (1, 0, 0)]
    )
    options = {"formats": ["glb", "kmesh"], "quantize": quantize}
    plain = Glb(kmesh.Built(model, tmp_path, **options).cooked.read("model.glb"))
    built = kmesh.Built(model, tmp_path, lods=[0.5, 0.25], **options)
    built.verify()
    glb = Glb(built.cooked.read("model.glb"))

    assert sorted(drawn(glb), key=str) == sorted(drawn(plain), key=str)
    assert "MSFT_lod" not in glb.json.get("extensionsRequired", ())
    (tmp_path / "lods.glb").write_bytes(glb.data)
    assert not validator_errors([tmp_path / "lods.glb"])

    nodes = glb.json["nodes"]
    chains = {
        n: node["extensions"]["MSFT_lod"]["ids"]
        for n, node in enumerate(nodes)
        if node.get("mesh", 9) < 4
    }
    assert [len(ids) for ids in chains.values()] == [2] * 4
    assert not any("children" in nodes[index] for index in chains)
    for animation in glb.json["animations"]:
        first, *others = (channel["target"]["node"] for channel in animation["channels"])
        assert others == chains.get(first, [])


def test_a_mesh_that_cannot_be_simplified_adds_nothing_to_a_glb(cooked, model):
    model.place(model.primitive(*grid(2, 2)))
    assert cooked(model, lods=[0.5]).data == cooked(model).data


def test_verify_notices_a_crack(tmp_path):
    built = kmesh.Built(ball_model(), tmp_path, lods=[0.5])

    def tear(tables):
        tables["draws"]["index_count"][1] -= 300  # more than the flat triangles at a pole

    with pytest.raises(AssetError, match="LOD 1 of mesh 0 has a crack"):
        built.verify(built.edited(tear))


@pytest.mark.parametrize(
    "table",
    [{"lods": [0.25, 0.5]}, {"lods": [1.5]}, {"lod_errors": [1, 0.1]}, {"meshlet_triangles": 126}],
)
def test_bad_settings_are_refused(table):
    with pytest.raises(msgspec.ValidationError):
        msgspec.convert(table, MeshSettings)


def test_advice_names_the_error_when_that_is_what_stopped_a_lod(model, cooked):
    points, triangles, _ = kmesh.ball(24)
    model.place(model.primitive(points, triangles, [{"POSITION": points * 300}]))
    (advice,) = cooked(model, lods=[0.1], lod_borders="free").record.diagnostics
    assert "a quarter of its size" in advice.message and "lod_borders" not in advice.message
