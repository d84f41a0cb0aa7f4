import struct

import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st

from assetkiln.errors import AssetError
from assetkiln.mesh.importers.ply_records import read_tables

ENCODINGS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}
LETTERS = {"char": "b", "uchar": "B", "short": "h", "ushort": "H", "int": "i", "uint": "I"}
LETTERS |= {"float": "f", "double": "d"}
XYZ = ["float x", "float y", "float z"]
INDICES = "list uchar int vertex_indices"
SQUARE = [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]]
every_encoding = pytest.mark.parametrize("encoding", ENCODINGS)


def ply(encoding, comment="by a test", ending="\n", **tables):
    """Each table is its properties and its records."""
    header, body = ["ply", f"format {encoding} 1.0", f"comment {comment}"], b""
    for name, (properties, records) in tables.items():
        header += [f"element {name} {len(records)}", *(f"property {p}" for p in properties)]
        for record in records:
            letters, values = "", []
            for described, value in zip(properties, record, strict=True):
                *kinds, _ = described.split()
                items = [len(value), *value] if kinds[0] == "list" else [value]
                letters += LETTERS[kinds[-2]] if kinds[0] == "list" else ""
                letters += LETTERS[kinds[-1]] * (len(value) if kinds[0] == "list" else 1)
                values += items
            text = (" ".join(map(str, values)) + ending).encode()
            body += (
                struct.pack(ENCODINGS[encoding] + letters, *values) if "bin" in encoding else text
            )
    return ending.join([*header, "end_header", ""]).encode() + body


@given(st.data(), st.sampled_from(list(ENCODINGS)), st.sampled_from(["\n", "\r\n"]), st.booleans())
def test_any_layout_of_scalars_and_lists_is_read_back(data, encoding, ending, wrapped):
    kind, number = st.sampled_from(list(LETTERS)), st.integers(0, 127)
    listed = st.tuples(st.just("list"), st.sampled_from(["uchar", "short", "uint"]), kind)
    tables = {}
    for name in ("a", "b"):
        kinds = data.draw(st.lists(st.tuples(kind) | listed, min_size=1, max_size=4))
        record = st.tuples(*(st.lists(number, max_size=3) if k[1:] else number for k in kinds))
        properties = [" ".join([*each, f"p{i}"]) for i, each in enumerate(kinds)]
        tables[name] = properties, data.draw(st.lists(record, min_size=1, max_size=5))
    content = ply(encoding, ending=ending, **tables)
    if wrapped and encoding == "ascii":
        head, mark, body = content.partition(b"end_header")
        content = head + mark + b"\n" + b" ".join(body.split())

    found, _ = read_tables(memoryview(content), pytest.fail)
    for table, (_, records) in zip(found, tables.values(), strict=True):
        for field, column in zip(table.fields, zip(*records, strict=True), strict=True):
            assert field.values.tolist() == np.hstack(column).tolist()
            assert field.length is None or field.sizes.tolist() == list(map(len, column))


@every_encoding
def test_mixed_polygons_keep_their_vertices_attributes(read, encoding):
    properties = [*XYZ, "float s", "float t", *(f"uchar {c}" for c in ("red", "green", "blue"))]
    vertices = [[*point, *point[:2], 255 * point[0], 0, 128] for point in SQUARE]
    faces = [[[0, 1, 2, 3]], [[2, 1, 0]]]
    model = read("a.ply", ply(encoding, vertex=(properties, vertices), face=([INDICES], faces)))
    assert model.areas()[:, 2].tolist() == [0.5, 0.5, -0.5]
    x, y, _ = model.corners().reshape(-1, 3).T
    assert ([x, 1 - y] == model.corners("TEXCOORD_0").reshape(-1, 2).T).all()
    expected = [x, 0 * x, 0 * x + 0.2159]
    np.testing.assert_allclose(model.corners("COLOR_0").reshape(-1, 3).T, expected, atol=1e-4)


@every_encoding
def test_strips_restart_and_keep_their_winding(read, encoding):
    strips = [[[0, 1, 3, 2, -1, 1, 2, 0]], [[3, 0, 2, 1]]]
    content = ply(
        encoding, vertex=(XYZ, SQUARE), tristrips=(["list int int vertex_indices"], strips)
    )
    assert read("a.ply", content).areas()[:, 2].tolist() == [0.5] * 5


