"""Direct3D's HLSL must compile unchanged, and mean what it means there."""

import numpy as np
import pytest

from assetkiln.errors import AssetError
from support import gpu
from support.shaders import cook, interface, shade

INPUTS = "cbuffer In : register(B0) { float4 v; float4x4 m; };"
V = np.float32([1, 2, 3, 4])
M = np.arange(16, dtype=np.float32).reshape(4, 4)
DATA = (*V, *M.T.ravel())


def evaluate(tmp_path, body, before=INPUTS, data=DATA, **settings):
    built = cook(tmp_path, f"{before}\nfloat4 main() : SV_Target {{ {body} }}", **settings)
    built.text()
    return shade(built.code(), resources={0: gpu.buffer(np.float32(data), "UNIFORM")})


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("return mul(m, v);", M @ V),
        ("return round(v - 0.5);", [0, 2, 2, 4]),
        ("float2 a = v * 2 + v; float b = v.wzyx; return float4(a, b, 0);", [3, 6, 4, 0]),
        ("float3 a = v.xyz; a += v; return float4(a - v * -v.zyx, 0);", [5, 8, 9, 0]),
        ("return float4(v.wzy - 1 - v, dot(v.xyz, v));", [2, 0, -2, 14]),
        ("return float4((float2)v.wzyx * 2, (float)v.yx, (int)v.zw);", [8, 6, 2, 3]),
        ("return float4(v.x > 1 ? v.xyz : v.wzyx, 0);", [4, 3, 2, 0]),
        ("return mul(v.xyz, m);", V[:3] @ M[:3]),
        ("return float4(mul((float3x3)m, v), 0);", [*M[:3, :3] @ V[:3], 0]),
        ("float3x3 n = m; return float4(n[1], 0);", [4, 5, 6, 0]),
        ("unsigned int a = v.y; dword b = 3; min16float c = 0.5h; return a * b * c;", [3] * 4),
        (
            "float4 s = 0; for (int i = 0; i < 2; i++) s.x += v[i];"
            "for (int i = 1; i < 4; i++) s.y += v[i]; s.z = i; return s;",
            [3, 9, 4, 0],
        ),
    ],
)
def test_expressions_have_direct3ds_values(tmp_path, body, expected):
    assert evaluate(tmp_path, body) == pytest.approx(list(expected))


def test_a_struct_converts_to_one_with_the_same_members(tmp_path):
    before = f"{INPUTS} struct A {{ float2 a; float2 b; }}; struct B {{ float2 b; float2 c; }};"
    body = "A a = { v.xy, v.zw }; B b = a; return float4(b.c, b.b);"
    assert evaluate(tmp_path, body, before) == [3, 4, 1, 2]


def test_constants_are_packed_as_in_direct3d(tmp_path):
    members = "half a; float3 b; float c[2]; float d; float2 e; float3 f; float4x3 g;"
    built = cook(tmp_path, f"cbuffer In {{ {members} }}; float4 main() : SV_Target {{ return a; }}")
    (constants,) = built.reflection()["resources"]
    assert constants["members"] == {"a": 0, "b": 4, "c": 16, "d": 36, "e": 40, "f": 48, "g": 64}
    assert constants["bytes"] == 112
    assert "3 Offset 36" in built.text()


def test_the_pack_matrix_pragma_holds_from_where_it_stands(tmp_path):
    before = "struct S { float4x4 first; };\n#pragma pack_matrix(row_major)\n"
    before += "cbuffer In { S s; float4x4 second; };"
    body = "return float4(s.first[0][1], second[0][1], 0, 0);"
    assert evaluate(tmp_path, body, before, range(32)) == [4, 17, 0, 0]


def test_matrices_can_be_row_major_by_setting(tmp_path):
    assert evaluate(tmp_path, "return m[0];", matrices="row_major") == list(M.T[0])


def test_only_implicit_truncation_earns_advice(tmp_path):
    text = "float4 main(float4 p : P) : SV_Target {\n float2 a = (float2)p;\n float b = p;\n"
    advice = cook(tmp_path, text + "return a.y + b; }").said("advice")
    assert "test_ps.hlsl:3:12" in advice
    assert ":2:" not in advice


