"""`animation_tolerance` holds at every moment, by a sampler that is not the package's."""

import copy
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import ValidationError

from assetkiln.errors import AssetError
from assetkiln.mesh.animation import exact, lossy, reduce, search, tuning
from assetkiln.mesh.scene import Accessor
from support import cooking, needs, playing
from support.gltf import Glb
from support.gltf_cook import TRIANGLE, Result, validator_errors
from support.rigs import add_clip, motion, skeleton

FRAMES = np.arange(61, dtype="f4") / 30


def walker(joints=12, frames=FRAMES, branching=1, seed=0):
    rng = np.random.default_rng(seed)
    model = skeleton(rng, joints, branching=branching)
    tracks = [motion(rng, model, joint, "rotation", frames) for joint in range(joints)]
    add_clip(model, [*tracks, motion(rng, model, 0, "translation", frames)], name="walk")
    return model


def worst(result, clip=0, output=None):
    keys = playing.key_times(result.source, clip)
    between = keys[:-1, None] + np.diff(keys)[:, None] * np.r_[0.07:1:0.11, 0.99999]
    return playing.stray(result.source, output or result, clip, np.union1d(keys, between))


def unpacked(result, folder):
    """By npm's decoder, into unpacked.glb."""
    (folder / "packed.glb").write_bytes(result.data)
    needs.node("decompress.mjs", folder / "packed.glb", folder / "unpacked.glb")
    return Glb((folder / "unpacked.glb").read_bytes())


@settings(max_examples=30)
@given(
    seed=st.integers(0, 2**32),
    joints=st.integers(1, 10),
    tolerance=st.sampled_from(["0.01%", "0.1%", "2%", 0.001, 0.03]),
    scale=st.sampled_from([1, 0.01, 100]),
    roughness=st.sampled_from([0, 0.02, 1]),
    kinds=st.sampled_from([["LINEAR"], ["LINEAR", "STEP"], ["LINEAR", "STEP", "CUBICSPLINE"]]),
    same_times=st.booleans(),
    quantize=st.booleans(),
    compress=st.booleans(),
)
def test_the_bound_holds_between_keys_too(
    tmp_path_factory,
    seed,
    joints,
    tolerance,
    scale,
    roughness,
    kinds,
    same_times,
    quantize,
    compress,
):
    rng = np.random.default_rng(seed)
    model = skeleton(rng, joints, scale=scale, morphs=2)
    targets = [(joint, path) for joint in range(joints) for path in playing.REST]
    for _ in range(2):
        tracks = []
        for node, path in [*targets, (joints, "weights")]:
            own = np.unique(rng.uniform(0, 1, rng.integers(2, 20)).astype("f4"))
            times, size = FRAMES[:30] if same_times else own, rng.choice([0, 1e-3, 1, 1])
            if not tracks or rng.random() < 0.7:
                how = rng.choice(kinds).item()
                tracks.append(
                    motion(rng, model, node, path, times, how, size=size, roughness=roughness)
                )
        add_clip(model, tracks)
    path = model.save(tmp_path_factory.getbasetemp() / "rig.glb")
    result = Result(path, animation_tolerance=tolerance, quantize=quantize, compress=compress)
    result.verify()
    output = unpacked(result, path.parent) if compress else result

    is_share = isinstance(tolerance, str)
    limit = float(tolerance[:-1]) / 100 * playing.size_of(result.source) if is_share else tolerance
    for clip in range(2):
        assert worst(result, clip, output) <= limit
        assert result.record.details["animation"]["clips"][clip]["error"] <= limit
        spans = [playing.key_times(glb, clip)[[0, -1]] for glb in (result.source, output)]
        assert np.array_equal(*spans)


def test_the_tolerance_is_spent_and_the_error_is_recorded(cooked):
    result = cooked(walker(), animation_tolerance=0.005)
    assert 0.002 < worst(result) <= result.after("animation_error") <= 0.005
    assert result.after("animation_bytes") < 0.5 * result.record.metrics["animation_bytes"].before


