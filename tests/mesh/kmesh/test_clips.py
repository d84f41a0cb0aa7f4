"""Clips, cameras and lights: what is stored, and what the C sampler makes of it beside three.js."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from assetkiln.errors import AssetError
from assetkiln.mesh.kmesh import format as fmt
from assetkiln.mesh.kmesh.keys import pack_keys, unpack_keys
from assetkiln.mesh.kmesh.read import Kmesh
from assetkiln.mesh.kmesh.summary import summarize
from assetkiln.mesh.kmesh.tracks import COMPONENTS, StoredTrack
from assetkiln.mesh.scene import Accessor
from assetkiln_tasks.steps import mesh
from support import cooking, kmesh, needs
from support.gltf import Builder, Glb

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def play(tmp_path_factory):
    """The world matrices, palettes and weights at each moment, by the C sampler."""
    folder = tmp_path_factory.mktemp("player")
    player = kmesh.c_program(HERE / "player.c", folder)

    def run(data, moments):
        (folder / "file").write_bytes(data)
        lines = "".join(" ".join(map(str, moment)) + "\n" for moment in moments).encode()
        done = subprocess.run([player, folder / "file"], input=lines, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        tables = Kmesh(memoryview(data)).tables
        nodes, joints = len(tables["nodes"]), len(tables["joints"])
        floats = np.frombuffer(done.stdout, np.float32).reshape(len(moments), -1)
        matrices = floats[:, : 12 * (nodes + joints)].reshape(len(moments), -1, 3, 4)
        return matrices[:, :nodes], matrices[:, nodes:], floats[:, 12 * (nodes + joints) :]

    return run


def moments_of(data, count=7):
    """From before each clip's start to after its end."""
    clips = Kmesh(memoryview(data)).tables["clips"]
    times = [np.linspace(-0.013, 1.02, count) * float(clip["duration"]) for clip in clips[:12]]
    return [(clip, time, 0, 0, 0) for clip, own in enumerate(times) for time in own.tolist()]


def assert_as_in_three(play, cases, tolerance=2e-4):
    """Each case is a source, its .kmesh and some moments."""
    asked = json.dumps([(str(path), moments) for path, _, moments in cases]).encode()
    answers = json.loads(needs.node("play.mjs", data=asked))
    for (path, data, moments), poses in zip(cases, answers, strict=True):
        world, _, weights = play(data, moments)
        expected = np.array([pose["world"] for pose in poses]).reshape(len(poses), -1, 4, 4)
        expected = expected.swapaxes(2, 3)[:, :, :3]
        for part in (slice(3), 3):  # what turns and scales, then what moves
            size = np.abs(expected[..., part]).max()
            assert np.abs(world - expected)[..., part].max() <= tolerance * size, path
        assert weights == pytest.approx(np.array([p["weights"] for p in poses]), abs=1e-4), path


def test_the_sampler_agrees_with_three_on_every_kind_of_track(play, built):
    result = built(kmesh.moving_model())
    assert set(result.tables["tracks"]["flags"] & 3) == {0, 1, 2}
    assert_as_in_three(play, [(result.path, result.data, moments_of(result.data, 40))])


def test_two_clips_blend_as_in_three(play, built):
    result = built(kmesh.moving_model())
    moments = [(0, 0.4, 2, 1.3, share) for share in (0, 0.25, 0.5, 1)]
    assert_as_in_three(play, [(result.path, result.data, moments)])


def test_the_sampler_agrees_with_three_on_every_animated_model(play, tmp_path):
    """An FBX is played from its GLB, which holds what the importer made of it."""
    cases = []
    for path in sorted([*needs.corpus().rglob("*"), *needs.SAMPLES.glob("models/*")]):
        text = path.read_bytes() if path.suffix.lower() in (".glb", ".gltf", ".fbx") else b""
        if not any(mark in text for mark in (b'"animations"', b"AnimationCurve", b"KeyCount")):
            continue
        cooked = cooking.cook(mesh.STEP, path, formats=["glb", "kmesh"], root=path.parents[1])
        files = {Path(o.path).suffix.lower(): cooked.read(o.path) for o in cooked.record.outputs}
        if path.suffix.lower() == ".fbx":
            (path := tmp_path / f"{path.name}.glb").write_bytes(files[".glb"])
        # three.js plays no pointers.
        if b"KHR_animation_pointer" not in text and (moments := moments_of(files[".kmesh"])):
            cases.append((path, bytes(files[".kmesh"]), moments))
    assert len(cases) > 10
    assert_as_in_three(play, cases)


