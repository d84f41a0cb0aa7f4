import os
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from assetkiln.texture.settings import TextureSettings
from assetkiln_tasks.pages.mesh import picture, viewer
from assetkiln_tasks.pages.mesh.raster import NEAREST, Canvas
from assetkiln_tasks.pages.mesh.scenes import output_scene
from assetkiln_tasks.steps.mesh import STEP
from benchmarks.shapes import rock, shuffled
from support import cooking
from support.engines import basisu
from support.gltf import Builder
from support.gltf_cook import SMALL
from support.kmesh import ball
from support.needs import SAMPLES
from support.reports import (
    page,
    rows,
    sections,
    sections_of,
    subject_of,
    texels_of,
    textured,
    words,
)
from support.textures import photo

SQUARE = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], np.float32)
HALVES = np.array([[0, 1, 2], [0, 2, 3]])
EFFICIENCY = "Cache, fetch and overdraw"


def page_of(model, tmp_path, **settings):
    return sections(STEP, model.save(tmp_path / "model.glb"), **settings)


def still(model, tmp_path, **settings):
    subject = subject_of(STEP, model.save(tmp_path / "model.glb"), **settings)
    return picture.draw_scene(output_scene(subject), picture.LARGE)


def drawn(model, tmp_path, **settings):
    return np.asarray(still(model, tmp_path, **settings)[0].convert("RGBA"))


def alike(first, second):
    return ((first[..., 3] > 0) != (second[..., 3] > 0)).mean() < 0.002


@given(st.integers(0, 2**32 - 1))
def test_each_pixel_shows_the_nearest_triangle_that_holds_its_centre(seed):
    corners = np.random.default_rng(seed).uniform(-20, 60, (3, 3, 8)).astype(np.float32)
    corners[2] = (corners[2] + 20) * (NEAREST / 80)
    canvas = Canvas(40, 30)
    canvas.triangles(corners, np.arange(1, 9, dtype=np.uint32))

    y, x = np.mgrid[:30, :40].reshape(2, -1) + 0.5
    planes = np.stack([corners[0], corners[1], np.ones((3, 8))]).transpose(2, 0, 1)
    weights = np.linalg.inv(planes) @ np.stack([x, y, np.ones_like(x)])
    depths = np.where(weights.min(axis=1) > 0, np.einsum("tcp,ct->tp", weights, corners[2]), -1e4)
    expected = np.where(depths.max(axis=0) > 0, depths.argmax(axis=0) + 1, 0)
    second, first = np.sort(depths, axis=0)[-2:]
    clear = (np.abs(weights).min(axis=(0, 1)) > 1e-4) & ((first - second > 200) | (first < 0))
    assert clear.mean() > 0.9
    assert np.array_equal((canvas.words.ravel() & 255)[clear], expected[clear])


def test_edges_through_pixel_centres_leave_no_gap():
    canvas = Canvas(8, 8)
    corners = (SQUARE * 4 + [1.5, 2.5, 0])[HALVES].T.astype(np.float32)
    canvas.triangles(corners, np.ones(2, np.uint32))
    assert (canvas.words[2:6, 1:5] > 0).all() and (canvas.words > 0).sum() == 16


def test_each_chunk_has_a_hue(tmp_path):
    model, shape = Builder(), rock(3000, 1)
    model.place(model.primitive(shape.positions, shape.triangles))
    for most, several in ((65535, False), (500, True)):
        image = drawn(model, tmp_path, max_vertices=most)
        hues = np.asarray(Image.fromarray(image[..., :3]).convert("HSV"))[..., 0][image[..., 3] > 0]
        assert (np.ptp(hues) > 30) == several


def test_nodes_instances_and_skins_are_drawn_where_they_stand(tmp_path):
    places = np.array([[0, 0, 0], [3, 1, 0]], np.float32)
    baked, nodes, instanced, skinned = (Builder() for _ in range(4))
    baked.place(*(baked.primitive(SQUARE + place, HALVES) for place in places))
    for place in places.tolist():
        nodes.place(nodes.primitive(SQUARE, HALVES), translation=place)
        weights = {"JOINTS_0": np.zeros((4, 4), "u1"), "WEIGHTS_0": [[1, 0, 0, 0]] * 4}
        skin = skinned.add("skins", joints=[skinned.node(translation=place)])
        skinned.place(skinned.primitive(SQUARE, HALVES, **weights), skin=skin)
    nodes.node(root=False, mesh=0, translation=[9, 9, 9])
    instanced.use("EXT_mesh_gpu_instancing")
    each = {"attributes": {"TRANSLATION": instanced.accessor(places)}}
    instanced.place(
        instanced.primitive(SQUARE, HALVES), extensions={"EXT_mesh_gpu_instancing": each}
    )

    expected = drawn(baked, tmp_path, quantize=False)
    assert 0.05 < (expected[..., 3] > 0).mean() < 0.5
    for model in (nodes, instanced, skinned):
        for formats in (["glb"], ["kmesh"]):
            assert alike(drawn(model, tmp_path, formats=formats), expected)


