import pytest

from assetkiln.errors import AssetError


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


def test_xyz_titles_say_what_the_columns_are(read):
    model = read("a.xyz", "X,Y,Z,Intensity,R,G,B\n1,2,3,900,255,0,0\n")
    assert model.corners("COLOR_0").tolist() == [[[1, 0, 0]]]
    assert "left out" in model.warnings


@pytest.mark.parametrize("text", ["x y z time return class\n1 2 3 9 1 2\n", "1 2 3 -1200 1 2\n"])
def test_xyz_measurements_are_not_taken_for_colours_or_normals(read, text):
    model = read("a.xyz", text)
    assert list(model.primitives[0].attributes) == ["POSITION"]
    assert "left out" in model.warnings


def test_a_build_names_the_models_that_it_cannot_read(studio):
    names = ["a.3ds", "b.3DS", "done.3ds", "old/c.usd", "d.blend"]
    studio.write(dict.fromkeys(names, "") | {"Done.xyz": "1 2 3"}).configure('exclude = ["old/*"]')
    [warning] = studio.build(jobs=1).warnings
    assert warning.startswith("a.3ds (and 1 more) is not built")
