import pytest

from assetkiln.errors import AssetError
from assetkiln_shaders.flags import DEFINES
from assetkiln_tasks.steps.shader import STEP
from support.shaders import cook, interface

INPUTS = """#define FLAT nointerpolation
static const int TAPS = 3;
struct Inner { noperspective centroid float2 taps[TAPS] : TEXCOORD1; };
struct In { float4 p : SV_Position; float2 uv : TEXCOORD0; Inner inner; FLAT float3 n : NORMAL;
    uint id : TEXCOORD7; float2x2 turn : TEXCOORD8; };
float4 main(In i, sample float4 c : COLOR) : SV_Target { return i.uv.xyxy; }"""

SHADERS = {
    "plain": "float4 main() : SV_Target { return 1; }",
    "discard": "float4 main(float a : A) : SV_Target { clip(a); return 1; }",
    "depth write": "float main(float a : A) : SV_Depth { return a; }",
    "conservative depth write": "float main(float a : A) : SV_DepthGreaterEqual { return a; }",
    "coverage write": "uint main() : SV_Coverage { return 1; }",
    "UAV write": "RWStructuredBuffer<uint> u; void main() { u[0] = 1; }",
}


def test_unused_inputs_stay_only_with_preserve_inputs(tmp_path):
    assert interface(cook(tmp_path, INPUTS).text(), "Input") == {0: ("v2float",)}
    assert interface(cook(tmp_path, INPUTS, flags=["preserve-inputs"]).text(), "Input") == {
        0: ("v2float",),
        1: ("_arr_v2float_uint_3", "Centroid", "NoPerspective"),
        7: ("uint", "Flat"),
        8: ("_arr_v2float_uint_2",),
        10: ("v4float", "Sample"),
        12: ("v3float", "Flat"),
    }


@pytest.mark.parametrize(
    "struct",
    [
        "struct In { nointerpolation float b : TEXCOORD1, a : TEXCOORD0; float c : COLOR; };",
        "typedef struct { nointerpolation float a : TEXCOORD0; float c : COLOR; } In;",
        "struct Base { nointerpolation float a : TEXCOORD0; };"
        "struct In : Base { float Get() { return c; } float c : COLOR; };",
    ],
)
def test_interpolation_survives_however_a_struct_is_written(tmp_path, struct):
    text = struct + "float4 main(In i) : SV_Target { return i.c; }"
    found = interface(cook(tmp_path, text, flags=["preserve-inputs"]).text(), "Input")
    assert (found[0], found[10]) == (("float", "Flat"), ("float",))


def test_the_reflection_tells_declared_inputs_from_used_ones(tmp_path):
    inputs = cook(tmp_path, INPUTS, flags=["preserve-inputs"]).reflection()["inputs"]
    assert [item["semantic"] for item in inputs if item["used"]] == ["TEXCOORD0"]
    assert len(inputs) == 6


@pytest.mark.parametrize("flag", DEFINES)
def test_a_flag_passes_its_define_to_the_stages_that_take_it(tmp_path, flag):
    text = f"""#if {DEFINES[flag]} == 1
        #define VALUE 0.25
        #else
        #define VALUE 0.5
        #endif
        [shader("vertex")] float4 V() : SV_Position {{ return VALUE; }}
        [shader("pixel")] float4 P() : SV_Target {{ return VALUE; }}"""
    built = cook(tmp_path, text, "both.hlsl", flags=[flag])
    assert " 0.25" in built.text("P")
    assert (" 0.25" in built.text("V")) == (flag == "full-precompile" or "strip" in flag)


def test_a_pixel_flag_on_a_file_without_pixels_warns_unless_a_profile_adds_it(tmp_path):
    text = "[numthreads(1, 1, 1)] void main() {}"
    assert "late-z" in cook(tmp_path, text, "a.hlsl", flags=["late-z"]).said("warning")
    assert cook(tmp_path, text, "a.hlsl", extra_flags=["late-z"]).said("warning") == ""