@pytest.mark.parametrize("body", ["float4 a = p.xy; return a;", "return float4(p, 1);"])
def test_what_direct3d_refuses_is_not_repaired(tmp_path, body):
    with pytest.raises(AssetError, match=r"test_ps\.hlsl:1:"):
        cook(tmp_path, f"float4 main(float4 p : P) : SV_Target {{ {body} }}")


def test_registers_and_counters_get_bindings_of_their_own(tmp_path):
    built = cook(
        tmp_path,
        """struct Scene { float4 tint; float3 more; }; ConstantBuffer<Scene> Scene : register(b0);
        Texture2D image : register(T0); sampler point_ : register(s0);
        Buffer table : register(t1, space2);
        AppendStructuredBuffer<uint> log : register(u0);
        RWStructuredBuffer<float4> queue : register(u1);
        RWTexture2D<uint> counts : register(u2); Texture2D unused : register(t9);
        [NumThreads(8, 4, 1)] void main(uint2 at : SV_DispatchThreadID) {
            log.Append(at.x); InterlockedAdd(counts[at], 1);
            queue[queue.IncrementCounter()] =
                image.SampleLevel(point_, 0, 0) * Scene.tint + table[0];
        }""",
        "queue.hlsl",
    )
    reflection, text = built.reflection(), built.text()
    assert [
        (r["kind"], r["register"], r["set"], r["binding"]) for r in reflection["resources"]
    ] == [
        ("constants", "b0", 0, 0),
        ("texture", "t0", 0, 100),
        ("sampler", "s0", 0, 400),
        ("rw-buffer", "u0", 0, 500),
        ("rw-buffer", "u1", 0, 501),
        ("rw-texture", "u2", 0, 502),
        ("counter", "u0", 0, 700),
        ("counter", "u1", 0, 701),
        ("texel-buffer", "t1", 2, 101),
    ]
    assert all(f"Binding {resource['binding']}\n" in text for resource in reflection["resources"])
    assert reflection["resources"][0]["bytes"] == 32
    assert reflection["resources"][0]["members"] == {"tint": 0, "more": 16}
    assert reflection["threads"] == [8, 4, 1]


def test_two_resources_in_one_register_are_refused(tmp_path):
    text = "Texture2D a : register(t0); Texture2D b : register(t0);"
    with pytest.raises(AssetError, match="'a' and 'b'"):
        cook(tmp_path, text + "float4 main() : SV_Target { return a.Load(0) + b.Load(0); }")


@pytest.mark.parametrize(
    "text",
    [
        "float4 main(float4 p : SV_Position) : SV_Position { return p * 2; }",
        "void main(inout float4 p : SV_Position) { p *= 2; }",
        "struct V { float4 p : SV_POSITION; }; V main(V v) { v.p *= 2; return v; }",
    ],
)
def test_a_vertex_input_may_be_named_sv_position(tmp_path, text):
    built = cook(tmp_path, text, "test_vs.hlsl")
    assert interface(built.text(), "Input") == {0: ("v4float",)}
    assert built.record.facts["shader:test_vs.hlsl"][0]["reads"] == {"main": [["POSITION0"]]}


def test_the_instance_id_passes_between_stages(tmp_path):
    text = """struct Out { float4 p : SV_Position; uint id : SV_InstanceID; };
        [shader("vertex")] Out V(uint id : SV_InstanceID) { Out o = { 0, 0, 0, 1, id }; return o; }
        [shader("pixel")] float4 P(Out o) : SV_Target { return o.id; }"""
    built = cook(tmp_path, text, "both.hlsl")
    assert "BuiltIn InstanceIndex" in built.text("V")
    (written,) = interface(built.text("V"), "Output")
    assert interface(built.text("P"), "Input") == {written: ("uint", "Flat")}


def test_a_vertex_shader_may_choose_its_layer(tmp_path):
    text = """float4 main(uint i : I, out uint layer : SV_RenderTargetArrayIndex,
        out uint view : SV_ViewportArrayIndex) : SV_Position { layer = view = i; return 1; }"""
    assert "BuiltIn Layer" in cook(tmp_path, text, "test_vs.hlsl").text()