def test_a_hip_gets_more_precision_than_a_fingertip(cooked):
    result = cooked(walker(), animation_tolerance=0.005, compress=False)
    was, now = (playing.tracks(glb, 0) for glb in (result.source, result))

    def turn(joint):
        a, b = (playing.sample(t[f"/nodes/{joint}/rotation"], FRAMES, True) for t in (was, now))
        return np.arccos(np.abs((a * b).sum(axis=1)).clip(max=1)).max()

    assert 3 * turn(0) < turn(11)


def test_tracks_that_are_fitted_together_take_fewer_bytes(cooked, monkeypatch):
    def size():
        result = cooked(walker(20, np.arange(150) / 30), animation_tolerance=0.002, compress=True)
        result.verify()
        return len(zlib.compress(result.binary))

    together = size()
    monkeypatch.setattr(search, "MOST_TUNED", 0)
    by_shares = size()
    monkeypatch.setattr(search, "_ROUNDS", 0)
    assert together < 0.9 * by_shares < 0.85 * size()


def test_a_fit_that_strays_between_the_moments_it_was_made_at_is_not_kept(cooked, monkeypatch):
    fits = tuning.Tuning.fits
    monkeypatch.setattr(
        tuning.Tuning, "fits", lambda self, aims, *more: fits(self, 3 * aims, *more)
    )
    assert worst(cooked(walker(), animation_tolerance=0.002)) <= 0.002


def test_a_track_played_without_the_others_holds_the_bound_by_itself(cooked):
    """As when a game layers clips, and a joint can no longer make up for its parent."""
    result = cooked(walker(), animation_tolerance=0.002)
    for number in range(13):
        alone = [copy.copy(glb) for glb in (result.source, result)]
        for glb in alone:
            clip = glb.json["animations"][0]
            glb.json = glb.json | {"animations": [clip | {"channels": [clip["channels"][number]]}]}
        assert playing.stray(*alone, 0, FRAMES) <= 0.002


def test_a_camera_on_a_small_cart_turns_no_more_finely_than_any_other(model, cooked):
    model.place(model.primitive(np.multiply(TRIANGLE, 500)))
    model.add("cameras", type="perspective", perspective={"yfov": 1, "znear": 1})
    cart = model.place(model.primitive(TRIANGLE), children=[model.node(root=False, camera=0)])
    turns = np.c_[0 * FRAMES, np.sin(FRAMES**2), 0 * FRAMES, np.cos(FRAMES**2)]
    add_clip(model, [((cart, "rotation"), FRAMES, turns, "LINEAR")])
    result = cooked(model, animation_tolerance="0.1%")
    output = result.json["animations"][0]["samplers"][0]["output"]
    assert result.json["accessors"][output].get("normalized")
    assert worst(result) <= 0.001


def test_a_curve_that_eases_between_two_poses_is_rounded(cooked, tmp_path):
    rng = np.random.default_rng(0)
    model, tracks = skeleton(rng, 40, branching=20), []
    for joint in range(40):
        target, times, values, _ = motion(rng, model, joint, "rotation", FRAMES[::30], "STEP")
        flat = np.stack([0 * values, values, 0 * values], axis=1).reshape(-1, 4)
        tracks.append((target, times, flat, "CUBICSPLINE"))
    add_clip(model, tracks)
    exact, near = (cooked(model, animation_tolerance=t, compress=True) for t in (0, 0.002))
    assert len(zlib.compress(exact.binary)) - len(zlib.compress(near.binary)) > 40 * 3 * 4
    assert worst(near, output=unpacked(near, tmp_path)) <= 0.002
    assert not validator_errors([tmp_path / "unpacked.glb"])


def test_npms_decoder_plays_a_compressed_clip_within_the_bound(cooked, tmp_path):
    result = cooked(walker(), animation_tolerance=0.002, compress=True)
    result.verify()
    views = [view["extensions"]["EXT_meshopt_compression"] for view in result.json["bufferViews"]]
    assert {"QUATERNION", "EXPONENTIAL"} <= {view.get("filter") for view in views}
    assert worst(result, output=unpacked(result, tmp_path)) <= 0.002
    assert not validator_errors([tmp_path / "packed.glb", tmp_path / "unpacked.glb"])


