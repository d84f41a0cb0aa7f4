from itertools import combinations

from hypothesis import given, settings
from hypothesis import strategies as st

from assetkiln.frame.schedule import make_schedule
from frame.frames import frame, frames, plan, platform

MASKS = {name: {"use": "mask"} for name in "abcd"}


def conflict(one, other):
    pairs = (one, other), (other, one)
    return any(set(a["writes"]) & {*b["reads"], *b["writes"]} for a, b in pairs)


@settings(max_examples=150)
@given(frames(8, st.just({"use": "mask"})))
def test_passes_that_conflict_never_overlap(tables):
    targets, passes = tables
    schedule = make_schedule(frame(targets, passes))
    windows = schedule.windows
    flushes = {flush.before_pass for flush in schedule.dispatch_flushes}

    def ordered(early, late):
        queue, between = early in windows, range(early + 1, late + 1)
        if queue != (late in windows):
            return windows.get(early, [early])[-1] < windows.get(late, [late])[0]
        flushed = any(i in flushes and (i in windows) == queue for i in between)
        others = [i for i in between if (i in windows) != queue]
        relayed = any(ordered(early, i) and ordered(i, late) for i in others)
        return not passes[early]["compute"] or flushed or relayed

    for early, late in combinations(range(len(passes)), 2):
        assert not conflict(passes[early], passes[late]) or ordered(early, late)


def test_only_a_dependent_dispatch_needs_a_flush():
    passes = [{"writes": ["a"]}, {"writes": ["b"]}, {"reads": ["a"]}, {"reads": ["b"]}]
    passes.append({"writes": ["a"]})
    flushes = make_schedule(frame(MASKS, [p | {"compute": True} for p in passes])).dispatch_flushes
    assert [(f.before_pass, f.after_passes, f.targets) for f in flushes] == [
        (2, [0], ["a"]),
        (4, [2], ["a"]),
    ]


def test_a_chain_of_dispatches_runs_beside_independent_drawing():
    passes = [
        {"writes": ["a"]},
        {"reads": ["a"], "writes": ["b"], "compute": True},
        {"reads": ["b"], "writes": ["c"], "compute": True},
        {"writes": ["d"]},
        {"reads": ["c", "d"]},
    ]
    schedule = make_schedule(frame(MASKS, passes))
    assert schedule.windows == {1: (1, 3), 2: (1, 3)}
    assert schedule.lifetimes["b"] == (1, 3)

    passes[2]["async"] = False
    schedule = make_schedule(frame(MASKS, passes))
    assert schedule.windows == {}
    assert schedule.lifetimes["b"] == (1, 2)


def test_colour_that_is_never_cleared_drops_its_compression():
    result = plan(MASKS, [{"clears": ["a"], "writes": list(MASKS)}, {"reads": list(MASKS)}])
    assert result.targets["a"].flags == [] and "cmask" in result.targets["a"].planes
    assert result.targets["b"].flags == ["D3D11X_RESOURCE_MISC_NO_COLOR_COMPRESSION"]
    assert "cmask" not in result.targets["b"].planes
    [advice] = result.advice
    assert advice.endswith("b, c, d.")


def test_depth_gets_advice_on_decompression_and_tile_bounds_only_on_a_console():
    targets = {"z": {"use": "depth"}, "tiles": {"format": "R32G32_FLOAT", "scale": 0.125}}
    passes = [{"writes": ["z"]}, {"reads": ["z"], "writes": ["tiles"]}] * 2 + [{"reads": ["tiles"]}]
    advice = "\n".join(plan(targets, passes).advice)
    assert "decompressed 2 times" in advice and "NO_DEPTH_COMPRESSION" in advice
    assert "HTile of 'z'" in advice
    assert plan(targets, passes, on=platform("pc")).advice == []
