"""What the viewers draw, in browsers. Damage is done to the written outputs, never to sources."""

import json
import re
import shutil
import struct

import numpy as np
import pytest
import trimesh
from selenium.webdriver.common.keys import Keys

from assetkiln.engine.files import digest_of
from assetkiln.engine.publish import OutputFolder
from support import cooking
from support.gltf import Glb
from support.kmesh import ball
from support.playing import Pose
from support.reports import textured
from support.textures import encoded, photo

TEXELS = photo(16, channels=4) | np.array([0, 0, 0, 1], np.uint8)
HEIGHTS = np.arange(256, dtype=np.uint16).reshape(16, 16) * 251
CONFIGURATION = """
mesh.quantize = false
[[rule]]
match = "texel*.png"
texture = {format = "uncompressed", alpha = "opacity"}
[[rule]]
match = "forms.glb"
mesh.quantize = true
mesh.positions = "packed"
mesh.compress = true
mesh.formats = ["glb", "kmesh"]
mesh.lods = [0.1]
mesh.collision = "box"
[[rule]]
match = "up.glb"
mesh.formats = ["glb", "sdkmesh"]
[[rule]]
match = "bare.glb"
mesh.tangents = "never"
"""


def character():
    """A textured ball whose top half follows a second joint, which a clip moves."""
    model, height = textured(photo(64), 16), ball(16)[0][:, 1]
    joints, weights = np.zeros((2, len(height), 4), np.float32)
    joints[:, 0], weights[:, 0] = height > 0, 1
    attributes = model.json["meshes"][0]["primitives"][0]["attributes"]
    attributes["JOINTS_0"] = model.accessor(joints.astype("u1"))
    attributes["WEIGHTS_0"] = model.accessor(weights)
    bones = [model.node(), model.node()]
    model.json["nodes"][0]["skin"] = model.add("skins", joints=bones)
    times, moves = np.float32([0, 1]), np.float32([[0, 0, 0], [1, 0, 0]])
    sampler = {"input": model.accessor(times), "output": model.accessor(moves)}
    channel = {"sampler": 0, "target": {"node": bones[1], "path": "translation"}}
    model.add("animations", name="lean", samplers=[sampler], channels=[channel])
    return model


def rig():
    """Random tracks of every kind and interpolation, on a skin with a morph target."""
    model, rng = character(), np.random.default_rng(1)
    [primitive] = model.json["meshes"][0]["primitives"]
    primitive["targets"] = [{"POSITION": model.accessor(ball(16)[0][:, ::-1].astype("f4"))}]
    model.json["nodes"][1]["children"] = [2]
    model.json["scenes"][0]["nodes"].remove(2)
    times = model.accessor(np.float32([0.1, 0.4, 1]))
    targets = [(0, "weights", 1), (1, "rotation", 4), (2, "translation", 3), (2, "scale", 3)]
    for how in ("LINEAR", "STEP", "CUBICSPLINE"):
        samplers, channels = [], []
        for node, path, width in targets:
            values = rng.normal(size=(9 if how == "CUBICSPLINE" else 3, width)).astype("f4")
            values /= np.linalg.norm(values, axis=1, keepdims=True) if width == 4 else 1
            channels.append({"sampler": len(samplers), "target": {"node": node, "path": path}})
            samplers.append(
                {"input": times, "output": model.accessor(values), "interpolation": how}
            )
        model.add("animations", samplers=samplers, channels=channels)
    return model


def tilted(green, name="bumps"):
    """A ball whose normal map leans every normal the same way."""
    model = textured(np.full((8, 8, 3), (150, green, 215), np.uint8), 16)
    del model.json["meshes"][0]["primitives"][0]["attributes"]["TANGENT"]
    model.json["images"][0]["name"] = name
    model.json["materials"][0] = {
        "normalTexture": {"index": 0},
        "pbrMetallicRoughness": {"metallicFactor": 0, "baseColorFactor": [0.5, 0.5, 0.5, 1]},
    }
    return model


def attribute(glb, name):
    """A view of its values in the file's own bytes."""
    (length,) = struct.unpack_from("<I", glb, 12)
    document = json.loads(glb[20 : 20 + length])
    accessor = document["accessors"][document["meshes"][0]["primitives"][0]["attributes"][name]]
    view = document["bufferViews"][accessor["bufferView"]]
    dtype = np.dtype({5121: "u1", 5126: "<f4"}[accessor["componentType"]])
    shape = accessor["count"], int(accessor["type"][-1])
    start = 28 + length + view.get("byteOffset", 0) + accessor.get("byteOffset", 0)
    strides = view.get("byteStride", shape[1] * dtype.itemsize), dtype.itemsize
    return np.ndarray(shape, dtype, glb, start, strides)


