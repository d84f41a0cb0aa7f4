"""A number cast to a struct or an array fills all of it, as in Direct3D."""

import pytest

from assetkiln.errors import AssetError
from support.shaders import cook, shade

TYPES = """struct Inner { float a, b; }; typedef Inner Pair[2]; enum Kind { Off, On };
    struct S { float first; int2 whole; Pair inner; float2x2 m; }; struct More : S { float last; };
    float Scaled(float n) { return n * 2.5; }"""
MEMBERS = "float4(s.first, s.whole.y, s.inner[1].b, s.m[1][0])"


def shader(body, result=MEMBERS, before=""):
    """`x` is 1, which the compiler cannot know."""
    return f"""{TYPES} {before}
        float4 main(float4 p : SV_Position) : SV_Target {{
            float x = p.x * 2; {body} return {result} * (p.x * 2); }}"""


@pytest.mark.parametrize(
    ("value", "number"),
    [
        ("0", 0),
        ("-2.0f", -2),
        ("x", 1),
        ("(x * 3.5)", 3.5),
        ("Scaled(x)", 2.5),
        ("Scaled(p)", 1.25),
        ("(float)-x", -1),
        ("p.y", 0.5),
        ("++x", 2),
        ("(x > 0)", 1),
        ("(uint)(x * 3.5)", 3),
        ("(float1)x", 1),
        ("Kind::On", 1),
        ("(More)(x + 1)", 2),
    ],
)
def test_a_number_fills_a_struct(tmp_path, value, number):
    text = shader(f"S filled = x > 0 ? (S){value} : (S)9; S s = (S)filled;")
    assert shade(cook(tmp_path, text).code()) == [number, int(number), number, number]


@pytest.mark.parametrize(
    ("before", "body", "result"),
    [
        ("", "float a[3] = (float[3])(x * 3);", "a[2]"),
        ("", "Pair pair = (Pair)(x * 3);", "pair[1].b"),
        ("static const Inner fixed[1] = { (Inner)1 }, sum = (Inner)(1 + 2);", "", "sum.b"),
        ("namespace N { struct T { float a, b; }; }", "", "((N::T)(x * 3)).b"),
        ("struct T { float a, b; static T Of(float n) { return (T)-n; } };", "", "T::Of(-3).b"),
        ("struct T { uint a, b; };", "T t = (T)(int(x) + 16777218);", "(t.b - 16777216)"),
        ("struct T { float4 v; };", "T t = (T)(x * float4(0, 1, 2, 3));", "t.v.w"),
        ("", "float a[2] = { 0, 4 };", "((a[1]) - x)"),
    ],
)
def test_casts_of_other_shapes_and_in_other_places(tmp_path, before, body, result):
    assert shade(cook(tmp_path, shader(body, result, before)).code()) == [3] * 4


@pytest.mark.parametrize(
    ("before", "body"),
    [
        ("", "struct T { float a, b; };"),
        ("struct T { float a; struct { float c; } nameless; float b; };", ""),
        ("struct T { float a, b; }; namespace N { struct T { float a; }; }", ""),
    ],
)
def test_a_struct_that_cannot_be_filled_is_refused(tmp_path, before, body):
    with pytest.raises(AssetError, match=r"test_ps\.hlsl:5:\d+: .* only the first member"):
        cook(tmp_path, shader(body, "((T)(x * 2)).b", before))
