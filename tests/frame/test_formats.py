import re

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from assetkiln.errors import AssetError
from frame.frames import chosen, plan, platform

HALF, PACKED = "R16G16B16A16_FLOAT", "R11G11B10_FLOAT"
seeded = settings(max_examples=200)


# An encoder that knows formats only by their names, and shares nothing with the planner.


def small_float(mantissa, exponent, infinite):
    """Every finite value, decoded from its bits."""
    codes = np.arange(2 ** (mantissa + exponent) - infinite * 2**mantissa)
    power, fraction = codes >> mantissa, codes % 2**mantissa / 2**mantissa
    bias = 2 ** (exponent - 1) - 1
    return np.where(power, (1 + fraction) * 2.0 ** (power - bias), fraction * 2.0 ** (1 - bias))


def to_srgb(x):
    return np.where(x <= 0.0031308, x * 12.92, 1.055 * np.abs(x) ** (1 / 2.4) - 0.055)


def from_srgb(x):
    return np.where(x <= 0.04045, x / 12.92, ((x + 0.055) / 1.055) ** 2.4)


def round_trip(name, letter, values):
    bits = int(re.search(rf"{letter}(\d+)", name)[1])
    if name.endswith("INT"):
        low = -(2 ** (bits - 1)) * ("SINT" in name)
        return np.clip(np.rint(values), low, low + 2**bits - 1)
    if "SNORM" in name:
        return np.rint(np.clip(values, -1, 1) * (2 ** (bits - 1) - 1)) / (2 ** (bits - 1) - 1)
    if "SRGB" in name and letter != "A":
        return from_srgb(np.rint(to_srgb(np.clip(values, 0, 1)) * 255) / 255)
    if "UNORM" in name or bits == 2:
        return np.rint(np.clip(values, 0, 1) * (2**bits - 1)) / (2**bits - 1)
    if bits >= 16:
        with np.errstate(over="ignore"):
            return values.astype(f"float{bits}").astype(float)
    console = re.search(r"_(\d)E(\d)_", name)
    table = small_float(*map(int, console.groups()), 0) if console else small_float(bits - 5, 5, 1)
    return table[np.searchsorted((table[1:] + table[:-1]) / 2, values)]


def spread(low, high):
    rng = np.random.default_rng(0)
    shares = np.concatenate([[0, 1], rng.random(1000)])
    tiny = high * 2.0 ** -rng.uniform(0, 24, 1000)
    return np.concatenate([low + (high - low) * shares, tiny[tiny >= low]])


def chosen_if_possible(**target):
    try:
        return chosen(**target)
    except AssetError as error:
        assume("no format meets" not in str(error))
        raise


@seeded
@given(
    use=st.sampled_from(["hdr-color", "mask"]),
    high=st.sampled_from([0.3, 1, 2, 31.875, 32, 508, 509, 65000, 70000]),
    signed=st.booleans(),
    precision=st.integers(2, 17),
    smallest=st.sampled_from([0.001, 0.02, 0.25]),
    channels=st.integers(1, 4),
    alpha=st.sampled_from([0, 0, 2, 8, 12]),
    on=st.sampled_from(["xbox-one", "pc"]),
)
def test_values_survive_encoding(use, high, signed, precision, smallest, channels, alpha, on):
    low = -high * signed
    needs = {"use": use, "range": [low, high], "precision": precision, "channels": channels}
    needs |= {"smallest": smallest} if use == "hdr-color" else {}
    target = chosen_if_possible(on=platform(on), **needs, **({"alpha": alpha} if alpha else {}))
    values = spread(low, high)
    if use == "hdr-color":
        allowed = np.maximum(np.abs(values), smallest) / 2**precision
    else:
        allowed = (high - low) / (2**precision - 1 - signed)

    def holds(name):
        letters = "RGBA"[: min(channels, 3) if alpha else channels]
        wanted = [(letter, values, allowed) for letter in letters]
        wanted += [("A", spread(0, 1), 1 / (2**alpha - 1))] if alpha else []
        return all(
            re.search(rf"{letter}\d", name)
            and (np.abs(round_trip(name, letter, v) - v) <= step / 2 * (1 + 1e-6)).all()
            for letter, v, step in wanted
        )

    assert holds(target.format)
    # What lost on its sign or its channels really cannot hold the values.
    for name, why in target.rejected.items():
        if re.search(r"no sign|no alpha|channels", why):
            assert not holds(name), (name, why)