DAMAGE = {
    "normal.glb": lambda glb: np.negative(each := attribute(glb, "NORMAL"), out=each),
    "uv.glb": lambda glb: np.random.default_rng(0).shuffle(attribute(glb, "TEXCOORD_0")),
    "joint.glb": lambda glb: attribute(glb, "JOINTS_0").fill(0),
    "position.glb": lambda glb: np.multiply(each := attribute(glb, "POSITION"), 1.02, out=each),
    "texel.png": lambda dds: struct.pack_into("B", dds, 148 + 4 * 37 + 1, TEXELS[2, 5, 1] ^ 1),
}


def damage(out):
    """As if the build had gone wrong: the manifest and the state vouch for the damaged files."""
    folder = OutputFolder(str(out), "")
    with folder.locked(print):
        folder.begin()
        for source, harm in DAMAGE.items():
            entry = folder.state.entries[source]
            path = source.replace(".png", ".png.dds")
            harm(data := bytearray((out / path).read_bytes()))
            (out / path).write_bytes(data)
            entry.line = bytes(entry.line).replace(
                entry.outputs[path].encode(), digest_of(data).encode()
            )
            entry.outputs[path] = digest_of(data)
        folder.finish({})


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    art, out = tmp_path_factory.mktemp("art"), tmp_path_factory.mktemp("out")
    for name in ("whole", "forms", "normal", "uv", "joint", "position"):
        character().save(art / f"{name}.glb")
    for name, model in {
        "rig": rig(),
        "up": tilted(215),
        "bare": tilted(215),
        "down": tilted(40),
        "directx": tilted(40, "bumps_dx"),
    }.items():
        model.save(art / f"{name}.glb")
    noise = np.random.default_rng(0).integers(0, 256, (640, 640, 3), np.uint8)
    images = {"texel.png": TEXELS, "texels.png": TEXELS, "height.png": HEIGHTS, "heavy.png": noise}
    cooking.write(art, {name: encoded(texels) for name, texels in images.items()})
    (art / "assetkiln.toml").write_text(CONFIGURATION)
    cooking.build(art, out, "--effort=fast")
    damage(out)
    assert cooking.run("report", out).stderr == ""
    alone = tmp_path_factory.mktemp("alone")
    shutil.copytree(out / "report", alone / "report")
    shutil.copy(art / "rig.glb", alone)
    return alone


def differing(first, second):
    """The share of the drawn pixels that are plainly not alike."""
    return (np.abs(first - second).max(axis=2) > 16).sum() / (first[..., 3] > 0).sum()


@pytest.mark.parametrize(
    ("source", "views"), [("normal.glb", ["Shaded", "Normals"]), ("uv.glb", ["Shaded", "UVs"])]
)
def test_a_damaged_normal_or_uv_shows_in_the_result_alone(tab, out, source, views):
    for name, is_harmed in (("whole.glb", False), (source, True)):
        tab.visit(out, name)
        for view in views:
            tab.click(".tabs span", view)
            share = differing(*tab.panes("model"))
            assert share > 0.3 if is_harmed else share < 0.002


def test_a_damaged_joint_shows_once_the_clip_plays(tab, out):
    tab.visit(out, "joint.glb")
    rest, result = tab.panes("model")
    assert differing(rest, result) < 0.002
    tab.choose("clip", "lean")
    tab.wait("document.querySelector('[name=time]').value > 0")
    tab.reach("[name=time]").send_keys(Keys.END)
    tab.settle()
    source, result = tab.panes("model")
    assert differing(source, rest) > 0.2 and differing(result, rest) < 0.002

    tab.open(tab.run("location.href"))  # A copy of the address shows the same moment.
    assert differing(tab.panes("model")[0], source) < 0.002
    tab.visit(out, "whole.glb", "model.clip=0&model.time=1")
    assert differing(tab.panes("model")[1], source) < 0.002


def test_clips_are_posed_as_an_independent_player_poses_them(tab, out):
    tab.visit(out, "rig.glb")
    script = """(async () => {
        const { source } = JSON.parse(document.querySelector("[data-kind=model] script").text);
        const model = new Model(await openParcel(source.parcel));
        const points = (clip, time) => [...model.pose({ clip, time })[0].attributes.POSITION];
        return [1, 2, 3].map((clip) => [0, 0.3, 0.8].map((time) => points(clip, time)));
    })()"""
    glb = Glb((out / "rig.glb").read_bytes())
    for clip, posed in enumerate(tab.run("window.eval(arguments[0])", script), 1):
        expected = Pose(glb, clip, [0, 0.3, 0.8]).vertices()
        assert np.abs(np.reshape(posed, expected.shape) - expected).max() < 1e-4


def test_a_normal_map_lights_alike_without_tangents_and_from_an_sdkmesh(tab, out):
    def result(source, fragment=""):
        tab.visit(out, source, fragment)
        return tab.panes("model")[1]

    expected = result("up.glb")
    assert differing(expected, result("down.glb")) > 0.3
    assert differing(expected, result("directx.glb")) < 0.02  # which the build flips back
    assert differing(*tab.panes("model")) < 0.02
    assert differing(expected, result("bare.glb")) < 0.1
    assert differing(expected, result("up.glb", "model.output=1")) < 0.02


