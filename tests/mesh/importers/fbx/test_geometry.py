import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from assetkiln.errors import AssetError
from mesh.importers.fbx import posing
from mesh.importers.fbx.writing import QUAD, File, doubles, ints, layer


def only_primitive(read, *shape, layers=()):
    file = File()
    file.model("quad", *shape, layers=layers)
    scene, warnings = read(file)
    ((primitive,),) = scene.meshes
    return {name: a.values for name, a in primitive.attributes.items()}, warnings


def test_every_uv_and_colour_set_is_kept_with_v_down(read):
    uvs, colors = np.array(QUAD)[:, :2], [(1, 0, 0, 1), (0, 0.5, 0, 0.25)]
    layers = [
        layer("UV", uvs),
        layer("UV", uvs / 4, "ByVertice", index=1),
        layer("Color", colors, rows=[0, 0, 1, 1]),
        layer("Color", colors[1], "AllSame", index=1),
    ]
    values, warnings = only_primitive(read, layers=layers)
    assert_array_equal(values["POSITION"], QUAD)
    assert_array_equal(values["TEXCOORD_0"], [(0, 1), (1, 1), (1, 0), (0, 0)])
    assert_array_equal(values["TEXCOORD_1"], [(0, 1), (0.25, 1), (0.25, 0.75), (0, 0.75)])
    assert_array_equal(values["COLOR_0"], np.repeat(colors, 2, axis=0))
    assert_array_equal(values["COLOR_1"], [colors[1]] * 4)
    assert not warnings


def test_only_the_first_colour_set_is_clamped(read):
    layers = [layer("Color", (2, -1, 0.5, 1), "AllSame", index=index) for index in (0, 1)]
    values, _ = only_primitive(read, layers=layers)
    assert values["COLOR_0"][0].tolist() == [1, 0, 0.5, 1]
    assert values["COLOR_1"][0].tolist() == [2, -1, 0.5, 1]
    assert values["_COLOR0"][0].tolist() == [2, -1, 0.5, 1]


def test_a_mirrored_binormal_gives_a_negative_tangent_sign(read):
    layers = [
        layer("Normal", [(0, 0, 1)] * 4),
        layer("UV", np.array(QUAD)[:, :2]),
        layer("Tangent", [(1, 0, 0)] * 4),
        layer("Binormal", [(0, 1, 0), (0, 1, 0), (0, -1, 0), (0, -1, 0)]),
    ]
    values, _ = only_primitive(read, layers=layers)
    assert_array_equal(values["TANGENT"], [(1, 0, 0, sign) for sign in (1, 1, -1, -1)])


@pytest.mark.parametrize(("smooth", "vertices"), [(1, 4), (0, 6)])
def test_missing_normals_follow_the_files_smoothing(read, smooth, vertices):
    roof = [(0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1)], [(0, 1, 2), (0, 3, 1)]
    values, _ = only_primitive(read, *roof, layers=[layer("Smoothing", [smooth] * 2, "ByPolygon")])
    assert len(values["NORMAL"]) == vertices


def test_a_concave_polygon_keeps_its_area(read):
    file = File()
    ell = [(2, 1, 0), (1, 1, 0), (1, 2, 0), (0, 2, 0), (0, 0, 0), (2, 0, 0)]
    file.model("ell", ell, [range(6)])
    a, b, c = posing.corners(read(file)[0]).swapaxes(0, 1)
    assert np.abs(np.cross(b - a, c - a)[:, 2]).sum() / 2 == pytest.approx(3)


def test_polygons_of_one_and_two_corners_are_points_and_lines(read):
    file = File()
    file.model("mixed", QUAD, [(3,), (0, 1, 2), (1, 3)])
    (primitives,) = read(file)[0].meshes
    shapes = [p.attributes["POSITION"].values[p.indices[0]] for p in primitives]
    for shape, expected in zip(shapes, ([0, 1, 2], [1, 3], [3]), strict=True):
        assert_array_equal(shape, np.array(QUAD)[expected])


def test_a_line_curve_becomes_lines(read):
    file = File()
    records = [("Points", doubles(QUAD)), ("PointsIndex", ints([0, 1, ~2, 3, ~0]))]
    file.add("Geometry", "", "Line", file.node("wire", kind="Line"), records)
    ((lines,),) = read(file)[0].meshes
    assert lines.indices.tolist() == [[0, 1], [1, 2], [3, 0]]


def test_unmapped_corners_cost_a_warning(read):
    values, (warning,) = only_primitive(read, layers=[layer("UV", [(1, 1)], rows=[0, 0, -1, 0])])
    assert_array_equal(values["TEXCOORD_0"], [(1, 0), (1, 0), (0, 1), (1, 0)])
    assert "'quad' have no UV" in warning


def test_an_index_out_of_range_fails(read):
    with pytest.raises(AssetError, match="index that is out of range"):
        only_primitive(read, QUAD[:3], [(0, 1, 7)])


@given(st.data())
def test_every_corner_keeps_its_position_uv_and_material(tmp_path_factory, data):
    rng = np.random.default_rng(data.draw(st.integers(0, 2**32)))
    count, materials = data.draw(st.integers(1, 30)), data.draw(st.integers(1, 4))
    points, triangles = rng.random((8, 3)), rng.integers(8, size=(count, 3))
    uvs, slots = rng.integers(2, size=(count, 3, 2)), rng.integers(materials, size=count)
    file = File()
    layers = [layer("UV", uvs), layer("Material", slots, "ByPolygon")]
    node, _ = file.model("soup", points, triangles, layers=layers)
    for slot in range(materials):
        file.material(node, str(slot))
    scene, _ = posing.read(file.save(tmp_path_factory.getbasetemp() / "soup.fbx"))

    assert sum(len(primitive.indices) for primitive in scene.meshes[0]) == count
    for primitive in scene.meshes[0]:
        chosen = slots == int(scene.document["materials"][primitive.properties["material"]]["name"])
        found = {name: a.values[primitive.indices] for name, a in primitive.attributes.items()}
        assert_allclose(found["POSITION"], points[triangles[chosen]], atol=1e-7)
        assert_array_equal(found["TEXCOORD_0"], np.abs(uvs[chosen] - (0, 1)))
