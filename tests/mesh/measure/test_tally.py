import numpy as np

from support.gltf_cook import Result

FOLD = [(0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1)], [(0, 1, 2), (0, 3, 1)]


def assert_the_source_is_four_bare_vertices(result):
    metrics = result.record.metrics
    assert (metrics["vertices"].before, metrics["vertices"].after) == (4, 6)
    assert metrics["bytes_per_vertex"].before == 12
    assert metrics["gpu_bytes"].before == 4 * 12 + 6 * 2
    assert metrics["acmr"].before == 2
    normal = result.record.details["layouts"][0][1]
    assert (normal["source_format"], normal["source_bytes"]) == ("generated", 0)


def test_normals_generated_for_a_gltf_are_not_counted_as_its_own(model, cooked):
    points, triangles = FOLD
    indices = model.accessor(np.array(triangles, np.uint16).ravel())
    model.place(model.primitive(points) | {"indices": indices})
    assert_the_source_is_four_bare_vertices(cooked(model, normals="always"))


def test_normals_generated_for_an_obj_are_not_counted_as_its_own(tmp_path):
    (tmp_path / "fold.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 2 3\nf 1 4 2\n")
    assert_the_source_is_four_bare_vertices(Result(tmp_path / "fold.obj"))