@seeded
@given(precision=st.integers(2, 12), channels=st.integers(1, 3), uav=st.booleans())
def test_colour_keeps_its_srgb_codes(precision, channels, uav):
    target = chosen(use="color", precision=precision, channels=channels, uav=uav)
    codes = np.arange(2**precision) / (2**precision - 1)
    for letter in "RGB"[:channels]:
        if "Shaders must convert" in target.reason:
            back = round_trip(target.format, letter, codes)
        else:
            back = to_srgb(round_trip(target.format, letter, from_srgb(codes)))
        assert np.abs(back - codes).max() <= 0.505 / (2**precision - 1)


@seeded
@given(low=st.sampled_from([0, -1, -129, -40000]), high=st.integers(1, 2**31 - 1) | st.just(256))
def test_integers_come_back_exactly(low, high):
    name = chosen(use="mask", integer=True, range=[low, high]).format
    values = np.rint(spread(low, high))
    assert (round_trip(name, "R", values) == values).all()


@seeded
@given(
    near=st.sampled_from([0.01, 0.1, 1]),
    far=st.sampled_from([10, 300, 10000]),
    share=st.sampled_from([0.15, 0.5, 1]),
    step=st.sampled_from([1e-4, 1e-3, 0.01, 0.1, 1]),
    projection=st.sampled_from(["perspective", "orthographic"]),
    reverse=st.booleans(),
)
def test_depth_comes_back_within_its_step(near, far, share, step, projection, reverse):
    keys = {"range": [near, far], "step": step, "step_at": far * share, "reversed": reverse}
    name = chosen_if_possible(use="shadow-map", projection=projection, **keys).format
    z = spread(near, far * share)
    warp = (lambda x: 1 / x) if projection == "perspective" else (lambda x: x)
    zero, one = (warp(far), warp(near)) if reverse else (warp(near), warp(far))

    def error(format):
        stored = round_trip(format, "D", (warp(z) - zero) / (one - zero))
        return np.abs(warp(zero + stored * (one - zero)) - z).max()

    assert error(name) <= step / 2 * 1.05
    assert name == "D16_UNORM" or error("D16_UNORM") > step / 4


@pytest.mark.parametrize("on", ["xbox-one", "pc"])
def test_a_format_with_no_use_loses_nothing(on):
    for name in platform().formats:
        expected = "D32_FLOAT_S8X24_UINT" if name == "D24_UNORM_S8_UINT" else name
        if not platform(on).has(name):
            expected = {
                "D16_UNORM_S8_UINT": "D32_FLOAT_S8X24_UINT",
                "R4G4_UNORM": "R8G8_UNORM",
            }.get(name, HALF)
        assert chosen(platform(on), format=name).format == expected


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ({"use": "depth", "format": "D24_UNORM_S8_UINT", "stencil": False}, "D32_FLOAT"),
        ({"use": "depth", "format": "dxgi_format_d24_unorm_s8_uint"}, "D32_FLOAT_S8X24_UINT"),
        ({"use": "depth", "format": "D16_UNORM"}, "D16_UNORM"),
        ({"use": "depth", "precision": 32}, "D32_FLOAT"),
        ({"use": "shadow-map", "format": "D32_FLOAT"}, "D16_UNORM"),
        ({"use": "shadow-map", "range": [0, 1000], "step": 0.001}, "D32_FLOAT"),
        ({"use": "hdr-color", "format": HALF}, "R11G11B10_FLOAT"),
        ({"use": "hdr-color", "alpha": True}, HALF),
        ({"use": "hdr-color", "signed": True}, HALF),
        ({"use": "hdr-color", "accumulate": True}, HALF),
        ({"use": "hdr-color", "accumulate": 4, "precision": 3}, HALF),
        ({"use": "hdr-color", "range": [0, 30], "precision": 7}, "R10G10B10_7E3_A2_FLOAT"),
        ({"use": "hdr-color", "range": [0, 500], "alpha": 2}, "R10G10B10_6E4_A2_FLOAT"),
        ({"use": "color"}, "R8G8B8A8_UNORM_SRGB"),
        ({"use": "color", "format": "B8G8R8A8_UNORM"}, "B8G8R8A8_UNORM_SRGB"),
        ({"use": "color", "format": "R10G10B10A2_UNORM"}, "R10G10B10A2_UNORM"),
        ({"use": "color", "color_space": "linear"}, "R8G8B8A8_UNORM"),
        ({"use": "color", "uav": True}, "R8G8B8A8_UNORM"),
        ({"use": "color", "uav": True, "blend": True}, HALF),
        ({"use": "hdr-color", "present": True}, HALF),
        ({"use": "normal"}, "R10G10B10A2_UNORM"),
        ({"use": "normal", "channels": 2, "signed": True}, "R16G16_SNORM"),
        ({"use": "velocity"}, "R16G16_FLOAT"),
        ({"use": "mask"}, "R8_UNORM"),
        ({"use": "mask", "format": "R32_UINT"}, "R32_UINT"),
        ({"format": HALF, "channels": 2}, "R16G16_FLOAT"),
        ({"format": HALF, "alpha": False}, HALF),
        ({"use": "hdr-color", "format": HALF, "pin": True}, HALF),
        ({"pin": "R32_FLOAT"}, "R32_FLOAT"),
    ],
)
def test_the_cheapest_fitting_format_wins(target, expected):
    assert chosen(**target).format == expected


