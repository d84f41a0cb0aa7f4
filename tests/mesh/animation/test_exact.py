"""By default a clip loses only what changes nothing."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import playing
from support.gltf import Builder
from support.gltf_cook import TRIANGLE, Result, validator_errors
from support.rigs import add_clip

TIMES = np.arange(3000, dtype="f4") / 30
MOVE, TURN, SCALE = "/nodes/0/translation", "/nodes/0/rotation", "/nodes/0/scale"


@pytest.fixture
def model(model):
    model.place(model.primitive(TRIANGLE), translation=[1, 2, 3])
    return model


def held(value, times=TIMES):
    return np.tile(np.float32(value), (len(times), 1))


def keys(result, clip=0):
    return {pointer: len(times) for pointer, (_, times, _) in playing.tracks(result, clip).items()}


def test_equal_keys_go_and_the_clip_keeps_its_length(model, cooked):
    add_clip(model, [((0, "scale"), TIMES + 1, held((2, 2, 2)), "LINEAR")], name="idle")
    result = cooked(model)
    assert playing.key_times(result, 0).tolist() == [1, (TIMES + 1)[-1]]
    figures = result.record.metrics
    assert (figures["animation_keys"].before, figures["animation_keys"].after) == (3000, 2)
    assert (figures["animation_bytes"].before, figures["animation_bytes"].after) == (48000, 32)
    assert result.record.details["animation"]["clips"][0]["name"] == "idle"


def test_a_ramp_needs_its_ends_and_a_spin_all_its_keys(model, cooked):
    """Some engines only approximate a slerp, so the keys along one do change what they show."""
    spin = np.c_[0 * TIMES, np.sin(TIMES / 99), 0 * TIMES, np.cos(TIMES / 99)]
    ramp = TIMES[:, None] * np.float32([1, 0, -0.3])
    add_clip(
        model,
        [((0, "translation"), TIMES, ramp, "LINEAR"), ((0, "rotation"), TIMES, spin, "LINEAR")],
    )
    assert keys(cooked(model)) == {MOVE: 2, TURN: 3000}


def test_a_track_at_rest_goes_only_if_no_clip_moves_its_target(model, cooked):
    still = [
        ((0, "translation"), TIMES, held((1, 2, 3)), "LINEAR"),
        ((0, "rotation"), TIMES, held((0, 0, 0, -1)), "STEP"),
    ]
    add_clip(model, [*still, ((0, "scale"), TIMES, held((1, 1, 1)), "LINEAR")])
    add_clip(model, [*still, ((0, "scale"), [0, 1], [(1, 1, 1), (2, 2, 2)], "LINEAR")])
    add_clip(model, still)
    result = cooked(model)
    assert [list(keys(result, clip)) for clip in range(3)] == [[SCALE], [SCALE], [MOVE]]
    assert playing.key_times(result, 2)[-1] == TIMES[-1]


def test_equal_clips_are_stored_once(model, cooked):
    for _ in range(5):
        add_clip(
            model, [((0, "scale"), TIMES, 2 + np.sin(held((1, 2, 3)) * TIMES[:, None]), "LINEAR")]
        )
    samplers = [clip["samplers"] for clip in cooked(model).json["animations"]]
    assert samplers == [[{"input": 0, "output": 1}]] * 5


@pytest.mark.parametrize("flaw", ["times go back", "too few values", "unknown extension"])
def test_a_clip_that_cannot_be_played_is_left_alone(model, cooked, flaw):
    times = TIMES[:9][::-1] if flaw == "times go back" else TIMES[:9]
    values = held((2, 2, 2))[: 8 if flaw == "too few values" else 9]
    more = {"extensions": {"X_events": {"channel": 0}}} if flaw == "unknown extension" else {}
    add_clip(model, [((0, "scale"), times, values, "LINEAR")], **more)
    result = cooked(model, animation_tolerance=0.1)
    sampler = result.json["animations"][0]["samplers"][0]
    assert np.array_equal(result.values(sampler["output"]), values)


def test_what_an_unknown_extension_refers_to_keeps_its_number(model, cooked):
    add_clip(model, [((0, "scale"), TIMES, held((2, 2, 2)), "LINEAR")])
    model.use("X_curve")
    times = model.json["animations"][0]["samplers"][0]["input"]
    model.json["extensions"] = {"X_curve": {"accessor": times}}
    assert np.array_equal(cooked(model).values(times)[:, 0], TIMES)


TARGETS = {
    (0, "translation"): 3,
    (0, "rotation"): 4,
    (0, "weights"): 2,
    "/materials/0/alphaCutoff": 1,
}


@st.composite
def stuttering_tracks(draw):
    """Few distinct values, so that holds, ramps and rest poses are common."""
    tracks = []
    for target in draw(
        st.sets(st.sampled_from(list(TARGETS)), min_size=1).map(lambda s: sorted(s, key=str))
    ):
        how = draw(st.sampled_from(["LINEAR", "STEP", "CUBICSPLINE"]))
        times = sorted(draw(st.sets(st.integers(0, 20), min_size=2, max_size=12)))
        picks = np.array([draw(st.sampled_from([0, 0, 0, 1, 2])) for _ in times])
        width = TARGETS[target]
        values = (
            np.roll(np.eye(4), -1, 0)[2 - picks] if width == 4 else picks[:, None] * np.ones(width)
        )
        if how == "CUBICSPLINE":
            slopes = np.array([draw(st.sampled_from([0, 0, 0, 0.1])) for _ in times])[:, None]
            values = np.stack([slopes + 0 * values, values, slopes + 0 * values], axis=1)
        tracks.append((target, times, values.reshape(-1, width if width > 2 else 1), how))
    return tracks


@given(st.lists(stuttering_tracks(), min_size=1, max_size=2))
def test_any_clip_plays_exactly_as_it_did(tmp_path_factory, clips):
    model = Builder()
    material = model.add("materials", alphaMode="MASK")
    model.place(model.primitive(TRIANGLE, targets=[{"POSITION": TRIANGLE}] * 2, material=material))
    for tracks in clips:
        add_clip(model, tracks)
    result = Result(model.save(tmp_path_factory.getbasetemp() / "stutter.glb"))
    result.verify()
    moments = np.arange(-4, 88) / 4
    for clip in range(len(clips)):
        was, now = (playing.tracks(glb, clip) for glb in (result.source, result))
        spans = [playing.key_times(glb, clip)[[0, -1]] for glb in (result.source, result)]
        assert np.array_equal(*spans)
        for pointer, track in was.items():
            expected = playing.sample(track, moments, pointer == TURN)
            rest = (0, 0, 0, 1) if pointer == TURN else 0
            found = (
                playing.sample(now[pointer], moments, pointer == TURN) if pointer in now else rest
            )
            assert np.abs(expected - found).max() < 1e-6


def test_what_is_left_is_valid(model, cooked, tmp_path):
    add_clip(
        model, [((0, "scale"), TIMES[:2], [(0, 0, 0), (2, 2, 2), (0, 0, 0)] * 2, "CUBICSPLINE")]
    )
    add_clip(model, [((0, "translation"), TIMES, held((1, 2, 3)), "STEP")])
    (tmp_path / "out.glb").write_bytes(cooked(model).data)
    assert not validator_errors([tmp_path / "out.glb"])


def test_a_cubic_rotation_with_no_tangents_is_reduced_like_any_other(model, cooked):
    model.place(model.primitive(TRIANGLE))
    key = [(0, 0, 0, 0), (0, 0.6, 0, 0.8), (0, 0, 0, 0)]
    add_clip(model, [((0, "rotation"), range(50), key * 50, "CUBICSPLINE")])
    result = cooked(model)
    assert result.after("animation_keys") == 2
    result.verify()


def test_a_time_line_that_starts_another_is_stored_in_it(model, cooked):
    model.place(model.primitive(TRIANGLE))
    lines = [np.arange(20), np.arange(50), np.arange(30), np.arange(1, 30)]
    for times in lines:
        add_clip(model, [((0, "translation"), times, np.sin(times[:, None] * (1, 2, 3)), "LINEAR")])
    result = cooked(model)
    inputs = [clip["samplers"][0]["input"] for clip in result.json["animations"]]
    assert [result.values(each).ravel().tolist() for each in inputs] == list(map(list, lines))
    assert len(result.view(result.json["accessors"][inputs[0]]["bufferView"])) == 4 * (50 + 29)
