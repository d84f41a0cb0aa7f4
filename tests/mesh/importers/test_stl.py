import numpy as np
import pytest

from assetkiln.errors import AssetError
from assetkiln.mesh.importers import words
from support.formats import write_stl

POINTS = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], np.float32)
TRIANGLES = np.array([[0, 1, 2], [0, 2, 3]])


@pytest.fixture
def square(tmp_path):
    return lambda text: write_stl(tmp_path / "made", POINTS, TRIANGLES, text).read_bytes()


@pytest.mark.parametrize("text", [False, True])
def test_facets_are_welded_and_get_normals_from_their_winding(read, square, text):
    model = read("a.STL", square(text))
    assert (model.corners() == POINTS[TRIANGLES]).all()
    assert model.primitives[0].vertex_count == 4
    assert (model.corners("NORMAL") == (0, 0, 1)).all()
    assert not model.warnings


@pytest.mark.parametrize("block", [10, 100, 10000])
def test_each_solid_is_a_node(read, square, monkeypatch, block):
    monkeypatch.setattr(words, "BLOCK", block)
    second = square(True).replace(b"part", b"lid 2").upper().replace(b"\n", b"\r\n")
    model = read("a.stl", b"\xef\xbb\xbf" + square(True) + second)
    assert [node["name"] for node in model.json["nodes"]] == ["part", "LID 2"]
    assert (model.corners(primitive=1) == POINTS[TRIANGLES]).all()


@pytest.mark.parametrize(
    ("header", "stored", "colors"),
    [
        (b"", [0x8000 | 31 << 10, 0], [[1, 0, 0], [1, 1, 1]]),
        (b"COLOR=\0\xff\0\xff", [31, 0x8000], [[1, 0, 0], [0, 1, 0]]),
    ],
)
def test_facet_colours_are_read_in_both_dialects(read, square, header, stored, colors):
    data = bytearray(header.ljust(80) + square(False)[80:])
    np.frombuffer(data, "<u2", offset=84)[24::25] = stored
    np.testing.assert_allclose(read("a.stl", data).corners("COLOR_0")[:, 0], colors, atol=1e-6)


def test_a_count_that_was_never_filled_in_loses_nothing(read, square):
    model = read("a.stl", square(False)[:80] + bytes(4) + square(False)[84:])
    assert len(model.corners()) == 2
    assert "header says 0 triangles" in model.warnings


@pytest.mark.parametrize(
    ("text", "damage", "cause"),
    [
        (False, lambda data: data[:-1], "promises 2 triangles and the file has room for 1"),
        (False, lambda data: data[:80] + b"\xff" * 4 + data[84:], "promises 4,294,967,295"),
        (True, lambda data: data[:-40], "middle of a facet"),
        (True, lambda data: data.replace(b"vertex", b"vortex", 1), "Facet 1 has 2 vertices"),
        (True, lambda data: b"solid\nendsolid\n", "no vertices"),
    ],
)
def test_a_broken_file_fails_with_the_cause(read, square, text, damage, cause):
    with pytest.raises(AssetError, match=cause):
        read("a.stl", damage(square(text)))
