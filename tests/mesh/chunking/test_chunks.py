import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from assetkiln.errors import AssetError
from assetkiln.mesh.arrays.batch import Batch
from assetkiln.mesh.chunking import chunks
from assetkiln.mesh.quantize.pack import Precision, pack
from assetkiln.mesh.scene import Accessor, Primitive
from assetkiln.mesh.settings import MeshSettings
from assetkiln.parallel import set_threads
from benchmarks import shapes
from support.gltf_cook import TRIANGLE, grid, ids, pose


def counts(result):
    return [len(result.stored(p["attributes"]["POSITION"])) for p in result.primitives]


def exactly(vertices):
    """A mesh that uses just that many vertices."""
    points, triangles = grid(256, vertices // 256 + 2)
    return points[:vertices], triangles[triangles.max(axis=1) < vertices]


@pytest.mark.parametrize(
    ("vertices", "cap", "expected"), [(65535, 65535, 1), (65536, 65535, 2), (40000, 32767, 2)]
)
def test_a_mesh_splits_only_past_the_cap(model, cooked, vertices, cap, expected):
    model.place(model.primitive(*exactly(vertices), _ID=ids(vertices)))
    result = cooked(model, max_vertices=cap, effort="fast")
    assert len(counts(result)) == expected
    assert max(counts(result)) <= cap <= sum(counts(result)) + 1
    for primitive in result.primitives:
        indices = result.indices(primitive)
        assert indices.dtype == np.uint16
        assert indices.max() < 65535
    result.assert_same_surface()


def test_a_higher_cap_keeps_a_mesh_whole_with_32_bit_indices(model, cooked):
    model.place(model.primitive(*exactly(70000), _ID=ids(70000)))
    result = cooked(model, max_vertices=2**31)
    assert counts(result) == [70000]
    assert result.indices(result.primitives[0]).dtype == np.uint32
    result.assert_same_surface()
    with pytest.raises(ValueError, match="only a GLB"):
        MeshSettings(max_vertices=70000, formats=("glb", "kmesh"))


def test_a_soup_that_welds_to_the_cap_is_one_chunk(model, cooked):
    points, triangles = exactly(65535)
    model.place(model.primitive(points[triangles.ravel()]))
    assert counts(cooked(model, effort="fast")) == [65535]


def test_vertices_on_chunk_borders_have_the_same_bits(model, cooked):
    model.place(model.primitive(*grid(300, 300, size=37), _ID=ids(90000)))
    result = cooked(model, effort="fast")
    drawn = pose(result)
    corners = np.concatenate([np.dstack([d["_ID"], d["POSITION"]]).reshape(-1, 4) for d in drawn])
    places = np.empty((90000, 3))
    places[corners[:, 0].astype(int)] = corners[:, 1:]
    assert np.array_equal(places[corners[:, 0].astype(int)], corners[:, 1:])
    assert 0 < result.after("duplicated_vertices") == sum(counts(result)) - 90000 < 900


@pytest.mark.parametrize("disorder", [lambda shape: shapes.shuffled(shape, 1), shapes.soup])
def test_chunks_are_compact_and_full_whatever_the_input_order(model, cooked, disorder):
    shape = disorder(shapes.rock(100_000, seed=1))
    model.place(model.primitive(shape.positions, shape.triangles))
    result = cooked(model, max_vertices=8192, effort="fast")
    assert result.after("duplicated_vertices") < 0.05 * result.after("vertices")
    assert result.after("chunks") <= 8


def test_a_dense_object_in_a_vast_one_is_still_split(model, cooked):
    points, triangles = grid(100, 100, size=0.5)
    points = np.concatenate([points, np.multiply(TRIANGLE, 900, dtype="f4")])
    model.place(model.primitive(points, [*triangles, (10000, 10001, 10002)], _ID=ids(10003)))
    result = cooked(model, max_vertices=2000)
    assert max(counts(result)) <= 2000
    assert len(counts(result)) < 10
    result.assert_same_surface()


def test_a_triangle_goes_only_if_two_corners_are_equal_in_every_attribute(model, cooked):
    normals = [(0, 0, 1)] * 3 + [(1, 0, 0), (0, 0, 1)]  # 3 and 4 are where 0 is, and 4 equals it
    triangles = [(0, 1, 2), (0, 0, 1), (0, 3, 1), (0, 4, 1)]
    model.place(model.primitive([*TRIANGLE, TRIANGLE[0], TRIANGLE[0]], triangles, NORMAL=normals))
    result = cooked(model)
    assert (result.after("triangles"), result.after("vertices")) == (2, 4)
    assert result.record.metrics["degenerate_triangles"].before == 2


def test_a_flat_triangle_that_a_morph_opens_is_kept(model, cooked):
    target = {"POSITION": [(0, 0, 0), (0, 0, 0), (0, 1, 0)]}
    model.place(model.primitive([(0, 0, 0), (1, 0, 0), (0, 0, 0)], targets=[target]))
    assert cooked(model).after("triangles") == 1


def test_vertices_that_differ_only_in_a_late_morph_target_stay_apart(model, cooked):
    targets = [{"POSITION": np.zeros((6, 3))} for _ in range(40)]
    targets[-1]["POSITION"][3] = 1
    model.place(model.primitive(TRIANGLE * 2, targets=targets))
    assert cooked(model).after("vertices") == 4


@pytest.mark.parametrize("cap", [65535, 300])
def test_blended_triangles_keep_their_order(model, cooked, cap):
    points, triangles = grid(30, 30)
    triangles = np.random.default_rng(0).permutation(triangles)
    material = model.add("materials", alphaMode="BLEND")
    model.place(model.primitive(points, triangles, _ID=ids(900), material=material))
    drawn = pose(cooked(model, max_vertices=cap, effort="max", overdraw=True))
    assert np.array_equal(np.concatenate([each["_ID"][:, :, 0] for each in drawn]), triangles)


def test_more_effort_never_gives_a_worse_order(model, cooked):
    shape = shapes.shuffled(shapes.rock(3000, seed=2), 2)
    model.place(model.primitive(shape.positions, shape.triangles))
    fast, normal, best = (
        cooked(model, effort=e).record.metrics["acmr"] for e in ("fast", "normal", "max")
    )
    assert best.after <= min(fast.after, normal.after) <= max(fast.after, normal.after) < 0.85
    assert best.before > 2.5


def test_ordering_for_overdraw_draws_the_outer_shell_first(model, cooked):
    inner, outer = (shapes.rock(2000, seed=3, size=size) for size in (1, 2))
    points = np.concatenate([inner.positions, outer.positions])
    triangles = np.concatenate([inner.triangles, outer.triangles + len(inner.positions)])
    model.place(model.primitive(points, triangles, _ID=ids(len(points))))
    plain, ordered = cooked(model), cooked(model, overdraw=True)
    first = [pose(result)[0]["_ID"][0, 0, 0] for result in (plain, ordered)]
    assert first[0] < len(inner.positions) <= first[1]
    assert ordered.after("acmr") < 1.1 * plain.after("acmr")
    ordered.assert_same_surface()


def test_the_output_is_the_same_on_any_number_of_threads(model, cooked):
    shape = shapes.rock(150_000, seed=4)
    model.place(model.primitive(shape.positions, shape.triangles, NORMAL=shape.normals))
    results = []
    for threads in (1, 4, 0):
        set_threads(threads)
        results.append(cooked(model, max_vertices=9000, effort="fast").record)
    assert results[0] == results[1]


@pytest.mark.parametrize(
    "damage", [lambda order: order[1:], lambda order: np.minimum(order, order.max() - 1)]
)
def test_an_optimizer_that_goes_wrong_fails_the_asset(model, cooked, monkeypatch, damage):
    monkeypatch.setattr(chunks, "order_runs", lambda triangles, *_: damage(triangles))
    model.place(model.primitive(*grid(4, 4)))
    with pytest.raises(AssetError, match="failed its own check"):
        cooked(model)


@given(
    seed=st.integers(0, 2**32),
    corners=st.sampled_from([1, 2, 3]),
    cap=st.integers(3, 40),
    spread=st.sampled_from([1, 3, 50]),
    keep_order=st.booleans(),
)
def test_any_indices_survive_any_cap(seed, corners, cap, spread, keep_order):
    random = np.random.default_rng(seed)
    points = random.integers(0, spread, (random.integers(1, 90), 3)).astype(np.float32)
    indices = random.integers(0, len(points), (random.integers(1, 120), corners), np.uint32)
    streams = pack(Batch([Primitive({"POSITION": Accessor(points)}, indices)]), [Precision()])
    made = chunks.make_chunks(
        streams, indices, MeshSettings(max_vertices=cap), keep_order=keep_order
    )

    def shapes_of(rows):
        listed = [[tuple(point) for point in shape] for shape in points[rows].tolist()]
        return [min(shape[n:] + shape[:n] for n in range(corners)) for shape in listed]

    wanted = [shape for shape in shapes_of(indices) if corners < 3 or len(set(shape)) == 3]
    got = [shape for chunk in made for shape in shapes_of(chunk.vertices[chunk.indices])]
    assert got == wanted if keep_order else sorted(got) == sorted(wanted)
    assert all(len(chunk.vertices) <= cap for chunk in made)