@pytest.mark.parametrize("cause", SHADERS)
def test_the_depth_order_comes_with_its_cause(tmp_path, cause):
    built = cook(tmp_path, SHADERS[cause])
    depth = built.reflection()["depth"]
    expected = ("early", []) if cause == "plain" else ("late", [cause])
    assert (depth["order"], depth["causes"]) == expected
    assert ("loses early-z" in built.said("advice")) == (cause != "plain")


def test_dead_code_and_reading_a_uav_keep_early_z(tmp_path):
    text = """RWStructuredBuffer<float> u; void Idle() { discard; } static const bool CUT = false;
        float4 main() : SV_Target { if (CUT) discard; return u[0]; }"""
    assert cook(tmp_path, text).reflection()["depth"]["order"] == "early"


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("early-z", "discard"),
        ("early-z", "depth write"),
        ("early-z", "UAV write"),
        ("re-z", "depth write"),
        ("re-z", "UAV write"),
    ],
)
def test_an_order_that_would_draw_wrongly_is_refused(tmp_path, flag, cause):
    with pytest.raises(AssetError, match=f"{flag} is wrong for a shader with a {cause}"):
        cook(tmp_path, SHADERS[cause], flags=[flag])


def test_a_right_order_is_forced(tmp_path):
    assert "EarlyFragmentTests" in cook(tmp_path, SHADERS["plain"], flags=["early-z"]).text()
    depth = cook(tmp_path, SHADERS["discard"], flags=["re-z"]).reflection()["depth"]
    assert depth == {"order": "re-z", "causes": ["discard"], "forced": True}


def test_the_sources_own_order_is_obeyed(tmp_path):
    text = SHADERS["UAV write"].replace("void", "[EarlyDepthStencil] void")
    assert cook(tmp_path, text, flags=["early-z"]).reflection()["depth"]["order"] == "early"
    with pytest.raises(AssetError, match="contradicts"):
        cook(tmp_path, text, flags=["late-z"])
    with pytest.raises(AssetError, match="contradict each other"):
        cook(tmp_path, text, flags=["early-z"], extra_flags=["re-z"])


def test_full_precompile_allows_no_broken_permutation(tmp_path):
    text = "float4 main() : SV_Target { return VALUE; }"
    settings = {"permutations": {"VALUE": [1, "nope", 2]}}
    lenient = cook(tmp_path, text, **settings, skip_broken=True)
    assert len(lenient.details["permutations"]) == 2
    assert "VALUE=nope is left out" in lenient.said("warning")
    for strict in ({}, {"skip_broken": True, "flags": ["full-precompile"]}):
        with pytest.raises(AssetError, match=r"'nope'.*\(in main with VALUE=nope\)"):
            cook(tmp_path, text, **settings, **strict)


@pytest.mark.parametrize("profile", ["debug", "profile"])
def test_debugging_profiles_keep_the_users_lines(tmp_path, profile):
    built = cook(tmp_path, INPUTS, "s/a_ps.hlsl", **STEP.profiles[profile])
    assert '"s/a_ps.hlsl"' in built.text()
    assert "OpLine" in built.text()
    assert tmp_path.name.encode() not in built.code()


def test_retail_keeps_a_rules_flags_and_ships_nothing_for_debugging(tmp_path):
    settings = {"flags": ["preserve-inputs"], **STEP.profiles["retail"], "debug_info": True}
    built = cook(tmp_path, INPUTS, **settings)
    text = built.text()
    assert len(interface(text, "Input")) == 6
    assert not any(op in text for op in ("OpName", "OpLine", "OpSource", "OpString", "GOOGLE"))


def test_a_uav_written_by_an_intrinsic_refuses_early_z(tmp_path):
    text = """RWStructuredBuffer<float> whole : register(u1);
        float4 main(float x : A) : SV_Target { return modf(x, whole[0]); }"""
    with pytest.raises(AssetError, match="UAV write"):
        cook(tmp_path, text, flags=["early-z"])
