"""What a .kmesh holds and leaves out, and how the commands treat it."""

import json
import subprocess
import sys

import numpy as np
import pytest

from assetkiln.errors import AssetError
from assetkiln.mesh.kmesh.format import NONE, ONE_DRAW
from assetkiln.parallel import set_threads
from assetkiln_tasks.cli import main
from assetkiln_tasks.steps.mesh import STEP
from support import cooking, kmesh, needs
from support.gltf import PIXEL
from support.gltf_cook import TRIANGLE, grid


def test_sections_ascend_aligned_and_those_for_the_gpu_are_one_span(full):
    header, directory = full.tables["header"], full.tables["directory"]
    assert (np.diff(directory["offset"].astype(int)) > 0).all()
    uploaded = directory["flags"] & 2 > 0
    assert np.array_equal(uploaded, directory["offset"] >= header["gpu_offset"])
    assert not (directory["offset"] % np.where(uploaded, 256, 16)).any()
    assert header["gpu_offset"] + header["gpu_size"] == len(full.data)


def test_it_holds_nodes_skins_morphs_and_materials(full):
    full.verify()
    file, tables = full.file, full.tables
    assert [file.string(name) for name in tables["targets"]["name"]] == ["swell", "lip"]
    assert tables["morphs"]["vertices"][0] == NONE != tables["morphs"]["vertices"][1]
    assert tables["nodes"]["parent"].tolist() == [2, 2, NONE, NONE, NONE]
    assert json.loads(file.string(tables["nodes"][2]["extras"])) == {"socket": "hand"}
    (material,) = tables["materials"]
    assert (file.string(material["name"]), material["alpha_mode"], material["alpha_cutoff"]) == (
        "glaze",
        1,
        0.25,
    )
    assert tables["parts"]["topology"].tolist() == [4, 4, 2, 1]


def test_parts_that_are_packed_alike_take_one_draw_and_shared_data_is_stored_once(built, model):
    points, triangles = grid(10, 10)
    halves = [
        model.primitive(points, half, material=model.add("materials"))
        for half in np.split(triangles, 2)
    ]
    model.place(*halves)
    model.place(*halves[::-1])
    tables = built(model).tables
    assert tables["meshes"]["flags"].tolist() == [ONE_DRAW] * 2
    assert (len(tables["draws"]), len(tables["indices"])) == (4, triangles.size)


def test_a_primitive_that_the_glb_keeps_whole_is_still_split(built, model):
    points, triangles = grid(20, 20)
    outline = {"ACME_outline": {"indices": model.accessor(np.arange(4, dtype=np.uint32))}}
    model.use("ACME_outline")
    model.place(model.primitive(points, triangles, extensions=outline))
    result = built(model, formats=["glb", "kmesh"], max_vertices=100, lods=[0.5], compress=True)
    assert len(result.tables["chunks"]) > 4


def test_a_mesh_with_no_area_has_no_draw(built, model):
    model.place(model.primitive([(1, 1, 1)] * 3))
    assert not len(built(model, **kmesh.EVERYTHING).tables["draws"])


def test_a_part_may_lack_its_meshs_morph_targets(built, model):
    moves = [{"POSITION": np.eye(3), "_HEAT": np.uint8([1, 2, 3])}]
    model.place(
        model.primitive(TRIANGLE, None, moves, _HEAT=np.uint8([0, 0, 0])), model.primitive(TRIANGLE)
    )
    assert built(model).tables["parts"]["morph_count"].tolist() == [2, 0]


@pytest.mark.parametrize(("slot", "offset"), [({"texCoord": -1}, 0), ({}, 1e300)])
def test_a_number_that_does_not_fit_fails_the_asset(built, model, slot, offset):
    primitive = model.primitive(TRIANGLE, material=model.textured_material(slot=slot))
    model.place(primitive, translation=[offset, 0, 0])
    with pytest.raises(AssetError, match="does not fit"):
        built(model)


def test_what_it_does_not_hold_is_named_unless_the_glb_is_written(built, model):
    matrices = np.tile(np.eye(4).ravel(), (3, 1))
    node = model.place(model.primitive(TRIANGLE, _FRAME=matrices))
    model.animate(node, "translation", [(0, 0, 0), (1, 0, 0)])
    model.node(camera=model.add("cameras", type="perspective", perspective={"yfov": 1, "znear": 1}))
    model.use("ACME_physics", "KHR_lights_punctual", "KHR_materials_unlit")
    assert built(model).said("warning") == (
        "A .kmesh does not hold the extension ACME_physics, "
        'the matrix attribute _FRAME. Add "glb" to mesh.formats to keep them.'
    )
    assert not built(model, formats=["glb", "kmesh"]).said("warning")


def test_meshlets_without_a_kmesh_are_not_dropped_in_silence(cooked, model):
    model.place(model.primitive(TRIANGLE))
    assert 'Add "kmesh"' in cooked(model, meshlets=True).warnings


def test_bytes_do_not_depend_on_threads(tmp_path, model):
    points, triangles, attributes = kmesh.ball(110)
    model.place(model.primitive(points, triangles, **attributes))
    files = set()
    for threads in (1, 3):
        set_threads(threads)
        files.add(
            kmesh.Built(model, tmp_path, max_vertices=3000, compress=True, **kmesh.EVERYTHING).data
        )
    set_threads(0)
    assert len(files) == 1


