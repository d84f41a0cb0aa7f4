"""A plan asks only for what Direct3D can create."""

from pathlib import Path

import pytest

from assetkiln.errors import AssetError
from assetkiln.frame.description import check_frame, read_frame
from assetkiln.frame.header import write_header
from assetkiln.frame.planner import plan_frame
from assetkiln.frame.platform import load_platform

PLATFORMS = ["pc", "xbox-one"]
# From Direct3D 12's "Typed unordered access view loads".
LOADS = {"R32_FLOAT", "R32G32B32A32_FLOAT", "R16_FLOAT", "R16G16B16A16_FLOAT"}
LOADS |= {"R8_UNORM", "R8G8B8A8_UNORM"}


def plan(name, platform="pc", changes=b""):
    frame = read_frame((Path(__file__).parent / f"faults/{name}.frame.toml").read_bytes())
    return plan_frame(frame, load_platform(platform, changes))


def planned(platform="pc", modifies=False, **target):
    passes = [{"name": "draw", "writes": ["t"]}]
    passes += [{"name": "blur", "compute": True, "reads": ["t"], "writes": ["t"]}] * modifies
    frame = check_frame({"resolution": [64, 64], "target": {"t": target}, "pass": passes})
    return plan_frame(frame, load_platform(platform))


@pytest.mark.parametrize("platform", PLATFORMS)
def test_a_swap_chain_has_no_samples_mips_or_layers(platform):
    with pytest.raises(AssetError, match=r"t\.samples: .*resolve"):
        plan("present_msaa", platform)
    with pytest.raises(AssetError, match=r"t\.mips: "):
        plan("present_mips", platform)
    for key, value in (("mips", 0), ("array", 6)):
        with pytest.raises(AssetError, match=f"{key}: a swap chain"):
            planned(platform, use="color", present=True, **{key: value})


@pytest.mark.parametrize("platform", PLATFORMS)
def test_an_srgb_swap_chain_is_plain_with_an_srgb_view(platform):
    whole = plan("present_srgb", platform)
    target = whole.targets["t"]
    assert (target.format, target.view_format) == ("R8G8B8A8_UNORM", "R8G8B8A8_UNORM_SRGB")
    [row] = (line for line in write_header(whole, "f").splitlines() if line.startswith('    {"t"'))
    assert "28 /* R8G8B8A8_UNORM */" in row
    assert row.endswith(", 29},")

    pinned = planned(platform, pin="B8G8R8A8_UNORM_SRGB", present=True).targets["t"]
    assert (pinned.dxgi, pinned.view_dxgi) == (87, 91)
    offscreen = planned(platform, use="color").targets["t"]
    assert offscreen.dxgi == offscreen.view_dxgi == 29


def test_a_uav_that_is_read_gets_a_format_that_loads_unless_the_platform_loads_all():
    assert plan("uav_rmw").targets["t"].format == "R16G16B16A16_FLOAT"
    for platform, changes in (("xbox-one", b""), ("pc", b"without_uav_loads = []")):
        assert plan("uav_rmw", platform, changes).targets["t"].format == "R11G11B10_FLOAT"
    sampled = planned(modifies=True, use="hdr-color", mips=0, uav_load=False)
    assert sampled.targets["t"].format == "R11G11B10_FLOAT"
    [warning] = planned(modifies=True, pin="R11G11B10_FLOAT").warnings
    assert "not every GPU can load" in warning


@pytest.mark.parametrize(
    "target",
    [{"use": use} for use in ("color", "normal", "velocity", "mask")]
    + [{"format": name} for name in ("R16G16_FLOAT", "R16_UNORM", "R10G10B10A2_UNORM", "A8_UNORM")],
)
def test_whatever_a_compute_pass_modifies_can_be_loaded(target):
    assert planned(modifies=True, **target).targets["t"].format in LOADS


def test_alpha_only_and_the_consoles_16_bit_depth_with_stencil_are_known():
    assert [plan("a8", platform).targets["t"].dxgi for platform in PLATFORMS] == [65, 65]
    assert plan("d16s8", "xbox-one").targets["t"].dxgi == 118
    assert plan("d16s8", "pc").targets["t"].format == "D32_FLOAT_S8X24_UINT"
    assert planned(use="mask").targets["t"].format == "R8_UNORM"