def test_reduced_clips_play_as_the_glb_does_in_a_third_of_the_bits(play, tmp_path):
    cases, bits = [], []
    for tolerance in (0, "0.1%"):
        settings = {"formats": ["glb", "kmesh"], "animation_tolerance": tolerance}
        cooked = cooking.cook(mesh.STEP, needs.SAMPLES / "models/banner.glb", **settings)
        cooking.verify(mesh.STEP, needs.SAMPLES / "models/banner.glb", cooked, **settings)
        (glb := tmp_path / f"{len(cases)}.glb").write_bytes(cooked.read("banner.glb"))
        data = bytes(cooked.read("banner.glb.kmesh"))
        cases.append((glb, data, moments_of(data, 30)))
        tracks = Kmesh(memoryview(data)).tables["tracks"]
        bits.append(tracks["bits"].sum())
    assert (tracks["flags"] & fmt.THREE_PARTS).any() and bits[1] < bits[0] / 3
    assert_as_in_three(play, cases)


def test_a_palette_is_each_joints_world_matrix_times_its_inverse_bind(play, built):
    result = built(kmesh.moving_model())
    (world,), (palette,), _ = play(result.data, [(0, 0.7, 0, 0, 0)])
    joints = result.tables["joints"]
    expected = world[joints["node"], :, :3] @ joints["inverse_bind"]
    expected[:, :, 3] += world[joints["node"], :, 3]
    assert palette == pytest.approx(expected, abs=1e-5)
    assert np.abs(palette - np.eye(3, 4)).max() > 0.1


def test_a_version_1_0_file_stands_at_rest(play):
    data = (HERE / "version1.kmesh").read_bytes()
    (world,), _, _ = play(data, [(0, 0, 0, 0, 0)])
    assert np.array_equal(world, Kmesh(memoryview(data)).tables["nodes"]["world"])


def test_nodes_given_as_matrices_rest_where_they_stand(play, built):
    model = kmesh.moving_model()
    half_turn, mirror, shear, flat = (
        np.diag(d) for d in ([-1.0, 2, -3, 1], [1.0, -1, 1, 1], [1.0] * 4, [1.0, 0, 1, 1])
    )
    shear[1, 0] = 0.5
    for matrix in (half_turn, mirror, shear, flat):
        model.node(
            matrix=matrix.ravel().tolist(), children=[model.node(False, translation=[1, 2, 3])]
        )
    result = built(model)
    (world,), _, _ = play(result.data, [(99, 0, 99, 0, 0)])
    assert world == pytest.approx(result.tables["nodes"]["world"], abs=1e-5)
    assert result.tables["rests"]["flags"][-7:-2:2].tolist() == [0, 0, fmt.KEEPS_MATRIX]


def test_a_pointer_to_one_weight_plays_and_one_to_a_material_is_named(play, built):
    model = kmesh.full_model()
    model.use("KHR_animation_pointer")
    for pointer in ("/nodes/3/weights/1", "/materials/0/alphaCutoff"):
        model.animate(0, "pointer", [0.25, 0.75])
        target = {"path": "pointer", "extensions": {"KHR_animation_pointer": {"pointer": pointer}}}
        model.json["animations"][-1]["channels"][0]["target"] = target
    result = built(model)
    assert play(result.data, [(0, 0.5, 0, 0, 0)])[2].tolist() == [[0.5, 0.5]]
    assert "animations of anything but transforms" in result.said("warning")