def test_steps_loops_and_other_targets_stay_exact(model, cooked):
    model.place(model.primitive(TRIANGLE, material=model.add("materials", alphaMode="MASK")))
    circle = np.c_[np.cos(FRAMES * np.pi), np.sin(FRAMES * np.pi), 0 * FRAMES] / 3
    circle[-1] = circle[0]
    blink = (FRAMES[:, None] % 1 < 0.5) * np.ones(3)
    fade = 0.5 + np.sin(FRAMES) / 1000
    tracks = [((0, "translation"), FRAMES, circle, "LINEAR"), ((0, "scale"), FRAMES, blink, "STEP")]
    add_clip(model, [*tracks, ("/materials/0/alphaCutoff", FRAMES, fade, "LINEAR")])
    result = cooked(model, animation_tolerance="5%")
    found = playing.tracks(result, 0)

    _, times, values = found["/nodes/0/translation"]
    assert len(times) < 30
    assert (times[0], times[-1]) == (0, 2)
    assert np.array_equal(values[0], values[-1])
    assert found["/nodes/0/scale"][0] == "STEP"
    assert np.array_equal(playing.sample(found["/nodes/0/scale"], FRAMES), blink)
    assert (
        np.abs(playing.sample(found["/materials/0/alphaCutoff"], FRAMES)[:, 0] - fade).max() < 2e-7
    )


def test_half_turns_in_a_row_hold_the_bound(model, cooked):
    model.place(model.primitive(TRIANGLE))
    halves = np.arange(5) * np.pi / 2 * (1 - 1e-6)
    turns = np.c_[0 * halves, np.sin(halves), 0 * halves, np.cos(halves)]
    add_clip(model, [((0, "rotation"), range(5), turns, "LINEAR")])
    assert worst(cooked(model, animation_tolerance="1%")) <= 0.01


def spin(rng, degrees):
    """From any rotation about any axis, to each of those angles."""
    start, across = np.linalg.qr(rng.normal(size=(4, 2)))[0].T
    halves = np.radians(degrees)[:, None] / 2
    return (np.cos(halves) * start + np.sin(halves) * across).astype("f4")


def flips(model, degrees):
    rng = np.random.default_rng(0)
    for _ in range(60):
        node = model.place(model.primitive(TRIANGLE))
        add_clip(model, [((node, "rotation"), [0, 1], spin(rng, [0, degrees]), "LINEAR")])
    return model


@pytest.mark.parametrize("degrees", [165, 179.9, 179.999])
@pytest.mark.parametrize("tolerance", ["0.05%", "1%", "30%"])
def test_half_a_turn_goes_the_way_that_it_did(model, cooked, degrees, tolerance):
    result = cooked(flips(model, degrees), animation_tolerance=tolerance)
    result.verify()
    for clip in range(60):
        was, now = (playing.tracks(glb, clip).popitem()[1][2] for glb in (result.source, result))
        cosines = was[0] @ was[1], now[0] @ now[1] * np.sign((was * now).sum(axis=1)).prod()
        assert cosines[1] > cosines[0] / 3


def test_verify_refuses_half_a_turn_that_could_go_either_way(model, cooked, monkeypatch):
    def squared_up(self, tracks):
        keys = Accessor(np.eye(4, dtype="f4")[:2])
        return [track.with_keys(track.input, keys) for track in tracks], 0.0

    monkeypatch.setattr(lossy.Reducer, "reduce", squared_up)
    with pytest.raises(AssetError, match="either way round"):
        cooked(flips(model, 179.9), animation_tolerance="1%").verify()


@pytest.mark.parametrize("seed", range(8))
def test_a_loop_of_a_whole_turn_still_closes(cooked, seed):
    rng = np.random.default_rng(seed)
    model = skeleton(rng, 6, branching=1)
    turns = spin(rng, FRAMES * 180 + 20 * np.sin(FRAMES * 2 * np.pi))
    turns[-1] = -turns[0]
    others = [motion(rng, model, joint, "rotation", FRAMES) for joint in range(4)]
    add_clip(model, [*others, ((4, "rotation"), FRAMES, turns, "LINEAR")])
    keys = playing.tracks(cooked(model, animation_tolerance="0.05%"), 0)["/nodes/4/rotation"][2]
    assert np.array_equal(keys[0], keys[-1] * np.sign(keys[0] @ keys[-1]))