def test_a_pc_gets_no_console_format():
    assert chosen(platform("pc"), use="hdr-color", range=[0, 30], precision=7).format == HALF


def test_every_cheaper_candidate_has_its_reason():
    rejected = chosen(use="hdr-color", alpha=True).rejected
    assert rejected["R11G11B10_FLOAT"] == "it has no alpha"
    assert "31.875" in rejected["R10G10B10_7E3_A2_FLOAT"]
    for name, format in platform().formats.items():
        if format.bits < 64 and format.proposed and not (format.depth or name.endswith("INT")):
            assert name in rejected


def test_depth_steps_agree_with_worked_figures():
    target = chosen(use="depth", range=[0.1, 1e4], step_at=10, step=1e-5, reversed=True)
    assert "0.0153" in target.rejected["D16_UNORM"]
    assert "9.31e-07" in target.reason


def test_blending_passes_count_as_accumulation():
    passes = [{"writes": ["t"]}, {"reads": ["t"], "writes": ["t"], "overdraw": 12}]
    target = plan({"t": {"use": "hdr-color"}}, passes).targets["t"]
    assert target.format == HALF
    assert "12 blended layers" in target.rejected["R11G11B10_FLOAT"]


@pytest.mark.parametrize(
    ("target", "warning"),
    [
        ({"use": "hdr-color", "format": HALF}, "alpha is not kept"),
        ({"use": "mask", "format": "R8G8_UNORM"}, "2 channels become 1"),
        ({"use": "shadow-map", "format": "D24_UNORM_S8_UINT"}, "stencil is dropped"),
        ({"use": "normal", "format": HALF, "alpha": False}, "n * 0.5 + 0.5"),
        ({"use": "color", "format": "R8G8B8A8_UNORM"}, "take that out of the shaders"),
        ({"format": "R8G8B8A8_UNORM_SRGB", "uav": True}, "so shaders must"),
        ({"pin": "D24_UNORM_S8_UINT"}, "32 + 8 bits"),
        ({"use": "hdr-color", "pin": "R11G11B10_FLOAT", "alpha": True}, "it has no alpha"),
    ],
)
def test_a_change_that_the_engine_must_know_of_is_a_warning(target, warning):
    [message] = plan({"t": target}).warnings
    assert warning in message


@pytest.mark.parametrize(
    ("keys", "format"),
    [({}, HALF), ({"accumulate": False}, PACKED), ({"format": PACKED}, PACKED)],
)
def test_history_that_builds_on_history_is_not_moved_to_unequal_channels(keys, format):
    history = {"use": "hdr-color", "history": True} | keys
    passes = [{"reads": ["old"], "writes": ["new"], "compute": True}]
    assert plan({"old": history, "new": history}, passes).targets["new"].format == format


def test_heavy_overdraw_into_unequal_channels_asks_whether_it_blends():
    for keys, asked in (({}, True), ({"accumulate": False}, False), ({"accumulate": True}, False)):
        planned = plan(
            {"smoke": {"use": "hdr-color"} | keys}, [{"writes": ["smoke"], "overdraw": 9}]
        )
        assert any("`accumulate`" in line for line in planned.advice) == asked


def test_a_variance_shadow_map_keeps_both_moments():
    assert chosen(use="shadow-map", format="R32G32_FLOAT").format == "R32G32_FLOAT"
