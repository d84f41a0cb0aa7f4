import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from assetkiln.errors import AssetError
from assetkiln_shaders.compilers import libslang, slang
from assetkiln_shaders.permutations import expand
from assetkiln_shaders.settings import ShaderSettings
from support.shaders import cook

SHADER = """float Scale() {
    #if A
    return 2;
    #elif B
    return 1 + 1;
    #else
    return 3;
    #endif
}
[shader("vertex")] float4 V(float4 p : POSITION) : SV_Position { return p; }
[shader("pixel")] float4 P(float4 c : COLOR) : SV_Target { return c * Scale(); }"""
BOTH = {"A": [0, 1], "B": [0, 1]}


def test_equal_text_compiles_once_and_equal_code_is_stored_once(tmp_path):
    built = cook(tmp_path, SHADER, "a.hlsl", permutations=BOTH)
    assert len(built.details["permutations"]) == 8
    assert built.record.metrics["compiles"].after == 4
    assert len(built.record.outputs) == 3
    assert built.code("P", A=1) == built.code("P", B=1) != built.code("P")


def test_adding_a_define_keeps_old_look_ups_working(tmp_path):
    old = cook(tmp_path, SHADER, "a.hlsl", permutations={"A": [0, 1]})
    new = cook(
        tmp_path, SHADER, "a.hlsl", permutations={"A": [0, 1], "B": [1, 0]}, defaults={"B": 0}
    )
    assert [new.code("P", A=a) for a in (0, 1)] == [old.code("P", A=a) for a in (0, 1)]


def test_false_suits_ifdef_and_zero_gets_advice(tmp_path):
    text = SHADER.replace("#if A", "#ifdef A")
    assert (
        len(cook(tmp_path, text, "a.hlsl", permutations={"A": [False, True]}).record.outputs) == 3
    )
    advice = cook(tmp_path, text, "a.hlsl", permutations={"A": [0, 1]}).said("advice")
    assert "A never changes the code" in advice


@given(st.data())
def test_the_matrix_has_every_combination_but_the_excluded(data):
    values = st.lists(st.integers(0, 3), min_size=2, max_size=3, unique=True)
    matrix = data.draw(st.dictionaries(st.sampled_from("ABCD"), values, min_size=1))
    names = data.draw(st.sets(st.sampled_from(sorted(matrix)), min_size=1))
    rule = {name: matrix[name][1:] for name in names}
    found = expand(ShaderSettings(permutations=matrix, exclude=[rule]))

    every = [dict(zip(matrix, row, strict=True)) for row in itertools.product(*matrix.values())]
    expected = [row for row in every if any(row[name] == matrix[name][0] for name in names)]
    assert found[0] == every[0]
    assert len(found) == len(expected)
    assert all(row in found for row in expected)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"max_permutations": 3}, "has 4 permutations, and the cap is 3"),
        ({"permutations": {f"D{n}": [0, 1] for n in range(64)}}, "the cap is 4,096"),
        ({"exclude": [{"A": 0}]}, "removes the default"),
        ({"exclude": [{"AA": 1}]}, "Did you mean 'A'"),
        ({"defaults": {"A": 7}}, r"Choose from \[0, 1\]"),
    ],
)
def test_a_bad_matrix_is_refused(settings, message):
    with pytest.raises(AssetError, match=message):
        expand(ShaderSettings(**{"permutations": BOTH, **settings}))


MIXED = """Texture2D t; SamplerState s; cbuffer C { float4x4 m; uint n; };
static const float WEIGHTS[3] = { 1, 2, 4 };
float3 saturate(float3 x, float top) { return min(x, top); }
float4 Inner(float2 uv) {
    float4 sum = 0;
    for (uint i = 0; i < n; i++) sum += t.SampleLevel(s, uv, i, int2(KIND, 0)) * WEIGHTS[i];
    switch (n) { case 1: sum.x = 2; break; case 7: sum.yz = uv; break; }
    return mul(m, sum);
}
float4 Outer(float2 uv) { return float4(saturate(Inner(uv).xyz, 2), saturate(uv.x)); }
#if KIND == 1
[earlydepthstencil]
#endif
float4 main(
#if KIND == 2
    out float z : SV_Depth, centroid float2 uv : TEXCOORD1) : SV_Target { z = ddx_fine(uv.x);
#elif KIND == 3
    out float z : SV_DepthLessEqual, float2 uv : TEXCOORD0) : SV_Target { z = uv.y;
#else
    float4 p : SV_Position, float2 uv : TEXCOORD0) : SV_Target { clip(p.x - KIND);
#endif
    return Outer(uv);
}"""


def test_compiling_together_gives_the_bytes_of_compiling_alone(tmp_path, monkeypatch):
    requests, compile_text = [], libslang.compile_text
    monkeypatch.setattr(libslang, "compile_text", lambda *a: requests.append(a) or compile_text(*a))
    together = cook(tmp_path, MIXED, permutations={"KIND": [0, 1, 2, 3]})
    assert len(requests) == 1

    monkeypatch.setattr(slang, "_BATCH", 1)
    alone = cook(tmp_path, MIXED, permutations={"KIND": [0, 1, 2, 3]})
    for kind in range(4):
        assert together.text(KIND=kind) == alone.text(KIND=kind)
    assert together.record == alone.record


LEAN = """cbuffer Material : register(b0) {
#if FOG
    float4 fog;
#endif
    float4 tint; };
#if SKINNED
cbuffer Skeleton %s { float4x4 bones[4]; };
#endif
cbuffer Frame %s { float4 sun; };
struct In { float4 p : POSITION;
#if SKINNED
    uint joint : BLENDINDICES;
#endif
};
struct Out { float4 p : SV_Position;
#if FOG
    noperspective float depth : DEPTH;
#endif
};
Out VS(In v) { Out o = (Out)0; o.p = v.p;
#if SKINNED
    o.p = mul(bones[v.joint], o.p);
#endif
    return o; }
float4 PS(Out i) : SV_Target { float3 c = tint * sun;
#if FOG
    c += fog.rgb * i.depth;
#endif
    return c.rgbb; }"""


@pytest.mark.parametrize(
    ("registers", "compiles"), [((": register(b1)", ": register(b2)"), 6), (("", ""), 8)]
)
def test_permutations_whose_declarations_differ_equal_those_compiled_alone(
    tmp_path, registers, compiles
):
    """A buffer without a register shifts those after it, even for a stage that ignores it."""
    text = LEAN % registers
    built = cook(tmp_path, text, "lit.hlsl", permutations={"FOG": [0, 1], "SKINNED": [0, 1]})
    assert built.record.metrics["compiles"].after == compiles
    for row in built.details["permutations"]:
        entry, defines = row["entry"], row["defines"]
        alone = cook(tmp_path, text, "lit.hlsl", entries={entry: row["stage"]}, defines=defines)
        assert built.text(entry, **defines) == alone.text(entry)
        assert built.reflection(entry, **defines) == alone.reflection(entry)


def test_permutations_in_older_hlsl_still_compile_together(tmp_path, monkeypatch):
    requests, compile_text = [], libslang.compile_text
    monkeypatch.setattr(libslang, "compile_text", lambda *a: requests.append(a) or compile_text(*a))
    text = "float4 main(float4 c : COLOR) : SV_Target { return c > K ? c : 1; }"
    built = cook(tmp_path, text, compiler="slang", permutations={"K": [0, 1, 2, 3]})
    assert "compiled as 2018" in built.said("advice")
    assert (len(requests), len(built.record.outputs)) == (2, 4)