def _bump(table, field=None, row=0, by=1):
    def change(tables):
        (tables[table][field] if field else tables[table])[row] += by

    return change


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (_bump("vertices", row=1, by=9), "in mesh 'pot'"),
        (_bump("indices"), "in mesh 'pot'"),
        (_bump("decodes", "position", by=0.01), "in mesh 'pot'"),
        (_bump("morphs", "scale", by=1e-4), "in mesh 'pot'"),
        (_bump("parts", "first_vertex", by=10**6), "damaged"),
        (_bump("nodes", "world"), "world transform"),
        (_bump("nodes", "local"), "local transform"),
        (_bump("nodes", "name"), "nodes differ"),
        (_bump("weights"), "nodes differ"),
        (_bump("instances", "scale"), "instances"),
        (_bump("joints", "inverse_bind"), "inverse bind"),
        (_bump("materials", "alpha_mode"), "material"),
        (_bump("chunks", "radius", by=-0.5), "bounds"),
        (_bump("chunks", "low", by=0.5), "bounds"),
        (_bump("draws", "instance_count"), "arguments"),
        (_bump("draws", "first_index", row=-3, by=3), "damaged|depth indices"),
        (_bump("meshlet_vertices"), "not its triangles"),
        (_bump("meshlets", "center", by=1), "sphere"),
        (_bump("meshlets", "cone_cutoff", by=-0.5), "cone"),
    ],
)
def test_verify_notices(full, change, message):
    with pytest.raises(AssetError, match=message):
        full.verify(full.edited(change))


def test_the_commands_build_verify_and_inspect_it(tmp_path, model):
    source, out = tmp_path / "art", tmp_path / "out"
    (source / "props").mkdir(parents=True)
    (source / "assetkiln.toml").write_text('[mesh]\nformats = ["kmesh"]\nlods = [0.5, 0.25]\n')
    points, triangles, attributes = kmesh.ball(30)
    material = model.textured_material(PIXEL)
    model.place(model.primitive(points, triangles, material=material, **attributes))
    model.save(source / "props" / "pot.gltf")
    cooking.build(source, out)
    assert cooking.run("verify", source, "-o", out).returncode == 0

    entry = cooking.manifest(out)["props/pot.gltf"]
    assert all(d["level"] == "advice" for d in entry["diagnostics"])
    path = out / entry["kmesh"]["path"]
    figures = json.loads(cooking.run("inspect", path, "--json").stdout)
    assert [level["triangles"] for level in figures["levels"]] == entry["lods"][0]["triangles"]
    whole, textures = (entry["metrics"][name]["after"] for name in ("gpu_bytes", "texture_bytes"))
    assert figures["gpu_bytes"] == entry["kmesh"]["gpu_bytes"] == whole - textures
    file = kmesh.Kmesh(memoryview(path.read_bytes()))
    assert (path.parent / file.string(file.tables["textures"][0]["path"])).read_bytes()[
        :3
    ] == b"DDS"


def test_sdk_copies_the_files_out_and_keeps_edits(tmp_path, capsys):
    folder = tmp_path / "engine" / "include"
    assert main(["sdk", str(folder)]) == main(["sdk", str(folder)]) == 0
    assert sorted(path.name for path in folder.iterdir()) == [
        "kmesh.h",
        "kmesh.hlsli",
        "kmesh_pose.h",
    ]
    (folder / "kmesh.h").write_text("// mine")
    assert main(["sdk", str(folder)]) == 2
    assert "--force" in capsys.readouterr().err
    assert (folder / "kmesh.h").read_text() == "// mine"
    assert main(["sdk", str(folder), "--force"]) == 0
    assert (folder / "kmesh.h").read_bytes() == (kmesh.INCLUDE / "kmesh.h").read_bytes()


def test_a_build_of_glbs_alone_loads_none_of_this(tmp_path, model):
    model.place(model.primitive(TRIANGLE))
    script = (
        "import sys; from support import cooking; from assetkiln_tasks.steps.mesh import STEP;"
        "cooking.cook(STEP, sys.argv[1]); print(*sys.modules)"
    )
    command = [sys.executable, "-c", script, model.save(tmp_path / "model.glb")]
    loaded = subprocess.check_output(command, cwd=needs.REPOSITORY / "tests", text=True)
    assert "assetkiln.mesh.optimize" in loaded
    assert not [word for word in ("kmesh", ".lods", ".meshlets", "mesh.codec") if word in loaded]


def test_every_corpus_model_verifies_with_everything_on():
    root = needs.corpus()
    options = {"formats": ["glb", "kmesh"], "compress": True, "root": root, **kmesh.EVERYTHING}
    paths = [path for path in sorted(root.rglob("*")) if path.name.lower().endswith(STEP.suffixes)]
    assert paths
    for path in paths:
        cooking.verify(STEP, path, cooking.cook(STEP, path, **options), **options)


def test_extras_that_have_no_field_are_named(built, model):
    model.place(model.primitive(TRIANGLE), extras={"held": True})
    model.json["scenes"][0]["extras"] = model.json["extras"] = {"fog": 0.2}
    assert "the extras of scenes, the file's own extras." in built(model).said("warning")
