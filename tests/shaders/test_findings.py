import pytest
from msgspec import to_builtins

from assetkiln.errors import AssetError
from assetkiln.model import Cooked
from assetkiln_tasks.steps.shader import STEP
from support import cooking
from support.shaders import cook

BOTH = """struct In { float3 p : POSITION; float3 n : NORMAL;
    float2 uv[2] : TEXCOORD1; float4 c : COLOR; };
struct Out { float4 p : SV_Position; float2 uv : TEXCOORD0; float3 n : NORMAL; };
Out Pass(In i) { Out o = { float4(i.p, 1), i.uv[1], float3(0, 0, 1) };
    #if LIT
    o.n = i.n;
    #endif
    return o; }
[shader("vertex")] Out V(In i) { return Pass(i); }
[shader("pixel")] float4 P(Out o) : SV_Target { return o.uv.x * 2; }"""


def test_facts_give_the_interface_and_change_only_with_it(tmp_path):
    facts = cook(tmp_path, BOTH, "Lit.hlsl", permutations={"LIT": [0, 1]}).record.facts
    read = ["NORMAL0", "POSITION0", "TEXCOORD1", "TEXCOORD2"]
    assert sorted(set().union(*facts["shader:lit.hlsl"][0]["reads"]["V"])) == read
    assert facts["shader-stages:lit.hlsl"][0]["P"] == {
        "stage": "pixel",
        "interfaces": [
            {
                "permutations": [{"LIT": 0}, {"LIT": 1}],
                "reads": {"TEXCOORD0": 0},
                "writes": {"SV_TARGET0": 0},
                "signature": "float2 TEXCOORD0",
                "preserved_signature": "float2 TEXCOORD0, float3 NORMAL0",
            }
        ],
    }
    edited = BOTH.replace("* 2", "* sin(o.uv.y)")
    assert cook(tmp_path, edited, "Lit.hlsl", permutations={"LIT": [0, 1]}).record.facts == facts


def test_groups_say_where_preserve_inputs_merges_and_where_it_does_not(tmp_path):
    def record(name, inputs, used):
        return cook(
            tmp_path, f"float4 main({inputs}) : SV_Target {{ return {used}; }}", name
        ).record

    both = "float a : TEXCOORD0, float b : COLOR"
    summary = to_builtins(
        STEP.summarize(
            [
                record("a_ps.hlsl", both, "a"),
                record("b_ps.hlsl", both, "b"),
                record("c_ps.hlsl", "float n : NORMAL", "n"),
                record("d_ps.hlsl", "float t : TANGENT", "t"),
                record("e_ps.hlsl", "float t : TANGENT, float b : COLOR", "t"),
            ]
        )
    )
    effects = {
        "".join(name[0] for name in group["shaders"]): group["preserve_inputs"].split()[0]
        for group in summary["signature_groups"]
    }
    assert effects == {"a": "merges", "b": "merges", "c": "changes", "de": "splits"}
    (merge,) = summary["preserve_inputs_would_merge"]
    assert merge["shaders"] == ["a_ps.hlsl:main", "b_ps.hlsl:main"]


@pytest.mark.parametrize(
    ("body", "advised"),
    [
        ("s += Tap(uv, 0);", False),
        ("for (int i = -4; i <= 4; i++) s += Tap(uv, i);", True),
        ("".join(f"s += Tap(uv, {n});" for n in range(9)), True),
    ],
)
def test_a_blur_is_advised_to_become_compute(tmp_path, body, advised):
    text = f"""Texture2D scene; SamplerState clamped;
        float4 Tap(float2 uv, int i) {{ return scene.Sample(clamped, uv + i * 0.01); }}
        float4 main(float2 uv : UV) : SV_Target {{ float4 s = 0; {body} return s; }}"""
    assert ("samples 'scene' many times" in cook(tmp_path, text).said("advice")) == advised


def test_verify_finds_a_wrong_module(tmp_path):
    built = cook(tmp_path, BOTH, "a.hlsl")
    cooking.verify(STEP, tmp_path / "a.hlsl", built.cooked)
    swapped = Cooked(built.record, lambda _: memoryview(built.code("P")))
    with pytest.raises(AssetError, match="is not what V compiles to"):
        cooking.verify(STEP, tmp_path / "a.hlsl", swapped)


def test_inspect_reads_a_source_and_a_module_alike(tmp_path):
    code = cook(tmp_path, BOTH, "a.hlsl").code("P")
    (tmp_path / "a.spv").write_bytes(code)
    module = cooking.inspect(STEP, tmp_path / "a.spv")
    source = cooking.inspect(STEP, tmp_path / "a.hlsl")["entries"]["P"]
    assert (module["entry"], module["stage"], module["input_locations"]) == ("P", "pixel", [0])
    assert module["instructions"] == source["instructions"] > 0

    (tmp_path / "a.spv").write_bytes(code[:42])
    with pytest.raises(AssetError, match="SPIR-V"):
        cooking.inspect(STEP, tmp_path / "a.spv")
