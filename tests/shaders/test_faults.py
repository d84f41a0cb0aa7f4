"""Slang is right, or it refuses with the line and the way out. tests/windows has DXC's side."""

import pytest

from assetkiln.errors import AssetError
from support import compute, cooking, shader_faults
from support.hlsl_programs import HEAD
from support.shader_faults import ENTRIES, MISCOMPILED, Faults
from support.shaders import cook, disassemble

REFUSED = {
    "miscompile/int_matrix_packing.hlsl": "Declare it `row_major`",
    "invalid/cullAS.hlsl": "",
    "modern/heap.hlsl": "",
    "modern/template.hlsl": "",
    "registers/layout_ps.hlsl": "invalid SPIR-V.*overlaps",
    "rejected/matrix_ternary_vs.hlsl": "",
    "rejected/pointsize.vert.hlsl": "",
    "rejected/struct_cast.hlsl": "",
    "rejected/swizzle_index.hlsl": "",
}


@pytest.fixture(scope="module")
def faults(tmp_path_factory):
    return Faults(cooking, tmp_path_factory.mktemp("faults"), config='shader.compiler = "slang"')


@pytest.mark.parametrize("source", sorted(set(MISCOMPILED) - set(REFUSED)))
def test_it_computes_dxcs_answer(faults, source):
    faults.check_answer(source)


@pytest.mark.parametrize("source", REFUSED)
def test_a_refusal_has_the_line_and_how_to_get_dxc(faults, source):
    faults.check_refusal(source, REFUSED[source] + ".*Vulkan SDK")


def test_all_else_builds_and_is_valid(faults):
    for kind in ("crash", "invalid", "modern", "registers", "rejected"):
        sources = {f"{kind}/{path.name}" for path in (shader_faults.FOLDER / kind).iterdir()}
        for source in sources - set(REFUSED):
            for entry in faults.entries(source):
                disassemble(faults.code(source, entry), "vulkan1.2")
    assert "ArrayStride 4" in disassemble(faults.code("modern/half16.hlsl"))


def test_every_entry_point_is_found(faults):
    assert {source: faults.entries(source) for source in ENTRIES} == ENTRIES
    assert "entries/a.vert is not built" in faults.printed
    assert "entries/c.glsl is not built" in faults.printed


def test_text_that_cannot_be_understood_fails(faults):
    faults.check_bad_text()


def test_the_compiler_is_named_with_its_version(faults):
    asset = faults.assets["entries/CAS.hlsl"]
    assert (asset["compiler"], asset["compiler_version"][:2]) == ("slang", "20")
    assert f"SPIR-V by Slang {asset['compiler_version']}" in faults.printed


def program(above, body):
    return f"{HEAD}\n{above}\n[numthreads(1, 1, 1)] void main() {{ {body} }}"


@pytest.mark.parametrize(
    ("above", "body", "expected"),
    [
        ("", "int x = I[3]; O[0] = (x * 2654435761) >> 28;", -3),
        ("#define P (2654435761)", "uint x = I[3]; O[0] = (x * P) >> 28;", 13),
        ("", "O[0] = I[2] * 1073741824 / (1 << 31);", 1),
        ("", "int x = I[3]; O[0] = x << 33;", 6),
        ("", "int2 n = I[3]; O[0] = (!!n).y + (!n).x;", 1),
        ("", "uint x = I[3]; O[0] = abs(x - 5) >> 28;", 15),
        ("float Next() { static float n; return ++n; }", "Next(); O[0] = Next();", 2),
        (
            "static float n; float2 F() { return ++n; }",
            "float3 a[] = { F(), F(), F() }; O[0] = a[1].z + n;",
            6,
        ),
        (
            "struct C { float3 rgb; };",
            "C c = { 1, 2, 3 }; float4 v = 0; c.rgb.zx = 4; v.rgb.gr = c.rgb.yx; O[0] = v.x;",
            4,
        ),
        ("static struct S { float a; } s;", "O[0] = s.a + 1;", 1),
        ("typedef struct { float a, b; } T;", "T t = { I[2].xx }; O[0] = t.b;", 2),
        ("float mix(float a, float b, float t) { return 7; }", "O[0] = mix(I[1], 2, 3);", 7),
        ("", "O[0] = dst(I[2].xxxx, I[3].xxxx).y;", 6),
        ("static int n; bool F() { return ++n; }", "bool b = I[0] > 0 && F(); O[0] = n + 1;", 1),
    ],
)
def test_other_inputs_of_each_kind(tmp_path, above, body, expected):
    built = cook(tmp_path, program(above, body), "a.hlsl", compiler="slang")
    assert compute.dispatch(built.code())[0][0] == expected


@pytest.mark.parametrize(("language", "expected"), [("2018", 13), (2021, 7)])
def test_the_language_version_decides_scopes_and_short_circuits(tmp_path, language, expected):
    body = "int i = 7; { for (int i = 0; i < 3; i++) {} bool b = I[0] > 0 && F(); O[0] = i + n; }"
    text = program("static int n; bool F() { n = 10; return true; }", body)
    built = cook(tmp_path, text, "a.hlsl", compiler="slang", language=language)
    assert compute.dispatch(built.code())[0][0] == expected


@pytest.mark.parametrize(
    ("above", "body", "reason"),
    [
        ("float F(float a) { return 1; } float F(bool2 a) { return 2; }", "O[0] = F(1u);", "Cast"),
        ("float rcp(float a) { return 9; }", "O[0] = rcp(I[2]);", "give it its own"),
        ("typedef int2x2 M; cbuffer B { M m; };", "O[0] = m._12;", "`row_major`"),
        ("StructuredBuffer<uint2x2> b;", "O[0] = b[0]._12;", "`row_major`"),
        ("struct S { bool a; };", "O[0] = sizeof(S);", "number of bytes"),
        ("", "do { if (I[0] > 0) continue; O[0] = 1; } while (false);", "Write `break`"),
    ],
)
def test_what_it_would_get_wrong_says_what_to_write(tmp_path, above, body, reason):
    with pytest.raises(AssetError, match=rf"^a\.hlsl:4:\d+: .*{reason}"):
        cook(tmp_path, program(above, body), "a.hlsl", compiler="slang")


def test_a_slang_file_imports_its_modules_and_hears_its_defines(tmp_path):
    cooking.write(
        tmp_path, {"lib/scale.slang": "public T twice<T : IArithmetic>(T x) { return x + x; }"}
    )
    text = """import scale; RWStructuredBuffer<float> O : register(u0); struct Unused { int a; }
        [shader("compute")] [numthreads(1, 1, 1)] void main() { O[0] = twice(float(K)); }"""
    built = cook(tmp_path, text, "a.slang", include_dirs=["lib"], permutations={"K": [2, 3]})
    assert [compute.dispatch(built.code(K=k))[0][0] for k in (2, 3)] == [4, 6]
    assert "lib/scale.slang" in built.record.inputs
