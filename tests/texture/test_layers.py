import numpy as np
import pytest

from assetkiln.errors import AssetError
from support.textures import Built, decode, encoded, photo

FACES = [photo(8, seed=seed) for seed in range(6)]
PX, NX, PY, NY, PZ, NZ = FACES
_ = np.zeros_like(PX)


def sheet(*rows):
    return np.vstack([np.hstack(row) for row in rows])


def tops(built):
    return [decode(built.dds, n)[0][..., :3] for n in range(built.details["layers"])]


@pytest.mark.parametrize(
    ("image", "options"),
    [
        (sheet(FACES), {}),
        (np.vstack(FACES), {}),
        (sheet([_, PY, _, _], [NX, PZ, PX, NZ], [_, NY, _, _]), {}),
        (sheet([_, PY, _], [NX, PZ, PX], [_, NY, _], [_, NZ[::-1, ::-1], _]), {}),
        (sheet(FACES[:3], FACES[3:]), {"grid": [3, 2]}),
    ],
)
def test_every_layout_gives_the_same_cube(tmp_path, image, options):
    built = Built(tmp_path, image, shape="cube", format="uncompressed", **options)
    assert built.details["shape"] == "cube" and np.array_equal(tops(built), FACES)
    built.verify()


def test_an_array_is_cut_from_a_strip_and_its_layers_never_mix(tmp_path):
    built = Built(tmp_path, sheet([_], [_ + 255], [_]), shape="array")
    assert [decode(built.dds, n)[-1][0, 0, 0] for n in range(3)] == [0, 255, 0]


def test_layers_may_be_files_which_become_dependencies(tmp_path):
    (tmp_path / "b.tga").write_bytes(encoded(np.dstack([NX, _[..., 0] + 255]), "TGA"))
    built = Built(tmp_path, PX, shape="array", layers=["b.tga"], format="uncompressed")
    assert np.array_equal(tops(built), [PX, NX]) and "b.tga" in built.record.inputs


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"shape": "cube"}, "no layout of a cube"),
        ({"shape": "cube", "grid": [2, 2]}, "six square faces"),
        ({"shape": "array"}, "does not divide"),
        ({"shape": "array", "layers": ["b.png"]}, "layers differ"),
    ],
)
def test_an_image_that_does_not_fit_its_shape_is_an_error(tmp_path, options, words):
    (tmp_path / "b.png").write_bytes(encoded(PX))
    with pytest.raises(AssetError, match=words):
        Built(tmp_path, photo(20, 12), **options)
