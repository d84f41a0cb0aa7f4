import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from assetkiln.errors import AssetError
from assetkiln.mesh.importers import words
from assetkiln_tasks.in_memory import cook_file
from assetkiln_tasks.steps.mesh import STEP
from support.cooking import cook
from support.gltf import Glb

SQUARE = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\n"
TRIANGLE = [[0, 0, 0], [1, 0, 0], [1, 1, 0]]
# Two faces at a right angle, which share the edge 2-3.
ROOF = SQUARE + "v 1 0 -1\nv 1 1 -1\n{}\nf 1 2 3 4\n{}\nf 2 5 6 3\n"

corner = st.tuples(st.integers(0, 99), st.integers(0, 99), st.integers(0, 99), st.booleans())
step = st.one_of(
    st.sampled_from(["v", "vt", "vn", "usemtl a", "usemtl b"]), st.tuples(corner, corner, corner)
)


@given(st.lists(step, max_size=40), st.integers(1, 200))
def test_corners_get_their_values_by_any_index_in_any_block(read, steps, block):
    tables, expected, material, lines = {"v": [], "vt": [], "vn": []}, {}, "", []
    for each in ["v", "vt", "vn", *steps, ((0, 0, 0, True),) * 3]:
        if each in tables:
            n = len(tables[each])
            row = {"v": [n, n * n, 1], "vt": [n, -n], "vn": np.eye(3)[n % 3].tolist()}[each]
            tables[each].append(row)
            lines.append(" ".join(map(str, [each, *row])))
        elif isinstance(each, str):
            material = each[-1]
            lines.append(each)
        else:
            lines.append("f")
            for *picks, backward in each:
                picks = [(p % len(t), t) for p, t in zip(picks, tables.values(), strict=True)]
                spelled = (str(i - len(table) if backward else i + 1) for i, table in picks)
                lines[-1] += " " + "/".join(spelled)
                v, (s, t), vn = (table[i] for i, table in picks)
                expected.setdefault(material, []).append([*v, s, 1 - t, *vn])

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(words, "BLOCK", block)
        model = read("a.obj", "\n".join(lines))
    found = {}
    for i, primitive in enumerate(model.primitives):
        index = primitive.properties.get("material")
        columns = [model.corners(name, i) for name in ("POSITION", "TEXCOORD_0", "NORMAL")]
        name = "" if index is None else model.json["materials"][index]["name"]
        found[name] = np.concatenate(columns, axis=2).reshape(-1, 8).tolist()
    assert found == expected


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: b"\xfe\xff" + text.encode("utf-16-be"),
        lambda text: text.replace(" ", " \t ").replace("\n", "  \n\n  ").encode(),
        lambda text: text.replace("\n", " # a note\n").encode(),
        lambda text: text.replace("f 1 2", "f 1 \\\r\n 2").encode(),
        lambda text: ("# from C:\\art\\\n" + text).encode(),
        lambda text: text.upper().rstrip().encode(),
        lambda text: text.encode() + bytes(8),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(read, save):
    model = read("Café 1.OBJ", save(SQUARE + "f 1 2 3\np 4\n"))
    assert model.corners().tolist() == [TRIANGLE]
    assert not model.warnings


def test_a_concave_face_is_not_filled_in(read):
    arrow = "v 0 0 0\nv 2 1 0\nv 4 0 0\nv 3 2 0\nv 2 4 0\nv 1 2 0\nf 1 2 3 4 5 6\n"
    areas = read("a.obj", arrow).areas()[:, 2]
    assert areas.min() >= 0
    assert areas.sum() == 6


def test_objects_are_nodes_and_their_groups_are_children(read):
    text = SQUARE + "o cart\ng wheel\nf 1 2 3\ng axle\nf 1 3 4\ng wheel\nf 2 3 4\no rock\nf 1 2 4\n"
    model = read("a.obj", text)
    nodes = model.json["nodes"]
    cart, rock = (nodes[i] for i in model.json["scenes"][0]["nodes"])
    assert (cart["name"], rock["name"]) == ("cart", "rock")
    assert [nodes[i]["name"] for i in cart["children"]] == ["wheel", "axle"]
    assert [len(primitive.indices) for primitive in model.primitives] == [2, 1, 1]


@pytest.mark.parametrize(
    ("first", "second", "settings", "vertices"),
    [
        ("s 1", "", {}, 6),
        ("s 1", "s 2", {}, 8),
        ("s off", "", {"crease_angle": 180}, 8),
        ("", "", {}, 8),
        ("", "", {"crease_angle": 90}, 6),
    ],
)
def test_smoothing_groups_decide_edges_or_else_the_angle(read, first, second, settings, vertices):
    (primitive,) = read("a.obj", ROOF.format(first, second), **settings).primitives
    assert primitive.vertex_count == vertices


def test_normals_are_smooth_from_one_material_to_the_next(read):
    model = read("a.obj", ROOF.format("s 1\nusemtl a", "usemtl b"))
    for part in (0, 1):
        on_ridge = (model.corners(primitive=part)[..., ::2] == (1, 0)).all(axis=2)
        assert np.allclose(model.corners("NORMAL", part)[on_ridge], [0.5**0.5, 0, 0.5**0.5], 1e-3)


def test_only_missing_or_broken_normals_are_generated(read):
    normals = "vn 1 0 0\nvn 0 0 0\nvn -1.#IND00 nan nan\n"
    model = read("a.obj", SQUARE + normals + "f 1//1 2//2 3//3\nf 1 3 4\n")
    assert model.corners("NORMAL").reshape(-1, 3).tolist() == [[1, 0, 0]] + [[0, 0, 1]] * 5


