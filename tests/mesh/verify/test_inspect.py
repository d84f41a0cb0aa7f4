import numpy as np
import pytest

from assetkiln_tasks.steps.mesh import STEP
from support import cooking
from support.gltf_cook import TRIANGLE, grid


@pytest.mark.parametrize("lods", [[], [0.5]])
def test_an_output_has_the_figures_that_the_build_reported(model, output_of, tmp_path, lods):
    positions, triangles = grid(30, 30)
    model.place(model.primitive(positions, triangles, TEXCOORD_0=positions[:, ::2] / 2))
    output = output_of(model, max_vertices=200, lods=lods)
    (tmp_path / "out.glb").write_bytes(output.content())
    before, after = (cooking.inspect(STEP, path) for path in (output.source, tmp_path / "out.glb"))
    for name in ("triangles", "vertices", "gpu_bytes", "bytes_per_vertex", "acmr", "atvr"):
        figure = output.record.metrics[name]
        assert (before[name], after[name]) == pytest.approx((figure.before, figure.after), abs=0.01)
    assert after["drawn_triangles"] == after["triangles"]
    assert ("lod_triangles" in after) == bool(lods)
    assert after["attributes"]["POSITION"] == ["float32x3"]
    assert after["most_vertices_in_a_primitive"] <= 200


def test_instances_count_as_drawn_but_are_stored_once(model, tmp_path):
    places = {"attributes": {"TRANSLATION": model.accessor(np.zeros((84, 3)))}}
    model.place(model.primitive(TRIANGLE), extensions={"EXT_mesh_gpu_instancing": places})
    model.node(mesh=0)
    model.place(model.primitive(TRIANGLE, mode=0), model.primitive(TRIANGLE, mode=3))
    figures = cooking.inspect(STEP, model.save(tmp_path / "model.gltf"))
    counts = [figures[name] for name in ("triangles", "drawn_triangles", "lines", "points")]
    assert counts == [1, 85, 2, 3]


def test_a_source_is_shown_without_what_the_build_would_generate(tmp_path):
    (tmp_path / "quad.obj").write_text("v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nf 1 2 3 4\n")
    figures = cooking.inspect(STEP, tmp_path / "quad.obj")
    assert (figures["triangles"], figures["attributes"]) == (2, {"POSITION": ["float32x3"]})