@every_encoding
def test_a_point_cloud_keeps_every_point_that_was_seen(read, encoding):
    points = [[*point, 0.5] for point in [*SQUARE, [float("nan")] * 3]]
    model = read(
        "a.ply", ply(encoding, vertex=([*XYZ, "float heat"], points), face=([INDICES], []))
    )
    assert model.corners()[:, 0].tolist() == SQUARE
    assert "not a number were left out: 1" in model.warnings
    assert "'vertex heat'" in model.warnings


def test_edges_are_lines(read):
    edges = (["int vertex1", "int vertex2"], [[0, 2]])
    model = read("a.ply", ply("ascii", vertex=(XYZ, SQUARE), edge=edges))
    assert model.corners().tolist() == [[SQUARE[0], SQUARE[2]]]


@every_encoding
def test_faces_may_carry_uvs_colours_and_a_texture(read, tmp_path, encoding):
    PIL.Image.new("RGB", (4, 4)).save(tmp_path / "scan 1.png")
    properties = [INDICES, "list uchar float texcoord", "int texnumber"]
    properties += ["uchar red", "uchar green", "uchar blue"]
    faces = [[[0, 1, 2], [0, 0, 1, 0, 1, 1], 0, 255, 0, 0], [[0, 2, 3], [], -1, 0, 255, 0]]
    comment = "TextureFile SCAN 1.png"
    model = read("a.ply", ply(encoding, comment, vertex=(XYZ, SQUARE), face=(properties, faces)))
    assert [primitive.properties for primitive in model.primitives] == [{}, {"material": 0}]
    assert model.corners("TEXCOORD_0", 1).tolist() == [[[0, 1], [1, 1], [1, 0]]]
    assert model.corners("COLOR_0", 0).tolist() == [[[0, 1, 0]] * 3]
    assert len(model.scene.images) == 1


def test_text_lines_that_are_too_long_do_not_shift_the_rest(read):
    content = ply("ascii", vertex=(XYZ, SQUARE), face=([INDICES], [[[0, 1, 2]], [[0, 2, 3]]]))
    model = read("a.ply", content.replace(b"3 0 1 2", b"3 0 1 2 9 9"))
    assert model.areas()[:, 2].tolist() == [0.5, 0.5]
    assert "more numbers than the header" in model.warnings


@every_encoding
@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[:-3], "cut short"),
        (lambda data: data.replace(b"vertex 4", b"vertex 400000000000"), "400,000,000,000 of"),
        (lambda data: data.replace(b"float y", b"real y"), "'property real y' is not valid"),
        (lambda data: data.replace(b"float y", b"float w"), "x, y and z"),
        (lambda data: data[4:], "not a PLY file"),
    ],
)
def test_a_broken_file_fails_with_the_cause(read, encoding, damage, cause):
    content = ply(encoding, vertex=(XYZ, SQUARE), face=([INDICES], [[[0, 1, 2]]]))
    with pytest.raises(AssetError, match=cause):
        read("a.ply", damage(content))


def test_a_header_with_lone_returns_leaves_the_first_byte_of_data(read):
    table = (["uchar x", "uchar y", "uchar z"], [[ord("\n"), 1, 2]])
    model = read("a.ply", ply("binary_little_endian", ending="\r", vertex=table))
    assert model.corners().tolist() == [[[10, 1, 2]]]


@pytest.mark.parametrize("white", [255, 65535])
def test_sixteen_bit_colours_may_hold_eight_bits(read, white):
    table = ([*XYZ, "ushort red", "ushort green", "ushort blue"], [[0, 0, 0, white, 0, 0]])
    assert read("a.ply", ply("ascii", vertex=table)).corners("COLOR_0").tolist() == [[[1, 0, 0]]]


@pytest.mark.parametrize("nothing", ["+inf", "-nan", "1.#QNAN", "-1.#IND00"])
def test_points_that_a_scanner_did_not_see_are_left_out(read, nothing):
    model = read("a.ply", ply("ascii", vertex=(XYZ, [[1, 2, 3], [0, nothing, 0]])))
    assert model.corners().tolist() == [[[1, 2, 3]]]
    assert "not a number" in model.warnings
