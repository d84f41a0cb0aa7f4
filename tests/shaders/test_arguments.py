"""`out` and `inout` arguments are copied in, and back from left to right, as in Direct3D."""

import pytest

from assetkiln.errors import AssetError
from assetkiln_shaders.hlsl.outline import Outline
from assetkiln_shaders.hlsl.respell import respell
from support.shaders import cook, shade

GLOBAL = "static float g; float Read() { return g; } void Write() { g = 7; }"
METHODS = "struct S { float n; float F(inout float a) { a = 5; return n; } %s };"


def shader(before, body):
    """`x` is 1, which the compiler cannot know. The body sets `r`."""
    return f"""{before}
        float4 main(float4 p : SV_Position) : SV_Target {{
            float x = p.x * 2; float2 r; {body} return r.xyxy * (p.x * 2); }}"""


@pytest.mark.parametrize(
    ("before", "body", "expected"),
    [
        (
            GLOBAL
            + "float F(out float a) { a = 5; while (a < 9) { if (g > 0) return Read(); a++; }"
            "return 0; }",
            "g = x; r.x = F(g); r.y = g;",
            [1, 5],
        ),
        (
            GLOBAL + "float F(inout float a) { Write(); return a; }",
            "g = x; r.x = F((g)); r.y = g;",
            [1, 1],
        ),
        (
            GLOBAL
            + "void F(in out float a) { a += 1; g += 10; } void Pass(inout float b) { F(b); }",
            "g = x; Pass(g); r = g;",
            [2, 2],
        ),
        (
            "void F(inout float a, inout float b); float G(inout float c) { F(c, c); return c++; }"
            "void F(inout float a, inout float b) { b += 2; a += 10; }",
            "r.x = G(x); r.y = x;",
            [3, 4],
        ),
        (
            "void F(inout float a[2], inout float b) { b = 5; a[1] = a[0]; }",
            "float a[2] = { x, 0 }; F(a, a[0]); r = float2(a[0], a[1]);",
            [5, 1],
        ),
        (
            "void F(inout float2 a, inout float b) { b = 5; a.y = a.x; }",
            "r = x; F(r, r.x);",
            [5, 1],
        ),
        (METHODS % "", "S s = { x }; r.x = s.F(s.n); r.y = s.n;", [1, 5]),
        (METHODS % "float G() { return F(n); }", "S s = { x }; r.x = s.G(); r.y = s.n;", [1, 5]),
        (
            "namespace N { static float g; float F(inout float a) { a = 5; return g; } }",
            "N::g = x; r.x = N::F(N::g); r.y = N::g;",
            [1, 5],
        ),
        (
            "struct S { float n[9]; }; static S g; void Write() { g.n[0] = 7; }"
            "float F(S given) { Write(); return given.n[0]; }",
            "g = (S)x; r.x = F(g); r.y = g.n[0];",
            [1, 7],
        ),
    ],
)
@pytest.mark.parametrize("optimize", [True, False])
def test_a_function_works_on_copies(tmp_path, before, body, expected, optimize):
    built = cook(tmp_path, shader(before, body), optimize=optimize)
    built.text()
    assert shade(built.code()) == expected * 2
    assert not built.said("warning")


def test_permutations_that_compile_together_keep_their_copies(tmp_path):
    before = GLOBAL + "float F(inout float a) { a = 5; return g; }"
    text = shader(before, "g = x; r.x = F(WHICH); r.y = g;")
    built = cook(tmp_path, text, permutations={"WHICH": ["x", "g"]})
    assert shade(built.code(WHICH="x")) == [1, 1] * 2
    assert shade(built.code(WHICH="g")) == [1, 5] * 2


@pytest.mark.parametrize(
    ("parameters", "body"),
    [
        ("inout float a, inout float2 b", "r = x; F(r.x, r);"),
        ("inout int a, inout uint b", "uint n = x; F(n, n); r = n;"),
    ],
)
def test_an_order_of_writing_back_that_slang_cannot_keep_is_refused(tmp_path, parameters, body):
    with pytest.raises(AssetError, match=r"test_ps\.hlsl:3:\d+: .* share a variable.* Pass a copy"):
        cook(tmp_path, shader(f"void F({parameters}) {{ a = 1; b = 2; }}", body))


@pytest.mark.parametrize("arguments", ["x , y", "s . near , s . far", "unread , x"])
def test_arguments_that_share_nothing_cost_nothing(arguments):
    tokens = f"""static float g = 0 , unread = 0 ;
        void F ( inout float x , out float y ) {{ y = x + g ; }}
        void main ( ) {{ F ( {arguments} ) ; }}""".split()
    assert respell(Outline(tokens)) == tokens