def test_the_distance_from_the_source_is_measured(tab, out):
    tab.visit(out, "whole.glb", "model.view=distance")
    assert "Every vertex lies on" in tab.texts("[data-kind=model] .status")[0]
    tab.visit(out, "position.glb", "model.view=distance")
    assert "farthest vertex is 20 mm" in tab.texts("[data-kind=model] .status")[0]


def test_the_nearest_triangle_is_the_one_that_trimesh_finds(tab, out):
    tab.visit(out, "whole.glb")
    script = """(async () => {
        const { source } = JSON.parse(document.querySelector("[data-kind=model] script").text);
        const surface = new Surface(flatten(new Model(await openParcel(source.parcel)).pose()));
        return %s.map((point) => Math.sqrt(surface.nearest(...point)));
    })()"""
    points = np.random.default_rng(0).normal(size=(200, 3))
    _, expected, _ = trimesh.proximity.closest_point_naive(trimesh.Trimesh(*ball(16)[:2]), points)
    found = tab.run("window.eval(arguments[0])", script % points.tolist())
    assert np.allclose(found, expected, atol=1e-5)


def test_one_camera_moves_both_sides_and_every_output_and_level_can_be_chosen(tab, out):
    tab.visit(out, "forms.glb", "model.clip=0&model.time=0.5")
    first = tab.panes("model")[0]
    canvas = tab.reach("canvas")
    tab.actions().click_and_hold(canvas).move_by_offset(90, 30).release().send_keys("-").perform()
    for output in ("GLB", ".kmesh"):
        tab.choose("output", output)
        source, result = tab.panes("model")
        assert differing(first, source) > 0.5 and differing(source, result) < 0.03
        tab.choose("lod", "LOD 1")
        full, simple = (
            int(re.search(r"(\d+) tri", c)[1]) for c in tab.texts(".pane figcaption")[:2]
        )
        assert simple < full / 2 and differing(result, tab.panes("model")[1]) > 0.02
        tab.choose("lod", "Full detail")
    tab.click("[name=collision]")
    assert differing(result, tab.panes("model")[1]) > 0.2


def test_one_step_in_one_channel_of_one_texel_shows(tab, out):
    tab.visit(out, "texels.png", "texture.channels=rgb")
    source, whole, clean = tab.panes("texture")
    middles = ((np.arange(16) + 0.5) * len(source) / 16).astype(int)
    assert np.array_equal(source[middles][:, middles, :3], TEXELS[..., :3])
    assert np.array_equal(source, whole) and "No texel differs" in tab.texts(".status")[0]

    tab.visit(out, "texel.png", "texture.channels=rgb")
    for before, now in zip((whole, clean), tab.panes("texture")[1:], strict=True):
        assert np.argwhere((before != now)[middles][:, middles].any(axis=2)).tolist() == [[2, 5]]
    tab.click("button", "Worst texel")
    (r, g, b, a), readouts = TEXELS[2, 5], tab.texts(".readout")
    assert readouts[:2] == [f"5, 2:  R {r}  G {each}  B {b}  A {a}" for each in (g, g ^ 1)]

    for channel, status in (("R", "No texel"), ("Alpha", "No texel"), ("G", "by at most 1 of")):
        tab.reach(f"input[value='{channel[0].lower()}'] + span").click()
        tab.settle()
        assert status in tab.texts(".status")[0]
    tab.choose("mip", "Mip 1: 8 × 8")
    assert "No texel differs" in tab.texts(".status")[0]


def test_zoom_is_shared_and_sixteen_bits_are_read_whole(tab, out):
    tab.visit(out, "height.png")
    first = tab.panes("texture")[0]
    canvas = tab.reach("canvas")
    canvas.send_keys("+")
    source, result, _ = tab.panes("texture")
    assert np.array_equal(source, result) and not np.array_equal(source, first)
    tab.actions().move_to_element_with_offset(canvas, 9, 9).perform()
    assert tab.texts(".readout")[:2] == [f"8, 8:  L {HEIGHTS[8, 8]}"] * 2


def test_heavy_data_is_loaded_only_when_asked_for(tab, out):
    tab.visit(out, "heavy.png")
    assert "sample" in tab.texts(".status")[0]
    files = sorted((out / "report" / "assets").glob("data-*"), key=lambda file: file.stat().st_size)
    hidden = files[-1].rename(out / "hidden")
    try:
        tab.visit(out, "heavy.png")  # which fails if a parcel is missing
        with pytest.raises(AssertionError, match="is missing from the report"):
            tab.click(".load")
    finally:
        hidden.rename(files[-1])
    tab.visit(out, "heavy.png")
    tab.click(".load", "MiB")
    assert tab.texts(".pane figcaption")[0] == "Your file, 640 × 640"