def test_effect_files_compile_without_their_techniques(tmp_path):
    text = """Texture2D t; SamplerState s { Filter = MIN_MAG_MIP_LINEAR; };
        technique11 First { pass P { SetPixelShader(CompileShader(ps_5_0, PS())); } }
        BlendState Add { BlendEnable[0] = TRUE; };
        float4 PS(float2 uv : UV) : SV_Target { return t.Sample(s, uv); }"""
    built = cook(tmp_path, text, "old.fx", entries={"PS": "pixel"})
    assert "OpImageSample" in built.text("PS")


def test_a_binding_in_the_source_is_kept(tmp_path):
    text = """[[vk::binding(3)]] StructuredBuffer<float4> a;
        [[vk::binding(0, 1)]] cbuffer C { float4 c; };
        [[vk::binding(7, 2)]] Texture2D<float4> t[2] : register(t4);
        float4 main() : SV_Target { return a[0] + c + t[1].Load(0); }"""
    found = cook(tmp_path, text).reflection()["resources"]
    assert [(r["name"], r["set"], r["binding"]) for r in found] == [
        ("a", 0, 3),
        ("C", 1, 0),
        ("t", 2, 7),
    ]


def test_a_method_may_change_its_struct(tmp_path):
    text = """struct Sum { float n; void Add(float x) { n += x; } void Twice(float x) {
        Add(x); Add(x); } float Get() { return n; } };
        float4 main(float4 p : SV_Position) : SV_Target {
            Sum s = (Sum)0; s.Twice(p.x); return s.Get(); }"""
    assert shade(cook(tmp_path, text).code()) == [1] * 4


def test_a_high_register_stays_out_of_the_bindings_of_another_class(tmp_path):
    text = """struct S { float4 a; }; ConstantBuffer<S> c : register(b100);
        Texture2D t : register(t300); SamplerState s : register(s100);
        %s RWTexture2D<float4> u : register(u%d);
        float4 main() : SV_Target { return c.a + t.Sample(s, 0) + u[uint2(0, 0)]; }"""
    built = cook(tmp_path, text % ("", 0))
    bindings = {each["register"]: each["binding"] for each in built.reflection()["resources"]}
    assert bindings == {"u0": 500, "b100": 2100, "s100": 3100, "t300": 4300}
    assert all(f"Binding {binding}\n" in built.text() for binding in bindings.values())
    with pytest.raises(AssetError, match="is at register u200"):
        cook(tmp_path, text % ("", 200))
    assert "Binding 7" in cook(tmp_path, text % ("[[vk::binding(7)]]", 200)).text()


def test_an_integer_is_updated_in_floats(tmp_path):
    text = """float4 main(float4 p : SV_Position) : SV_Target {
        int a[2] = { 6, 6 }; uint2 size = uint2(8, 4); int i = 0;
        %s *= p.x; if (p.x > 0) a[1] -= p.x + 1;
        switch (int(p.x)) { case 0: size *= p.xy * 1.5; break; }
        return float4(a[0], a[1], size); }"""
    assert shade(cook(tmp_path, text % "a[i]").code()) == [3, 4, 6, 3]
    with pytest.raises(AssetError, match=r":3:\d+: .* too soon"):
        cook(tmp_path, text % "a[i++]")


@pytest.mark.parametrize(
    "declaration",
    [
        "cbuffer C { row_major float4x4 m[2]; }",
        "row_major uniform matrix<half, 4, 4> m[2];",
        "#pragma pack_matrix(row_major)\nfloat4x4 m[2];\n#pragma pack_matrix(column_major)",
    ],
)
def test_an_array_of_matrices_keeps_its_packing(tmp_path, declaration):
    text = "\nfloat4 main(float4 p : SV_Position) : SV_Target { return m[uint(p.x * 2)][1]; }"
    numbers = {"buffer": gpu.buffer(np.arange(32, dtype="f4"), "UNIFORM")}
    code = cook(tmp_path, declaration + text).code()
    assert shade(code, resources={0: numbers}) == [20, 21, 22, 23]


def test_an_append_buffer_goes_where_the_source_binds_it(tmp_path):
    text = """[[vk::binding(3)]] AppendStructuredBuffer<uint> log : register(u1);
        [numthreads(1, 1, 1)] void main() { log.Append(1); }"""
    resources = cook(tmp_path, text, "a_cs.hlsl").reflection()["resources"]
    assert (resources[0]["name"], resources[0]["binding"]) == ("log", 3)
