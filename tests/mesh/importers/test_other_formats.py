import numpy as np
import pytest

from assetkiln.errors import AssetError
from support.formats import write_3mf


def test_off_keeps_concave_faces_and_their_colours(read):
    text = "# dart\nOFF 4 1 0\n0 0 0\n2 1 0\n4 0 0\n2 4 0\n4 0 1 2 3 255 0 0\n"
    model = read("a.off", text)
    assert model.areas()[:, 2].tolist() == [3, 3]
    assert (model.corners("COLOR_0") == (1, 0, 0)).all()


def test_off_vertex_attributes_follow_the_header(read):
    rows = "".join(f"{x} {y} 0  1 0 0  0 1 0 1  {x} {y}\n" for x, y in ((0, 0), (1, 0), (1, 1)))
    model = read("a.off", f"STCNOFF\n3 1 3\n{rows}3 0 1 2\n")
    assert (model.corners("NORMAL") == (1, 0, 0)).all()
    assert (model.corners("COLOR_0") == (0, 1, 0)).all()
    assert model.corners("TEXCOORD_0").tolist() == [[[0, 1], [1, 1], [1, 0]]]


def test_a_short_off_file_fails(read):
    with pytest.raises(AssetError, match="cut short"):
        read("a.off", "OFF\n3 2 0\n0 0 0\n1 0 0\n1 1 0\n3 0 1 2\n")


@pytest.mark.parametrize("separator", [" ", ",", ", ", ";", "\t"])
def test_xyz_columns_are_told_apart(read, separator):
    text = "//X Y Z R G B\n1.5 2 3 255 0 0 0 0 1\n4 5 6 0 255 0 0 -1 0\n".replace(" ", separator)
    model = read("a.xyz", text)
    assert model.corners()[:, 0].tolist() == [[1.5, 2, 3], [4, 5, 6]]
    assert model.corners("COLOR_0")[:, 0].tolist() == [[1, 0, 0], [0, 1, 0]]
    assert model.corners("NORMAL")[:, 0].tolist() == [[0, 0, 1], [0, -1, 0]]


def test_xyz_decimal_commas_are_not_taken_for_columns(read):
    with pytest.raises(AssetError, match="'1,5' is not a finite number"):
        read("a.xyz", "1,5 2,5 3,5\n")


def test_3mf_instances_share_a_mesh_and_stand_upright_in_metres(read, tmp_path):
    points = np.array([[0, 0, 0], [1000, 0, 0], [0, 0, 2000]])
    moved, turned = "1 0 0 0 1 0 0 0 1 0 500 0", "0 1 0 -1 0 0 0 0 1 0 0 0"
    sheared_mirror = "-1 0 0 0 1 0 1 0 1 0 0 0"
    placings = (moved, turned, sheared_mirror)
    write_3mf(tmp_path / "a.3mf", points, np.array([[0, 1, 2]]), placings, "millimeter")
    model = read("a.3mf")
    placed = []
    for node in model.json["nodes"]:
        matrix = np.reshape(node.get("matrix", np.eye(4)), (4, 4))
        corners = model.corners(primitive=node["mesh"])[0] @ matrix[:3, :3] + matrix[3, :3]
        placed.append(corners.round(6).tolist())
    assert len(model.primitives) == 2
    assert sorted(placed) == [
        [[0, 0, -0.5], [1, 0, -0.5], [0, 2, -0.5]],
        [[0, 0, 0], [0, 0, -1], [0, 2, 0]],
        [[2, 2, 0], [-1, 0, 0], [0, 0, 0]],
    ]