def test_cameras_and_lights_keep_their_nodes_and_numbers(built):
    result = built(kmesh.moving_model())
    (camera,), (lamp, sun) = result.tables["cameras"], result.tables["lights"]
    names = [result.file.string(result.tables["nodes"]["name"][r["node"]]) for r in (camera, lamp)]
    assert names == ["eye", "torch"]
    assert camera.tolist()[2:] == (0, 0.75, 0, 0, 0, 0.125, 0)
    assert (lamp["kind"], lamp["intensity"], lamp["inner_angle"]) == (2, 40, 0.25)
    assert (sun["kind"], sun["color"].tolist(), sun["range"]) == (0, [1, 1, 1], 0)
    figures = summarize(result.file)
    assert [clip["name"] for clip in figures["clips"]] == ["linear", "step", "cubicspline"]


def test_the_reader_gives_clips_back_as_animations(built):
    result = built(kmesh.moving_model())
    scene, source = result.file.scene(), Glb(result.path.read_bytes())
    for was, now in zip(source.json["animations"], scene.document["animations"], strict=True):
        found = {(c["target"]["node"], c["target"]["path"]): c["sampler"] for c in now["channels"]}
        for channel in was["channels"]:
            sampler = now["samplers"][found[tuple(channel["target"].values())]]
            expected = source.values(was["samplers"][channel["sampler"]]["output"])
            assert np.array_equal(scene.accessors[sampler["output"]].values, expected)


@pytest.mark.parametrize(
    ("table", "field", "said"),
    [
        ("keys", None, "keys of clip"),
        ("times", None, "keys of clip"),
        ("clips", "duration", "duration"),
        ("rests", "translation", "rest pose"),
        ("rest_weights", None, "rest pose"),
        ("cameras", "yfov", "cameras"),
        ("lights", "color", "lights"),
    ],
)
def test_verify_sees_a_change(built, table, field, said):
    def change(tables):
        (tables[table][field] if field else tables[table])[-1:] += 1 if table != "keys" else 1 << 3

    result = built(kmesh.moving_model())
    with pytest.raises(AssetError, match=said):
        result.verify(result.edited(change))


def test_keys_that_do_not_match_their_times_fail_the_model(built):
    model = Builder()
    model.animate(model.place(model.primitive(np.eye(3))), "translation", np.eye(3), keys=2)
    with pytest.raises(AssetError, match="do not match"):
        built(model)


@st.composite
def any_tracks(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    tracks = []
    for node in range(draw(st.integers(1, 5))):
        property, interpolation = int(rng.integers(5)), int(rng.integers(3))
        times = np.unique(rng.integers(0, 300, rng.integers(1, 40))).astype(np.float32) / 30
        shape = len(times) * (3 if interpolation == fmt.CUBIC else 1), COMPONENTS[min(property, 3)]
        values = rng.normal(size=shape) * 10.0 ** rng.integers(-9, 9, shape[1])
        if draw(st.booleans()):
            values = rng.integers(-9, 2 ** rng.integers(1, 24), shape) * 2.0 ** rng.integers(-30, 9)
        tracks.append(
            StoredTrack(node, property, interpolation, times, Accessor(np.float32(values)))
        )
    return tracks


@given(any_tracks())
def test_any_keys_come_back_exactly(tracks):
    times = np.unique(np.concatenate([track.times for track in tracks]))
    records, words = pack_keys(tracks, times)
    for track, record in zip(tracks, records, strict=True):
        found = unpack_keys(record, times, words)
        assert np.array_equal(found.times, track.times)
        assert np.array_equal(found.values.values, track.values.values)


def test_keys_on_a_grid_take_only_the_bits_that_they_need():
    times = np.arange(64, dtype=np.float32)
    values = np.column_stack([times / 8 - 3, times * 0 + 0.1234, times % 2 / 8]).astype(np.float32)
    (record,), words = pack_keys([StoredTrack(0, 0, 0, times, Accessor(values))], times)
    assert (record["time_bits"], record["bits"].tolist(), len(words)) == (6, [6, 0, 1, 0], 26)