def test_a_sparse_cubic_track_stays_cubic_and_a_baked_one_does_not(model, cooked):
    model.place(model.primitive(TRIANGLE))
    for times in (FRAMES[::30], FRAMES):
        curve = np.stack([np.cos(3 * times) * 3, np.sin(3 * times), np.cos(3 * times) * 3], axis=1)
        values = curve.reshape(-1, 1) * (1, 2, 3)
        add_clip(model, [((0, "translation"), times, values, "CUBICSPLINE")])
    result = cooked(model, animation_tolerance=0.01, compress=False)
    found = [playing.tracks(result, clip)["/nodes/0/translation"][0] for clip in range(2)]
    assert found == ["CUBICSPLINE", "LINEAR"]
    assert max(worst(result, 0), worst(result, 1)) <= 0.01


def test_a_door_in_a_town_is_held_to_its_own_size(model, cooked):
    model.place(model.primitive(TRIANGLE))
    model.place(model.primitive(np.multiply(TRIANGLE, 500)))
    add_clip(model, [((0, "translation"), FRAMES, np.sin(FRAMES[:, None] * (1, 2, 3)), "LINEAR")])
    assert worst(cooked(model, animation_tolerance="0.1%")) <= 0.001


def test_what_one_clip_hides_and_another_shows_keeps_its_motion(model, cooked):
    """Exporters write a clip for each object, and viewers play them all at once."""
    child = model.place(model.primitive(TRIANGLE), root=False)
    parent = model.node(children=[child], scale=[0, 0, 0])
    wave = np.sin(FRAMES[:, None] * (1, 2, 3))
    add_clip(model, [((child, "translation"), FRAMES, wave, "LINEAR")])
    add_clip(model, [((parent, "scale"), [0, 1], [(0, 0, 0), (1, 1, 1)], "LINEAR")])
    track = playing.tracks(cooked(model, animation_tolerance=0.001), 0)["/nodes/0/translation"]
    assert np.abs(playing.sample(track, FRAMES) - wave).max() <= 0.001


@pytest.mark.parametrize("written", ["0.1", "1 m", "-1%", "%", "100%", "nan%"])
def test_a_tolerance_that_means_nothing_is_refused(cooked, written):
    with pytest.raises(ValidationError, match="neither a number"):
        cooked(walker(2), animation_tolerance=written)


@pytest.mark.parametrize(
    ("module", "name", "fault", "tolerance", "message"),
    [
        (lossy, "_USABLE", 4, 0.002, r"'walk', a vertex or a node is .* off at .* is 0\.002 m"),
        (reduce, "spanning", lambda clip, span: clip, 0, "the length has changed"),
        (
            exact,
            "rest_of",
            lambda document, track: track.values[0].tolist(),
            0,
            "lost its track|does not play",
        ),
        (
            reduce,
            "without_idle_keys",
            lambda tracks: [t.keeping([0, -1]) for t in tracks],
            0,
            "does not play",
        ),
    ],
)
def test_verify_catches_a_reducer_that_oversteps(
    cooked, monkeypatch, module, name, fault, tolerance, message
):
    model = walker(4)
    add_clip(model, [((node, "scale"), FRAMES, np.full((61, 3), 2), "LINEAR") for node in (0, 1)])
    monkeypatch.setattr(module, name, fault)
    with pytest.raises(AssetError, match=f"reduces animation went too far: .*({message})"):
        cooked(model, animation_tolerance=tolerance).verify()


def test_the_command_holds_animation_to_a_budget(tmp_path):
    art = tmp_path / "art"
    art.mkdir()
    walker().save(art / "walker.glb")
    budget = "[budget]\nanimation_bytes = '8 KiB'\nanimation_keys = 600\n"
    (art / "assetkiln.toml").write_text(budget)
    over = cooking.build(art, tmp_path / "out", code=3)
    assert "animation_keys" in str(over) and "animation_bytes" in str(over)
    (art / "assetkiln.toml").write_text(budget + '[mesh]\nanimation_tolerance = "2%"')
    cooking.build(art, tmp_path / "out")
    assert cooking.run("verify", art, "-o", tmp_path / "out").returncode == 0