@pytest.mark.parametrize("settings", [{"lods": [0.2]}, {"compress": True}, {"formats": ["kmesh"]}])
def test_the_form_of_the_output_does_not_change_the_picture(tmp_path, settings):
    model, shape = Builder(), rock(800, 2)
    model.place(model.primitive(shape.positions, shape.triangles))
    assert alike(drawn(model, tmp_path, **settings), drawn(model, tmp_path))


@pytest.mark.parametrize(("positions", "mode"), [(SQUARE, 0), (SQUARE, 2), (SQUARE[:1] + 5, 0)])
def test_points_and_lines_show(tmp_path, positions, mode):
    model = Builder()
    model.place(model.primitive(positions, mode=mode))
    assert drawn(model, tmp_path)[..., 3].any()


def test_a_vast_floor_does_not_hide_what_stands_on_it(tmp_path):
    model, shape = Builder(), rock(4000, 1)
    model.place(model.primitive((SQUARE[:, [0, 2, 1]] - [0.5, 0.01, 0.5]) * 500, HALVES))
    model.place(model.primitive(shape.positions, shape.triangles))
    image = drawn(model, tmp_path).astype(int)
    assert (image[..., 2] > image[..., 0]).mean() > 0.05  # The second hue is blue-green.


def test_a_scene_past_the_limit_is_drawn_in_part_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(picture, "_MOST_ITEMS", 10)
    model = Builder()
    model.place(model.primitive(SQUARE, HALVES))
    for x in range(9):
        model.node(mesh=0, translation=[x, 0, 0])
    monkeypatch.setattr(viewer, "MOST_BYTES", 10)
    section = page_of(model, tmp_path)["Result"]
    assert "too large for the viewer" in section.note and "too large to draw whole" in section.note
    assert section.blocks[0].pictures and section.icon


def test_overdraw_counts_layers_that_are_drawn_from_the_back(tmp_path):
    for order, overdraw in (([0, 1, 2], "3"), ([2, 1, 0], "1")):
        model = Builder()
        model.place(*(model.primitive(SQUARE + np.array([0, 0, z / 4]), HALVES) for z in order))
        assert rows(page_of(model, tmp_path)[EFFICIENCY])[-1][2] == overdraw


def test_a_shuffled_mesh_shows_its_gain_its_layout_and_its_error(tmp_path):
    model, shape = Builder(), shuffled(rock(30_000, 1), 1)
    triangles = np.vstack([shape.triangles, [[0, 0, 1]]])
    model.place(model.primitive(shape.positions, triangles, NORMAL=shape.normals))
    shown = page_of(model, tmp_path, **SMALL)
    _, before, after, _ = rows(shown[EFFICIENCY])[3]
    assert float(before) > 2 and float(after) < 1.5
    [layout] = shown["Vertex layout"].blocks[0].groups.values()
    assert [[field.size for field in row] for row in layout.values()] == [[12, 12], [8, 4]]
    assert rows(shown["Precision"])[0][4] == "1 mm"
    assert rows(shown["What was dropped"])[0][0] == "1 triangle"


def test_it_says_what_became_of_skins_and_clips(samples, tmp_path):
    text = words(page(samples, "models/banner.glb")).partition("Skins and clips")[2]
    assert (
        re.search(r"Source GLB \.kmesh Skins (1 skin, \d+ joints ){3}", text) and "wind 2 s" in text
    )
    shown = sections(STEP, SAMPLES / "models" / "banner.glb", formats=["sdkmesh"])
    assert ["Clips", "1 clip", "left out"] in rows(shown["Skins and clips"])


@pytest.mark.parametrize("format", ["source", "webp", "dds", "ktx2"])
def test_images_inside_a_model_are_compared_with_their_source(tmp_path, monkeypatch, format):
    if format == "ktx2":
        monkeypatch.setenv("PATH", os.path.dirname(basisu()), os.pathsep)
    texels = photo(64)
    path = textured(texels).save(tmp_path / "model.glb")
    project = cooking.Project(others={"texture": TextureSettings()})
    subject = subject_of(STEP, path, project, image_format=format, images="shared")
    shown = sections_of(STEP, subject)
    compared = shown["Images"].blocks[0].data
    names = ["Image 0 in the GLB"] * (format != "source") + ["Image 0 as DDS"]
    assert [each["name"] for each in compared] == names
    for each in compared:
        found = texels_of(subject, each["layers"][0]["mips"][0])
        assert np.array_equal(found["given"][..., :3], texels)
        assert np.abs(found["result"][..., :3].astype(int) - texels).mean() < 5
    assert shown["Source and result"].blocks[0].data["outputs"][0]["imageParcels"]


def test_a_kmesh_is_shown_as_its_streams_lie(tmp_path):
    model, (points, triangles, attributes) = Builder(), ball(8)
    model.place(model.primitive(points, triangles, **attributes))
    shown = page_of(model, tmp_path, formats=["glb", "kmesh"], depth_stream=True, **SMALL)
    (streams,) = shown["The .kmesh"].blocks[1].groups.values()
    assert [[(field.name, field.size) for field in row] for row in streams.values()] == [
        [("POSITION", 6), ("NORMAL", 2)],
        [("TANGENT", 4), ("TEXCOORD_0", 4)],
    ]