def test_normals_can_be_left_out(read):
    (primitive,) = read("a.obj", SQUARE + "f 1 2 3\n", normals="never").primitives
    assert list(primitive.attributes) == ["POSITION"]


def test_lines_and_points_are_kept(read):
    model = read("a.obj", SQUARE + "f 1 2 3\nl 1 2 3\nl 4 1\np 1 -1\n")
    assert model.corners(primitive=1)[:, :, 0].tolist() == [[0, 1], [1, 1], [0, 0]]
    assert model.corners(primitive=2).tolist() == [[[0, 0, 0]], [[0, 1, 0]]]


def test_vertices_alone_are_a_point_cloud(read):
    model = read("a.obj", SQUARE)
    assert model.corners().shape == (4, 1, 3)
    assert "point cloud" in model.warnings


@pytest.mark.parametrize(
    "vertices",
    [
        "v 0 0 0 1 0 0.50196\nv 1 0 0\nv 1 1 0 0 0 0\n",
        "v 0 0 0 255 0 128\nv 1 0 0\nv 1 1 0 0 0 0\n",
        "v 0 0 0\nv 1 0 0\nv 1 1 0\n#MRGB ffff0080ffffffffff000000\n",
    ],
)
@pytest.mark.parametrize(("coding", "half"), [("srgb", 0.2159), ("linear", 0.502)])
def test_vertex_colours_become_linear(read, vertices, coding, half):
    colors = read("a.obj", vertices + "f 1 2 3\n", source_colors=coding).corners("COLOR_0")
    np.testing.assert_allclose(colors[0], [[1, 0, half], [1, 1, 1], [0, 0, 0]], atol=1e-4)


def test_every_dark_shade_survives_into_the_output(tmp_path):
    (tmp_path / "a.obj").write_text("".join(f"v {n} 0 0 {n} {n} {n}\n" for n in range(256)))
    glb = Glb(cook(STEP, tmp_path / "a.obj").read("a.obj.glb"))
    assert len(np.unique(glb.values(glb.primitives[0]["attributes"]["COLOR_0"])[:, 0])) == 256


def test_units_and_up_axis_are_baked_in(read):
    model = read("a.obj", SQUARE + "vn 0 0 1\nf 1//1 2//1 3//1\n", source_unit="cm", source_up="z")
    np.testing.assert_allclose(model.corners()[0], [[0, 0, 0], [0.01, 0, 0], [0.01, 0, -0.01]])
    assert model.corners("NORMAL")[0, 0].tolist() == [0, 1, 0]
    assert model.areas()[0, 1] > 0


def test_a_surveyed_site_keeps_its_millimetres(read):
    site = np.array(TRIANGLE) * 3.217 + (512345.678, 5412345.123, 250.5)
    model = read("a.obj", "".join(f"v {x:.3f} {y:.3f} {z:.3f}\n" for x, y, z in site) + "f 1 2 3")
    placed = model.corners()[0] + np.array(model.json["nodes"][0]["translation"])
    np.testing.assert_allclose(placed, site, rtol=0, atol=1e-5)


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("f 1/1 2/2 3/3\n", "UVs that the file does not hold"),
        ("vt nan 0\nf 1/1 2/1 3/1\n", "UVs are not numbers"),
        ("f 1 2\nf 1 2 3\n", "fewer than three corners were left out: 1"),
        ("f 1 2 3\ncstype bspline\ncurv 0 1 1 2\n", "Free-form curves"),
        ("f 1 2 3\n", "part of no face or line were left out: 1."),
        ("f 1 2 3\nvc 1 1 1\n", "'vc'"),
    ],
)
def test_what_is_left_out_is_named(read, text, warning):
    model = read("a.obj", SQUARE + text)
    assert warning in model.warnings
    assert model.corners().tolist() == [TRIANGLE]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\x64\x86\x03\0\0\0\0\0.text\0\0\0", "compiler's object file"),
        ("", "no vertices"),
        (SQUARE + "f 1 2 5\n", "not among the file's 4"),
        (SQUARE + "f 1 2 -5\n", "not among the file's 4"),
        (SQUARE + "f 1 2 4294967299\n", "not among the file's 4"),
        (SQUARE + "f 0 1 2\n", "Line 5: '0' is not a corner"),
        (SQUARE + "f 1 2 3\nf 1 3", "middle of a face"),
        (SQUARE + "v 1 2", "Line 5: 'v' should be followed by three numbers"),
        ("v 0,5 1,0 2,0\n", "Line 1: '0,5' is not a finite number"),
        ("v 0 0 1.#QNAN\n", "Line 1: '1.#QNAN'"),
    ],
)
def test_a_broken_file_fails_with_the_cause(read, content, cause):
    with pytest.raises(AssetError, match=cause):
        read("a.obj", content)


def test_a_small_file_that_ends_as_zbrush_does_is_not_taken_for_binary(tmp_path):
    (tmp_path / "a.obj").write_bytes(SQUARE.encode() + b"f 1 2 3 4\n\n\0\n")
    assert cook(STEP, tmp_path / "a.obj").record.metrics["triangles"].after == 2


def test_a_vertex_whose_colour_is_nan_is_unpainted(read):
    model = read("a.obj", "v 0 0 0 1 0 0\nv 1 0 0 nan nan nan\nv 0 1 0 0 0 1\nf 1 2 3\n")
    assert model.corners("COLOR_0").tolist() == [[[1, 0, 0], [1, 1, 1], [0, 0, 1]]]


def test_a_merge_conflict_is_not_read_as_both_sides(tmp_path):
    side = "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n"
    (tmp_path / "a.obj").write_text(f"<<<<<<< HEAD\n{side}=======\n{side}>>>>>>> theirs\n")
    with pytest.raises(AssetError, match="merge conflict"):
        cook_file(tmp_path / "a.obj")
