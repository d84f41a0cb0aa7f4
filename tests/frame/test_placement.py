from itertools import combinations, product

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from assetkiln.errors import AssetError
from assetkiln.frame.check import check_plan
from assetkiln.frame.pages import Run, physical_pages
from frame.frames import chosen, frame, frames, plan, platform

PAGE = 65536
PIXELS, TILES = 1920 * 1080, 240 * 135
shapes = st.fixed_dictionaries(
    {
        "use": st.sampled_from(["color", "hdr-color", "mask", "depth"]),
        "scale": st.sampled_from([0.3, 1, 1.4]),
        "sky": st.sampled_from([0, 0.3]),
    }
)
buffers = st.builds(lambda pages: {"use": "buffer", "bytes": pages * PAGE}, st.integers(1, 4))


def live_passes(name, targets, passes, result):
    if targets[name].get("history"):
        return set(range(len(passes)))
    uses = [
        moment
        for index, each in enumerate(passes)
        if name in each["reads"] + each["writes"]
        for moment in result.passes[index].async_window or [index]
    ]
    return set(range(min(uses), max(uses) + 1))


@given(frames(10, shapes))
def test_live_targets_never_share_a_page(tables):
    targets, passes = tables
    result = plan(targets, passes, ladder=[[1280, 1080]])
    live = {name: live_passes(name, targets, passes, result) for name in targets}
    for step in result.ladder:
        pages = {name: physical_pages(each.runs) for name, each in step.targets.items()}
        flushes = {flush.before_pass for flush in step.alias_flushes}
        for name, each in step.targets.items():
            inside = [run.target_page + i for run in each.runs for i in range(run.count)]
            assert len(set(inside)) == len(set(pages[name])) == len(inside)
            assert set(inside) <= set(range(each.pages))
            assert set(pages[name]) <= set(range(512))
            if targets[name].get("history"):
                assert each.runs == result.targets[name].runs
        for old, new in combinations(sorted(targets, key=lambda name: min(live[name])), 2):
            if set(pages[old]) & set(pages[new]):
                assert not live[old] & live[new]
                assert 0 in flushes
                assert any(max(live[old]) < at <= min(live[new]) for at in flushes)
    check_plan(result, frame(targets, passes))


@given(frames(4, buffers), st.integers(1, 6))
def test_the_plan_matches_brute_force(tables, capacity):
    targets, passes = tables
    result = plan(targets, passes, on=replace(platform(), esram_pages=capacity))
    live = {name: live_passes(name, targets, passes, result) for name in targets}
    size = {name: target["bytes"] // PAGE for name, target in targets.items()}

    def milliseconds(held):
        total = 0
        for index, each in enumerate(passes):
            if sum(held[name] for name in targets if index in live[name]) > capacity:
                return float("inf")
            writes = dict.fromkeys(each["writes"], each["overdraw"])
            reads = {name: writes.get(name, 1) for name in each["reads"]}
            r, w = (sum(held[n] * times for n, times in way.items()) for way in (reads, writes))
            everything = sum(size[n] * times for way in (reads, writes) for n, times in way.items())
            total += max((everything - r - w) / 68, r / 109, w / 109, (r + w) / 204)
        return total * PAGE / 1e6

    options = [range(size[n] * targets[n].get("esram", True) + 1) for n in targets]
    best = min(milliseconds(dict(zip(targets, held, strict=True))) for held in product(*options))
    ours = milliseconds({name: len(each.esram_pages) for name, each in result.targets.items()})
    assert ours == pytest.approx(best, rel=1e-6)
    assert result.after.modelled_ms == pytest.approx(best, abs=1e-6)
    assert result.bound_ms == pytest.approx(best, abs=2e-6)


@pytest.mark.parametrize(
    ("target", "planes"),
    [
        ({"use": "color"}, {"pixels": PIXELS * 4, "cmask": TILES // 2}),
        ({"use": "color", "compression": False}, {"pixels": PIXELS * 4}),
        (
            {"use": "color", "samples": 4},
            {"pixels": PIXELS * 16, "fmask": PIXELS, "cmask": TILES // 2},
        ),
        (
            {"use": "color", "samples": 8, "fragments": 2},
            {"pixels": PIXELS * 8, "fmask": PIXELS * 4, "cmask": TILES // 2},
        ),
        (
            {"use": "depth", "stencil": True},
            {"pixels": PIXELS * 4, "stencil": PIXELS, "htile": TILES * 4},
        ),
        # 32, 16 and 8 make 16 + 4 + 1 tiles, and the last three mips take a tile each.
        (
            {"use": "shadow-map", "size": [32, 32], "mips": 0, "array": 6},
            {"pixels": 6 * 24 * 64 * 2, "htile": 6 * 24 * 4},
        ),
        ({"use": "mask", "scale": [0.5, 0.1], "compression": False}, {"pixels": 960 * 112}),
    ],
)
def test_sizes_include_samples_mips_and_metadata(target, planes):
    assert chosen(**target).planes == planes


def test_measurements_replace_the_model_and_follow_a_change_of_format():
    targets = {"t": {"use": "mask", "format": "R16_UNORM", "bytes": 5_000_000}}
    passes = [{"writes": ["t"], "measured": {"t": {"written": 256e6}}}]
    result = plan(targets, passes, on=platform("pc"))
    assert (result.before.bytes, result.after.bytes) == (5_000_000, 2_500_000)
    assert (result.before.modelled_ms, result.after.modelled_ms) == pytest.approx((1, 0.5))
    assert result.after.esram_share == 0


def test_overdraw_wins_the_room_and_the_sky_spills():
    targets = {"depth": {"use": "depth", "sky": 0.4}, "color": {"use": "color"}}
    passes = [{"writes": ["depth"], "overdraw": 4}, {"reads": ["depth"], "writes": ["color"]}]
    result = plan(targets, passes, on=replace(platform(), esram_pages=50))
    assert result.targets["depth"].runs == [Run(result.targets["depth"].pages - 50, 0, 50)]
    assert result.targets["color"].runs == []


def test_what_outlives_the_frame_lives_through_it():
    targets = {"old": {"use": "color", "history": True}, "out": {"use": "color", "present": True}}
    result = plan(targets, [{}, {"reads": ["old"], "writes": ["out"]}, {"writes": ["old"]}, {}])
    assert [each.lifetime for each in result.targets.values()] == [(0, 3), (0, 3)]
    assert result.targets["old"].esram_pages and not result.targets["out"].esram_pages


def test_each_step_of_the_ladder_scales_only_dynamic_targets():
    targets = {
        "half": {"use": "color", "scale": 0.5},
        "ui": {"use": "color", "dynamic": False},
        "sun": {"use": "shadow-map", "size": [1024, 1024]},
    }
    top, lower = plan(targets, [{"writes": list(targets)}], ladder=[[1600, 1080]]).ladder
    assert [t.size for t in lower.targets.values()] == [(800, 540), (1920, 1080), (1024, 1024)]
    assert lower.totals.modelled_ms < top.totals.modelled_ms


def test_a_target_can_be_forced_into_esram_while_there_is_room():
    targets = {name: {"use": "color", "esram": True} for name in "abcde"}
    result = plan(targets, [{"writes": [name]} for name in targets])
    assert all(len(each.esram_pages) == each.pages for each in result.targets.values())
    with pytest.raises(AssetError, match=r"target\.e\.esram: .* 635 pages"):
        plan(targets, [{"writes": list(targets)}])
